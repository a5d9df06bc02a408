"""The routers of a mixture of experts."""

from __future__ import annotations

from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import TILING_ERROR, Kernel, computed, require, widened
from conformance.backends.numpy.shapes import shaped, sizes_of


def _gating(
    call: Call, x: Array, bias: Array | None, k: int, kept: int, groups: int, *others: Any
) -> list[Array]:
    x = widened(x)
    weights = np.exp(x - x.max(1, keepdims=True))
    plain = 1 / (1 + np.exp(-x)) if call["normType"] else weights / weights.sum(1, keepdims=True)
    scores = (plain + (0 if bias is None else widened(bias))).reshape(len(x), groups, -1)
    losers = np.argsort(-np.sort(scores)[..., -1 - call["groupSelectMode"] :].sum(2))[:, kept:]
    scores[np.arange(len(x))[:, None], losers] = -np.inf
    experts = np.argsort(-scores.reshape(x.shape))[:, :k]
    y = np.take_along_axis(plain, experts, 1)
    return [y / (y.sum(1, keepdims=True) + call["eps"]) * call["routedScalingFactor"], experts, plain]


def _gating_shapes(
    call: Call, x: Array, bias: Any, k: int, kept: int, groups: int, *others: Any
) -> list[Shape]:
    experts = sizes_of("rows experts, experts", x, bias)["experts"]
    require(
        1 <= kept <= groups and not experts % groups and 1 <= k <= experts // groups * kept, "k does not fit"
    )
    require(not call["renorm"] and {call["normType"], call["groupSelectMode"]} <= {0, 1}, "a mode is unknown")
    return [(len(x), k), (len(x), k), x.shape]


def _routing(call: Call, x: Array, experts: Array, scale: Array | None, *others: Any) -> list[Array]:
    (start, end), flat = call["activeExpertRangeOptional"], experts.reshape(-1)
    keys = np.where((flat >= start) & (flat < end), flat, end)
    order = np.argsort(keys, kind="stable")
    rows = order if call["rowIdxType"] else np.where(keys < end, np.argsort(order), -1)
    tokens, scale = order // experts.shape[1], np.zeros(len(x)) if scale is None else scale
    return [x[tokens], rows, np.bincount(keys, minlength=end)[start:end], scale[tokens]]


def _routing_shapes(call: Call, x: Array, experts: Array, scale: Any, *others: Any) -> list[Shape]:
    sizes_of("rows h, rows k, rows", x, experts, scale)
    ends: Shape = call.args["activeExpertRangeOptional"] or ()
    require(len(ends) == 2 and 0 <= ends[0] < ends[1] <= call["expertNum"] <= 10240, "the experts do not fit")
    modes = [call[name] for name in ("dropPadMode", "expertTokensNumType", "quantMode", "activeNum")]
    require(modes == [0, 1, -1, experts.size] and call["rowIdxType"] in (0, 1), "a mode is not supported")
    return [(experts.size, x.shape[1]), (experts.size,), (ends[1] - ends[0],), (experts.size,)]


def _sinkhorn(cost: Array, tol: float | None) -> Array:
    kernel, (rows, columns) = np.exp(cost), cost.shape
    by_column = np.ones(columns, np.float32)
    for _ in range(100):
        by_row = 1 / (rows * (kernel @ by_column + 1e-8))
        before, by_column = by_column, 1 / (columns * (by_row @ kernel + 1e-8))
        if not np.abs(before - by_column).mean() > (1e-4 if tol is None else tol):
            break
    return np.asarray(by_column * kernel * by_row[:, None])


def _balanced(call: Call, experts: Array, table: Array, *others: Any) -> list[Array]:
    counts = table[experts, 0].astype(np.int64)
    if call["balanceMode"]:
        turns = np.arange(len(experts))[:, None] % counts
    else:
        turns = call["localRankId"] // ((call["worldSize"] + counts - 1) // counts)
    return [table[experts, turns + 1], np.ones(experts.shape, np.bool_)]


def _balanced_shapes(call: Call, experts: Array, table: Array, *others: Any) -> list[Shape]:
    rank, world, mode = others[3:]
    require(
        mode == 1 or (mode == 0 and 2 <= world <= 768 and 0 <= rank < world), "an attribute is out of range"
    )
    require(experts.size and table.size and 2 <= table.shape[1] <= world + 1, "the table does not fit")
    return [experts.shape] * 2


KERNELS = {
    "MoeUpdateExpert": Kernel(_balanced, _balanced_shapes, misfit=TILING_ERROR),
    "MoeGatingTopK": Kernel(_gating, _gating_shapes, misfit=TILING_ERROR),
    "MoeInitRoutingV3": Kernel(_routing, _routing_shapes, misfit=TILING_ERROR),
    "Sinkhorn": computed(_sinkhorn, shaped("rows n -> rows n"), optional=(1,)),
}
