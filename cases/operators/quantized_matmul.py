"""The products of two quantized factors, and the packing of their scales."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cases.abi.call import Shape
from cases.abi.dtypes import EIGHT_BIT_FLOATS, EVERY_DTYPE
from cases.abi.products import Target
from cases.declaring.attributes import ByForm, Null, OneOf
from cases.declaring.condition_texts import EMPTY_INPUT
from cases.declaring.domains import Between, Optional
from cases.declaring.dtype_tables import Mode, modes_on
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.record import operator
from cases.declaring.shorthands import Dtypes
from cases.declaring.sizes import Size
from cases.declaring.sparing import ShortenedInputs, sparing
from cases.declaring.ways import with_ways
from cases.inputs import broadcasting
from cases.inputs.randomness import Chooser
from cases.operators import quantized_matmul_parts as parts
from cases.operators import quantized_matmul_weight
from cases.operators.matmul_fused import FUSIONS
from cases.operators.quantized_matmul_parts import E8M0, Factor, Offsets, Scales
from cases.rules.expectation import Rule
from cases.rules.status_deviations.conditions import has_empty_input
from oracles.bounds import Arithmetic, Value

_NAMES = ("x1", "x2", "x1Scale", "x2Scale", "x2Offset", "bias", "out")
_Rows = Mapping[str, list[str]]
_INT8 = {
    "950 A3 A2": [
        "int8 int8 float32 float32 - int32/float16/float32/- float16",
        "int8 int8 float32/- float32/bfloat16 - int32/bfloat16/float32/- bfloat16",
    ],
    "950 A3 A2 INF": [
        "int8 int8 - int64/uint64 - int32/- float16",
        "int8 int8 - int64/uint64 float32/- int32/- int8",
    ],
    "950": ["int8 int8 - int64/uint64 - int32/- bfloat16"],
    "A3 A2 950": ["int8 int8 - float32/bfloat16 - int32/- int32"],
}
_INT4 = {
    "A3 A2": [
        "int32 int32 float32 float32 - int32/float16/float32/- float16",
        "int32 int32 float32 float32/bfloat16 - int32/bfloat16/float32/- bfloat16",
        "int32 int32 - int64/uint64 - int32/- float16",
    ]
}
_PER_TOKEN_IN_TILES = {"INF": ["int8 int8 float32 float32 - int32/- float16"]}


def _float8(*scales: str) -> _Rows:
    factor = "float8_e4m3fn/float8_e5m2"
    return {"950": [f"{factor} {factor} {each} - -/float32 float32/bfloat16/float16" for each in scales]}


_STATIC, _DYNAMIC, _MX = "- int64/uint64", "float32 float32", f"{E8M0} {E8M0}"
# groupSize holds a block's length along m, n and k, in 16 bits each.
_BY_GROUP, _BY_BLOCK, _BY_32 = (
    m << 32 | n << 16 | k for m, n, k in ((1, 128, 128), (128, 128, 128), (1, 1, 32))
)


def _group_sizes(dtypes: Dtypes) -> list[int]:
    if dtypes["x2Scale"] == E8M0:
        return [_BY_32]
    has_blocks = dtypes["x1"] in EIGHT_BIT_FLOATS and dtypes.get("x1Scale") and not dtypes.get("bias")
    return [0, _BY_GROUP, _BY_BLOCK] if has_blocks else [0]


def _blocks(batch: Shape, outer: int, k: int, groupSize: int, shift: int, k_is_last: bool) -> list[Shape]:
    pair = -(-outer // (groupSize >> shift & 0xFFFF)), -(-k // (64 if groupSize == _BY_32 else 128))
    pair = pair if k_is_last else pair[::-1]
    return [(*pair, 2) if groupSize == _BY_32 else (*batch, *pair)]


def _row_scales(
    rows: Shape, m: int, k: int, groupSize: int, transposeX1: bool, dtypes: Dtypes
) -> list[Shape]:
    if groupSize in (_BY_GROUP, _BY_BLOCK, _BY_32):
        return _blocks(rows, m, k, groupSize, 32, not transposeX1)
    return [(m,), (1,)] if _BY_GROUP in _group_sizes(dtypes) else [(m,)]


def _column_scales(
    stack: Shape, columns: int, k: int, groupSize: int, transposeX2: bool, line: str, dtypes: Dtypes
) -> list[Shape]:
    if groupSize in (_BY_GROUP, _BY_BLOCK, _BY_32):
        return _blocks(stack, columns, k, groupSize, 16, transposeX2)
    return [(columns,)] if line == "INF" and dtypes.get("x1Scale") else [(columns,), (columns,), (1,)]


def _biases(batch: Shape, columns: int, in_words: bool) -> list[Shape]:
    return [(columns,), (*batch, 1, columns)] if len(batch) == 1 and not in_words else [(columns,)]


def _biases_of_v5(batch: Shape, columns: int, in_words: bool, line: str) -> list[Shape]:
    return _biases(batch, columns, in_words) + [(1, columns)] * (line == "950" and not batch)


def _stack(choose: Chooser, rows: Shape, dtypes: Dtypes) -> Shape:
    """The batch of x2: that of x1, none, or one that broadcasts in either direction."""
    wider = tuple(2 if size == 1 else size for size in rows) or (2,)
    choices = (rows, (), broadcasting.reduced(rows, 0, choose), wider)
    return () if dtypes["x2"] == "int32" else choose.pick(choices)


def _inner(k: int, in_words: bool, transposeX2: bool) -> int:
    return 8 * k if in_words and not transposeX2 else k


def _fits_words(in_words: bool, transposeX1: bool, stack: Shape, k: int, columns: int) -> bool:
    return not in_words or not (transposeX1 or stack or max(8 * k, columns) > 65535)


def _spread(scale: Any, shape: Shape, groupSize: int, shift: int, k_is_last: bool) -> Any:
    """The scale of each element of a factor whose last axis is k."""
    if groupSize == _BY_32:
        scale = (scale if k_is_last else scale.swapaxes(0, 1)).reshape(shape[-2], -1)
    elif not k_is_last:
        scale = scale.swapaxes(-1, -2)
    rows, columns = (
        np.arange(shape[-2]) // (groupSize >> shift & 0xFFFF),
        np.arange(shape[-1]) // (groupSize & 0xFFFF),
    )
    return scale[..., rows[:, None], columns]


def _product(
    x1: Any, x2: Any, x1Scale: Any, x2Scale: Any, x2Offset: Any, bias: Any, transposeX1: bool,
    transposeX2: bool, groupSize: int, fusedOpType: str, columns: int, dtypes: Dtypes,
) -> Any:  # fmt: skip
    a, b = parts.unpacked(x1), parts.unpacked(x2)
    a, b = a.swapaxes(-1, -2) if transposeX1 else a, b if transposeX2 else b.swapaxes(-1, -2)
    if groupSize:
        a = a * _spread(x1Scale, a.shape, groupSize, 32, not transposeX1)
        b = b * _spread(x2Scale, b.shape, groupSize, 16, transposeX2)
    is_whole = not isinstance(a, Value)
    out = (a.astype(float) if is_whole else a) @ b.swapaxes(-1, -2)  # float64 holds each sum of integers
    if isinstance(x2Scale, float):  # the page names the packed scale as the equal of this one
        exact = np.array([x2Scale], np.float32)
        x2Scale = Value(
            exact.astype(float), np.abs(exact - parts.scale_in(parts.packed(exact))), Arithmetic()
        )
    if bias is not None and not (isinstance(bias, Value) and isinstance(x2Scale, Value)):
        out, bias = out + bias, None
    if dtypes["out"] == "int32":
        return out.astype(np.int64).astype(np.int32)
    if not isinstance(x2Scale, Value):
        return parts.scaled(out, x2Scale[:columns], x2Offset, dtypes["out"])
    if not groupSize:
        out = out * x2Scale if x1Scale is None else out * x2Scale * x1Scale[:, None]
    return FUSIONS[fusedOpType](out if bias is None else out + bias, None)


_FLAGS: dict[str, Any] = {
    "x1": Factor("*rows m k | *rows m k | *rows k m | *rows k m"),
    "x2": Factor("*stack n j | *stack j n"),
    "transposeX1": ByForm(False, False, True, True),
    "transposeX2": ByForm(True, False, True, False),
}
_OPERANDS: dict[str, Any] = {
    "x1": Factor("*rows m k"),
    "x2": Factor("*stack j n"),
    "x1Scale": Optional(Scales(_row_scales, (-3, 0), any_of=True)),
    "x2Scale": Scales(
        _column_scales, any_of=True, saved=lambda x2Scale, x2Offset: parts.with_offset(x2Scale, x2Offset)
    ),
    "x2Offset": Optional(
        Offsets(lambda columns: [(1,), (columns,), (columns,), (columns,)], any_of=True),
        saved=lambda x2Scale, x2Offset: np.resize(x2Offset[: x2Scale.size], x2Offset.shape),
    ),
    "bias": Optional(Between(_biases, -4096, 4096, any_of=True)),
    "groupSize": OneOf(_group_sizes),
    "out": lambda batch, m, columns: (*batch, m, columns),
    **dict.fromkeys(("yScale", "x1Offset", "yOffset", "x3"), Null()),
}
_OTHER_NAMES = {"scale": "x2Scale", "deqScale": "x2Scale", "offset": "x2Offset", "pertokenScale": "x1Scale"}
_OTHER_NAMES |= {"adjX1": "transposeX1", "adjX2": "transposeX2"}
_EXAMPLES = [
    ((1, 70), {}),
    ((17, 33), {"n": 40}),
    ((2, 5, 64), {}),
    ((3, 300), {"n": 130}),
    ((4099, 3), {"n": 5}),
]
_EXAMPLES += [((130, 272), {"n": 144}), ((32, 256), {"n": 256}), ((4, 2304), {"n": 33, "form": 0})]


def _quant_matmul(
    name: str, tables: Sequence[_Rows], floats: _Rows | None = None, *conditions: Condition,
    stack: Callable[..., Shape] = _stack, twin: bool = True, **operands: Any,
) -> Operator:  # fmt: skip
    def modes(target: Target) -> list[Mode]:
        own = [*tables, floats] if floats and parts.has_small_floats(target) else tables
        return [mode for table in own for mode in modes_on(target.line, _NAMES, table)]

    def renamed(name: str) -> str:
        return _OTHER_NAMES.get(name := name.removesuffix("Optional"), name)

    declare = operator(
        name,
        family="quantization",
        along="k j",
        sizes=parts.sizes(stack, _inner, 1 + name.endswith("Nz")),
        derived={
            "in_words": lambda dtypes: dtypes["x1"] == dtypes["x2"] == "int32",
            "columns": lambda n, in_words, transposeX2: _inner(n, in_words, transposeX2),
            "batch": lambda rows, stack: broadcasting.common_shape([rows, stack]) or rows,
        },
        defaults={"transposeX1": False, "transposeX2": False, "groupSize": 0, "fusedOpType": ""}
        | dict.fromkeys(("x1Scale", "x2Offset")),
        conditions=[
            Condition(
                "the batches cannot be broadcast together",
                lambda rows, stack: broadcasting.common_shape([rows, stack]) is not None,
                "x2",
                "batches",
            ),
            Condition(
                "the inner sizes differ",
                lambda j, k, in_words, transposeX2: j == _inner(k, in_words, transposeX2),
                "x2",
            ),
            Condition("the page does not offer this form for 4-bit values", _fits_words),
            Rule("empty", EMPTY_INPUT, has_empty_input),
            parts.laid_out_alike("x1", "x1Scale"),
            parts.laid_out_alike("x2", "x2Scale"),
            *conditions,
        ],
        rows=parts.QuantizedRows(),
        judged={"defined_for": EVERY_DTYPE},
        examples=_EXAMPLES,
        options={"modes": modes, "renamed": renamed, "shares_kernel": twin},
        **_OPERANDS | operands,
    )
    return sparing(declare(_product), ShortenedInputs)


_NOT_OFFERED = "this product line does not offer such a product"
_AS_ON_INF = Condition(_NOT_OFFERED, lambda line, form: line != "INF" or not form)
_PLAIN_X1 = Condition(_NOT_OFFERED, lambda groupSize, transposeX1: not (groupSize and transposeX1))


_V5 = [{lines.replace("INF", ""): rows for lines, rows in _INT8.items()}, _INT4, _PER_TOKEN_IN_TILES]
_OLD = [{"A3 A2": ["int8 int8 - uint64 - int32/- float16"]}]
_FUSED: dict[str, Any] = {
    "fusedOpType": ["gelu_erf", "gelu_tanh"],
    "x1Scale": replace(_OPERANDS["x1Scale"], optional=False),
}
_PRODUCTS = [
    _quant_matmul(
        "QuantMatmulV5", _V5, _float8(_DYNAMIC, _STATIC, _MX), _AS_ON_INF, twin=False,
        **_FLAGS, bias=replace(_OPERANDS["bias"], shape=_biases_of_v5),
    ),
    _quant_matmul("QuantMatmulV4", [_INT8, _INT4], **_FLAGS),
    _quant_matmul("QuantMatmulV3", [_INT8, _INT4], **_FLAGS),
    _quant_matmul(
        "QuantMatmulV2", _OLD, **_FLAGS, x2Scale=Scales(lambda n: (-(-n // 16) * 16,)),
        bias=replace(_OPERANDS["bias"], shape=lambda n: [(n,)]),
    ),
    _quant_matmul(
        "QuantMatmul", [{"A3 A2": ["int8 int8 - - - int32/- float16"]}], None,
        Condition("the batches differ", lambda rows, stack: rows == stack), stack=lambda rows: rows,
        x2Scale=[0.25, 2.0**-10, 0.0123], bias=replace(_OPERANDS["bias"], shape=lambda n: [(n,)]),
    ),
    _quant_matmul(
        "QuantMatmulWeightNz", [_INT8, _PER_TOKEN_IN_TILES], _float8(_MX, _STATIC), _AS_ON_INF, _PLAIN_X1,
        twin=False, **_FLAGS,
    ),
    _quant_matmul("FusedQuantMatmul", [_INT8, _INT4], twin=False, **_FUSED),
    _quant_matmul("FusedQuantMatmulWeightNz", [_INT8], **_FUSED),
]  # fmt: skip


def _packed(nearest_even: bool, scale: Any, offset: Any, roundMode: int, dtype: Any) -> Any:
    bits = scale.view(np.uint32)
    bits = bits + roundMode * (0xFFF + (bits >> 13 & 1 | (not nearest_even)))
    if offset is not None:
        offset = np.rint(offset) if nearest_even else np.trunc(offset + np.copysign(0.5, offset, dtype=float))
    return parts.packed(bits.view(np.float32), offset).astype(dtype)


def _packing(version: str) -> Operator:
    declare = with_ways(
        f"TransQuantParam{version}",
        *(True, False),  # no page settles a tie
        family="quantization",
        scale=Between(
            "n | n | g n | g n", joints=lambda: (1 + 2**-11, 1 + 3 * 2**-11, 2 - 2**-11), dtype="float32"
        ),
        offset=Optional(
            Between("t | 1 t", joints=lambda: (0.5, -1.5, 2.5, 255.5, -256.5, 1e10), dtype="float32")
        ),
        roundMode=[0, 1],
        out=lambda form, g, n, t: (g, n) if form > 1 else (t if n == 1 else n,),
        sizes={"t": Size(drawn=lambda choose, n: choose.pick((n, n, 1, 5 if n == 1 else n)), follows=True)},
        defaults={"roundMode": 0, "g": 1},
        conditions=[
            Condition("scale and offset differ in length", lambda n, t: t == 1 or n in (1, t), "offset"),
            Condition("out cannot hold each offset", lambda form, n, t: form < 2 or t <= n, "out-length"),
            Condition(_NOT_OFFERED, lambda g, absent, line: g == 1 or (absent and line == "950")),
        ],
        judged={"exact": True},
        options={"shares_kernel": version == "V2"},
    )
    return sparing(declare(_packed))


RECORDS = [*_PRODUCTS, _packing("V2"), _packing("V3"), *quantized_matmul_weight.RECORDS]
