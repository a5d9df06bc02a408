"""The norms that take their statistics over the last axes."""

from __future__ import annotations

import functools
import math
from dataclasses import replace
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.declaring.attributes import Limited, SizesOf
from cases.declaring.condition_texts import UNLISTED_MIX
from cases.declaring.domains import Operand, Optional
from cases.declaring.named_shapes import Condition
from cases.declaring.record import operator
from cases.declaring.shorthands import Dtypes, not_empty, ones_like, without_result
from cases.declaring.sizes import Size
from cases.operators.norm_parts import (
    EPS,
    EXPANDED,
    OUTPUT_MASK,
    affine,
    average,
    input_gradient,
    last_axes,
    masked,
    norm,
    normalised,
    one_block,
    saved_statistics,
    typed_as,
    weight_gradient,
)
from oracles.bounds import Arithmetic, Value, rounded, stored
from oracles.formats import FLOAT16, FORMATS

_X, _KEPT = "*rows *n", "*rows *ones"
_ONES = ones_like("n")
_SOME = Size(ranks=range(1, 9))
_ALPHA = [0.3, 1.0, 2.0, 0.5, -1.5]
ROUNDS_THE_SUM = (False, True)
"""The pages call the sum x, and give x the dtype of an output. So a kernel may go on with either."""
HIGH_PRECISION, HIGH_PERFORMANCE, KEEP_FLOAT16 = range(3)
_ARITHMETIC = {
    HIGH_PERFORMANCE: Arithmetic(intermediates=FLOAT16, mean_of_squares=True),
    KEEP_FLOAT16: Arithmetic(FLOAT16, FLOAT16, mean_of_squares=True),
}


def _one_for_each_row(rows: Shape, n: Shape) -> Shape:
    return (*rows, *[1] * len(n))


def _blocks(name: str) -> dict[str, Size]:
    return {"n": replace(_SOME, promised_from=one_block(name))}


def as_output(x: Any, dtype: str) -> Any:
    return rounded(x, FORMATS[dtype]) if isinstance(x, Value) and dtype in FORMATS else x


def _where_written(statistic: Any, line: str) -> Any:
    """The pages of the fused norms say that Atlas inference leaves it void."""
    return None if line == "INF" else statistic


def _leading(x: Any, n: Shape) -> Shape:
    return tuple(range(x.ndim - len(n)))


def _gradients(expanded: bool, g: Any, x: Any, mean: Any, rstd: Any, weight: Any, n: Shape) -> Any:
    dx = input_gradient(expanded, affine(g, weight), x, mean, rstd, last_axes(n))
    return dx, weight_gradient(expanded, g, x, mean, rstd, _leading(x, n)), g.sum(_leading(x, n))


# LayerNorm

_LAYER_NORM: dict[str, Any] = {
    "along": "n",
    "input": _X,
    "normalizedShape": SizesOf("n"),
    "weightOptional": Optional("*n", dtype=("input", "float32")),
    "biasOptional": Optional("*n", dtype="weightOptional"),
    "eps": EPS,
    "out": typed_as("input"),
    "meanOutOptional": Optional(_one_for_each_row, dtype="input"),
    "rstdOutOptional": Optional(_one_for_each_row, dtype="input"),
}


def layer_normalised(input: Any, n: Shape, weightOptional: Any, biasOptional: Any, eps: float) -> Any:
    out, mean, rstd = normalised(input, last_axes(n), eps)
    return affine(out, weightOptional, biasOptional), mean, rstd


layer_norm = operator("LayerNorm", family="norm", **_LAYER_NORM)(layer_normalised)
fast_layer_norm = norm("FastLayerNorm", **_LAYER_NORM)(layer_normalised)


def _may_keep_float16(implMode: int, dtypes: Dtypes, absent: set[str]) -> bool:
    present = {"input", "weightOptional", "biasOptional"} - absent
    return implMode != KEEP_FLOAT16 or {dtypes[name] for name in present} == {"float16"}


