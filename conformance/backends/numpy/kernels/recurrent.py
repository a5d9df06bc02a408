"""LSTM cells and sequences. The states stay in float32."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import TILING_ERROR, computed, require
from conformance.backends.numpy.shapes import sizes_of


def step(gates: Array, c: Array) -> list[Array]:
    """i, j, f, o, h, c and tanh(c)."""
    i, f, _, o = np.split(1 / (1 + np.exp(-gates)), 4, -1)
    j = np.tanh(np.split(gates, 4, -1)[2])
    c = f * c + i * j
    return [i, j, f, o, o * np.tanh(c), c, np.tanh(c)]


def _step_backward(
    dh: Array, dc: Any, before: Array, i: Array, j: Array, f: Array, o: Array, tanhc: Array
) -> Any:
    dc = dc + dh * o * (1 - tanhc**2)
    gates = i * (1 - i) * j * dc, f * (1 - f) * before * dc, (1 - j**2) * i * dc, o * (1 - o) * tanhc * dh
    return np.concatenate(gates, -1), f * dc


def _cell(from_input: Array, from_hidden: Array, c: Array, *biases: Any) -> Any:
    i, j, f, o, h, c, _ = step(from_input + from_hidden + sum(each for each in biases if each is not None), c)
    return h, c, np.concatenate([i, f, j, o], -1)


def _cell_shapes(call: Call, gates: Array, hidden: Array, c: Array, *biases: Any) -> list[Shape]:
    sizes = sizes_of("b g, b g, b n, g, g", gates, hidden, c, *biases)
    require(
        sizes["g"] == 4 * sizes["n"] and (biases[0] is None) == (biases[1] is None), "the gates do not fit"
    )
    return [c.shape, c.shape, gates.shape]


def _cell_backward(dh: Array, dc: Any, before: Array, c: Array, storage: Array, has_bias: bool) -> Any:
    i, f, j, o = np.split(storage, 4, -1)
    gates, dc = _step_backward(dh, 0 if dc is None else dc, before, i, j, f, o, np.tanh(c))
    return gates, dc, gates.sum(0)


def _cell_backward_shapes(call: Call, *operands: Any) -> list[Shape]:
    b, n, g = sizes_of("b n, b n, b n, b n, b g", *operands[:5]).values()
    require(g == 4 * n and operands[0] is not None, "storage does not fit, or gradHyOptional is NULL")
    return [(b, g), (b, n), (g,)]


def sequence(
    x: Array, hx: Sequence[Array], params: Sequence[Array], directions: int, step: Any = step
) -> list[Array]:
    """The output and the last states. Then each item of the seven lists of what the steps gave."""
    (h, c), count = np.array(hx), len(params) // len(hx[0])
    saved = np.zeros((7, len(h), *x.shape[:2], h.shape[-1]), np.float32)
    for k in range(len(h)):
        w_ih, w_hh, *biases = params[k * count : (k + 1) * count]
        for t in range(len(x))[:: -1 if k % directions else 1]:
            saved[:, k, t] = step(x[t] @ w_ih.T + h[k] @ w_hh.T + sum(biases), c[k])
            h[k], c[k] = saved[4:6, k, t]
        if k % directions == directions - 1:
            x = np.concatenate(saved[4, k + 1 - directions : k + 1], -1)
    return [x, h, c, *(item for each in saved for item in each)]


def lstm(x: Array, params: Any, hx: Any, _: None, *settings: Any, step: Any = step) -> list[Array]:
    _, layers, _, _, both, batch_first = settings
    x = x.swapaxes(0, int(batch_first))
    hx = hx or np.zeros((2, layers * (1 + both), x.shape[1], params[1].shape[1]), np.float32)
    output, *others = sequence(x, hx, params, 1 + both, step)
    return [output.swapaxes(0, int(batch_first)), *others]


def _layered_shapes(call: Call) -> tuple[Shape, Shape, list[Shape]]:
    """Of the output, of a state, and of the items in a list of what the steps gave."""
    x, params, directions = (
        call["input"].shape,
        [each.shape for each in call["params"]],
        1 + call["bidirectional"],
    )
    states, count = call["numLayers"] * directions, 4 if call["hasBias"] else 2
    require(
        len(x) == 3 and states > 0 and len(params) == states * count and params[0],
        "a rank or a count is wrong",
    )
    (t, b), n = (x[1::-1] if call["batchFirst"] else x[:2]), params[0][0] // 4
    for k in range(states):
        wanted = [(4 * n, x[2] if k < directions else n * directions), (4 * n, n), (4 * n,), (4 * n,)]
        require(params[k * count : (k + 1) * count] == wanted[:count], "params does not fit")
    if call.args["hx"]:
        require([each.shape for each in call["hx"]] == [(states, b, n)] * 2, "hx does not fit")
    return (*x[:2], n * directions), (states, b, n), [(t, b, n)] * states


def _lstm_shapes(call: Call, *operands: Any) -> list[Shape]:
    output, state, steps = _layered_shapes(call)
    return [output, state, state, *steps * 7]


def _lstm_backward(
    x: Array, hx: Any, params: Any, dy: Array, dh: Array, dc: Array, *others: Any
) -> list[Array]:
    (i, j, f, o, h, c, tanhc), both, batch_first = others[:7], others[-3], int(others[-2])
    directions, count, dh, dc = 1 + both, len(params) // len(h), dh.copy(), dc.copy()
    dparams, dy = [np.zeros_like(each) for each in params], dy.swapaxes(0, batch_first)
    for first in range(0, len(h), directions)[::-1]:
        below = np.concatenate(h[first - directions : first], -1) if first else x.swapaxes(0, batch_first)
        dx = np.zeros_like(below)
        for k, own in enumerate(np.split(dy, directions, -1), first):
            times = range(len(dy))[:: 1 if k > first else -1]
            for t in times:
                before = t + times.step
                h_t, c_t = (h[k][before], c[k][before]) if before in times else (hx[0][k], hx[1][k])
                saved = (each[k][t] for each in (i, j, f, o, tanhc))
                gates, dc[k] = _step_backward(dh[k] + own[t], dc[k], c_t, *saved)
                dh[k] = gates @ params[k * count + 1]
                dx[t] += gates @ params[k * count]
                for place, part in enumerate(
                    [gates.T @ below[t], gates.T @ h_t, *[gates.sum(0)] * 2][:count]
                ):
                    dparams[k * count + place] += part
        dy = dx
    return [dy.swapaxes(0, batch_first), dh, dc, *dparams]


def _lstm_backward_shapes(call: Call, x: Array, hx: Any, params: Any, *others: Any) -> list[Shape]:
    output, state, steps = _layered_shapes(call)
    require([each.shape for each in others[:3]] == [output, state, state], "a gradient does not fit")
    require(
        all([each.shape for each in saved] == steps for saved in others[3:10]), "a saved list does not fit"
    )
    return [x.shape, state, state, *(each.shape for each in params)]


def _bidirection(x: Array, h: Array, c: Array, *others: Any) -> list[Array]:
    return sequence(x, (h, c), [each for each in others[:8] if each is not None], len(h))[:3]


def _bidirection_shapes(call: Call, x: Array, h: Array, *others: Any) -> list[Shape]:
    sizes = sizes_of("t b d, s b n, s b n" + ", g d, g n, g, g" * 2, x, h, *others[:9])
    needed = [(k < 4 or call["bidirection"]) and (k % 4 < 2 or call["isbias"]) for k in range(8)]
    require([each is not None for each in others[1:9]] == needed, "the weights do not fit the flags")
    require(
        sizes["g"] == 4 * sizes["n"] and len(h) == 1 + call["bidirection"], "the weights or states do not fit"
    )
    require(call["numLayers"] == 1 and not call["batchFirst"], "numLayers is not 1, or batchFirst is set")
    return [(*x.shape[:2], len(h) * sizes["n"]), h.shape, h.shape]


KERNELS = {
    "ThnnFusedLstmCell": computed(_cell, _cell_shapes),
    "ThnnFusedLstmCellBackward": computed(_cell_backward, _cell_backward_shapes),
    "LSTM": computed(lstm, _lstm_shapes, optional=(2, 3)),
    "LstmBackward": computed(_lstm_backward, _lstm_backward_shapes, optional=(20,)),
    "BidirectionLSTM BidirectionLSTMV2": computed(_bidirection, _bidirection_shapes, misfit=TILING_ERROR),
}
