"""Remembers a function's right results. Layout checks send the same inputs again and again."""

from __future__ import annotations

import functools

import numpy as np

from cases.abi.dtypes import DTYPES, Array, raw
from conformance.judging.reading_grades import Grader
from oracles.grading.grading import Grade, Grades

_BITS = 16
_SCATTERS = np.uint64(0x9E37_79B9_7F4A_7C15), np.uint64(0xC2B2_AE3D_27D4_EB4F)
_UNKNOWN = np.inf  # in place of an error


def _slots(bits: Array, way: int) -> Array:
    slots = bits.astype(np.uint64)
    slots *= _SCATTERS[way]
    slots >>= np.uint64(64 - _BITS)
    return slots.view(np.int64)


class Proven:
    """A hash table from an input's bits to those of a right result. It can only pass a result.

    An entry that another displaces moves to a second slot. With one slot, nearly every call would miss one.
    """

    def __init__(self, width: int) -> None:
        """No input and no result has more than `width` bytes."""
        bits = "u4" if width <= 4 else "u8"
        # NumPy gathers entries of 16 or 32 bytes far faster than others.
        padding = [("unused", "u8")] if width > 4 else []
        self._entries: Array = np.zeros(
            (2, 2**_BITS), [("x", bits), ("result", bits), ("error", "f8"), *padding]
        )
        self._entries["error"] = _UNKNOWN

    def recall(self, x: Array, result: Array) -> tuple[Array, Array]:
        """The errors of the pairs that are known to be right, and the indices of all others."""
        bits, results = raw(x), raw(result)
        errors, rest = self._find(bits, results, 0)
        if rest.size:
            errors[rest], unknown = self._find(bits[rest], results[rest], 1)
            rest = rest[unknown]
        return errors, rest

    def _find(self, x: Array, result: Array, way: int) -> tuple[Array, Array]:
        found = self._entries[way].take(_slots(x, way))
        errors = found["error"].copy()
        unknown = (found["x"] != x) | (found["result"] != result) | (errors == _UNKNOWN)
        return errors, unknown.nonzero()[0]

    def learn(self, x: Array, result: Array, grades: Grades) -> None:
        entries = np.empty(x.size, self._entries.dtype)
        entries["x"], entries["result"] = raw(x), raw(result)
        entries["error"] = np.where(grades.grade == Grade.OK, grades.error, _UNKNOWN)
        slots = _slots(raw(x), 0)
        displaced = self._entries[0].take(slots)
        self._entries[1].put(_slots(displaced["x"], 1), displaced)
        self._entries[0].put(slots, entries)


@functools.lru_cache(maxsize=4)
def proven_by(grader: Grader, input_dtype: np.dtype[np.generic]) -> Proven:
    return Proven(max(input_dtype.itemsize, DTYPES[grader.out].size))