@norm(
    "LayerNormWithImplMode",
    **_LAYER_NORM,
    implMode=[HIGH_PRECISION, HIGH_PRECISION, HIGH_PRECISION, HIGH_PERFORMANCE, KEEP_FLOAT16],
    conditions=[Condition("implMode is 2, and an input is not float16", _may_keep_float16, about="implMode")],
)
def layer_norm_with_impl_mode(
    input: Any, n: Shape, weightOptional: Any, biasOptional: Any, eps: float, implMode: int
) -> Any:
    def in_mode(x: Any) -> Any:
        if implMode == HIGH_PRECISION or not isinstance(x, Value):
            return x
        return replace(stored(x, FLOAT16), arithmetic=_ARITHMETIC[implMode], grain=None)

    return layer_normalised(in_mode(input), n, in_mode(weightOptional), in_mode(biasOptional), eps)


def _miscounted(call: Call) -> bool:
    """The pages give a status only to statistics that have too many or too few elements."""
    shape = call["input"].shape
    rows = math.prod(shape[: max(len(shape) - len(call["normalizedShape"]), 0)])
    return {call["mean"].size, call["rstd"].size} != {rows}


_COUNTS = without_result("counts", "mean or rstd has the wrong number of elements", _miscounted)


def _of_input(k: int, shape: str, dtype: str | tuple[str, ...]) -> Operand:
    return Operand(shape, dtype=dtype, saved=lambda input, n: saved_statistics(input, last_axes(n))[k])


@norm(
    "LayerNormBackward",
    *EXPANDED,
    regrouped=True,
    along="n",
    gradOut=_X,
    input=typed_as("gradOut"),
    normalizedShape=SizesOf("n"),
    mean=_of_input(0, _KEPT, ("input", "float32")),
    rstd=_of_input(2, _KEPT, "mean"),
    weightOptional=Optional("*n", dtype=("input", "float32")),
    biasOptional=Optional("*n", dtype="weightOptional"),
    outputMask=OUTPUT_MASK,
    gradInputOut=masked(0, _X, "input"),
    gradWeightOut=masked(1, "*n", "weightOptional"),
    gradBiasOut=masked(2, "*n", "weightOptional"),
    sizes={"ones": _ONES},
    conditions=[_COUNTS],
)
def layer_norm_backward(
    expanded: bool, gradOut: Any, input: Any, mean: Any, rstd: Any, weightOptional: Any, n: Shape
) -> Any:
    return _gradients(expanded, gradOut, input, mean, rstd, weightOptional, n)


# AdaLayerNorm. Its scale and its shift may each keep the axis of the sequence.

_SEQUENCES, _SCALE, _SHIFT = "*b s *n", "*b 1 *n | *b *n", "*b 1 *n | *b *n | *b *n | *b 1 *n"
_ONE_AXIS = {"n": Size(ranks=range(1, 2))}


def _per_sequence(values: Any, x: Any) -> Any:
    return values.reshape(*x.shape[:-2], 1, x.shape[-1])


def ada_normalised(
    x: Any, scale: Any, shift: Any, weightOptional: Any, biasOptional: Any, epsilon: float
) -> Any:
    out, mean, rstd = layer_normalised(x, x.shape[-1:], weightOptional, biasOptional, epsilon)
    return out * (1 + _per_sequence(scale, x)) + _per_sequence(shift, x), mean, rstd


def _ada(name: str, weights: str | tuple[str, ...], **outputs: Any) -> Any:
    return norm(
        name,
        along="n",
        x=_SEQUENCES,
        scale=Operand(_SCALE, dtype="x"),
        shift=Operand(_SHIFT, dtype="x"),
        weightOptional=Optional("*n", dtype=weights),
        biasOptional=Optional("*n", dtype="weightOptional"),
        epsilon=EPS,
        out=Operand(_SEQUENCES, dtype="x"),
        sizes=_ONE_AXIS,
        **outputs,
    )


ada_layer_norm = _ada("AdaLayerNorm", "x")(
    functools.wraps(ada_normalised)(lambda *arguments: ada_normalised(*arguments)[0])
)
ada_layer_norm_v2 = _ada(
    "AdaLayerNormV2",
    ("x", "float32"),
    meanOutOptional=Optional("*b s 1", dtype="x"),
    rstdOutOptional=Optional("*b s 1", dtype="x"),
)(ada_normalised)


