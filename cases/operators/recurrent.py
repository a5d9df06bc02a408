"""The records of the family recurrent. The gates lie in torch's order: input, forget, candidate, output."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cases.abi.call import Operands, Shape, Typing
from cases.abi.dtypes import Array, convert
from cases.declaring.attributes import ByForm, Null, OneOf
from cases.declaring.building import arrays_in
from cases.declaring.domains import Between, Operand, Optional
from cases.declaring.few_inputs import AroundTiles, RoughRows
from cases.declaring.formula import Alternative
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.record import operator
from cases.declaring.shorthands import Dtypes
from cases.declaring.sizes import Known, Size
from cases.declaring.sparing import sparing
from cases.inputs.randomness import Stream
from cases.rules.deviations import DEVIATIONS
from oracles.bounds import sigmoid
from oracles.bounds.narrowing import stored_at_any_scale

_SAVED = ("i", "j", "f", "o", "h", "c", "tanhc")
"""What a step leaves to its gradient, in the order of the pages. j is the candidate."""
_ACTIVATIONS: tuple[Any, ...] = (sigmoid, sigmoid, np.tanh, sigmoid)
_H, _C = _SAVED.index("h"), _SAVED.index("c")
_SEQUENCES: dict[str, Any] = {
    "family": "recurrent",
    "rows": RoughRows(),
    "sizes": {"t": Size(affordable=33), **dict.fromkeys("bdn", Size(affordable=130))},
}


def _quarters(gates: Any) -> list[Any]:
    n = gates.shape[-1] // 4
    return [gates[..., k * n : (k + 1) * n] for k in range(4)]


def _step(gates: Sequence[Any], c: Any, dtype: str = "") -> list[Any]:
    """In torch's definition of a sequence, each of these steps gives a tensor of the input's dtype."""
    i, f, j, o = (
        stored_at_any_scale(activation(each), dtype, times=2)  # once more in its product
        for activation, each in zip(_ACTIVATIONS, gates, strict=True)
    )
    c = stored_at_any_scale(f * c + i * j, dtype)
    tanhc = stored_at_any_scale(np.tanh(c), dtype)
    return [i, j, f, o, o * tanhc, c, tanhc]


def _step_backward(dh: Any, dc: Any, before: Any, i: Any, j: Any, f: Any, o: Any, tanhc: Any) -> Any:
    """The gradients of the gates, and of the cell's state before the step."""
    dc = dh * o * (1 - tanhc * tanhc) + dc
    gates = [dc * j * i * (1 - i), dc * before * f * (1 - f), dc * i * (1 - j * j), dh * tanhc * o * (1 - o)]
    return np.concatenate(gates, -1), dc * f


# Cells


def _cell(order: Sequence[int]) -> Callable[..., Any]:
    def formula(
        inputGates: Any, hiddenGates: Any, cx: Any, inputBiasOptional: Any, hiddenBiasOptional: Any
    ) -> Any:
        gates = inputGates + hiddenGates
        gates = _quarters(
            gates if inputBiasOptional is None else gates + (inputBiasOptional + hiddenBiasOptional)
        )
        i, j, f, o, h, c, _ = _step([gates[k] for k in order], cx)
        return h, c, np.concatenate([(i, f, j, o)[k] for k in order], -1)

    return formula


_PAIRED = Optional("4*n | 4*n", dtype="inputGates", left_out=lambda form: form)
lstm_cell = operator(
    "ThnnFusedLstmCell",
    family="recurrent",
    inputGates="b 4*n",
    hiddenGates=Operand("b 4*n", dtype="inputGates"),
    cx=Operand("b n", dtype="inputGates"),
    inputBiasOptional=_PAIRED,
    hiddenBiasOptional=_PAIRED,
    hyOut=Operand("b n", dtype="inputGates"),
    cyOut=Operand("b n", dtype="inputGates"),
    storageOut=Operand("b 4*n", dtype="inputGates"),
    conditions=[
        Condition("only one of the biases is NULL", lambda absent: len(absent) != 1, "hiddenBiasOptional")
    ],
    judged={"alternatives": [Alternative(_cell((0, 2, 1, 3)), DEVIATIONS["gates-in-page-order"])]},
    examples=[((64, 4096), {}), ((1031, 132), {})],
)(_cell((0, 1, 2, 3)))


def _finite(shape: Any, like: str = "", largest: float = 8, **options: Any) -> Between:
    return Between(shape, -largest, largest, dtype=like or (), **options)


