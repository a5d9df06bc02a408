"""The records of the family vision: overlaps of boxes, pools of regions, and blends of images."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cases.abi.call import Shape
from cases.abi.dtypes import FLOATS, Array, convert
from cases.declaring.attributes import AtLeast, ByForm, OneOf
from cases.declaring.domains import Between, Indices, Moderate, Operand
from cases.declaring.few_inputs import FewInputs
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.predicates import everywhere
from cases.declaring.record import operator
from cases.declaring.sizes import Known, Size
from cases.declaring.truths import Breach, Tested
from cases.inputs.randomness import Stream
from cases.operators import vision_regions
from oracles.bounds import Arithmetic, Value, products, quantized


@dataclass(frozen=True)
class _Boxes(Operand):
    """Two corners, of which the first is the lower one, or a centre and two lengths. Many of them overlap."""

    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        steps = stream.pick((1, 2, 2**12 if dtype == "float32" else 4))
        starts, lengths = stream.below(24 * steps, 4 * -(-math.prod(shape) // 4)).reshape(2, -1, 2) / steps
        second = lengths + 1 + (0 if known.get("centerPointBox") else starts)
        return convert(np.resize(np.concatenate([starts, second], 1), shape), dtype)


def _are_proper(corners: Array) -> Array:
    return np.asarray((corners[..., 2:] > corners[..., :2]).all(-1))


def _areas(a: Any, b: Any, eps: float) -> tuple[Any, Any, Any]:
    """Of the intersection, and of each box."""
    common = np.maximum(np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2]) + eps, 0)
    sides = common, a[..., 2:] - a[..., :2] + eps, b[..., 2:] - b[..., :2] + eps
    return tuple(each[..., 0] * each[..., 1] for each in sides)


@operator(
    "Iou",
    family="vision",
    bBoxes=_Boxes("m 4"),
    gtBoxes=_Boxes("n 4 | m 4", dtype="bBoxes"),
    mode=["iou", "iof"],
    eps=[0.01, 0.0, 1.0],
    aligned=ByForm(False, True),
    overlap=Operand("m n | m 1", dtype="bBoxes"),
    conditions=[Condition("eps is negative", lambda eps: eps >= 0, "eps")],
    options={
        "inputs": FewInputs(
            lambda known: (), examples=[((4100, 4), {}), ((9, 4), {"n": 4100})] * 2, longest=(300, 4)
        )
    },
)
def iou(bBoxes: Any, gtBoxes: Any, mode: str, eps: float, aligned: bool) -> Any:
    a, b = bBoxes[:, None], gtBoxes[:, None] if aligned else gtBoxes
    common, first, second = _areas(a, b, eps)
    result = common / (first + second - common if mode == "iou" else second)
    return replace(
        result, radius=np.where(_are_proper(a.centre) & _are_proper(b.centre), result.radii, np.inf)
    )


def _selection(
    boxes: Any, scores: Any, most: int, iou_limit: float, score_limit: float
) -> Callable[..., Any]:
    """Equal scores may come in any order, and rounding may decide an overlap at the limit."""
    margin = 2.0**-7 if boxes.dtype == "float16" else 2.0**-18  # the page allows errors in float16
    corners, scores = boxes.centre, scores.centre

    def tests(selected: Array) -> Iterator[Breach | None]:
        is_filler = (selected == -1).any(1, keepdims=True)
        inside = (selected >= 0) & (selected < scores.shape)
        yield everywhere("index-range", "an index in range, or -1", inside | is_filler, selected)
        if not (_are_proper(corners).all() and np.isfinite(scores).all()):
            return
        rows = selected[~is_filler[:, 0]]
        counts = np.zeros(scores.shape, np.int64)
        np.add.at(counts, tuple(rows.T), 1)
        common, first, second = _areas(corners[:, None, :, None], corners[:, None, None], 0)
        excess = common / (first + second - common) - iou_limit
        is_rival = (counts > 0)[:, :, None] & ~np.eye(scores.shape[2], dtype=np.bool_)
        is_rival &= scores[:, :, None] >= scores[..., None]
        weakest = np.where(counts > 0, scores, np.inf).min(2, keepdims=True, initial=np.inf)
        room = most - counts.sum(2, keepdims=True)
        may_stay = (scores > score_limit) & ~(is_rival & (excess > margin)).any(3) & (room >= 0)
        may_go = (
            (scores <= score_limit)
            | (is_rival & (excess > -margin)).any(3)
            | (room == 0) & (scores <= weakest)
        )
        what = "the number of times that the box is selected"
        yield everywhere("selection", what, np.where(counts, may_stay & (counts == 1), may_go), counts)

    return tests


@dataclass(frozen=True)
class _Scores(Operand):
    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        steps = stream.pick((1024, 1024, 16))
        return convert(stream.below(steps, math.prod(shape)).reshape(shape) / steps, dtype)


class _Limit(OneOf):
    """A list of one number, from 0 up."""

    def allows(self, value: Any, known: Known) -> bool:
        return len(value) == 1 and 0 <= value[0] <= (self.up_to or 0)

    def edges(self, known: Known, drawn: Any) -> Iterator[Any]:
        yield from (*self.given, (drawn[0] + (self.up_to or 0) + 1,))


@operator(
    "NonMaxSuppression",
    family="vision",
    boxes=_Boxes("n m 4"),
    scores=_Scores("n classes m", dtype="boxes"),
    maxOutputBoxesPerClass=_Limit((3,), (1,), (20,), (700,), up_to=700),
    iouThreshold=_Limit((0.25,), (0.5,), (0.0,), (0.75,), up_to=1),
    scoreThreshold=_Limit((0.0,), (0.5,), (0.875,), up_to=1),
    centerPointBox=(0, 1),
    selectedIndices=Operand(
        lambda n, classes, maxOutputBoxesPerClass: (n * classes * maxOutputBoxesPerClass[0], 3)
    ),
    sizes={"classes": Size(affordable=5)},
    options={"inputs": FewInputs(lambda known: (), examples=[((1, 300, 4), {})], longest=(2, 70, 4))},
)
def non_max_suppression(
    boxes: Any,
    scores: Any,
    maxOutputBoxesPerClass: Shape,
    iouThreshold: Shape,
    scoreThreshold: Shape,
    centerPointBox: int,
) -> Any:
    if centerPointBox:
        centres, halves = boxes.centre[..., :2], boxes.centre[..., 2:] / 2
        boxes = replace(boxes, centre=np.concatenate([centres - halves, centres + halves], -1))
    return Tested(_selection(boxes, scores, *maxOutputBoxesPerClass, *iouThreshold, *scoreThreshold))


@operator(
    "ThreeInterpolateBackward",
    family="vision",
    grad_x=Moderate("b c n 1"),
    idx=Indices("b n 3", below="m"),
    weight=Moderate("b n 3", dtype="grad_x"),
    m=AtLeast(5, 1, 3, 16, 70, 1000),
    grad_y=Operand(lambda b, c, m: (b, c, m, 1), dtype="grad_x"),
    options={
        "inputs": FewInputs(
            lambda known: [("n", None)], examples=[((1, 130, 300, 1), {})] * 2, longest=(3, 33, 70, 1)
        )
    },
)
def three_interpolate_backward(grad_x: Any, idx: Array, weight: Any, b: int, c: int, m: int) -> Any:
    places = np.ravel(idx[:, None] + m * np.arange(b * c).reshape(b, c, 1, 1))
    terms = grad_x * weight[:, None]
    return products.added(terms, lambda x: np.bincount(places, x.ravel(), b * c * m).reshape(b, c, m, 1))


def _blended(front: Any, back: Any, share: Any) -> Any:
    """No page says whether a pixel of 8 bits is rounded or cut off."""
    if isinstance(front, Value):
        return front * share + (back - back * share)
    pixels = _blended(Value.of(front, Arithmetic()), Value.of(back, Arithmetic()), share)
    low, high = quantized(pixels, 0, 255, np.floor), quantized(pixels, 0, 255)
    least, most = low.centre - low.radius, high.centre + high.radius
    return Value((least + most) / 2, (most - least) / 2, pixels.arithmetic)


def _opacity(alpha: Array) -> Any:
    return Value.of(alpha, Arithmetic()) / 255


def _blend(name: str, formula: Callable[..., Any], **parts: Any) -> Operator:
    inputs = FewInputs(
        lambda known: (), examples=[((120, 161, 3), {}), ((32, 64, 3), {})], longest=(9, 70, 3)
    )
    judged = {"defined_for": ("uint8", *FLOATS)}
    return operator(name, family="vision", judged=judged, options={"inputs": inputs}, **parts)(formula)


RECORDS = [
    iou,
    non_max_suppression,
    three_interpolate_backward,
    _blend(
        "BackgroundReplace",
        lambda bkg, src, mask: _blended(src, bkg, mask),
        bkg=Moderate("h w 3 | h w 1"),
        src=Moderate("h w 3 | h w 1", dtype="bkg"),
        mask=Between("h w 1", 0, 1),
        out=Operand("h w 3 | h w 1", dtype="bkg"),
    ),
    _blend(
        "BlendImagesCustom",
        lambda rgb, alpha, frame: _blended(rgb, frame, _opacity(alpha)),
        rgb="h w 3",
        alpha="h w 1",
        frame="h w 3",
        out="h w 3",
    ),
    _blend(
        "MrgbaCustom",
        lambda rgb, alpha: _blended(rgb, np.zeros_like(rgb), _opacity(alpha)),
        rgb="h w 3",
        alpha="h w 1",
        out="h w 3",
    ),
    *vision_regions.RECORDS,
]
