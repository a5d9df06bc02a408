"""Attention and its gradient. Each function runs on values with bounds, and on plain arrays.

A sound kernel has a float32 softmax, which may be online. It may round the probabilities, and the gradient
of the scores, to the operands' dtype before the next product.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from cases.families.attention_plan import TRAINING, Plan
from oracles.bounds import Value
from oracles.bounds.narrowing import stored_at_any_scale

ADD_THEN_SCALE = 1
LANES = 8
"""softmaxMax and softmaxSum hold each number this often."""
_HIDDEN = -(2.0**100)  # as good as -Inf, whose bound would be slower to work out
_BLOCK = 128  # keys, after which a kernel that trades accuracy for speed may round its running results


def _grouped(x: Any, plan: Plan) -> Any:
    """The queries of all heads that share a key head become the rows of one matrix."""
    return x.reshape(plan.b, plan.nk, plan.numHeads // plan.nk * plan.sq, x.shape[-1])


def _product(x: Any, y: Any, plan: Plan) -> Any:
    """x has the query's heads, and y the key's."""
    return (_grouped(x, plan) @ y).reshape(*x.shape[:-1], y.shape[-1])


def _scores(plan: Plan, query: Any, key: Any, bias: Any, mask: Any, dtype: str = "") -> Any:
    """With a dtype, each step may round to it."""
    scores = stored_at_any_scale(_product(query, key.swapaxes(2, 3), plan), dtype)
    if bias is None:
        scores = scores * plan.scaleValue
    elif plan.pseType == ADD_THEN_SCALE:
        scores = (scores + bias) * plan.scaleValue
    else:
        scores = stored_at_any_scale(scores * plan.scaleValue, dtype) + bias
    scores, hidden = stored_at_any_scale(scores, dtype), plan.hidden(mask)
    is_moderate = isinstance(scores, Value) and scores.magnitude.max() < -_HIDDEN / 2
    return np.where(hidden, _HIDDEN if is_moderate else -np.inf, scores) if hidden.any() else scores


def _dropped(x: Any, bits: Any, plan: Plan) -> Any:
    if bits is None:
        return x
    kept = np.unpackbits(bits.real.astype(np.uint8), count=x.size, bitorder="little").reshape(x.shape)
    return np.where(kept != 0, x / plan.keepProb, 0)


def attend(plan: Plan, query: Any, key: Any, value: Any, bias: Any, bits: Any, mask: Any, dtype: str) -> Any:
    """The result in the call's layout, and each row's largest score and sum as [B, N, Sq, 1]."""
    # Bit 0 of innerPrecise allows a float16 softmax. With a bias, only decoding heeds it.
    is_fast = plan.stage != TRAINING and plan.innerPrecise % 2 and (bias is None or plan.decodes)
    fast = dtype if is_fast and dtype == "float16" else ""
    blocks = -(-plan.sk // _BLOCK)
    scores = _scores(plan, plan.by_head(query, plan.numHeads), plan.by_head(key, plan.nk), bias, mask, fast)
    largest = scores.max(-1, keepdims=True)
    shifted = scores - largest
    # exp of anything below this is 0 in float16, and a hidden score must not count as an overflow.
    e = np.exp(stored_at_any_scale(np.maximum(shifted, -100), fast) if fast else shifted)
    total = stored_at_any_scale(e.sum(-1, keepdims=True), fast, 2 * blocks + 1)
    p = stored_at_any_scale(_dropped(e / total, bits, plan), dtype, 2 * blocks + 2 if fast else 1)
    return plan.laid_out(_product(p, plan.by_head(value, plan.nk), plan), is_result=True), largest, total


def as_statistic(x: Any, plan: Plan) -> Any:
    rows = (plan.sq, plan.numHeads) if plan.is_packed else x.shape[:-1]
    return np.broadcast_to(x.reshape(-1)[plan.statistics_order()].reshape(*rows, 1), (*rows, LANES))


def _by_row(statistic: Any, plan: Plan) -> Any:
    return statistic[..., 0].reshape(-1)[np.argsort(plan.statistics_order())].reshape(plan.b, -1, plan.sq, 1)


def gradients(
    plan: Plan, operands: tuple[Any, ...], largest: Any, total: Any, result: Any, dtype: str
) -> tuple[Any, Any, Any]:
    """A saved tensor that is None here is worked out again, as a kernel may do."""
    query, key, value, dy, bias, bits, mask = operands
    query, dy = (plan.by_head(each, plan.numHeads) for each in (query, dy))
    key, value = (plan.by_head(each, plan.nk) for each in (key, value))
    scores = _scores(plan, query, key, bias, mask)
    e = np.exp(scores - (scores.max(-1, keepdims=True) if largest is None else _by_row(largest, plan)))
    p = e / (e.sum(-1, keepdims=True) if total is None else _by_row(total, plan))
    dp = _dropped(_product(dy, value.swapaxes(2, 3), plan), bits, plan)
    terms = p * dp if result is None else dy * plan.by_head(result, plan.numHeads)
    scale = min(abs(plan.scaleValue), 1) or 1
    ds = stored_at_any_scale(p * (dp - terms.sum(-1, keepdims=True)), dtype, least_scale=scale)
    p = stored_at_any_scale(_dropped(p, bits, plan), dtype)
    dq = _product(ds, key, plan) * plan.scaleValue
    dk = _grouped(ds, plan).swapaxes(2, 3) @ _grouped(query, plan) * plan.scaleValue
    dv = _grouped(p, plan).swapaxes(2, 3) @ _grouped(dy, plan)
    return plan.laid_out(dq), plan.laid_out(dk), plan.laid_out(dv)
