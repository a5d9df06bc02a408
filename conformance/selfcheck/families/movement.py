"""Specimens of the operators that move data."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cases.abi.call import PARAM_INVALID, Call, Scalar, Tensor
from cases.abi.dtypes import DTYPES, Array, convert, raw
from cases.inputs.layouts import place
from conformance.selfcheck.specimen import Altered, Specimen, flat_output

Execute = Callable[[Altered, Call], object]


def _specimen(
    name: str, operator: str, summary: str, shown_by: str, dtype: str | None = "float32", **how: Any
) -> Specimen:
    return Specimen(name, operator, summary, dtype, shown_by=tuple(shown_by.split()), **how)


def _with_args(change: Callable[[Call], dict[str, Any]]) -> Execute:
    return lambda backend, call: backend.honestly(call.with_args(**change(call)))


def _afterward(change: Callable[[Array, Call], Any]) -> Execute:
    """`change` gets the last output's honest elements, and returns what to store."""

    def execute(backend: Altered, call: Call) -> None:
        backend.honestly(call)
        out = list(call.outputs.values())[-1].view()
        out[...] = change(out.copy(), call)

    return execute


def _skips_items(skipped: Callable[[int, Tensor], bool]) -> Execute:
    def execute(backend: Altered, call: Call) -> None:
        before = call.output.view().copy()
        backend.honestly(call)
        items = [item for item in call["tensors"] if item.shape != (0,)]
        lengths = [item.shape[call["dim"]] for item in items]
        lost = np.repeat([skipped(k, item) for k, item in enumerate(items)], lengths)
        np.moveaxis(call.output.view(), call["dim"], 0)[lost] = np.moveaxis(before, call["dim"], 0)[lost]

    return execute


