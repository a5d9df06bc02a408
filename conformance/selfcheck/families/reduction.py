"""Specimens of the reductions and scans. Each replaces the kernel with a function of whole rows."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cases.abi.call import Call
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import widened
from conformance.backends.numpy.kernels.reduction import axes_of, terms_of
from conformance.selfcheck.algorithms import by_halves, in_turn, tiles, weighted, welford
from conformance.selfcheck.specimen import Compute, Legal, Specimen

OfRows = Callable[[Array, Call], Any]
"""It returns one array or a list of them, with one result for each row or for each element."""
_TILE = 512
_LANES = 64


def _on_rows(function: OfRows) -> Compute:
    def compute(values: Array, call: Call) -> list[Array]:
        axes = axes_of(call)
        last = range(values.ndim - len(axes), values.ndim)
        moved = np.moveaxis(widened(values), axes, last)
        rows = moved.reshape(math.prod(moved.shape[: last.start]), math.prod(moved.shape[last.start :]))
        results = function(rows, call)
        return [
            np.moveaxis(each.reshape(moved.shape), last, axes)
            if each.ndim == 2
            else each.reshape(call.output.shape)
            for each in (results if isinstance(results, list) else [results])
        ]

    return compute


def _sum(rows: Array, call: Call) -> Array:
    terms = terms_of(call, rows)
    return np.asarray(terms.sum(1, terms.dtype))


def _in_millions(rows: Array, weight: int) -> Array:
    """In a row of more than a million, the element a third of the way along counts `weight` times."""
    return weighted(rows, rows.shape[1] // 3, weight) if rows.shape[1] > 2**20 else rows


def _divisor(rows: Array, call: Call) -> np.float32:
    return np.float32(max(rows.shape[1] - int(call.operands[2]), 0) if rows.shape[1] else 0)


def _variance_from_squares(rows: Array, call: Call) -> Array:
    squares = np.square(rows).sum(1) - np.square(rows.sum(1)) / np.float32(rows.shape[1])
    return np.asarray(np.maximum(squares, 0) / _divisor(rows, call))


def _variance_with(centre: Callable[[Array, Call], Array], epsilon: float = 0) -> OfRows:
    def variance(rows: Array, call: Call) -> Array:
        squares = np.square(rows - centre(rows, call)[:, None]).sum(1)
        return np.asarray(squares / _divisor(rows, call) + np.float32(epsilon))

    return variance


def _mean(rows: Array, call: Call) -> Array:
    return np.asarray(rows.sum(1) / np.float32(rows.shape[1]))


def _welford(rows: Array, call: Call) -> list[Array]:
    mean, squares = welford(rows)
    return [squares / _divisor(rows, call), mean]


def _shifted_by(shift: Callable[[Array], Array]) -> OfRows:
    def log_sum_exp(rows: Array, call: Call) -> Array:
        by = shift(rows)
        return np.asarray(np.log(np.exp(rows - by).sum(1, keepdims=True)) + by)[:, 0]

    return log_sum_exp


def _lowest_lane_wins(rows: Array, call: Call) -> Array:
    """It is right but for ties between tiles."""
    parts = tiles(rows, _TILE, -np.inf)
    place = parts.swapaxes(1, 2).reshape(len(rows), -1).argmax(1)
    return np.asarray(place % parts.shape[1] * _TILE + place // parts.shape[1])


def _tiled_scan(step: np.ufunc, carries: Callable[[Array], Array], size: int = _TILE) -> OfRows:
    """`carries` turns the total of each tile into what the next tile starts from."""

    def scan(rows: Array, call: Call) -> Array:
        terms = terms_of(call, rows)
        parts = step.accumulate(tiles(terms, size, step.identity), 2, terms.dtype)
        parts[:, 1:] = step(carries(parts[:, :-1, -1])[..., None], parts[:, 1:])
        return np.asarray(parts.reshape(len(rows), -1)[:, : rows.shape[1]])

    return scan


def _cummax_by_tiles(rows: Array, call: Call) -> list[Array]:
    """The value is carried into the next tile, and its index is not."""
    best, places = np.maximum.accumulate(rows, 1), np.arange(rows.shape[1])
    taken = (rows == best) | np.isnan(rows) | (places % _TILE == 0)
    return [best, np.maximum.accumulate(np.where(taken, places, 0), 1)]


def _cummin_without_nan(rows: Array, call: Call) -> list[Array]:
    best = np.fmin.accumulate(rows, 1)
    return [best, np.maximum.accumulate(np.where(rows == best, np.arange(rows.shape[1]), 0), 1)]


SPECIMENS = [
    Specimen("cummin-skips-nan", "cummin", "never takes a NaN", "float32", "specials").computes(
        _on_rows(_cummin_without_nan)
    ),
    Specimen(
        "sum-in-16-bits", "reduce_sum", "adds bfloat16 by halves, in bfloat16", "bfloat16", "seams"
    ).computes(_on_rows(lambda rows, call: by_halves(rows.astype(call.input.storage.dtype)))),
    Specimen(
        "sum-of-16-bit-tiles", "reduce_sum", "stores the sum of each tile as float16", "float16", "seams"
    ).computes(_on_rows(lambda rows, call: tiles(rows, _TILE).sum(2).astype(np.float16).sum(1, np.float32))),
    Specimen(
        "sum-drops-one-in-millions", "reduce_sum", "skips one element of a very long row", "float32", "seams"
    ).computes(_on_rows(lambda rows, call: _sum(_in_millions(rows, 0), call))),
    Specimen(
        "mean-doubles-one-in-millions",
        "mean",
        "adds one element of a very long row twice",
        "float16",
        "seams",
    ).computes(_on_rows(lambda rows, call: _mean(_in_millions(rows, 2), call))),
    Specimen(
        "mean-counts-padding", "mean", "divides a long row by its padded length", "float32", "one-term"
    ).computes(
        _on_rows(
            lambda rows, call: _mean(
                tiles(rows, 8).reshape(len(rows), -1) if rows.shape[1] > 2**16 else rows, call
            )
        )
    ),
    Specimen("sum-loses-nan", "reduce_sum", "takes NaN as 0", "float32", "specials").computes(
        _on_rows(lambda rows, call: _sum(np.where(np.isnan(rows), 0, rows), call))
    ),
    Specimen(
        "nansum-keeps-nan", "reduce_nansum", "gives NaN for a row of nothing else", "float32", "specials"
    ).computes(
        _on_rows(
            lambda rows, call: np.where(np.isnan(rows).all(1) & (rows.size > 0), np.nan, np.nansum(rows, 1))
        )
    ),
    Specimen(
        "variance-cancels", "var_correction", "subtracts the square of the sum", "float32", "large-mean"
    ).computes(_on_rows(_variance_from_squares)),
    Specimen(
        "half-variance-cancels", "var", "subtracts the square of the sum, in float32", "float16", "large-mean"
    ).computes(_on_rows(_variance_from_squares)),
    Specimen("variance-with-epsilon", "var", "adds 1e-12 to the variance", "float32", "scales").computes(
        _on_rows(_variance_with(_mean, 1e-12))
    ),
    Specimen(
        "logsumexp-unshifted", "log_sum_exp", "takes exp of the values as they are", "float32", "far"
    ).computes(_on_rows(_shifted_by(lambda rows: np.zeros(1, np.float32)))),
    Specimen(
        "logsumexp-shifts-by-inf",
        "log_sum_exp",
        "subtracts a largest term that is Inf",
        "float32",
        "specials",
    ).computes(_on_rows(_shifted_by(lambda rows: rows.max(1, keepdims=True, initial=-np.inf)))),
    Specimen(
        "logsumexp-idle-zeros", "log_sum_exp", "fills the idle lanes of a long row with 0", "float32", "seams"
    ).computes(
        _on_rows(lambda rows, call: np.logaddexp.reduce(tiles(rows, 8 if rows.shape[1] > 64 else 1), (1, 2)))
    ),
    Specimen("amax-idle-zeros", "amax", "fills idle lanes with 0", "int32", "seams").computes(
        _on_rows(lambda rows, call: tiles(rows, _LANES).max((1, 2)))
    ),
    Specimen(
        "amin-starts-finite", "amin", "starts from the largest finite value", "float32", "specials"
    ).computes(_on_rows(lambda rows, call: rows.min(1, initial=np.finfo(np.float32).max))),
    Specimen("any-counts-in-16-bits", "any", "counts true elements in 16 bits", "bool", "uniform").computes(
        _on_rows(lambda rows, call: rows.sum(1, np.uint16) != 0)
    ),
    Specimen(
        "argmax-index-in-half", "arg_max", "carries the index as a float16", "float16", "seams"
    ).computes(_on_rows(lambda rows, call: rows.argmax(1).astype(np.float16))),
    Specimen(
        "cumsum-loses-carry", "cumsum", "carries only the tile before into each tile", "float32", "seams"
    ).computes(_on_rows(_tiled_scan(np.add, lambda totals: totals))),
    Specimen(
        "cumsum-carry-in-16-bits", "cumsum", "rounds the carry to float16", "float16", "cancelling"
    ).computes(_on_rows(_tiled_scan(np.add, lambda totals: totals.cumsum(1).astype(np.float16), _LANES))),
    Specimen("cumprod-loses-carry", "cumprod", "starts each tile from 1", "float32", "seams").computes(
        _on_rows(_tiled_scan(np.multiply, np.ones_like))
    ),
    Specimen("cummax-loses-index", "cummax", "restarts the index in each tile", "float32", "seams").computes(
        _on_rows(_cummax_by_tiles)
    ),
    Specimen(
        "variance-about-16-bit-mean", "var", "rounds the mean to float16 first", "float16", "large-mean"
    ).computes(_on_rows(_variance_with(lambda rows, call: _mean(rows, call).astype(np.float16)))),
    Legal("sum-in-turn", "reduce_sum", "adds one term at a time, from the last", "float32").computes(
        _on_rows(lambda rows, call: in_turn(terms_of(call, rows)[:, ::-1]))
    ),
    Legal(
        "mean-scales-first", "global_average_pool", "multiplies each term by 1/n before adding", "float32"
    ).computes(
        _on_rows(
            lambda rows, call: (
                (rows * (1 / np.float32(rows.shape[1]))).sum(1) + (0 if rows.shape[1] else np.nan)
            )
        )
    ),
    Legal("variance-by-welford", "var_mean", "uses Welford's updates and Chan's merges", "float32").computes(
        _on_rows(_welford)
    ),
    Legal("logsumexp-by-pairs", "log_sum_exp", "chains logaddexp along the row", "float32").computes(
        _on_rows(lambda rows, call: np.logaddexp.reduce(rows, 1))
    ),
    Legal("cumsum-by-tiles", "cumsum", "scans each tile, and then adds the carries", "float16").computes(
        _on_rows(_tiled_scan(np.add, lambda totals: totals.cumsum(1, totals.dtype), _LANES))
    ),
    # This is a deviation, which fails only under --strict.
    Legal(
        "argmax-lowest-lane", "arg_max", "gives a tie to the lowest lane, not the lowest index", "float32"
    ).computes(_on_rows(_lowest_lane_wins)),
]
