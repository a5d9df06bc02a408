"""Whole layers of a quantized model: a convolution, a linear layer, and the gradient of a gated one."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cases.abi.call import Shape
from cases.abi.dtypes import Array, convert
from cases.declaring.attributes import ByForm, ForEach, Limited, Null
from cases.declaring.condition_texts import LARGE_KERNEL, NOT_OFFERED, UNLISTED_FORM
from cases.declaring.domains import Between, Moderate, Operand, Optional
from cases.declaring.dtype_tables import dtype_table
from cases.declaring.named_shapes import Condition
from cases.declaring.record import operator
from cases.declaring.row_groups import RowGroups
from cases.declaring.sizes import Known, Size
from cases.declaring.sparing import ShortenedInputs, sparing
from cases.families.piecewise import times_swish_slope
from cases.inputs.randomness import Stream
from cases.operators.activation_gated import halves
from cases.operators.quantization_parts import Divisors, steps
from cases.operators.quantized_matmul_parts import QuantizedRows, Scales
from oracles.bounds import products, sigmoid
from oracles.bounds.activations import product
from oracles.bounds.narrowing import stored_at_any_scale

_HIDDEN_SIZES = (512, 768, 1024, 1536, 1792, 2048, 2560, 4096)
_CONVOLUTION_MODES = dtype_table(
    "input weight | scale | bias | output",
    "int8 float32 float32/float16 float16",
    "int8 float32 float32/bfloat16 bfloat16",
)


def _result(s: Shape, window: Shape, stride: Shape, padding: Shape, dilation: Shape) -> Shape:
    axes = zip(s, window, stride, padding, dilation, strict=True)
    return tuple((size + 2 * pad - gap * (taps - 1) - 1) // step + 1 for size, taps, step, pad, gap in axes)


@operator(
    "QuantConvolution",
    family="quantization",
    along="k s window",
    rows=QuantizedRows(),
    input="n k *s",
    weight="f k *window",
    bias=Between("f", -4096, 4096),
    scale=Scales("f", (-12, -4)),
    stride=ForEach("s", (1, 2, 1, 3)),
    padding=ForEach("s", (0, 1, 0, 2)),
    dilation=ForEach("s", (1, 1, 2, 3)),
    transposed=[False],
    groups=[1],
    offsetx=[0],
    output=lambda n, f, result: (n, f, *result),
    offset=Null(),
    outputPadding=Null(),
    roundMode=Null(),
    sizes={
        **dict.fromkeys("nkf", Size(promised=999_999)),
        "s": Size(ranks=range(3, 4), promised=999_999, affordable=70001, usual=(7, 14, 28)),
        "window": Size(like="s", promised=255, affordable=27, usual=(1, 3, 3)),
    },
    derived={"result": _result},
    conditions=[
        Condition(LARGE_KERNEL, lambda result: min(result) > 0, "padding"),
        Condition(
            "a stride, pad or dilation is above the page's limit",
            lambda stride, padding, dilation: max(stride) < 64 and max(*padding, *dilation) < 256,
        ),
    ],
    examples=[((1, 3, 2, 5, 7), {}), ((2, 33, 3, 4, 4), {"f": 17}), ((1, 64, 2, 14, 14), {"f": 32})],
    # The page has no constraints for Ascend 950, whose source takes other dtypes and ranks.
    options={"modes": lambda target: _CONVOLUTION_MODES, "uncovered_lines": ("950",)},
)
def quant_convolution(
    input: Array,
    weight: Array,
    bias: Any,
    scale: Any,
    stride: Shape,
    padding: Shape,
    dilation: Shape,
    result: Shape,
) -> Any:
    sums = products.convolution(
        scale.lifted(input), scale.lifted(weight), stride, padding, dilation, 1, False, result
    )
    return sums * scale.reshape(-1, 1, 1, 1) + bias.reshape(-1, 1, 1, 1)


@operator(
    "QuantMatmulDequant",
    family="quantization",
    along="k",
    rows=QuantizedRows(),
    x=Between("m 16*k", -256, 256),
    weight=Operand("16*n 16*k", dtype="int8"),
    weightScale=Scales("16*n", (-12, -4), dtype="float32"),
    biasOptional=Null(),
    xScaleOptional=Optional(
        Divisors("m | 1"), dtype="float32", left_out=lambda form: False if form else None
    ),
    xOffsetOptional=Null(),
    smoothScaleOptional=Optional(Between("16*k", 0.25, 4), dtype="x"),
    xQuantMode=ByForm("pertoken", "pertensor"),
    transposeWeight=[True],
    out=Operand("m 16*n", dtype="x"),
    sizes={"k": Size(affordable=260), "n": Size(affordable=67), "m": Size(affordable=1031)},
    conditions=[
        Condition(
            UNLISTED_FORM, lambda form, absent: not form or "xScaleOptional" not in absent, "xQuantMode"
        )
    ],
)
def quant_matmul_dequant(
    x: Any, weight: Array, weightScale: Any, xScaleOptional: Any, smoothScaleOptional: Any
) -> Any:
    """The page gives no dtype for the steps before the rounding, so each may be in that of x."""
    if not x.size:
        return None
    if smoothScaleOptional is not None:
        x = stored_at_any_scale(x * smoothScaleOptional, "float16")
    scale = abs(x).max(1, keepdims=True) / 127 if xScaleOptional is None else xScaleOptional[:, None]
    return steps(stored_at_any_scale(x / scale, "float16")) @ x.lifted(weight.T) * weightScale * scale


class _SomeRows(RowGroups):
    """Here the rows that belong to no group have a result too."""

    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        return convert(
            super().draw("int64", (shape[0] + stream.integer(0, 1),), known, stream)[: shape[0]], dtype
        )

    def fitted(self, values: Array, known: Known) -> Array:
        return values if self.holds(values, known) else super().fitted(values, known)


@operator(
    "SwigluGroupQuantGrad",
    family="quantization",
    along="h",
    gradY=Moderate("*rows h"),
    x=Moderate("*rows 2*h", dtype="gradY", joints=lambda clampLimit: [clampLimit, -clampLimit]),
    weightOptional=Optional(Moderate("*rows 1"), dtype="float32"),
    yOriginOptional=Optional(Moderate("*rows h"), dtype="gradY"),
    groupIndexOptional=_SomeRows("g", rows=lambda rows: math.prod(rows), optional=True, dtype="int64"),
    clampLimit=Limited(-1.0, 7.0, 1.5, legal=lambda limit: limit == -1 or limit > 0, beyond=(0.0, -2.0)),
    gradXOut=Operand("*rows 2*h", dtype="gradY"),
    gradWeightOutOptional=Optional(
        "*rows 1", dtype="float32", wanted=lambda absent: "weightOptional" not in absent
    ),
    sizes={
        "rows": Size(ranks=range(1, 3), whole=True, affordable=36),
        "h": Size(
            promised=4096,
            promised_from=lambda h: min(each for each in (*_HIDDEN_SIZES, max(h, 4096)) if each >= h),
        ),
        "g": Size(affordable=256, whole=True),
    },
    conditions=[
        Condition(
            UNLISTED_FORM,
            lambda absent: "weightOptional" in absent or "yOriginOptional" not in absent,
            "yOriginOptional",
        ),
        Condition(NOT_OFFERED, lambda rows: len(rows) == 1 or rows[0] < 32),
    ],
)
def swiglu_group_quant_grad(
    gradY: Any,
    x: Any,
    weightOptional: Any,
    yOriginOptional: Any,
    groupIndexOptional: Any,
    clampLimit: float,
    rows: Shape,
) -> Any:
    limit, count = math.inf if clampLimit < 0 else float(np.float32(clampLimit)), math.prod(rows)
    is_live = np.arange(count).reshape(*rows, 1) < (
        count if groupIndexOptional is None else groupIndexOptional.sum()
    )
    gated, other = halves(x, -1)
    passes = np.concatenate([gated.centre < limit, np.abs(other.centre) < limit], -1)
    gated, other = np.minimum(gated, limit), np.clip(other, -limit, limit)
    upstream = [gradY] if weightOptional is None else [gradY, weightOptional]
    parts = [times_swish_slope(gated, other, *upstream), product(gated, sigmoid(gated), *upstream)]
    of_weight = (
        None
        if weightOptional is None
        else np.where(is_live, (gradY * yOriginOptional).sum(-1, keepdims=True), 0)
    )
    return np.where(passes & is_live, np.concatenate(parts, -1), 0), of_weight


RECORDS = [
    sparing(each, ShortenedInputs)
    for each in (quant_convolution, quant_matmul_dequant, swiglu_group_quant_grad)
]
