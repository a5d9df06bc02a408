"""Resized images and their gradients. Each axis has a table of weights, and a gradient has its transpose."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from oracles.bounds.functions import DIVISION
from oracles.bounds.interpolation import Filter
from oracles.bounds.value import Arithmetic, Value
from oracles.formats import Array
from oracles.indexing.moves import Contested

_PLACE_ROUNDOFFS = 5  # the scale may be rounded, inverted and rounded, and then come a product and a sum
_HEADROOM = 2**4  # for differences of pixels, and for weights that are not yet normalised


class Table(NamedTuple):
    """A row for each result: the pixels that go into it, their weights, and the errors of those."""

    pixels: Array
    weights: Array
    errors: Array

    def transposed(self, size: int) -> Table:
        rows, taps = np.nonzero(np.abs(self.weights) + self.errors)
        order = np.argsort(self.pixels[rows, taps], kind="stable")
        rows, taps = rows[order], taps[order]
        pixels = self.pixels[rows, taps]
        ranks = np.arange(len(pixels)) - pixels.searchsorted(pixels)
        table = Table(*(np.zeros((size, ranks.max() + 1), each.dtype) for each in self))
        for column, values in zip(
            table, (rows, self.weights[rows, taps], self.errors[rows, taps]), strict=True
        ):
            column[pixels, ranks] = values
        return table


class Stretch(NamedTuple):
    """One axis, from `size` pixels to `results`. A positive `scale` takes the place of their ratio."""

    size: int
    results: int
    scale: float
    aligned: bool

    @property
    def ratio(self) -> tuple[float, float]:
        """The distance between two results, in pixels, as a fraction."""
        if self.aligned:
            return (self.size - 1, self.results - 1) if self.results > 1 else (0, 1)
        return (1, self.scale) if self.scale > 0 else (self.size, self.results)


@dataclass(frozen=True)
class Nearest:
    offset: float

    def choices(self, axis: Stretch) -> tuple[Array, Array]:
        """The lowest and the highest pixel that a kernel may pick. They differ only at a step.

        A kernel holds the ratio or its inverse in float32, and the direction of that error is known.
        """
        (pixels, results), places = axis.ratio, np.arange(axis.results) + self.offset
        ratio, inverse = float(np.float32(pixels / results)), float(np.float32(results / pixels))
        ratios = (pixels / results, ratio, np.float32(1 / inverse))
        inverses = (inverse, np.float32(1 / ratio))
        ways = [
            places * pixels / results,
            *(places * each for each in ratios),
            *(places / each for each in inverses),
        ]
        if axis.results == axis.size or (axis.results == 2 * axis.size and not self.offset):
            ways.append(places * axis.size / axis.results)  # some of torch's kernels ignore the scale there
        is_exact = math.frexp(ratio)[0] == 0.5 and ratio * results == pixels
        # Rounding can lift a place to a whole number, but never take it below one.
        ends = np.min(ways, 0), np.max(ways, 0) * (1 if is_exact else 1 + 2.0**-23)
        low, high = (np.minimum(each.astype(np.int64), axis.size - 1) for each in ends)
        return low, high

    def table(self, axis: Stretch, arithmetic: Arithmetic) -> Table:
        low, high = self.choices(axis)
        doubt = (low != high) / 2
        return Table(*(np.stack(each, 1) for each in ((low, high), (1 - doubt, doubt), (doubt, doubt))))

    def moved(self, positions: Array, axes: Sequence[Stretch]) -> Contested:
        choices = [[low, high] if (low != high).any() else [low] for low, high in map(self.choices, axes)]
        indices: list[Any] = [(..., *np.ix_(*picks)) for picks in itertools.product(*choices)]
        first, *others = (positions[each].ravel() for each in indices)
        rivals = np.array(others, first.dtype).reshape(len(others), first.size)
        differs = rivals != first
        return Contested(first, np.nonzero(differs)[1], rivals[differs])


@dataclass(frozen=True)
class Smooth:
    filter: Filter
    antialias: bool = False
    """The filter widens as the image shrinks, leaves out what lies outside, and is normalised."""

    def table(self, axis: Stretch, arithmetic: Arithmetic) -> Table:
        step, roundoff = arithmetic.wide(axis.ratio[0]) / axis.ratio[1], arithmetic.roundoff
        # As in torch, antialiasing keeps the half pixel even where the corners are aligned.
        half = 0.5 * (self.antialias or not axis.aligned)
        places = (np.arange(axis.results)[:, None] + half) * step - half
        is_exact = math.frexp(step)[0] == 0.5 and axis.results < 2**22
        doubt = (places + 1) * (0 if is_exact else _PLACE_ROUNDOFFS * roundoff)
        width = max(step, 1) if self.antialias else 1
        reach = self.filter.reach * width + doubt
        pixels = np.ceil(places - reach).astype(np.int64) + np.arange(int(2 * reach.max()) + 1)
        is_near = np.abs(pixels - places) <= reach
        weights = self.filter((pixels - places) / width)
        errors = (self.filter.steepest * doubt / width + self.filter.roundoffs * roundoff) * is_near
        if self.antialias:
            inside = (pixels >= 0) & (pixels < axis.size)
            weights, errors = weights * inside, (errors + _PLACE_ROUNDOFFS * roundoff * is_near) * inside
            total, mass = weights.sum(1, keepdims=True), np.abs(weights).sum(1, keepdims=True)
            slack = errors.sum(1, keepdims=True) + (pixels.shape[1] + DIVISION) * roundoff * mass
            weights = weights / total
            errors = (errors + np.abs(weights) * slack) / np.maximum(total - slack, roundoff)
        return Table(np.clip(pixels, 0, axis.size - 1), weights, errors)


@functools.lru_cache(6)
def _table(method: Nearest | Smooth, axis: Stretch, arithmetic: Arithmetic, is_backward: bool) -> Table:
    table = method.table(axis, arithmetic)
    return table.transposed(axis.size) if is_backward else table


def _applied(x: Array, tables: Sequence[Table], weights: Sequence[Array]) -> Array:
    """The axes that shrink come first, which keeps the partial results small."""
    for axis in sorted(range(-len(tables), 0), key=lambda axis: len(weights[axis]) / x.shape[axis]):
        lines = np.ascontiguousarray(np.moveaxis(x, axis, 0))
        sums = np.einsum("mk,mk...->m...", weights[axis], lines.take(tables[axis].pixels, 0))
        x = np.moveaxis(sums, 0, axis)
    return x


def resized(x: Value, method: Nearest | Smooth, axes: Sequence[Stretch], is_backward: bool) -> Value:
    """The bound holds for one sum over all axes, and for one axis after another."""
    arithmetic = x.arithmetic
    tables = [_table(method, axis, arithmetic, is_backward) for axis in axes]
    sizes = [np.abs(each.weights) for each in tables]
    most = [size + each.errors for size, each in zip(sizes, tables, strict=True)]
    terms = np.asarray(math.prod(np.ix_(*(np.count_nonzero(each, axis=1) for each in most))))
    is_wild = ~(x.magnitude < arithmetic.steps.largest / _HEADROOM / terms.max())
    values = np.where(is_wild, 0, x.centre)
    mass = _applied(np.where(is_wild, 0, x.magnitude), tables, most)
    radius = mass * (1 + (terms + len(axes)) * arithmetic.sum_roundoff) - _applied(
        np.abs(values), tables, sizes
    )
    radius += terms * len(axes) * arithmetic.steps.smallest
    centre = _applied(values, tables, [each.weights for each in tables])
    if is_wild.any():
        # A kernel may multiply by a whole matrix of weights, whose zeros then spread NaN over the image.
        radius = np.where(is_wild.any(tuple(range(-len(axes), 0)), keepdims=True), np.inf, radius)
        sure = [(size > each.errors) * 1.0 for size, each in zip(sizes, tables, strict=True)]
        is_nan = _applied((np.isnan(x.centre) & ~x.unknown) * 1.0, tables, sure) > 0
        centre, radius = np.where(is_nan, np.nan, centre), np.where(is_nan, 0, radius)
    return Value(centre, radius, arithmetic)
