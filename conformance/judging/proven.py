"""Remembers a function's right results. Layout checks send the same inputs again and again."""

from __future__ import annotations

import functools

import numpy as np

from cases.abi.dtypes import Array, raw
from conformance.judging.reading_grades import Grader
from oracles.grading import Grades

_BITS = 17
_SCATTER = np.uint64(0x9E37_79B9_7F4A_7C15)
_ENTRY = np.dtype([("x", "u8"), ("result", "u8"), ("error", "f8"), ("filled", "u8")])


def _slots(bits: Array) -> Array:
    return np.asarray((bits.astype(np.uint64) * _SCATTER) >> np.uint64(64 - _BITS)).view(np.int64)


class Proven:
    """A hash table from an input's bits to those of a right result. It can only pass a result."""

    def __init__(self) -> None:
        self._entries = np.zeros(2**_BITS, _ENTRY)

    def recall(self, x: Array, result: Array) -> tuple[Array, Array]:
        """The errors of the pairs that are known to be right, and the indices of all others."""
        bits = raw(x)
        found = self._entries.take(_slots(bits))
        unknown = (found["x"] != bits) | (found["result"] != raw(result)) | (found["filled"] == 0)
        return found["error"].copy(), unknown.nonzero()[0]

    def learn(self, x: Array, result: Array, grades: Grades) -> None:
        entries = np.empty(x.size, _ENTRY)
        entries["x"], entries["result"] = raw(x), raw(result)
        entries["error"], entries["filled"] = grades.error, grades.grade == 0
        self._entries.put(_slots(raw(x)), entries)


@functools.lru_cache(maxsize=4)
def proven_by(grader: Grader, input_dtype: np.dtype[np.generic]) -> Proven:
    return Proven()
