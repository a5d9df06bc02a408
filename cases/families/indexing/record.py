"""`@indexing`, which is `@operator` with the sizes, rows and further calls that indices need."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cases.abi.call import Call, Operands, Shape, Typing
from cases.abi.dtypes import DTYPES, FLOATS, Array
from cases.abi.products import Target
from cases.declaring.domains import Indices
from cases.declaring.named_inputs import NamedInputs
from cases.declaring.named_shapes import NamedShapes
from cases.declaring.operator import Operator
from cases.declaring.parts import Problems
from cases.declaring.record import operator
from cases.declaring.shorthands import without_result
from cases.declaring.sizes import Known, Size
from cases.inputs import distinct, numbers
from cases.inputs.designed_rows import Batches, DesignedRows
from cases.inputs.levels import Level, by_level
from cases.inputs.randomness import Chooser, First, Stream
from cases.messages import msg
from cases.rules.expectation import Rule, always

FAR = 2**24 + 34
"""An axis whose last index float32 cannot hold."""
ANY_RANK, ONE_AXIS, UP_TO_ONE_AXIS = range(9), range(1, 2), range(2)
_MOST_INDICES = 70001


def length(s: Shape, dim: int) -> int:
    """As in torch, a tensor of rank 0 has one axis."""
    return s[dim] if s else 1


def index_shape(
    choose: Chooser, places: int, elements: int, ranks: range, is_distinct: bool = False
) -> Shape:
    """Of indices that choose among the places of a tensor with so many elements. At first, one for each."""
    count = choose.pick((max(places, 5), 1, 3, places // 2 + 1, 2 * places + 1, 17, 67, 300))
    count = min(count, max(elements, 2**12) * places // max(elements, 1), _MOST_INDICES)
    count = min(count, places) if is_distinct else count
    rank = min(max(choose.pick((1, 1, 1, 2, 2, 3, 0, 8)), ranks.start), ranks.stop - 1)
    if not rank:
        return () if count else (0,)
    shape: list[int] = []
    for factor in (3, 2, 1, 2, 1, 1, 2)[: rank - 1]:
        shape.append(factor if count >= factor else 1)
        count //= shape[-1]
    return (*shape, count)


def drawn(function: Callable[..., Any], ranks: range = ANY_RANK) -> Size:
    return Size(drawn=function, ranks=ranks, affordable=2**17)


def along_dim(ranks: range, is_distinct: bool = False) -> Size:
    """Of a list of indices into the axis dim of the run s."""
    return drawn(
        lambda choose, s, dim: index_shape(choose, length(s, dim), math.prod(s), ranks, is_distinct), ranks
    )


def tuples_shape(choose: Chooser, s: Shape, is_distinct: bool = False) -> Shape:
    """The last axis holds coordinates along the first axes of s."""
    axes = min(choose.pick((1, len(s), 2, choose.integer(1, len(s) or 1))), len(s) or 1, 7)
    ranks = range(1, min(9 - len(s) + axes, 8))
    return (*index_shape(choose, math.prod(s[:axes]), math.prod(s), ranks, is_distinct), axes)


NO_COORDINATES = without_result(
    "no-coordinates", "the last axis of indices is empty", lambda call: call["indices"].shape[-1:] == (0,)
)


def _reads_its_target(call: Call, target: Target) -> bool:
    targets = {call.owners[key] for key in call.outputs}
    return any(call.owners[key] in targets for key in call.inputs if key not in call.outputs)


# The order of the writes would decide what is read.
_OVERLAP = Rule(
    "overlap", "the updated tensor is another input too", _reads_its_target, unsafe=always, by_values=True
)


class AlsoMoved(DesignedRows):
    """For an operator that adds in one mode and copies in another. A copy must keep any bits."""

    def own_batches(self, typing: Typing) -> dict[str, Batches]:
        return super().own_batches(typing) | {"bits": self._bits}

    def _bits(self, typing: Typing, places: Array, length: int, stream: Stream) -> Iterator[Array]:
        count = min(len(places), 6)
        yield self.beside("bits", typing[0], count * length, stream).reshape(count, length)

    def beside(self, name: str, dtype: str, count: int, stream: Stream) -> Array:
        if name == "bits":
            return distinct.distinct(dtype, count, stream)
        return super().beside(name, dtype, count, stream)


@dataclass(frozen=True)
class Few(AlsoMoved):
    """Indices scatter a row's terms, so where each lies in the row matters little, and few rows will do."""

    names: str = "seams random specials one-sign"

    def batches(self, typing: Typing) -> dict[str, Batches]:
        return {name: each for name, each in super().batches(typing).items() if name in self.names.split()}

    def lengths(self, name: str, level: Level, is_usual: bool) -> tuple[int, ...]:
        longest = (70001,) if is_usual and name in ("seams", "bits") else ()
        return by_level(level, (37,), (7, 300, 4099, *longest), super().lengths(name, level, is_usual))

    def edge_rows(self, typing: Typing, most: int, stream: Stream) -> Iterator[Array]:
        return itertools.islice(super().edge_rows(typing, min(most, 16), stream), 1)


@dataclass(frozen=True)
class Moved(Few):
    """Elements that all differ, so that each shows where it came from."""

    names: str = "bits"

    def beside(self, name: str, dtype: str, count: int, stream: Stream) -> Array:
        return distinct.distinct(dtype, count, stream)

    def rough(self, typing: Typing, count: int, length: int, stream: Stream) -> Array:
        return self.beside("bits", typing[0], count * length, stream).reshape(count, length)

    def exact(self, typing: Typing, places: Array, length: int, stream: Stream) -> Array:
        return self.rough(typing, len(places), length, stream)

    def edge_rows(self, typing: Typing, most: int, stream: Stream) -> Iterator[Array]:
        yield distinct.unusual(typing[0])[None]


