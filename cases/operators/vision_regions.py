"""The members of the family vision that pool regions of images. A call has k regions, each with o bins."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from cases.abi.call import Shape
from cases.abi.dtypes import Array, convert
from cases.declaring.attributes import AtLeast, Drawn, Limited
from cases.declaring.domains import Indices, Moderate, Operand
from cases.declaring.few_inputs import FewInputs
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.record import operator
from cases.declaring.shorthands import not_empty
from cases.declaring.sizes import Known, Size
from cases.declaring.windows import Comparable
from cases.inputs.randomness import Stream
from oracles.bounds import Value, products
from oracles.bounds.interpolation import LINEAR, Stencil, are_moderate, as_images, as_rows

_SCALES = (1.0, 0.25, 0.0625, 0.371)
_COUNT = AtLeast(2, 1, 3, 7)
_FEW_SAMPLES = Condition(
    "a bin has so many samples that the call would not end",
    lambda samplingRatio: samplingRatio <= 64,
    "samples",
)


@dataclass(frozen=True)
class _Regions(Operand):
    """x1, y1, x2 and y2 inside the image, after the number of that image if there are five columns."""

    ascending: bool = False
    GUARDS_MEMORY: ClassVar[bool] = True

    def suits(self, shape: Shape, known: Known) -> bool:
        return all((known["n"], *known["s"]))

    def _ends(self, known: Known) -> Array:
        return np.asarray(np.divide(known["s"], known["factors"])[::-1])

    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        """In sixteenths, from none of the image to all of it. float16 holds them."""
        corners = np.sort(stream.below(17, 4 * shape[0]).reshape(-1, 2, 2), 1) / 16 * self._ends(known)
        corners = np.floor(np.minimum(corners, 255) * 8).reshape(-1, 4) / 8
        corners = np.sort(corners) + np.arange(4) if self.ascending else corners
        return convert(np.column_stack([stream.below(known["n"], shape[0]), corners])[:, -shape[1] :], dtype)

    def holds(self, values: Array, known: Known) -> bool:
        wide = values.real.astype(np.float64)
        first, second, images = wide[:, -4:-2], wide[:, -2:], wide[:, :-4]
        fits = (first <= second) & (self.ascending | (second <= self._ends(known) * (1 + 2.0**-10)))
        return bool((wide >= 0).all() and fits.all() and (images < known["n"]).all())

    def fitted(self, values: Array, known: Known) -> Array:
        is_kept = not values.size or not self.suits(values.shape, known) or self.holds(values, known)
        return values if is_kept else self.draw(values.dtype.name, values.shape, known, Stream("regions"))


def _bins(regions: Any, images: Array, s: Shape, o: Shape, scale: float, samples: int, aligned: bool) -> Any:
    """torchvision's samples, with the axes region, row, sample, column and sample, and the share of each."""
    places, shares = [], []
    for axis, (size, bins) in enumerate(zip(s, o, strict=True)):
        start, end = (regions[:, k - axis] * scale for k in (-3, -1))
        length = (end - start).settled() if aligned else np.maximum((end - start).settled(), 1)
        fewest, most = (np.ceil((length.centre + sign * length.radii) / bins) for sign in (-1, 1))
        if not samples and ((fewest != most) & (length.centre > 0)).any():  # rounding decides the count
            return None, None
        counts = np.where(samples, samples, np.ceil(length.centre / bins))[:, None, None]
        steps, parts = np.arange(max(counts.max(), 1)), start.lifted(np.maximum(counts, 1))
        fractions = (np.arange(bins)[:, None] + (steps + 0.5) / parts) / bins
        place = start[:, None, None] - 0.5 * aligned + length[:, None, None] * fractions
        share = 1 / parts * (place <= size) * (steps < counts)
        spread = (slice(None), *[None] * (2 * axis), ..., *[None] * (2 - 2 * axis))
        places.append(place[spread])
        shares.append(share[spread])
    starts = images.astype(np.int64).reshape(-1, 1, 1, 1, 1) * s[0] * s[1]
    return Stencil.around(places, s, starts, LINEAR, "border"), (shares[0] * shares[1])[..., None]


def _aligned(self: Any, regions: Any, images: Array, *geometry: Any) -> Any:
    stencil, shares = _bins(regions, images, *geometry) if are_moderate(self, regions) else (None, None)
    if not stencil:
        return None
    return np.moveaxis((stencil.pixels(as_rows(self)) * (stencil.weights() * shares)).sum((0, 3, 5)), -1, 1)