@norm(
    "AdaLayerNormBackward",
    *EXPANDED,
    regrouped=True,
    along="n",
    gradOut=_SEQUENCES,
    input=Operand(_SEQUENCES, dtype="gradOut"),
    normalizedShape=SizesOf("n"),
    rstd=_of_input(2, "*b s 1", "gradOut"),
    mean=_of_input(0, "*b s 1", "gradOut"),
    scale=Operand(_SCALE, dtype="gradOut"),
    shift=Operand(_SHIFT, dtype="gradOut"),
    weightOptional=Optional("*n", dtype=("gradOut", "float32")),
    biasOptional=Optional("*n", dtype="weightOptional"),
    gradInputOut=Optional(_SEQUENCES, dtype="gradOut"),
    gradScaleOut=Optional(_SCALE, dtype="gradOut"),
    gradShiftOut=Optional(_SHIFT, dtype="gradOut"),
    gradWeightOut=Optional("*n", dtype="weightOptional"),
    gradBiasOut=Optional("*n", dtype="weightOptional"),
    sizes=_ONE_AXIS,
    conditions=[_COUNTS],
)
def ada_layer_norm_backward(
    expanded: bool,
    gradOut: Any,
    input: Any,
    rstd: Any,
    mean: Any,
    scale: Any,
    weightOptional: Any,
    biasOptional: Any,
    n: Shape,
) -> Any:
    g = gradOut * (1 + _per_sequence(scale, input))
    dx, dweight, dbias = _gradients(expanded, g, input, mean, rstd, weightOptional, n)
    dscale = (gradOut * affine((input - mean) * rstd, weightOptional, biasOptional)).sum(-2)
    return dx, dscale, gradOut.sum(-2), dweight, dbias


# The norms of a sum


def _has_a_listed_mix(dtypes: Dtypes) -> bool:
    pair = {dtypes["x1"], dtypes["x2"]}
    result = dtypes["x1"] if len(pair) == 1 else "float32"
    others = {dtypes[name] for name in ("biasOptional", "yOut", "xOut") if dtypes.get(name)}
    return result in pair and others <= {result} and dtypes["gamma"] in (result, "float32")


@norm(
    "AddLayerNorm",
    *ROUNDS_THE_SUM,
    keeps_infinity=True,
    along="n",
    x1=_X,
    x2=_X,
    gamma="*n",
    beta=Operand("*n", dtype="gamma"),
    biasOptional=Optional(f"*n | {_X}"),
    epsilon=EPS,
    additionalOutput=[True, True, False],
    yOut=_X,
    meanOut=_one_for_each_row,
    rstdOut=_one_for_each_row,
    xOut=typed_as("yOut"),
    sizes=_blocks("x1"),
    conditions=[
        Condition(UNLISTED_MIX, _has_a_listed_mix),
        not_empty("rows n"),
    ],
)
def add_layer_norm(
    rounds: bool,
    x1: Any,
    x2: Any,
    gamma: Any,
    beta: Any,
    biasOptional: Any,
    epsilon: float,
    additionalOutput: bool,
    n: Shape,
    dtypes: Dtypes,
    line: str,
) -> Any:
    x = affine(x1 + x2, None, biasOptional)
    y, mean, rstd = layer_normalised(as_output(x, dtypes["xOut"]) if rounds else x, n, gamma, beta, epsilon)
    return y, _where_written(mean, line), _where_written(rstd, line), x if additionalOutput else None


def _of_the_sum(k: int) -> Operand:
    return Operand(_KEPT, saved=lambda x1, x2, n: saved_statistics(x1 + x2, last_axes(n))[k])


