"""sin, cos and tan over segments of evenly spaced inputs, which no polynomial fits once the inputs are large.

The angle-sum formulas give a whole segment from its first input and one table for the binade.
"""

from __future__ import annotations

import functools

import numpy as np

from oracles.elementwise.transcendental import COS, SIN, TAN
from oracles.formats import Array
from oracles.functions import Function
from oracles.sweep.segments import SEGMENT

FUNCTIONS = (SIN, COS, TAN)
# A sum is off by 2^-48 at most. Between these sizes, that is below FIT_ERROR and cannot carry it past 1.
_LEAST, _MOST = 2.0**-7, 1 - 2.0**-40


@functools.lru_cache(maxsize=2)
def _turns(step: float) -> Array:
    angles = step * np.arange(SEGMENT)
    return np.array([np.cos(angles), np.sin(angles)])


def screen(function: Function, starts: Array) -> Array:
    """A row of true values for each segment. They start at these finite float32 values of one binade."""
    first, step = starts.astype(np.float64), float(np.copysign(np.spacing(starts[0]), starts[0]))
    sine, cosine = np.sin(first), np.cos(first)
    weights = {SIN: [(sine, cosine)], COS: [(cosine, -sine)], TAN: [(sine, cosine), (cosine, -sine)]}
    sums = [np.column_stack(pair) @ _turns(step) for pair in weights[function]]
    doubtful = functools.reduce(
        np.logical_or, ((size < _LEAST) | (size > _MOST) for size in map(np.abs, sums))
    )
    rows, columns = np.divmod(np.flatnonzero(doubtful), SEGMENT)
    with np.errstate(all="ignore"):
        true = functools.reduce(np.divide, sums)
    true[rows, columns] = function.screen(first[rows] + step * columns)
    return np.asarray(true)
