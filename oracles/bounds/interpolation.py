"""Samples of images between their pixels, at places that carry the errors of a kernel's own arithmetic."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from oracles.bounds.products import added
from oracles.bounds.value import Value
from oracles.formats import Array

MODERATE = 2.0**32
"""Up to this magnitude, it does not matter which of a sample's factors a kernel multiplies first."""


@dataclass(frozen=True)
class Filter:
    """A pixel's weight at each distance: a polynomial up to 1, and for a cubic filter another up to 2."""

    pieces: tuple[tuple[float, ...], ...]
    steepest: float
    roundoffs: int
    """The absolute error of a weight. A cubic's terms are up to 15 times as large as their sum."""

    @property
    def reach(self) -> int:
        return len(self.pieces)

    def __call__(self, distances: Array, derivative: int = 0) -> Array:
        size = np.abs(distances)
        values = [np.polyval(np.polyder(piece, derivative), size) for piece in self.pieces]
        return np.select([size < end + 1 for end in range(self.reach)], values)


def cubic(a: float) -> Filter:
    return Filter(((a + 2, -a - 3, 0, 1), (a, -5 * a, 8 * a, -4 * a)), 1.5, 64)


LINEAR, CUBIC = Filter(((-1, 1),), 1, 4), cubic(-0.75)
_CURVATURE = 4.5  # the most that CUBIC has


class _Taps(NamedTuple):
    """Along one axis. Each array has an axis of taps before those of the places."""

    pixels: Array
    weights: Any
    slopes: Any


def _nearest_taps(place: Value) -> _Taps:
    """A tie goes to the even pixel. Where the error reaches a tie, either pixel may have all the weight."""
    low, high = np.rint(place.centre - place.radius), np.rint(place.centre + place.radius)
    doubt = (high - low) / 2
    taps = 1 + bool(doubt.any())
    weights = Value(np.stack([1 - doubt, doubt])[:taps], doubt[None], place.arithmetic)
    return _Taps(np.stack([low, high])[:taps], weights, place.lifted(np.zeros(weights.shape)))


def _smooth_taps(place: Value, filter: Filter) -> _Taps:
    floor, arithmetic = np.floor(place.centre), place.arithmetic
    steps = np.arange(1 - filter.reach, 1 + filter.reach).reshape(-1, *[1] * place.ndim)
    share = place - floor
    is_unsure = np.floor(place.centre - place.radius) != np.floor(place.centre + place.radius)
    weights: Any
    if filter is LINEAR:  # its weights are often exact, and its slope jumps at each pixel
        weights, jump = np.stack([1 - share, share]), 2.0 * is_unsure
        slopes = place.lifted(np.broadcast_to(2 * steps - 1, weights.shape))
        slopes = Value(slopes.centre, jump[None], arithmetic) if is_unsure.any() else slopes
    else:
        distances, own = share.centre - steps, filter.roundoffs * arithmetic.roundoff
        weights = Value(filter(distances), filter.steepest * share.radii[None] + own, arithmetic)
        jump = _CURVATURE * share.radii + 2 * own
        slopes = Value(filter(distances, 1) * np.sign(distances), jump[None], arithmetic)
    if not is_unsure.any():
        return _Taps(floor + steps, weights, slopes)
    # A kernel that starts from the next pixel has one other tap.
    other = floor + np.where(share.centre < 0.5, -filter.reach, filter.reach + 1)
    weight, slope = (
        Value(0 * other[None], each * is_unsure[None], arithmetic) for each in (share.radii, jump)
    )
    pairs: list[Any] = [(floor + steps, other[None]), (weights, weight), (slopes, slope)]
    return _Taps(*(np.concatenate(pair) for pair in pairs))


def _outside(place: Value, size: Any, padding: str) -> Value:
    """Far out, only a mirror tells places apart. A clamp or a mirror may round, and turn a slope or a tie."""
    if padding in ("zeros", "border"):
        far = (place.centre + place.radius < -4) | (place.centre - place.radius > size + 3)
        place = np.where(far, np.clip(place.centre, -3.25, size + 2.25), place) if far.any() else place  # type: ignore[assignment]
    if padding == "zeros":
        return place
    rounding = 4 * place.arithmetic.roundoff * (np.abs(place.centre) + size)
    is_moved = (place.centre <= 0) | (place.centre >= size - 1)
    return Value(place.centre, place.radius + rounding * is_moved, place.arithmetic)


