"""Casts between dtypes, as mathematics and C define them."""

from __future__ import annotations

from typing import Any

import numpy as np

from oracles.formats import FORMATS, Array, Format


def widen(values: Array, wide: type[np.inexact[Any]]) -> Array:
    if values.dtype.type is wide:
        return values
    with np.errstate(invalid="ignore"):
        # bfloat16 has no direct cast to long double; float32 holds it exactly.
        return (values.astype(np.float32) if str(values.dtype.char) == "E" else values).astype(
            wide, copy=False
        )


def exactly_wide(values: Array) -> Array:
    """Real values in a float type that holds each of them."""
    is_long = values.dtype == np.longdouble or (values.dtype.kind in "iu" and values.dtype.itemsize == 8)
    return widen(values, np.longdouble if is_long else np.float64)


def format_of(dtype: np.dtype[Any]) -> Format | None:
    """Of a float dtype, or of the parts of a complex one."""
    return FORMATS.get({"complex64": "float32", "complex128": "float64"}.get(dtype.name, dtype.name))


def is_signalling(values: Array) -> Array:
    """Where a real value is a NaN whose quiet bit is clear."""
    fmt = FORMATS.get(values.dtype.name)
    if fmt is None:
        return np.zeros(values.shape, np.bool_)
    bits = values.view(f"u{values.itemsize}")
    with np.errstate(invalid="ignore"):
        return np.asarray((values != values) & (bits & bits.dtype.type(1 << (fmt.precision - 2)) == 0))


def cast(values: Array, dtype: np.dtype[Any]) -> Array:
    """Floats round to nearest even, integers wrap, and a float becomes an integer by truncation."""
    if values.dtype == dtype:
        return values
    with np.errstate(all="ignore"):
        if dtype.kind == "b":
            return np.asarray(values != 0)
        if dtype.kind == "c":
            result = np.empty(values.shape, dtype)
            imaginary = values.imag if values.dtype.kind == "c" else np.zeros(())
            result.real, result.imag = (cast(part, result.real.dtype) for part in (values.real, imaginary))
            return result
        real = values.real if values.dtype.kind == "c" else values
        fmt = FORMATS.get(dtype.name)
        if fmt is None:
            whole = (
                real
                if real.dtype.kind in "iub"
                else np.where(is_castable(real, dtype), exactly_wide(real), 0)
            )
            return np.asarray(whole.astype(dtype))
        own = FORMATS.get(real.dtype.name)
        nearest = exactly_wide(real) if own and fmt.holds(own) else fmt.rounded(exactly_wide(real))
        return np.asarray(nearest.astype(np.float64).astype(dtype))


def is_castable(values: Array, dtype: np.dtype[Any]) -> Array:
    """C leaves the cast of a float undefined where the integer type cannot hold its whole part."""
    if dtype.kind not in "iu" or values.dtype.kind in "iub":
        return np.ones(values.shape, np.bool_)
    limits = np.iinfo(dtype)
    with np.errstate(invalid="ignore"):
        whole = np.trunc(exactly_wide(values.real if values.dtype.kind == "c" else values))
        return np.asarray((whole >= limits.min) & (whole < limits.max + 1.0))


def flushed(values: Array, fmt: Format) -> Array:
    """With subnormals replaced by zeros of their sign."""
    with np.errstate(invalid="ignore"):
        return np.where(np.abs(values) < fmt.smallest_normal, values * 0, values)


def comparable(values: Array) -> Array:
    """In a type that NumPy compares quickly, with the same values."""
    return widen(values, np.float32) if values.dtype.name in ("float16", "bfloat16") else values
