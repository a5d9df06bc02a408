"""The calls that test an entry point's statuses. The operator's rules say what each must return."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace

from cases.abi.call import LIST_KINDS, OUT_PARAMETERS, POINTER_KINDS, Call, Shape, Typing
from cases.declaring.operator import Operator
from cases.inputs.layouts import VIEWS
from cases.inputs.randomness import Stream
from cases.inputs.replacing import with_tensor

Conditions = dict[str, Callable[[], Call]]


def conditions(operator: Operator) -> Conditions:
    """One call for each error condition and its legal neighbours, dtypes aside."""
    signature = operator.signature

    def with_null(names: tuple[str, ...], shape: Shape | None = None) -> Call:
        call = operator.plain_call(shape=shape)
        call = replace(call, null_outputs=tuple(name for name in names if name in OUT_PARAMETERS))
        return call.with_args(**{name: None for name in names if name in call.args})

    def with_format(format: str, *names: str) -> Call:
        call = operator.plain_call(shape=(1, 2, 3, 4))
        chosen = {key: tensor for key, tensor in call.tensors.items() if key.partition("[")[0] in names}
        return call.with_tensors({key: replace(tensor, format=format) for key, tensor in chosen.items()})

    def with_empty_list(name: str) -> Call:
        return operator.plain_call().with_args(**{name: ()})

    found: Conditions = {}
    pointers = signature.named(*POINTER_KINDS)
    for names in (*((name,) for name in (*pointers, *OUT_PARAMETERS)), tuple(pointers)):
        found["null/" + "+".join(names)] = functools.partial(with_null, names)
    for fact in operator.facts.of_kind("all-null"):
        found["null/" + "+".join(fact.params)] = functools.partial(with_null, fact.params)
    for name in signature.named(*LIST_KINDS):
        found[f"list/no-{name}"] = functools.partial(with_empty_list, name)
    tensors = signature.tensors
    for format in ("NCHW", "NHWC", "FRACTAL_NZ", "NC1HWC0"):
        for names in (*((name,) for name in tensors), tuple(tensors)):
            found[f"format/{format}/" + "+".join(names)] = functools.partial(with_format, format, *names)
    for rank in range(11):
        shape = (*[1] * rank, 2, 2, 2)[::-1][:rank][::-1]
        found[f"rank/{rank}"] = functools.partial(operator.plain_call, shape=shape)
    # The shortcut for empty tensors must not come before validation.
    empty = operator.inputs.empty_shapes()[0]
    found["empty"] = functools.partial(operator.plain_call, shape=empty)
    found["empty-uint32"] = functools.partial(operator.plain_call, ("uint32",) * len(signature.typed), empty)
    found["empty-rank-9"] = functools.partial(operator.plain_call, shape=(0, *[1] * 8))
    for name in pointers:
        if name != signature.input:
            found[f"empty-null/{name}"] = functools.partial(with_null, (name,), empty)
    return found | operator.inputs.edge_calls()


def crossings(pairs: list[Typing]) -> dict[str, Callable[[Call], Call]]:
    """Changes that send a call down another path of the library, where a check can be missing."""

    def retyped(pair: Typing, call: Call) -> Call:
        for name, dtype in ((call.signature.input, pair[0]), (call.signature.output, pair[1])):
            if call.args[name]:
                call = with_tensor(call, name, dtype, call[name].shape)
        return call.with_args(**dict.fromkeys(call.signature.named("dtype"), pair[1]))

    def strided(call: Call) -> Call:
        for key, tensor in call.tensors.items():
            call = with_tensor(call, key, tensor.dtype, tensor.shape, VIEWS["stepped"])
        return call

    def batched(call: Call) -> Call:
        for key, tensor in call.tensors.items():
            call = with_tensor(call, key, tensor.dtype, (2, *tensor.shape))
        return call

    changes: dict[str, Callable[[Call], Call]] = {"strided": strided, "batched": batched}
    return changes | {"-to-".join(pair): functools.partial(retyped, pair) for pair in pairs}


def crossed(
    operator: Operator, found: Conditions, change: Callable[[Call], Call], stream: Stream
) -> Iterator[Call]:
    """The conditions that are not about dtypes, formats or empty tensors, each with the change."""
    plain = operator.plain_typing
    for make in found.values():
        call = make()
        is_plain = all(
            each.dtype in plain and each.format == operator.format_of(key, len(each.shape)) and each.size
            for key, each in call.tensors.items()
        )
        if is_plain and all(call[name] == plain[1] for name in call.signature.named("dtype")):
            yield change(call)


def on_a_shape(operator: Operator, stream: Stream, shape: Shape | None = None) -> Iterator[Call]:
    """Each edge argument and each mistake, on one shape."""
    rank = min(operator.ranks, key=lambda rank: abs(rank - 3))
    typing, shape = operator.plain_typing, (2, 2, 2, 2, 2, 3, 2, 4)[8 - rank :] if shape is None else shape
    yield from (
        operator.build(typing, operands) for operands in operator.inputs.edge_problems(typing, shape, stream)
    )
    yield from _mistakes(operator.plain_call(typing, shape))


def on_edge_shapes(operator: Operator, size: int, stream: Stream) -> Iterator[Call]:
    """The same on shapes that have one axis of `size`, since shortcuts hide there."""
    for rank in [rank for rank in operator.ranks if rank][: 4 if operator.deep else 3]:
        for axis in range(rank):
            yield from on_a_shape(
                operator, stream, tuple(size if k == axis else (3, 2, 4)[k % 3] for k in range(rank))
            )


def _mistakes(call: Call) -> Iterator[Call]:
    for name in call.signature.named(*POINTER_KINDS):
        yield call.with_args(**{name: None})
    for name in call.signature.named("dtype"):
        yield call.with_args(**{name: "float16"})
    for name in call.signature.named("ints"):
        if items := call.args[name]:
            yield from (call.with_args(**{name: other}) for other in (items[:-1], (*items, 0)))
    for name in call.signature.named("list_out"):
        yield call.with_args(**{name: call[name][:-1]})
    for key, tensor in list(call.tensors.items())[:6]:
        shape = tensor.shape
        yield call.with_tensors({key: replace(tensor, format="FRACTAL_NZ")})
        yield from (with_tensor(call, key, dtype, shape) for dtype in ("uint32", "int32"))
        others = [(*shape[:k], shape[k] + 1, *shape[k + 1 :]) for k in range(len(shape))]
        for other in (*others, (1, *shape), shape[1:], shape[::-1], (*[1] * 9, *shape)[-9:]):
            yield with_tensor(call, key, tensor.dtype, other)
