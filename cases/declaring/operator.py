"""What a family of operators provides. Checks, the judge, the fuzzer and the shrinker know nothing else."""

from __future__ import annotations

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, TypeVar

from cases.abi.call import DATA_KINDS, Call, Operands, Shape, Signature, Typing
from cases.abi.dtypes import DTYPES, Array
from cases.abi.products import Target
from cases.abi.promise import LinePromise, Promise
from cases.declaring.building import build
from cases.declaring.shape_rules import shape_rules
from cases.declaring.truths import Truth
from cases.inputs import numbers
from cases.inputs.layouts import DENSE, Layouts
from cases.inputs.levels import Level
from cases.inputs.numbers import Span
from cases.inputs.randomness import Chooser, First, Stream
from cases.pages.releases import NEWEST, bundled
from cases.rules.departures import departures_of
from cases.rules.deviations import Deviation
from cases.rules.expectation import Expectation, Rule, StatusDeviation, expect, holds
from cases.rules.page_rules import PageRules
from cases.rules.promotion import combined

Problems = Callable[[Stream], Iterable[Operands]]
T = TypeVar("T")
Family = TypeVar("Family", bound="Operator")
_EXPECTATIONS: dict[object, Expectation] = {}
_OPEN_RULES: dict[object, list[Rule]] = {}  # those that a call's outline does not rule out
_REMEMBERED = 4000
_PREFERRED = ("float32", "int64", "int32", "bool", "float16", "complex64", *DTYPES)


def _remembered(known: dict[object, T], key: object, work_out: Callable[[], T]) -> T:
    if (found := known.get(key)) is None:
        if len(known) > _REMEMBERED:
            known.clear()
        found = known[key] = work_out()
    return found