def gets_far_indices(operator: Operator, typing: Typing, level: Level) -> bool:
    """Only the narrowest dtype is affordable."""
    sized = (each for each in operator.natural_typings if each[0] != "bool")
    narrowest = min(sized, key=lambda each: DTYPES[each[0]].size, default=None)
    return typing == narrowest and level != "smoke" and not operator.is_twin


@dataclass(frozen=True, eq=False)
class IndexInputs(NamedInputs):
    far: Shape = ()
    """A first input in which the plainest call's indices pass 2^24."""

    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        def sizes(stream: Stream) -> Iterator[Operands]:
            return self.boundary_problems(
                typing, by_level(level, (7, 300), (2, 33, 4099, 70001), (2, 33, 4099, 70001)), True, stream
            )

        domains = [self.shapes.tensors[name] for name in self.shapes.inputs]
        has_data = not all(each.GUARDS_MEMORY for each in domains)
        sets: dict[str, Problems] = super().value_sets(typing, level) if has_data else {"random": sizes}
        if isinstance(self.rows, Few) and typing[0] != "float16" and level != "full":
            sets.pop("widths", None)
        if any(isinstance(each, Indices) for each in domains):
            sets["repeated"] = functools.partial(self._repeated, typing, level)
        if typing[0] in FLOATS and not isinstance(self.rows, Moved):
            sets["long-sums"] = functools.partial(self._long_sums, typing)
        if self.far and gets_far_indices(self.operator, typing, level):
            sets["far"] = functools.partial(self._far, typing)
        return sets

    def _merged(self, operands: Operands, step: int) -> Operands:
        """Each `step` indices in a row become one."""
        domains = map(self.shapes.tensors.get, self.shapes.operand_names)
        return tuple(
            np.asarray(each // np.int16(step)) if isinstance(domain, Indices) else each
            for domain, each in zip(domains, operands, strict=True)
        )

    def _at_rank(self, typing: Typing, shape: Shape, choose: Chooser) -> Known:
        low, high = self.operator.ranks[0], self.operator.ranks[-1]
        return self._around(typing, (*[2] * (low - len(shape)), *shape[:high]), choose)

    def _repeated(self, typing: Typing, level: Level, stream: Stream) -> Iterator[Operands]:
        """Indices that meet in pairs, or all in a few places. Other checks avoid that where any may win."""
        for shape in ((6, 3), (5,), (3, 67), (2, 2, 9), (4099, 2), (300, 2))[: by_level(level, 1, 5, 6)]:
            for fill, step in ((self._rough, 2), (self._exact, 1500)):
                yield self._merged(fill(typing, self._at_rank(typing, shape, stream), stream, stream), step)

    def _long_sums(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        """The plainest call adds up all of its terms, which have one sign. A narrow accumulator stalls."""

        def fill(name: str, dtype: str, shape: Shape) -> Array:
            return self.rows.beside("one-sign", dtype, math.prod(shape), stream).reshape(shape)

        optional = {name for name in self.shapes.inputs if self.shapes.tensors[name].optional}
        for shape, absent in (((67, 19), optional), ((67, 19), set()), ((4099, 2), optional)):
            known = self._at_rank(typing, shape, First()) | {"absent": absent}
            yield self._merged(self._operands(known, fill, stream), 2**13)

    def _far(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        def fill(name: str, dtype: str, shape: Shape) -> Array:
            return numbers.random_bits(dtype, math.prod(shape), stream).reshape(shape)

        yield self._operands(self._around(typing, self.far, First()), fill, stream)


@dataclass(frozen=True, eq=False)
class ShapedByValues(NamedShapes):
    result: Callable[..., Shape | None] = lambda: None
    """Given the operands, the output's shape. None if they have no result."""

    def out_shapes(self, operands: Operands) -> list[Shape]:
        shape = self.result(*operands)
        return [operands[0].shape if shape is None else shape]

    def own_rules(self) -> Iterator[Rule]:
        def misfits(call: Call, target: Target) -> bool:
            return bool(self.known_of(call)) and self.result(*call.operands) != call.output.shape

        yield from super().own_rules()
        text = msg("{output} does not have the result's shape", output=self.operator.signature.output)
        yield Rule("out-shape", text, misfits, unsafe=always, by_values=True)


def indexing(
    c_name: str,
    far: Shape = (FAR,),
    result: Callable[..., Shape | None] | None = None,
    parts: dict[str, Any] | None = None,
    **keywords: Any,
) -> Callable[[Callable[..., Any]], Operator]:
    """Without `copies`, the operator only moves elements. `parts` replaces parts of the Operator."""
    defaults = (
        {"rows": Few("seams random specials bits")}
        if "copies" in keywords
        else {"rows": Moved(), "copies": lambda: True}
    )

    def declare(formula: Callable[..., Any]) -> Operator:
        record = operator(c_name, family="index", rules=lambda bound: [_OVERLAP], **(defaults | keywords))(
            formula
        )
        inputs, shapes = record.inputs, record.shapes
        assert isinstance(inputs, NamedInputs) and isinstance(shapes, NamedShapes)
        if result:
            shapes = ShapedByValues(
                shapes.sizes, shapes.conditions, shapes.derived, shapes.rules, result=result
            )
        own: dict[str, Any] = {
            "shapes": shapes,
            "inputs": IndexInputs(inputs.along, inputs.rows, inputs.examples, far),
        }
        return replace(record, **(own | (parts or {})))

    return declare


computing = functools.partial(indexing, copies=lambda: False, rows=Few())
"""For an operator that never only copies."""
