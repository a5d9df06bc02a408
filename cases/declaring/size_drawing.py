"""Draws the sizes and attributes of valid calls, for a record that names its sizes."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cases.abi.call import Shape
from cases.declaring.named_shapes import Misfit, NamedShapes
from cases.declaring.sizes import ITEMS, Known, Slot, by_name, flat, own_run, pick_of, set_size, size_at
from cases.inputs import broadcasting
from cases.inputs.randomness import Chooser, First, Stream

_SMALL_SIZES = (3, 2, 1, 5, 4, 16, 17, 33, 64)
_LIST_LENGTHS = (3, 2, 1, 5, 17)
_WORK = 2**16  # the product of all sizes, up to which a free one is drawn larger than 2
_GROWTH = 4  # how much larger than asked for a large tensor may come out


@dataclass(frozen=True)
class SizeDrawing:
    shapes: NamedShapes

    def around(
        self, shape: Shape, dtypes: Mapping[str, str], choose: Chooser, wish: Known | None = None
    ) -> Known | None:
        """With about this first input, and as much of `wish` as fits. None if no form has the rank."""
        most, fallback = _GROWTH * max(math.prod(shape), _WORK), None
        for chooser, longest in _tries(choose):
            known = self._with_first_input(shape, dtypes, chooser, wish or {})
            if known is None:
                return None
            self._complete(known, chooser, wish or {}, longest)
            if self.has_result(known, most):
                if not any(self.shapes.unpromised(known)):
                    return known
                fallback = fallback or known
        return fallback or known

    def resized(
        self, known: Known, changes: Mapping[Slot, int], choose: Chooser, most: int = 2**24
    ) -> Known | None:
        """With these sizes. Those that depend on others follow. None if no such call is promised."""
        changed, kept = dict(known), {name for name, _ in changes}
        for slot, value in changes.items():
            set_size(changed, slot, value)
        for name, size in self.shapes.sizes.items():
            if not size.is_free and name not in kept:
                changed.pop(name, None)
        wish = {name: changed.pop(name) for name in self.shapes.attributes}
        for name in (name for name in wish if self._is_factor(name, known)):
            changed[name] = wish[name]
        wish = {name: each for name, each in wish.items() if not self.shapes.attributes[name].FOLLOWS_SIZES}
        for turn, (chooser, longest) in enumerate(_tries(choose)):
            attempt = dict(changed)
            self._complete(attempt, chooser, {} if turn else wish, longest)
            if self.has_result(attempt, most) and not any(self.shapes.unpromised(attempt)):
                return attempt
        return None

    def slots(self, known: Known) -> list[Slot]:
        """Every size of this call that a check can set."""
        patterns = self.shapes.forms[known["form"]]
        varying = " ".join(each.varying for each in self.shapes.tensors.values()).split()
        names = dict.fromkeys(name for each in self.shapes.inputs for name in patterns[each].names)
        slots: list[Slot] = []
        for name in (name for name in names if name in self.shapes.free_sizes and name not in varying):
            is_run = isinstance(known[name], tuple)
            slots += [(name, axis) for axis in range(len(known[name]))] if is_run else [(name, None)]
        return slots

    def axes_of(self, slot: Slot, known: Known) -> dict[str, int]:
        """For each tensor whose shape depends on this size, its axis there. It is -1 if there are several."""
        longer = dict(known)
        set_size(longer, slot, 2 * size_at(known, slot) + 64)
        axes = {}
        for name in self.shapes.tensors:
            before, after = (self.shapes.shapes_of(name, each)[0] for each in (known, longer))
            if len(before) != len(after):
                axes[name] = -1
            elif changed := [axis for axis, size in enumerate(before) if size != after[axis]]:
                axes[name] = changed[0] if len(changed) == 1 else -1
        return axes

    def has_result(self, known: Known, most: float = math.inf) -> bool:
        with contextlib.suppress(Misfit):
            self.shapes.check(known)
            sizes = ((known.get(name, 0), size) for name, size in self.shapes.sizes.items())
            if any(math.prod(flat(value)) > size.affordable for value, size in sizes):
                return False
            meanings = self.shapes.meanings(known)
            return all(
                math.prod(shape) <= most and operand.suits(shape, meanings)
                for name, operand in self.shapes.tensors.items()
                for shape in self.shapes.shapes_of(name, known)
            )
        return False

    def _is_factor(self, attribute: str, known: Known) -> bool:
        return any(attribute in self.shapes.forms[known["form"]][name].names for name in self.shapes.inputs)

    def _with_first_input(
        self, shape: Shape, dtypes: Mapping[str, str], choose: Chooser, wish: Known
    ) -> Known | None:
        shapes, lead = self.shapes, self.shapes.lead
        forms = [k for k, form in enumerate(shapes.forms) if len(shape) in shapes.ranks_of(form[lead])]
        if not forms:
            return None
        form = wish["form"] if wish.get("form") in forms else choose.pick([forms[0], *forms])
        known, pattern = shapes.begin(form, dtypes), shapes.forms[form][lead]
        for name, attribute in shapes.attributes.items():
            if self._is_factor(name, known):
                known[name] = wish[name] if name in wish else attribute.draw(known, choose)
        spare, lengths = len(shape) - shapes.ranks_of(pattern).start, {}
        for run in reversed(pattern.runs[1:]):
            ranks = self.shapes.run_ranks(run)
            wished = (
                len(wish[run]) - ranks.start
                if run in wish
                else choose.integer(0, spare) * choose.integer(0, 1)
            )
            more = min(max(wished, 0), spare, len(ranks) - 1)
            lengths[run], spare = ranks.start + more, spare - more
        parts = pattern.cut(shape, lengths)
        assert parts is not None
        pattern.learn(parts, known, f"{lead}[0]" if lead in shapes.lists else lead, rounding=True)
        for name in pattern.names:
            if name in shapes.sizes and name not in shapes.attributes:
                known[name] = _like(known[name], np.minimum(known[name], shapes.size(name).longest))
        optional = (name for name in shapes.inputs if shapes.tensors[name].optional)

        def is_left_out(name: str) -> bool:
            decides = shapes.tensors[name].left_out
            if shapes.operator.mode_typings:
                return not dtypes[name]
            decided = by_name(decides, known) if decides else None
            return choose.integer(0, 3) == 3 if decided is None else bool(decided)

        known["absent"] = wish["absent"] if "absent" in wish else {*filter(is_left_out, optional)}
        known |= {
            pick_of(name): choose.integer(0, 11) for name, each in shapes.tensors.items() if each.any_of
        }
        if shapes.lists:
            is_small = math.prod(shape) < _WORK // 16
            known[ITEMS] = wish.get(ITEMS) or (
                choose.pick(shapes.size(ITEMS).usual or _LIST_LENGTHS) if is_small else 2
            )
            for name in shapes.tensors[lead].varying.split():
                known[name] = (
                    known[name],
                    *(self._varied(known[name], choose) for _ in range(known[ITEMS] - 1)),
                )
        return known

    def _varied(self, model: Any, choose: Chooser) -> Any:
        if isinstance(model, tuple):
            return tuple(self._varied(each, choose) for each in model)
        return choose.pick((model, *_SMALL_SIZES[:5]))

    def _complete(self, known: Known, choose: Chooser, wish: Known, longest: int) -> None:
        """The attributes come before the other sizes, whose limits may depend on them."""
        shapes = self.shapes
        for slot, least in list(shapes.too_short(known)):
            set_size(known, slot, least)
        shapes.note_places(known)
        late = [name for name, each in shapes.attributes.items() if not {*each.uses()} <= known.keys()]
        self._draw_attributes([name for name in shapes.attributes if name not in late], known, choose, wish)
        for name in shapes.inputs:
            for word in shapes.forms[known["form"]][name].words:
                for size in (size for size in word.names if size not in known):
                    if (first := shapes.size(size).after) and first not in known:
                        is_run = any(first in each.runs for each in shapes.forms[known["form"]].values())
                        known[first] = self._drawn(first, is_run, known, choose, wish.get(first), longest)
                    known[size] = self._drawn(size, bool(word.sign), known, choose, wish.get(size), longest)
                    if size in shapes.tensors[name].varying.split():
                        known[size] = tuple(self._varied(known[size], choose) for _ in range(known[ITEMS]))
                if word.sign == "#":
                    self._broadcast(word.names[0], name, known, choose)
        shapes.note_places(known)
        self._draw_attributes(late, known, choose, wish)

    def _draw_attributes(self, names: list[str], known: Known, choose: Chooser, wish: Known) -> None:
        # Those that refer to sizes may depend on the others too.
        for name in sorted(
            (name for name in names if name not in known),
            key=lambda name: bool(self.shapes.attributes[name].uses()),
        ):
            attribute = self.shapes.attributes[name]
            is_kept = name in wish and attribute.allows(wish[name], known)
            known[name] = wish[name] if is_kept else attribute.draw(known, choose)

    def _drawn(
        self, name: str, is_run: bool, known: Known, choose: Chooser, wished: Any, longest: int
    ) -> Any:
        size = self.shapes.size(name)
        if size.drawn:
            is_kept = wished is not None and longest == _WORK  # later tries follow a wish that failed
            return (
                wished if is_kept else by_name(size.drawn, self.shapes.meanings(known) | {"choose": choose})
            )
        count = 1
        if is_run:
            ranks = self.shapes.run_ranks(name)
            count = len(known[size.like]) if size.like else choose.pick(ranks[:3])
        limits = (0, math.inf) if size.is_free else size.limits(self.shapes.meanings(known))
        lows, highs = (np.full(count, each) for each in limits)
        if wished is not None and np.size(wished) == count:
            return _like(wished, np.clip(wished, lows, highs))
        names = {each for pattern in self.shapes.forms[known["form"]].values() for each in pattern.names}
        room = _WORK // math.prod(
            max(int(each), 1) for name in names & known.keys() for each in flat(known[name])
        )
        values: list[int] = []
        for low, high in zip(lows.tolist(), highs.tolist(), strict=True):
            if high < math.inf:
                value = choose.pick((high, high, (high + 1) // 2, min(high, 2)))
            elif size.at_least:
                value = low + choose.pick((0, 0, 1, 2))
            else:
                value = min(choose.pick([*_SMALL_SIZES, *size.usual]), max(room, 2), longest)
                room //= value
            values.append(
                int(min(max(value, low), size.promised, size.affordable // max(math.prod(values), 1)))
            )
        return tuple(values) if is_run else values[0]

    def _broadcast(self, run: str, name: str, known: Known, choose: Chooser) -> None:
        """Mostly the run itself. Otherwise it has fewer elements than the others, or more."""
        keys = [f"{name}[{k}]" for k in range(known[ITEMS])] if name in self.shapes.lists else [name]
        listed = self.shapes.operator.facts.ranks(name) or [0]
        lowest_rank = min(max(min(listed) - self.shapes.forms[known["form"]][name].single_axes, 0), 1)
        for key in (key for key in keys if own_run(run, key) not in known):
            own = broadcasting.reduced(known[run], lowest_rank, choose)
            if choose.integer(0, 3) == 3 and not self.shapes.operator.signature.in_place:
                own = tuple(3 if size == 1 else size for size in known[run]) or (2,)
            known[own_run(run, key)], known[run] = own, broadcasting.common_shape([known[run], own])


def _tries(choose: Chooser) -> Iterator[tuple[Chooser, int]]:
    """Choices, and the longest free size. Where the plainest choices give no valid call, others must do."""
    yield choose, _WORK
    others = Stream("another") if isinstance(choose, First) else choose
    yield from ((others, longest) for longest in (_WORK, 5, 5, 2, 2, *[1] * 8))
    yield First(), 1


def _like(model: Any, values: Any) -> Any:
    return tuple(map(int, values)) if isinstance(model, tuple) else int(np.asarray(values).item())
