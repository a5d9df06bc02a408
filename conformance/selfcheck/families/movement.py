"""Specimens of the operators that move data."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cases.abi.call import Call, Scalar, Tensor
from cases.abi.dtypes import DTYPES, Array, convert, raw
from cases.inputs.layouts import place
from conformance.selfcheck.changes import afterward, flat_output, leaves_in, refuses, with_args
from conformance.selfcheck.specimen import Altered, Execute, Legal, Specimen


def _skips_items(skipped: Callable[[int, Tensor], bool]) -> Execute:
    def lost(call: Call) -> Array:
        items = [item for item in call["tensors"] if item.shape != (0,)]
        lengths = [item.shape[call["dim"]] for item in items]
        return np.repeat([skipped(k, item) for k, item in enumerate(items)], lengths)

    return leaves_in(lambda call: np.moveaxis(call.output.view(), call["dim"], 0), lost)


def _fills_first(bits: int) -> Execute:
    def execute(backend: Altered, call: Call) -> None:
        flat_output(call)[:] = bits
        backend.honestly(call)

    return execute


def _forward_only(out: Array, call: Call) -> Array:
    return out[..., ::-1] if call["strides"] and call["strides"][-1] < 0 and out.shape else out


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


def _through_float32(call: Call) -> dict[str, Any]:
    value = call["value"].value
    return {"value": Scalar.of("float32", value)} if DTYPES[call["value"].dtype].kind != "complex" else {}


SPECIMENS = [
    Specimen(
        "cat-skips-stride-0",
        "cat",
        "takes an item with a stride of 0 for an empty one",
        "float32",
        "broadcast",
    ).executes(_skips_items(lambda k, item: 0 in item.strides)),
    Specimen("cat-first-32-items", "cat", "drops the items after the 32nd", "float32", "shapes").executes(
        _skips_items(lambda k, item: k >= 32)
    ),
    Specimen(
        "stack-through-first-dtype",
        "stack",
        "casts every item to the first one's dtype",
        shown_by="mixed-items",
    ).executes(with_args(_items_through_first_dtype)),
    Specimen(
        "split-first-512-outputs",
        "split_tensor split_with_size",
        "leaves the outputs after the 512th unwritten",
        "float32",
        "shapes",
    ).executes(_stops_after_outputs(512)),
    Specimen(
        "reflection-rows-in-blocks",
        "reflection_pad1d",
        "steps through packed rows in whole 32-byte blocks",
        "int8",
        "value/int8",
    ).executes(with_args(_rows_in_whole_blocks)),
    Specimen(
        "replication-large-planes",
        "replication_pad3d",
        "gives zeros for planes of 65,536 elements, padded in depth at rank 5",
        "float32",
        "shapes",
    ).executes(afterward(_zeros_in_large_planes)),
    Specimen(
        "permute-quiets-nan", "permute", "replaces each NaN by the usual one", "float32", "bit-patterns"
    ).executes(afterward(lambda out, call: np.where(np.isnan(out), np.nan, out))),
    Specimen(
        "expand-adds-zero",
        "expand",
        "broadcasts by adding zeros, which turns -0 into 0",
        "float32",
        "bit-patterns",
    ).executes(afterward(lambda out, call: np.where(out == 0, 0, out))),
    Specimen(
        "tril-multiplies",
        "tril",
        "multiplies by a mask, which leaves NaN and -0 above the diagonal",
        "float32",
        "value/float32",
    ).computes(_triangle_by_multiplication),
    Specimen("triu-32-bit-diagonal", "triu", "cuts diagonal to 32 bits", "float32", "arguments").executes(
        with_args(lambda call: {"diagonal": (call["diagonal"] + 2**31) % 2**32 - 2**31})
    ),
    Specimen(
        "roll-unsigned-shift", "roll", "takes a negative shift as positive", "float32", "arguments"
    ).executes(with_args(lambda call: {"shifts": tuple(map(abs, call["shifts"]))})),
    Specimen(
        "strided-slice-forward", "strided_slice", "walks a negative stride forward", "float32", "arguments"
    ).executes(afterward(_forward_only)),
    Specimen(
        "assign-clears-the-rest",
        "strided_slice_assign_v2",
        "clears what lies outside the slice",
        "float32",
        "arguments",
    ).executes(_fills_first(0)),
    Specimen(
        "pad-value-in-float32", "constant_pad_nd", "rounds an int64 value to float32", "int64", "value/int64"
    ).executes(with_args(_through_float32)),
    Specimen(
        "masked-select-restarts",
        "masked_select",
        "writes the last tile's elements at the start of out",
        "float32",
        "large sizes",
    ).executes(afterward(_restarts_each_tile)),
    Legal(
        "masked-select-scribbles",
        "masked_select",
        "leaves other values after the selected elements",
        "float32",
    ).executes(_fills_first(0x55)),
    Legal(
        "pad-another-nan",
        "constant_pad_nd",
        "pads with a NaN of another payload than the scalar's",
        "float32",
    ).executes(_pads_with_another_nan),
    Legal(
        "diag-flat-one-dtype",
        "diag_flat",
        "refuses an out of another dtype, which the vendor's source casts",
        "float32",
    ).answers(refuses(lambda call: call.dtypes[0] != call.dtypes[1])),
]