def _rows_in_whole_blocks(call: Call) -> dict[str, Any]:
    source = call.input
    width = source.shape[-1]
    starts = np.arange(source.size // width)[:, None] * (-(-width // 32) * 32)
    values = source.view().reshape(-1).take(starts + np.arange(width), mode="clip")
    return {"self": place(source.dtype, values.reshape(source.shape))}


def _zeros_in_large_planes(out: Array, call: Call) -> Array:
    is_large = out.ndim == 5 and math.prod(call.input.shape[-2:]) >= 2**16 and any(call["padding"][4:])
    return np.zeros_like(out) if is_large else out


def _items_through_first_dtype(call: Call) -> dict[str, Any]:
    first = call.input.dtype
    return {"tensors": tuple(place(first, convert(item.view(), first)) for item in call["tensors"])}


def _triangle_by_multiplication(values: Array, call: Call) -> Array:
    reach = min(max(call["diagonal"], -values.size), values.size)
    return np.asarray(values * np.tri(values.shape[-2], values.shape[-1], reach, values.dtype))


def _stops_after_outputs(count: int) -> Execute:
    def execute(backend: Altered, call: Call) -> None:
        before = [(out, out.storage.copy()) for out in call["out"][count:]]
        backend.honestly(call)
        for out, storage in before:
            out.storage[:] = storage

    return execute


def _forward_only(backend: Altered, call: Call) -> None:
    backend.honestly(call)
    if call["strides"] and call["strides"][-1] < 0 and call.output.shape:
        call.output.view()[...] = call.output.view()[..., ::-1].copy()


def _clears_the_rest(backend: Altered, call: Call) -> None:
    call.output.view()[...] = 0
    backend.honestly(call)


def _scribbles_past_the_selection(backend: Altered, call: Call) -> None:
    flat_output(call)[:] = 0x55
    backend.honestly(call)


def _restarts_each_tile(out: Array, call: Call) -> Array:
    values, mask = (each.reshape(-1) for each in np.broadcast_arrays(*call.operands))
    last = values[-(values.size % 8192 or 8192) :][mask[-(values.size % 8192 or 8192) :] != 0]
    out[: last.size] = last
    return out


def _pads_with_another_nan(backend: Altered, call: Call) -> None:
    backend.honestly(call)
    if call["value"].value != call["value"].value:
        marked = call.with_private_storages().with_args(
            self=place("float32", np.zeros(call.input.shape, np.float32))
        )
        backend.honestly(marked)
        raw(call.output.view())[np.isnan(marked.output.view())] = 0x7FFFFFFF


def _refuses_casts(call: Call, honest: int) -> int:
    return honest or PARAM_INVALID * (call.dtypes[0] != call.dtypes[1])


def _through_float32(call: Call) -> dict[str, Any]:
    value = call["value"].value
    return {"value": Scalar.of("float32", value)} if DTYPES[call["value"].dtype].kind != "complex" else {}


def _low_32_bits(value: int) -> int:
    return (value + 2**31) % 2**32 - 2**31


SPECIMENS = [
    _specimen(
        "cat-skips-stride-0",
        "cat",
        "takes an item with a stride of 0 for an empty one",
        "broadcast",
        execute=_skips_items(lambda k, item: 0 in item.strides),
    ),
    _specimen(
        "cat-first-32-items",
        "cat",
        "drops the items after the 32nd",
        "shapes",
        execute=_skips_items(lambda k, item: k >= 32),
    ),
    _specimen(
        "stack-through-first-dtype",
        "stack",
        "casts every item to the first one's dtype",
        "mixed-items",
        None,
        execute=_with_args(_items_through_first_dtype),
    ),
    _specimen(
        "split-first-512-outputs",
        "split_tensor split_with_size",
        "leaves the outputs after the 512th unwritten",
        "shapes",
        execute=_stops_after_outputs(512),
    ),
    _specimen(
        "reflection-rows-in-blocks",
        "reflection_pad1d",
        "steps through packed rows in whole 32-byte blocks",
        "value/int8",
        "int8",
        execute=_with_args(_rows_in_whole_blocks),
    ),
    _specimen(
        "replication-large-planes",
        "replication_pad3d",
        "gives zeros for planes of 65,536 elements, padded in depth at rank 5",
        "shapes",
        execute=_afterward(_zeros_in_large_planes),
    ),
    _specimen(
        "permute-quiets-nan",
        "permute",
        "replaces each NaN by the usual one",
        "bit-patterns",
        execute=_afterward(lambda out, call: np.where(np.isnan(out), np.nan, out)),
    ),
    _specimen(
        "expand-adds-zero",
        "expand",
        "broadcasts by adding zeros, which turns -0 into 0",
        "bit-patterns",
        execute=_afterward(lambda out, call: np.where(out == 0, 0, out)),
    ),
    _specimen(
        "tril-multiplies",
        "tril",
        "multiplies by a mask, which leaves NaN and -0 above the diagonal",
        "value/float32",
        compute=_triangle_by_multiplication,
    ),
    _specimen(
        "triu-32-bit-diagonal",
        "triu",
        "cuts diagonal to 32 bits",
        "arguments",
        execute=_with_args(lambda call: {"diagonal": _low_32_bits(call["diagonal"])}),
    ),
    _specimen(
        "roll-unsigned-shift",
        "roll",
        "takes a negative shift as positive",
        "arguments",
        execute=_with_args(lambda call: {"shifts": tuple(map(abs, call["shifts"]))}),
    ),
    _specimen(
        "strided-slice-forward",
        "strided_slice",
        "walks a negative stride forward",
        "arguments",
        execute=_forward_only,
    ),
    _specimen(
        "assign-clears-the-rest",
        "strided_slice_assign_v2",
        "clears what lies outside the slice",
        "arguments",
        execute=_clears_the_rest,
    ),
    _specimen(
        "pad-value-in-float32",
        "constant_pad_nd",
        "rounds an int64 value to float32",
        "value/int64",
        "int64",
        execute=_with_args(_through_float32),
    ),
    _specimen(
        "masked-select-restarts",
        "masked_select",
        "writes the last tile's elements at the start of out",
        "large sizes",
        execute=_afterward(_restarts_each_tile),
    ),
    _specimen(
        "masked-select-scribbles",
        "masked_select",
        "leaves other values after the selected elements",
        "",
        execute=_scribbles_past_the_selection,
        legal=True,
    ),
    _specimen(
        "pad-another-nan",
        "constant_pad_nd",
        "pads with a NaN of another payload than the scalar's",
        "",
        execute=_pads_with_another_nan,
        legal=True,
    ),
    _specimen(
        "diag-flat-one-dtype",
        "diag_flat",
        "refuses an out of another dtype, which the vendor's source casts",
        "",
        status=_refuses_casts,
        legal=True,
    ),
]