@norm(
    "AddLayerNormGrad",
    *EXPANDED,
    regrouped=True,
    along="n",
    dy=_X,
    x1=typed_as("dy"),
    x2=typed_as("dy"),
    rstd=_of_the_sum(2),
    mean=_of_the_sum(0),
    gamma=Operand("*n", dtype="dy"),
    dsumOptional=Optional(typed_as("dy")),
    dxOut=typed_as("dy"),
    dgammaOut="*n",
    dbetaOut="*n",
    sizes={"n": _SOME, "ones": _ONES},
)
def add_layer_norm_grad(
    expanded: bool, dy: Any, x1: Any, x2: Any, rstd: Any, mean: Any, gamma: Any, dsumOptional: Any
) -> Any:
    dx, dgamma, dbeta = _gradients(expanded, dy, x1 + x2, mean, rstd, gamma, gamma.shape)
    return affine(dx, None, dsumOptional), dgamma, dbeta


_WITH_ROWS = {"rows": _SOME, "n": _SOME}


@norm(
    "DeepNorm",
    keeps_infinity=True,
    along="n",
    x=_X,
    gx=typed_as("x"),
    beta=Operand("*n", dtype="x"),
    gamma=Operand("*n", dtype="x"),
    alpha=_ALPHA,
    epsilon=EPS,
    meanOut=_one_for_each_row,
    rstdOut=_one_for_each_row,
    yOut=typed_as("x"),
    sizes=_WITH_ROWS,
)
def deep_norm(x: Any, gx: Any, beta: Any, gamma: Any, alpha: float, epsilon: float, n: Shape) -> Any:
    y, mean, rstd = layer_normalised(alpha * x + gx, n, gamma, beta, epsilon)
    return mean, rstd, y


def _of_the_residual(k: int) -> Operand:
    return Operand(_KEPT, saved=lambda x, gx, alpha, n: saved_statistics(alpha * x + gx, last_axes(n))[k])


@norm(
    "DeepNormGrad",
    *EXPANDED,
    regrouped=True,
    along="n",
    dy=_X,
    x=typed_as("dy"),
    gx=typed_as("dy"),
    gamma=Operand("*n", dtype="dy"),
    mean=_of_the_residual(0),
    rstd=_of_the_residual(2),
    alpha=_ALPHA,
    dxOut=typed_as("dy"),
    dgxOut=typed_as("dy"),
    dbetaOut="*n",
    dgammaOut="*n",
    sizes=_WITH_ROWS | {"ones": _ONES},
)
def deep_norm_grad(
    expanded: bool, dy: Any, x: Any, gx: Any, gamma: Any, mean: Any, rstd: Any, alpha: float
) -> Any:
    dgx, dgamma, dbeta = _gradients(expanded, dy, alpha * x + gx, mean, rstd, gamma, gamma.shape)
    return alpha * dgx, dgx, dbeta, dgamma


# RmsNorm


def rms_normalised(x: Any, gamma: Any, epsilon: float, n: Shape) -> Any:
    rstd = 1 / np.sqrt(average(x * x, last_axes(n)) + epsilon)
    return x * rstd * gamma, rstd if x.size else None


def _rms(name: str, weights: str | tuple[str, ...], **more: Any) -> Any:
    tensors: dict[str, Any] = {
        "x": _X,
        "gamma": Operand("*n", dtype=weights),
        "epsilon": EPS,
        "yOut": typed_as("x"),
    }
    return norm(name, keeps_infinity=True, along="n", **tensors, rstdOut=_one_for_each_row, **more)


rms_norm = _rms(
    "RmsNorm",
    ("x", "float32"),
    sizes=_blocks("x"),
    conditions=[
        not_empty("n"),
        Condition(UNLISTED_MIX, lambda line, dtypes: line != "INF" or dtypes["x"] == dtypes["gamma"]),
    ],
)(rms_normalised)
gemma_rms_norm = _rms("GemmaRmsNorm", "x", sizes={"n": _SOME})(
    lambda x, gamma, epsilon, n: rms_normalised(x, 1 + gamma, epsilon, n)
)


def saved_rms(x: Any, n: Shape) -> Any:
    """A row and its negative have the mean 0, so their rstd is that of the row's squares."""
    return saved_statistics(np.stack([x.real, -1.0 * x.real], -1), last_axes((*n, 2)))[2]


