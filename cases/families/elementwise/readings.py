"""The legal ways to compute an elementwise result: in which dtype, and after which casts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from cases.abi.call import Call, Scalar, Tensor
from cases.abi.dtypes import DTYPES, FLOATS, Array, numeric
from cases.abi.products import Target
from cases.abi.promise import LinePromise
from cases.declaring.operator import Operator
from cases.declaring.truths import Reading, Unjudged
from cases.rules.deviations import SCALAR_NARROWED
from cases.rules.promotion import can_cast, combined, promoted
from cases.rules.status_deviations.comparison import RANK_0_AS_SCALAR, SCALAR_WRAPS
from oracles.casts import is_castable
from oracles.functions import Function

UNDEFINED_CAST = Unjudged("a value is cast to a dtype in which C gives it no value")
_WIDER = {"float16": "float32", "bfloat16": "float32", "complex32": "complex64"}


def promoted_dtypes(facts: LinePromise, target: Target, call: Call, names: Sequence[str]) -> list[str]:
    """Where a page names the tensors' table for a scalar, the source often uses the scalars' table."""
    promise = facts.promise
    tables = [True] if facts.of_kind("scalar-table") or not target.aclnn else [True, False]
    found = [promoted(promise, call, names, scalar_table) for scalar_table in tables]
    if not target.aclnn:  # torch promotes a tensor of rank 0 as it does a scalar
        arguments = [call.args[name] for name in names if call.args[name] is not None]
        tensors = [each.dtype for each in arguments if isinstance(each, Tensor) and each.shape]
        singles = [each.dtype for each in arguments if isinstance(each, Tensor) and not each.shape]
        found += [combined(promise, tensors, [dtype]) for dtype in singles if tensors]
    return list(dict.fromkeys(filter(None, found)))


def with_casts(function: Function, compute: str, arguments: Sequence[Tensor | Scalar]) -> Iterator[Reading]:
    """Tensors are cast to the compute dtype, or to float32 in its place. A scalar keeps 32 bits or more.

    A comparison has to follow the promotion, so it may round its scalar to 16 bits too.
    """
    if DTYPES[compute].is_whole:
        yield Reading(function, compute, (compute,) * len(arguments))
        other_scalars = any(isinstance(each, Scalar) and each.dtype != compute for each in arguments)
        if other_scalars and compute != "uint64":
            yield Reading(function, "int64", ("int64",) * len(arguments))
        return
    wider = _WIDER.get(compute, compute)
    ways = [(compute, wider), (wider, wider), (compute, "")]
    if function.gives == "bool":
        ways.insert(0, (compute, compute))
    else:
        ways.append(("", ""))  # more accuracy is no fault

    def casts(for_tensors: str, for_scalars: str) -> tuple[str, ...]:
        wanted = ((for_scalars if isinstance(each, Scalar) else for_tensors, each) for each in arguments)
        return tuple("" if _holds(dtype, each.dtype) else dtype for dtype, each in wanted)

    legal = dict.fromkeys(casts(*way) for way in ways)
    yield from (Reading(function, compute, each) for each in legal)
    if (narrowed := casts(compute, compute)) not in legal:
        yield Reading(function, compute, narrowed, deviation=SCALAR_NARROWED)


def with_rank_0_as_scalar(function: Function, operator: Operator, call: Call) -> Iterator[Reading]:
    """On Ascend 950, some operators of two tensors promote one of rank 0 as torch does."""
    tensors, target = list(call.inputs.values()), operator.target
    if target.line != "950" or not target.aclnn or len(tensors) != 2:
        return
    single, whole = sorted(tensors, key=lambda tensor: len(tensor.shape))
    if single.shape or not whole.shape or single.dtype == whole.dtype:
        return
    dtype = whole.dtype if can_cast(single.dtype, whole.dtype) else None
    if not dtype and whole.dtype in FLOATS:
        dtype = combined(operator.promise, [whole.dtype], [single.dtype])
    for reading in with_casts(function, dtype, tensors) if dtype else ():
        yield replace(reading, deviation=RANK_0_AS_SCALAR)


def _holds(dtype: str, source: str) -> bool:
    return dtype in ("", source, _WIDER.get(source)) or source == "bool"


def has_reference(reading: Reading) -> bool:
    return DTYPES[reading.compute].kind != "complex" or reading.function.on_complex is not None


def _wraps(reading: Reading, arguments: Sequence[Tensor | Scalar]) -> bool:
    """Whether the reading casts an integer scalar to an integer dtype that does not hold it."""
    return any(
        isinstance(each, Scalar)
        and dtype
        and DTYPES[dtype].kind == DTYPES[each.dtype].kind == "integer"
        and not np.iinfo(DTYPES[dtype].numpy).min <= each.value.real <= np.iinfo(DTYPES[dtype].numpy).max
        for each, dtype in zip(arguments, reading.casts, strict=True)
    )


def casts_key(call: Call) -> tuple[object, ...]:
    """All that readings depend on: the dtypes, the ranks of 0 and the sizes of integer scalars."""

    def kind(argument: object) -> object:
        if isinstance(argument, Scalar) and isinstance(value := argument.value, int):
            return value < 0, max(value, ~value).bit_length()
        return isinstance(argument, Tensor) and not argument.shape

    return (*call.typing, *map(kind, call.args.values()))


def with_wrapping_marked(readings: Iterable[Reading], arguments: Sequence[Tensor | Scalar]) -> list[Reading]:
    """For a page whose promotion keeps an integer scalar whole: a reading that wraps it is a deviation."""
    return [
        replace(each, deviation=SCALAR_WRAPS) if not each.deviation and _wraps(each, arguments) else each
        for each in readings
    ]


def has_no_value_in(argument: Tensor | Scalar, dtype: str) -> bool:
    """True for a float outside an integer dtype's range, and for a complex number in a real dtype."""
    source, target = DTYPES[argument.dtype].kind, DTYPES[dtype].kind
    if (source, target) != ("float", "integer"):
        return source == "complex" and target != "complex"
    return not is_castable(array_of(argument), DTYPES[dtype].numpy).all()


def array_of(argument: Tensor | Scalar) -> Array:
    return numeric(argument.view() if isinstance(argument, Tensor) else argument.array, argument.dtype)