def _padded(pixels: Array, size: Any, padding: str) -> Array:
    """The pixel that stands for each, or -1 for a zero. A mirror lies on the last pixel or behind it."""
    if padding == "zeros":
        return np.where((pixels >= 0) & (pixels < size), pixels, -1)
    if padding == "border":
        return np.asarray(np.clip(pixels, 0, size - 1))
    is_behind = padding == "symmetric"
    period = 2 * size if is_behind else np.maximum(2 * size - 2, 1)
    return np.asarray(np.minimum(pixels % period, period - is_behind - pixels % period))


@dataclass(frozen=True)
class Stencil:
    """The pixels around each point. The images are rows of channels, with a row for each pixel."""

    rows: Array
    """An axis of taps, and then those of the points. -1 stands for zeros."""
    axes: Sequence[_Taps]

    @staticmethod
    def around(
        places: Sequence[Any], sizes: Sequence[Any], starts: Any, filter: Filter | None, padding: str
    ) -> Stencil | None:
        """`starts` is the first row of each point's image. None if a kernel's place could be anywhere."""
        places = [_outside(place.settled(), size, padding) for place, size in zip(places, sizes, strict=True)]
        if not all(place.size and place.is_ordinary and place.radii.max() < 0.25 for place in places):
            return None
        axes = [_smooth_taps(place, filter) if filter else _nearest_taps(place) for place in places]
        corners = np.indices([len(each.pixels) for each in axes]).reshape(len(axes), -1)
        rows, is_zero = np.zeros((), np.int64), np.zeros((), np.bool_)
        for taps, picks, size in zip(axes, corners, sizes, strict=True):
            pixels = _padded(taps.pixels.astype(np.int64), size, padding)[picks]
            rows, is_zero = rows * size + pixels, is_zero | (pixels < 0)
        axes = [_Taps(*(each[picks] for each in taps)) for taps, picks in zip(axes, corners, strict=True)]
        return Stencil(np.where(is_zero, -1, starts + rows), axes)

    def weights(self, slope_along: int | None = None) -> Any:
        """Or their derivatives by the place along one axis. The last axis is for the channels."""
        factors = (each.slopes if k == slope_along else each.weights for k, each in enumerate(self.axes))
        return functools.reduce(operator.mul, factors)[..., None]

    def pixels(self, images: Any) -> Any:
        return np.concatenate([images, np.zeros((1, images.shape[1]))])[self.rows]

    def spread(self, gradient: Any, count: int) -> Any:
        """The gradient of images with this many rows, given that of the samples."""
        terms = gradient * self.weights()
        channels = terms.shape[-1]
        targets = np.broadcast_to(self.rows[..., None] * channels + np.arange(channels), terms.shape).ravel()

        def add(values: Array) -> Array:
            sums = np.zeros((count + 1) * channels, values.dtype)
            np.add.at(sums, targets, values.ravel())
            return sums.reshape(count + 1, channels)[:-1]

        return added(terms, add)


def are_moderate(*operands: Any) -> bool:
    """No page says whether a pixel whose weight is 0 is read, or which factors meet first."""
    return all(each.size and each.magnitude.max() <= MODERATE for each in operands)


def as_rows(images: Any) -> Any:
    """From a batch with the channels first."""
    return np.moveaxis(images, 1, -1).reshape(-1, images.shape[1])


def as_images(rows: Any, shape: Sequence[int]) -> Any:
    return np.moveaxis(rows.reshape(shape[0], *shape[2:], shape[1]), -1, 1)


def first_rows(shape: Sequence[int], rank: int) -> Array:
    """Of each image of a batch, for points of this rank."""
    return (np.arange(shape[0]) * math.prod(shape[2:])).reshape(-1, *[1] * (rank - 1))
