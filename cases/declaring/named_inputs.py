"""The operands that the checks send for a record that names its sizes."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cases.abi.call import Call, Operands, Scalar, Shape, Typing
from cases.abi.dtypes import DTYPES, FLOATS, UNDEFINED, Array, convert
from cases.abi.stored import INTEGER_RANGES
from cases.declaring.attributes import Axis
from cases.declaring.named_shapes import NamedShapes, dtypes_in
from cases.declaring.parts import Inputs, Problems
from cases.declaring.size_drawing import SizeDrawing
from cases.declaring.sizes import ITEMS, Known, Slot, by_name, names_taken_by, size_at
from cases.inputs import model_shapes, numbers
from cases.inputs import rows as rows_for
from cases.inputs.designed_rows import Batches, DesignedRows
from cases.inputs.levels import Level, by_level
from cases.inputs.numbers import Span
from cases.inputs.randomness import Chooser, First, Stream
from oracles.casts import widen

MakeRows = Callable[[Typing, int, int], Array]
"""Given a typing that starts with the tensor's dtype, and the number and the length of its rows."""
Example = tuple[Shape, Known]
"""The first input's shape, and values for attributes."""

_BATCH_ELEMENTS = 2**15
_DISTINCT_ROWS = 4093  # a prime, so that no tile is a multiple of it
_MOST_WORK = 2**17  # the product of all sizes, unless those that a check asks for exceed it
_ROW_WIDTH = 1031
_ALIGNED = (16, 64, 32, 128, 48, 256)


