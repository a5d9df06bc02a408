"""Operators whose result at each place is a function of their broadcast operands' elements there."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np

from cases.abi.call import Call, Operands, Scalar, Shape, Tensor
from cases.abi.dtypes import DTYPES, Array, numeric
from cases.declaring.truths import Mapped, Reading, Truth, Unjudged
from cases.families.elementwise import readings
from cases.families.elementwise.inputs import Columns, ElementwiseInputs
from cases.inputs import broadcasting
from cases.rules.deviations import leniency
from cases.rules.expectation import SILENT, Rule
from cases.rules.promotion import can_cast
from oracles.casts import exactly_wide
from oracles.functions import Function
from oracles.limits import ROUNDED, Limits

__all__ = ["Columns", "Elementwise"]


@dataclass(frozen=True, eq=False)
class Elementwise(ElementwiseInputs):
    function: Function | Callable[..., Function]
    """It takes the tensors and scalars. Where other arguments matter, give a maker of all operands."""
    _: KW_ONLY
    limits: Limits = ROUNDED
    promotes: tuple[int, ...] | None = None
    """The positions of the operands whose dtypes decide the compute dtype; by default, all."""

    FLAWS: ClassVar[Mapping[str, str]] = {"broadcast": "the inputs' shapes cannot be broadcast together"}

    # Shapes and rules.

    def flaws(self, operands: Operands) -> Iterable[str]:
        return ["broadcast"] * (broadcasting.common_shape(_shapes(operands)) is None)

    def out_shapes(self, operands: Operands) -> list[Shape]:
        return [broadcasting.common_shape(_shapes(operands)) or ()]

    def own_rules(self) -> Iterable[Rule]:
        def cannot_hold(call: Call, target: object) -> bool:
            found = self.compute_dtypes(call)
            gives = self.function_of(call).gives if found else "bool"
            result = {"bool": "bool", "complex": "complex64"}.get(gives) or found[0]
            return not can_cast(DTYPES[result].component if gives == "real" else result, call.output.dtype)

        def too_many_runs(call: Call, target: object) -> bool:
            shapes = [tensor.shape for tensor in call.inputs.values()]
            if max(map(len, shapes), default=0) < 6 or broadcasting.merged_rank(shapes) < 6:
                return False
            dtypes = {*(each.dtype for each in call.inputs.values()), *self.compute_dtypes(call)[:1]}
            return not dtypes.isdisjoint(broadcasting.LIMITED_DTYPES)

        if not self.deep:
            yield Rule(
                "result-cast",
                "out cannot hold the kind of the result",
                cannot_hold,
                SILENT,
                about_dtypes=True,
            )
        if len(self.signature.named("in", "inout")) > 1 and self.target.aclnn:
            text = "the broadcast has six or more merged axes, in a dtype that does not support that"
            yield Rule("broadcast-rank", text, too_many_runs, SILENT, source="the page on broadcasting")

    def natural_output(self, dtype: str) -> str:
        function = self.function if isinstance(self.function, Function) else None
        if function and function.gives != "same":
            as_complex = {"float16": "complex32", "float64": "complex128"}.get(dtype, "complex64")
            return {"bool": "bool", "real": DTYPES[dtype].component, "complex": as_complex}[function.gives]
        is_whole = DTYPES[dtype].kind in ("bool", "integer")
        return "float32" if function and is_whole and not function.on_integers else dtype

    # Truth.

    def function_of(self, call: Call) -> Function:
        return self.function if isinstance(self.function, Function) else self.function(*call.operands)

    def compute_dtypes(self, call: Call) -> list[str]:
        """Each dtype in which a library may do the arithmetic; empty if the inputs cannot be promoted."""
        return readings.as_floats(self.promoted_dtypes(call), call, lambda: self.function_of(call))

    def promoted_dtypes(self, call: Call) -> list[str]:
        """The same, before a function without an integer form turns integers into floats."""
        arguments = [call.args[name] for name in self._promoted_names]
        key = tuple(
            (each.dtype, not each.shape) if isinstance(each, Tensor) else getattr(each, "dtype", each)
            for each in arguments
        )
        if key not in self._promotions:
            self._promotions[key] = readings.promoted_dtypes(
                self.facts, self.target, call, self._promoted_names
            )
        return list(self._promotions[key])

    @functools.cached_property
    def _promoted_names(self) -> list[str]:
        return (
            self.data_names if self.promotes is None else [self.signature.operands[k] for k in self.promotes]
        )

    @functools.cached_property
    def _promotions(self) -> dict[object, list[str]]:
        return {}

    def readings(self, call: Call) -> Iterable[Reading]:
        arguments = [call.args[name] for name in self.data_names if call.args[name] is not None]
        for compute in self.compute_dtypes(call):
            yield from readings.with_casts(self.function_of(call), compute, arguments)

    def truth(self, call: Call) -> list[Truth] | None:
        possible = filter(readings.has_reference, self.readings(call))
        found = tuple(sorted(possible, key=lambda reading: leniency(reading.deviation)))
        if not found:
            return None
        first = found[0]
        is_inexact = DTYPES[first.compute].kind in ("float", "complex") and not first.function.is_exact
        if (
            is_inexact
            and first.function.gives != "bool"
            and DTYPES[call.output.dtype].kind in ("bool", "integer")
        ):
            return [Unjudged("an inexact result is cast to an integer, so its last bit decides the value")]
        names = [name for name in self.data_names if call.args[name] is not None]
        arrays = tuple(_array(call[name]) for name in names)
        unpromised = self.unpromised(call, names, first.compute) if self.target.aclnn else None
        return [Mapped(arrays, found, names.index(self.signature.input), unpromised)]

    def unpromised(self, call: Call, names: Sequence[str], compute: str) -> Callable[..., Array] | None:
        """Where the page limits its promise of accuracy to a range."""
        ranges = [
            (names.index(name), float(fact.values[0]), float(fact.values[1]))
            for fact in self.facts.of_kind("accurate")
            for name in fact.params
            if name in names and (not fact.values[2:] or {call.dtype_of(name), compute} & {*fact.values[2:]})
        ]

        def outside(*x: Array) -> Array:
            wide = [(exactly_wide(x[k].real), low, high) for k, low, high in ranges]
            return np.asarray(
                np.logical_or.reduce([((v < low) | (v > high)) & np.isfinite(v) for v, low, high in wide])
            )

        return outside if ranges else None

    def element(self, call: Call, index: int) -> Operands:
        """The operands cut down to those of one output element."""
        shape = call.output.shape
        place = np.unravel_index(index, shape) if shape else ()
        one = (1,) * max(self.ranks[0], 1)

        def cut(values: Array) -> Array:
            return np.array(np.broadcast_to(values, shape)[tuple(map(int, place))]).reshape(
                one if values.ndim or self.deep else ()
            )

        return tuple(cut(each) if isinstance(each, np.ndarray) else each for each in call.operands)


def _shapes(operands: Operands) -> list[Shape]:
    return [each.shape for each in operands if isinstance(each, np.ndarray)]


def _array(argument: Tensor | Scalar) -> Array:
    return numeric(argument.view() if isinstance(argument, Tensor) else argument.array, argument.dtype)
