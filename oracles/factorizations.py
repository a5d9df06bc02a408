"""How far a backward stable factorization, inverse or solution may miss its equation.

Theorems are those of Higham, Accuracy and Stability of Numerical Algorithms, second edition. Each function
takes batches of matrices in float64 or complex128, and the format in which the tensors were stored.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from oracles.bounds import Arithmetic, Value
from oracles.bounds.functions import DIVISION, FUNCTION
from oracles.formats import FLOAT64, Array, Format

_SVD_STAGES = 3  # reflections from the left, those from the right, and the iteration (LAPACK's guide, 4.9.1)


class Residual(NamedTuple):
    size: Array
    limit: Array


def transposed(a: Array) -> Array:
    return a.swapaxes(-1, -2)


def _adjoint(a: Array) -> Array:
    return transposed(a.conj())


def _columns(a: Array) -> Array:
    return np.asarray(np.linalg.norm(a, axis=-2))


def _spectrum(a: Array) -> Array:
    return np.linalg.svd(a, compute_uv=False)


def _roundoff(a: Array, fmt: Format) -> float:
    """In float64 the residual's own arithmetic errs as much again. Lemma 3.5 gives the complex factor."""
    return (2 * 2.0**-53 if fmt == FLOAT64 else 2.0**-24) * (3 if a.dtype.kind == "c" else 1)


def _backward_error(a: Array, fmt: Format) -> float:
    """Relative to a column of A (Theorem 19.4).

    One reflection of length m adds (6m + 40) roundoffs at worst (Lawson and Hanson, chapter 15). Several
    add as squares (section 2.8). That also covers rotations (Theorem 19.10), and elimination with the
    growth that pivoting has in practice (Theorem 9.4).
    """
    short, long = sorted(map(int, a.shape[-2:]))
    return (6 * long + 40) * math.sqrt(short) * _roundoff(a, fmt)


def _underflow(a: Array, fmt: Format) -> float:
    """What is lost with the squares that vanish."""
    return int(max(a.shape[-2:])) * math.sqrt(Arithmetic.of(fmt).steps.smallest_normal)


def _stored(x: Array, fmt: Format) -> Array:
    """The error of an output's last rounding."""
    return np.asarray(np.abs(x) * 2.0**-fmt.precision + fmt.smallest / 2)


def _stored_product(a: Array, b: Array, fmt: Format) -> Array:
    return np.asarray(_stored(a, fmt) @ np.abs(b) + (np.abs(a) + _stored(a, fmt)) @ _stored(b, fmt))


def orthogonality(q: Array, a: Array, fmt: Format, of_svd: bool = False) -> Residual:
    """Each column of Q^H Q - I. It does not depend on A's condition (equation 19.13)."""
    limit = 2 * _backward_error(a, fmt) * (_SVD_STAGES if of_svd else 1)
    miss = _adjoint(q) @ q - np.eye(q.shape[-1])
    return Residual(_columns(miss), limit + _columns(_stored_product(_adjoint(q), q, fmt)))


def qr(q: Array, r: Array, a: Array, fmt: Format) -> Residual:
    """Each column of Q R - A. The error of Q counts beside that of R."""
    limit = 2 * _backward_error(a, fmt) * _columns(a) + _underflow(a, fmt)
    return Residual(_columns(q @ r - a), limit + _columns(_stored_product(q, r, fmt)))


def gram(r: Array, a: Array, fmt: Format) -> Residual:
    """R^H R - A^H A, for an R without its Q."""
    sizes = _columns(a)[..., None]
    moved = (_backward_error(a, fmt) * sizes + _underflow(a, fmt)) * transposed(sizes + _underflow(a, fmt))
    limit = moved + transposed(moved) + _stored_product(_adjoint(r), r, fmt)
    return Residual(np.abs(_adjoint(r) @ r - _adjoint(a) @ a), limit)


