"""Ways to round an array, and to add up its last axis in its own dtype."""

from __future__ import annotations

import numpy as np

from cases.abi.dtypes import Array, raw


def cut(values: Array, bits: int, rounding: str = "even") -> Array:
    """To this many bits of float32's 24: with ties to "even" or "away", or else toward "zero"."""
    pattern, unit = raw(np.array(values, np.float32)), 1 << (24 - bits)
    half = {"even": unit // 2 - 1 + pattern // unit % 2, "away": unit // 2, "zero": 0}[rounding]
    return np.asarray((pattern + half) // unit * unit, np.uint32).view(np.float32)


def weighted(terms: Array, where: int | slice, weight: int) -> Array:
    terms = terms.copy()
    terms[..., where] *= weight
    return terms


def tiles(rows: Array, size: int, filler: float = 0) -> Array:
    """The last axis, cut into two: the tiles and their elements."""
    count = max(-(-rows.shape[-1] // size), 1)
    padding = np.full((*rows.shape[:-1], count * size - rows.shape[-1]), filler, rows.dtype)
    return np.concatenate([rows, padding], -1).reshape(*rows.shape[:-1], count, size)


def in_turn(terms: Array) -> Array:
    return np.add.accumulate(tiles(terms, 1)[..., 0], -1, terms.dtype)[..., -1]


def by_halves(terms: Array) -> Array:
    while terms.shape[-1] != 1:
        pairs = tiles(terms, 2)
        terms = pairs[..., 0] + pairs[..., 1]
    return terms[..., 0]


def welford(rows: Array) -> tuple[Array, Array]:
    """The mean and the squares about it: up to 128 updates in each lane, then Chan's merges of the lanes."""
    lanes = 2 ** (rows.shape[1] // 128).bit_length()
    count, mean, squares = np.zeros((3, len(rows), lanes), np.float32)
    for start in range(0, rows.shape[1], lanes):
        terms = rows[:, start : start + lanes]
        used = np.s_[:, : terms.shape[1]]
        count[used] += 1
        step = terms - mean[used]
        mean[used] += step / count[used]
        squares[used] += step * (terms - mean[used])
    while count.shape[1] > 1:
        step, share = mean[:, 1::2] - mean[:, ::2], count[:, 1::2] / (count[:, ::2] + count[:, 1::2])
        squares = squares[:, ::2] + squares[:, 1::2] + step * step * count[:, ::2] * share
        count, mean = count[:, ::2] + count[:, 1::2], mean[:, ::2] + step * share
    nothing = np.float32(0 if rows.shape[1] else np.nan)
    return mean[:, 0] + nothing, np.where(np.isfinite(rows).all(1), squares[:, 0], np.nan) + nothing
