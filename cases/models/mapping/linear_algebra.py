"""Factorizations, distances and the LSTM.

On a CPU, a trace holds the operators that torch builds these from, such as linalg_inv_ex for inverse.
"""

from __future__ import annotations

from typing import Any

from cases.models.launching import Unmapped, launch, with_gradients
from cases.models.mapping.arithmetic import cast
from cases.models.mapping.products import matmul
from cases.models.mapping.table import maps
from cases.models.symbols import Symbol

_GRAPH = "torch_npu runs a graph operator for it on Atlas A2"

maps("inverse aten.linalg_inv_ex")(lambda x, check_errors=False: launch("Inverse", x))
maps("linalg_cholesky linalg.cholesky aten.linalg_cholesky_ex")(
    lambda x, upper=False, check_errors=False: launch("LinalgCholesky", x, upper)
)
maps("slogdet aten._linalg_slogdet")(lambda x: launch("Slogdet", x))
maps("linalg_qr linalg.qr")(
    lambda x, mode="reduced": launch("LinalgQr", x, ("reduced", "complete", "r").index(mode))
)
maps("qr")(lambda x, some=True: launch("LinalgQr", x, int(not some)))
maps("trace")(lambda x: launch("Trace", x, out=x.dtype if x.kind in ("float", "complex") else "int64"))
maps("pdist _pdist_forward")(lambda x, p=2.0: launch("Pdist", x, p))
maps("_masked_scale")(lambda x, mask, scale: launch("MaskedScale", x, mask, scale))
maps("triangular_solve")(
    lambda b, A, upper=True, transpose=False, unitriangular=False: launch(
        "TriangularSolve", b, A, upper, transpose, unitriangular
    )
)


@maps("aten.norm")
def _norm(x: Symbol, p: Any = None, dim: Any = (), keepdim: bool = False, dtype: str | None = None) -> Any:
    return launch("Norm", cast(x, dtype or x.dtype), 2.0 if p is None else float(p), list(dim), keepdim)


@maps("_linalg_svd linalg_svd linalg.svd")
def _svd(x: Symbol, full_matrices: bool = True, compute_uv: bool = True, driver: Any = None) -> Any:
    sigma, u, v = launch("Svd", x, full_matrices, compute_uv)
    return [u, sigma, v.T] if compute_uv else [None, sigma, None]


@maps("svd")
def _older_svd(x: Symbol, some: bool = True, compute_uv: bool = True) -> Any:
    u, sigma, vh = _svd(x, not some, compute_uv)
    return [u, sigma, vh and vh.T]


maps("linalg_svdvals linalg.svdvals")(lambda x, driver=None: _svd(x, False, False)[1])


@maps("linalg_solve_triangular linalg.solve_triangular")
def _solve_triangular(
    a: Symbol, b: Symbol, upper: bool, left: bool = True, unitriangular: bool = False
) -> Any:
    if not left:
        return _solve_triangular(a.T, b.T, not upper, True, unitriangular).T
    return launch("TriangularSolve", b, a, upper, False, unitriangular)[0]


@maps("linalg_cross linalg.cross")
def _cross(a: Symbol, other: Symbol, dim: int = -1) -> Symbol:
    return with_gradients(
        launch("LinalgCross", a, other, dim % a.ndim),
        (a, lambda g: _cross(other, g, dim)),
        (other, lambda g: _cross(g, a, dim)),
    )


maps("cross")(lambda a, other, dim=None: _cross(a, other, a.shape.index(3) if dim is None else dim))


@maps("cdist _cdist_forward _euclidean_dist")
def _cdist(x1: Symbol, x2: Symbol, p: float = 2.0, compute_mode: Any = None) -> Any:
    """torch_npu asks for exact differences at p = 2, whatever the caller's mode."""
    return launch("Cdist", x1, x2, p, 2 if p == 2 else 0)


@maps("_cdist_backward")
def _cdist_backward(g: Symbol, x1: Symbol, x2: Symbol, p: float, distances: Symbol) -> Any:
    if not 2 < p < float("inf"):
        raise Unmapped(_GRAPH)
    x1, x2 = (each.expand((*g.shape[:-2], *each.shape[-2:])) for each in (x1, x2))
    return launch("CdistBackward", g, x1, x2, distances, p)


@maps("lstm")
def _lstm(
    x: Symbol, hx: Any, params: Any, has_biases: bool, layers: int, dropout: float, train: bool, *more: Any
) -> Any:
    """One layer has no dropout."""
    if len(params) != 4 or not has_biases or x.dtype == "bfloat16":
        raise Unmapped(_GRAPH)
    return launch("LSTM", x, params, hx, None, True, layers, 0.0, train, *more)[:3]


@maps("lstm_cell")
def _lstm_cell(x: Symbol, hx: Any, w_ih: Symbol, w_hh: Symbol, b_ih: Any = None, b_hh: Any = None) -> Any:
    return launch("ThnnFusedLstmCell", matmul(x, w_ih.T), matmul(hx[0], w_hh.T), hx[1], b_ih, b_hh)[:2]


maps("_thnn_fused_lstm_cell")(lambda *operands: launch("ThnnFusedLstmCell", *operands))
maps("_thnn_fused_lstm_cell_backward_impl")(lambda *operands: launch("ThnnFusedLstmCellBackward", *operands))
