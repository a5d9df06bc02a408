"""The choices that a covering design has, and the call that a set of them gives."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from cases.abi.call import Call, Operands, Scalar, Shape, Typing
from cases.abi.kinds import DATA_KINDS
from cases.checks.features import (
    IS_EMPTY,
    IS_LARGE,
    LARGE,
    LIST_LENGTHS,
    LONG,
    Feature,
    class_of,
    features_of,
    length_feature,
    named_axes,
    pairs_in,
    shape_features,
)
from cases.declaring.attributes import AnyNumber, Fill
from cases.declaring.building import arrays_in
from cases.declaring.operator import Operator
from cases.inputs.layouts import DENSE, VIEWS, Layout
from cases.inputs.randomness import First, Stream

_PATIENCE, _REWARD = 10, 5  # draws for each rank, and further ones for each that shows something new
_MOST_ELEMENTS = 2**22
_LONGEST_AXIS, _LONGEST_LIST = 2**19 + 5, 2**12 + 3
_LAYOUTS = {
    "dense": [DENSE],
    "offset": [VIEWS["offset"], VIEWS["framed"]],
    "gapped": [VIEWS["stepped"], Layout(gaps=(1, 3), offset=1)],
    "permuted": [VIEWS["reversed-axes"]],
}
_SCALARS = (3, 1, 0, -2)
_SMALL = (1, 1, 2, 1, 2, 3, 4, 5), (2, 1, 1, 2, 1, 5, 5, 5)
_DRAWN = ("rank", "attribute", "list length")


class Choice(NamedTuple):
    value: Any
    features: tuple[Feature, ...]


class Draw(NamedTuple):
    """All of a call but its dtypes, its sizes and its layouts."""

    rank: int
    seed: int | None
    """None gives the plainest arguments."""
    lowered: tuple[int, ...] = ()
    """For each input, the rank that it keeps. That is legal where it broadcasts."""
    items: int = 0
    """The length that each list is brought to."""
    model: Operands = ()
    """Operands that the seed gave, for their attributes."""


def lowered(values: Any, rank: int) -> Any:
    """A tensor without its first axes."""
    if not isinstance(values, np.ndarray) or values.ndim <= rank or not values.size:
        return values
    last: tuple[Any, ...] = (*[-1] * (values.ndim - rank), ...)
    return values[last]


def _shapes(rank: int, length: int, beside: int) -> Iterator[Shape]:
    """One axis has the length. On each side of it, no axis or up to `beside` axes have two elements."""
    for axis, before, after in itertools.product(range(rank), (0, beside), (0, beside)):
        if axis >= rank - 3 or axis < 2:
            twos = [*range(axis)[:before], *range(rank - 1, axis, -1)[:after]]
            sizes = dict.fromkeys(twos, 2) | {axis: length}
            yield tuple(sizes.get(k, 1) for k in range(rank))


class Recipes:
    avoided = (IS_EMPTY, IS_LARGE, Feature("size", "", "single"), length_feature(LIST_LENGTHS["thousands"]))

    def __init__(self, operator: Operator) -> None:
        self.operator, self.signature = operator, operator.signature
        self.natural = list(dict.fromkeys([operator.plain_typing, *operator.natural_typings]))

    def _dtypes_of(self, typing: Typing) -> tuple[Feature, ...]:
        named = zip(self.signature.typed, typing, strict=True)
        return tuple(Feature("dtype", name, dtype) for name, dtype in named if name not in self._never_sent)

    @functools.cached_property
    def _ranks(self) -> dict[str, set[object]]:
        """Those that each tensor had in any draw. None stands for NULL."""
        seen = [each for each in self._explored[1] if each.name == "rank"]
        return {name: {each.value for each in seen if each.of == name} for name in self.signature.tensors}

    @functools.cached_property
    def _never_sent(self) -> list[str]:
        return [name for name, ranks in self._ranks.items() if ranks == {None}]

    @functools.cached_property
    def owners(self) -> dict[Feature, str]:
        """For each parameter's dtype, the first dtype of the most natural typing that has it."""
        typings = [*self.natural, *self.operator.typings][::-1]
        return {feature: typing[0] for typing in typings for feature in self._dtypes_of(typing)}

    def owner_of(self, *features: Feature) -> str:
        """The plain dtype, unless a feature was seen only with another."""
        seen = (self._explored[1].get(each, self.natural[0][0]) for each in features)
        return next((dtype for dtype in seen if dtype != self.natural[0][0]), self.natural[0][0])

    def factors(self, dtype: str, shaped: Sequence[Choice]) -> list[Sequence[Choice]]:
        """The first typing is the natural one, and each tensor's first layout is dense."""
        typings = dict.fromkeys(each for each in (*self.natural, *self.operator.typings) if each[0] == dtype)
        found = [[Choice(each, self._dtypes_of(each)) for each in typings], shaped]
        for name in self.signature.tensors:
            if name in self._never_sent:
                found.append([Choice("dense", ())])
                continue
            layouts = [*_LAYOUTS] if name in self.signature.outputs else [*_LAYOUTS, "repeated"]
            layouts = layouts[:2] if name in self._single else layouts
            layouts = layouts[:1] if name in self.operator.dense_only else layouts
            if max(self.operator.facts.ranks(name) or [2]) < 2 or self._ranks[name] == {None, 1}:
                layouts = [each for each in layouts if each != "permuted"]
            found.append([Choice(each, (Feature("layout", name, each),)) for each in layouts])
        for name in self._scalars:
            classes = {each: class_of(self.operator, name, each) for each in _SCALARS}
            found.append([Choice(each, (Feature("attribute", name, classes[each]),)) for each in classes])
        return found

    @functools.cached_property
    def _single(self) -> list[str]:
        """The inputs that hold one number, such as a learning rate. They have no strides."""
        call = self.operator.plain_call(shape=(2,) * max(self.operator.ranks[0], 1))
        return [name for name, tensor in call.inputs.items() if tensor.size == 1]

    @functools.cached_property
    def _scalars(self) -> list[str]:
        """Those that may hold any number."""
        declared = {
            name: self.operator.declared.get(self.operator.own_name(name))
            for name in self.signature.named("scalar")
        }
        return [name for name, each in declared.items() if isinstance(each, AnyNumber | Fill | None)]

    def _probe(self, typing: Typing, shape: Shape, draw: Draw) -> Call | None:
        stream = Stream("probe")
        return self._built(typing, self._operands(typing, shape, draw, stream), {}, stream)

    @functools.cached_property
    def _explored(self) -> tuple[list[Choice], dict[Feature, str]]:
        """Draws that between them show each pair of what a draw decides, and the dtype that showed each."""
        found, seen, dtypes = list[Choice](), set[frozenset[Feature]](), dict[Feature, str]()
        for rank in self.operator.ranks:
            stream, spare = Stream("explore", rank), _PATIENCE if self._has_choices else 1
            for turn, draw in enumerate(self._draws(rank, stream)):
                is_plain = turn % 4 < 3 or draw.seed is None
                typing = self.natural[0] if is_plain else stream.pick(self.natural)
                call = self._probe(typing, _SMALL[turn % 2][8 - rank :], draw)
                features = features_of(self.operator, call) if call else ()
                own = [each for each in features if each.name in _DRAWN and each.of not in self._scalars]
                if call and (pairs := pairs_in([*own, IS_LARGE])) - seen:
                    found.append(Choice(draw._replace(model=call.operands), tuple(sorted(own, key=repr))))
                    dtypes |= {each: typing[0] for each in own if each not in dtypes or is_plain}
                    seen |= pairs
                    spare += _REWARD if draw.seed is not None else 0
                spare -= not draw.lowered and not draw.items
                if spare <= 0:
                    break
        return found, dtypes

    @functools.cached_property
    def _has_choices(self) -> bool:
        """Whether two draws can differ in more than their values and what the design itself sets."""
        attributes = {*self.signature.operands} - {*self.signature.inputs, *self._scalars}
        return bool(
            attributes
            or self.signature.input_lists
            or (len(self.signature.inputs) > 1 and not self.operator.is_elementwise)
        )

    def _draws(self, rank: int, stream: Stream) -> Iterator[Draw]:
        """First the inputs at lower ranks, and lists of each length. Then whatever the record draws."""
        inputs = range(len(self.signature.inputs))
        for first, second in itertools.combinations_with_replacement(self._broadcasting, 2):
            for ranks in itertools.product(range(rank), repeat=len({first, second})):
                lower = dict(zip((first, second), ranks, strict=False))
                if first == second or (len(self._broadcasting) > 2 and rank == max(ranks) + 1):
                    yield Draw(rank, None, tuple(lower.get(k, rank) for k in inputs))
        for items in (1, 2, 33, LIST_LENGTHS["thousands"]) if self.signature.input_lists else ():
            for seed in (None, stream.integer(0, 2**32)) if items < 100 else (None,):
                yield Draw(rank, seed, items=items)
        yield Draw(rank, None)
        while True:
            yield Draw(rank, stream.integer(0, 2**32))

    @functools.cached_property
    def _broadcasting(self) -> list[int]:
        """The inputs that may lack an axis."""
        rank, inputs = max(self.operator.ranks[0], 3), range(len(self.signature.inputs))
        draws = {own: Draw(rank, None, tuple(rank - (k == own) for k in inputs)) for own in inputs}
        return [own for own in draws if inputs[1:] and self._probe(self.natural[0], (2,) * rank, draws[own])]

    def _with_shapes(self, shapes: dict[int, list[Shape]]) -> list[Choice]:
        return [
            Choice((draw, shape), (*features, *shape_features(shape, named)))
            for draw, features in self._explored[0]
            for named in [named_axes(self.operator, draw.model)]
            for shape in shapes.get(draw.rank, ())
        ]

    @functools.cached_property
    def shaped(self) -> list[Choice]:
        """Each draw with each shape of its rank."""

        def shapes(rank: int) -> Iterator[Shape]:
            if self.operator.inputs.SETS_LONG_AXES:
                yield (2, 3, 2, 4, 2, 3, 2, 4)[8 - rank :]
                return
            yield from ((1,) * rank, *(each[8 - rank :] for each in _SMALL))
            yield from (tuple(0 if k == axis else 1 + k % 3 for k in range(rank)) for axis in range(rank))
            yield from (*_shapes(rank, LONG + 2, 2), *_shapes(rank, LARGE + 3, 1))
            for first in (1, 2) if rank > 1 else ():
                yield (*[1] * rank, first, LONG + 1, LONG + 2)[-rank:]

        return self._with_shapes({rank: list(dict.fromkeys(shapes(rank))) for rank in self.operator.ranks})

    @functools.cached_property
    def longest(self) -> list[Choice]:
        rank = min(self.operator.ranks, key=lambda rank: abs(rank - 2))
        ends = ((_LONGEST_AXIS, 2), (2, _LONGEST_AXIS)) if rank > 1 else ()
        return self._with_shapes({rank: [(*[1] * (rank - 2), *each) for each in ends]})

    def longest_list(self, typing: Typing) -> Call | None:
        rank = max(self.operator.ranks[0], 1)
        items = min(_LONGEST_LIST, self.operator.shapes.most_items)
        return self._probe(typing, _SMALL[0][8 - rank :], Draw(rank, None, items=items))

    def call(self, chosen: Sequence[Choice], needed: Collection[Feature], stream: Stream) -> Call | None:
        """None unless it is valid and has the needed features."""
        typing, (draw, shape), *others = (each.value for each in chosen)
        named = dict(zip((*self.signature.tensors, *self._scalars), others, strict=True))
        operands = self._operands(typing, shape, draw, stream)
        # A seed gives other attributes at other sizes, so those that it was chosen for are put back.
        for each in filter(None, (self._with_attributes(typing, draw.model, operands, named), operands)):
            if call := self._built(typing, each, named, stream, needed):
                return call
        return None

    def _operands(self, typing: Typing, shape: Shape, draw: Draw, stream: Stream) -> Operands | None:
        if (
            draw.items * math.prod(shape) > _MOST_ELEMENTS // 4
            or draw.items > self.operator.shapes.most_items
        ):
            return None
        drawn = self.operator.inputs.draw(
            typing, shape, First() if draw.seed is None else Stream(draw.seed), stream
        )
        if not draw.lowered and not draw.items:
            return drawn
        ranks, changed = dict(zip(self.signature.inputs, draw.lowered, strict=False)), []
        if draw.items:
            count = len(drawn[self.signature.operands.index(self.signature.input_lists[0])])
            drawn = self.operator.inputs.with_items(drawn, [k % count for k in range(draw.items)])
        for name, value in zip(self.signature.operands, drawn, strict=True):
            if draw.items and value is not None and name in self.signature.input_lists:
                value = tuple(each.copy() for each in value)
            changed.append(lowered(value, ranks.get(name, 9)))
        return self._defined(typing, tuple(changed))

    def _with_attributes(
        self, typing: Typing, model: Operands, operands: Operands | None, scalars: dict[str, Any]
    ) -> Operands | None:
        def chosen(name: str, old: Any, new: Any) -> Any:
            if self.signature.kinds[name] in (*DATA_KINDS, "scalars") or old is None or new is None:
                return new
            if isinstance(old, Scalar):
                return Scalar.of(new.dtype, scalars.get(name, old.value.real))
            return old

        if not operands or self.signature.operands == self.signature.inputs:
            return None
        if self.signature.named("list_out") and not self.signature.input_lists:
            return None  # a short piece of a long axis would give a split thousands of outputs
        with np.errstate(all="ignore"):
            return self._defined(typing, tuple(map(chosen, self.signature.operands, model, operands)))

    def _defined(self, typing: Typing, operands: Operands) -> Operands | None:
        if any(self.operator.shapes.flaws(operands)):
            return None
        return self.operator.inputs.without_undefined(typing, operands)

    def _built(
        self,
        typing: Typing,
        operands: Operands | None,
        layouts: dict[str, str],
        stream: Stream,
        needed: Collection[Feature] = (),
    ) -> Call | None:
        def laid_out(name: str, values: Any) -> list[Layout]:
            if (layout := layouts.get(name, "dense")) != "repeated":
                return [stream.pick(_LAYOUTS[layout])]
            moving = [k for k, size in enumerate(values.shape[::-1]) if size > 1]
            return [Layout(broadcast=(stream.pick(moving or [0]),))]

        if operands is None or any(self.operator.shapes.flaws(operands)):
            return None
        sizes = [
            *map(math.prod, self.operator.shapes.out_shapes(operands)),
            *map(np.size, arrays_in(operands)),
        ]
        if sum(sizes) > _MOST_ELEMENTS:
            return None
        given = zip(self.signature.operands, operands, strict=True)
        sources = [way for name, each in given for item in arrays_in((each,)) for way in laid_out(name, item)]
        outs = [way for name in self.signature.named("out", "list_out") for way in laid_out(name, None)]
        call = self.operator.build(typing, operands, sources, outs or DENSE)
        has_needed = {each for each in needed if each.name != "place"} <= features_of(self.operator, call)
        return call if has_needed and self.operator.expectation(call).valid else None
