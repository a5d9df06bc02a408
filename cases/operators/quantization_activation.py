"""An activation, and the quantization of its result."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cases.abi.call import Shape
from cases.abi.dtypes import Array
from cases.declaring.attributes import AnyNumber, ByForm, Null
from cases.declaring.condition_texts import UNLISTED_FORM
from cases.declaring.domains import Between, Operand, Optional
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.shorthands import Dtypes, not_empty
from cases.declaring.sizes import Size
from cases.operators.activation_gated import halves
from cases.operators.norm_parts import affine
from cases.operators.quantization_parts import (
    FEW_GROUPS,
    FLOAT8_CODES,
    Choice,
    DtypeCode,
    Offsets,
    Scales,
    aligned,
    dynamic,
    grouped_sizes,
    int8,
    leaves_rows_out,
    per_row,
    quantizer,
    required,
    row_groups,
    steps,
    twin,
)
from oracles.bounds import sigmoid
from oracles.bounds.activations import product
from oracles.elementwise.activations import gelu

_WITH_ROWS = range(1, 8)


def _is_whole_if_static(quantMode: str, absent: set[str]) -> bool:
    return quantMode != "static" or not absent


@quantizer(
    "GeluQuant",
    along="n",
    self=Between("*rows n"),
    inputScale=Scales(
        "n | n | 1 | 1",
        dtype=("self", "float32"),
        optional=True,
        left_out=lambda form: None if form % 2 else False,
    ),
    inputOffset=Offsets(
        "n | n | 1 | 1", dtype="inputScale", optional=True, left_out=lambda form: bool(form % 2)
    ),
    approximate=["none", "tanh"],
    quantMode=ByForm(*("static", "dynamic") * 2),
    roundMode=["rint"],
    dstType=DtypeCode("y", uncovered=FLOAT8_CODES),
    y=int8("*rows n"),
    outScale=Optional("*rows", wanted=lambda quantMode: quantMode == "dynamic"),
    conditions=[
        not_empty("rows n", about="self"),
        Condition(UNLISTED_FORM, lambda quantMode, rows: quantMode == "static" or rows, about="self"),
        Condition(UNLISTED_FORM, _is_whole_if_static),
        required("inputScaleOptional", lambda call: call["quantMode"] == "static"),
    ],
)
def gelu_quant(self: Any, inputScale: Any, inputOffset: Any, approximate: str, quantMode: str) -> Any:
    x = affine(gelu(self, approximate), inputScale)
    return dynamic(x) if quantMode == "dynamic" else (steps(x, inputOffset), None)


def _swiglu(x: Any, activateLeft: bool) -> Any:
    gated, other = halves(x, -1, activateLeft)
    return product(gated, sigmoid(gated), other)


def _ends(groups: Array | None, is_cumulative: bool) -> Array | None:
    return groups if groups is None or is_cumulative else np.cumsum(groups)


def _swi_glu_quant(name: str, needs_groups: bool, **more: Any) -> Operator:
    table = "g h | g h | g"

    @quantizer(
        name,
        along="h",
        x=Between("*rows 2*h"),
        smoothScales=Scales(table),
        offsets=Offsets(table, optional=True, left_out=lambda form: not form),
        groupIndex=row_groups(optional=not needs_groups, cumulative=lambda groupListType: not groupListType),
        activateLeft=[True, False],
        quantMode=ByForm("dynamic", "static", "static"),
        yOut=int8("*rows h"),
        scaleOut=Operand("*rows", is_scratch=lambda quantMode: quantMode == "static"),
        sizes=grouped_sizes(ranks=_WITH_ROWS) | {"h": Size(promised=4096)},
        defaults={"groupListType": 0},
        conditions=[
            FEW_GROUPS,
            Condition(UNLISTED_FORM, lambda g, absent: g == 1 or "groupIndex" not in absent),
            not_empty("rows h"),
            Condition(UNLISTED_FORM, lambda form, absent: not form or "offsets" not in absent),
        ],
        **more,
    )
    def swi_glu_quant(
        x: Any,
        smoothScales: Any,
        offsets: Any,
        groupIndex: Array | None,
        activateLeft: bool,
        quantMode: str,
        groupListType: int,
        rows: Shape,
    ) -> Any:
        ends = np.array([math.prod(rows)]) if groupIndex is None else _ends(groupIndex, not groupListType)
        if leaves_rows_out(ends, rows) or not x.size:
            return None
        y = _swiglu(x, activateLeft) * per_row(smoothScales, ends, rows)
        if quantMode == "static":
            return steps(y, per_row(offsets, ends, rows)), None
        scale = 127 / abs(y).max(-1, keepdims=True)  # the reciprocal of the other operators' scale
        return steps(y * scale), scale

    return swi_glu_quant


def _is_not_quantized(dtypes: Dtypes) -> bool:
    return dtypes["x"] != "int32"


def _has_its_scales(dtypes: Dtypes, absent: set[str]) -> bool:
    return len(absent & {"weightScale", "activationScale"}) == 2 * _is_not_quantized(dtypes)


def _dequant_swiglu_quant(name: str, h: Size, is_listed: Any, *conditions: Any, **more: Any) -> Operator:
    """Only torch_npu's manual defines the steps. It does not define a bias, or the static mode."""

    @quantizer(
        name,
        along="h",
        x=Between("*rows 2*h"),
        weightScale=Optional(Between("g 2*h | 2*h | 2*h"), left_out=_is_not_quantized),
        activationScale=Optional(Between("*rows | *rows | *rows 1"), left_out=_is_not_quantized),
        bias=Null(),
        quantScale=Optional(Between("g h | h | h"), dtype="float32"),
        quantOffset=Null(),
        groupIndex=row_groups(optional=True, cumulative=lambda: False, left_out=lambda form: bool(form)),
        activateLeft=[True, False],
        quantMode=Choice("dynamic", uncovered=["static", None], optional=True),
        yOut=int8("*rows h"),
        scaleOut="*rows",
        sizes=grouped_sizes(ranks=_WITH_ROWS) | {"h": h},
        defaults={"swigluMode": 0, "clampLimit": None, "gluAlpha": None, "gluBias": None},
        conditions=[
            Condition(UNLISTED_FORM, lambda form, absent: bool(form) == ("groupIndex" in absent), "form"),
            Condition(UNLISTED_FORM, is_listed),
            Condition(UNLISTED_FORM, _has_its_scales),
            *conditions,
        ],
        **more,
    )
    def dequant_swiglu_quant(
        x: Any,
        weightScale: Any,
        activationScale: Any,
        quantScale: Any,
        groupIndex: Array | None,
        activateLeft: bool,
        swigluMode: int,
        clampLimit: float,
        gluAlpha: float,
        gluBias: float,
        rows: Shape,
    ) -> Any:
        ends = _ends(groupIndex, False)
        if leaves_rows_out(ends, rows) or (isinstance(x, np.ndarray) and weightScale is None):
            return None
        x = affine(x, per_row(weightScale, ends, rows))
        x = x if activationScale is None else x * activationScale.reshape(*rows, 1)
        if swigluMode:
            gated, other = np.minimum(x[..., ::2], clampLimit), np.clip(x[..., 1::2], -clampLimit, clampLimit)
            y = product(gated, sigmoid(gated * gluAlpha), other + gluBias)
        else:
            y = _swiglu(x, activateLeft)
        return dynamic(affine(y, per_row(quantScale, ends, rows)))

    return dequant_swiglu_quant