@operator(
    "ThnnFusedLstmCellBackward",
    family="recurrent",
    along="b",
    gradHyOptional=_finite("b n", largest=1e4),
    gradCOptional=Optional(_finite("b n", "gradHyOptional", 1e4)),
    cx=_finite("b n", "gradHyOptional", 100),
    cy=_finite("b n", "gradHyOptional", 100),
    storage=_finite("b 4*n", "gradHyOptional", 1),
    hasBias=[True, False],
    gradGatesOut=Operand("b 4*n", dtype="gradHyOptional"),
    gradCxOut=Operand("b n", dtype="gradHyOptional"),
    gradBiasOut=Operand("4*n", dtype="gradHyOptional", is_scratch=lambda hasBias: not hasBias),
    rows=RoughRows(),
    examples=[((64, 1024), {}), ((1031, 33), {})],
)
def lstm_cell_backward(gradHyOptional: Any, gradCOptional: Any, cx: Any, cy: Any, storage: Any) -> Any:
    i, f, j, o = _quarters(storage)
    dc = 0 if gradCOptional is None else gradCOptional
    gates, before = _step_backward(gradHyOptional, dc, cx, i, j, f, o, np.tanh(cy))
    return gates, before, gates.sum(0)


# Sequences


class _Weights(Operand):
    """The magnitudes in a row add up to less than 1, so that an error does not grow from step to step."""

    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        values = stream.uniform(math.prod(shape), -1, 1).reshape(shape)
        if len(shape) == 2:
            values /= 2 * shape[1]
            values[range(shape[0]), stream.below(shape[1], shape[0])] = stream.signs(shape[0]) * 0.4
        return convert(values, dtype)


def _runs(params: Sequence[Any], states: int, directions: int) -> Iterator[tuple[int, slice, Sequence[Any]]]:
    """For each direction of each layer: its number, the order of its time steps, and its parameters."""
    count = len(params) // states
    for k in range(states):
        yield k, slice(None, None, -1 if k % directions else 1), params[k * count : (k + 1) * count]


def _sequence(x: Any, hx: Sequence[Any], params: Sequence[Any], directions: int, dtype: str) -> Any:
    """The output, the last states, and a list for each of _SAVED."""
    narrow = functools.partial(stored_at_any_scale, dtype=dtype)
    saved, last = [], []
    for k, order, (w_ih, w_hh, *biases) in _runs(params, len(hx[0]), directions):
        inputs = narrow(x[order] @ w_ih.T)
        inputs = inputs + narrow(biases[0]) + narrow(biases[1]) if biases else inputs
        h, c, steps = hx[0][k], hx[1][k], []
        for t in range(len(x)):
            steps.append(_step(_quarters(narrow(inputs[t] + narrow(h @ w_hh.T))), c, dtype))
            h, c = steps[-1][_H], steps[-1][_C]
        last.append((h, c))
        saved.append([np.stack(each)[order] for each in zip(*steps, strict=True)])
        if not (k + 1) % directions:
            x = np.concatenate([each[_H] for each in saved[-directions:]], -1)
    return x, *map(np.stack, zip(*last, strict=True)), *map(list, zip(*saved, strict=True))


def _time_first(x: Any, batchFirst: bool) -> Any:
    return x.swapaxes(0, 1) if batchFirst else x


def _parameter_shapes(d: int, n: int, directions: int, states: int, hasBias: bool) -> list[Shape]:
    widths = [d if k < directions else directions * n for k in range(states)]
    return [shape for width in widths for shape in [(4 * n, width), (4 * n, n), *[(4 * n,)] * 2 * hasBias]]


def _state_shape(states: int, b: int, n: int) -> Shape:
    return states, b, n


def _output_shape(t: int, b: int, n: int, directions: int, batchFirst: bool) -> Shape:
    return (b, t, directions * n) if batchFirst else (t, b, directions * n)


_LAYERED: dict[str, Any] = {
    **_SEQUENCES,
    "derived": {
        "directions": lambda bidirectional: 1 + bidirectional,
        "states": lambda bidirectional, numLayers: (1 + bidirectional) * numLayers,
    },
    "conditions": [Condition("dropout is not 0", lambda dropout: not dropout)],
    "examples": [
        ((33, 2, 16), {"form": 0, "n": 32, "numLayers": 1}),
        ((4, 65, 130), {"form": 0, "n": 128, "numLayers": 1}),
        ((3, 3, 5), {"numLayers": 3}),
    ],
}
_INPUT, _STATE = _finite("t b d | b t d"), _finite(_state_shape, "input", 2)
_PARAMS = _Weights("4*n d", dtype="input", items=_parameter_shapes)
_HX = _finite("", "input", 2, items=lambda states, b, n: [(states, b, n)] * 2)


