"""Factorizations, solutions and distances."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import Kernel, broadcast_shape, computed, kind_rank, require
from conformance.backends.numpy.kernels.norm import vector_norm
from conformance.backends.numpy.shapes import shaped, sizes_of

_QR_MODES = ("reduced", "complete", "r")


def _qr_kernel(mode_of: Callable[[Any], int]) -> Kernel:
    def compute(a: Array, setting: Any) -> Any:
        mode: Any = _QR_MODES[mode_of(setting)]
        return (np.zeros(0), np.linalg.qr(a, mode)) if mode == "r" else tuple(np.linalg.qr(a, mode))

    def shapes(call: Call, a: Array, setting: Any) -> list[Shape]:
        require(
            a.ndim > 1 and (mode := mode_of(setting)) in range(3), "self is no matrix, or mode is unknown"
        )
        *batch, m, n = a.shape
        k = m if mode == 1 else min(m, n)
        return [(0,) if mode == 2 else (*batch, m, k), (*batch, k, n)]

    return computed(compute, shapes)


def _svd(call: Call, a: Array, full: bool, with_vectors: bool) -> Any:
    u, sigma, vh = np.linalg.svd(a, full)
    return (sigma, u, vh.conj().swapaxes(-1, -2)) if with_vectors else (sigma, np.zeros(()), np.zeros(()))


def _svd_shapes(call: Call, a: Array, full: bool, with_vectors: bool) -> list[Shape]:
    batch, k = sizes_of("*b m n", a)["b"], min(a.shape[-2:])
    vectors = [(*batch, side, side if full else k) for side in a.shape[-2:]]
    return [(*batch, k), *(vectors if with_vectors else [call["u"].shape, call["v"].shape])]


def _cholesky(a: Array, upper: bool) -> Array:
    lower = np.linalg.cholesky(a)
    return lower.swapaxes(-1, -2) if upper else lower


def _triangular_solve(b: Array, a: Array, upper: bool, transpose: bool, unit: bool) -> Any:
    t = a.swapaxes(-1, -2) if transpose else a
    x = np.zeros(np.broadcast_shapes((*a.shape[:-1], 1), b.shape), a.dtype)
    for k in range(a.shape[-1])[:: -1 if upper != transpose else 1]:
        rest = b[..., k, :] - (t[..., k, None, :] @ x)[..., 0, :]
        x[..., k, :] = rest if unit else rest / t[..., k, k, None]
    return x, a


def _logdet(a: Array) -> Any:
    sign, log = np.linalg.slogdet(a)
    return log + np.log(sign)


def _cdist(x1: Array, x2: Array, p: float, mode: int) -> Any:
    return vector_norm(x1[..., None, :] - x2[..., None, :, :], p, (-1,), False)


def _pdist(x: Array, p: float) -> Any:
    return _cdist(x, x, p.real, 2)[np.triu_indices(len(x), 1)]


def _pdist_shapes(call: Call, x: Array, p: Any) -> list[Shape]:
    require(x.ndim == 2 and getattr(p, "value", p).real >= 0, "self is no matrix, or p is negative")
    return [(len(x) * (len(x) - 1) // 2,)]


def _cdist_backward(grad: Array, x1: Array, x2: Array, cdist: Array, p: float) -> Any:
    apart, distance = x1[..., None, :] - x2[..., None, :, :], cdist[..., None]
    slopes = np.sign(apart) * np.abs(apart) ** (p - 1) / distance ** (p - 1)
    return (grad[..., None] * np.where((apart != 0) & ((distance != 0) | (p == 1)), slopes, 0)).sum(-2)


def _cdist_backward_shapes(
    call: Call, grad: Array, x1: Array, x2: Array, cdist: Array, p: float
) -> list[Shape]:
    sizes = sizes_of("*b i j, *b i m, *c j m, *b i j", grad, x1, x2, cdist)
    require(
        x2.ndim == x1.ndim and all(c in (1, b) for b, c in zip(sizes["b"], sizes["c"], strict=True)),
        "x2 does not fit",
    )
    return [x1.shape]


def _cross(a: Array, b: Array, dim: int) -> Array:
    (x1, y1, z1), (x2, y2, z2) = (np.moveaxis(each, dim, 0)[..., None] for each in np.broadcast_arrays(a, b))
    return np.moveaxis(np.stack([y1 * z2 - y2 * z1, x2 * z1 - x1 * z2, x1 * y2 - x2 * y1])[..., 0], 0, dim)


def _cross_shapes(call: Call, a: Array, b: Array, dim: int) -> list[Shape]:
    require(
        a.ndim >= b.ndim and -a.ndim <= dim < a.ndim and a.shape[dim] == 3, "dim is no axis of 3 elements"
    )
    return broadcast_shape(call, a, b)


def _has_the_traces_dtype(call: Call) -> bool:
    return call.output.dtype == (
        "int64" if kind_rank(call.input.dtype) < kind_rank("float32") else call.input.dtype
    )


KERNELS = {
    "LinalgQr": _qr_kernel(int),
    "Qr": _qr_kernel(lambda some: int(not some)),
    "Svd": Kernel(_svd, _svd_shapes),
    "LinalgCholesky": computed(
        _cholesky, shaped("*b n n -> *b n n", lambda call: call.input.shape[-1] <= 8192)
    ),
    "Inverse": computed(np.linalg.inv, shaped("*b n n -> *b n n")),
    "TriangularSolve": computed(_triangular_solve, shaped("#b n k, #b n n -> *b n k, *b n n")),
    "Slogdet": computed(lambda a: tuple(np.linalg.slogdet(a)), shaped("*b n n -> *b, *b")),
    "Logdet": computed(_logdet, shaped("*b n n -> *b")),
    "Cdist": computed(_cdist, shaped("#b i m, #b j m -> *b i j", lambda call: call["p"] >= 0)),
    "CdistBackward": computed(_cdist_backward, _cdist_backward_shapes),
    "Pdist PdistForward": computed(_pdist, _pdist_shapes),
    "LinalgCross": computed(_cross, _cross_shapes),
    "Trace": computed(np.trace, shaped("m n ->", _has_the_traces_dtype)),
}
