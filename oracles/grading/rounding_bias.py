"""Finds rounding that always goes one way, which a limit of a few ULP and a signed mean both miss."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from oracles.formats import Array

CLEAR = 0.05  # in ULP: how far a truth must lie from a representable value, or an error from a tie
_SAMPLE = 2**14
_FEWEST = 48  # distinct inputs; by chance they all go one way once in 2^47
_BINADES = 4  # an approximation may lean one way over a few binades, but a cast does so in all


@dataclass(frozen=True)
class Bias:
    direction: str
    misrounded: Array
    """Indices of distinct inputs that rounding to nearest would have treated differently."""


@np.errstate(invalid="ignore")  # a signalling NaN
def has_many_values(operand: Array) -> bool:
    return bool(np.unique(operand.real.astype(np.float64)).size >= _FEWEST)


@np.errstate(invalid="ignore")
def rounding_bias(x: Array, got: Array, error: Array) -> Bias | None:
    """`error` is each result's signed ULP error, or NaN."""
    sizes = np.abs(error)
    if np.count_nonzero(sizes > 0.5 + CLEAR) < _FEWEST / 4:
        return None
    telling = np.flatnonzero((sizes > CLEAR) & (got != 0))
    telling = telling[:: telling.size // _SAMPLE + 1]
    if np.count_nonzero(sizes[telling] > 0.5 + CLEAR) < max(telling.size / 5, _FEWEST / 4):
        return None
    inputs, first = np.unique(x[telling].astype(np.float64), return_index=True)
    telling = telling[first]
    if np.unique(got[telling].astype(np.float64)).size < _FEWEST:  # as for atan2(x, x), which is a constant
        return None
    above, positive = error[telling] > 0, got[telling] > 0
    sides = {
        "toward zero": above != positive,
        "away from zero": above == positive,
        "down": ~above,
        "up": above,
    }
    wrong = sizes[telling] > 0.5 + CLEAR
    if telling.size < _FEWEST or np.unique(np.frexp(inputs[wrong])[1]).size < _BINADES:
        return None
    return next((Bias(name, telling[wrong]) for name, side in sides.items() if side.mean() >= 0.99), None)