def _settings(train: list[bool]) -> dict[str, Any]:
    return {
        "hasBias": [True, False],
        "numLayers": OneOf(1, 1, 1, 1, 2, up_to=2**16),
        "dropout": [0.0],
        "train": train,
        "bidirectional": [False, True],
        "batchFirst": ByForm(False, True),
    }


def _each_step(names: Iterable[str], **options: Any) -> dict[str, Any]:
    return dict.fromkeys(
        names, Operand(dtype="input", items=lambda states, t, b, n: [(t, b, n)] * states, **options)
    )


@operator(
    "LSTM",
    input=_INPUT,
    params=_PARAMS,
    hx=Optional(_HX),
    batchSizes=Null(),
    **_settings([True, False]),
    output=Operand(_output_shape, dtype="input"),
    hy=_STATE,
    cy=_STATE,
    **_each_step((f"{name}Out" for name in (*_SAVED[:-1], "tanhC")), is_scratch=lambda train: not train),
    **_LAYERED,
)
def lstm(
    input: Any, params: Any, hx: Any, batchFirst: bool, directions: int, states: int, n: int, dtypes: Any
) -> Any:
    if not (input.size and n):
        return None, None, None, *[[None] * states] * len(_SAVED)
    x = _time_first(input, batchFirst)
    hx = hx or [x.lifted(np.zeros((states, x.shape[1], n)))] * 2
    output, *others = _sequence(x, hx, params, directions, dtypes["input"])
    return _time_first(output, batchFirst), *others


@operator(
    "LstmBackward",
    input=_INPUT,
    hx=_HX,
    params=_PARAMS,
    dy=_finite(_output_shape, "input"),
    dh=_STATE,
    dc=_STATE,
    **_each_step(_SAVED),
    batchSizesOptional=Null(),
    **_settings([True]),
    outputMask=Null(),
    dxOut=Operand(_INPUT.shape, dtype="input"),
    dhPrevOut=_STATE,
    dcPrevOut=_STATE,
    dparamsOut=_PARAMS,
    options={"prefers_named_axes": True},
    **_LAYERED,
)
def lstm_backward(
    input: Any, hx: Any, params: Any, dy: Any, dh: Any, dc: Any,
    i: Any, j: Any, f: Any, o: Any, h: Any, c: Any, tanhc: Any,
    batchFirst: bool, directions: int, n: int, dtypes: Dtypes,
) -> Any:  # fmt: skip
    if not (input.size and n):
        return None, None, None, [None] * len(params)
    narrow = functools.partial(stored_at_any_scale, dtype=dtypes["input"])
    # A kernel may have kept more digits of what was saved. A grain would cost more with each step.
    *gates, h, c = (
        [narrow(replace(1 * each, grain=None)) for each in saved] for saved in (i, j, f, o, tanhc, h, c)
    )
    dy, results, below = _time_first(dy, batchFirst), [], []
    for k, order, (w_ih, w_hh, *biases) in reversed(list(_runs(params, len(h), directions))):
        start, side = k - k % directions, k % directions * n
        x = np.concatenate(h[start - directions : start], -1) if start else _time_first(input, batchFirst)
        h_before, c_before = (
            np.concatenate([hx[m][k : k + 1], each[k][order][:-1]]) for m, each in enumerate((h, c))
        )
        dh_t, dc_t, steps = dh[k], dc[k], []
        for t in reversed(range(len(x))):
            dh_t = narrow(dh_t + dy[order][t, :, side : side + n])
            step, dc_t = map(
                narrow, _step_backward(dh_t, dc_t, c_before[t], *(each[k][order][t] for each in gates))
            )
            dh_t = narrow(step @ w_hh)
            steps.append(step)
        summed = np.stack(steps[::-1])
        rows = summed.reshape(-1, 4 * n)
        weights = [rows.T @ each.reshape(len(rows), -1) for each in (x[order], h_before)]
        results.append((dh_t, dc_t, [*weights, *[rows.sum(0)] * len(biases)]))
        below.append(narrow(summed @ w_ih)[order])
        if k == start:
            dy, below = functools.reduce(np.add, below), []
    first_h, first_c, dparams = zip(*results[::-1], strict=True)
    return _time_first(dy, batchFirst), np.stack(first_h), np.stack(first_c), [*itertools.chain(*dparams)]