def _aligned_gradient(gradOutput: Any, boxes: Any, inputShape: Shape, geometry: Any) -> Any:
    if not gradOutput.size:
        return np.zeros(inputShape)
    stencil, shares = (
        _bins(boxes, boxes.centre[:, 0], *geometry) if are_moderate(gradOutput, boxes) else (None, None)
    )
    if not stencil:
        return None
    dy = np.moveaxis(gradOutput, 1, -1)[:, :, None, :, None]
    return as_images(stencil.spread(dy * shares, int(np.prod(inputShape)) // inputShape[1]), inputShape)


def _record(name: str, formula: Callable[..., Any], longest: Shape, **parts: Any) -> Operator:
    examples: list[Any] = [((longest[0], c, 7, 7), {}) for c in (16, 33, 130)]
    positive = Condition("a scale is not positive", lambda factors: min(factors) > 0, parts.pop("about"))
    return operator(
        name,
        family="vision",
        conditions=[positive, *parts.pop("conditions", ())],
        options={"inputs": FewInputs(lambda known: (), examples=examples, longest=longest)},
        **parts,
    )(formula)


def _align(name: str, formula: Callable[..., Any], longest: Shape, **parts: Any) -> Operator:
    derived = {
        "factors": lambda spatialScale: (spatialScale,) * 2,
        "geometry": lambda s, pooledHeight, pooledWidth, spatialScale, samplingRatio, aligned: (
            (s, (pooledHeight, pooledWidth), float(np.float32(spatialScale)), samplingRatio, aligned)
        ),
    }
    parts["derived"] = parts.get("derived", {}) | derived
    parts["conditions"] = [_FEW_SAMPLES, *parts.get("conditions", ())]
    return _record(name, formula, longest, about="spatialScale", defaults={"aligned": False}, **parts)


@dataclass(frozen=True)
class _InputShape(Drawn):
    FOLLOWS_SIZES = True

    def allows(self, value: Any, known: Known) -> bool:
        return len(value) == 4 and value[1] == known["c"] and min(value[0], *value[2:]) > 0


def _maxima(x: Any, rois: Any, pooled_h: int, pooled_w: int, factors: Shape) -> Any:
    """Along the rows and then along the columns, so that the first of equal maxima wins."""
    if not (x.size and rois.size):
        return None
    values, is_unsure = x.centre[rois.centre[:, 0].astype(np.int64)], np.zeros((len(rois), 1, 1, 1), np.bool_)
    places = np.broadcast_to(np.arange(values[0, 0].size).reshape(x.shape[2:]), values.shape)
    for axis, bins in ((1, pooled_w), (0, pooled_h)):
        start, end = ((rois[:, k - axis, None] + k // 4) * float(np.float32(factors[axis])) for k in (2, 4))
        borders = (start + (end - start) / bins * np.arange(bins + 1)).settled()
        ends = np.clip([borders.centre + sign * borders.radii for sign in (-1, 1)], 0, values.shape[3])
        lows, highs, pixels = np.floor(ends[..., :-1]), np.ceil(ends[..., 1:]), np.arange(values.shape[3])
        inside = (pixels >= lows[0, ..., None]) & (pixels < highs[0, ..., None])
        rivals = np.where(inside[:, None, :, None], values[:, :, None], -np.inf)
        best = rivals.argmax(4)[..., None]
        values, places = (np.take_along_axis(each, best, 4)[..., 0] for each in (rivals, places[:, :, None]))
        is_unsure = is_unsure.swapaxes(2, 3) | (lows[0] + highs[0] < lows[1] + highs[1])[:, None, None]
    results = (np.where(values > -np.inf, each, empty) for each, empty in ((values, 0), (places * 1.0, -1)))
    return tuple(Value(each, np.where(is_unsure.swapaxes(2, 3), np.inf, 0), x.arithmetic) for each in results)


def _maxima_gradient(gradOutput: Any, rois: Any, argmax: Array, n: int, c: int, s: Shape) -> Any:
    image = s[0] * s[1]
    starts = image * (rois.centre[:, :1].astype(np.int64) * c + np.arange(c))
    places, size = np.where(argmax < 0, 0, 1 + argmax + starts[..., None, None]).ravel(), 1 + n * c * image
    return products.added(gradOutput, lambda x: np.bincount(places, x.ravel(), size)[1:].reshape(n, c, *s))


@dataclass(frozen=True, kw_only=True)
class _Argmax(Indices):
    """-1 stands for an empty bin."""

    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        indices = super().draw(dtype, shape, known, stream)
        return np.where(stream.below(8, indices.size).reshape(shape), indices, convert(-1, dtype))

    def holds(self, values: Array, known: Known) -> bool:
        return super().holds(np.where(values == -1, 0, values) if values.dtype.kind == "i" else values, known)


_IMAGE = {"s": Size(ranks=range(2, 3), affordable=2**11)}
_SAMPLING: dict[str, Any] = {"spatialScale": _SCALES, "samplingRatio": AtLeast(0, 2, 0, 1, 3)}
_POOLED = Operand(lambda k, c, pooledHeight, pooledWidth: (k, c, pooledHeight, pooledWidth), dtype="self")
_BINS: dict[str, Any] = {"pooledHeight": _COUNT, "pooledWidth": _COUNT}
_OF_AN_IMAGE: dict[str, Any] = {
    "self": Moderate("n c *s"),
    "sizes": _IMAGE | {"k": Size(affordable=5)},
    "conditions": [not_empty("n s", "image", "empty-image")],
}


def _max_bins(k: int, c: int, pooled_h: int, pooled_w: int) -> Shape:
    return k, c, pooled_h, pooled_w


RECORDS = [
    _align(
        "RoiAlign",
        lambda self, rois, batchIndices, mode, geometry: (
            _aligned(self, rois, batchIndices, *geometry) if mode == "avg" else None
        ),
        (3, 5, 12, 19),
        **_OF_AN_IMAGE,
        rois=_Regions("k 4", dtype="self"),
        batchIndices=Indices("k", below="n"),
        # The page does not say whether "max" takes the samples or, as ONNX does, their four terms.
        mode=Limited("avg", legal=lambda mode: mode in ("avg", "max"), beyond=["", "no such mode"]),
        **_BINS,
        **dict(reversed(_SAMPLING.items())),
        out=_POOLED,
    ),
    _align(
        "RoiAlignV2",
        lambda self, boxes, geometry: _aligned(self, boxes, boxes.centre[:, 0], *geometry),
        (3, 5, 12, 19),
        **_OF_AN_IMAGE,
        boxes=_Regions("k 5", dtype="self"),
        **_BINS,
        **_SAMPLING,
        aligned=(False, True),
        out=_POOLED,
    ),
    _align(
        "RoiAlignV2Backward",
        _aligned_gradient,
        (5, 5, 7, 7),
        gradOutput=Moderate("k c pooledHeight pooledWidth"),
        boxes=_Regions("k 5", dtype="gradOutput"),
        inputShape=_InputShape(
            lambda c, choose: (choose.integer(1, 3), c, choose.pick((5, 1, 12)), choose.pick((8, 1, 19)))
        ),
        **_BINS,
        **_SAMPLING,
        aligned=(False, True),
        gradInput=Operand(lambda inputShape: inputShape, dtype="gradOutput"),
        derived={"n": lambda inputShape: inputShape[0], "s": lambda inputShape: inputShape[2:]},
    ),
    _record(
        "RoiPoolingWithArgMax",
        _maxima,
        (16, 3, 12, 19),
        about="spatial_scale_h",
        x=Comparable("16*blocks c *s"),
        rois=_Regions("16*blocks 5", dtype="x"),
        pooled_h=_COUNT,
        pooled_w=_COUNT,
        spatial_scale_h=_SCALES,
        spatial_scale_w=_SCALES,
        y=Operand(_max_bins, dtype="x"),
        argmax=Operand(_max_bins),
        sizes=_IMAGE | {"blocks": Size(promised=64)},
        derived={
            **dict.fromkeys("nk", lambda blocks: 16 * blocks),
            "factors": lambda spatial_scale_h, spatial_scale_w: (spatial_scale_h, spatial_scale_w),
        },
    ),
    _record(
        "RoiPoolingGradWithArgMax",
        _maxima_gradient,
        (9, 5, 7, 7),
        about="scale",
        gradOutput=Operand("k c pooledH pooledW"),
        gradInputRef=Operand("n c *s", dtype="gradOutput"),
        rois=_Regions("k 5", True, dtype="gradOutput"),
        argmax=_Argmax("k c pooledH pooledW", below=lambda s: s[0] * s[1]),
        pooledH=_COUNT,
        pooledW=_COUNT,
        spatialScale=_SCALES,
        sizes=_IMAGE | {"k": Size(promised=1024), "n": Size(affordable=5)},
        derived={"factors": lambda spatialScale: (spatialScale,) * 2},
    ),
]
