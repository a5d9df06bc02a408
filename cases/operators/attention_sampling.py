"""The records of multi-scale deformable attention, which samples feature maps between their pixels."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import Array, convert
from cases.declaring.condition_texts import NOT_OFFERED
from cases.declaring.domains import Between, Operand
from cases.declaring.few_inputs import FewInputs
from cases.declaring.named_shapes import Condition, NamedShapes
from cases.declaring.operator import Operator
from cases.declaring.record import operator
from cases.declaring.sizes import Known, Size
from cases.inputs.randomness import Stream
from cases.rules.expectation import SILENT, Rule, always
from oracles.bounds.interpolation import LINEAR, Stencil, are_moderate


@dataclass(frozen=True)
class _Maps(Operand):
    """The height and the width of each level. Together they fit into the keys."""

    GUARDS_MEMORY: ClassVar[bool] = True

    def suits(self, shape: Shape, known: Known) -> bool:
        return bool(known["keys"] >= known["levels"])

    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        share = max(known["keys"] // shape[0], 1)
        heights = 1 + stream.below(min(share, 2 * int(share**0.5)), shape[0])
        return convert(np.stack([heights, share // heights], 1), dtype)

    def holds(self, values: Array, known: Known) -> bool:
        is_whole = values.dtype.kind in "iu"
        return is_whole and bool((values > 0).all() and values.prod(1, float).sum() <= known["keys"])

    def fitted(self, values: Array, known: Known) -> Array:
        if values.shape[1:] != (2,) or not values.size or self.holds(values, known):
            return values
        return self.draw(values.dtype.name, values.shape, known, Stream("maps"))


@dataclass(frozen=True)
class _Locations(Between):
    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        """With so few bits, every kernel finds the same four pixels. The edges are among them."""
        return convert(stream.below(65, int(np.prod(shape))).reshape(shape) / 64, dtype)


def _starts(spatialShape: Array) -> Any:
    areas = spatialShape.prod(1)
    return np.cumsum(areas) - areas if spatialShape.dtype.kind in "iu" else None


def _start_rule(bound: Operator) -> Iterator[Rule]:
    def is_outside(call: Call, target: object) -> bool:
        assert isinstance(bound.shapes, NamedShapes)
        return bool(bound.shapes.known_of(call)) and not np.array_equal(
            _starts(call.operands[1]), call.operands[2]
        )

    yield Rule(
        "index-range",
        "levelStartIndex holds an index out of range",
        is_outside,
        SILENT,
        always,
        by_values=True,
    )


def _stencil(value: Any, spatialShape: Array, levelStartIndex: Array, location: Any) -> Stencil | None:
    """Each head of each batch has an image for each level."""
    (batch, keys, heads, _), sizes = value.shape, spatialShape.T[..., None].astype(np.int64)
    starts = np.arange(batch * heads).reshape(batch, 1, heads, 1, 1) * keys + levelStartIndex[:, None]
    places = [location[..., 1 - axis] * sizes[axis] - 0.5 for axis in (0, 1)]
    return Stencil.around(places, list(sizes), starts, LINEAR, "zeros")


def _rows(value: Any) -> Any:
    return value.swapaxes(1, 2).reshape(-1, value.shape[-1])


def _sampled(value: Any, spatialShape: Any, levelStartIndex: Any, location: Any, attnWeight: Any) -> Any:
    stencil = _stencil(value, spatialShape, levelStartIndex, location)
    if not (stencil and are_moderate(value, attnWeight)):
        return None
    terms = stencil.pixels(_rows(value)) * (stencil.weights() * attnWeight[..., None])
    return terms.sum((0, 4, 5)).reshape(*location.shape[:2], -1)


def _gradients(
    value: Any, spatialShape: Any, levelStartIndex: Any, location: Any, attnWeight: Any, gradOutput: Any
) -> Any:
    stencil = _stencil(value, spatialShape, levelStartIndex, location)
    if not (stencil and are_moderate(value, attnWeight, gradOutput)):
        return None
    dy, rows = gradOutput.reshape(*location.shape[:3], 1, 1, -1), _rows(value)
    products = stencil.pixels(rows) * dy
    d_weight, *slopes = ((products * stencil.weights(axis)).sum((0, 6)) for axis in (None, 1, 0))
    d_location = np.stack(slopes, -1) * spatialShape[:, None, ::-1] * attnWeight[..., None]
    d_rows = stencil.spread(dy * attnWeight[..., None], len(rows))
    return d_rows.reshape(value.swapaxes(1, 2).shape).swapaxes(1, 2), d_location, d_weight


_LARGE = [
    ((1, 1100, 8, 32), {"levels": 4, "points": 4, "queries": 32}),
    ((1, 40, 1, 256), {"levels": 1, "points": 1}),
    ((1, 40, 16, 8), {"levels": 1, "points": 16}),
    ((3, 99, 1, 32), {"levels": 16, "points": 1}),
    ((1, 40, 1, 32), {"queries": 901}),
]


def _record(name: str, formula: Callable[..., Any], fewest_queries: int, **own: Any) -> Operator:
    def is_offered(queries: int, c: int, line: str) -> bool:
        return (line != "INF" or not c % 4) and fewest_queries <= queries < 500000

    return operator(
        name,
        family="attention",
        along="c levels points",
        value=Between("b keys n 8*c"),
        spatialShape=_Maps("levels 2"),
        levelStartIndex=Operand("levels", saved=_starts),
        location=_Locations("b queries n levels points 2", 0, 1, dtype="value"),
        attnWeight=Between("b queries n levels points", dtype="value"),
        sizes={
            **{name: Size(whole=True) for name in ("b", "keys")},
            "n": Size(promised=16, whole=True),
            "c": Size(promised=32),
            "levels": Size(promised=16, drawn=lambda choose, keys: min(choose.pick((2, 1, 3)), max(keys, 1))),
            "queries": Size(whole=True, drawn=lambda choose: choose.pick((32, 33, max(fewest_queries, 5)))),
            "points": Size(promised=16, drawn=lambda choose: choose.pick((2, 1, 1))),
        },
        conditions=[Condition(NOT_OFFERED, is_offered)],
        rules=_start_rule,
        options={
            "inputs": FewInputs(lambda known: [("c", None)], examples=_LARGE, longest=(2, 40, 2, 9)),
            "uncovered_lines": ("INF",),  # it takes only widths that are multiples of 32
        },
        **own,
    )(formula)


RECORDS = [
    _record(
        "MultiScaleDeformableAttnFunction", _sampled, 32, output=Operand("b queries 8*n*c", dtype="value")
    ),
    _record(
        "MultiScaleDeformableAttentionGrad",
        _gradients,
        1,
        gradOutput=Between("b queries 8*n*c", dtype="value"),
        gradValue=Operand("b keys n 8*c", dtype="value"),
        gradLocation=Operand("b queries n levels points 2", dtype="value"),
        gradAttnWeight=Operand("b queries n levels points", dtype="value"),
    ),
]