@dataclass(frozen=True, eq=False)
class Operator(ABC):
    """A record. `bound` ties a copy of it to one entry point's promise, and the methods need such a copy."""

    c_name: str
    """As in C, without aclnn. The record covers aclnnInplace + this name too."""
    _: KW_ONLY
    family: str
    by_default: bool = False
    deep: bool = False
    """It gets a check for each dtype pair and error condition, where others get a covering design."""
    all_ranks: range = range(9)
    """The ranks of the first input at which the family can draw a valid call."""
    optional: tuple[int, ...] = ()
    """The positions of operands that may be NULL."""
    rank_0_implied: bool = True
    promise: Promise = field(default=None, repr=False)  # type: ignore[assignment]
    target: Target = field(default_factory=Target, repr=False)

    FLAWS: ClassVar[Mapping[str, str]] = {}
    """What `flaws` can find: the id of each rule, as errata name it, and its text."""
    SHAPELESS: ClassVar[tuple[str, ...]] = ()
    """Operands that decide no shape. A call can lack one and have a wrong shape too."""

    @abstractmethod
    def out_shapes(self, operands: Operands) -> Sequence[Shape]:
        """One for each output tensor. It is asked only about operands without a flaw."""

    @abstractmethod
    def truth(self, call: Call) -> Sequence[Truth] | None:
        """One for each output tensor of an accepted call; None where the suite has no reference."""

    @abstractmethod
    def sample(self, typing: Typing, count: int, stream: Stream) -> Array:
        """Flat values for the first input that show an element read from, or written to, the wrong place."""

    @abstractmethod
    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        """The value checks of one typing, by name."""

    def complete(self, typing: Typing, values: Array, choose: Chooser, stream: Stream) -> Operands:
        """Operands around this first input, valid if its shape allows that. It must work for any shape.

        `choose` decides the structure, and its first options are the plainest. `stream` gives the data.
        """
        return (values,)

    def flaws(self, operands: Operands) -> Iterable[str]:
        """The ids in FLAWS of what leaves these operands without a result. The call stops after stage 1."""
        return ()

    def own_rules(self) -> Iterable[Rule]:
        """Rules that do not stop a call, or that need its dtypes or outputs. The page gives their status."""
        return ()

    def fit(self, operands: Operands) -> Operands:
        """With the nearest attributes that suit tensors whose shapes have changed."""
        return operands

    def without_undefined(self, typing: Typing, operands: Operands) -> Operands:
        """Generated operands, without the values that no call may hold, such as an integer divisor of 0."""
        return operands

    def natural_output(self, dtype: str) -> str:
        """The first output's dtype where only the first input's is known."""
        return dtype

    def draw(self, typing: Typing, shape: Shape, choose: Chooser, stream: Stream) -> Operands:
        """For layout checks: valid operands whose first input has this shape."""
        return self.complete(typing, self._shaped(self.sample, typing, shape, stream), choose, stream)

    def plain(self, typing: Typing, shape: Shape) -> Operands:
        return self.complete(typing, numbers.harmless(typing[0], shape), First(), Stream("plain"))

    def exact_inputs(self, typing: Typing, shape: Shape, stream: Stream) -> Operands:
        """Operands that any sound algorithm gets right, and that still show a lost or misplaced element."""
        return self.draw(typing, shape, stream, stream)

    def order_sensitive(self, typing: Typing, shape: Shape, stream: Stream) -> Operands:
        """Operands on which a change of algorithm or order between two calls would show."""
        return self.draw(typing, shape, First(), stream)

    def fuzzed(
        self, typing: Typing, shape: Shape, choose: Chooser, stream: Stream, span: Span | None
    ) -> Operands:
        """`choose` picks a recipe, and `stream` fills it in. `span` is the magnitudes of --range."""
        return self.draw(typing, shape, choose, stream)

    def hard_problems(self, typing: Typing, stream: Stream) -> Iterable[Operands]:
        """A few short inputs at the edges of the dtypes, for a typing that has no value checks of its own."""
        return ()

    def boundary_problems(
        self, typing: Typing, sizes: Sequence[int], wide: bool, stream: Stream
    ) -> Iterator[Operands]:
        """Problems on both sides of the hardware's boundaries, which lie at these element counts."""
        return (self.draw(typing, self.shape_of_size(count), stream, stream) for count in sizes)

    def edge_problems(self, typing: Typing, shape: Shape, stream: Stream) -> Iterable[Operands]:
        """Arguments on both sides of each limit that this shape sets, legal or not."""
        return [self.draw(typing, shape, First(), stream)]

    def edge_calls(self) -> dict[str, Callable[[], Call]]:
        """The operator's own status cases, by name. NULLs, dtypes, formats and ranks are added for it."""
        return {}

    def shape_problems(self, typing: Typing, stream: Stream) -> Iterable[Operands]:
        """Valid shapes that `draw` would seldom find, such as each direction of broadcasting."""
        return ()

    def model_problems(self, typing: Typing, stream: Stream) -> Iterable[Operands]:
        """What models often ask for, and libraries have fast paths for. Invalid ones are dropped."""
        return ()

    def shape_of_size(self, count: int) -> Shape:
        """A shape of about this many elements."""
        return (*[1] * (self.ranks[0] - 1), count)

    def empty_shapes(self) -> list[Shape]:
        shapes = [(0,), (0, 3), (3, 0), (2, 0, 5), (0, 0), (1, 1, 1, 1, 1, 1, 1, 0)]
        return [shape for shape in shapes if len(shape) in self.ranks] or [(0, *[2] * (self.ranks[0] - 1))]

    def long_shape(self, rank: int, axis: int, length: int, dtype: str) -> Shape:
        """A shape in which one axis is long, and the next one round is not 1."""
        return tuple(length if k == axis else 2 if k == (axis + 1) % rank else 1 for k in range(rank))

    def excuse_for_descriptor(self, call: Call, change: str) -> Deviation | None:
        """The deviation under which the vendor's source makes this change to a caller's aclTensor."""
        return None

    # What follows is the same for every family.

    @cached_property
    def name(self) -> str:
        return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", self.c_name).lower()

    @property
    def apis(self) -> tuple[str, str]:
        """Not every operator has both."""
        return f"aclnn{self.c_name}", f"aclnnInplace{self.c_name}"

    @cached_property
    def is_twin(self) -> bool:
        """It is the in-place form of an entry point that has the same kernel, so it gets fewer calls."""
        return self.api != self.apis[0] and bundled(NEWEST).promise(self.apis[0]) is not None

    def bound(self: Family, promise: Promise, target: Target) -> Family:
        return replace(self, promise=promise, target=target)

    @property
    def signature(self) -> Signature:
        return self.promise.signature

    @property
    def api(self) -> str:
        return self.signature.api

    @cached_property
    def facts(self) -> LinePromise:
        return self.promise.on(self.target.line)

    @cached_property
    def lead(self) -> int:
        """The first input's position among the operands."""
        return self.signature.operands.index(self.signature.input)

    @cached_property
    def ranks(self) -> tuple[int, ...]:
        name = self.signature.input
        listed = self.facts.ranks(name) or range(self.facts.max_rank(name) + 1)
        return tuple(rank for rank in self.all_ranks if rank in listed) or tuple(self.all_ranks)

    @cached_property
    def rules(self) -> tuple[Rule, ...]:
        optional = tuple(self.signature.operands[position] for position in self.optional)
        general = PageRules(self.facts, optional, self.rank_0_implied).all()
        unneeded = (*optional, *self.SHAPELESS)
        own = shape_rules(self.facts, unneeded, self.FLAWS, self.flaws, self.out_shapes, self.own_rules())
        return (*(rule for rule in general if rule.id not in {each.id for each in own}), *own)

    @cached_property
    def departures(self) -> list[StatusDeviation]:
        return departures_of(self.api, self.target.line) if self.target.aclnn else []

    @cached_property
    def _unread_statuses(self) -> frozenset[int]:
        return frozenset(fact.status for fact in self.facts.of_kind("unread") if fact.status)

    def expectation(self, call: Call) -> Expectation:
        """Stage 1 sees only descriptors, so calls that differ in their data share one expectation."""
        return _remembered(_EXPECTATIONS, (self, call.descriptors), lambda: self._expectation(call))

    def _by_the_rules(self, call: Call) -> Expectation:
        silent = self.promise.support(self.target.line) == "silent"
        rules = _remembered(
            _OPEN_RULES,
            (self, call.outline),
            lambda: [r for r in self.rules if not r.by_outline or holds(r.applies, call, self.target)],
        )
        return expect(rules, self.departures, call, self.target, excused_refusal=silent)

    def _expectation(self, call: Call) -> Expectation:
        expectation = self._by_the_rules(call)
        if self._unread_statuses and str(call) != str(self.plain_call()):
            return replace(expectation, unread=self._unread_statuses)
        return expectation

    def build(
        self,
        typing: Typing,
        operands: Operands,
        source: Layouts = DENSE,
        out: Layouts = DENSE,
    ) -> Call:
        shapes = None if any(True for _ in self.flaws(operands)) else self.out_shapes(operands)
        return build(self.signature, typing, operands, shapes, source, out)

    def plain_call(self, typing: Typing | None = None, shape: Shape | None = None, **changes: Any) -> Call:
        """A small call with harmless values: the one that any working library gets right."""
        typing = typing or self.plain_typing
        operands = self.plain(typing, self.shape_of_size(6) if shape is None else shape)
        named = zip(self.signature.operands, operands, strict=True)
        return self.build(typing, tuple(changes.get(name, value) for name, value in named))

    def with_attributes_of(self, model: Operands, operands: Operands) -> Operands:
        """The tensors of `operands`, with the scalars and attributes of `model`."""
        kinds = (self.signature.kinds[name] for name in self.signature.operands)
        return self.fit(
            tuple(
                new if kind in DATA_KINDS else old
                for kind, old, new in zip(kinds, model, operands, strict=True)
            )
        )

    def is_valid(self, typing: Typing) -> bool:
        if typing not in self._validity:
            self._validity[typing] = self._by_the_rules(self.plain_call(typing)).valid
        return self._validity[typing]

    @cached_property
    def _validity(self) -> dict[Typing, bool]:
        return {}

    def typing_for(self, dtype: str, chosen: Mapping[str, str] | None = None) -> Typing:
        """The most natural typing with this first dtype and these others: a valid one, if there is any."""
        signature, lists = self.signature, self.facts.dtypes
        fixed = {signature.input: dtype, **(chosen or {})}

        def listed(name: str, wanted: str) -> str:
            return next((each for each in (wanted, *_PREFERRED) if each in lists.get(name, DTYPES)), wanted)

        def with_output(out: str) -> Typing:
            guess = {
                name: listed(name, out if name in signature.outputs else dtype) for name in signature.typed
            }
            return tuple((guess | fixed)[name] for name in signature.typed)

        # As torch calls it, the output has the dtype that the input tensors are promoted to.
        tensors = [fixed[name] for name in signature.named("in") if name in fixed]
        promoted = combined(self.promise, tensors) if len(tensors) > 1 else None
        first = with_output(self.natural_output(promoted or dtype))
        if any(each not in lists.get(name, DTYPES) for name, each in fixed.items()):
            return first
        outs = (*fixed.values(), "float32", "complex64", "int64", "float64", "complex128")
        return next(filter(self.is_valid, dict.fromkeys([first, *map(with_output, outs)])), first)

    def uniform_typing(self, dtype: str) -> Typing:
        """Every tensor has this dtype. If it is unlisted, the call breaks no rule but the lists of dtypes."""
        return self.typing_for(dtype, dict.fromkeys(self.signature.tensors, dtype))

    @cached_property
    def natural_typings(self) -> tuple[Typing, ...]:
        """One valid typing for each first dtype that has any."""
        return tuple(filter(self.is_valid, map(self.typing_for, DTYPES)))

    @cached_property
    def plain_typing(self) -> Typing:
        typings = map(self.typing_for, ("float32", "int32", "float16", "bool", *DTYPES))
        return next(filter(self.is_valid, typings), None) or self.typing_for("float32")

    def typings_around(self, dtype: str) -> list[Typing]:
        """With this first dtype, each other parameter in each dtype, and all else as valid as it can be."""
        natural, signature = self.typing_for(dtype), self.signature
        others = [name for name in dict.fromkeys(signature.typed) if name != signature.input]
        typings = [self.typing_for(dtype, {name: each}) for name in others for each in DTYPES]
        return list(dict.fromkeys([natural, *typings]))

    @cached_property
    def typings(self) -> tuple[Typing, ...]:
        """The valid typings of the covering design. With one input and one output, that is all of them."""
        listed = self.facts.dtypes.get(self.signature.input, DTYPES)
        every = (typing for dtype in DTYPES if dtype in listed for typing in self.typings_around(dtype))
        order = list(DTYPES)
        return tuple(
            sorted(filter(self.is_valid, every), key=lambda typing: [order.index(each) for each in typing])
        )

    @staticmethod
    def _shaped(
        make: Callable[[Typing, int, Stream], Array], typing: Typing, shape: Shape, stream: Stream
    ) -> Array:
        return make(typing, math.prod(shape), stream).reshape(shape)
