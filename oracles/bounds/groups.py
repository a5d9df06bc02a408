"""Folds of the rows that belong to one group, as those of one bag or of one index do."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from oracles.bounds.value import Value
from oracles.formats import Array


def folded(fold: Callable[[Any, int], Any], rows: Value, groups: Array, count: int) -> Any:
    """One row for each of `count` groups, with zeros for an empty one. `fold` takes a Value and an axis."""
    sizes, order = np.bincount(groups, minlength=count), np.argsort(groups, kind="stable")
    starts, places = np.cumsum(sizes) - sizes, np.zeros(count, np.int64)
    rows = replace(rows, grain=rows.grain and functools.cache(rows.grain))
    parts = [rows.lifted(np.zeros((1, rows.shape[1])))]
    for size in np.unique(sizes[sizes > 0]):
        own = np.flatnonzero(sizes == size)
        places[own] = sum(map(len, parts)) + np.arange(own.size)
        parts.append(fold(rows[order[starts[own, None] + np.arange(size)]], 1))
    return np.concatenate(parts)[places]


def largest(rows: Value, groups: Array, count: int, names: Array, no_name: int) -> tuple[Value, Value]:
    """Each group's maximum, and the name of the first row that holds it. NaN leaves both open."""
    top = folded(np.max, rows, groups, count).centre
    first = np.full(top.shape, len(rows))
    np.minimum.at(
        first, groups, np.where(rows.centre == top[groups], np.arange(len(rows))[:, None], len(rows))
    )
    radius = np.where(np.isnan(top), np.inf, 0)
    winners = np.append(names, no_name)[first].astype(np.float64)
    return Value(top, radius, rows.arithmetic), Value(winners, radius, rows.arithmetic)
