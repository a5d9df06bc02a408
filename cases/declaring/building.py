"""Lays operands out as a Call."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cases.abi.call import LIST_KINDS, Call, Operands, Shape, Signature, Tensor, Typing
from cases.abi.dtypes import DTYPES, Array
from cases.inputs.layouts import Layout, Layouts, in_turn, place, place_output

HUGE = 2**23
"""No small input is given outputs of more elements."""


def arrays_in(operands: Operands) -> list[Array]:
    items = (item for each in operands for item in (each if isinstance(each, tuple) else (each,)))
    return [item for item in items if isinstance(item, np.ndarray)]


def shapes_by_output(signature: Signature, out_shapes: Sequence[Shape]) -> dict[str, list[Shape]]:
    lists = [name for name in signature.outputs if signature.kinds[name] in LIST_KINDS]
    items = (len(out_shapes) - len(signature.outputs)) // max(len(lists), 1) + 1  # the lists have one length
    shapes = map(tuple, out_shapes)
    return {name: list(itertools.islice(shapes, items if name in lists else 1)) for name in signature.outputs}


def build(
    signature: Signature,
    typing: Typing,
    operands: Operands,
    out_shapes: Sequence[Shape] | None,
    layouts: Layouts,
    out_layouts: Layouts,
    dense_only: Collection[str] = (),
    transposable: Collection[str] = (),
) -> Call:
    """Without `out_shapes`, each output gets the first input's shape. One array twice gives one tensor."""
    dtypes, turns = dict(zip(signature.typed, typing, strict=True)), in_turn(layouts)
    placed: dict[int, Tensor] = {}

    def layout_of(name: str, turns: Iterator[Layout]) -> Layout:
        layout = next(turns)
        if name in transposable and name not in dense_only and layout.depth[:1] > layout.depth[1:2]:
            return Layout(depth=(1, 0), guarded=layout.guarded)
        return Layout(guarded=layout.guarded) if name in dense_only or name in transposable else layout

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
        if value is not None and name in signature.inputs:
            is_list = name in signature.input_lists
            value = tuple(tensor(name, item) for item in value) if is_list else tensor(name, value)
        args[name] = value
    if out_shapes is None:
        out_shapes = [next((each.shape for each in placed.values()), ())] * len(signature.outputs)
    out_turns = in_turn(out_layouts)
    for name, own in shapes_by_output(signature, out_shapes).items():
        if name not in signature.inputs:
            ways = [layout_of(name, out_turns) for _ in own]
            made = (place_output(dtypes[name], *each) for each in zip(own, ways, strict=True))
            if not dtypes[name]:
                args[name] = None
            else:
                args[name] = tuple(made) if signature.kinds[name] in LIST_KINDS else next(made, None)
    return Call(signature, args)
