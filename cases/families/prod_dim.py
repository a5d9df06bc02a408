"""The product along one dimension."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cases.abi.call import Call, Shape, Signature
from cases.abi.dtypes import Array
from cases.families.base import Attributes
from cases.families.prod import SHARED_RULES, Prod
from cases.inputs.layouts import place_output
from cases.inputs.randomness import Chooser
from cases.rules.expectation import SILENT, Rule, always

_FEW_ROWS = 24  # each distinct row is judged by itself, so calls with many are slow


def _in_range(shape: Shape, dim: int) -> bool:
    return -max(len(shape), 1) <= dim < max(len(shape), 1)


def _reduced(shape: Shape, attributes: Attributes) -> Shape:
    if not shape or not _in_range(shape, attributes["dim"]):
        return shape
    axis = attributes["dim"] % len(shape)
    return (*shape[:axis], *[1] * attributes["keepDim"], *shape[axis + 1 :])


_RULES = (
    *SHARED_RULES,
    Rule(
        "dim",
        "dim is out of range",
        "error list",
        lambda call, _: not _in_range(call.input.shape, call["dim"]),
        unsafe=always,
    ),
    Rule(
        "dim-at-rank-0",
        "self has rank 0, and so no dimension",
        "not on the page; the source takes 0, and from 9.0 also -1",
        lambda call, _: not call.input.shape,
        SILENT,
    ),
    Rule(
        "out-shape",
        "out does not have the reduced shape",
        "not in the error list; the source gives 161002 unless both hold one element",
        lambda call, _: call.output.shape != _reduced(call.input.shape, call.attributes),
        SILENT,
        unsafe=always,
    ),
)


@dataclass(frozen=True, eq=False, kw_only=True)
class ProdDim(Prod):
    def rules(self, signature: Signature) -> tuple[Rule, ...]:
        return _RULES

    def out_shape(self, shape: Shape, attributes: Attributes) -> Shape:
        return _reduced(shape, attributes)

    def rows(self, call: Call) -> Array:
        values = np.moveaxis(np.atleast_1d(call.input.view()), call["dim"], -1)
        return values.reshape(call.output.size, values.shape[-1])

    def plain_attributes(self, shape: Shape) -> Attributes:
        return {"dim": 0, "keepDim": False}

    def draw_attributes(self, shape: Shape, dtype: str, choose: Chooser) -> Attributes:
        rows = {axis: math.prod(shape[:axis] + shape[axis + 1 :]) for axis in range(len(shape))} or {0: 1}
        axis = choose.pick(
            [axis for axis, count in rows.items() if count <= max(_FEW_ROWS, min(rows.values()))]
        )
        return {"dim": axis - len(shape) * choose.integer(0, 1), "keepDim": choose.integer(0, 1) == 1}

    def edge_attributes(self, shape: Shape) -> list[Attributes]:
        dims = range(-len(shape) - 1, len(shape) + 1)
        return [{"dim": dim, "keepDim": keep} for dim in dims for keep in (False, True)]

    def fit_attributes(self, shape: Shape, attributes: Attributes) -> Attributes:
        return attributes if _in_range(shape, attributes["dim"]) else attributes | {"dim": -1}

    def edge_calls(self, signature: Signature) -> dict[str, Callable[[], Call]]:
        def with_out(out: Shape) -> Call:
            return self.plain_call(signature, shape=(2, 3)).with_args(out=place_output("float32", out))

        calls = {
            name: make
            for name, make in super().edge_calls(signature).items()
            if not name.startswith("out-shape")
        }
        calls |= {
            f"out-shape/{list(out)}": functools.partial(with_out, out) for out in ((2,), (1, 3), (4,), ())
        }
        for dim in range(-5, 5):
            for keep in (False, True):
                calls[f"dim/{dim}/keepDim-{keep}"] = functools.partial(
                    self.plain_call, signature, shape=(2, 3, 4), dim=dim, keepDim=keep
                )
        return calls
