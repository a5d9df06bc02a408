"""Decides whether one library's errors are larger than another's on average, or lean further one way."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from oracles.formats import Array
from oracles.grading.rounding_bias import CLEAR

MEAN_SHARE = 0.2  # of the margin: how far a mean may rise
FALSE_ALARMS = 1e-8  # for each figure of a comparison
_GROWTH = 1.5  # of the mean error. A bias starts from nothing, so it has no such factor
_LARGEST = 16  # in ULP; a few results of cancellations would otherwise decide each figure
_SAMPLE = 256  # of a call's results, so that no call outweighs the others
# Means of |error|, of the error, and of the error times the result's sign, which is where truncation shows.
FIGURES = ("mean", "bias", "outward")


@dataclass(frozen=True)
class Rise:
    figure: str
    old: float
    new: float
    results: int
    worse: int
    better: int
    """Like `worse`, a number of calls."""


def chance_of(worse: int, better: int) -> float:
    """The sign test: how often a fair coin is at least this one-sided."""
    tosses = worse + better
    return sum(math.comb(tosses, k) for k in range(better + 1)) / (1 << tosses)


@dataclass
class PairedErrors:
    """The unit of evidence is a call. Calls must be independent, but the results of one need not be."""

    differing: int = 0
    """The calls in which the two libraries' figures are not the same."""
    _sums: list[Array] = field(default_factory=list)
    """For each call: by library, and then by figure."""
    _results: int = 0

    def add(self, old: Array, new: Array, signs: Array) -> None:
        """The signed ULP errors of the same results, and the results' signs. Both are treated alike."""
        errors = np.stack([old, new])
        sizes = np.abs(errors)
        # A result that both get exact says nothing about rounding.
        telling = np.flatnonzero((sizes.max(0) > CLEAR) & (sizes.min(0) < _LARGEST))
        telling = telling[:: telling.size // _SAMPLE + 1]
        errors = errors[:, telling].clip(-_LARGEST, _LARGEST)
        sums = np.stack([np.abs(errors), errors, errors * signs[telling]], 1).sum(-1)
        self._sums.append(sums)
        self.differing += bool((sums[0] != sums[1]).any())
        self._results += telling.size

    def rises(self, margin: float) -> Iterator[Rise]:
        """The figures that rose by enough to matter, and in too many calls for chance."""
        if not self._results:
            return
        for figure, (olds, news) in zip(FIGURES, np.transpose(self._sums), strict=True):
            old, new = olds.sum() / self._results, news.sum() / self._results
            matters = abs(new) - abs(old) > MEAN_SHARE * margin and (figure != "mean" or new > _GROWTH * old)
            worse, better = int(np.sum(abs(news) > abs(olds))), int(np.sum(abs(news) < abs(olds)))
            if matters and chance_of(worse, better) <= FALSE_ALARMS:
                yield Rise(figure, old, new, self._results, worse, better)
