"""Quantization with a scale that the caller gives, and its inverse."""

from __future__ import annotations

from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import DTYPES, Array
from cases.declaring.attributes import AnyNumber, Axis, Limited
from cases.declaring.condition_texts import UNLISTED_FORM, UNLISTED_MIX
from cases.declaring.domains import Indices, Operand, Optional, Positive
from cases.declaring.dtype_tables import dtype_table
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.shorthands import Dtypes, not_empty, ones_like, without_result
from cases.declaring.sizes import Size
from cases.operators.norm_parts import EPS, affine
from cases.operators.quantization_parts import (
    FLOAT8_CODES,
    INT4_CODES,
    Choice,
    Divisors,
    DtypeCode,
    Offsets,
    Rounding,
    Scales,
    aligned,
    grouped_sizes,
    half_away,
    int8,
    leaves_rows_out,
    per_row,
    quantizer,
    row_groups,
    scaled,
    steps,
    twin,
    with_ties,
)
from cases.rules.expectation import Rule
from oracles.bounds import quantized
from oracles.bounds.activations import product

_X = "*a c *b"
_NEAREST = (np.rint, half_away)
"""Where a page says only "round" and torch has no such operator, a tie may go either way."""
_DIRECTED = {"floor": np.floor, "ceil": np.ceil, "trunc": np.trunc}
_INNER_AXIS = Choice(-2, uncovered=[*range(-7, -2), *range(1, 7)])
_HALF_CODES = (DTYPES["float16"].code, DTYPES["bfloat16"].code)


def _by_channel(values: Any, b: Shape) -> Any:
    return values if values is None else values.reshape(values.size, *[1] * len(b))


def _has_an_idle_axis(call: Call, target: object) -> bool:
    rank = len(call["x"].shape)
    return bool(call["scales"].size == 1 and not -rank <= call["axis"] < rank)


def _has_a_listed_mix(line: str, dtypes: Dtypes) -> bool:
    is_narrow = line != "950" and dtypes["zeroPoints"] == "bfloat16"
    return dtypes["x"] in (dtypes["scales"], "float32") and (not is_narrow or dtypes["x"] == "bfloat16")


@quantizer(
    "Quantize",
    x=with_ties(_X),
    scales=Divisors("c | 1"),
    zeroPoints=Offsets("c | 1", dtype=("int32", "int8", "uint8", "float32", "bfloat16"), optional=True),
    axis=Axis("c"),
    out=Operand(_X, dtype=("int8", "uint8", "int32")),
    conditions=[
        Condition(UNLISTED_MIX, _has_a_listed_mix),
        Rule("idle-axis", "axis is out of range, and is not used", _has_an_idle_axis, overrides=True),
    ],
)
def quantize(x: Any, scales: Any, zeroPoints: Any, b: Shape, dtypes: Dtypes) -> Any:
    return steps(scaled(x, _by_channel(scales, b)), _by_channel(zeroPoints, b), dtype=dtypes["out"])


def _ascend_quant(name: str, x: str, scale: str, *codes: int, **more: Any) -> Operator:
    @quantizer(
        name,
        *_NEAREST,
        x=with_ties(x),
        scale=Scales(scale, lambda sqrtMode: 0.5 if sqrtMode else 1, dtype="x"),
        offset=Offsets(scale, dtype="scale", optional=True),
        sqrtMode=[False, False, True],
        roundMode=Choice("round", "round", *_DIRECTED, uncovered=["hybrid"] if codes else []),
        dstType=DtypeCode("y", uncovered=(*INT4_CODES, *codes)),
        y=int8(x),
        defaults={"b": ()},
        **more,
    )
    def ascend_quant(
        nearest: Rounding, x: Any, scale: Any, offset: Any, sqrtMode: bool, roundMode: str, b: Shape
    ) -> Any:
        scale = _by_channel(scale, b)
        x = x * scale * scale if sqrtMode else x * scale
        return steps(x, _by_channel(offset, b), _DIRECTED.get(roundMode, nearest))

    return ascend_quant


