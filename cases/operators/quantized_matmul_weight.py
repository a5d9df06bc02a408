"""The products in which only the weight is quantized."""

from __future__ import annotations

from typing import Any

import numpy as np

from cases.abi.call import Shape
from cases.abi.products import Target
from cases.declaring.attributes import AnyNumber
from cases.declaring.condition_texts import EMPTY_INPUT
from cases.declaring.domains import Between, Optional
from cases.declaring.dtype_tables import Mode, modes_on
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.record import operator
from cases.declaring.shorthands import Dtypes
from cases.declaring.sparing import ShortenedInputs, sparing
from cases.operators import quantized_matmul_parts as parts
from cases.operators.quantized_matmul_parts import E8M0, WORDS, Factor, Offsets, Scales
from cases.rules.expectation import Rule
from cases.rules.status_deviations.conditions import has_empty_input
from oracles.bounds import Value, stored

_NAMES = ("x", "weight", "scale", "offset", "bias", "outScale", "outOffset", "y")
_OTHER_NAMES = {"antiquantScale": "scale", "antiquantOffset": "offset", "antiquantGroupSize": "group"}
_OTHER_NAMES |= {"quantScale": "outScale", "quantOffset": "outOffset"}


def _modes(target: Target) -> list[Mode]:
    found = []
    for x, bias in (("float16", "float16"), ("bfloat16", "float32")):
        rows = {
            "950 A3 A2": [f"{x} int8/int32 {x} {x}/- {bias}/- - - {x}"],
            "A3 A2": [f"{x} int8/int32 {x} {x}/- {bias}/- uint64 float32/- int8"],
            "INF": [f"{x} int8 {x} {x}/- {x}/- - - {x}"] * (x == "float16"),
            "950": [f"{x} int32 {x} {x}/- {x} - - {x}"],
        }
        if parts.has_small_floats(target):
            rows["950"] += [
                f"{x} float8_e4m3fn {x} - {x}/- - - {x}",
                f"{x} float32 {x}/{E8M0} - {x}/- - - {x}",
            ]
        found += modes_on(target.line, _NAMES, rows)
    return found


def _groups(k: int, dtypes: Dtypes) -> list[int]:
    """Those that the pages offer for the dtypes. An integer weight takes every multiple of 32."""
    if dtypes["weight"] == "float32":
        return [32] if dtypes["scale"] == E8M0 else [each for each in (32, 64, 128, 256) if each < k]
    return (
        [0]
        if "float8" in dtypes["weight"]
        else [each for each in (0, 0, 32, 64, 96, 128) if each < max(k, 1)]
    )


def _is_offered(group: int, k: int, columns: int, dtypes: Dtypes) -> bool:
    return ("int" in dtypes["weight"] or group in _groups(k, dtypes)) and columns < 2**16


def _per_channel(columns: int) -> list[Shape]:
    return [(columns,), (1, columns)]


def _per_channel_or_tensor(columns: int, line: str) -> list[Shape]:
    return [(columns,), (columns, 1) if line == "INF" else (1, columns), (1,), (1, 1)]


def _weight_product(
    x: Any, weight: Any, scale: Any, offset: Any, bias: Any, outScale: Any, outOffset: Any,
    group: int, innerPrecise: int, k: int, line: str, dtypes: Dtypes,
) -> Any:  # fmt: skip
    if innerPrecise and group and dtypes["weight"] == "int32" and line != "950":
        return None  # the page allows a loss of precision, and gives it no limit

    def spread(values: Any) -> Any:
        return values[np.arange(k) // group] if group else values.reshape(-1)

    weight = parts.unpacked(weight)
    weight = weight if isinstance(weight, Value) else x.lifted(weight)
    # The cube unit takes the weight in the dtype of x.
    weight = weight if offset is None else stored(weight + spread(offset), x.dtype)
    y = x @ stored(weight * spread(scale), x.dtype)
    y = y if bias is None else y + bias
    if outScale is None:
        return y
    return parts.scaled(
        y, outScale.reshape(-1), outOffset if outOffset is None else outOffset.reshape(-1), "int8"
    )


def _weight_quant(version: str, *conditions: Condition) -> Operator:
    def scales(group: int, k: int, columns: int, line: str, dtypes: Dtypes) -> list[Shape]:
        if group > 0:
            return [(-(-k // group), columns)]
        is_narrow = version == "Nz" or "float8" in dtypes["weight"]
        return _per_channel(columns) if is_narrow else _per_channel_or_tensor(columns, line)

    declare = operator(
        f"WeightQuantBatchMatmul{version}",
        family="quantization",
        along="k j",
        x=Between("*rows m k", -65504, 65504),
        weight=Factor("*stack j n"),
        scale=Scales(scales, (-7, 1), any_of=True),
        offset=Optional(Between(scales, -128, 127, any_of="scale")),
        outScale=Optional(
            Scales(_per_channel_or_tensor, (-1, 5), any_of=True),
            saved=lambda outScale, outOffset: parts.with_offset(outScale, outOffset),
        ),
        outOffset=Optional(Offsets(_per_channel_or_tensor, any_of="outScale")),
        bias=Optional(Between(lambda rows, columns: [(columns,), (*rows, 1, columns)], any_of=True)),
        group=AnyNumber(_groups),
        innerPrecise=[0, 0, 1],
        y=lambda rows, m, columns: (*rows, m, columns),
        sizes=parts.sizes(lambda: (), lambda k: k, 1 + (version == "Nz")),
        derived={"columns": lambda n, dtypes: 8 * n if dtypes["weight"] in WORDS else n},
        defaults={"innerPrecise": 0},
        conditions=[
            Condition(
                "the weight has a batch, or is packed along k",
                lambda stack, j, k, dtypes: not stack and not (8 * j == k > 0 and dtypes["weight"] in WORDS),
                "layout",
            ),
            Condition("the inner sizes differ", lambda j, k: j == k, "weight"),
            Condition(
                "antiquantGroupSize is neither 0 nor a multiple of 32 below k",
                lambda group, k, dtypes: (
                    not group % 32 and group >= 0 and (group < max(k, 1) or dtypes["weight"] == "float32")
                ),
                "group",
            ),
            Condition("this product line does not offer such a product", _is_offered),
            Rule("empty", EMPTY_INPUT, has_empty_input),
            parts.laid_out_alike("weight", "antiquantScale", "antiquantOffsetOptional"),
            *conditions,
        ],
        rows=parts.QuantizedRows(),
        examples=[((1, 70), {}), ((17, 300), {"n": 40}), ((65, 512), {"n": 64}), ((8, 2304), {"n": 33})],
        options={
            "modes": _modes,
            "renamed": lambda name: _OTHER_NAMES.get(name := name.removesuffix("Optional"), name),
            "shares_kernel": version == "V3",
        },
    )
    return sparing(declare(_weight_product), ShortenedInputs)


_INT8_BY_CHANNEL = Condition(
    "an int8 weight in tiles has groups", lambda group, dtypes: not group or dtypes["weight"] != "int8"
)
RECORDS = [_weight_quant("V2"), _weight_quant("V3"), _weight_quant("Nz", _INT8_BY_CHANNEL)]
