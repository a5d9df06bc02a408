"""The calls that test an entry point's statuses. The operator's rules say what each must return."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace

from cases.abi.call import OUT_PARAMETERS, Call, Shape, Signature
from cases.checks import compose
from cases.families.base import Operator, Pair, Problem
from cases.inputs.layouts import VIEWS
from cases.inputs.randomness import Stream

Conditions = dict[str, Callable[[], Call]]


def conditions(operator: Operator, signature: Signature) -> Conditions:
    """One call for each error condition and its legal neighbours, dtypes aside."""

    def with_null(names: tuple[str, ...], shape: Shape | None = None) -> Call:
        call = operator.plain_call(signature, shape=shape)
        call = replace(call, null_outputs=tuple(name for name in names if name in OUT_PARAMETERS))
        return call.with_args(**{name: None for name in names if name in call.args})

    def with_format(format: str, *names: str) -> Call:
        call = operator.plain_call(signature, shape=(1, 2, 3, 4))
        return call.with_args(**{name: replace(call[name], format=format) for name in names})

    plain = functools.partial(operator.plain_call, signature)
    found: Conditions = {}
    pointers = signature.named("in", "out", "inout", "ints")
    for names in (*((name,) for name in (*pointers, *OUT_PARAMETERS)), tuple(pointers)):
        found["null/" + "+".join(names)] = functools.partial(with_null, names)
    tensors = signature.named("in", "out", "inout")
    for format in ("NCHW", "NHWC", "FRACTAL_NZ", "NC1HWC0"):
        for names in (*((name,) for name in tensors), tuple(tensors)):
            found[f"format/{format}/" + "+".join(names)] = functools.partial(with_format, format, *names)
    for rank in range(11):
        found[f"rank/{rank}"] = functools.partial(plain, shape=(*[1] * rank, 2, 2, 2)[::-1][:rank][::-1])
    # The shortcut for empty tensors must not come before validation.
    empty = operator.empty_shapes()[0]
    found["empty"] = functools.partial(plain, shape=empty)
    found["empty-uint32"] = functools.partial(plain, ("uint32", "uint32"), empty)
    found["empty-rank-9"] = functools.partial(plain, shape=(0, *[1] * 8))
    for name in pointers:
        if name != signature.input:
            found[f"empty-null/{name}"] = functools.partial(with_null, (name,), empty)
    return found | operator.edge_calls(signature)


def crossings(pairs: list[Pair]) -> dict[str, Callable[[Call], Call]]:
    """Changes that send a call down another path of the library, where a check can be missing."""

    def retyped(pair: Pair, call: Call) -> Call:
        for name, dtype in ((call.signature.input, pair[0]), (call.signature.output, pair[1])):
            if call.args[name]:
                call = compose.with_tensor(call, name, dtype, call[name].shape)
        return call.with_args(**dict.fromkeys(call.signature.named("dtype"), pair[1]))

    def strided(call: Call) -> Call:
        for name, tensor in call.tensors.items():
            call = compose.with_tensor(call, name, tensor.dtype, tensor.shape, VIEWS["stepped"])
        return call

    def batched(call: Call) -> Call:
        for name, tensor in call.tensors.items():
            call = compose.with_tensor(call, name, tensor.dtype, (2, *tensor.shape))
        return call

    changes: dict[str, Callable[[Call], Call]] = {"strided": strided, "batched": batched}
    return changes | {"-to-".join(pair): functools.partial(retyped, pair) for pair in pairs}


def crossed(found: Conditions, change: Callable[[Call], Call]) -> Iterator[Call]:
    """The conditions that are not about dtypes, formats or empty tensors, each with the change."""
    for make in found.values():
        call = make()
        plain = (
            each.dtype == "float32" and each.format == "ND" and each.size for each in call.tensors.values()
        )
        if all(plain) and all(call[name] == "float32" for name in call.signature.named("dtype")):
            yield change(call)


def on_edge_shapes(operator: Operator, signature: Signature, size: int, stream: Stream) -> Iterator[Call]:
    """Each edge argument and each mistake, on shapes that have one axis of `size`: shortcuts hide there."""
    pair = ("float32", "float32")
    for rank in [rank for rank in operator.ranks if rank][:4]:
        for axis in range(rank):
            shape = tuple(size if k == axis else (3, 2, 4)[k % 3] for k in range(rank))
            values = operator.sample(pair, math.prod(shape), stream).reshape(shape)
            for attributes in operator.edge_attributes(shape):
                yield operator.build(signature, pair, Problem(values, attributes))
            yield from _mistakes(operator.plain_call(signature, pair, shape))


def _mistakes(call: Call) -> Iterator[Call]:
    for name in call.signature.named("in", "out", "inout", "ints"):
        yield call.with_args(**{name: None})
    for name in call.signature.named("dtype"):
        yield call.with_args(**{name: "float16"})
    for name in call.signature.named("ints"):
        yield from (call.with_args(**{name: items}) for items in (call[name][:-1], (*call[name], 0)))
    for name, tensor in call.tensors.items():
        shape = tensor.shape
        yield call.with_args(**{name: replace(tensor, format="FRACTAL_NZ")})
        yield from (compose.with_tensor(call, name, dtype, shape) for dtype in ("uint32", "int32"))
        others = [(*shape[:k], shape[k] + 1, *shape[k + 1 :]) for k in range(len(shape))]
        for other in (*others, (1, *shape), shape[1:], shape[::-1], (*[1] * 9, *shape)[-9:]):
            yield compose.with_tensor(call, name, tensor.dtype, other)
