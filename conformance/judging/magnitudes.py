"""Sums up the operands of a call's wrong elements by magnitude, which is what a waiver's ranges go by."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from cases.abi.dtypes import Array
from cases.inputs.numbers import Span
from oracles.casts import widen
from reports.schema.extent import GAP, Part, merged


def _sizes(values: Array) -> Array:
    return np.abs(widen(values, np.complex128 if values.dtype.kind == "c" else np.float64))


def spans_of(operands: Mapping[str, Array]) -> dict[str, Span]:
    """An operand that holds a NaN, which has no magnitude, is left out."""
    sizes = {name: _sizes(values) for name, values in operands.items()}
    return {name: (float(x.min()), float(x.max())) for name, x in sizes.items() if not np.isnan(x).any()}


def parts_of(values: Array, ulp: float | None, errors: Array | None = None) -> list[Part]:
    """Empty with a NaN among the values. `ulp` is the largest of the `errors`, worked out exactly."""
    sizes = _sizes(values)
    if np.isnan(sizes).any():
        return []
    order = np.argsort(sizes)
    sizes = sizes[order]
    starts = np.flatnonzero(np.r_[True, sizes[1:] / GAP > sizes[:-1]])
    lows, highs = sizes[starts].tolist(), sizes[np.r_[starts[1:], 0] - 1].tolist()
    largest = [ulp] * len(lows)
    if ulp is not None and errors is not None:
        largest = np.fmin(np.maximum.reduceat(np.abs(errors[order]), starts), ulp).tolist()
    return merged(map(Part, lows, highs, largest))
