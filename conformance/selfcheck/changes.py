"""The kinds of change that specimens of any operator are made of."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from cases.abi.call import PARAM_INVALID, Call, Shape, Tensor, dense_strides
from cases.abi.dtypes import Array, raw
from conformance.backends.numpy.backend import operator_name
from conformance.backends.numpy.kernels import KERNELS
from conformance.selfcheck.specimen import Altered, Execute, Status, Values
from oracles.formats import FORMATS

When = Callable[[Call], object]


def wide(values: Array) -> Array:
    return values.astype(np.float64)


def moved(results: Array, steps: Any) -> Array:
    """Each ordinary result, a number of representable values further from zero."""
    ordinary = np.isfinite(results * 2) & (np.abs(results) > FORMATS[results.dtype.name].smallest_normal)
    bits = results.view(f"i{results.dtype.itemsize}")
    return np.asarray(bits + np.where(ordinary, steps, 0).astype(bits.dtype)).view(results.dtype)


def changed(call: Call, side: str, **descriptor: Any) -> Call:
    """The call as a kernel sees it that gets one tensor's descriptor wrong."""
    name = getattr(call.signature, side)
    return call.with_args(**{name: replace(call[name], **descriptor)})


def restrided(side: str, strides: Callable[[Tensor], Shape]) -> Execute:
    return lambda backend, call: backend.honestly(changed(call, side, strides=strides(getattr(call, side))))


def as_if_dense(tensor: Tensor) -> Shape:
    """The strides of a dense tensor, unless they would leave the storage."""
    fits = tensor.offset + tensor.size <= tensor.storage.size
    return dense_strides(tensor.shape) if fits else tensor.strides


def ignores_offset(backend: Altered, call: Call) -> None:
    backend.honestly(changed(call, "input", offset=0))


def wrong_at(condition: Callable[[Array], Array], wrong: Values | float) -> Values:
    """At the inputs that meet the condition, a constant or what `wrong` gives."""
    return lambda x, y: np.where(condition(x), wrong(x, y) if callable(wrong) else wrong, y).astype(y.dtype)


def off_at(condition: Callable[[Array], Array], steps: int) -> Values:
    return wrong_at(condition, lambda x, y: moved(y, steps))


def in_tail(x: Array) -> Array:
    """The places after the last whole block of 16."""
    return np.arange(x.size) >= x.size // 16 * 16


def last_output(call: Call) -> Tensor:
    return [tensor for tensor in call.outputs.values() if tensor.size][-1]


def flat_output(call: Call) -> np.flatiter[Any]:
    """The bits of the last output."""
    out = last_output(call)
    return out.view(raw(out.storage)).flat


def honest_results(call: Call, **changes: Any) -> Any:
    """What the sound kernel computes, with these operands in place of the call's."""
    operands = dict(zip(call.signature.operands, call.operands, strict=True)) | changes
    return KERNELS[operator_name(call)].compute(call, *operands.values())


def with_args(change: Callable[[Call], dict[str, Any]]) -> Execute:
    return lambda backend, call: backend.honestly(call.with_args(**change(call)))


def then(damage: Execute) -> Execute:
    def execute(backend: Altered, call: Call) -> None:
        backend.honestly(call)
        damage(backend, call)

    return execute


def afterward(change: Callable[[Array, Call], Any]) -> Execute:
    """`change` gets the last output's honest elements, and returns what to store."""

    def damage(backend: Altered, call: Call) -> None:
        out = last_output(call).view()
        out[...] = change(out.copy(), call)

    return then(damage)


def wrong_when(when: When) -> Execute:
    """The last element of the last output has its highest exponent or value bit flipped."""

    def damage(backend: Altered, call: Call) -> None:
        if when(call):
            out = last_output(call)
            out.storage[out.position(out.size - 1), None].view(np.uint8)[-1] ^= 0x40

    return then(damage)


def leaves_in(view: Callable[[Call], Any], skipped: Callable[[Call], Any]) -> Execute:
    """The elements that `skipped` indexes in this view of an output keep what they held."""

    def execute(backend: Altered, call: Call) -> None:
        out, part = view(call), skipped(call)
        before = out[part].copy()
        backend.honestly(call)
        out[part] = before

    return execute


def leaves(skipped: Callable[[Call], slice | None]) -> Execute:
    return leaves_in(flat_output, lambda call: skipped(call) or slice(0))


def loses_last(count: Callable[[Call], int]) -> Execute:
    return leaves(lambda call: slice(last_output(call).size - count(call), None))


def accepts(when: When, status: int = PARAM_INVALID) -> Status:
    return lambda call, honest: 0 if honest == status and when(call) else honest


def refuses(when: When, status: int = PARAM_INVALID) -> Status:
    return lambda call, honest: status if honest == 0 and when(call) else honest
