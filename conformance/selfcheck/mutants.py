"""Faults that are generated from any entry point's signature, to show that its checks can fail."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from cases.abi.call import PARAM_INVALID, PARAM_NULLPTR, Call, Scalar, Tensor, dense_strides
from cases.abi.dtypes import DTYPES, FLOATS, Array, convert, raw
from cases.declaring.operator import Operator
from cases.inputs.layouts import place
from cases.inputs.randomness import Stream
from conformance.backends.numpy.kernel import Refusal
from conformance.backends.protocol import Setup
from conformance.selfcheck.specimen import Altered, Specimen, moved

Execute = Callable[[Altered, Call], object]
_PROBES = 12


def _last_output(call: Call) -> Tensor:
    return [tensor for tensor in call.outputs.values() if tensor.size][-1]


def _bits(tensor: Tensor) -> Any:
    return tensor.view(raw(tensor.storage)).flat


def _few_ulp_off(operator: Operator) -> Execute:
    """Just past the limit, in one band of results. An exact result is off by one step."""

    def execute(backend: Altered, call: Call) -> None:
        backend.honestly(call)
        out = call.output
        if out.dtype in FLOATS:
            limits = operator.truths.ulp_limits
            steps = math.floor(limits.of(out.dtype)) + 3 if limits else 3
            results = np.array(out.view()).reshape(-1)
            size = np.abs(results.astype(np.float64))
            out.view()[...] = moved(results, steps * ((size >= 1) & (size < 4))).reshape(out.shape)

    return execute


def _wrong_value(backend: Altered, call: Call) -> None:
    """One element in the middle of each output that has more than a few, or the only one."""
    backend.honestly(call)
    out = _last_output(call)
    data = np.frombuffer(bytearray(_bits(out)[out.size // 2].tobytes()), np.uint8)
    data[0 if out.dtype == "bool" else -1] ^= 1 if DTYPES[out.dtype].kind in ("bool", "integer") else 0x20
    _bits(out)[out.size // 2] = data.view(raw(out.storage).dtype)[0]


def _dropped_tail(backend: Altered, call: Call) -> None:
    """Past one block, the last input elements are never read and the last output elements never written."""
    source, out = call.input, _last_output(call)
    tail = source.size % 16 if source.size > 16 else 0
    if out.size > 16 or not tail:
        before = _bits(out)[out.size - out.size % 16 * (out.size > 16) :]
        backend.honestly(call)
        _bits(out)[out.size - before.size :] = before
        return
    short = source.copy()
    _bits(short)[source.size - tail :] = _bits(short)[0]
    backend.honestly(
        call.with_tensors({next(iter(call.inputs)): short}) if not call.signature.in_place else call
    )


def _stray_write(backend: Altered, call: Call) -> None:
    backend.honestly(call)
    out = _last_output(call)
    end = out.position(out.size - 1) + 1
    out.storage.view(np.uint8)[end * out.storage.itemsize :][:1] ^= 0xFF


def _with_inputs(change: Callable[[Call], dict[str, Any]]) -> Execute:
    """The honest kernel on other arguments, of which only the results are kept."""

    def execute(backend: Altered, call: Call) -> None:
        other = call.with_private_storages()
        other = other.with_args(**change(other))
        try:
            shapes = backend.kernel_for(other).shapes(other, *other.operands)
        except Refusal:
            shapes = []
        if [tensor.shape for tensor in other.outputs.values()] != list(map(tuple, shapes)):
            other = call.with_private_storages()
        backend.honestly(other)
        for ours, theirs in zip(call.outputs.values(), other.outputs.values(), strict=True):
            ours.view(raw(ours.storage))[...] = theirs.view(raw(theirs.storage))

    return execute


def _swapped(call: Call) -> dict[str, Any]:
    lists = {name: call[name][::-1] for name in call.signature.named("list")}
    first, second = call.signature.input, ["", *call.signature.named("in", "inout")][-1]
    a, b = call.args.get(first), call.args.get(second)
    if not a or not b or first == second or (a.dtype, a.shape) != (b.dtype, b.shape):
        return lists
    return {first: place(a.dtype, b.view()), second: place(b.dtype, a.view())}


def _ignored(name: str, plain: Call) -> Callable[[Call], dict[str, Any]]:
    def change(call: Call) -> dict[str, Any]:
        value = call.args[name]
        return {name: Scalar.of(value.dtype, 1) if isinstance(value, Scalar) else value and plain.args[name]}

    return change


def _tiled(call: Call) -> dict[str, Any]:
    """An input that broadcasts is repeated as a flat array, which is right only for leading axes."""
    inputs = {name: call.args[name] for name in call.signature.named("in") if call.args[name]}
    shape = call.output.shape
    return {
        name: place(each.dtype, np.resize(each.view(), shape))
        for name, each in inputs.items()
        if each.shape != shape and each.size
    }


def _narrowed(call: Call) -> dict[str, Any]:
    def through(tensor: Tensor) -> Tensor:
        narrow = {"float32": "float16", "float64": "float32", "int32": "float32", "int64": "float64"}.get(
            tensor.dtype
        )
        values: Array = convert(convert(tensor.view(), narrow), tensor.dtype) if narrow else tensor.view()
        return place(tensor.dtype, values)

    names = [name for name in call.signature.inputs if call.args[name]]
    return {
        name: tuple(map(through, call[name])) if isinstance(call[name], tuple) else through(call[name])
        for name in names
    }


def _strides_ignored(call: Call) -> dict[str, Any]:
    def dense(tensor: Tensor) -> Tensor:
        fits = tensor.offset + tensor.size <= tensor.storage.size
        return replace(tensor, strides=dense_strides(tensor.shape)) if fits else tensor

    name = [name for name in call.signature.inputs if call.args[name]][-1]
    return {name: tuple(map(dense, call[name])) if isinstance(call[name], tuple) else dense(call[name])}


def _unchecked(operator: Operator, rule: str) -> Callable[[Call, int], int]:
    def status(call: Call, honest: int) -> int:
        broken = {each.id for each in operator.expectation(call).broken}
        # Where tensors share one dtype, no call breaks the list of only one of them.
        lists = {f"{name.removesuffix('Ref')}-dtype" for name in (*call.signature.typed, "promoted")}
        return 0 if honest and rule in broken and broken <= (lists if rule in lists else {rule}) else honest

    return status


def _differs(operator: Operator, specimen: Specimen, setup: Setup) -> bool:
    """Whether the change is a fault at all: swapping a sum's operands is none. It uses no check's inputs."""
    stream = Stream("probe", specimen.name)
    backends = Altered(setup, specimen), Altered(setup, Specimen("honest", "", ""))
    typings = [each for each in operator.natural_typings if each[0] in ("float32", "int32", "int64")] or [
        operator.plain_typing
    ]
    for turn in range(_PROBES):
        typing, rank = (
            typings[turn % len(typings)],
            min(operator.ranks, key=lambda rank: abs(rank - 2 - turn % 2)),
        )
        problems = [
            operator.inputs.fuzzed(typing, (2, 2, 2, 2, 2, 3, 4, 37)[8 - rank :], stream, stream, None)
        ]
        problems += list(operator.inputs.shape_problems(typing, stream))[5::9] * (turn == 0)
        for call in (operator.build(typing, operands) for operands in problems):
            results = [call.with_private_storages() for _ in backends]
            if operator.expectation(call).valid and not any(
                backend.run(each).status for backend, each in zip(backends, results, strict=True)
            ):
                for ours, theirs in zip(*(each.outputs.values() for each in results), strict=True):
                    with np.errstate(all="ignore"):
                        if np.any(
                            (ours.view() != theirs.view())
                            & ((ours.view() == ours.view()) | (theirs.view() == theirs.view()))
                        ):
                            return True
    return False


def mutants_of(operator: Operator, setup: Setup) -> Iterator[Specimen]:
    """Each entry point gets a wrong value, a wrong status and a stray write, and others that are faults."""
    signature, plain = operator.signature, operator.plain_call()

    def mutant(name: str, summary: str, shown_by: str, **how: Any) -> Specimen:
        return Specimen(
            f"{operator.api}-{name}",
            operator.name,
            summary,
            api=operator.api,
            shown_by=tuple(shown_by.split()),
            **how,
        )

    swap = {PARAM_NULLPTR: PARAM_INVALID, PARAM_INVALID: PARAM_NULLPTR}
    yield mutant("wrong-value", "one element of the last output is wrong", "value/", execute=_wrong_value)
    yield mutant(
        "wrong-status",
        "161001 and 161002 are swapped",
        "status/",
        status=lambda call, honest: swap.get(honest, honest),
    )
    yield mutant("stray-write", "writes one byte past the last output", "guards", execute=_stray_write)
    overlooked = {id for each in operator.departures for id in each.rules.split()}
    documented = {rule.id for rule in operator.rules if rule.status} - overlooked
    for rule in sorted(
        documented & {"null", f"{signature.input.removesuffix('Ref')}-dtype", "dim", "broadcast"}
    ):
        yield mutant(
            f"unchecked-{rule}",
            f"accepts a call that breaks only the rule {rule}",
            "status/",
            status=_unchecked(operator, rule),
        )
    maybe = [
        mutant(
            "few-ulp-off",
            "results from 1 to 4 are a few ULP past the limit",
            "value/float32",
            execute=_few_ulp_off(operator),
        ),
        mutant(
            "dropped-tail", "drops what follows the last whole block of 16", "sizes", execute=_dropped_tail
        ),
        mutant("swapped-operands", "swaps two inputs", "value/", execute=_with_inputs(_swapped)),
        mutant(
            "narrow-compute",
            "rounds its inputs to a narrower type",
            "value/float32 value/int",
            execute=_with_inputs(_narrowed),
        ),
        mutant(
            "strides-ignored",
            "reads its last input as dense",
            "views",
            execute=_with_inputs(_strides_ignored),
        ),
        *(
            mutant(
                f"ignored-{name}", f"ignores {name}", "value/", execute=_with_inputs(_ignored(name, plain))
            )
            for name in signature.operands
            if signature.kinds[name] not in ("in", "inout", "list")
        ),
    ]
    if operator.is_elementwise:
        maybe.append(
            mutant(
                "wrong-broadcast", "repeats an input as a flat array", "shapes", execute=_with_inputs(_tiled)
            )
        )
    for specimen in maybe:
        is_about_views = specimen.name.endswith("strides-ignored")
        if (
            not operator.facts.of_kind("no-views")
            and len(plain.inputs[next(reversed(plain.inputs))].shape) > 0
            if is_about_views
            else _differs(operator, specimen, setup)
        ):
            yield specimen
