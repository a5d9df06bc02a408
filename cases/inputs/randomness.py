"""Seeded random numbers that are the same under every NumPy version."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import Protocol, TypeVar

import numpy as np

from cases.abi.dtypes import Array
from cases.inputs import portable
from oracles.caching import cached_property

T = TypeVar("T")
_HALF = np.uint64(32)


class Chooser(Protocol):
    """Makes the structural choices of a call. Hypothesis is one chooser, a Stream another."""

    def integer(self, low: int, high: int) -> int:
        """From low to high, both included."""

    def pick(self, options: Sequence[T]) -> T: ...


class First:
    """Always takes the first option, which a family makes its plainest."""

    def integer(self, low: int, high: int) -> int:
        return low

    def pick(self, options: Sequence[T]) -> T:
        return options[0]


def derive_seed(*labels: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(labels).encode()).digest()[:8], "big")


class Stream:
    """Built on PCG64's raw output alone: NumPy keeps that stable, but not its distributions."""

    def __init__(self, *labels: object) -> None:
        self._labels = labels

    @cached_property
    def _source(self) -> np.random.PCG64:
        """Seeding is slow, and the stream of a plain call is seldom used."""
        return np.random.PCG64(derive_seed(*self._labels))

    def bits(self, count: int) -> Array:
        return np.asarray(self._source.random_raw(count))

    def bytes(self, count: int) -> Array:
        return self.bits(-(-count // 8)).view(np.uint8)[:count]

    def below(self, bound: int, count: int) -> Array:
        if bound < 2**32:
            scaled = self.bits(count)
            scaled >>= _HALF
            scaled *= np.uint64(bound)
            scaled >>= _HALF
            return scaled.view(np.int64)
        return np.asarray(self.bits(count) % np.uint64(bound)).view(np.int64)

    def uniform(self, count: int, low: float = 0, high: float = 1) -> Array:
        share = (self.bits(count) >> np.uint64(11)).view(np.int64) * 2.0**-53
        return np.asarray(low * (1 - share) + high * share)

    def normal(self, count: int) -> Array:
        radius = np.sqrt(-2 * portable.log(1 - self.uniform(count)))
        return np.asarray(radius * portable.turn(self.uniform(count)).real)

    def signs(self, count: int) -> Array:
        return np.asarray(1 - 2 * self.below(2, count))

    def choices(self, options: Array, count: int) -> Array:
        return options.take(self.below(len(options), count), axis=0)

    def shuffled(self, values: Array) -> Array:
        return np.asarray(values[np.argsort(self.bits(len(values)), kind="stable")])

    def integer(self, low: int, high: int) -> int:
        return low + int(self._source.random_raw()) % (high - low + 1)

    def pick(self, options: Sequence[T]) -> T:
        return options[self.integer(0, len(options) - 1)]
