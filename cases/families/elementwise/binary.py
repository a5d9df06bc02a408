"""Operators of two operands, of which one may be a scalar."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from cases.abi.call import Call, Operands, Scalar, Typing
from cases.abi.dtypes import DTYPES, FLOATS, Array
from cases.declaring.parts import Problems
from cases.declaring.truths import Reading, Truth, Unjudged
from cases.families.elementwise.family import Elementwise
from cases.families.elementwise.readings import with_casts, with_rank_0_as_scalar
from cases.inputs import operands as values_for
from cases.inputs.levels import Level, by_level
from cases.inputs.randomness import Stream
from cases.rules.departures.binary import OTHER_COMPUTE_DTYPE, source_compute_dtype
from cases.rules.deviations import Deviation
from cases.rules.expectation import Rule
from cases.rules.promotion import can_cast
from oracles.casts import exactly_wide
from oracles.functions import Function

# What torch makes of a Python number, for each kind of tensor.
_WIDEST = {"bool": "int64", "integer": "int64", "float": "float64", "complex": "complex128"}


def is_whole(dtype: str) -> bool:
    return DTYPES[dtype].kind in ("bool", "integer")


def values_of(operand: Array | Scalar) -> Array:
    return operand.array if isinstance(operand, Scalar) else operand


def replaced(operand: Any, where: Array, values: Any) -> Any:
    """A tensor's values or a scalar, with other values in some places."""
    if not np.any(where):
        return operand
    old = values_of(operand)
    new = np.where(where, np.asarray(values).astype(old.dtype), old)
    return values_for.scalar(operand.dtype, new) if isinstance(operand, Scalar) else new


def past_int8_cast(values: Array) -> Array:
    """The page of Cast promises int32 to int8 only between these ends."""
    return np.asarray((values <= -2048) | (values >= 1920))


@dataclass(frozen=True, eq=False)
class Binary(Elementwise):
    _: KW_ONLY
    otherwise: tuple[Function, Deviation] | None = None
    """A likely mistake, so that a result that has it is named for it."""

    def page_says(self, condition: str) -> bool:
        return self.target.aclnn and any(
            fact.values == (condition,) for fact in self.facts.of_kind("condition")
        )

    def readings(self, call: Call) -> Iterator[Reading]:
        found = list(super().readings(call))
        yield from found
        for reading in found:
            yield from self.variants(call, reading)
        dtype = source_compute_dtype(call, self.target) if self.target.aclnn else None
        if dtype and dtype not in {each.compute for each in found}:
            arguments = [call[name] for name in self.data_names]
            for reading in with_casts(self.function_of(call), dtype, arguments):
                for each in (reading, *self.variants(call, reading)):
                    yield replace(each, deviation=OTHER_COMPUTE_DTYPE)

    def variants(self, call: Call, reading: Reading) -> Iterable[Reading]:
        """Other functions that a library may apply to the same operands."""
        if self.otherwise and reading.compute in FLOATS:
            yield replace(reading, function=self.otherwise[0], deviation=self.otherwise[1])

    def truth(self, call: Call) -> list[Truth] | None:
        dtypes = self.compute_dtypes(call)
        scalars = (each.dtype for each in call.operands if isinstance(each, Scalar))
        if dtypes and not all(can_cast(each, dtypes[0]) or is_whole(each) for each in scalars):
            return [Unjudged("a scalar cannot be cast to the dtype of the arithmetic")]
        if dtypes and not can_cast(dtypes[0], call.output.dtype):
            return [Unjudged("out cannot hold the kind of the result")]
        return super().truth(call)

    def unpromised(self, call: Call, names: Sequence[str], compute: str) -> Callable[..., Array] | None:
        in_range, warned = super().unpromised(call, names, compute), self.warned_of(call, compute)
        if not warned:
            return in_range
        return lambda *x: warned(*map(exactly_wide, x)) | (in_range(*x) if in_range else False)

    def warned_of(self, call: Call, compute: str) -> Callable[..., Array] | None:
        """Given real operands, where a sentence of the page withdraws its promise of accuracy."""
        return None

    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        """Through torch a scalar has 64 bits, so it may hold what the tensor's dtype cannot."""
        sets, scalars = super().value_sets(typing, level), self.signature.named("scalar")
        widest = _WIDEST[DTYPES[typing[0]].kind]
        wide = tuple(
            widest if name in scalars else each
            for name, each in zip(self.signature.typed, typing, strict=True)
        )
        if wide == typing or not self.is_valid(wide):
            return sets

        def wide_scalars(stream: Stream) -> Iterator[Operands]:
            dtypes = self.data_dtypes(wide)
            columns = [
                stream.choices(
                    np.concatenate([values_for.edges(each), values_for.spread(each, 40, stream)]), 512
                )
                for each in dtypes
            ]
            return self.problems_from(wide, columns, by_level(level, 2, 12, 400), stream)

        return sets | {"wide-scalars": wide_scalars}


@dataclass(frozen=True, eq=False)
class Extremum(Binary):
    def readings(self, call: Call) -> Iterator[Reading]:
        yield from super().readings(call)
        yield from with_rank_0_as_scalar(self.function_of(call), self.promise, self.target, call)


@dataclass(frozen=True, eq=False)
class OnIntegers(Binary):
    def truth(self, call: Call) -> list[Truth] | None:
        return super().truth(call) if all(map(is_whole, self.compute_dtypes(call))) else None


@dataclass(frozen=True, eq=False)
class Gcd(OnIntegers):
    def without_undefined(self, typing: Typing, operands: Operands) -> Operands:
        """The most negative value has no magnitude, and Euclid's algorithm may divide it by -1."""
        tame = {
            id(each): replaced(each, each == np.iinfo(each.dtype).min, 0) if each.dtype.kind == "i" else each
            for each in operands
        }
        return tuple(tame[id(each)] for each in operands)


@dataclass(frozen=True, eq=False)
class Shift(OnIntegers):
    """A count is defined from 0 to below the width of the first operand's own dtype."""

    def without_undefined(self, typing: Typing, operands: Operands) -> Operands:
        values, count = operands
        if DTYPES[self.data_dtypes(typing)[1]].kind != "integer":
            return operands
        counts, width = values_of(count), 8 * values.dtype.itemsize
        tame = replaced(count, (counts < 0) | (counts >= width), counts.astype(np.uint8) % width)
        return (tame if values is count else values), tame

    def warned_of(self, call: Call, compute: str) -> Callable[..., Array]:
        return lambda _, count: count >= 8 * DTYPES[call.input.dtype].size


@dataclass(frozen=True, eq=False)
class InOutputDtype(Binary):
    """The page does not promote the inputs: it casts each of them to out's dtype."""

    def compute_dtypes(self, call: Call) -> list[str]:
        is_cast = self.target.aclnn and call.output.dtype in FLOATS
        return [call.output.dtype] if is_cast else super().compute_dtypes(call)


@dataclass(frozen=True, eq=False)
class FromParts(Binary):
    """Makes complex numbers from two real tensors."""

    def own_rules(self) -> Iterable[Rule]:
        def mismatched(call: Call, target: object) -> bool:
            return call.output.dtype != self.natural_output(call.input.dtype)

        yield from super().own_rules()
        yield Rule("part-dtype", "out's parts do not have the inputs' dtype", mismatched, about_dtypes=True)

    def truth(self, call: Call) -> list[Truth] | None:
        return super().truth(call) if all(each.dtype in FLOATS for each in call.inputs.values()) else None
