"""What a record says about an argument that is no tensor: the values to send, and those that are legal."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from cases.declaring.sizes import ITEMS, Known, Slot, by_name
from cases.inputs.randomness import Chooser

_PAST_32_BITS = 2**32


class Attribute(ABC):
    FOLLOWS_SIZES: ClassVar[bool] = False
    """It is drawn again when a check changes a size."""

    @abstractmethod
    def draw(self, known: Known, choose: Chooser) -> Any:
        """A legal value. The first choice gives the plainest."""

    @abstractmethod
    def allows(self, value: Any, known: Known) -> bool: ...

    @abstractmethod
    def edges(self, known: Known, drawn: Any) -> Iterator[Any]:
        """Values on both sides of each limit, legal or not."""

    def meaning(self, value: Any, known: Known) -> Any:
        """A legal value as the record's functions get it."""
        return value

    def uses(self) -> tuple[str, ...]:
        """The named sizes that it refers to."""
        return ()


class OneOf(Attribute):
    """These values. Any other float is legal too. With one function, that gives the values for each call."""

    def __init__(self, *values: Any, up_to: int | None = None) -> None:
        """With `up_to`, so is every whole number from the smallest of them to that."""
        self.given, self.up_to = values, up_to

    def values(self, known: Known) -> Sequence[Any]:
        return list(by_name(self.given[0], known)) if callable(self.given[0]) else self.given

    def draw(self, known: Known, choose: Chooser) -> Any:
        return choose.pick(self.values(known) or [0])

    def allows(self, value: Any, known: Known) -> bool:
        if self.up_to is not None:
            return bool(min(self.values(known)) <= value <= self.up_to)
        return isinstance(value, float) or value in self.values(known)

    def edges(self, known: Known, drawn: Any) -> Iterator[Any]:
        yield from (values := self.values(known))
        if type(drawn) is int and values:
            yield from (min(values) - 1, (self.up_to or max(values)) + 1, drawn + _PAST_32_BITS)
        elif isinstance(drawn, str):
            yield from ("", "no such mode")


class AnyNumber(OneOf):
    """These are sent, and every other value is legal too."""

    def allows(self, value: Any, known: Known) -> bool:
        return True


class AtLeast(OneOf):
    """These are sent, and every whole number from the smallest of them up is legal too."""

    def allows(self, value: Any, known: Known) -> bool:
        return bool(value >= min(self.values(known)))

    def edges(self, known: Known, drawn: Any) -> Iterator[Any]:
        yield from (*self.values(known), min(self.values(known)) - 1)


class Real(AnyNumber):
    """A scalar. Only its real part counts, and NULL stands for 1."""

    def meaning(self, value: Any, known: Known) -> Any:
        return 1 if value is None else value.real


class Limited(OneOf):
    """These are sent. `legal` or a condition says which others are legal. Those `beyond` test statuses."""

    def __init__(
        self, *values: Any, legal: Callable[[Any], Any] = lambda value: True, beyond: Sequence[Any] = ()
    ) -> None:
        super().__init__(*values)
        self.legal, self.beyond = legal, beyond

    def allows(self, value: Any, known: Known) -> bool:
        return bool(self.legal(self.meaning(value, known)))

    def meaning(self, value: Any, known: Known) -> Any:
        return value.real if isinstance(value, complex) else value

    def edges(self, known: Known, drawn: Any) -> Iterator[Any]:
        yield from (*self.values(known), *self.beyond)


class PerItem(AnyNumber):
    """A list with a number for each tensor of the call's lists."""

    def draw(self, known: Known, choose: Chooser) -> Any:
        values = self.values(known)
        start = choose.integer(0, len(values) - 1)
        return tuple(values[(start + k) % len(values)] for k in range(known[ITEMS]))

    def allows(self, value: Any, known: Known) -> bool:
        return bool(len(value) == known[ITEMS])

    def edges(self, known: Known, drawn: Any) -> Iterator[Any]:
        yield from (drawn[1:], drawn * 2)


class ByForm(OneOf):
    """The nth value goes with the nth form of the shapes."""

    def values(self, known: Known) -> Sequence[Any]:
        return [self.given[known["form"]]]


