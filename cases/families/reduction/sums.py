"""The formulas of sums and means, with the other results that pages leave open."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from cases.abi.call import Shape
from cases.abi.dtypes import Array
from cases.declaring.formula import Alternative
from cases.families.reduction.folding import length
from oracles.bounds import Arithmetic, Value, astype, scaled_sum
from oracles.casts import format_of
from oracles.formats import FLOAT64


def total(self: Any, dim: Shape, dtype: np.dtype[Any]) -> Any:
    return astype(self, dtype).sum(dim, dtype=dtype)


def mean(self: Any, dim: Shape, dtype: np.dtype[Any]) -> Any:
    if not dim:
        return self
    terms = astype(self, dtype)
    if isinstance(terms, Value):
        return scaled_sum(terms, dim)
    if not terms.size or dtype.kind == "b":
        return None
    floor, rest = integer_mean(terms, dim)
    return floor + ((floor < 0) & (rest > 0))


def integer_mean(terms: Array, dim: Shape) -> tuple[Array, Array]:
    """Exactly, as its floor and the remainder."""
    count = length(terms.shape, dim)
    whole, rest = np.divmod(terms.astype(np.uint64 if terms.dtype == np.uint64 else np.int64), count)
    carry, rest = np.divmod(rest.sum(dim), count)
    return whole.sum(dim) + carry, rest


def _other_integer_mean(wraps: bool, up: bool, self: Any, dim: Shape, dtype: np.dtype[Any]) -> Any:
    """No page says how the quotient is rounded, or how wide the sum is."""
    if dtype.kind not in "iu" or not self.size or not dim:
        return None
    terms = astype(self, dtype)
    if wraps:
        floor, rest = np.divmod(terms.sum(dim, dtype=dtype).astype(np.int64), length(terms.shape, dim))
    else:
        floor, rest = integer_mean(terms, dim)
    return floor + (up & (rest > 0))


def _without_a_cast(fold: Callable[[Value, Shape], Value]) -> Alternative:
    """Where a page does not say that self is cast first, a kernel may add it as it is."""

    def formula(self: Any, dim: Shape, dtype: np.dtype[Any]) -> Any:
        if not (fmt := format_of(dtype)):
            return None
        values = self.centre if isinstance(self, Value) else self
        # A term that float32 cannot hold must not count as an overflow, which would excuse any result.
        roomy = replace(Arithmetic.of(fmt).steps, emax=FLOAT64.emax)
        return fold(Value.of(values if dtype.kind == "c" else values.real, Arithmetic(roomy, roomy)), dim)

    return Alternative(formula)


def without_nan(self: Any) -> Any:
    if not isinstance(self, Value) or not (found := np.isnan(self)).any():
        return self
    return Value.of(np.where(found, 0, self.centre), self.arithmetic)


OTHER_TOTALS = [_without_a_cast(Value.sum)]
OTHER_NANSUMS = [_without_a_cast(lambda terms, dim: without_nan(terms).sum(dim))]
OTHER_MEANS = [
    _without_a_cast(scaled_sum),
    *(
        Alternative(functools.partial(_other_integer_mean, wraps, up))
        for wraps in (False, True)
        for up in (False, True)
    ),
]
