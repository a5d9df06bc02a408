"""The kernels of the CTC loss, and of the cross entropy over a part of a vocabulary."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from cases.abi.call import PARAM_NULLPTR, Call, Shape
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import Kernel, Refusal, computed, require, widened
from conformance.backends.numpy.shapes import sizes_of


def _sequences(logs: Array, targets: Array, times: Shape, lengths: Shape, blank: int) -> Iterator[Any]:
    """For each, its states and their log-probabilities at each time."""
    rows = targets if targets.ndim == 2 else np.split(targets, np.cumsum(lengths)[:-1])
    for k, (row, length) in enumerate(zip(rows, lengths, strict=True)):
        states = np.insert(row[:length].astype(np.int64), np.arange(length + 1), blank)
        yield states, logs.reshape(len(logs), len(lengths), -1)[: times[k], k][:, states]


def _path_sums(states: Array, logs: Array) -> Array:
    sums, skips = np.full_like(logs, -np.inf), np.flatnonzero(states[2:] != states[:-2])
    sums[0, :2] = logs[0, :2]
    for time in range(1, len(logs)):
        now, before = sums[time], sums[time - 1]
        now[0], now[1:] = before[0], np.logaddexp(before[1:], before[:-1])
        now[skips + 2] = np.logaddexp(now[skips + 2], before[skips])
        now += logs[time]
    return sums


def _ctc(call: Call, logs: Array, *sequences: Any) -> list[Array]:
    logs = widened(logs)
    alpha, losses = np.full(call["logAlphaOut"].shape, -np.inf, logs.dtype), []
    for k, (states, own) in enumerate(_sequences(logs, *sequences[:4])):
        alpha[k, : len(own), : states.size] = sums = _path_sums(states, own)
        losses.append(-np.logaddexp.reduce(sums[-1, -2:]))
    return [np.where(np.isinf(losses) & call["zeroInfinity"], 0, losses).reshape(logs.shape[1:-1]), alpha]


def _ctc_backward(g: Array, logs: Array, targets: Array, times: Shape, lengths: Shape, *others: Any) -> Array:
    (losses, alpha, blank, zeroes), result = others, np.zeros_like(logs)
    for k, (states, own) in enumerate(_sequences(logs, targets, times, lengths, blank)):
        if not (zeroes and np.isinf(losses[k])):
            beta = _path_sums(states[::-1], own[::-1, ::-1])[::-1, ::-1]
            chances = np.exp(logs[: len(own), k])
            np.subtract.at(
                chances.T, states, np.exp(alpha[k, : len(own), : states.size] + beta + losses[k] - own).T
            )
            result[: len(own), k] = chances * g[k]
    return result


def _ctc_batch(call: Call) -> int:
    shape, targets = call["logProbs"].shape, call["targets"].shape
    times, lengths = call["inputLengths"], call["targetLengths"]
    require(len(shape) in (2, 3) and 0 <= call["blank"] < shape[-1], "logProbs or blank does not fit")
    batch = shape[1] if len(shape) == 3 else 1
    require(0 < batch == len(times) == len(lengths), "a list of lengths does not fit")
    require(min(*times, *lengths) > 0 and max(times) <= shape[0], "a length is out of range")
    in_rows = len(targets) == 2 and targets[0] == batch and targets[1] >= max(lengths)
    require(in_rows or targets == (sum(lengths),), "targets does not fit")
    return int(batch)


def _ctc_kernel(block: int, **options: Any) -> Kernel:
    def shapes(call: Call, logs: Array, *others: Any) -> list[Shape]:
        batch, width = _ctc_batch(call), 2 * max(call["targetLengths"]) + 1
        return [logs.shape[1:-1], (batch, len(logs), -(-width // block) * block)]

    return Kernel(_ctc, shapes, **options)


def _ctc_backward_shapes(call: Call, g: Array, logs: Array, *others: Any) -> list[Shape]:
    _ctc_batch(call)
    sizes = sizes_of("n, t n c, n, n t a", g, logs, *others[3:5])
    require(sizes["a"] > 2 * max(call["targetLengths"]), "logAlpha is too narrow")
    return [logs.shape]


def _online(x: Array, weight: Array, target: Array, start: int, end: int) -> list[Array]:
    logits, inside = x @ weight.T, (target >= start) & (target <= end)
    top, own = logits.max(1), np.where(inside, target.astype(np.int64) - start, 0)
    predicted = np.where(inside, logits[np.arange(len(x)), own] - top, 0)
    total = np.exp(logits - top[:, None]).sum(1)
    return [top, total, predicted, ~np.packbits(inside, bitorder="little"), own, logits]


def _online_shapes(call: Call, x: Array, weight: Array, target: Array, start: int, end: int) -> list[Shape]:
    sizes_of("b h, v h, b", x, weight, target)
    require(0 <= start <= end < start + len(weight), "the part of the vocabulary does not fit")
    return [*[target.shape] * 3, (-(-len(x) // 8),), target.shape, (len(x), len(weight))]


def _with_max_sum(top: Array, total: Array, predicted: Array, *others: Any) -> list[Any]:
    softmax = None if others[3] is None else np.exp(others[3] - top[:, None]) / total[:, None]
    return [np.log(total) - predicted, softmax]


def _with_max_sum_shapes(call: Call, *operands: Any) -> list[Shape]:
    sizes = sizes_of("b, b, b, b v", *operands[:3], operands[6])
    require(not call["labelSmoothing"] and operands[4] is operands[5] is None, "an argument is unsupported")
    require("v" not in sizes or call.args["softMaxOutOptional"], "softMaxOutOptional is NULL", PARAM_NULLPTR)
    return [(sizes["b"],), (sizes["b"], sizes.get("v", 0))]


def _linear_grad(g: Array, x: Array, weight: Array, mask: Array, own: Array, *others: Any) -> list[Array]:
    _, top, total, softmax = others
    scores = np.exp(x @ weight.T - top[:, None]) / total[:, None] if softmax is None else softmax.copy()
    scores[np.arange(len(x)), own] -= 1 - np.unpackbits(mask, bitorder="little")[: len(x)]
    scores *= g[:, None]
    return [scores @ weight, scores.T @ x]


def _linear_grad_shapes(call: Call, *operands: Any) -> list[Shape]:
    if operands[8] is None and (operands[6] is None or operands[7] is None):
        raise Refusal(PARAM_NULLPTR, "softmax and its statistics are NULL")
    sizes = sizes_of("b, b h, v h, m, b, b, b, b v", *operands[:5], *operands[6:])
    require(8 * sizes["m"] >= sizes["b"] and not call["labelSmoothing"], "an argument is out of range")
    return [operands[1].shape, operands[2].shape]


KERNELS = {
    "CtcLoss": _ctc_kernel(8, on_lines={"950": _ctc_kernel(1)}),
    "CtcLossBackward": computed(_ctc_backward, _ctc_backward_shapes),
    "FusedLinearOnlineMaxSum": computed(_online, _online_shapes),
    "FusedCrossEntropyLossWithMaxSum": computed(_with_max_sum, _with_max_sum_shapes),
    "FusedLinearCrossEntropyLossGrad": computed(_linear_grad, _linear_grad_shapes),
}
