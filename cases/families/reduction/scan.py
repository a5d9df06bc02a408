"""Operators that give a result for each prefix along one axis."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from cases.abi.call import Call, Operands, Shape, Typing
from cases.families.reduction.family import Reduction
from cases.families.reduction.reducers import Rows
from cases.inputs.levels import Level
from cases.inputs.rows import from_rows, to_rows


@dataclass(frozen=True, eq=False)
class Scan(Reduction):
    """Each output has the input's shape, with one result for each prefix along dim."""

    takes: str = "dim"

    def flaws(self, operands: Operands) -> Iterable[str]:
        return [flaw for flaw in super().flaws(operands) if flaw != "empty-axis"]

    def out_shapes(self, operands: Operands) -> list[Shape]:
        return [operands[0].shape] * len(self.signature.outputs)

    def lengths(self, typing: Typing, name: str, level: Level) -> tuple[int, ...]:
        # Every element has a result of its own, so one row of a million shows as much as several.
        lengths = super().lengths(typing, name, level)
        return tuple(length for length in lengths if level == "full" or length not in (2**16, 2**21))

    def rows(self, call: Call) -> Rows:
        options, rows = self.options(call.operands), super().rows(call)
        shape, axes, step = call.input.shape, self.axes(call.operands), -1 if options.get("reverse") else 1
        values = rows.values[:, ::step]
        if options.get("exclusive"):
            values = np.concatenate([np.zeros_like(values[:, :1]), values[:, :-1]], axis=1)
        return replace(
            rows,
            values=values,
            unpromised=None if rows.unpromised is None else rows.unpromised[:, ::step],
            running=True,
            to_output=lambda results: from_rows(results[:, ::step], shape, axes),
            from_output=lambda results: to_rows(results.reshape(shape), axes)[:, ::step],
        )
