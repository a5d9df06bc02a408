"""The records of the pads. A list of pads holds a pair for each padded axis, from the last backward."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from cases.abi.call import Shape
from cases.declaring.attributes import Drawn, Fill
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.record import operator
from cases.families.movement import own_checks
from cases.families.movement.circular_pad import CircularPadInputs, Padded, Wrapped, circular_pads, wrapped
from cases.families.movement.inputs import MovementInputs
from cases.inputs import arrangements as draw
from cases.inputs import movement_shapes as shapes
from cases.rules import movement_conditions as rules
from cases.rules.expectation import Rule
from oracles.indexing.borders import filled_around, padded, padded_shape, reflected, replicated, sides
from oracles.indexing.moves import BAD_RANK

_pad = functools.partial(operator, family="data-movement", self="*shape", copies=lambda: True)
_SHORT_PADS = Condition(
    rules.LONG_PAD.text,
    lambda shape, padding: all(max(pads) < size for size, *pads in sides(shape, padding)),
    "padding",
    "pad-size",
)


@_pad(
    "ConstantPadNd",
    pad=Drawn(draw.constant_pads),
    value=Fill(),
    out=lambda shape, pad: padded_shape(shape, pad),
    conditions=[
        Condition(
            "pad does not hold pairs, or holds more pairs than self has axes",
            lambda shape, pad: len(pad) % 2 == 0 and len(pad) <= 2 * len(shape),
            "pad",
            "lengths",
        ),
        Condition(
            "a negative pad removes more than there is",
            lambda shape, pad: all(sum(axis) >= 0 for axis in sides(shape, pad)),
            "pad",
            "crop",
        ),
        *rules.CROPS,
    ],
    options={"inputs": MovementInputs(examples=shapes.wide_constant_pads, **own_checks.FILLS)},
)
def constant_pad(self: Any, pad: Shape) -> Any:
    return filled_around(self, pad)


def _image_pad(kind: str, axes: int, *conditions: Condition | Rule, **inputs: Any) -> Callable[..., Operator]:
    """What the pages of the reflection and replication pads have in common."""
    lengths = f"padding does not hold {2 * axes} values"
    examples = shapes.border_pads(axes)
    return _pad(
        f"{kind}Pad{axes}d",
        padding=Drawn(functools.partial(draw.short_pads, axes)),
        out=padded_shape,
        conditions=[
            Condition(BAD_RANK, lambda shape: len(shape) >= axes, "self", "rank"),
            Condition(lengths, lambda padding: len(padding) == 2 * axes, "padding", "lengths"),
            Condition("a padded dimension is empty", lambda shape: all(shape[-axes:]), "self", "empty"),
            *rules.empty_images(axes),
            *conditions,
            Condition("a pad is negative", lambda padding: min(padding) >= 0, "padding", "sign"),
        ],
        options={
            "all_ranks": range(axes + 1, axes + 3),
            "inputs": MovementInputs(examples=examples, own_calls=own_checks.all_twos, **inputs),
        },
    )


def _reflection_pad(axes: int) -> Operator:
    @_image_pad("Reflection", axes, _SHORT_PADS, rules.TIME_OUT, suited=shapes.without_time_out)
    def reflection_pad(self: Any, padding: Shape) -> Any:
        return padded(self, padding, reflected)

    return reflection_pad


def _replication_pad(axes: int) -> Operator:
    @_image_pad("Replication", axes, rules.LONG_PAD)
    def replication_pad(self: Any, padding: Shape) -> Any:
        return padded(self, padding, replicated)

    return replication_pad


@_pad(
    "CircularPad3d",
    padding=Drawn(functools.partial(circular_pads, 3)),
    out=padded_shape,
    conditions=rules.circular_pads(3),
    options={"all_ranks": range(4, 6), "inputs": CircularPadInputs(3), "deep": True},
)
def circular_pad_3d(self: Any, padding: Shape) -> Any:
    return wrapped(self, padding)


RECORDS: list[Operator] = [
    # The default run has it, and named sizes would make its many small calls a third slower.
    Operator(
        "CircularPad2d",
        family="data-movement",
        shapes=Padded(),
        truths=Wrapped(),
        inputs=CircularPadInputs(2),
        all_ranks=range(3, 5),
        by_default=True,
        deep=True,
    ),
    circular_pad_3d,
    constant_pad,
    *map(_reflection_pad, (1, 2, 3)),
    *map(_replication_pad, (1, 2, 3)),
]
