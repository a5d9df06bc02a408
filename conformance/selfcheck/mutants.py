"""Faults that are generated from any entry point's signature, to show that its checks can fail."""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from cases.abi.call import OFFSETS, PARAM_INVALID, PARAM_NULLPTR, SEEDS, Call, Scalar, Tensor
from cases.abi.dtypes import DTYPES, FLOATS, convert, raw
from cases.declaring.operator import Operator
from cases.declaring.truths import Copied, Tested
from cases.families.generating import Overwritten
from cases.inputs.layouts import DENSE, VIEWS, Layout, place
from cases.inputs.randomness import Stream
from conformance.backends.numpy.backend import NumpyBackend
from conformance.backends.numpy.kernel import Refusal
from conformance.backends.protocol import Setup
from conformance.selfcheck.changes import as_if_dense, last_output, loses_last, moved, then, wide
from conformance.selfcheck.specimen import Altered, Execute, Specimen, Status

_PROBES = 12
_NARROWER = {"float32": "float16", "float64": "float32", "int32": "float32", "int64": "float64"}
_SWAPPED_STATUS = {PARAM_NULLPTR: PARAM_INVALID, PARAM_INVALID: PARAM_NULLPTR}
Change = Callable[[Call], dict[str, Any]]


def _few_ulp_off(operator: Operator) -> Execute:
    """Just past the limit, in one band of results. An exact result is off by one step."""

    def damage(backend: Altered, call: Call) -> None:
        out = call.outputs.get(call.signature.output) or last_output(call)
        if out.dtype in FLOATS:
            limits = operator.truths.ulp_limits
            steps = math.floor(limits.of(out.dtype)) + 3 if limits else 3
            results = np.array(out.view()).reshape(-1)
            size = np.abs(wide(results))
            out.view()[...] = moved(results, np.where((size >= 1) & (size < 4), steps, 0)).reshape(out.shape)

    return then(damage)


