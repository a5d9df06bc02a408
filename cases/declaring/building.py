"""Lays operands out as a Call."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cases.abi.call import Call, Operands, Shape, Signature, Tensor, Typing
from cases.abi.dtypes import DTYPES, Array
from cases.inputs.layouts import Layout, Layouts, in_turn, place, place_output

HUGE = 2**23
"""No small input is given outputs of more elements."""


def arrays_in(operands: Operands) -> list[Array]:
    items = (item for each in operands for item in (each if isinstance(each, tuple) else (each,)))
    return [item for item in items if isinstance(item, np.ndarray)]


def build(
    signature: Signature,
    typing: Typing,
    operands: Operands,
    out_shapes: Sequence[Shape] | None,
    layouts: Layouts,
    out_layouts: Layouts,
    dense_only: Collection[str] = (),
) -> Call:
    """Without `out_shapes`, each output gets the first input's shape. One array twice gives one tensor."""
    dtypes, turns = dict(zip(signature.typed, typing, strict=True)), in_turn(layouts)
    placed: dict[int, Tensor] = {}

    def layout_of(name: str, turns: Iterator[Layout]) -> Layout:
        layout = next(turns)
        return Layout(guarded=layout.guarded) if name in dense_only else layout

    def tensor(name: str, values: Array) -> Tensor:
        layout = layout_of(name, turns)
        if id(values) not in placed:
            # A list's items can differ from its first in dtype.
            dtype = dtypes[name] if values.dtype == DTYPES[dtypes[name]].numpy else values.dtype.name
            writable = (
                replace(layout, broadcast=()) if layout.broadcast and name in signature.outputs else layout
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
            args[name] = tuple(
                place_output(dtypes[name], each, layout_of(name, out_turns)) for each in shapes
            )
        elif signature.kinds[name] == "out":
            layout = layout_of(name, out_turns)
            args[name] = place_output(dtypes[name], tuple(shape), layout) if dtypes[name] else None
    return Call(signature, args)
