"""The legal ways to compute an elementwise result: in which dtype, and after which casts."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from cases.abi.call import Call, Scalar, Tensor
from cases.abi.dtypes import DTYPES, FLOATS
from cases.abi.products import Target
from cases.abi.promise import LinePromise, Promise
from cases.declaring.truths import Reading
from cases.rules.departures.comparison import RANK_0_AS_SCALAR
from cases.rules.promotion import can_cast, combined, promoted
from oracles.functions import Function

_WIDER = {"float16": "float32", "bfloat16": "float32", "complex32": "complex64"}


def promoted_dtypes(facts: LinePromise, target: Target, call: Call, names: Sequence[str]) -> list[str]:
    """Where a page names the tensors' table for a scalar, the source often uses the scalars' table."""
    promise = facts.promise
    tables = [True] if facts.of_kind("scalar-table") or not target.aclnn else [True, False]
    found = [promoted(promise, call, names, scalar_table) for scalar_table in tables]
    if not target.aclnn:  # torch promotes a tensor of rank 0 as it does a scalar
        arguments = [call.args[name] for name in names if call.args[name] is not None]
        tensors = [each.dtype for each in arguments if isinstance(each, Tensor) and each.shape]
        for dtype in (
            each.dtype for each in arguments if isinstance(each, Tensor) and not each.shape and tensors
        ):
            found += [combined(promise, tensors, [dtype])]
    return list(dict.fromkeys(filter(None, found)))


def as_floats(dtypes: list[str], call: Call, function: Callable[[], Function]) -> list[str]:
    """A function without an integer form computes integers in float32, or in out's dtype."""
    whole = [dtype for dtype in dtypes if DTYPES[dtype].kind in ("bool", "integer")]
    if whole and not function().on_integers:
        out = DTYPES[call.output.dtype].component
        dtypes = [*(dtype for dtype in dtypes if dtype not in whole), "float32", *[out] * (out in FLOATS)]
    return list(dict.fromkeys(dtypes))


def with_casts(function: Function, compute: str, arguments: Sequence[Tensor | Scalar]) -> Iterator[Reading]:
    """Tensors are cast to the compute dtype, or to float32 in its place. A scalar may also stay wider."""
    if DTYPES[compute].kind in ("bool", "integer"):
        yield Reading(function, compute, (compute,) * len(arguments))
        if (
            any(isinstance(each, Scalar) and each.dtype != compute for each in arguments)
            and compute != "uint64"
        ):
            yield Reading(function, "int64", ("int64",) * len(arguments))
        return
    wider = _WIDER.get(compute, compute)
    ways = [(compute, compute), (compute, wider), (wider, wider), (compute, "")]
    if function.gives != "bool":  # more accuracy is no fault, but a comparison has to follow the promotion
        ways.append(("", ""))
    seen = set()
    for for_tensors, for_scalars in ways:
        wanted = (for_scalars if isinstance(each, Scalar) else for_tensors for each in arguments)
        casts = tuple(
            "" if _holds(dtype, each.dtype) else dtype for dtype, each in zip(wanted, arguments, strict=True)
        )
        if casts not in seen:
            seen.add(casts)
            yield Reading(function, compute, casts)


def with_rank_0_as_scalar(
    function: Function, promise: Promise, target: Target, call: Call
) -> Iterator[Reading]:
    """On Ascend 950, some operators of two tensors promote one of rank 0 as torch does."""
    tensors = list(call.inputs.values())
    if target.line != "950" or not target.aclnn or len(tensors) != 2:
        return
    single, whole = sorted(tensors, key=lambda tensor: len(tensor.shape))
    if single.shape or not whole.shape or single.dtype == whole.dtype:
        return
    dtype = whole.dtype if can_cast(single.dtype, whole.dtype) else None
    if not dtype and whole.dtype in FLOATS:
        dtype = combined(promise, [whole.dtype], [single.dtype])
    for reading in with_casts(function, dtype, tensors) if dtype else ():
        yield replace(reading, deviation=RANK_0_AS_SCALAR)


def _holds(dtype: str, source: str) -> bool:
    return dtype in ("", source, _WIDER.get(source)) or source == "bool"


def has_reference(reading: Reading) -> bool:
    return DTYPES[reading.compute].kind != "complex" or reading.function.on_complex is not None