def _is_listed_in_v1(line: str, form: int, absent: set[str]) -> bool:
    """On A2 there are no groups, and the scale of the activations keeps the last axis."""
    return form < 2 if line == "950" else form == 2 or absent >= {"groupIndex", "activationScale"}


def _unless_on_950(*values: float) -> AnyNumber:
    """There it must have its default, which comes first."""
    return AnyNumber(lambda line: values[:1] if line == "950" else values)


RECORDS = [
    gelu_quant,
    twin(_swi_glu_quant("SwiGluQuant", True)),
    _swi_glu_quant("SwiGluQuantV2", False, groupListType=[0, 1], dstType=DtypeCode("yOut", uncovered=[29])),
    # The page's limit on the memory of a call admits these.
    twin(_dequant_swiglu_quant("DequantSwigluQuant", Size(promised=1024), _is_listed_in_v1)),
    _dequant_swiglu_quant(
        "DequantSwigluQuantV2",
        Size(promised=3616, promised_from=lambda line, h: h if line == "950" else aligned(h, 64)),
        lambda line, form, swigluMode: form < 2 and not swigluMode if line == "950" else not form,
        Condition(UNLISTED_FORM, lambda swigluMode, activateLeft: activateLeft or not swigluMode),
        required("weightScaleOptional", lambda call: call["x"].dtype == "int32"),
        dstType=DtypeCode("yOut", uncovered=(*FLOAT8_CODES, 40, 41)),
        roundMode=Choice("rint", None, uncovered=["round", "floor", "ceil", "trunc"], optional=True),
        activateDim=Choice(-1, uncovered=[*range(-8, -1), *range(8)]),
        swigluMode=[0, 0, 1],
        clampLimit=_unless_on_950(7.0, 1.3),
        gluAlpha=_unless_on_950(1.702, 1.0),
        gluBias=_unless_on_950(1.0, -0.3),
    ),
]
