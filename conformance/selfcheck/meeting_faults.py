"""Faults that show only where two features meet, at the end of a type, or between two calls."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from cases.abi.call import Call, Scalar, Tensor
from cases.abi.dtypes import FLOATS, convert
from cases.inputs.layouts import place
from conformance.selfcheck.changes import then, with_args, wrong_when
from conformance.selfcheck.specimen import Altered, Execute, Specimen


def narrowed_scalars(call: Call) -> dict[str, Any]:
    scalars = {name: each for name, each in call.args.items() if isinstance(each, Scalar)}
    if call.input.dtype not in ("float16", "bfloat16"):
        return {}
    return {
        name: Scalar.of(call.input.dtype, each.value)
        for name, each in scalars.items()
        if each.dtype in FLOATS
    }


def _cast(call: Call, dtype: str, chosen: Callable[[Tensor], object]) -> dict[str, Any]:
    """The chosen real inputs, in this dtype."""
    inputs = {
        name: each for name, each in call.inputs.items() if "complex" not in each.dtype and chosen(each)
    }
    return {name: place(dtype, convert(each.view(), dtype)) for name, each in inputs.items()}


def _rank_0_has_no_say(call: Call) -> dict[str, Any]:
    meets = (call.input.dtype, call["other"].dtype) == ("uint8", "int32") and call.input.shape
    return _cast(call, "uint8", lambda each: meets and not each.shape)


def _as_out(call: Call) -> dict[str, Any]:
    return _cast(call, call.output.dtype, lambda each: call.output.dtype == "float16")


def _moves_a_whole_block(backend: Altered, call: Call) -> None:
    out, source = call.output, call["src"]
    if (
        out.size < 16
        and out.is_dense
        and source.is_dense
        and (source.dtype, source.size) == (out.dtype, out.size)
    ):
        count = min(16, out.storage.size, source.storage.size)
        out.storage[:count] = source.storage[:count]


def _cache_key_without(forget: Callable[[Call], dict[str, Any]]) -> Execute:
    """It keeps the last call's plan. A call that gets another's plan has a wrong element."""

    def execute(backend: Altered, call: Call) -> None:
        key, plan = call.with_args(**forget(call)).descriptors, call.descriptors
        last_key, last_plan = backend.memory.get("cache", (None, None))
        backend.memory["cache"] = key, plan
        wrong_when(lambda call: key == last_key and plan != last_plan)(backend, call)

    return execute


def _is_tall(call: Call) -> bool:
    return len(call.input.shape) == 2 and call.input.shape[0] > 8 * 65535 and call.input.shape[1] > 1


def _keeps_16_bits(backend: Altered, call: Call) -> None:
    if math.prod(call.input.shape[call["dim"] :][1:]) > 1:
        call.output.view()[...] &= 0xFFFF


def _long_list_in_float32(first: Any, call: Call) -> Any:
    items = call.operands[0]
    return np.asarray(sum(each.astype(np.float32) for each in items)) if len(items) > 40 else None


FAULTS = [
    Specimen(
        "large-planes-at-rank-5",
        "circular_pad3d",
        "is wrong for large planes at rank 5",
        "bfloat16",
        "long-axes",
    ).executes(
        wrong_when(lambda call: len(call.input.shape) == 5 and math.prod(call.input.shape[-2:]) >= 2**16)
    ),
    Specimen(
        "longest-axis-beside-another",
        "prod_dim",
        "cuts a very long axis short if another lies beside it",
        "float32",
        "longest",
    ).executes(wrong_when(lambda call: _is_tall(call) and call["dim"] % 2 == 0)),
    Specimen(
        "rank-0-has-no-say",
        "add",
        "an int32 tensor of rank 0 takes the dtype of a uint8 one",
        "uint8",
        "mixed",
    ).executes(with_args(_rank_0_has_no_say)),
    Specimen(
        "rank-6-with-repeated-rows",
        "mul",
        "is wrong for an input of rank 6 with a stride of 0",
        None,
        "pairs",
    ).executes(wrong_when(lambda call: len(call["other"].shape) == 6 and 0 in call["other"].strides)),
    Specimen(
        "list-of-thousands", "cat", "is wrong for a list of more than 1,024 tensors", "int8", "pairs"
    ).executes(wrong_when(lambda call: len(call.inputs) > 1024)),
    Specimen(
        "index-of-16-bits", "arg_min", "is wrong past 65,535 with an axis behind dim", "bfloat16", "long-axes"
    ).executes(then(_keeps_16_bits)),
    Specimen(
        "long-list-in-float32", "sum", "adds more than 40 tensors in float32", "int32", "pairs"
    ).computes(_long_list_in_float32),
    Specimen(
        "squares-in-place",
        "aclnnInplaceMul",
        "is wrong if both inputs are one tensor",
        "complex64",
        "aliases",
    ).executes(wrong_when(lambda call: call.input is call["other"])),
    Specimen(
        "diagonal-overflows", "triu", "adds the largest int64 to a row's number", None, "integer-ends"
    ).executes(wrong_when(lambda call: call["diagonal"] + call.input.shape[-2] > 2**63)),
    Specimen("shift-negated", "roll", "negates the smallest int64", None, "integer-ends").executes(
        wrong_when(lambda call: -(2**63) in call["shifts"])
    ),
    Specimen(
        "divisor-narrowed", "floor_divides", "rounds its scalar to 16 bits first", "float16", "value/"
    ).executes(with_args(narrowed_scalars)),
    Specimen(
        "factor-narrowed", "addcmul", "rounds its scalar to 16 bits first", "float16", "value/"
    ).executes(with_args(narrowed_scalars)),
    Specimen(
        "integers-cast-to-out", "sin", "casts its operands to out's dtype first", "int32", "mixed"
    ).executes(with_args(_as_out)),
    Specimen(
        "factors-cast-to-out", "mul", "casts its operands to out's dtype first", "float32", "mixed"
    ).executes(with_args(_as_out)),
    Specimen(
        "copies-a-whole-block", "copy", "moves 32 bytes for a shorter tensor", "float16", "short"
    ).executes(then(_moves_a_whole_block)),
    Specimen(
        "key-without-out-dtype", "exp", "the cache's key lacks out's dtype", "float32", "near-twins"
    ).executes(_cache_key_without(lambda call: {call.signature.output: replace(call.output, dtype="")})),
    Specimen(
        "key-without-strides",
        "add",
        "the cache's key lacks the second input's strides",
        "float32",
        "near-twins",
    ).executes(_cache_key_without(lambda call: {"other": replace(call["other"], strides=())})),
    Specimen(
        "key-without-scalar", "muls", "the cache's key lacks the scalar's value", "float32", "near-twins"
    ).executes(_cache_key_without(lambda call: {"other": None})),
]
