"""The sums over alignments of connectionist temporal classification, in logarithms."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from oracles.bounds.functions import FUNCTION
from oracles.bounds.value import Value
from oracles.formats import Array


@dataclass(frozen=True)
class Lattice:
    """For each sequence, its labels with a blank round each. A path holds one state at each time."""

    states: Array
    times: Array
    widths: Array

    @staticmethod
    def of(targets: Array, times: tuple[int, ...], lengths: tuple[int, ...], blank: int) -> Lattice:
        inside = np.arange(max(lengths)) < np.array(lengths)[:, None]
        states = np.full((len(lengths), 2 * max(lengths) + 1), blank)
        states[:, 1::2][inside] = targets[:, : max(lengths)][inside] if targets.ndim == 2 else targets
        return Lattice(states, np.array(times), 2 * np.array(lengths) + 1)

    def emissions(self, logs: Array) -> Array:
        """From (time, sequence, class) to (sequence, time, state), with -Inf outside each sequence."""
        picked = np.take_along_axis(logs.swapaxes(0, 1), self.states[:, None], 2)
        times, states = np.ogrid[: picked.shape[1], : picked.shape[2]]
        inside = (times < self.times[:, None, None]) & (states < self.widths[:, None, None])
        return np.where(inside, picked, -np.inf)

    def forward(self, emissions: Array) -> Array:
        """The sum over the paths from the start to each state, with that state's emission."""
        return _swept(emissions, self.states)

    def backward(self, emissions: Array) -> Array:
        """The same from each state to the end."""
        rows, (_, length, width) = np.arange(len(self.states))[:, None], emissions.shape
        times = (self.times[:, None] - 1 - np.arange(length)) % length
        states = (self.widths[:, None] - 1 - np.arange(width)) % width
        turned = rows[..., None], times[..., None], states[:, None]
        return np.asarray(_swept(emissions[turned], self.states[rows, states])[turned])


def _swept(emissions: Array, states: Array) -> Array:
    sums = np.full((*emissions.shape[:2], states.shape[1] + 2), -np.inf, emissions.dtype)
    skips = np.where(states != np.roll(states, 2, 1), 0, -np.inf)
    sums[:, 0, 2:4] = emissions[:, 0, :2]
    for time in range(1, sums.shape[1]):
        before = sums[:, time - 1]
        arriving = np.logaddexp(np.logaddexp(before[:, 2:], before[:, 1:-1]), before[:, :-2] + skips)
        sums[:, time, 2:] = arriving + emissions[:, time]
    return sums[..., 2:]


def with_bound(sums: Array, model: Value) -> Value:
    """A logarithm of a sum of exponentials magnifies no error, so those of the steps only add up."""
    largest = np.abs(np.where(np.isfinite(sums), sums, 0)).max((1, 2), keepdims=True)
    radius = (sums.shape[1] + 1) * (3 * largest + 4 * FUNCTION) * model.arithmetic.roundoff
    return Value(sums, np.where(np.isfinite(sums), radius, 0), model.arithmetic)
