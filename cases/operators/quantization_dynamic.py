"""Quantization with a scale that follows from the data."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cases.abi.call import Shape
from cases.abi.dtypes import Array
from cases.declaring.attributes import AnyNumber, ByForm, Null
from cases.declaring.condition_texts import UNLISTED_FORM
from cases.declaring.domains import Operand, Optional
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.shorthands import Dtypes, exactly
from cases.declaring.sizes import Size
from cases.operators.norm_parts import affine
from cases.operators.quantization_parts import (
    FEW_GROUPS,
    FLOAT8_CODES,
    INT4_CODES,
    Choice,
    DtypeCode,
    aligned,
    dynamic,
    grouped_sizes,
    half_away,
    int8,
    leaves_rows_out,
    per_row,
    quantizer,
    row_groups,
    steps,
    twin,
)

_GROUPED = 1
_MODES = ("pertoken", "pertoken", "pertensor", "perchannel")
_OLDER_LINES = ("INF", "TRN")
_ROUNDINGS: dict[str | None, Any] = {"rint": np.rint, None: np.rint, "round": half_away, "floor": np.floor}


def _smoothing(form: int, line: str) -> bool | None:
    return True if line in _OLDER_LINES else False if form == _GROUPED else None


def _has_its_groups(form: int, absent: set[str]) -> bool:
    return not absent if form == _GROUPED else "groupIndex" in absent


def _scale_shape(quantMode: str, rows: Shape, n: int) -> Shape:
    return {"pertoken": rows, "pertensor": (1,), "perchannel": (*rows[:-1], n)}[quantMode]


def _dynamic_quant(name: str, smooth: str, **more: Any) -> Operator:
    is_grouped = "g" in smooth
    sizes = grouped_sizes(ranks=range(1, 8)) if is_grouped else {"rows": Size(ranks=range(1, 8))}
    sizes["n"] = Size(promised_from=lambda line, n: aligned(n, 32) if line in _OLDER_LINES else n)
    if "m" in smooth:
        sizes["m"] = exactly(lambda rows: rows[-1])
    conditions = [
        Condition(UNLISTED_FORM, lambda line, absent: line not in _OLDER_LINES or "smoothScales" in absent)
    ]
    if is_grouped:
        more["groupIndex"] = row_groups(optional=True, left_out=lambda form: form != _GROUPED)
        conditions += [FEW_GROUPS, Condition(UNLISTED_FORM, _has_its_groups, about="groupIndex")]

    @quantizer(
        name,
        along="n",
        x="*rows n",
        smoothScales=Optional(smooth, dtype="x", left_out=_smoothing),
        dstType=DtypeCode("yOut", uncovered=(*INT4_CODES, *FLOAT8_CODES)),
        dstTypeMax=[0.0, 15.0],
        yOut=int8("*rows n"),
        scaleOut=_scale_shape,
        sizes=sizes,
        conditions=conditions,
        defaults={"quantMode": _MODES[0], "groupIndex": None},
        **more,
    )
    def dynamic_quant(
        x: Any, smoothScales: Any, groupIndex: Array | None, quantMode: str, rows: Shape, dtypes: Dtypes
    ) -> Any:
        if leaves_rows_out(groupIndex, rows) or not x.size:
            return None
        smooth = per_row(smoothScales, groupIndex, rows)
        x = affine(x, smooth[:, None] if quantMode == "perchannel" and smooth is not None else smooth)
        axes = {"pertoken": (-1,), "pertensor": tuple(range(x.ndim)), "perchannel": (-2,)}[quantMode]
        if not dtypes.get("offsetOut"):
            return dict(zip(("yOut", "scaleOut"), dynamic(x, axes), strict=True))
        largest = x.max(axes, keepdims=True)
        scale = (largest - x.min(axes, keepdims=True)) / 255
        offset = 127 - largest / scale
        return steps(x / scale, offset), scale, offset

    return dynamic_quant


dynamic_quant_v3 = _dynamic_quant(
    "DynamicQuantV3",
    "n | g n | n | m",
    isSymmetrical=[True, False],
    quantMode=ByForm(*_MODES),
    offsetOut=Optional(_scale_shape, wanted=lambda isSymmetrical: not isSymmetrical),
)


def _block_quant(name: str, *widths: int) -> Operator:
    @quantizer(
        name,
        along="n",
        x="*rows n",
        minScale=[0.0, 0.0, 50.0, 0.01],
        roundMode=Choice("rint", None, optional=True),
        dstType=DtypeCode("yOut"),
        rowBlockSize=[1],
        colBlockSize=widths,
        dstTypeMax=[0.0],
        yOut=int8("*rows n"),
        scaleOut=lambda rows, n, colBlockSize: (*rows, -(-n // colBlockSize)),
        conditions=[Condition("minScale is negative", lambda minScale: minScale >= 0)],
        options={"uncovered_lines": ("950",)},  # it has only narrow floats
    )
    def block_quant(x: Any, minScale: float, colBlockSize: int, rows: Shape, n: int) -> Any:
        if not x.size:
            return None
        padded = np.pad(x, [(0, 0)] * len(rows) + [(0, -n % colBlockSize)])
        scale = abs(padded).reshape(*rows, -1, colBlockSize).max(-1) / 127
        scale = np.minimum(scale, 1 / minScale if minScale else math.inf)
        return steps(x / scale[..., np.arange(n) // colBlockSize]), scale

    return block_quant


def _a_rotation_size(choose: Any, m: int, n: int) -> int:
    divisors = [k for k in range(16, 1025) if not n % k] or [16]
    return int(choose.pick([k for k in divisors if m * n * k <= 2**24] or divisors[:1]))


@quantizer(
    "RotateQuant",
    along="n",
    x="m n",
    rotation=Operand("k k", dtype="x"),
    alpha=Null(),
    axis=[-1, 1],
    roundMode=Choice(*_ROUNDINGS, optional=True),
    scaleAlg=[0],
    dstTypeMax=AnyNumber(0.0),
    trans=[False],
    yOut=int8("m n"),
    scaleOut="m",
    sizes={
        "m": Size(affordable=2**10),
        "n": Size(promised=16_000, promised_from=lambda n: max(aligned(n, 8), 128)),
        "k": Size(drawn=_a_rotation_size, follows=True, whole=True),
    },
    conditions=[
        Condition("the rotation does not divide a row", lambda n, k: k and not n % k, about="rotation"),
        Condition(UNLISTED_FORM, lambda k, dstTypeMax: 16 <= k <= 1024 and not dstTypeMax),
    ],
    options={"uncovered_lines": ("950",)},  # it has only narrow floats
)
def rotate_quant(x: Any, rotation: Any, roundMode: str | None, k: int) -> Any:
    return dynamic((x.reshape(x.size // k, k) @ rotation).reshape(x.shape), rounding=_ROUNDINGS[roundMode])


RECORDS = [
    _dynamic_quant("DynamicQuant", "n"),
    _dynamic_quant("DynamicQuantV2", "n | g n", offsetOut=Optional(_scale_shape)),
    *(dynamic_quant_v3, twin(dynamic_quant_v3, "DynamicQuantV4")),
    twin(_block_quant("DynamicBlockQuant", 128)),
    _block_quant("DynamicBlockQuantV2", 128, 128, 1),
    rotate_quant,
]
