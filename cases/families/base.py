"""What every operator record provides. The worker, judge, fuzzer and reports know no more than this."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from cases.abi.call import Call, Shape, Signature
from cases.abi.dtypes import DTYPES, Array, convert
from cases.abi.products import LINES, NEW_LINES, Docs, Target
from cases.families.truth import Truth
from cases.inputs import boundaries
from cases.inputs.layouts import DENSE, Layout, place, place_output
from cases.inputs.levels import Level
from cases.inputs.numbers import Span
from cases.inputs.randomness import Chooser, Stream
from cases.rules.deviations import Deviation
from cases.rules.expectation import Expectation, Rule, expect

Pair = tuple[str, str]
Attributes = dict[str, Any]
Support = Literal["yes", "no", "silent"]
_SUPPORT: dict[str, Support] = {"Y": "yes", "N": "no", "?": "silent"}


@dataclass(frozen=True)
class Problem:
    """A call's values and attributes, before they are laid out."""

    values: Array
    attributes: Attributes = field(default_factory=dict)


Problems = Callable[[Stream], Iterable[Problem]]


@dataclass(frozen=True, eq=False, kw_only=True)
class Operator(ABC):
    name: str
    page: str
    """The page in hicann/ops-math that the rules come from."""
    signatures: tuple[Signature, ...]
    lines: Mapping[Docs, str]
    """A letter per product line, in the order of LINES: Y supported, N unsupported, ? silent."""
    dtypes_only_for_a3: tuple[Docs, ...] = ()
    """Pages that support Atlas A2 but label their dtype lists for Atlas A3 alone."""
    ranks: range = range(9)
    by_default: bool = True
    deterministic_in: tuple[Docs, ...] = ("8.5", "9.0", "9.1")
    """The pages that say that it is deterministic by default."""

    def support(self, line: str, docs: Docs) -> Support:
        return _SUPPORT[self.lines[docs][list(LINES).index(line)]]

    def borrowing(self, target: Target) -> str:
        """Says whose promises stand in where the page makes none for this line; else empty."""
        if target.line == "A2" and target.docs in self.dtypes_only_for_a3:
            return f"the {target.docs} page lists dtypes for Atlas A3 only; Atlas A2 is held to those"
        if self.support(target.line, target.docs) != "silent":
            return ""
        order = list(LINES)
        nearest = min(
            (line for line in order if self.support(line, target.docs) == "yes"),
            key=lambda line: (
                (line in NEW_LINES) != target.has_bfloat16,
                abs(order.index(line) - order.index(target.line)),
            ),
        )
        return (
            f"the {target.docs} page is silent on {LINES[target.line]}, "
            f"which is held to its promises for {LINES[nearest]}"
        )

    def expectation(self, call: Call, target: Target) -> Expectation:
        silent = self.support(target.line, target.docs) == "silent"
        return expect(self.rules(call.signature), call, target, excused_refusal=silent)

    def pairs(self, signature: Signature, target: Target) -> tuple[Pair, ...]:
        """The (self, out) dtypes that the page allows."""
        return _allowed_pairs(self, signature, target)

    def build(
        self, signature: Signature, pair: Pair, problem: Problem, source: Layout = DENSE, out: Layout = DENSE
    ) -> Call:
        args = {signature.input: place(pair[0], problem.values, source), **problem.attributes}
        args |= dict.fromkeys(signature.named("dtype"), pair[1])
        if not signature.in_place:
            shape = self.out_shape(problem.values.shape, problem.attributes)
            args[signature.output] = place_output(pair[1], shape, out)
        return Call(signature, args)

    def plain_call(
        self,
        signature: Signature,
        pair: Pair = ("float32", "float32"),
        shape: Shape | None = None,
        **changes: Any,
    ) -> Call:
        """A small call with harmless values: the one that any working library gets right."""
        shape = self.shape_of_size(6) if shape is None else shape
        values = convert(np.resize([1, 2, 1, 3, 1, 1], shape), pair[0])
        return self.build(signature, pair, Problem(values, self.plain_attributes(shape) | changes))

    def natural_output(self, dtype: str) -> str:
        """out's dtype where only self's is known."""
        return dtype

    def shape_of_size(self, count: int) -> Shape:
        return (count,)

    def plain_attributes(self, shape: Shape) -> Attributes:
        return {}

    def draw_attributes(self, shape: Shape, dtype: str, choose: Chooser) -> Attributes:
        """Attributes that make a valid call at this shape."""
        return self.plain_attributes(shape)

    def fit_attributes(self, shape: Shape, attributes: Attributes) -> Attributes:
        """The nearest attributes that suit another shape."""
        return attributes

    def empty_shapes(self) -> list[Shape]:
        return [(0,), (0, 3), (3, 0), (2, 0, 5), (0, 0), (1, 1, 1, 1, 1, 1, 1, 0)]

    def boundary_shapes(self, dtype: str, wide: bool, stream: Stream) -> Iterator[tuple[Shape, Attributes]]:
        """Shapes on both sides of the hardware's boundaries; the larger ones too if `wide`."""
        size = DTYPES[dtype].size
        for count in boundaries.small_sizes(size) + (boundaries.medium_sizes(size) if wide else []):
            shape = self.shape_of_size(count)
            yield shape, self.draw_attributes(shape, dtype, stream)

    def long_shape(self, rank: int, axis: int, length: int, dtype: str) -> Shape:
        """A shape in which one axis is long, and the next one round is not 1."""
        return tuple(length if k == axis else 2 if k == (axis + 1) % rank else 1 for k in range(rank))

    def edge_attributes(self, shape: Shape) -> list[Attributes]:
        """Attributes on both sides of each limit that this shape sets."""
        return [self.plain_attributes(shape)]

    def hard_problems(self, pair: Pair, stream: Stream) -> Iterator[Problem]:
        """Short inputs at the edges of the dtypes, for a pair that has no value checks of its own."""
        return iter(())

    def excuse_for_descriptor(self, call: Call, change: str, target: Target) -> Deviation | None:
        """The deviation under which the vendor's source makes this change to a caller's aclTensor."""
        return None

    def telling(self, pair: Pair, count: int, stream: Stream) -> Array:
        """Values that any sound algorithm gets right, and that still show a lost or misplaced element."""
        return self.sample(pair, count, stream)

    def order_sensitive(self, pair: Pair, count: int, stream: Stream) -> Array:
        """Values on which a change of algorithm or order between two calls would show."""
        return self.sample(pair, count, stream)

    def draw_values(
        self, pair: Pair, count: int, choose: Chooser, stream: Stream, span: Span | None
    ) -> Array:
        """The fuzzer's values: `choose` picks a recipe, and `stream` fills it in."""
        return self.sample(pair, count, stream)

    @abstractmethod
    def rules(self, signature: Signature) -> tuple[Rule, ...]: ...

    @abstractmethod
    def out_shape(self, shape: Shape, attributes: Attributes) -> Shape: ...

    @abstractmethod
    def truth(self, call: Call, target: Target) -> Truth | None:
        """What an accepted call must produce; None where nothing defines it."""

    @abstractmethod
    def sample(self, pair: Pair, count: int, stream: Stream) -> Array:
        """Flat values that show an element read from, or written to, the wrong place."""

    @abstractmethod
    def value_sets(self, signature: Signature, pair: Pair, level: Level) -> dict[str, Problems]:
        """The value checks of one dtype pair, by name."""

    @abstractmethod
    def edge_calls(self, signature: Signature) -> dict[str, Callable[[], Call]]:
        """The operator's own status cases, by name. NULLs, dtypes, formats and ranks are added for it."""


def all_pairs(signature: Signature) -> list[Pair]:
    return [(source, out) for source in DTYPES for out in DTYPES if source == out or not signature.in_place]


def on_line(dtypes: Iterable[str], target: Target) -> tuple[str, ...]:
    """Every page keeps bfloat16 to Ascend 950, Atlas A3 and Atlas A2."""
    return tuple(dtype for dtype in dtypes if dtype != "bfloat16" or target.has_bfloat16)


@functools.cache
def _allowed_pairs(operator: Operator, signature: Signature, target: Target) -> tuple[Pair, ...]:
    calls = ((pair, operator.plain_call(signature, pair)) for pair in all_pairs(signature))
    return tuple(pair for pair, call in calls if operator.expectation(call, target).valid)