class _Sequences(AroundTiles):
    """Each time step of each layer costs dozens of operations, so only the value checks send many."""

    def _around(self, typing: Typing, shape: Shape, choose: Any) -> Known:
        known = super()._around(typing, shape, choose)
        return known | {"t": min(known["t"], 2)}

    def _with_sides(self, typing: Typing, rows: int, columns: int, stream: Stream) -> Known:
        return super()._with_sides(typing, rows, columns, stream) | {"t": stream.pick((2, 5, 8, 17))}

    def _with_saved(self, operands: Operands, meanings: Known) -> Operands:
        """A gradient gets what its forward call would have saved."""
        given = dict(zip(self.shapes.operand_names, operands, strict=True))
        if "i" in given and all(each.size and each.dtype.kind == "f" for each in arrays_in(operands)):
            x = _time_first(given["input"].astype(np.float64), meanings["batchFirst"])
            hx, params = ([each.astype(np.float64) for each in given[name]] for name in ("hx", "params"))
            lists = _sequence(x, hx, params, meanings["directions"], "")[3:]
            for name, saved in zip(_SAVED, lists, strict=True):
                given[name] = tuple(each.astype(given[name][0].dtype) for each in saved)
        return tuple(given.values())


def _bidirection(c_name: str, packing: dict[str, Any], packed: dict[str, Any], **options: Any) -> Operator:
    """The forms: with biases and both directions, with biases, with both directions, and with neither."""

    def weights(shape: str, *forms: int) -> Operand:
        return _Weights(shape, dtype="x", optional=len(forms) < 4, left_out=lambda form: form not in forms)

    state = _finite(lambda bidirection, b, n: (1 + bidirection, b, n), "x", 2)

    @operator(
        c_name,
        x=_finite("|".join(["t b d"] * 4)),
        initH=state,
        initC=state,
        wIh=weights("4*n d", 0, 1, 2, 3),
        wHh=weights("4*n n", 0, 1, 2, 3),
        bIhOptional=weights("4*n", 0, 1),
        bHhOptional=weights("4*n", 0, 1),
        wIhReverseOptional=weights("4*n d", 0, 2),
        wHhReverseOptional=weights("4*n n", 0, 2),
        bIhReverseOptional=weights("4*n", 0),
        bHhReverseOptional=weights("4*n", 0),
        **packing,
        numLayers=[1],
        isbias=ByForm(True, True, False, False),
        batchFirst=[False],
        bidirection=ByForm(True, False, True, False),
        **packed,
        yOut=Operand(lambda t, b, n, bidirection: (t, b, (1 + bidirection) * n), dtype="x"),
        outputHOut=state,
        outputCOut=state,
        conditions=[
            Condition("the NULL weights do not fit isbias and bidirection", _has_its_weights, "isbias")
        ],
        examples=[((33, 2, 16), {"n": 32}), ((4, 65, 130), {"n": 128})],
        options=options,
        **_SEQUENCES,
    )
    def bidirection_lstm(
        x: Any, initH: Any, initC: Any, wIh: Any, wHh: Any, bIhOptional: Any, bHhOptional: Any,
        wIhReverseOptional: Any, wHhReverseOptional: Any, bIhReverseOptional: Any, bHhReverseOptional: Any,
    ) -> Any:  # fmt: skip
        reverse = (wIhReverseOptional, wHhReverseOptional, bIhReverseOptional, bHhReverseOptional)
        params = [each for each in (wIh, wHh, bIhOptional, bHhOptional, *reverse) if each is not None]
        return _sequence(x, (initH, initC), params, len(initH), x.dtype)[:3] if len(x) else None

    return sparing(bidirection_lstm, _Sequences)


def _has_its_weights(absent: set[str], isbias: bool, bidirection: bool) -> bool:
    unused = all(
        (name[0] == "b" and not isbias) or ("Reverse" in name and not bidirection) for name in absent
    )
    return unused and len(absent) == 8 - 2 * (1 + isbias) * (1 + bidirection)


RECORDS = [
    *(sparing(each, AroundTiles) for each in (lstm_cell, lstm_cell_backward)),
    *(sparing(each, _Sequences) for each in (lstm, lstm_backward)),
    _bidirection("BidirectionLSTM", {}, {}),
    _bidirection("BidirectionLSTMV2", {"batchSizeOptional": Null()}, {"packed": [False]}, shares_kernel=True),
]