ascend_quant = _ascend_quant(
    "AscendQuant", "*a c", "c | 1 | *ones c", along="c", sizes={"ones": ones_like("a")}
)
ascend_quant_v3 = _ascend_quant(
    "AscendQuantV3",
    _X,
    "c | 1 | *ones c *one | *ones 1 *one",
    *FLOAT8_CODES,
    axis=Axis("c"),
    sizes={"b": Size(ranks=range(2)), "ones": ones_like("a"), "one": ones_like("b")},
    conditions=[Condition(UNLISTED_FORM, lambda line, b: line != "INF" or not b)],
)


@quantizer(
    "GroupQuant",
    *_NEAREST,
    along="n",
    x=with_ties("*rows n"),
    scale=Scales("g n"),
    groupIndex=row_groups(),
    offset=Offsets("1 | ", dtype="scale", optional=True),
    dstType=DtypeCode("y", uncovered=INT4_CODES),
    y=int8("*rows n"),
    sizes=grouped_sizes(ranks=range(1, 2)),
    conditions=[Condition("there is no group", lambda g: g)],
)
def group_quant(nearest: Rounding, x: Any, scale: Any, groupIndex: Array, offset: Any, rows: Shape) -> Any:
    if leaves_rows_out(groupIndex, rows):
        return None
    return steps(x * per_row(scale, groupIndex, rows), offset, nearest)


def _ranks_differ(call: Call) -> bool:
    return len(call["selfRef"].shape) != len(call["updates"].shape)


def _quant_scatter(name: str, scales: str, **more: Any) -> Operator:
    """V2's page calls it Quantize followed by Scatter, and names roundMode as all that it adds."""
    table = dtype_table("updates | quantScales | quantZeroPoints", "float16 float32 int32", "bfloat16 " * 3)

    @quantizer(
        name,
        along="n",
        selfRef=int8("batch *a length n"),
        indices=Indices("b", below=lambda length, s: length - s),
        updates=with_ties("b *a s n"),
        quantScales=Divisors(scales),
        quantZeroPoints=Offsets(scales, optional=True),
        quantAxis=Choice(lambda a: [-1, len(a) + 2]),
        reduction=[1],
        sizes={
            "batch": Size(whole=True, affordable=300),
            "b": Size(at_most=lambda batch: batch, whole=True),
            "length": Size(promised_from=lambda: 2, whole=True, affordable=4099),
            "s": Size(at_most=lambda length: length - 1, whole=True),
            "n": Size(promised_from=lambda line, n: n if line == "950" else aligned(n, 32)),
        },
        conditions=[without_result("same-rank", "selfRef and updates differ in rank", _ranks_differ)],
        options={"mixes": lambda line: table},
        **more,
    )
    def quant_scatter(
        selfRef: Array, indices: Array, updates: Any, quantScales: Any, quantZeroPoints: Any, b: int, s: int
    ) -> Any:
        out, rows = updates.lifted(selfRef).copy(), steps(scaled(updates, quantScales), quantZeroPoints)
        out[np.arange(b)[:, None], ..., indices[:, None] + np.arange(s), :] = np.moveaxis(rows, -2, 1)
        return out

    return quant_scatter


def _fake_quant(name: str, x: str, scale: str, **more: Any) -> Operator:
    @quantizer(
        name,
        self=with_ties(x),
        scale=Divisors(scale),
        zeroPoint=Offsets(scale),
        quantMin=AnyNumber(-128, -128, 0, -32),
        quantMax=AnyNumber(127, 127, 255, 31),
        out=Operand(x, dtype="self"),
        mask=x,
        defaults={"b": (), "fakeQuantEnabled": 1.0},
        conditions=[
            Condition(
                "quantMin is above quantMax", lambda quantMin, quantMax: quantMin <= quantMax, "quantMin"
            )
        ],
        **more,
    )
    def fake_quant(
        self: Any,
        scale: Any,
        zeroPoint: Array,
        fakeQuantEnabled: float,
        quantMin: int,
        quantMax: int,
        b: Shape,
    ) -> Any:
        if fakeQuantEnabled < 1:
            return self, np.ones(self.shape, np.bool_)
        # Here the zero point is added after the rounding, so it only moves the limits.
        low, high = (float(end) - _by_channel(zeroPoint, b) for end in (quantMin, quantMax))
        scale = _by_channel(scale, b)
        whole = quantized(scaled(self, scale), low - 1, high + 1)
        return np.clip(whole, low, high) * scale, (whole > low - 0.5) & (whole < high + 0.5)

    return fake_quant