def rms_gradients(expanded: bool, dy: Any, x: Any, rstd: Any, gamma: Any) -> Any:
    n = gamma.shape
    g, rstd, axes = dy * gamma, rstd.reshape(_one_for_each_row(x.shape[: -len(n)], n)), last_axes(n)
    unit = x * rstd
    along_x = x * (average(g * x, axes) * rstd**3) if expanded else unit * average(g * unit, axes) * rstd
    return g * rstd - along_x, (dy * unit).sum(_leading(x, n))


rms_norm_grad = norm(
    "RmsNormGrad",
    *EXPANDED,
    regrouped=True,
    along="n",
    dy=_X,
    x=typed_as("dy"),
    # The page gives rstd only the leading axes, but RmsNorm returns it with the others too.
    rstd=Operand(f"*rows | {_KEPT}", saved=saved_rms),
    gamma=Operand("*n", dtype=("dy", "float32")),
    dxOut=typed_as("dy"),
    dgammaOut="*n",
    sizes=_WITH_ROWS | _blocks("dy") | {"ones": _ONES},
    conditions=[
        Condition(UNLISTED_MIX, lambda line, dtypes: line != "INF" or dtypes["dy"] == dtypes["gamma"])
    ],
)(rms_gradients)


def _add_rms(name: str, outputs: tuple[str, ...], gamma: str = "*n", **more: Any) -> Any:
    """`outputs` gives the order of the results. `wide` is y after its rounding."""
    inputs: dict[str, Any] = {"x1": _X, "x2": typed_as("x1"), "gamma": Operand(gamma, dtype="x1")}
    epsilon = Limited(*EPS, legal=lambda value: value >= 0, beyond=[-1e-6])

    @norm(name, *ROUNDS_THE_SUM, keeps_infinity=True, along="n", **inputs, epsilon=epsilon, **more)
    def add_rms_norm(
        rounds: bool, x1: Any, x2: Any, gamma: Any, epsilon: float, n: Shape, dtypes: Dtypes, line: str
    ) -> Any:
        x, dtype = x1 + x2, dtypes["x1"]
        y, rstd = rms_normalised(as_output(x, dtype) if rounds else x, gamma.reshape(n), epsilon, n)
        results = {"x": x, "y": y, "rstd": _where_written(rstd, line)}
        return tuple(as_output(y, dtype) if each == "wide" else results[each] for each in outputs)

    return add_rms_norm


def _has_only_rstd(call: Call) -> bool:
    return call.args["rstdOut"] is not None and call.args["xOut"] is None


# A gamma of shape [1, n] chooses the form without rstd, in which x may be NULL too.
add_rms_norm = _add_rms(
    "AddRmsNorm",
    ("y", "rstd", "x"),
    gamma="*n | 1 *n",
    yOut=typed_as("x1"),
    rstdOut=Optional(_one_for_each_row, wanted=lambda form: not form),
    xOut=Optional(typed_as("x1")),
    sizes={"n": _SOME},
    conditions=[
        Condition("gamma has too many axes", lambda form, n: not form or len(n) == 1, about="gamma"),
        Condition(UNLISTED_MIX, lambda form, dtypes: not form or dtypes["x1"] != "float32"),
        without_result("only-rstd", "xOut is NULL, and rstdOut is not", _has_only_rstd),
    ],
)
inplace_add_rms_norm = _add_rms(
    "InplaceAddRmsNorm", ("y", "x", "rstd"), rstdOut=_one_for_each_row, sizes={"n": _SOME}
)
add_rms_norm_cast = _add_rms(
    "AddRmsNormCast",
    ("wide", "y", "rstd", "x"),
    y1Out=_X,
    y2Out=typed_as("x1"),
    rstdOut=_one_for_each_row,
    xOut=typed_as("x1"),
    sizes={"n": _SOME},
)

RECORDS = [
    *(layer_norm, fast_layer_norm, layer_norm_with_impl_mode, layer_norm_backward),
    *(ada_layer_norm, ada_layer_norm_v2, ada_layer_norm_backward),
    *(add_layer_norm, add_layer_norm_grad, deep_norm, deep_norm_grad),
    *(rms_norm, gemma_rms_norm, rms_norm_grad, add_rms_norm, inplace_add_rms_norm, add_rms_norm_cast),
]
