"""Makes a fast reference from nothing but a user's mpmath function."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from typing import Any

import mpmath
import numpy as np

from oracles.formats import Array
from oracles.functions import Function

_AGREEING_BITS = 116  # more than any long double holds
_MOST_BITS = 2400  # enough to see the smallest float64 after a cancellation
_NODES = 25
_DEEPEST = 36
_REMEMBERED = 2**20
_ANGLES = np.arccos(np.longdouble(-1)) * np.arange(_NODES) / (_NODES - 1)
_ENDS_HALVED = np.r_[0.5, np.ones(_NODES - 2), 0.5]
_TO_CHEBYSHEV = np.cos(np.outer(np.arange(_NODES), _ANGLES)) * np.outer(_ENDS_HALVED, _ENDS_HALVED)
_TOO_FEW, _SPLIT = -1, -2


def _long_double(value: Any) -> np.longdouble:
    if not mpmath.isfinite(value):
        return np.longdouble(float(value))
    with mpmath.workprec(2 * _AGREEING_BITS):
        fraction, exponent = mpmath.frexp(value)
        high = float(fraction)
        middle = float(fraction - high)
        total = np.longdouble(high) + middle + float(fraction - high - middle)
    with np.errstate(all="ignore"):
        return np.longdouble(np.ldexp(total, min(max(exponent, -20000), 20000)))


class Tabulated:
    """A function of one operand is interpolated, in pieces that are halved until they fit to 2^-53."""

    def __init__(self, formula: Callable[..., Any]) -> None:
        self._formula = formula
        self._values: dict[bytes, np.longdouble] = {}
        self._undefined: set[bytes] = set()
        self._pieces: dict[tuple[int, int], int] = {}
        """By depth and leading bits, a row of `_coefficients`."""
        self._coefficients: list[Array] = []
        self._asked: Counter[tuple[int, int]] = Counter()

    def function(self, name: str, fast: Callable[..., Array] | None = None, **more: Any) -> Function:
        defined = None if fast else self.defined
        return Function(name, fast or self.screen, self.settled, defined=defined, signed_zeros=False, **more)

    def settled(self, *x: Any) -> Any:
        """The precision rises until two values agree, so the user's formula may cancel."""
        smallness = max((-mpmath.mag(each) for each in x if 0 < abs(each) < 1), default=0)
        bits, earlier = _AGREEING_BITS + 20 + 2 * smallness, None
        while True:
            with mpmath.workprec(bits):
                value = mpmath.mpmathify(self._formula(*x))
                value = mpmath.nan if value.imag else value.real
                if not mpmath.isfinite(value) or (bits >= _MOST_BITS and earlier is not None):
                    return value
                if value and earlier and abs(value - earlier) <= mpmath.ldexp(abs(value), -_AGREEING_BITS):
                    return value
            bits, earlier = bits + 32 if value and not earlier else 4 * bits, value

    def _at(self, point: Array) -> np.longdouble:
        key = point.tobytes()
        if key not in self._values:
            if len(self._values) > _REMEMBERED:
                self._values.clear()
            try:
                value = _long_double(self.settled(*map(mpmath.mpf, point.tolist())))
            except ArithmeticError:
                value, is_defined = np.longdouble("nan"), False
            else:
                # A formula's Inf - Inf is no statement about the limit, and a comparison mishandles NaN.
                is_defined = bool(np.isnan(value) == np.isnan(point).any())
                is_defined = is_defined or bool(np.isfinite(point).all() and point.all())
            self._values[key] = value
            self._undefined.update([] if is_defined else [key])
        return self._values[key]

    def screen(self, *x: Array) -> Array:
        rows, inverse = _distinct(x)
        results = np.empty(len(rows), np.longdouble)
        direct = np.arange(len(rows))
        if len(x) == 1 and x[0].dtype == np.float64:
            direct = self._interpolate(rows[:, 0], results)
        results[direct] = [self._at(row) for row in rows[direct]]
        return np.asarray(results[inverse].astype(x[0].dtype).reshape(x[0].shape))

    def defined(self, *x: Array) -> Array:
        """Asked after `screen`, which has met the poles."""
        if not self._undefined:
            return np.ones(x[0].shape, np.bool_)
        rows = np.stack([each.astype(np.float64) for each in x], -1)
        undefined = np.frombuffer(b"".join(self._undefined), np.uint64).reshape(-1, len(x))
        suspects = np.flatnonzero(np.isin(rows[:, 0].view(np.uint64), undefined[:, 0]))
        result = np.ones(len(rows), np.bool_)
        result[suspects] = [row.tobytes() not in self._undefined for row in rows[suspects]]
        return result

    def _interpolate(self, x: Array, results: Array) -> Array:
        """Returns the places that no piece covers."""
        patterns, ordinary = x.view(np.uint64), np.isfinite(x) & (np.abs(x) >= 2.0**-1022)
        left, direct = np.flatnonzero(ordinary), [np.flatnonzero(~ordinary)]
        for depth in range(_DEEPEST):
            if not left.size:
                break
            shift = 52 - depth
            keys, inverse, counts = np.unique(
                patterns[left] >> np.uint64(shift), return_inverse=True, return_counts=True
            )
            found = np.array([self._piece(depth, *each) for each in zip(keys.tolist(), counts, strict=True)])
            if (ready := found[inverse] >= 0).any():
                table = np.array([self._coefficients[row] for row in np.maximum(found, 0)])[inverse[ready]]
                inside = patterns[left[ready]] & np.uint64(2**shift - 1)
                t = inside.astype(np.longdouble) / 2.0 ** (shift - 1) - 1
                sums = np.polynomial.chebyshev.chebval(t, table.T, tensor=False)
                results[left[ready]] = np.where(np.isfinite(table[:, 0]), sums, table[:, 0])
            direct.append(left[found[inverse] == _TOO_FEW])
            left = left[found[inverse] == _SPLIT]
        return np.concatenate([*direct, left])

    def _piece(self, depth: int, key: int, count: int) -> int:
        if (depth, key) not in self._pieces:
            self._asked[depth, key] += count
            if self._asked[depth, key] < 2 * _NODES:
                return _TOO_FEW
            coefficients = self._fit(np.array([key << 52 - depth], np.uint64).view(np.float64).item(), depth)
            self._pieces[depth, key] = _SPLIT if coefficients is None else len(self._coefficients)
            self._coefficients += [] if coefficients is None else [coefficients]
        return self._pieces[depth, key]

    def _fit(self, start: float, depth: int) -> Array | None:
        width = math.copysign(2.0 ** (math.frexp(start)[1] - 1 - depth), start)
        with mpmath.workprec(100):
            nodes = [
                start + width * (1 + mpmath.cospi(mpmath.mpf(k) / (_NODES - 1))) / 2 for k in range(_NODES)
            ]
        try:
            values = np.array([_long_double(self.settled(node)) for node in nodes])
        except ArithmeticError:
            return None
        rounded = values.astype(np.float64)
        if np.isnan(rounded).all() or (rounded == rounded[0]).all():
            return np.asarray(np.r_[rounded[0].astype(np.longdouble), np.zeros(_NODES - 1)])
        coefficients = _TO_CHEBYSHEV @ values * 2 / (_NODES - 1)
        smallest = (values * np.sign(values[0])).min()
        fits = np.abs(coefficients[-3:]).max() < smallest * 2.0**-54 and np.abs(values).max() < smallest * 256
        return coefficients if fits else None


def _distinct(x: tuple[Array, ...]) -> tuple[Array, Array]:
    rows = np.stack([each.astype(np.float64).reshape(-1) for each in x], -1)
    keys = rows.view(np.uint64 if len(x) == 1 else f"V{8 * len(x)}")[:, 0]
    _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return rows[firsts], inverse
