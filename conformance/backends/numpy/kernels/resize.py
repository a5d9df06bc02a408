"""Resized images, sampled images, and their gradients."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import Kernel, computed, require, widened
from conformance.backends.numpy.shapes import sizes_of

_UPSAMPLES = "Nearest1d Nearest2d Nearest3d NearestExact1d NearestExact2d NearestExact3d Linear1d Bilinear2d"
_UPSAMPLES += " Bilinear2dAA Bicubic2d Trilinear3d"
_OTHER_UPSAMPLES = "Nearest1dV2 Nearest2dV2 Bilinear2dBackwardV2 Bicubic2dAA Bicubic2dAAGrad"


def _cubic(d: Array, a: float) -> Array:
    return np.where(d < 1, ((a + 2) * d - (a + 3)) * d * d + 1, (((d - 5) * d + 8) * d - 4) * a * (d < 2))


def _cubic_slope(d: Array, a: float) -> Array:
    return np.where(d < 1, (3 * (a + 2) * d - 2 * (a + 3)) * d, ((3 * d - 10) * d + 8) * a)


def _geometry(call: Call) -> tuple[Shape, Shape, list[float]]:
    """The sizes before and after resizing, and the scales."""
    sizes = call.args.get("inputSize", call.input.shape)[2:]
    if "mode" in call.args:
        require(len(call["scales"]) == 4 and min(call["scales"]) > 0, "scales is wrong")
        return (
            sizes,
            tuple(int(size * each) for size, each in zip(sizes, call["scales"][2:], strict=True)),
            [0, 0],
        )
    scales = [value for name, value in call.args.items() if name.startswith("scale")]
    return sizes, call["outputSize"], scales or [0] * len(sizes)


def _resize_shapes(call: Call, x: Array, *attributes: Any) -> list[Shape]:
    require(x.ndim == 2 + int(next(filter(str.isdigit, call.api + "2"))), "the input has the wrong rank")
    sizes, counts, scales = _geometry(call)
    require(
        len(sizes) == len(counts) == x.ndim - 2 and min(x.shape[1], *sizes, *counts) > 0, "a size is wrong"
    )
    require(call.args.get("mode", "nearest") in ("nearest", "bilinear"), "mode is unknown")
    takes_negative = call.api.endswith(("Linear1d", "dV2", "Nearest1dBackward", "Nearest2dBackward"))
    for size, count, scale in zip(sizes, counts, scales, strict=True):
        fits = count in (size * scale // 1, size * scale * (1 + 2e-6) // 1)
        require(fits or scale == 0 or (scale < 0 and takes_negative), "a scale does not give outputSize")
    if "inputSize" not in call.args:
        return [(*x.shape[:2], *counts)]
    require(x.shape == (*call["inputSize"][:2], *counts), "the gradient has a wrong shape")
    return [call["inputSize"]]


@dataclass(frozen=True)
class Resizer:
    """It works along one axis after another. Specimens change its fields."""

    half: float = 0.5
    cubic: float = -0.75
    kept_places: Callable[[Array], Array] = np.asarray
    kept_weights: Callable[[Array], Array] = np.asarray
    inside: Callable[[Array, int], Array] = lambda pixels, size: np.clip(pixels, 0, size - 1)
    add_runs: Callable[..., Array] = np.add.reduceat

    def _taps(self, call: Call, real: Any, size: int, count: int, scale: float) -> tuple[Array, Array]:
        """A row of pixels and of weights for each result."""
        step = real(1 / scale if scale > 0 else size / count)
        if aligned := call.args.get("alignCorners"):
            step = real((size - 1) / (count - 1) if count > 1 else 0)
        results, is_smoothed = np.arange(count, dtype=real)[:, None], "AA" in call.api
        if "Nearest" in call.api or call.args.get("mode") == "nearest":
            return self.kept_places((results + self.half * ("Exact" in call.api)) * step).astype(
                int
            ), results * 0 + 1
        places = self.kept_places(
            results * step if aligned and not is_smoothed else (results + self.half) * step - self.half
        )
        width, is_cubic = max(step, real(1)) if is_smoothed else real(1), "cubic" in call.api
        reach = math.ceil(width * (1 + is_cubic))
        pixels = np.floor(places) + np.arange(1 - reach, 1 + reach, dtype=real)
        distances = abs(pixels - places) / width
        weights = (
            _cubic(distances, -0.5 if is_smoothed else self.cubic)
            if is_cubic
            else np.maximum(1 - distances, 0)
        )
        if is_smoothed:
            weights = weights * ((pixels >= 0) & (pixels < size))
            weights /= weights.sum(1, keepdims=True)
        return pixels.astype(int), self.kept_weights(weights)

    def __call__(self, call: Call, x: Array, *attributes: Any) -> Array:
        real = np.float64 if x.dtype == np.float64 and "Nearest" not in call.api else np.float32
        for axis, (size, count, scale) in enumerate(zip(*_geometry(call), strict=True), 2):
            pixels, weights = self._taps(call, real, size, count, scale)
            pixels = self.inside(pixels, size)
            if "inputSize" in call.args:
                order = np.argsort(pixels, None, "stable")
                terms = np.moveaxis(widened(x), axis, -1)[..., order // pixels.shape[1]] * weights.flat[order]
                reached, starts = np.unique(pixels.flat[order], return_index=True)
                x = np.zeros((*terms.shape[:-1], size), terms.dtype)
                x[..., reached] = self.add_runs(terms, starts, -1)
                x = np.moveaxis(x, -1, axis)
            elif pixels.shape[1] == 1:
                x = x.take(pixels[:, 0], axis)
            else:
                x = np.moveaxis(
                    np.einsum("...mk,mk->...m", np.moveaxis(widened(x), axis, -1)[..., pixels], weights),
                    -1,
                    axis,
                )
        return x


def _mirrored(place: Array, size: Any, aligned: bool) -> tuple[Array, Array]:
    """With the direction in which it then runs."""
    start, span = (0, max(size - 1, 1)) if aligned else (-0.5, size)
    turns, rest = np.divmod(place - start, span)
    return np.where(turns % 2, span - rest, rest) + start, 1 - 2 * (turns % 2)


def _taps(
    place: Array, size: Any, mode: int, padding: int, aligned: bool
) -> Iterator[tuple[Array, Any, Any]]:
    """Each pixel along one axis, or -1 outside it, with its weight and that weight's slope."""

    def padded(place: Array) -> tuple[Array, Any]:
        place, sign = _mirrored(place, size, aligned) if padding == 2 else (place, np.float32(1))
        return (
            (np.clip(place, 0, size - 1), sign * ((place > 0) & (place < size - 1)))
            if padding
            else (place, sign)
        )

    place, sign = (place, 1) if mode == 2 else padded(place)
    for step in ((0, 1), (0,), (-1, 0, 1, 2))[mode]:
        pixel = np.rint(place) if mode == 1 else np.floor(place) + step
        distance, towards = abs(place - pixel), sign * (1 if step > 0 else -1)
        weight, slope = (1 - distance, towards) if mode == 0 else (np.ones_like(place), 0)
        if mode == 2:
            weight, slope, pixel = (
                _cubic(distance, -0.75),
                -towards * _cubic_slope(distance, -0.75),
                padded(pixel)[0],
            )
        yield np.where((pixel >= 0) & (pixel < size), pixel, -1).astype(np.int64), weight, slope


