"""Lays operands out as a Call."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from cases.abi.call import Call, Operands, Shape, Signature, Tensor, Typing
from cases.abi.dtypes import DTYPES, Array
from cases.inputs.layouts import Layouts, in_turn, place, place_output


def build(
    signature: Signature,
    typing: Typing,
    operands: Operands,
    out_shapes: Sequence[Shape] | None,
    layouts: Layouts,
    out_layouts: Layouts,
) -> Call:
    """Without `out_shapes`, each output gets the first input's shape. One array twice gives one tensor."""
    dtypes, turns = dict(zip(signature.typed, typing, strict=True)), in_turn(layouts)
    placed: dict[int, Tensor] = {}

    def tensor(name: str, values: Array) -> Tensor:
        layout = next(turns)
        if id(values) not in placed:
            # A list's items can differ from its first in dtype.
            dtype = dtypes[name] if values.dtype == DTYPES[dtypes[name]].numpy else values.dtype.name
            writable = (
                replace(layout, broadcast=()) if layout.broadcast and name == signature.output else layout
            )
            placed[id(values)] = place(dtype, values, writable)
        return placed[id(values)]

    args: dict[str, Any] = dict.fromkeys(signature.kinds, typing[1])
    for name, value in zip(signature.operands, operands, strict=True):
        kind = signature.kinds[name]
        if value is not None and kind in ("in", "inout", "list"):
            value = tuple(tensor(name, item) for item in value) if kind == "list" else tensor(name, value)
        args[name] = value
    fallback = next((each.shape for each in placed.values()), ())
    shapes = [fallback] * len(signature.outputs) if out_shapes is None else out_shapes
    out_turns = in_turn(out_layouts)
    for name, shape in zip(signature.outputs, shapes or [()], strict=False):
        if signature.kinds[name] == "list_out":
            args[name] = tuple(place_output(dtypes[name], each, next(out_turns)) for each in shapes)
        elif signature.kinds[name] == "out":
            args[name] = place_output(dtypes[name], tuple(shape), next(out_turns))
    return Call(signature, args)
