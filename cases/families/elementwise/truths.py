"""The truth of an elementwise operator: a function, and the legal ways to compute it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from cases.abi.call import Call, Scalar, Tensor
from cases.abi.dtypes import DTYPES, FLOATS, Array
from cases.declaring.operator import remembered
from cases.declaring.parts import Truths
from cases.declaring.truths import Mapped, Reading, Truth, Unjudged
from cases.families.elementwise.part import ElementwisePart
from cases.families.elementwise.readings import (
    array_of,
    casts_key,
    has_reference,
    promoted_dtypes,
    with_casts,
)
from cases.rules.deviations import CAST_TO_OUT, Deviation, leniency
from oracles.casts import exactly_wide
from oracles.functions import Function
from oracles.limits import ROUNDED, Limits

FunctionOf = Callable[["Elementwise", Call], Function]
Variants = Callable[["Elementwise", Call, Reading], Iterable[Reading]]
Region = Callable[..., Array]
"""Given flat operands, which elements lie in it."""
_HALVES = ("float16", "bfloat16")
_READINGS: dict[object, tuple[Reading, ...]] = {}
_PROMOTIONS: dict[object, list[str]] = {}


def or_else(function: Function, deviation: Deviation | None = None) -> Variants:
    """Another reading of the page for floats, or a likely mistake, so that a result is named for it."""

    def variants(truths: Elementwise, call: Call, reading: Reading) -> Iterator[Reading]:
        if reading.compute in FLOATS:
            yield replace(reading, function=function, deviation=deviation or reading.deviation)

    return variants


def given(call: Call) -> dict[str, Tensor | Scalar]:
    """The tensors and scalars that go in, without those that are NULL."""
    return {name: call[name] for name in call.signature.typed_operands if call.args[name] is not None}


@dataclass(frozen=True, eq=False)
class Elementwise(ElementwisePart, Truths):
    """Each function among the fields gets this part first."""

    function: Function | FunctionOf
    """It takes the tensors and scalars. Where other arguments or the dtypes matter, give a maker."""
    _: KW_ONLY
    of_complex: Function | None = None
    """For a complex first input, where that result is inexact and the real one is not."""
    limits: Limits = ROUNDED
    gives_bool: bool = False
    """Says so for a maker of functions."""
    promotes: tuple[int, ...] | None = None
    """The positions of the operands whose dtypes decide the compute dtype; by default, all."""
    computes: Callable[[Elementwise, Call], list[str]] = lambda truths, call: truths.usual_dtypes(call)
    readings: Callable[[Elementwise, Call], Iterable[Reading]] = lambda truths, call: truths.promoted(call)
    remembers: bool = False
    """The readings are costly to list, and depend only on `casts_key`."""
    variants: Variants = lambda truths, call, reading: ()
    """For `readings`: other functions that a library may apply to the same operands."""
    covers: Callable[[Elementwise, Call], bool] = lambda truths, call: True
    """Whether the suite has a reference for the call."""
    unjudged: Callable[[Elementwise, Call], Unjudged | None] = lambda truths, call: None
    range_for: Callable[[Call, str], str | None] = lambda call, compute: compute
    """Given the compute dtype, what the page lists its accurate range under. None where none applies."""
    warned: Callable[[Elementwise, Call, str], Region | None] = lambda truths, call, compute: None
    """Given the compute dtype, the real operands for which a sentence withdraws the promise of accuracy."""

    @property
    def ulp_limits(self) -> Limits:
        return self.limits

    def natural_output(self, dtype: str) -> str:
        function = self._function_for(dtype)
        if not isinstance(function, Function):
            return "bool" if self.gives_bool else dtype
        if function.gives != "same":
            as_complex = {"float16": "complex32", "float64": "complex128"}.get(dtype, "complex64")
            return {"bool": "bool", "real": DTYPES[dtype].component, "complex": as_complex}[function.gives]
        return "float32" if DTYPES[dtype].is_whole and not function.on_integers else dtype

    def _function_for(self, dtype: str) -> Function | FunctionOf:
        return self.of_complex if self.of_complex and DTYPES[dtype].kind == "complex" else self.function

    def function_of(self, call: Call) -> Function:
        function = self._function_for(call.input.dtype)
        return function if isinstance(function, Function) else function(self, call)

    def compute_dtypes(self, call: Call) -> list[str]:
        """Each dtype in which a library may do the arithmetic; empty if the inputs cannot be promoted."""
        return self.computes(self, call)

    def usual_dtypes(self, call: Call) -> list[str]:
        """A function without an integer form computes integers in float32, or in out's wider dtype."""
        dtypes = self.promoted_dtypes(call)
        inexact = [dtype for dtype in dtypes if not DTYPES[dtype].is_whole]
        if inexact == dtypes or self.function_of(call).on_integers:
            return dtypes
        is_double = DTYPES[call.output.dtype].component == "float64"
        return list(dict.fromkeys([*inexact, "float32", "float64" if is_double else "float32"]))

    def promoted_dtypes(self, call: Call) -> list[str]:
        names = self.data_names
        if self.promotes is not None:
            names = [self.signature.operands[k] for k in self.promotes]
        key = tuple(
            (each.dtype, not each.shape) if isinstance(each, Tensor) else getattr(each, "dtype", each)
            for each in map(call.args.get, names)
        )
        find = functools.partial(promoted_dtypes, self.facts, self.target, call, names)
        return list(remembered(_PROMOTIONS, (self, key), find))

    def promoted(self, call: Call) -> list[Reading]:
        """The function, in each compute dtype and after each legal cast."""
        computes, out = self.compute_dtypes(call), call.output.dtype
        found = [each for compute in computes for each in self.computed_in(compute, call)]
        if out in _HALVES and computes == ["float32"] and DTYPES[call.input.dtype].kind == "integer":
            found.append(
                replace(found[0], compute=out, casts=(out,) * len(found[0].casts), deviation=CAST_TO_OUT)
            )
        return found

    def computed_in(self, compute: str, call: Call) -> Iterator[Reading]:
        return with_casts(self.function_of(call), compute, list(given(call).values()))

    def with_variants(self, call: Call, found: Sequence[Reading]) -> list[Reading]:
        return [*found, *(each for reading in found for each in self.variants(self, call, reading))]

    def _strictest_first(self, call: Call) -> tuple[Reading, ...]:
        possible = filter(has_reference, self.readings(self, call))
        return tuple(sorted(possible, key=lambda reading: leniency(reading.deviation)))

    def truth(self, call: Call) -> list[Truth] | None:
        if not self.covers(self, call):
            return None
        if unjudged := self.unjudged(self, call):
            return [unjudged]
        if self.remembers:
            found = remembered(_READINGS, (self, casts_key(call)), lambda: self._strictest_first(call))
        else:
            found = self._strictest_first(call)
        if not found:
            return None
        first = found[0]
        is_inexact = not DTYPES[first.compute].is_whole and not first.function.is_exact
        if is_inexact and first.function.gives != "bool" and DTYPES[call.output.dtype].is_whole:
            return [Unjudged("an inexact result is cast to an integer, so its last bit decides the value")]
        arguments = given(call)
        names, arrays = tuple(arguments), tuple(map(array_of, arguments.values()))
        unpromised = self._unpromised(call, names, first.compute) if self.target.aclnn else None
        return [Mapped(arrays, names, found, names.index(self.signature.input), unpromised)]

    def _unpromised(self, call: Call, names: Sequence[str], compute: str) -> Region | None:
        warned, listed_under = self.warned(self, call, compute), self.range_for(call, compute)
        ranges = [
            (names.index(name), float(fact.values[0]), float(fact.values[1]))
            for fact in self.facts.of_kind("accurate")
            for name in fact.params
            if listed_under and name in names
            if not fact.values[2:] or {call.dtype_of(name), listed_under} & {*fact.values[2:]}
        ]

        def outside(*x: Array) -> Array:
            wide = [(exactly_wide(x[k].real), low, high) for k, low, high in ranges]
            regions = [((v < low) | (v > high)) & np.isfinite(v) for v, low, high in wide]
            if warned:
                regions.append(warned(*map(exactly_wide, x)))
            return np.asarray(functools.reduce(np.logical_or, regions))

        return outside if ranges or warned else None