def corners(
    places: Sequence[Array], sizes: Sequence[Any], mode: int = 0, padding: int = 0, aligned: bool = False
) -> Iterator[tuple[Array, Array, list[Array]]]:
    """For each pixel around the places: its flat index, its weight, and that weight's slopes."""
    for corner in itertools.product(
        *(_taps(*each, mode, padding, aligned) for each in zip(places, sizes, strict=True))
    ):
        index, inside = np.zeros((), np.int64), np.ones((), np.bool_)
        for (pixel, _, _), size in zip(corner, sizes, strict=True):
            index, inside = index * size + pixel, inside & (pixel >= 0)
        weight, *slopes = (
            math.prod(tap[1 + (k == axis)] for k, tap in enumerate(corner)) * inside
            for axis in range(-1, len(corner))
        )
        yield index * inside, weight, slopes


def _pixels(images: Array) -> Array:
    return np.moveaxis(images.reshape(*images.shape[:2], math.prod(images.shape[2:])), 1, 2)


def sampled(images: Array, places: Sequence[Array], *modes: Any) -> Array:
    """Both start with the batch. The samples have the channels last."""
    pixels, batch = _pixels(images), np.arange(len(images)).reshape(-1, *[1] * (places[0].ndim - 1))
    taps = corners(places, images.shape[2:], *modes)
    return np.asarray(sum(pixels[batch, index] * weight[..., None] for index, weight, _ in taps))