@dataclass(frozen=True)
class Axis(Attribute):
    """A dimension: any axis of a run, or the place of a single size. The formula gets it counted from 0."""

    name: str

    def uses(self) -> tuple[str, ...]:
        return (self.name,)

    def _places(self, known: Known) -> tuple[Sequence[int], int]:
        """The legal axes, and the rank. As in torch, a tensor of rank 0 has one axis."""
        first, rank = known["places"][self.name]
        count = len(known[self.name]) if isinstance(known[self.name], tuple) else 1
        return range(first, first + count) if rank else [0], max(rank, 1)

    def draw(self, known: Known, choose: Chooser) -> Any:
        axes, rank = self._places(known)
        return choose.pick(axes[::-1] or [0]) - rank * choose.integer(0, 1)

    def allows(self, value: Any, known: Known) -> bool:
        axes, rank = self._places(known)
        return -rank - 1 < value.real < rank and int(value.real) % rank in axes

    def meaning(self, value: Any, known: Known) -> Any:
        """A dim that comes as a scalar may be no whole number."""
        return int(value.real) % self._places(known)[1]

    def slots(self, axis: Any, known: Known) -> Iterator[Slot]:
        """The size at this axis, which is counted from 0."""
        first, rank = known["places"][self.name]
        if rank:
            yield self.name, axis - first if isinstance(known[self.name], tuple) else None

    def edges(self, known: Known, drawn: Any) -> Iterator[Any]:
        rank = self._places(known)[1]
        yield from (*range(-rank - 1, rank + 1), 2**31 - 1, _PAST_32_BITS, -(2**63))


@dataclass(frozen=True)
class Axes(Axis):
    """A list of dimensions of a run, in any order and sign. The formula gets them sorted."""

    optional: bool = False
    unless: str = ""
    """An empty list or NULL stands for every axis, unless the flag of this name is set."""
    may_be_empty: bool = False
    """The page says so. Otherwise that is torch's reading, which only small calls try."""

    def draw(self, known: Known, choose: Chooser) -> Any:
        """Most often the longest axis is among them."""
        (axes, rank), sizes = self._places(known), known[self.name] or (1,)
        longest = axes[sizes.index(max(sizes))]
        first, style = choose.pick([longest, longest, choose.pick(axes)]), choose.integer(0, 7)
        most = math.inf if self.may_be_empty else 8
        if known.get(self.unless):  # nothing is folded then
            most = 2**14
        # No page gives a tensor of rank 0 a dimension, so only the empty list is promised there.
        if (style == 7 and math.prod(sizes) < most) or (self.may_be_empty and not known[self.name]):
            return choose.pick([(), None]) if self.optional else ()
        chosen = [k for k in axes if k == first or style > 5 or (style > 2 and choose.integer(0, 1))]
        turn = choose.integer(0, len(chosen) - 1)
        return tuple(axis - rank * choose.integer(0, 1) for axis in (*chosen[turn:], *chosen[:turn]))

    def allows(self, value: Any, known: Known) -> bool:
        return all(Axis.allows(self, each, known) for each in value or ())

    def meaning(self, value: Any, known: Known) -> Any:
        if not value:
            return () if known.get(self.unless) else tuple(self._places(known)[0])
        return tuple(sorted(Axis.meaning(self, each, known) for each in value))

    def slots(self, axis: Any, known: Known) -> Iterator[Slot]:
        return (slot for each in axis for slot in Axis.slots(self, each, known))

    def edges(self, known: Known, drawn: Any) -> Iterator[Any]:
        rank = self._places(known)[1]
        yield from ((each,) for each in super().edges(known, drawn))
        yield from ((), (0, 0), (0, -rank), (-1, 0), (0, rank), (-rank - 1, 0), tuple(range(rank)))


@dataclass(frozen=True)
class SizesOf(Attribute):
    """A list that repeats a run of one or more axes, as LayerNorm's normalizedShape does."""

    name: str

    def uses(self) -> tuple[str, ...]:
        return (self.name,)

    def draw(self, known: Known, choose: Chooser) -> Any:
        return known[self.name]

    def allows(self, value: Any, known: Known) -> bool:
        return bool(value) and value == known[self.name]

    def edges(self, known: Known, drawn: Any) -> Iterator[Any]:
        yield from _edges_of_a_list(drawn, [-1, 0, max(drawn, default=0) + 1])