@dataclass(frozen=True, eq=False)
class NamedInputs(Inputs):
    along: Callable[[Known], Iterable[Slot]]
    """The sizes along which the formula combines elements."""
    rows: DesignedRows = field(default_factory=DesignedRows)
    examples: Sequence[Example] = ()
    """Calls that the checks must send, because libraries have paths of their own for them."""

    @functools.cached_property
    def shapes(self) -> NamedShapes:
        assert isinstance(self.operator.shapes, NamedShapes)
        return self.operator.shapes

    @functools.cached_property
    def drawing(self) -> SizeDrawing:
        return SizeDrawing(self.shapes)

    @property
    def is_costly(self) -> bool:
        return len(self.shapes.tensors) > 2

    def _around(self, typing: Typing, shape: Shape, choose: Chooser) -> Known:
        dtypes = self.operator.dtypes_by_name(typing)
        known = self.drawing.around(shape, dtypes, choose)
        if known is None:  # no form has this rank, so only the first input gets the shape
            known = self._around(typing, (2,) * self.operator.ranks[0], First()) | {"first shape": shape}
        return known

    def _small(self, typing: Typing, stream: Stream) -> Known:
        ranks = [rank for rank in self.operator.ranks if rank][:3]
        rank = stream.pick([*ranks, *ranks[1:]] or [0])
        return self._around(typing, tuple(stream.integer(1, 3) for _ in range(rank)), stream)

    def _with(
        self, typing: Typing, changes: Callable[[Known], Mapping[Slot, int]], stream: Stream
    ) -> Known | None:
        """A small call with some sizes changed. Other sizes may then have to be as short as they can."""
        for _ in range(4):
            known = self._small(typing, stream)
            if not (wanted := changes(known)):
                continue
            others = [
                slot for slot in self.drawing.slots(known) if slot not in wanted and self._is_free(slot)
            ]
            for longest in (64, 5, 3, 2, 1):
                shorter = {slot: min(size_at(known, slot), longest) for slot in others}
                if math.prod([*wanted.values(), *shorter.values()]) <= _MOST_WORK:
                    break
            wanted = {**shorter, **wanted}
            # Sizes that are not free stay as they were drawn, and could make the call huge.
            most = min(32 * max(math.prod(wanted.values()), _MOST_WORK), 2**24)
            if resized := self.drawing.resized(known, wanted, stream, most):
                return resized
        return None

    def _is_free(self, slot: Slot) -> bool:
        return self.shapes.size(slot[0]).is_free

    # Values

    def _row_axes(self, known: Known) -> dict[str, tuple[int, ...]]:
        """For each input that can take designed rows, the axes that a row lies along."""
        present = [name for name in self.shapes.inputs if name not in known["absent"]]
        inputs = [name for name in present if not self.shapes.tensors[name].GUARDS_MEMORY]
        found: dict[str, tuple[int, ...]] = {}
        for slot in self.along(self.shapes.meanings(known)) if "first shape" not in known else ():
            for name, axis in self.drawing.axes_of(slot, known).items():
                if name in inputs and axis >= 0:
                    found[name] = tuple(sorted({*found.get(name, ()), axis}))
        ranks = {name: len(self.shapes.shapes_of(name, known)[0]) for name in inputs}
        return found or {name: tuple(range(rank))[-1:] for name, rank in ranks.items()}

    @functools.cached_property
    def _first_turn(self) -> int:
        """The first input that takes designed rows. That of Addmm is a bias, which has no summed axis."""
        known = self._small(self.operator.plain_typing, Stream("first turn"))
        names = self._row_axes(known) or self._row_axes(known | {"absent": set[str]()})
        return min(map(self.shapes.inputs.index, names), default=0)

    @functools.cached_property
    def _other_turns(self) -> list[int]:
        known = self._small(self.operator.plain_typing, Stream("first turn")) | {"absent": set[str]()}
        turns = sorted(map(self.shapes.inputs.index, self._row_axes(known)))
        return [turn for turn in turns if turn != self._first_turn]

    def _first_typing(self, typing: Typing) -> Typing:
        return (self.operator.dtypes_by_name(typing)[self.shapes.inputs[self._first_turn]], *typing[1:])

    def _subject(self, known: Known, choose: Chooser) -> tuple[str, tuple[int, ...]]:
        """Most often it is the first input."""
        axes = self._row_axes(known)
        names = sorted(axes, key=self.shapes.inputs.index)
        name = choose.pick([names[0], *names]) if names else ""
        return name, axes.get(name, ())

    def _operands(self, known: Known, fill: Callable[[str, str, Shape], Array], stream: Stream) -> Operands:
        """`fill` takes a tensor's name, dtype and shape."""
        shapes, dtypes = self.shapes, known["dtypes"]
        has_result = "first shape" not in known and self.drawing.has_result(known)
        meanings = shapes.meanings(known) if has_result else {**shapes.defaults, **known}

        def tensor(name: str, shape: Shape) -> Array:
            domain, dtype = shapes.tensors[name], dtypes[name]
            if not math.prod(shape) or (domain.GUARDS_MEMORY and not has_result):
                return convert(np.zeros(shape), dtype)
            drawn = domain.draw(dtype, shape, meanings, stream)
            return domain.fitted(fill(name, dtype, shape), meanings) if drawn is None else drawn

        def operand(name: str) -> Any:
            if name in shapes.attributes:
                return _argument(known[name], dtypes[name]) if name in dtypes else known[name]
            if name in known["absent"]:
                return None
            own = shapes.shapes_of(name, known)
            if name == shapes.lead and "first shape" in known:
                own = [known["first shape"]] * len(own)
            items = tuple(tensor(name, shape) for shape in own)
            return items if name in shapes.lists else items[0]

        operands = tuple(map(operand, shapes.operand_names))
        return self._with_saved(operands, meanings) if has_result else operands

    def _with_saved(self, operands: Operands, meanings: Known) -> Operands:
        given = dict(zip(self.shapes.operand_names, operands, strict=True))
        for name, domain in self.shapes.tensors.items():
            if domain.saved and given.get(name) is not None and given[name].size:
                wide = {
                    key: _wide(given[key])
                    for key in names_taken_by(domain.saved)
                    if key in self.shapes.inputs
                }
                with np.errstate(all="ignore"):
                    values = by_name(domain.saved, meanings | wide)
                if values is not None:
                    values = convert(np.reshape(values, given[name].shape), given[name].dtype.name)
                    given[name] = domain.fitted(values, meanings)
        return tuple(given.values())

    def _filled(
        self,
        typing: Typing,
        known: Known,
        batch: str,
        make: MakeRows,
        subject: tuple[str, tuple[int, ...]],
        stream: Stream,
    ) -> Operands:
        def fill(name: str, dtype: str, shape: Shape) -> Array:
            return self.shapes.tensors[name].with_joints(designed(name, dtype, shape), known, stream)

        def designed(name: str, dtype: str, shape: Shape) -> Array:
            if name != subject[0]:
                return self.rows.beside(batch, dtype, math.prod(shape), stream).reshape(shape)
            axes = tuple(axis for axis in subject[1] if axis < len(shape))
            length = math.prod(shape[axis] for axis in axes)
            count = math.prod(shape) // length
            rows = make((dtype, *typing[1:]), min(count, _DISTINCT_ROWS), length)
            if rows.shape != (count, length):
                rows = rows[:count, :length]
                rows = np.tile(rows, (-(-count // len(rows)), -(-length // rows.shape[1])))[:count, :length]
            # A wrong result outside the page's range fails nothing, so only the edges' short rows go there.
            if name == self.shapes.lead and length > 2 and (limits := self.operator.accurate_range(dtype)):
                rows = np.clip(rows, *limits)
            return rows_for.from_rows(rows, shape, axes)

        return self._operands(known, fill, stream)

    def _exact(self, typing: Typing, known: Known, choose: Chooser, stream: Stream) -> Operands:
        def make(typing: Typing, count: int, length: int) -> Array:
            return self.rows.exact(
                typing, rows_for.likely_places(count, length, typing[0], stream), length, stream
            )

        return self._filled(typing, known, "seams", make, self._subject(known, choose), stream)

    def _rough(self, typing: Typing, known: Known, choose: Chooser, stream: Stream) -> Operands:
        make = functools.partial(self.rows.rough, stream=stream)
        return self._filled(typing, known, "random", make, self._subject(known, choose), stream)

    def _exact_or_rough(self, typing: Typing, known: Known, stream: Stream) -> Operands:
        """A path may lose a term, which exact rows show, or lose digits, which only short rough rows do."""
        terms = self.shapes.terms(list(self.along(self.shapes.meanings(known))), known)
        is_rough = terms < 4096 and stream.integer(0, 3) == 3
        return (self._rough if is_rough else self._exact)(typing, known, stream, stream)

    def draw(self, typing: Typing, shape: Shape, choose: Chooser, stream: Stream) -> Operands:
        return self._exact(typing, self._around(typing, shape, choose), choose, stream)

    def plain(self, typing: Typing, shape: Shape) -> Operands:
        def harmless(name: str, dtype: str, shape: Shape) -> Array:
            return numbers.harmless(dtype, shape, self.shapes.inputs.index(name))

        return self._operands(self._around(typing, shape, First()), harmless, Stream("plain"))

    def order_sensitive(self, typing: Typing, shape: Shape, stream: Stream) -> Operands:
        return self._rough(typing, self._around(typing, shape, First()), First(), stream)

    def refilled(self, typing: Typing, operands: Operands, stream: Stream, exact: bool) -> Operands:
        known = self.shapes.solve(operands, self.operator.dtypes_by_name(typing))
        return (self._exact if exact else self._rough)(typing, known, First(), stream)

    def fuzzed(
        self, typing: Typing, shape: Shape, choose: Chooser, stream: Stream, span: Span | None
    ) -> Operands:
        return self._any_rows(typing, self._around(typing, shape, choose), choose, stream, span)

    def mode_problems(self, typing: Typing, large: bool, stream: Stream) -> Iterator[Operands]:
        examples = [each for each in self.examples if large or math.prod(each[0]) < 2**12]
        for shape, wish in (stream.pick(examples) for _ in range(1000)):
            known = self.drawing.around(shape, self.operator.dtypes_by_name(typing), stream, wish)
            if known:
                yield self._any_rows(typing, known, stream, stream, None)

    def _any_rows(
        self, typing: Typing, known: Known, choose: Chooser, stream: Stream, span: Span | None
    ) -> Operands:
        subject = self._subject(known, choose)
        batches = self.rows.batches((known["dtypes"].get(subject[0], typing[0]), *typing[1:]))
        name = choose.pick(list(batches))

        def make(typing: Typing, count: int, length: int) -> Array:
            dtype = typing[0]
            first, last = numbers.patterns_within(dtype, span) if span and dtype in FLOATS else (1, 0)
            if first <= last:
                return numbers.between(dtype, first, last, count * length, stream).reshape(count, length)
            places = rows_for.likely_places(count, length, dtype, stream)
            return stream.shuffled(stream.pick(list(batches[name](typing, places, length, stream))))

        return self._filled(typing, known, name, make, subject, stream)

    def without_undefined(self, typing: Typing, operands: Operands) -> Operands:
        known = self.shapes.solution(operands)
        if isinstance(known, str):
            return operands
        meanings = self.shapes.meanings(known)

        def fitted(name: str, operand: Any) -> Any:
            if name not in self.shapes.tensors or operand is None:
                return operand
            declared = self.shapes.tensors[name]
            if isinstance(operand, tuple):
                return tuple(item if item is None else declared.fitted(item, meanings) for item in operand)
            return declared.fitted(operand, meanings)

        return self._with_saved(tuple(map(fitted, self.shapes.operand_names, operands)), meanings)

    def fit(self, operands: Operands) -> Operands:
        """A named size takes the least value that any tensor gives it, so it shrinks in all at once."""
        shapes = self.shapes
        if isinstance(shapes.solution(operands), str):
            given = dict(zip(shapes.operand_names, operands, strict=True))
            first = given[shapes.lead][0] if shapes.lead in shapes.lists else given[shapes.lead]
            known = self.drawing.around(
                first.shape, _AnyDtype(dtypes_in(given), str(first.dtype)), First(), shapes.hints(given)
            )
            if known is None:
                return operands
            items = {
                name: itertools.cycle(each if isinstance(each, tuple) else [each])
                for name, each in given.items()
            }
            operands = self._operands(
                known, lambda name, dtype, shape: cut(next(items[name]), shape), Stream("fit")
            )
        return self.without_undefined((), operands)

    # The value checks

    def _arranged(
        self, typing: Typing, name: str, batches: Batches, length: int, level: Level, stream: Stream
    ) -> Iterator[Operands]:
        """Calls that hold the batches' rows. If a call holds few rows, several calls share them."""
        most = by_level(level, 2, 8 if name == "seams" else 3, 64)
        seams, room = (
            rows_for.seams(length, typing[0]),
            _BATCH_ELEMENTS * (4 if name == "seams" else 1) // length,
        )
        places = np.concatenate([seams[-1:], stream.shuffled(seams[:-1])])
        places = np.resize(places, max(min(max(len(places), 6), room), 1))
        turns: Sequence[int] = range(len(self.shapes.inputs))
        if level == "smoke" and self._other_turns:
            turns = self._turns_at_smoke(typing, name, length, stream)
        elif self.rows.takes_turns and self._other_turns:
            turns = self._first_turn, stream.pick(self._other_turns)
        for turn in turns:
            for rows in self._batch(typing, name, batches, places, length, turn, stream):
                yield from self._holding(typing, name, rows, turn, most, stream)

    def _turns_at_smoke(self, typing: Typing, name: str, length: int, stream: Stream) -> list[int]:
        """The dtypes and the inputs share the lengths out, so that more inputs cost no more."""
        lengths, typings = self._lengths(typing, name, "smoke"), self.operator.natural_typings
        is_own = length == lengths[(typings.index(typing) if typing in typings else 0) % len(lengths)]
        if typing == self.operator.plain_typing:
            return [self._first_turn, stream.pick(self._other_turns)] if is_own else [self._first_turn]
        return [self._first_turn] if is_own or name == "seams" else []

    def _batch(
        self,
        typing: Typing,
        name: str,
        batches: Batches,
        places: Array,
        length: int,
        turn: int,
        stream: Stream,
    ) -> Iterable[Array]:
        """Each input in turn gets the rows, where they suit its dtype."""
        input = self.shapes.inputs[turn]
        own = (self.operator.dtypes_by_name(typing)[input], *typing[1:])
        is_other = turn != self._first_turn and (length > 4099 or own[0] != typing[0])
        if self.shapes.tensors[input].GUARDS_MEMORY or is_other or turn < self._first_turn:
            return ()
        return batches(own, places, length, stream)

    def _holding(
        self, typing: Typing, name: str, rows: Array, turn: int, most: int, stream: Stream
    ) -> Iterator[Operands]:
        input, (count, length) = self.shapes.inputs[turn], rows.shape

        def changes(known: Known) -> dict[Slot, int]:
            own = [slot for slot in self.drawing.slots(known) if input in self.drawing.axes_of(slot, known)]
            combined = list(self.along(self.shapes.meanings(known)))
            along = [slot for slot in own if slot in combined] if combined else own[-1:]
            across = [slot for slot in own if slot not in along]
            folds_nothing = self.shapes.has_an_axis and not combined
            if input in known["absent"] or not along or (folds_nothing and count * length > 2**14):
                return {}
            wanted = dict.fromkeys(own, 1)
            for slots, total in ((along, length), (across, count)):
                chosen = [slots[k] for k in stream.shuffled(np.arange(len(slots)))[:2]]
                wanted |= dict(
                    zip(chosen, rows_for.two_factors(total) if len(chosen) > 1 else [total], strict=False)
                )
            return {slot: min(size, self.shapes.size(slot[0]).longest) for slot, size in wanted.items()}

        for _ in range(most):
            known = self._with(typing, changes, stream)
            if not known and input == self.shapes.lead and self.shapes.tensors[input].varying:
                rank = min(self.operator.ranks, key=lambda rank: abs(rank - 2))
                known = self._around(typing, (*[1] * rank, max(count, 1), length)[2:], stream)
            if not known or not len(rows):
                return
            axes, shape = self._row_axes(known).get(input, ()), self.shapes.shapes_of(input, known)[0]
            yield self._filled(typing, known, name, functools.partial(_given, rows), (input, axes), stream)
            rows = rows[max(math.prod(shape) // max(math.prod(shape[axis] for axis in axes), 1), 1) :]
            count = len(rows)

    def _at_sizes(
        self, typing: Typing, name: str, sizes: Iterable[int], stream: Stream
    ) -> Iterator[Operands]:
        """This size at each of these values. In a run, an axis that the formula combines comes first."""

        def changes(value: int, known: Known) -> dict[Slot, int]:
            slots = [slot for slot in self.drawing.slots(known) if slot[0] == name]
            combined = [slot for slot in self.along(self.shapes.meanings(known)) if slot in slots]
            return (
                {stream.pick(combined if combined and stream.integer(0, 3) else slots): value}
                if slots
                else {}
            )

        def in_one_item(value: int) -> Known | None:
            known = self._small(typing, stream)
            items = list(known[name])
            k = stream.integer(0, len(items) - 1)
            items[k] = (*items[k][:-1], value)[: len(items[k])] if isinstance(items[k], tuple) else value
            known[name] = tuple(items)
            return known if self.drawing.has_result(known) else None

        varies = any(name in each.varying.split() for each in self.shapes.tensors.values())
        for value in (value for value in sizes if value <= self.shapes.size(name).longest):
            if known := (
                in_one_item(value)
                if varies
                else self._with(typing, functools.partial(changes, value), stream)
            ):
                yield self._exact_or_rough(typing, known, stream)

    def _lengths(self, typing: Typing, name: str, level: Level) -> tuple[int, ...]:
        return self.rows.lengths(name, level, typing[0] in (self.operator.plain_typing[0], "float16"))

    def _at_widths(
        self, typing: Typing, name: str, widths: Iterable[int], stream: Stream
    ) -> Iterator[Operands]:
        """Exact rows of just these lengths."""

        def changes(width: int, known: Known) -> dict[Slot, int]:
            combined = list(self.along(self.shapes.meanings(known)))
            own = [slot for slot in self.drawing.slots(known) if slot[0] == name]
            if not own:
                return {}
            terms = [slot for slot in own if slot in combined]
            # An axis that an attribute names comes last.
            axis = next((slot[1] for slot in reversed(combined) if (name, slot[1]) in terms), own[-1][1])
            wanted = dict.fromkeys(terms, 1) | {(name, axis): width}
            if (like := self.shapes.size(name).like) and not self._is_free((name, axis)):
                wanted[like, axis] = width  # many indices into a short axis would blur each result
            return wanted

        for width in (width for width in widths if width <= self.shapes.size(name).longest):
            if known := self._with(typing, functools.partial(changes, width), stream):
                yield self._exact(typing, known, First(), stream)

    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        def problems(name: str, batches: Batches, stream: Stream) -> Iterator[Operands]:
            for length in self._lengths(typing, name, level):
                yield from self._arranged(typing, name, batches, length, level, stream)

        def edges(stream: Stream) -> Iterator[Operands]:
            most = by_level(level, 4, 16, 2000)
            for rows in self.rows.edge_rows(self._first_typing(typing), 40, stream):
                yield from self._holding(typing, "edges", rows, self._first_turn, most, stream)

        def widths(stream: Stream) -> Iterator[Operands]:
            """Libraries have kernels for the widths of well-known models."""
            known = model_shapes.WIDTHS if level != "smoke" and typing[0] in FLOATS else ()
            for name in self.shapes.free_sizes:
                yield from self._at_sizes(typing, name, [*self.shapes.size(name).usual] * 2, stream)
                yield from self._at_widths(typing, name, known, stream)

        sets: dict[str, Problems] = {
            name: functools.partial(problems, name, each) for name, each in self.rows.batches(typing).items()
        }
        has_widths = (level != "smoke" and typing[0] in FLOATS) or any(
            each.usual for each in self.shapes.sizes.values()
        )
        return sets | {"edges": edges} | ({"widths": widths} if has_widths else {})

    def hard_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        own = self._first_typing(typing)
        for rows in (next(self.rows.edge_rows(own, 16, stream)), self.rows.rough(own, 12, 5, stream)):
            yield from self._holding(typing, "random", rows, self._first_turn, 2, stream)

    # The other checks

    def is_promised(self, rank: int) -> bool:
        if not any("line" in names_taken_by(each.holds) for each in self.shapes.conditions):
            return True
        known = self.drawing.around((2,) * rank, _AnyDtype({}, "float16"), First())
        return bool(known and self.drawing.has_result(known) and not any(self.shapes.unpromised(known)))

    def shape_of_size(self, count: int) -> Shape:
        """A large tensor has many rows, of a length that fits no block."""
        ranks = self.operator.ranks
        if count < 4 * _ROW_WIDTH or ranks[-1] < 2:
            return super().shape_of_size(count)
        width = next((width for width in (_ROW_WIDTH, 1024, 768) if not count % width), _ROW_WIDTH)
        rows = count // width if not count % width else -(-count // width) | 1
        return (*[1] * (ranks[0] - 2), rows, width)

    def boundary_problems(
        self, typing: Typing, sizes: Sequence[int], wide: bool, stream: Stream
    ) -> Iterator[Operands]:
        """Unless the check is wide, the record's sizes share the boundaries out."""
        names = self.shapes.free_sizes
        for turn, name in enumerate(names):
            own = sizes if wide else sizes[turn :: len(names)]
            yield from self._at_sizes(typing, name, own, stream)

    def shape_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        """Every rank, with many choices. With equal sizes, only the values show a wrong axis."""
        for rank, turn in itertools.product(self.operator.ranks, range(12)):
            largest = 4 if rank < 5 else 2
            shape = tuple(stream.integer(1, largest) if turn % 2 else min(largest, 3) for _ in range(rank))
            yield self._exact_or_rough(typing, self._around(typing, shape, stream), stream)
        for shape, wish in self.examples:
            known = self.drawing.around(shape, self.operator.dtypes_by_name(typing), stream, wish)
            if known and len(shape) in self.operator.ranks:
                yield self._exact(typing, known, stream, stream)
        for count in (16, 17, 33) if self.shapes.lists and self.shapes.most_items else ():
            if known := self.drawing.around(
                (67,) * self.operator.ranks[0] or (67,),
                self.operator.dtypes_by_name(typing),
                stream,
                {ITEMS: count},
            ):
                yield self._exact(typing, known, stream, stream)

    def model_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        """Several sizes are long at once, and fill whole blocks or just miss them."""

        def changes(step: int, known: Known) -> dict[Slot, int]:
            slots, room, wanted = (
                [slot for slot in self.drawing.slots(known) if self._is_free(slot)],
                2**21,
                {},
            )
            for slot in (slots[k] for k in stream.shuffled(np.arange(len(slots)))):
                size = stream.pick(self.shapes.size(slot[0]).usual or _ALIGNED)
                if size <= room and size_at(known, slot) > 1:
                    wanted[slot], room = size + step * (not self.shapes.size(slot[0]).usual), room // size
            return wanted

        for step in (0, 0, 1, 0, 0, -1) * (4 if len(self.shapes.tensors) < 5 else 1):
            if known := self._with(typing, functools.partial(changes, step), stream):
                yield self._exact(typing, known, stream, stream)
                yield self._rough(typing, known, stream, stream)

    def edge_problems(self, typing: Typing, shape: Shape, stream: Stream) -> Iterator[Operands]:
        known = self._around(typing, shape, First())
        operands, names = self._exact(typing, known, First(), stream), self.shapes.operand_names
        yield operands
        kinds = dict(
            zip(
                names,
                (self.operator.signature.kinds[each] for each in self.operator.signature.operands),
                strict=True,
            )
        )
        for name, attribute in self.shapes.attributes.items():
            for value in attribute.edges(known, known[name]):
                if kinds[name] in ("scalar", "scalars"):
                    if isinstance(attribute, Axis) and abs(value) >= 2**32:
                        continue
                    value = _argument(value, known["dtypes"][name])
                elif type(value) is int and value not in INTEGER_RANGES.get(kinds[name], [value]):
                    continue
                place = names.index(name)
                yield self.without_undefined(typing, (*operands[:place], value, *operands[place + 1 :]))

    def edge_calls(self) -> dict[str, Callable[[], Call]]:
        operator, signature = self.operator, self.operator.signature

        def with_dtype(name: str, out: str, dtype: str) -> Call:
            typing = operator.typing_for(operator.plain_typing[0], {signature.output: out})
            call = operator.build(typing, self.order_sensitive(typing, (3, 7), Stream("dtype")))
            return call.with_args(**{name: dtype})

        return {
            f"dtype/{dtype}-to-{out}": functools.partial(with_dtype, name, out, dtype)
            for name in signature.named("dtype")
            for out in ("float32", "float64")
            for dtype in (*DTYPES, UNDEFINED)
        }


class _AnyDtype(dict[str, str]):
    """Operands do not say which dtypes the outputs have."""

    def __init__(self, given: Mapping[str, str], default: str) -> None:
        super().__init__(given)
        self._default = default

    def __missing__(self, name: str) -> str:
        return self._default


def _argument(value: Any, dtype: str) -> Any:
    if value is None:
        return None
    if isinstance(value, tuple):
        return tuple(Scalar.of(dtype, each) for each in value)
    return None if value is None else Scalar.of(dtype, value)


def _wide(values: Array | None) -> Array | None:
    return widen(values, np.float64) if values is not None and values.dtype.name in FLOATS else values


def _given(rows: Array, typing: Typing, count: int, length: int) -> Array:
    return rows


def cut(values: Array, shape: Shape) -> Array:
    """The corner of the values that has this shape, or else the values repeated."""
    if values.ndim == len(shape) and all(size <= own for size, own in zip(shape, values.shape, strict=True)):
        return np.asarray(values[tuple(map(slice, shape))])
    return np.resize(values, shape)