def _wrong_value(name: str, backend: Altered, call: Call) -> None:
    """One element in the middle of this output, or of the last tensor of this list."""
    tensors = call.tensors_of(name) if call.args[name] else ()
    for out in [each for each in tensors if each.size][-1:]:
        data = out.storage[out.position(out.size // 2), None].view(np.uint8)
        data[-1] ^= 0x20 if DTYPES[out.dtype].kind in ("float", "complex") else 1


def _outputs_with_values(operator: Operator) -> list[str]:
    """Without those that are NULL or empty in every probe, or to which the page gives no content there."""
    outputs, found = operator.signature.outputs, set[str]()
    for call in _probes(operator, Stream("outputs")) if len(outputs) > 1 else ():
        truths = operator.truths.truth(call) if operator.expectation(call).valid else None
        for (key, tensor), truth in zip(call.outputs.items(), truths or (), strict=False):
            if tensor.size and not (isinstance(truth, Copied) and not truth.readings[0].size):
                found.add(key.partition("[")[0])
        if found == {*outputs}:
            break
    return [name for name in outputs if name in found] or outputs


def _dropped_tail(backend: Altered, call: Call) -> None:
    """Past one block, the last output elements are never written, or else the last inputs never read."""
    source, size = call.input.copy(), last_output(call).size
    if size > 16:
        loses_last(lambda call: size % 16)(backend, call)
        return
    if source.size > 16 and not call.signature.in_place:
        bits = source.view(raw(source.storage)).flat
        bits[source.size // 16 * 16 :] = bits[0]
        call = call.with_tensors({next(iter(call.inputs)): source})
    backend.honestly(call)


def _stray_write(backend: Altered, call: Call) -> None:
    out = last_output(call)
    out.storage[out.position(out.size - 1) + 1 :].view(np.uint8)[:1] ^= 0xFF


def _with_inputs(operator: Operator, change: Change) -> Execute:
    """The honest kernel on other arguments, of which only the results are kept."""

    def execute(backend: Altered, call: Call) -> None:
        other = call.with_private_storages()
        other = other.with_args(**change(other))
        try:
            shapes = backend.kernel_for(other).shapes(other, *other.operands)
        except Refusal:
            shapes = []
        fits = [tensor.shape for tensor in other.outputs.values()] == list(map(tuple, shapes))
        if not fits or operator.expectation(other).unsafe:
            other = call.with_private_storages()
        with contextlib.suppress(IndexError):  # a kernel that misreads its boxes may find no element
            backend.honestly(other)
        for ours, theirs in zip(call.outputs.values(), other.outputs.values(), strict=True):
            ours.view(raw(ours.storage))[...] = theirs.view(raw(theirs.storage))

    return execute


def _swapped(call: Call) -> dict[str, Any]:
    lists = {name: call[name][::-1] for name in call.signature.named("list") if call.args[name]}
    if len(lists) > 1:
        first, second = list(lists)[:2]
        return {first: call[second], second: call[first]}
    first, second = call.signature.input, ["", *call.signature.named("in", "inout")][-1]
    a, b = call.args.get(first), call.args.get(second)
    if not isinstance(a, Tensor) or not b or first == second or (a.dtype, a.shape) != (b.dtype, b.shape):
        return lists
    return {first: place(a.dtype, b.view()), second: place(b.dtype, a.view())}


def _ignored(name: str, plain: Call) -> Change:
    def change(call: Call) -> dict[str, Any]:
        value = call.args[name]
        if isinstance(value, Scalar):
            return {name: Scalar.of(value.dtype, 1)}
        return {} if value in (None, ()) else {name: plain.args[name]}

    return change


def _last_read(operator: Operator) -> slice:
    """A pool's gradient takes only the shape of self, and indices that leave their windows are not run."""
    return slice(1) if operator.family == "pooling" else slice(-1, None)


def _tiled(call: Call) -> dict[str, Any]:
    """An input that broadcasts is repeated as a flat array, which is right only for leading axes."""
    inputs = {name: call.args[name] for name in call.signature.named("in") if call.args[name]}
    shape = call.output.shape
    return {
        name: place(each.dtype, np.resize(each.view(), shape))
        for name, each in inputs.items()
        if each.shape != shape and each.size
    }


def _each_tensor(change: Callable[[Tensor], Tensor], inputs: slice = slice(None)) -> Change:
    def changed(value: Any) -> Any:
        return tuple(map(change, value)) if isinstance(value, tuple) else change(value)

    return lambda call: {name: changed(call[name]) for name in _present_inputs(call)[inputs]}


def _present_inputs(call: Call) -> list[str]:
    """Other seeds give other draws, which are right too."""
    return [name for name in call.signature.inputs if call.args[name] and name not in (*SEEDS, *OFFSETS)]


def _narrowed(tensor: Tensor) -> Tensor:
    if narrow := _NARROWER.get(tensor.dtype):
        return place(tensor.dtype, convert(convert(tensor.view(), narrow), tensor.dtype))
    return tensor


def _unchecked(operator: Operator, rule: str) -> Status:
    def status(call: Call, honest: int) -> int:
        broken = {each.id for each in operator.expectation(call).broken}
        # Where tensors share one dtype, no call breaks the list of only one of them.
        lists = {f"{name.removesuffix('Ref')}-dtype" for name in (*call.signature.typed, "promoted")}
        overlooked = lists if rule in lists else {rule}
        return 0 if rule in broken and broken <= overlooked else honest

    return status


def _probes(operator: Operator, stream: Stream, layout: Layout = DENSE) -> Iterator[Call]:
    """They are no check's calls. Only with equal sizes does a wrong axis give the right shape."""
    inputs = operator.inputs
    usual = [each for each in operator.natural_typings if each[0] in ("float32", "int32", "int64")]
    for turn, typing in zip(range(4 * _PROBES), itertools.cycle(usual or [operator.plain_typing])):
        rank = min(operator.ranks, key=lambda rank: abs(rank - 2 - turn % 2))
        shape = (2, 2, 2, 2, 2, 3, 4, 37)[8 - rank :] if turn < 2 * _PROBES else (3,) * rank
        problems = [inputs.fuzzed(typing, shape, stream, stream, None)]
        if not turn:
            problems += list(inputs.shape_problems(typing, stream))[5::9]
        if turn == 4 * _PROBES - 1:
            problems += inputs.edge_problems(typing, shape, stream)
        if turn >= _PROBES:
            problems += [inputs.plain(typing, shape), inputs.order_sensitive(typing, shape, stream)]
        yield from (operator.build(typing, operands, layout) for operands in problems)


def _differs(operator: Operator, specimen: Specimen, setup: Setup, layout: Layout = DENSE) -> bool:
    """Whether the change is a fault at all: swapping a sum's operands is none."""
    mutant, honest = Altered(setup, specimen), NumpyBackend(replace(setup, options={}))
    for call in _probes(operator, Stream("probe", specimen.name), layout):
        ours, theirs = call.with_private_storages(), call.with_private_storages()
        if not operator.expectation(call).valid or mutant.run(ours).status or honest.run(theirs).status:
            continue
        for key in call.outputs:
            a, b = ours.outputs[key].view(), theirs.outputs[key].view()
            with np.errstate(all="ignore"):
                if np.any((a != b) & ((a == a) | (b == b))):
                    return True
    return False


def _mutant(operator: Operator, name: str, summary: str, shown_by: str) -> Specimen:
    return Specimen(f"{operator.api}-{name}", operator.api, summary, shown_by=shown_by)


def _is_tested(operator: Operator) -> bool:
    """Its first output has many right values, and one that is a few ULP away may be among them."""
    truths = operator.truths.truth(operator.plain_call())
    return bool(truths and isinstance(truths[0], Tested))


def possible_faults(operator: Operator) -> Iterator[Specimen]:
    """Changes that are harmless to some operators."""
    mutant, signature = functools.partial(_mutant, operator), operator.signature
    summary = "results from 1 to 4 are a few ULP past the limit"
    if has_digits := not _is_tested(operator):
        yield mutant("few-ulp-off", summary, "value/float32").executes(_few_ulp_off(operator))
    summary = "drops what follows the last whole block of 16"
    yield mutant("dropped-tail", summary, "sizes").executes(_dropped_tail)
    if has_several := len(signature.inputs) > 1 or signature.named("list"):
        yield mutant("swapped-operands", "swaps two inputs", "value/").executes(
            _with_inputs(operator, _swapped)
        )
    summary, execute = "rounds its inputs to a narrower type", _with_inputs(operator, _each_tensor(_narrowed))
    if has_digits:
        yield mutant("narrow-compute", summary, "value/float32 value/int").executes(execute)
    for name in signature.operands:
        if name not in signature.inputs:
            execute = _with_inputs(operator, _ignored(name, operator.plain_call()))
            yield mutant(f"ignored-{name}", f"ignores {name}", "value/").executes(execute)
    if has_several and operator.is_elementwise and not signature.input_lists:
        summary = "repeats an input as a flat array"
        yield mutant("wrong-broadcast", summary, "shapes").executes(_with_inputs(operator, _tiled))


def mutants_of(operator: Operator, setup: Setup) -> Iterator[Specimen]:
    """First a wrong value in each output, a wrong status and a stray write. Then others that are faults."""
    mutant = functools.partial(_mutant, operator)
    *earlier, last = _outputs_with_values(operator)
    for name in (last, *earlier):
        wrong = mutant(
            f"wrong-{'value' if name == last else name}", f"one element of {name} is wrong", "value/"
        )
        yield wrong.executes(then(functools.partial(_wrong_value, name)))
    swapped = mutant("wrong-status", "161001 and 161002 are swapped", "status/")
    yield swapped.answers(lambda call, honest: _SWAPPED_STATUS.get(honest, honest))
    yield mutant("stray-write", "writes one byte past the last output", "guards").executes(then(_stray_write))
    overlooked = {id for each in operator.status_deviations for id in each.rules.split()}
    documented = {rule.id for rule in operator.rules if rule.status} - overlooked
    usual = {"null", f"{operator.signature.input.removesuffix('Ref')}-dtype", "dim", "broadcast"}
    for rule in sorted(documented & usual):
        summary = f"accepts a call that breaks only the rule {rule}"
        yield mutant(f"unchecked-{rule}", summary, "status/").answers(_unchecked(operator, rule))
    is_read = not any(isinstance(each, Overwritten) for each in operator.declared.values())
    if (
        is_read
        and [*operator.plain_call().inputs.values()][-1].shape
        and not operator.facts.of_kind("no-views")
    ):
        dense = _each_tensor(lambda each: replace(each, strides=as_if_dense(each)), _last_read(operator))
        summary, execute = "reads its last input as dense", _with_inputs(operator, dense)
        ignored = mutant("strides-ignored", summary, "views").executes(execute)
        # A gradient may take only the shape of its last input, and that input may be one number.
        if len(operator.signature.inputs) == 1 or _differs(operator, ignored, setup, VIEWS["scrambled"]):
            yield ignored
    yield from (each for each in possible_faults(operator) if _differs(operator, each, setup))