@dataclass(frozen=True)
class ForEach(Attribute):
    """A list with a whole number for each axis of a run, such as a stride."""

    name: str
    values: Sequence[int]
    """Those to send, the plainest first. Every number from the smallest of them up is legal."""
    or_twice: Callable[..., bool] = lambda: False
    """Whether the list may also have two numbers for each axis."""
    matters: Callable[..., bool] = lambda: True
    """Where it does not, any list is legal."""

    def uses(self) -> tuple[str, ...]:
        return (self.name,)

    def _lengths(self, known: Known) -> list[int]:
        length = len(known[self.name])
        return [length, length, 2 * length] if by_name(self.or_twice, known) else [length]

    def draw(self, known: Known, choose: Chooser) -> Any:
        # Models mostly give each axis the same number, and libraries have paths for that.
        length, shared = choose.pick(self._lengths(known)), choose.pick(self.values)
        differs = choose.integer(0, 1)
        return tuple(choose.pick(self.values) if differs else shared for _ in range(length))

    def allows(self, value: Any, known: Known) -> bool:
        if not by_name(self.matters, known):
            return True
        return len(value) in self._lengths(known) and all(each >= min(self.values) for each in value)

    def edges(self, known: Known, drawn: Any) -> Iterator[Any]:
        yield from _edges_of_a_list(drawn, [min(self.values) - 1, -1, *self.values])


@dataclass(frozen=True)
class Drawn(Attribute):
    """A list that a function of `choose` and of the sizes draws. The conditions say which lists are legal."""

    function: Callable[..., tuple[int, ...]]

    def draw(self, known: Known, choose: Chooser) -> Any:
        return by_name(self.function, known | {"choose": choose})

    def allows(self, value: Any, known: Known) -> bool:
        return True

    def edges(self, known: Known, drawn: Any) -> Iterator[Any]:
        yield from _edges_of_a_list(drawn, [-1, 0, 1])


@dataclass(frozen=True)
class Follows(Attribute):
    """A function of `choose`, of this size and of other attributes draws it. Conditions say what is legal."""

    size: str
    function: Callable[..., Any]

    FOLLOWS_SIZES: ClassVar[bool] = True

    def uses(self) -> tuple[str, ...]:
        return (self.size,)

    def draw(self, known: Known, choose: Chooser) -> Any:
        return by_name(self.function, known | {"choose": choose})

    def allows(self, value: Any, known: Known) -> bool:
        return True

    def meaning(self, value: Any, known: Known) -> Any:
        return value.real if isinstance(value, complex) else value

    def edges(self, known: Known, drawn: Any) -> Iterator[Any]:
        if not isinstance(drawn, tuple):
            yield from (-1, 0, drawn + 1)
            return
        yield from ((), drawn[1:], (*drawn, 0), (*drawn, 0, 0))
        for place, size in enumerate(drawn):
            yield from ((*drawn[:place], other, *drawn[place + 1 :]) for other in (-1, size + 1, size + 200))


class Null(Attribute):
    """A pointer of any kind that is always sent as NULL. It is reserved, or its feature is not covered."""

    optional = True

    def draw(self, known: Known, choose: Chooser) -> Any:
        return None

    def allows(self, value: Any, known: Known) -> bool:
        return value is None

    def edges(self, known: Known, drawn: Any) -> Iterator[Any]:
        return iter(())


class Fill(Attribute):
    """Any scalar. In a formula that copies, position -1 stands for it."""

    def draw(self, known: Known, choose: Chooser) -> Any:
        return 7

    def allows(self, value: Any, known: Known) -> bool:
        return True

    def edges(self, known: Known, drawn: Any) -> Iterator[Any]:
        yield from (0, 1)


def _edges_of_a_list(items: tuple[int, ...], others: Sequence[int]) -> Iterator[tuple[int, ...]]:
    yield from ((), items[1:], (1, *items), (*[1] * 9, *items))
    for place in range(len(items)):
        yield from ((*items[:place], other, *items[place + 1 :]) for other in dict.fromkeys(others))
