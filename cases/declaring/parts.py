"""The parts that an operator is composed of. Checks, the judge and the fuzzer know only these."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from cases.abi.call import Call, Operands, Shape, Typing
from cases.abi.dtypes import FLOATS, Array, convert
from cases.declaring.truths import Truth
from cases.inputs import numbers
from cases.inputs.levels import Level
from cases.inputs.numbers import Span
from cases.inputs.randomness import Chooser, First, Stream
from cases.rules.deviations import Deviation
from cases.rules.expectation import Rule
from oracles.limits import Limits

if TYPE_CHECKING:
    from cases.declaring.operator import Operator

Problems = Callable[[Stream], Iterable[Operands]]


@dataclass(frozen=True, eq=False)
class Part:
    operator: Operator = field(default=None, repr=False, kw_only=True)  # type: ignore[assignment]
    """Each operator makes a copy of its parts, and sets this."""


class Shapes(Part, ABC):
    """Which shapes and attributes have a result, and what shapes that has."""

    @property
    def flaw_texts(self) -> Mapping[str, str]:
        """What `flaws` can find: the id of each rule, as errata name it, and its text."""
        return {}

    @property
    def shapeless(self) -> tuple[str, ...]:
        """Operands that decide no shape. A call can lack one and have a wrong shape too."""
        return ()

    @property
    def most_items(self) -> int:
        """No check sends a longer list as a valid one."""
        return 2**62

    def has_rank(self, rank: int) -> bool:
        """Whether the first input can have it."""
        return True

    def flaws(self, operands: Operands) -> Iterable[str]:
        """The ids of what leaves these operands without a result. The call stops after stage 1."""
        return ()

    @abstractmethod
    def out_shapes(self, operands: Operands) -> Sequence[Shape]:
        """One for each output tensor. It is asked only about operands without a flaw."""

    def unwanted(self, operands: Operands) -> Sequence[str]:
        """The outputs that these operands do not ask for."""
        return ()

    def own_rules(self) -> Iterable[Rule]:
        """Rules that do not stop a call, or that need its dtypes or outputs. The page gives their status."""
        return ()

    def claims(self) -> Mapping[str, Sequence[str]]:
        """For the id of a rule, its parameter, and the topics of the unread sentences that it covers."""
        return {}


class Truths(Part, ABC):
    """What the outputs of a call must hold."""

    @abstractmethod
    def truth(self, call: Call) -> Sequence[Truth] | None:
        """One for each output tensor of an accepted call; None where the suite has no reference."""

    def after(self, result: Callable[[str], Array]) -> Truths:
        """Where some outputs follow from another, such as a drawn mask. `result` gives an output, flat."""
        return self

    @property
    def ulp_limits(self) -> Limits | None:
        """Only a `Mapped` truth has them."""
        return None

    def samples(self, call: Call) -> Sequence[Call]:
        """Parts of a huge call, in its own storages, that are calls of the operator too. It may have none."""
        return ()

    def natural_output(self, dtype: str) -> str:
        """The first output's dtype where only the first input's is known."""
        return dtype

    def excuse_for_descriptor(self, call: Call, change: str) -> Deviation | None:
        """The deviation under which the vendor's source makes this change to a caller's aclTensor."""
        return None


class Inputs(Part, ABC):
    """The operands that the checks send.

    `choose` decides the structure, and its first options are the plainest. `stream` gives the data.
    """

    MOST_LARGE_CALLS: ClassVar[int | None] = None
    """In one covering check. The first ones have the most pairs."""

    MOST_LONE_VIEWS: ClassVar[int] = 2**62
    """For one view and shape, how many inputs get that view alone. They take turns."""

    SETS_LONG_AXES: ClassVar[bool] = False
    """`draw` shortens a long shape, which would cost too much. The value sets have the long axes instead."""

    @property
    def is_costly(self) -> bool:
        """Even a short call takes long to draw and to judge, so the smoke level sends fewer."""
        return False

    @abstractmethod
    def draw(self, typing: Typing, shape: Shape, choose: Chooser, stream: Stream) -> Operands:
        """For layout checks: operands whose first input has about this shape, valid if that allows it."""

    @abstractmethod
    def plain(self, typing: Typing, shape: Shape) -> Operands:
        """Harmless values, for any shape and any dtypes."""

    @abstractmethod
    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        """The value checks of one typing, by name."""

    def fit(self, operands: Operands) -> Operands:
        """The nearest valid operands, after some of their shapes have changed."""
        return operands

    def with_items(self, operands: Operands, kept: Sequence[int]) -> Operands:
        """With these items of each list of tensors or scalars."""
        lists = self.operator.signature.named("list", "list_inout", "scalars")
        named = zip(self.operator.signature.operands, operands, strict=True)
        return tuple(tuple(each[k] for k in kept) if name in lists and each else each for name, each in named)

    def without_undefined(self, typing: Typing, operands: Operands) -> Operands:
        """Without the values that no call may hold, such as an integer divisor of 0."""
        return operands

    def exact_inputs(self, typing: Typing, shape: Shape, stream: Stream) -> Operands:
        """Operands that any sound algorithm gets right, and that still show a lost or misplaced element."""
        return self.draw(typing, shape, stream, stream)

    def order_sensitive(self, typing: Typing, shape: Shape, stream: Stream) -> Operands:
        """Operands on which a change of algorithm or order between two calls would show."""
        return self.draw(typing, shape, First(), stream)

    def refilled(self, typing: Typing, operands: Operands, stream: Stream, exact: bool) -> Operands:
        """These shapes and arguments with new values: those of `exact_inputs`, or else ordinary ones."""

        def filled(each: Any) -> Any:
            if isinstance(each, tuple):
                return tuple(map(filled, each))
            if not isinstance(each, np.ndarray):
                return each
            if exact or each.dtype.name not in FLOATS:
                return numbers.assorted(each.dtype.name, each.size, stream).reshape(each.shape)
            pool = convert(stream.normal(min(each.size, 2**12)), each.dtype.name)
            return numbers.periodic(pool, each.size, stream).reshape(each.shape)

        return self.without_undefined(typing, tuple(map(filled, operands)))

    def fuzzed(
        self, typing: Typing, shape: Shape, choose: Chooser, stream: Stream, span: Span | None
    ) -> Operands:
        """`choose` picks a recipe, and `stream` fills it in. `span` is the magnitudes of --range."""
        return self.draw(typing, shape, choose, stream)

    def hard_problems(self, typing: Typing, stream: Stream) -> Iterable[Operands]:
        """A few short inputs at the edges of the dtypes, for a typing that has no value checks of its own."""
        return ()

    def mode_problems(self, typing: Typing, large: bool, stream: Stream) -> Iterable[Operands]:
        """For one of the record's modes, in random order. A check takes as many valid ones as it needs."""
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

    def is_promised(self, rank: int) -> bool:
        """Whether this product line offers any call whose first input has this rank."""
        return True

    def shape_of_size(self, count: int) -> Shape:
        """A shape of about this many elements."""
        return (*[1] * (self.operator.ranks[0] - 1), count)

    def empty_shapes(self) -> list[Shape]:
        shapes, ranks = (
            [(0,), (0, 3), (3, 0), (2, 0, 5), (0, 0), (1, 1, 1, 1, 1, 1, 1, 0)],
            self.operator.ranks,
        )
        return [shape for shape in shapes if len(shape) in ranks] or [(0, *[2] * (ranks[0] - 1))]

    def long_shape(self, rank: int, axis: int, length: int, dtype: str) -> Shape:
        """A shape in which one axis is long, and the next one round is not 1."""
        shape = [1] * rank
        if rank:
            shape[(axis + 1) % rank], shape[axis] = 2, length
        return tuple(shape)


class AroundTheFirstInput(Inputs):
    """For operators whose other operands follow from the values of the first."""

    @abstractmethod
    def sample(self, typing: Typing, count: int, stream: Stream) -> Array:
        """Flat values for the first input that show an element read from, or written to, the wrong place."""

    def complete(self, typing: Typing, values: Array, choose: Chooser, stream: Stream) -> Operands:
        """Operands around this first input, valid if its shape allows that. It must work for any shape."""
        return (values,)

    def draw(self, typing: Typing, shape: Shape, choose: Chooser, stream: Stream) -> Operands:
        return self.complete(typing, self._shaped(self.sample, typing, shape, stream), choose, stream)

    def plain(self, typing: Typing, shape: Shape) -> Operands:
        return self.complete(typing, numbers.harmless(typing[0], shape), First(), Stream("plain"))

    @staticmethod
    def _shaped(
        make: Callable[[Typing, int, Stream], Array], typing: Typing, shape: Shape, stream: Stream
    ) -> Array:
        return make(typing, math.prod(shape), stream).reshape(shape)
