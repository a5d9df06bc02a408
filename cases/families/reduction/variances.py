"""The formula of the variances and standard deviations, and their correction."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from cases.abi.call import Shape
from cases.declaring.attributes import Attribute
from cases.declaring.formula import Alternative
from cases.declaring.sizes import Known
from cases.families.reduction.folding import length
from cases.inputs.randomness import Chooser
from cases.rules.status_deviations.reduction import ROUNDED_MEAN
from oracles.bounds import Value, kept_in_range
from oracles.formats import FORMATS

Variance = Callable[[Value, Shape, int], Any]


class Correction(Attribute):
    """Any whole number, by which the divisor is less than the number of elements."""

    def draw(self, known: Known, choose: Chooser) -> Any:
        """`edges` covers a correction that leaves nothing to divide by."""
        return min(choose.pick((1, 0, 1, 0, 2, 5)), max(max(known["s"], default=1) - 1, 1))

    def allows(self, value: Any, known: Known) -> bool:
        return True

    def edges(self, known: Known, drawn: Any) -> Iterator[Any]:
        longest = max(known["s"], default=1)
        yield from (-1, 0, longest - 1, longest, longest + 1, 2**32)


def variance(x: Value, dim: Shape, correction: int) -> Any:
    return x.var(dim, ddof=correction) if x.size or correction >= 0 else None


def _infinite(x: Value, dim: Shape, correction: int, squares_may_vanish: bool) -> Any:
    """Where the formula divides by 0, rounding decides whether tiny squares add up to 0."""
    if not 1 < length(x.shape, dim) <= correction:
        return None
    squares = x.var(dim)
    return np.where(squares_may_vanish & (squares.centre <= squares.radius), np.nan, np.inf)


def _about_a_rounded_mean(x: Value, dim: Shape, correction: int, side: int) -> Any:
    if x.dtype == "float32":
        return None
    mean = x.mean(dim, keepdims=True)
    end = Value.of(mean.centre + side * mean.radius, x.arithmetic)
    apart = x - kept_in_range(end, FORMATS[x.dtype])
    return (apart * apart).sum(dim) / float(max(length(x.shape, dim) - correction, 0))


def formula_of(spread: Variance, root: bool, with_mean: bool) -> Callable[..., Any]:
    def formula(self: Value, dim: Shape, correction: int) -> Any:
        first = spread(self, dim, int(correction))
        first = np.sqrt(first) if root and first is not None else first
        return (first, self.mean(dim) if spread is variance else None) if with_mean else first

    return formula


def alternatives(root: bool, with_mean: bool) -> list[Alternative]:
    def of(spread: Callable[..., Any], **options: Any) -> Callable[..., Any]:
        return formula_of(functools.partial(spread, **options), root, with_mean)

    return [
        *(Alternative(of(_infinite, squares_may_vanish=each)) for each in (False, True)),
        *(
            Alternative(of(_about_a_rounded_mean, side=side), ROUNDED_MEAN, "A3 A2 200I INF TRN")
            for side in (-1, 1)
        ),
    ]