def spectrum_of_r(r: Array, a: Array, fmt: Format) -> Residual:
    """By Weyl's inequality, no singular value moves further than the matrix does."""
    moved = _backward_error(a, fmt) * _columns(a) + _underflow(a, fmt) + _columns(_stored(r, fmt))
    return Residual(np.abs(_spectrum(r) - _spectrum(a)), np.linalg.norm(moved, axis=-1, keepdims=True))


def singular_values(sigma: Array, a: Array, fmt: Format) -> Residual:
    """Weyl's inequality again."""
    true = _spectrum(a)
    limit = _SVD_STAGES * _backward_error(a, fmt) * true[..., :1] + _underflow(a, fmt)
    return Residual(np.abs(sigma - true), limit + _stored(true[..., :1], fmt))


def svd(u: Array, sigma: Array, v: Array, a: Array, fmt: Format) -> Residual:
    """Each column of U diag(sigma) V^H - A."""
    k = sigma.shape[-1]
    left, right = u[..., :k] * sigma[..., None, :], _adjoint(v[..., :k])
    limit = singular_values(sigma, a, fmt).limit + _columns(_stored_product(left, right, fmt))
    return Residual(_columns(left @ right - a), limit)


def cholesky(lower: Array, a: Array, fmt: Format) -> Residual:
    """L L^T - A (Theorem 10.5), with a root and a division that may round badly. Either triangle is read."""
    roots = np.sqrt(np.diagonal(a, 0, -2, -1))[..., None]
    limit = (a.shape[-1] + 1 + DIVISION + 2 * FUNCTION) * _roundoff(a, fmt) * roots * transposed(roots)
    limit += _stored_product(lower, transposed(lower), fmt) + np.abs(a - transposed(a))
    return Residual(np.abs(lower @ transposed(lower) - a), limit)


def substitution(x: Array, t: Array, b: Array, fmt: Format) -> Residual:
    """Each column of T X - B (Theorem 8.5), with a division that may round badly."""
    limit = (t.shape[-1] + 2 * DIVISION) * _roundoff(t, fmt) * _columns(np.abs(t) @ np.abs(x))
    return Residual(_columns(t @ x - b), limit + _underflow(t, fmt) + _columns(np.abs(t) @ _stored(x, fmt)))


def inverse(x: Array, a: Array, fmt: Format) -> Residual:
    """Each column of A X - I, or each row of X A - I. A method keeps only one small (section 14.3)."""
    error, sides = _backward_error(a, fmt) * _spectrum(a)[..., :1], []
    for first, second in ((a, x), (transposed(a), transposed(x))):
        limit = error * _columns(second) + _columns(np.abs(first) @ _stored(second, fmt))
        sides.append(Residual(_columns(first @ second - np.eye(a.shape[-1])), limit))
    right, left = ((each.size / each.limit).max(-1, keepdims=True) for each in sides)
    return Residual(*(np.where(right < left, *pair) for pair in zip(*sides, strict=True)))


def determinant(a: Array, fmt: Format) -> tuple[Value, Value]:
    """Its sign and the logarithm of its size. det(A + E) is det(A) det(I + A^-1 E)."""
    (sign, log), spectrum, n = np.linalg.slogdet(a), _spectrum(a), a.shape[-1]
    change = _backward_error(a, fmt) * _columns(a).sum(-1) / spectrum[..., -1]
    # The pivots lie between the extreme singular values, and their logarithms are added.
    summing = (n + FUNCTION) * _roundoff(a, fmt) * n * (np.abs(np.log(spectrum)).max(-1) + 1)
    radius = np.where(change < 0.5, 2 * change + summing, np.inf)
    radius = np.where(a.any(-2).all(-1), radius, 0)  # a column of zeros stays one in every method
    turn = radius if a.dtype.kind == "c" else np.where(radius < np.inf, 0, np.inf)
    return Value(np.asarray(sign), turn, Arithmetic.of(fmt)), Value(
        np.asarray(log), radius, Arithmetic.of(fmt)
    )
