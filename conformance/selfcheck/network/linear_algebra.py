"""Stable methods that give other factors than LAPACK's, and the usual shortcuts that lose digits."""

from __future__ import annotations

import functools
import itertools
from typing import Any

import numpy as np

from cases.abi.call import Call
from cases.abi.dtypes import Array
from conformance.selfcheck.changes import honest_results
from conformance.selfcheck.specimen import named_after


def _rotate(rows: Array, first: int, second: int, angle: Array) -> None:
    cos, sin = np.cos(angle)[..., None], np.sin(angle)[..., None]
    x, y = rows[..., first, :], rows[..., second, :]
    rows[..., first, :], rows[..., second, :] = cos * x + sin * y, cos * y - sin * x


def _beside_identity(a: Array) -> Array:
    return np.concatenate([a, np.zeros((*a.shape[:-1], 1), a.dtype) + np.eye(a.shape[-2], dtype=a.dtype)], -1)


def _givens(a: Array, call: Call) -> Any:
    if max(a.shape[-2:]) > 33:
        return None
    both, n, k = _beside_identity(a), a.shape[-1], call["R"].shape[-2]
    for column in range(n):
        for row in range(column + 1, a.shape[-2]):
            _rotate(both, column, row, np.arctan2(both[..., row, column], both[..., column, column]))
    return both[..., :k, n:].swapaxes(-1, -2), np.triu(both[..., :k, :n])


def _gram_schmidt(a: Array, call: Call) -> Any:
    """The modified form, which is the better one. Where it would break down, the results are honest."""
    q = a.copy()
    for k in range(a.shape[-1]):
        q[..., k] /= np.linalg.norm(q[..., k], axis=-1, keepdims=True)
        q[..., k + 1 :] -= q[..., k, None] * (q[..., None, :, k] @ q[..., k + 1 :])
    is_usable = q.shape == call["Q"].shape and (np.linalg.cond(a) < 1e5).all()
    return (q, np.triu(q.swapaxes(-1, -2) @ a)) if is_usable else None


def _jacobi(is_sorted: bool, a: Array, call: Call) -> Any:
    """One-sided, for small square matrices of full rank."""
    if (n := a.shape[-1]) != a.shape[-2] or n > 17 or not (np.linalg.cond(a) < 1e5).all():
        return None
    both = _beside_identity(a)
    for _, (first, second) in itertools.product(range(8), itertools.combinations(range(n), 2)):
        x, y = both[..., first, :n], both[..., second, :n]
        angle = np.arctan(2 * (x * y).sum(-1) / (x * x - y * y).sum(-1)) / 2
        _rotate(both, first, second, np.nan_to_num(angle))
    sigma = np.linalg.norm(both[..., :n], axis=-1, keepdims=True)
    if is_sorted:
        both, sigma = (np.take_along_axis(each, np.argsort(-sigma, -2), -2) for each in (both, sigma))
    return sigma[..., 0], both[..., n:].swapaxes(-1, -2), (both[..., :n] / sigma).swapaxes(-1, -2)


def _gauss_jordan(pivots: bool, a: Array, call: Call) -> Array:
    both, n = _beside_identity(a), a.shape[-1]
    for k in range(n):
        if pivots:
            order = np.argsort(-np.abs(both[..., k:, k, None]), -2)
            both[..., k:, :] = np.take_along_axis(both[..., k:, :], order, -2)
        row = both[..., k, :] / both[..., k, k, None]
        both -= both[..., k, None] * row[..., None, :]
        both[..., k, :] = row
    return both[..., n:]


_with_pivots = functools.partial(_gauss_jordan, True)


def _normal_equations(a: Array, call: Call) -> Array:
    return _with_pivots(a.swapaxes(-1, -2) @ a, call) @ a.swapaxes(-1, -2)


def _narrow(a: Array, call: Call) -> Any:
    """With 11 bits, but without the short range of float16."""
    results = honest_results(call)
    mantissas, exponents = np.frexp(results[0] if isinstance(results, tuple) else results)
    first = np.ldexp(mantissas.astype(np.float16).astype(np.float32), exponents)
    return (first, *results[1:]) if isinstance(results, tuple) else first


def _by_a_product(a: Array, call: Call) -> Any:
    b = call["x2"].view()
    squares = (a * a).sum(-1)[..., None] + (b * b).sum(-1)[..., None, :] - 2 * a @ b.swapaxes(-1, -2)
    return np.sqrt(np.maximum(squares, 0)) if call["p"] == 2 else None


_METHODS: list[tuple[str, str, str, bool, Any]] = [
    ("Qr", "givens", "uses rotations", True, _givens),
    ("Qr", "gram-schmidt", "uses Gram-Schmidt", False, _gram_schmidt),
    ("Svd", "jacobi", "uses Jacobi's method", True, functools.partial(_jacobi, True)),
    ("Svd", "unsorted", "does not sort the singular values", False, functools.partial(_jacobi, False)),
    ("Inverse", "gauss-jordan", "uses Gauss-Jordan elimination", True, _with_pivots),
    ("Inverse", "no-pivoting", "never exchanges rows", False, functools.partial(_gauss_jordan, False)),
    ("Inverse", "normal-equations", "solves the normal equations", False, _normal_equations),
    ("Cdist", "by-a-product", "takes a distance from a matrix product", False, _by_a_product),
    *(
        (name, "narrow", "keeps its first result in 16 bits", False, _narrow)
        for name in ("Qr", "Svd", "LinalgCholesky", "Inverse", "TriangularSolve", "Logdet")
    ),
]
SPECIMENS = [
    named_after(operator, name, summary, "float32", "value/", legal).computes(method)
    for operator, name, summary, legal, method in _METHODS
]
