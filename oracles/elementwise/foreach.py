"""The functions that only the operators of lists apply."""

from __future__ import annotations

import numpy as np

from oracles.elementwise import unary_exact as exact
from oracles.formats import Array
from oracles.functions import Function


def _outward_where(x: Array, marks: Array) -> Array:
    return np.where(marks, np.trunc(x) + np.sign(x), np.trunc(x))


def _half_away(x: Array) -> Array:
    return _outward_where(x, np.abs(x - np.trunc(x)) >= 0.5)


def _to_odd(x: Array) -> Array:
    return _outward_where(x, (x != np.trunc(x)) & (np.trunc(x) % 2 == 0))


def _half_to_odd(x: Array) -> Array:
    return np.where(np.abs(x - np.trunc(x)) == 0.5, _to_odd(x), np.rint(x))


ZERO = Function("zero", np.zeros_like, on_integers=np.zeros_like)
_ROUNDINGS = {
    1: [exact.ROUND, exact.ROUND_TO_PLUS_ZERO],
    2: [exact.FLOOR],
    3: [exact.CEIL],
    4: [Function("round_half_away", _half_away, signed_zeros=False)],
    5: [exact.TRUNC],
    6: [
        Function("round_to_odd", _to_odd, signed_zeros=False),
        Function("round_half_to_odd", _half_to_odd, signed_zeros=False),
    ],
    7: [exact.FRAC, exact.CAST, exact.ROUND],  # torch_npu sends torch's frac as this mode
}


def roundings(mode: int) -> list[Function]:
    """The readings of a roundMode. By the page, any other mode rounds only where digits are lost."""
    return _ROUNDINGS.get(mode, [exact.CAST, exact.ROUND])
