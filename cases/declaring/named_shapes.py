"""The shapes of a record that names its sizes: which calls fit them, and what their outputs then are."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from cases.abi.call import LIST_KINDS, Call, Operands, Scalar, Shape
from cases.abi.dtypes import FORMAT_RANKS
from cases.declaring.attributes import Attribute, Axis, ByForm, SizesOf
from cases.declaring.domains import Operand
from cases.declaring.parts import Shapes
from cases.declaring.sizes import (
    ITEMS,
    Known,
    Pattern,
    Size,
    Slot,
    by_name,
    flat,
    names_taken_by,
    pick_of,
    size_at,
)
from cases.errors import UsageError
from cases.messages import msg
from cases.rules.expectation import Rule, always

if TYPE_CHECKING:
    from cases.declaring.operator import Operator

_ANY_SIZE = Size()
_name = functools.cache(str)  # NumPy works out a dtype's name each time
_TOO_SHORT = msg("an axis is too short for this product line")


class Misfit(Exception):
    """The operands have no result. The argument is the id of the rule."""


@dataclass(frozen=True)
class Condition:
    text: str
    """What is the case when it does not hold."""
    holds: Callable[..., Any]
    about: str = ""
    """The parameter under whose name the page lists the error. Without one, a call still has a result."""
    id: str = ""
    """With `about`, the id of the rule, where errata or status deviations name it."""


@dataclass(frozen=True, eq=False)
class NamedShapes(Shapes):
    sizes: Mapping[str, Size] = field(default_factory=dict)
    conditions: Sequence[Condition] = ()
    derived: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    """Sizes that follow from the others, such as those of a convolution's result."""
    rules: Callable[[Operator], Iterable[Rule]] = lambda operator: ()
    """About the whole call, whether or not it has a result."""
    in_place_forms: int | None = None
    """An in-place entry point has only the first so many forms."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """For what a call lacks: a parameter of another version, or a size of an absent tensor."""

    @functools.cached_property
    def tensors(self) -> dict[str, Operand]:
        return {name: each for name, each in self.operator.declared.items() if isinstance(each, Operand)}

    @functools.cached_property
    def attributes(self) -> dict[str, Attribute]:
        return {name: each for name, each in self.operator.declared.items() if isinstance(each, Attribute)}

    @functools.cached_property
    def has_an_axis(self) -> bool:
        return any(isinstance(each, Axis) for each in self.attributes.values())

    @functools.cached_property
    def inputs(self) -> list[str]:
        """The first input leads."""
        names = map(self.operator.own_name, self.operator.signature.inputs)
        return sorted((name for name in names if name in self.tensors), key=self.lead.__ne__)

    @functools.cached_property
    def lead(self) -> str:
        return self.operator.own_name(self.operator.signature.input)

    @functools.cached_property
    def outputs(self) -> list[str]:
        return [self.operator.own_name(name) for name in self.operator.signature.outputs]

    @functools.cached_property
    def lists(self) -> list[str]:
        return [self.operator.own_name(name) for name in self.operator.signature.named(*LIST_KINDS)]

    @functools.cached_property
    def operand_names(self) -> list[str]:
        return [self.operator.own_name(name) for name in self.operator.signature.operands]

    @functools.cached_property
    def forms(self) -> list[dict[str, Pattern]]:
        texts = {
            name: [""] if callable(each.shape) else each.shape.split("|")
            for name, each in self.tensors.items()
        }
        forms = [
            {name: Pattern.of(each[form % len(each)]) for name, each in texts.items()}
            for form in range(max(map(len, texts.values())))
        ]
        return forms[: self.in_place_forms] if self.operator.signature.in_place else forms

    def size(self, name: str) -> Size:
        return self.sizes.get(name, _ANY_SIZE)

    def run_ranks(self, run: str) -> range:
        ranks = self.size(run).ranks
        is_listed = any(isinstance(each, SizesOf) and each.name == run for each in self.attributes.values())
        return range(max(ranks.start, int(is_listed)), ranks.stop)

    def ranks_of(self, pattern: Pattern) -> range:
        runs = [self.run_ranks(run) for run in pattern.runs]
        low, high = (pattern.single_axes + sum(each[end] for each in runs) for end in (0, -1))
        return range(low, high + 1)

    @property
    def most_items(self) -> int:
        return 0 if any(each.items for each in self.tensors.values()) else self.size(ITEMS).longest

    def has_rank(self, rank: int) -> bool:
        return any(rank in self.ranks_of(form[self.lead]) for form in self.forms)

    @functools.cached_property
    def free_sizes(self) -> list[str]:
        """The sizes of the inputs, but for attributes and those that follow from others."""
        names = dict.fromkeys(
            name for form in self.forms for each in self.inputs for name in form[each].names
        )
        return [name for name in names if name not in self.attributes and not self.size(name).follows]

    def shapes_of(self, name: str, known: Known) -> list[Shape]:
        """One for a tensor, and one for each item of a list."""
        operand = self.tensors[name]
        if name not in self.lists:
            return [self._shape(name, known, name)]
        if operand.items:
            return list(by_name(operand.items, self.meanings(known)))
        return [
            self._shape(
                name, known | {each: known[each][k] for each in operand.varying.split()}, f"{name}[{k}]"
            )
            for k in range(known[ITEMS])
        ]

    def _shape(self, name: str, known: Known, key: str) -> Shape:
        if callable(function := self.tensors[name].shape):
            found = by_name(function, self.meanings(known))
            if any_of := self.tensors[name].any_of:
                found = found[known.get(pick_of(name if any_of is True else any_of), 0) % len(found)]
            return tuple(found)
        return self.forms[known["form"]][name].shape(known, key)

    def meanings(self, known: Known) -> Known:
        """As the record's functions get it."""
        found = {**self.defaults, **known} | {
            name: each.meaning(known[name], known) for name, each in self.attributes.items() if name in known
        }
        for name, function in self.derived.items():
            if found.keys() >= {*names_taken_by(function)}:
                found[name] = by_name(function, found)
        return found

    def terms(self, along: Sequence[Slot], known: Known) -> int:
        """About how many elements go into one result: the fewest that any input has along these sizes."""
        own = (
            [slot for slot in along if slot[0] in self.forms[known["form"]][name].names]
            for name in self.inputs
        )
        return min((math.prod(size_at(known, slot) for slot in slots) for slots in own if slots), default=1)

    def begin(self, form: int, dtypes: Mapping[str, str]) -> Known:
        target = self.operator.target
        return {"form": form, "line": target.line, "aclnn": target.aclnn, "dtypes": dtypes}

    def note_places(self, known: Known) -> None:
        """Where each size lies in the first tensor that has it, for the attributes that name an axis."""
        if not self.has_an_axis:
            return
        places = known["places"] = {}
        for name in reversed([name for name in self.inputs if name not in known["absent"]]):
            words = self.forms[known["form"]][name].words
            if all(each in known for word in words for each in word.names):
                lengths = [len(known[word.names[0]]) if word.sign else 1 for word in words]
                for k, word in enumerate(words):
                    places |= dict.fromkeys(word.names, (sum(lengths[:k]), sum(lengths)))

    # From operands to sizes

    def solve(self, operands: Operands, dtypes: Mapping[str, str] | None = None) -> Known:
        """Raises Misfit, for the form that fits the most tensors."""
        given = dict(zip(self.operand_names, operands, strict=True))
        misfits = []
        for form in range(len(self.forms)):
            known = self.begin(form, dtypes or dtypes_in(given))
            try:
                return self._solved(given, known)
            except Misfit as misfit:
                misfits.append((known.get("fitting", -1), -form, misfit.args[0]))
        raise Misfit(max(misfits)[2])

    def _solved(self, given: Mapping[str, Any], known: Known) -> Known:
        known["absent"] = {name for name in self.inputs if given[name] is None}
        for name, attribute in self.attributes.items():
            known[name] = _number(given[name])
            if isinstance(attribute, ByForm) and not attribute.allows(known[name], known):
                raise Misfit(name)
            if isinstance(attribute, SizesOf):
                known[attribute.name] = known[name] or ()
        known["lengths"] = self._lone_runs(given, known)
        for number, name in enumerate(name for name in self.inputs if given[name] is not None):
            known["fitting"] = number
            if not self._learn(name, given[name], known):
                raise Misfit(self._blamed(name, known))
        known["fitting"] = len(self.inputs)
        self.note_places(known)
        self.check(known)
        for name in (name for name in self.inputs if given[name] is not None):
            operand, items = self.tensors[name], given[name] if name in self.lists else [given[name]]
            if operand.any_of is True and callable(operand.shape):
                legal = by_name(operand.shape, self.meanings(known))
                known[pick_of(name)] = [*legal, given[name].shape].index(given[name].shape)
            follows = callable(operand.shape) or operand.items
            if follows and [each.shape for each in items] != self.shapes_of(name, known):
                raise Misfit(self._shape_rule(name))
        patterns = (each for name, each in self.forms[known["form"]].items() if name in known["absent"])
        for word in (word for pattern in patterns for word in pattern.words):
            known |= {size: () if word.sign else 1 for size in word.names if size not in known}
        return known

    def _lone_runs(self, given: Mapping[str, Any], known: Known) -> dict[str, int]:
        """The length of each run that some tensor has alone, as RmsNorm's gamma has the last axes."""
        patterns = ((self.forms[known["form"]][name], given[name]) for name in reversed(self.inputs))
        lengths = {
            pattern.runs[0]: max(operand.ndim - pattern.single_axes, 0)
            for pattern, operand in patterns
            if len(pattern.runs) == 1 and isinstance(operand, np.ndarray)
        }
        return lengths | {name: size.ranks[0] for name, size in self.sizes.items() if len(size.ranks) == 1}

    def _shape_rule(self, name: str) -> str:
        return self.tensors[name].misfit or f"{name}-shape"

    def _blamed(self, name: str, known: Known) -> str:
        """An attribute that divides a size is more likely to be the mistake than that size."""
        names = self.forms[known["form"]][name].names
        factors = [each for each in names if each in self.attributes and known[each] < 1]
        return factors[0] if factors else self._shape_rule(name)

    def _learn(self, name: str, operand: Any, known: Known) -> bool:
        if name not in self.lists:
            return callable(self.tensors[name].shape) or self._learn_shape(name, name, operand.shape, known)
        if self.tensors[name].items:
            return not self.tensors[name].shape or self._learn_shape(name, name, operand[0].shape, known)
        if known.setdefault(ITEMS, len(operand)) != len(operand):
            return False
        varying, own = self.tensors[name].varying.split(), []
        earlier = {each: known.pop(each) for each in varying if each in known}
        for k, item in enumerate(operand):
            known |= {each: values[k] for each, values in earlier.items()}
            if not self._learn_shape(name, f"{name}[{k}]", item.shape, known):
                return False
            own.append([known.pop(each) for each in varying])
        known |= dict(zip(varying, zip(*own, strict=True), strict=False))
        return True

    def _learn_shape(self, name: str, key: str, shape: Shape, known: Known) -> bool:
        pattern, lengths = self.forms[known["form"]][name], {}
        for word in (word for word in pattern.words if word.sign == "*"):
            if (model := known.get(word.names[0], known.get(self.size(word.names[0]).like))) is not None:
                lengths[word.names[0]] = len(model)
        for attribute, axis in self.attributes.items():
            # An axis that names a single size tells where the run before it ends.
            if isinstance(axis, Axis) and axis.name in pattern.names and len(pattern.runs) - len(lengths) > 1:
                if not -len(shape) <= known[attribute] < len(shape):
                    raise Misfit(attribute)
                before = [axis.name in word.names for word in pattern.words].index(True) - 1
                lengths[pattern.runs[0]] = max(known[attribute] % len(shape) - before, 0)
        for run in pattern.runs[1:]:
            if run in known.get("lengths", ()) and len({*pattern.runs} - {*lengths}) > 1:
                lengths.setdefault(run, known["lengths"][run])
        parts = pattern.cut(shape, lengths)
        return parts is not None and pattern.learn(parts, known, key)

    def check(self, known: Known) -> None:
        for name, attribute in self.attributes.items():
            if not attribute.allows(known[name], known):
                raise Misfit(name)
        meanings = self.meanings(known)
        for name, size in self.sizes.items():
            if name in known and name != ITEMS and not size.allows(known[name], meanings):
                raise Misfit(self._shape_rule(self._first_with(name, known)))
        for condition in self.conditions:
            # A size that only a NULL tensor has is not known here, and breaks no condition.
            applies = condition.about and meanings.keys() >= {*names_taken_by(condition.holds)}
            if applies and not by_name(condition.holds, meanings):
                raise Misfit(_condition_rule(condition))

    def hints(self, given: Mapping[str, Any]) -> Known:
        """For operands that do not fit: their attributes, and the least value that any gives each size."""
        found: Known = {name: _number(given[name]) for name in self.attributes}
        tensors = {name: each for name in self.inputs if (each := given[name]) is not None}
        if lists := [each for each in tensors.values() if isinstance(each, tuple)]:
            found[ITEMS] = min(map(len, lists))
        by_form = [each for name, each in self.attributes.items() if isinstance(each, ByForm)]
        for form, patterns in enumerate(self.forms):
            known, sizes = self.begin(form, {}) | found, dict[str, Any]()
            ranks = (
                np.ndim(each[0] if isinstance(each, tuple) else each) in self.ranks_of(patterns[name])
                for name, each in tensors.items()
                if not callable(self.tensors[name].shape) and not self.tensors[name].items
            )
            if not all(ranks) or not all(
                each.allows(found[name], known) for name, each in self.attributes.items() if each in by_form
            ):
                continue
            for name, operand in tensors.items():
                own = dict(known)
                with contextlib.suppress(Misfit, UsageError):
                    if name not in self.lists and self._learn_shape(name, name, operand.shape, own):
                        for size in own.keys() - known.keys():
                            sizes[size] = min(sizes.get(size, own[size]), own[size])
            found |= sizes | {"form": form}
            break
        for name, attribute in self.attributes.items():
            if isinstance(attribute, SizesOf) and found[name]:
                found[attribute.name] = found[name]
        return found | {"absent": {*self.inputs} - {*tensors}}

    def _first_with(self, size: str, known: Known) -> str:
        return next(name for name in self.inputs if size in self.forms[known["form"]][name].names)

    def unpromised(self, known: Known) -> Iterator[str]:
        """Why the page promises nothing for a call that has a result."""
        meanings = self.meanings(known)
        yield from (
            each.text for each in self.conditions if not each.about and not by_name(each.holds, meanings)
        )
        for name, size in self.sizes.items():
            if any(each > size.promised for each in flat(known.get(name, 0))):
                yield _too_long(name, size)
        if any(self.too_short(known)):
            yield _TOO_SHORT

    def too_short(self, known: Known) -> Iterator[tuple[Slot, int]]:
        """Each size that is below what the page promises, with that limit."""
        for name, size in self.sizes.items():
            if size.promised_from and known.get(name):
                slot = name, len(known[name]) - 1 if isinstance(known[name], tuple) else None
                if 0 < size_at(known, slot) < (least := by_name(size.promised_from, known)):
                    yield slot, least

    # What the engine asks

    @functools.cached_property
    def _solutions(self) -> dict[object, Known | str]:
        return {}

    def solution(self, operands: Operands) -> Known | str:
        """The sizes, or the id of the flaw. Several rules ask about one call."""
        key = tuple(map(_outline, operands))
        if key not in self._solutions:
            if len(self._solutions) > 64:
                self._solutions.clear()
            try:
                self._solutions[key] = self.solve(operands)
            except Misfit as misfit:
                self._solutions[key] = str(misfit)
        return self._solutions[key]

    def known_of(self, call: Call) -> Known | None:
        """None for a call without a result."""
        missing = (name for name, each in zip(self.operand_names, call.operands, strict=True) if each is None)
        if not {*missing} <= {*map(self.operator.own_name, self.operator.optional_names)}:
            return None
        if any(call.args[name] == () for name in call.signature.input_lists):
            return None
        found = self.solution(call.operands)
        return (
            None if isinstance(found, str) else found | {"dtypes": self.operator.dtypes_by_name(call.typing)}
        )

    @functools.cached_property
    def flaw_texts(self) -> Mapping[str, str]:
        return {
            **{
                self._shape_rule(name): msg("the shape of {name} does not fit the other arguments", name=name)
                for name in self.inputs
            },
            **{name: msg("{name} has a value that is not allowed", name=name) for name in self.attributes},
            **{_condition_rule(each): each.text for each in self.conditions if each.about},
        }

    def claims(self) -> Mapping[str, Sequence[str]]:
        return {
            # An error line about one of several outputs says nothing of the others.
            **{
                "out-shape" if len(self.outputs) == 1 else f"{name}-result": (name, "shape")
                for name in self.outputs
            },
            **{self._shape_rule(name): (name, "shape") for name in self.inputs},
            **{name: (name, "shape", "value", "dtype", "format") for name in self.attributes},
            **{
                _condition_rule(each): (each.about, "shape", "value")
                for each in self.conditions
                if each.about
            },
        }

    def flaws(self, operands: Operands) -> Iterable[str]:
        found = self.solution(operands)
        return [found] if isinstance(found, str) else []

    def out_shapes(self, operands: Operands) -> list[Shape]:
        known = self.solution(operands)
        assert not isinstance(known, str)
        names = [name for name in self.outputs if name not in self.lists or name not in known["absent"]]
        return [shape for name in names for shape in self.shapes_of(name, known)]

    @functools.cached_property
    def _on_request(self) -> dict[str, Callable[..., bool]]:
        """By the page's names."""
        named = zip(self.operator.signature.outputs, self.outputs, strict=True)
        declared = {name: self.tensors[own] for name, own in named if own in self.tensors}
        return {name: each.wanted for name, each in declared.items() if each.wanted}

    def unwanted(self, operands: Operands) -> list[str]:
        if not self._on_request or isinstance(known := self.solution(operands), str):
            return []
        return [name for name, wanted in self._on_request.items() if not by_name(wanted, known)]

    def own_rules(self) -> Iterator[Rule]:
        def lacks_an_output(call: Call, target: object) -> bool:
            missing = [wanted for name, wanted in self._on_request.items() if call.args[name] is None]
            flags = {name: value for name, value in call.attributes.items() if value is not None}
            with contextlib.suppress(LookupError):  # a mask that is NULL or too short asks for nothing
                return any(by_name(wanted, self.known_of(call) or flags) for wanted in missing)
            return False

        reasons: WeakKeyDictionary[Call, list[str]] = WeakKeyDictionary()  # several rules ask about one call

        def is_unpromised(text: str, call: Call, target: object) -> bool:
            if call not in reasons:
                known = self.known_of(call)
                reasons[call] = list(self.unpromised(known)) if known else []
            return text in reasons[call]

        def misnames_its_axes(call: Call, target: object) -> bool:
            ranks = ((FORMAT_RANKS.get(each.format), len(each.shape)) for each in call.tensors.values())
            return any(wanted not in (None, rank) for wanted, rank in ranks)

        def is_outside(name: str, call: Call, target: object) -> bool:
            known, values = self.known_of(call), call.operands[self.operand_names.index(name)]
            if values is None or not known:
                return False
            items = values if isinstance(values, tuple) else [values]
            return not all(self.tensors[name].holds(item, self.meanings(known)) for item in items)

        yield from self.rules(self.operator)
        if self._on_request:
            yield Rule("wanted-null", "an output that is asked for is NULL", lacks_an_output, unsafe=always)
        limited = (
            _too_long(name, size) for name, size in self.sizes.items() if size.promised < _ANY_SIZE.promised
        )
        short = [_TOO_SHORT] if any(size.promised_from for size in self.sizes.values()) else []
        for text in (*(each.text for each in self.conditions if not each.about), *limited, *short):
            yield Rule("unpromised", text, functools.partial(is_unpromised, text))
        if any(self.operator.facts.formats(name) != ("ND",) for name in self.operator.signature.tensors):
            yield Rule(
                "format-rank",
                "a format names more or fewer axes than there are",
                misnames_its_axes,
                unsafe=always,
            )
        for name in (name for name in self.inputs if self.tensors[name].GUARDS_MEMORY):
            outside = functools.partial(is_outside, name)
            yield Rule(
                "index-range",
                msg("{name} holds an index out of range", name=name),
                outside,
                unsafe=always,
                by_values=True,
            )


def _number(argument: Any) -> Any:
    if isinstance(argument, tuple):
        return tuple(map(_number, argument))
    return argument.value if isinstance(argument, Scalar) else argument


def _condition_rule(condition: Condition) -> str:
    return condition.id or f"{condition.about}-condition"


def _too_long(name: str, size: Size) -> str:
    return msg("the size {name} is above {promised:,}", name=name, promised=size.promised)


def dtypes_in(given: Mapping[str, Any]) -> dict[str, str]:
    firsts = {name: each[0] if isinstance(each, tuple) and each else each for name, each in given.items()}
    return {name: _name(each.dtype) for name, each in firsts.items() if isinstance(each, np.ndarray | Scalar)}


def _outline(operand: Any) -> Any:
    if isinstance(operand, tuple):
        return tuple(map(_outline, operand))
    return (operand.shape, operand.dtype) if isinstance(operand, np.ndarray) else operand
