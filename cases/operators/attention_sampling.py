"""The records of multi-scale deformable attention, which samples feature maps between their pixels."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import Array, convert
from cases.declaring.domains import Between, Operand
from cases.declaring.few_inputs import FewInputs
from cases.declaring.named_shapes import Condition, NamedShapes
from cases.declaring.operator import Operator
from cases.declaring.record import operator
from cases.declaring.sizes import Known, Size
from cases.inputs.randomness import Stream
from cases.rules.expectation import SILENT, Rule, always
from oracles.bounds import Value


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


def _corners(spatialShape: Array, starts: Array, location: Value) -> Iterator[tuple[Array, Any, Any, Any]]:
    """For each pixel around a point: its key, its weight, and the weight's slopes in x and y."""
    sizes = spatialShape[:, None, ::-1].astype(np.int64)
    point = (location * sizes - 0.5).settled()
    floor = np.floor(point.centre)
    # Where a kernel's rounding can choose other pixels, any slope is right.
    is_sure = np.floor(point.centre - point.radius) == np.floor(point.centre + point.radius)
    fraction = point - Value(floor, np.where(is_sure, 0, np.inf), point.arithmetic)
    for step in itertools.product((0, 1), repeat=2):
        pixel = np.nan_to_num(floor).clip(-2, 2**31).astype(np.int64) + step
        inside = ((pixel >= 0) & (pixel < sizes)).all(-1)
        wx, wy = (fraction[..., axis] if step[axis] else 1 - fraction[..., axis] for axis in (0, 1))
        keys = np.where(inside, starts[:, None] + pixel[..., 1] * sizes[..., 0] + pixel[..., 0], 0)
        slopes = (wy * ((2 * step[0] - 1) * sizes[..., 0]), wx * ((2 * step[1] - 1) * sizes[..., 1]))
        yield keys, *(np.where(inside, each, 0) for each in (wx * wy, *slopes))  # type: ignore[misc]


def _index(keys: Any) -> tuple[Array, Array, Array]:
    batch, _, head, _, _ = np.indices(keys.shape, sparse=True)
    return batch, keys, head


def _are_moderate(*operands: Any) -> bool:
    """The page does not say whether a pixel whose weight is 0 is read, or which factors meet first."""
    return all(each.size and each.magnitude.max() < 2.0**32 for each in operands)


def _sampled(value: Any, spatialShape: Any, levelStartIndex: Any, location: Any, attnWeight: Any) -> Any:
    if not _are_moderate(value, location, attnWeight):
        return None
    corners = _corners(spatialShape, levelStartIndex, location)
    terms = [value[_index(keys)] * (weight * attnWeight)[..., None] for keys, weight, _, _ in corners]
    return np.stack(terms).sum((0, 4, 5)).reshape(*location.shape[:2], -1)


def _gradients(
    value: Any, spatialShape: Any, levelStartIndex: Any, location: Any, attnWeight: Any, gradOutput: Any
) -> Any:
    if not _are_moderate(value, location, attnWeight, gradOutput):
        return None
    dy = gradOutput.reshape(*location.shape[:3], 1, 1, -1)
    keys, weights, *slopes = zip(*_corners(spatialShape, levelStartIndex, location), strict=True)
    places, weight = np.stack(keys), np.stack(weights)
    products = np.stack([value[_index(each)] for each in keys]) * dy
    d_weight = (products * weight[..., None]).sum((0, 6))
    d_location = np.stack(
        [(products * np.stack(each)[..., None]).sum((0, 6)) * attnWeight for each in slopes], -1
    )
    flat = np.arange(value.size).reshape(value.shape)
    targets = np.stack([flat[_index(each)] for each in places])
    return _added_up(dy * (weight * attnWeight)[..., None], targets, value.shape), d_location, d_weight


def _added_up(terms: Value, targets: Array, shape: Shape) -> Value:
    """Each term goes to its flat target, in any order."""

    def total(each: Array) -> Array:
        sums = np.zeros(int(np.prod(shape)), terms.centre.dtype)
        np.add.at(sums, targets.ravel(), each.ravel().astype(sums.dtype))
        return sums.reshape(shape)

    mass = total(terms.magnitude)
    rounding = total(terms.centre != 0) * terms.arithmetic.sum_roundoff * mass
    radius = np.where(mass <= terms.arithmetic.accumulator.largest, total(terms.radii) + rounding, np.inf)
    return Value(total(terms.centre), radius, terms.arithmetic)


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
        conditions=[Condition("the page does not offer these sizes and modes together", is_offered)],
        rules=_start_rule,
        options={"inputs": FewInputs(lambda known: [("c", None)], examples=_LARGE, longest=(2, 40, 2, 9))},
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
