"""Activations of one tensor. They are graded in ULP, and are allowed their formula's derived bound."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cases.abi.call import Call, Operands, Scalar, Typing
from cases.abi.dtypes import DTYPES, FLOATS, Array, convert
from cases.declaring.operator import Operator
from cases.declaring.parts import Problems
from cases.declaring.truths import Reading
from cases.families.elementwise.shapes import Flaw
from cases.families.elementwise.truths import Elementwise
from cases.families.elementwise.unary import unary
from cases.families.elementwise.unary_inputs import UnaryInputs
from cases.inputs import numbers
from cases.inputs.levels import Level, by_level
from cases.inputs.portable import LN2
from cases.inputs.randomness import Chooser, Stream
from cases.messages import msg
from cases.rules.deviations import SCALAR_NARROWED
from oracles.elementwise.precise import function_of
from oracles.formats import FORMATS
from oracles.functions import Function
from oracles.limits import BY_FORMULA

Formula = Callable[..., Any]
Setting = tuple[Any, ...]
"""A value for each operand but the tensor. None stands for NULL."""


def _exp_edges(dtype: str) -> list[float]:
    """Where 1 + exp(-x) becomes 1, and where exp(2x) and exp(x) overflow."""
    fmt = FORMATS[dtype]
    return [power * LN2 for power in (fmt.precision, (fmt.emax + 1) / 2, fmt.emax + 1)]


@dataclass(frozen=True, eq=False, kw_only=True)
class ActivationInputs(UnaryInputs):
    settings: Sequence[Setting] = ((),)
    """Tables and sweeps get the first, which is the usual one. 16 bits cannot hold the values of the last."""
    illegal: Sequence[Setting] = ()
    joints: Callable[..., Sequence[float]] = lambda *setting: ()
    """Given a setting, the magnitudes at which the formula changes its branch."""

    def _with(self, typing: Typing, x: Array, setting: Setting) -> Operands:
        dtypes = dict(zip(self.signature.typed, typing, strict=True))

        def argument(name: str, value: Any) -> Any:
            if name not in dtypes or value is None:
                return value
            is_whole = DTYPES[dtypes[name]].is_whole
            return Scalar.of(dtypes[name], math.ceil(abs(value)) if is_whole else value)

        return x, *map(argument, self.signature.operands[1:], setting)

    def assemble(self, typing: Typing, data: Iterable[Any], choose: Chooser) -> Operands:
        return self._with(typing, next(iter(data)), choose.pick(self.settings))

    def _edge_points(self, dtype: str) -> Array:
        return np.append(super()._edge_points(dtype), self.joints(*self.settings[0]))

    def _usual_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        def as_usual(problems: Problems, stream: Stream) -> Iterator[Operands]:
            return (self._with(typing, x, self.settings[0]) for x, *_ in problems(stream))

        sets: dict[str, Problems] = {
            name: functools.partial(as_usual, each)
            for name, each in super()._usual_sets(typing[:2], level).items()
        }
        if len(self.settings) > 1:
            count = by_level(level, 2**10, 2**12 if self.operator.is_twin else 2**15, 2**20)
            sets["attributes"] = functools.partial(self._at_settings, typing, self.settings[1:], count)
        return sets

    def _at_settings(
        self, typing: Typing, settings: Sequence[Setting], count: int, stream: Stream
    ) -> Iterator[Operands]:
        dtype = typing[0]
        for setting in settings:
            parts = [numbers.assorted(dtype, count // 8, stream)]
            if dtype in FLOATS:
                moderate = numbers.between(
                    dtype, *numbers.patterns_within(dtype, (2**-8, 2**7)), count, stream
                )
                joints = numbers.neighbours(dtype, np.array([0, *self.joints(*setting)]), 3)
                parts += [moderate, joints, numbers.specials(dtype)]
            else:
                parts.append(convert(np.arange(-8, 9), dtype))
            yield self._with(typing, stream.shuffled(np.concatenate(parts)), setting)

    def hard_problems(self, typing: Typing, stream: Stream) -> Iterable[Operands]:
        if DTYPES[typing[0]].kind == "complex":
            return super().hard_problems(typing, stream)
        return self._at_settings(typing, self.settings[-1:], 256, stream)

    def model_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        for setting in self.settings if len(self.settings) > 1 else ():
            yield self._with(typing, self.sample(typing, 2**16 + 7, stream), setting)

    def edge_problems(self, typing: Typing, shape: tuple[int, ...], stream: Stream) -> Iterator[Operands]:
        x = numbers.harmless(typing[0], shape)
        return (self._with(typing, x, setting) for setting in (*self.settings, *self.illegal))


@functools.cache
def _reading_as(function: Function, where: Callable[..., Array], value: float) -> Function:
    def values(x: Array, *scalars: Array) -> Array:
        return function.vectorised(np.where(where(x, *scalars), value, x), *scalars)

    return Function(function.name, values, signed_zeros=False)


@functools.cache
def _whole(function: Function, work: type[np.floating[Any]], rounding: Callable[[Array], Array]) -> Function:
    """No page says how the result becomes an integer, or what it is where that overflows."""

    def values(x: Array) -> Array:
        return rounding(function.vectorised(x.astype(work)))

    def fits(x: Array) -> Array:
        return np.asarray(values(x).astype(np.float64) <= np.iinfo(x.dtype).max)

    return Function(function.name, values, on_integers=values, defined=fits)


def activation(
    name: str, formula: Formula, read_as: tuple[Callable[..., Array], float] | None = None, **options: Any
) -> Operator:
    """`read_as` marks inputs, given the scalars too, and has a value whose result they may give instead."""

    def function(truths: Elementwise, call: Call) -> Function:
        attributes = [call[each] for each in call.signature.operands if each not in truths.data_names]
        found = function_of(truths.operator.name, formula, *attributes)
        return _whole(found, np.float32, np.trunc) if DTYPES[call.input.dtype].is_whole else found

    def readings(truths: Elementwise, call: Call) -> Iterator[Reading]:
        dtype = call.input.dtype
        if DTYPES[dtype].is_whole:
            real = function_of(truths.operator.name, formula)
            for work, rounding in itertools.product((np.float32, np.float64), (np.trunc, np.rint)):
                yield Reading(_whole(real, work, rounding), dtype, ("",))
            return
        for reading in truths.computed_in(dtype, call):
            yield reading
            if read_as:
                yield replace(reading, function=_reading_as(reading.function, *read_as))

    options = {"edges": _exp_edges, "limits": BY_FORMULA, "promotes": (0,), **options}
    return unary(name, function, inputs=ActivationInputs, readings=readings, **options)


def exact_activation(name: str, formula: Formula, **options: Any) -> Operator:
    """Each result is an operand or a constant. As in torch, a scalar may take the tensor's dtype first."""
    function = Function(formula.__name__, formula, on_integers=formula, signed_zeros=False)

    def readings(truths: Elementwise, call: Call) -> Iterator[Reading]:
        for each in truths.promoted(call):
            yield replace(each, deviation=None) if each.deviation is SCALAR_NARROWED else each

    return unary(name, function, inputs=ActivationInputs, readings=readings, **options)


def forbidding(name: str, is_illegal: Callable[[Any], bool], *values: Any) -> dict[str, Any]:
    """Options for a record whose second operand has illegal values, such as these settings."""

    def applies(operands: Operands) -> bool:
        return is_illegal(operands[1].value.real if isinstance(operands[1], Scalar) else operands[1])

    flaw = Flaw(name, msg("{name} has a value that is not allowed", name=name), applies)
    return {"possible_flaws": [flaw], "illegal": values}
