"""Joining arrays by index arithmetic."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oracles.formats import Array


def joined_along(items: Sequence[Array], dim: int) -> Array:
    shape = list(items[0].shape)
    shape[dim] = sum(item.shape[dim] for item in items)
    result, start = np.empty(shape, items[0].dtype), 0
    for item in items:
        np.moveaxis(result, dim, 0)[start : start + item.shape[dim]] = np.moveaxis(item, dim, 0)
        start += item.shape[dim]
    return result