def sampled_gradients(dy: Array, images: Array, places: Sequence[Array], *modes: Any) -> tuple[Array, Array]:
    """Those of the images, and of each of the places."""
    pixels, batch = _pixels(images), np.arange(len(images)).reshape(-1, *[1] * (dy.ndim - 2))
    of_pixels, of_places = np.zeros_like(pixels), np.zeros((len(places), *dy.shape[:-1]), dy.dtype)
    for index, weight, slopes in corners(places, images.shape[2:], *modes):
        np.add.at(of_pixels, (batch, index), dy * weight[..., None])
        of_places += np.stack(slopes) * (pixels[batch, index] * dy).sum(-1)
    return np.moveaxis(of_pixels, 1, 2).reshape(images.shape), of_places


def _grid_places(x: Array, grid: Array, aligned: bool) -> list[Array]:
    sizes = enumerate(x.shape[2:], 1)
    return [
        (grid[..., -k] + 1) / 2 * (size - 1) if aligned else ((grid[..., -k] + 1) * size - 1) / 2
        for k, size in sizes
    ]


def _grid_sample(x: Array, grid: Array, *modes: Any) -> Array:
    return np.moveaxis(sampled(x, _grid_places(x, grid, modes[2]), *modes), -1, 1)


def _grid_gradients(
    dy: Array, x: Array, grid: Array, mode: int, padding: int, aligned: bool, mask: Any
) -> list[Array]:
    of_x, of_places = sampled_gradients(
        np.moveaxis(dy, 1, -1), x, _grid_places(x, grid, aligned), mode, padding, aligned
    )
    return [of_x, np.moveaxis(of_places[::-1], 0, -1) * ((np.array(x.shape[:1:-1], x.dtype) - aligned) / 2)]


def _grid_shapes(axes: int, call: Call, *operands: Any) -> list[Shape]:
    x, grid = call["input"], call["grid"]
    sizes = sizes_of(f"n c *s, n *o {axes}, n c *o", x, grid, call.args.get("gradOutput"))
    require(len(sizes["s"]) == len(sizes["o"]) == axes and all(sizes["s"]), "a shape is wrong")
    require(
        call["interpolationMode"] in range(5 - axes) and call["paddingMode"] in range(3), "a mode is unknown"
    )
    if "outputMask" not in call.args:
        return [(*x.shape[:2], *sizes["o"])]
    require(len(call["outputMask"]) == 2, "outputMask has the wrong length")
    return [x.shape, grid.shape]


def _affine_shapes(call: Call, theta: Array, size: Shape, aligned: bool) -> list[Shape]:
    require(len(size) in (4, 5) and min(size) >= 0, "size is wrong")
    require(theta.shape == (size[0], len(size) - 2, len(size) - 1), "theta has a wrong shape")
    return [(size[0], *size[2:], len(size) - 2)]


def _affine_grid(theta: Array, size: Shape, aligned: bool) -> Array:
    lines = (
        np.linspace(-1, 1, n, dtype=np.float32) * ((n > 1) if aligned else (n - 1) / n) for n in size[2:]
    )
    places = np.stack([*np.meshgrid(*lines, indexing="ij")[::-1], np.ones(size[2:], np.float32)], -1)
    return np.asarray(np.einsum("...j,nij->n...i", places, theta))


_NAMES = [name + way for name in _UPSAMPLES.split() for way in ("", "Backward")] + _OTHER_UPSAMPLES.split()
KERNELS = {
    **dict.fromkeys(["Resize", *(f"Upsample{name}" for name in _NAMES)], Kernel(Resizer(), _resize_shapes)),
    **{
        f"GridSampler{axes}D{way}": computed(compute, functools.partial(_grid_shapes, axes))
        for axes in (2, 3)
        for way, compute in (("", _grid_sample), ("Backward", _grid_gradients))
    },
    "AffineGrid": computed(_affine_grid, _affine_shapes),
}