def _are_in_range(dtypes: Dtypes, inputZeroPoint: complex, outputZeroPoint: complex) -> bool:
    limits = np.iinfo(dtypes["input"] if DTYPES[dtypes["input"]].kind == "integer" else "int64")
    return all(limits.min <= each.real <= limits.max for each in (inputZeroPoint, outputZeroPoint))


_ZERO_POINT = Limited(3, 0, 8, 100, beyond=[-129, -128, -1, 127, 128, 255, 256])


@quantizer(
    "QuantizedBatchNorm",
    along="w",
    input="n c h w",
    mean="c",
    var=Positive("c"),
    inputScale=AnyNumber(0.5, 0.1, 0.02),
    inputZeroPoint=_ZERO_POINT,
    outputScale=AnyNumber(0.05, 0.25, 1.3),
    outputZeroPoint=_ZERO_POINT,
    weight=Optional("c"),
    bias=Optional("c"),
    epsilon=EPS,
    output=Operand("n c h w", dtype="input"),
    conditions=[Condition("a zero point does not fit the input's dtype", _are_in_range, "inputZeroPoint")],
)
def quantized_batch_norm(
    input: Array,
    mean: Any,
    var: Any,
    inputScale: float,
    inputZeroPoint: int,
    outputScale: float,
    outputZeroPoint: int,
    weight: Any,
    bias: Any,
    epsilon: float,
) -> Any:
    x = (mean.lifted(np.moveaxis(input, 1, -1)) - inputZeroPoint) * inputScale
    y = affine((x - mean) / np.sqrt(var + epsilon), weight, bias)
    return np.moveaxis(steps(y / outputScale, outputZeroPoint, dtype=input.dtype.name), -1, 1)


@quantizer(
    "AscendAntiQuant",
    along="n",
    x=int8("*rows n"),
    scale="n | 1",
    offset=Optional("n | 1", dtype="scale"),
    dstType=DtypeCode("y", *_HALF_CODES),
    sqrtMode=[False, True],
    y="*rows n",
    conditions=[not_empty("n")],
)
def ascend_anti_quant(x: Array, scale: Any, offset: Any, sqrtMode: bool) -> Any:
    return product(affine(scale.lifted(x), None, offset), *[scale] * (1 + sqrtMode))


@quantizer(
    "DequantBias",
    along="n",
    x="m n",
    weightScale="n",
    activateScale=Optional("m"),
    bias=Optional("n"),
    outputDtype=DtypeCode("out", *_HALF_CODES),
    out="m n",
    sizes={"m": Size(promised=25_000)},
    conditions=[not_empty("m n")],
    options={"mixes": lambda line: dtype_table("weightScale | out", "float32 float16", "bfloat16 bfloat16")},
)
def dequant_bias(x: Array, weightScale: Any, activateScale: Any, bias: Any) -> Any:
    """The page adds the bias before the scales, or after them. An integer bias has the unit of x."""
    before, after = (bias, None) if isinstance(bias, np.ndarray) else (None, bias)
    factors = [] if activateScale is None else [activateScale[:, None]]
    return affine(product(affine(weightScale.lifted(x), None, before), weightScale, *factors), None, after)


RECORDS = [
    *(quantize, twin(ascend_quant), ascend_quant_v3, group_quant, quantized_batch_norm),
    _quant_scatter("InplaceQuantScatter", "1 1 n", axis=[-2]),
    twin(_quant_scatter("InplaceQuantScatterV2", "n | 1 1 n", axis=_INNER_AXIS, roundMode=["rint"])),
    _fake_quant("FakeQuantPerChannelAffineCachemask", _X, "c", axis=Axis("c")),
    _fake_quant("FakeQuantPerTensorAffineCachemask", "*a", "1", fakeQuantEnabled=[1.0, 1.0, 2.0, 0.0, 0.5]),
    *(ascend_anti_quant, dequant_bias),
]
