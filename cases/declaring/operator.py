"""The record of an operator. It joins three parts to the promise of one entry point."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar, final

from cases.abi.call import DATA_KINDS, LIST_KINDS, Call, Operands, Shape, Signature, Typing
from cases.abi.dtypes import DTYPES, EIGHT_BIT_FLOATS, EVERY_DTYPE, FORMAT_OF_RANK, FORMAT_RANKS
from cases.abi.products import LINES, Target
from cases.abi.promise import Fact, LinePromise, Promise
from cases.declaring.attributes import Attribute, Null
from cases.declaring.building import HUGE, arrays_in, build
from cases.declaring.domains import Operand
from cases.declaring.dtype_tables import Mode
from cases.declaring.parts import Inputs, Shapes, Truths
from cases.declaring.shape_rules import shape_rules
from cases.inputs.layouts import DENSE, Layouts, in_format
from cases.messages import join_names, msg
from cases.pages.releases import NEWEST, bundled
from cases.rules.expectation import SILENT, Expectation, Rule, StatusDeviation, always, expect, holds
from cases.rules.page_rules import PageRules
from cases.rules.promotion import combined
from cases.rules.status_deviations import status_deviations_of

T = TypeVar("T")
_EXPECTATIONS: dict[object, Expectation] = {}
_OPEN_RULES: dict[object, list[Rule]] = {}  # those that a call's outline does not rule out
_REMEMBERED = 4000
_NO_MODE = msg("the dtypes are not a combination that the suite tests on this product line")
_PREFERRED = ("float32", "int64", "int32", "bool", "float16", "complex64", *DTYPES)


def remembered(known: dict[object, T], key: object, work_out: Callable[[], T]) -> T:
    if (found := known.get(key)) is None:
        if len(known) > _REMEMBERED:
            known.clear()
        found = known[key] = work_out()
    return found


@functools.lru_cache(maxsize=64)
def _plain_operands(operator: Operator, typing: Typing, shape: Shape) -> Operands:
    """Most status checks change one thing about the same call."""
    return operator.inputs.plain(typing, shape)


@final
@dataclass(frozen=True, eq=False)
class Operator:
    """`bound` ties a copy of it to one entry point's promise, and the methods need such a copy."""

    c_name: str
    """As in C, without aclnn. The record covers aclnnInplace + this name too."""
    _: KW_ONLY
    family: str
    shapes: Shapes = field(repr=False)
    truths: Truths = field(repr=False)
    inputs: Inputs = field(repr=False)
    parameters: Mapping[str, Operand | Attribute] = field(default_factory=dict)
    """What the record says about each, by its name on the newest page."""
    renamed: Callable[[str], str] = str
    """Where the pages of several versions call one parameter by different names, it gives the record's."""
    shares_kernel: bool = False
    """It is another version of an entry point that has the same kernel."""
    by_default: bool = False
    deep: bool = False
    """It gets a check for each dtype pair and error condition, where others get a covering design."""
    all_ranks: range = range(9)
    """The ranks of the first input at which a valid call can be drawn."""
    optional: tuple[int, ...] = ()
    """The positions of operands that may be NULL."""
    rank_0_implied: bool = True
    prefers_named_axes: bool = False
    """Where the page lists both ND and a format such as NCHW, most calls get the latter."""
    declared_typings: tuple[Typing, ...] = ()
    """Only a user's own operator has any. They are all of its valid ones."""
    mixes: Callable[[str], Sequence[Mapping[str, str]]] = lambda line: ()
    """Given the product line, the rows of the page's table of dtypes. No other mix is promised."""
    uncovered_lines: tuple[str, ...] = ()
    """Product lines on which the page offers nothing that the record covers."""
    modes: Callable[[Target], Sequence[Mode]] | None = None
    """With them, no other typing is valid. The first one of each first dtype gets the most calls."""
    promise: Promise = field(default=None, repr=False)  # type: ignore[assignment]
    target: Target = field(default_factory=Target, repr=False)

    def __post_init__(self) -> None:
        for name in ("shapes", "truths", "inputs"):
            object.__setattr__(self, name, replace(getattr(self, name), operator=self))

    @cached_property
    def name(self) -> str:
        return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", self.c_name).lower()

    @property
    def apis(self) -> tuple[str, str]:
        """Not every operator has both."""
        if self.declared_typings:
            return self.api, self.api
        return f"aclnn{self.c_name}", f"aclnnInplace{self.c_name}"

    @cached_property
    def is_twin(self) -> bool:
        """It has the kernel of another entry point, as an in-place form does, so it gets fewer calls."""
        is_in_place = self.api != self.apis[0] and bundled(NEWEST).promise(self.apis[0]) is not None
        return is_in_place or self.shares_kernel

    def bound(self, promise: Promise, target: Target) -> Operator:
        return replace(self, promise=promise, target=target)

    @property
    def signature(self) -> Signature:
        return self.promise.signature

    @property
    def api(self) -> str:
        return self.signature.api

    @property
    def is_elementwise(self) -> bool:
        return self.truths.ulp_limits is not None

    @cached_property
    def facts(self) -> LinePromise:
        return self.promise.on(self.target.line)

    def must_repeat(self, is_switched_on: bool) -> bool:
        """Whether a call must give the same bits each time. If not, each result need only be right."""
        if self.facts.of_kind("may-vary"):
            return False
        needs_no_promise = (
            self.deep or self.is_elementwise or self.declared_typings or self.family == "random"
        )
        return bool(is_switched_on or needs_no_promise or self.facts.of_kind("deterministic"))

    @cached_property
    def _own_names(self) -> dict[str, str]:
        """An in-place form adds Ref to a name, and an older page may have another one in the same place."""
        names = {
            name: name if name in self.parameters else self.renamed(name.removesuffix("Ref"))
            for name in self.signature.kinds
        }
        places = [name for name in names if self.signature.kinds[name] != "dtype"]
        is_known = all(names[name] in self.parameters for name in places)
        if is_known or len(self.parameters) - len(places) not in (0, self.signature.in_place):
            return names
        return names | dict(zip(places, self.parameters, strict=False))

    def own_name(self, name: str) -> str:
        """The record's name for a parameter of this entry point."""
        return self._own_names[name]

    @cached_property
    def declared(self) -> dict[str, Operand | Attribute]:
        """The record's parameters that this entry point has."""
        return {name: each for name, each in self.parameters.items() if name in self._own_names.values()}

    @cached_property
    def _operands(self) -> dict[str, Operand]:
        """By the page's names."""
        declared = {name: self.declared.get(own) for name, own in self._own_names.items()}
        return {name: each for name, each in declared.items() if isinstance(each, Operand)}

    @cached_property
    def optional_names(self) -> tuple[str, ...]:
        """The parameters that may be NULL."""
        by_position = (self.signature.operands[position] for position in self.optional)
        attributes = (
            name
            for name, own in self._own_names.items()
            if getattr(self.declared.get(own), "optional", False)
        )
        return (*by_position, *attributes)

    @cached_property
    def always_null(self) -> frozenset[str]:
        names = self._own_names.items()
        return frozenset(name for name, own in names if isinstance(self.declared.get(own), Null))

    @cached_property
    def optional_outputs(self) -> list[str]:
        """One that is read too, or asked for, is absent where the operands say so, and is not among these."""
        names = (name for name in self.signature.named("out", "list_out") if name in self.optional_names)
        return [name for name in names if not self._operands[name].wanted]

    @cached_property
    def packed_outputs(self) -> list[str]:
        return [name for name, each in self._operands.items() if each.packed]

    def accurate_range(self, dtype: str) -> tuple[int, int] | None:
        """The values of the first input for which the page promises accuracy, if it limits them."""
        facts = (fact.values for fact in self.facts.of_kind("accurate") if dtype in fact.values)
        return next(((int(values[0]), int(values[1])) for values in facts), None)

    def dtypes_by_name(self, typing: Typing) -> dict[str, str]:
        return dict(zip(map(self.own_name, self.signature.typed), typing, strict=True))

    def output_keys(self, call: Call) -> list[str]:
        """A key for each of `Shapes.out_shapes`. A NULL output has one too."""
        keys = []
        for name in self.signature.outputs:
            is_list = self.signature.kinds[name] in LIST_KINDS
            keys += [f"{name}[{k}]" for k in range(len(call.args[name] or ()))] if is_list else [name]
        return keys

    @cached_property
    def lead(self) -> int:
        """The first input's position among the operands."""
        return self.signature.operands.index(self.signature.input)

    @cached_property
    def ranks(self) -> tuple[int, ...]:
        name = self.signature.input
        listed = self.facts.ranks(name) or range(self.facts.max_rank(name) + 1)
        drawn = [rank for rank in self.all_ranks if self.shapes.has_rank(rank)]
        return tuple(rank for rank in drawn if rank in listed and self.inputs.is_promised(rank)) or tuple(
            drawn
        )

    @cached_property
    def rules(self) -> tuple[Rule, ...]:
        general = PageRules(self.facts, self.optional_names, self.rank_0_implied).all()
        own = [*shape_rules(self), *self._dtype_rules()]
        # A rank without a result shares the id of the page's rule, so that it does not excuse a wrong status.
        replaced = {rule.id for rule in own} - {"rank"}
        return (*(rule for rule in general if rule.id not in replaced), *own)

    def _allowed_dtypes(self, name: str, dtypes: Mapping[str, str]) -> list[str]:
        """By the record. Empty if it leaves the dtype free, or ties it to an absent tensor."""
        written = self._operands[name].dtypes if name in self._operands else ()
        allowed = [each if each in DTYPES else dtypes.get(each, "") for each in written]
        return allowed if all(allowed) else []

    @cached_property
    def mode_typings(self) -> tuple[Typing, ...]:
        """The modes that this entry point has the parameters and the dtypes for."""
        if not self.modes:
            return ()
        names, lists, modes_for = self.signature.typed, self.facts.dtypes, self.modes

        def is_listed(name: str, dtype: str) -> bool:
            return dtype in lists.get(name, [dtype]) if dtype else name in self.optional_names

        def on(line: str) -> tuple[Typing, ...]:
            modes = modes_for(replace(self.target, line=line))
            own = (mode for mode in modes if {*filter(mode.get, mode)} <= {*self.declared})
            typings = (tuple(mode.get(self.own_name(name), "") for name in names) for mode in own)
            return tuple(dict.fromkeys(each for each in typings if all(map(is_listed, names, each))))

        # A line that the page leaves out borrows another's.
        return next(filter(None, map(on, (self.target.line, *LINES))), ())

    def _dtype_rules(self) -> Iterator[Rule]:
        def has_no_mode(call: Call, target: Target) -> bool:
            lacks_a_tensor = call.args[self.signature.output] is None or self._lacks_an_operand(call)
            return not lacks_a_tensor and call.typing not in self.mode_typings

        if self.mode_typings:
            yield Rule("mode", _NO_MODE, has_no_mode, SILENT, always, about_dtypes=True, by_outline=True)

        def is_other(name: str, call: Call, target: Target) -> bool:
            allowed = self._allowed_dtypes(name, self.dtypes_by_name(call.typing))
            return bool(allowed) and any(each.dtype not in allowed for each in call.tensors_of(name))

        for name, operand in self._operands.items():
            if operand.dtypes:
                text = msg(
                    "{name}'s dtype is not that of {names}",
                    name=name,
                    names=join_names(operand.dtypes, " or "),
                )
                applies = functools.partial(is_other, name)
                yield Rule("tied-dtype", text, applies, SILENT, always, about_dtypes=True, by_outline=True)

    @cached_property
    def status_deviations(self) -> list[StatusDeviation]:
        is_the_vendors = self.target.aclnn and not self.declared_typings
        return status_deviations_of(self.api, self.target.line) if is_the_vendors else []

    @cached_property
    def unread(self) -> list[Fact]:
        """The page's sentences that could not be read, and that the record does not cover."""
        return [fact for fact in self.facts.of_kind("unread") if not self.covers(fact)]

    def covers(self, unread: Fact) -> bool:
        claims = self.shapes.claims().values()
        return any(self.is_claimed(unread, *claim) or self._is_general(unread) for claim in claims)

    def is_claimed(self, fact: Fact, parameter: str, *topics: str) -> bool:
        named = (self.own_name(name) for name in fact.params if name in self.signature.kinds)
        return parameter in named and not {*topics}.isdisjoint(fact.values)

    @staticmethod
    def _is_general(fact: Fact) -> bool:
        """An error line that names no parameter. It allows its status for any call that is not valid."""
        return bool(fact.status) and not fact.params

    @cached_property
    def _value_rules(self) -> list[Rule]:
        return [rule for rule in self.rules if rule.by_values]

    def stage_1_expectation(self, call: Call) -> Expectation:
        """Stage 1 sees only descriptors, so calls that differ in their data share all but a few rules."""
        return remembered(_EXPECTATIONS, (self, call.descriptors), lambda: self._expectation(call))

    def expectation(self, call: Call) -> Expectation:
        found = self.stage_1_expectation(call)
        for rule in self._value_rules:
            if holds(rule.applies, call, self.target):
                silent = found.silent if found.broken else (*found.silent, rule)
                found = replace(
                    found, silent=silent, unsafe=found.unsafe or holds(rule.unsafe, call, self.target)
                )
        return found

    def _by_the_rules(self, call: Call) -> Expectation:
        silent = self.promise.support(self.target.line) == "silent"
        rules = remembered(
            _OPEN_RULES,
            (self, call.outline),
            lambda: [
                rule
                for rule in self.rules
                if not rule.by_values and (not rule.by_outline or holds(rule.applies, call, self.target))
            ],
        )
        return expect(rules, self.status_deviations, call, self.target, excused_refusal=silent)

    def _expectation(self, call: Call) -> Expectation:
        expectation = self._by_the_rules(call)
        if expectation.broken and (bare := self._without_unwanted(call)) is not call:
            # A library need not look at an output that the call does not ask for.
            broken, expectation = expectation.broken, self._by_the_rules(bare)
            spare = (rule for rule in broken if rule not in expectation.broken)
            expectation = replace(expectation, silent=(*expectation.silent, *spare), unsafe=True)
        statuses = {fact.status for fact in self.unread if fact.status}
        if statuses and str(call) == str(self.plain_call()):
            return expectation
        if not expectation.valid:
            statuses |= {fact.status for fact in self.facts.of_kind("unread") if self._is_general(fact)}
        return replace(expectation, unread=frozenset(statuses)) if statuses else expectation

    def _without_unwanted(self, call: Call) -> Call:
        if not any(each.wanted for each in self._operands.values()) or self._lacks_an_operand(call):
            return call
        names = [name for name in self.shapes.unwanted(call.operands) if call.args[name] is not None]
        return call.with_args(**dict.fromkeys(names)) if names else call

    def _lacks_an_operand(self, call: Call) -> bool:
        return any(call.args[name] is None for name in {*self.signature.operands} - {*self.optional_names})

    def build(
        self,
        typing: Typing,
        operands: Operands,
        source: Layouts = DENSE,
        out: Layouts = DENSE,
    ) -> Call:
        """An output whose dtype is empty is NULL."""
        shapes = None if any(self.shapes.flaws(operands)) else self.shapes.out_shapes(operands)
        # A spoiled argument can ask for any size. Such a call gets an output of the wrong shape instead.
        if sum(map(math.prod, shapes or ())) > HUGE and sum(each.size for each in arrays_in(operands)) < 1024:
            shapes = None
        if any(math.prod(filter(None, shape)) >= 2**56 for shape in shapes or ()):  # too wide even if empty
            shapes = None
        call = build(
            self.signature, typing, operands, shapes, source, out, self.dense_only, self.transposable
        )
        call = self._without_unwanted(call)
        if not self._named_axes:
            return call
        formats = {key: self.format_of(key, len(tensor.shape)) for key, tensor in call.tensors.items()}
        return call.with_tensors(
            {key: in_format(call.tensors[key], each) for key, each in formats.items() if each != "ND"}
        )

    def _without_views(self, *exception: str) -> frozenset[str]:
        facts = (fact for fact in self.facts.of_kind("no-views") if fact.values == exception)
        return frozenset(name for fact in facts for name in fact.params if name in self._operands)

    @cached_property
    def dense_only(self) -> frozenset[str]:
        return self._without_views()

    @cached_property
    def transposable(self) -> frozenset[str]:
        """The tensors whose only view is that with the last two axes swapped."""
        return self._without_views("transposed")

    @cached_property
    def _named_axes(self) -> bool:
        lacks_nd = any("ND" not in self.facts.formats(name) for name in self.signature.tensors)
        return lacks_nd or self.prefers_named_axes

    def format_of(self, key: str, rank: int) -> str:
        """The format of a valid call's tensor."""
        listed = self.facts.formats(key.partition("[")[0])
        if self.prefers_named_axes and FORMAT_OF_RANK.get(rank) in listed:
            return FORMAT_OF_RANK[rank]
        return (
            "ND"
            if "ND" in listed
            else next((each for each in listed if FORMAT_RANKS.get(each) == rank), listed[0])
        )

    def plain_call(self, typing: Typing | None = None, shape: Shape | None = None, **changes: Any) -> Call:
        """A small call with harmless values: the one that any working library gets right."""
        typing = typing or self.plain_typing
        operands = _plain_operands(self, typing, self.inputs.shape_of_size(6) if shape is None else shape)
        named = zip(self.signature.operands, operands, strict=True)
        return self.build(typing, tuple(changes.get(name, value) for name, value in named))

    def with_attributes_of(self, model: Operands, operands: Operands) -> Operands:
        """The tensors of `operands`, with the scalars and attributes of `model`."""
        kinds = (self.signature.kinds[name] for name in self.signature.operands)
        return self.inputs.fit(
            tuple(
                new if kind in DATA_KINDS else old
                for kind, old, new in zip(kinds, model, operands, strict=True)
            )
        )

    def is_valid(self, typing: Typing) -> bool:
        if typing not in self._validity:
            is_listed = all(map(self._is_listed, self.signature.typed, typing))  # this spares most calls
            self._validity[typing] = is_listed and self._by_the_rules(self.plain_call(typing)).valid
        return self._validity[typing]

    def _is_listed(self, name: str, dtype: str) -> bool:
        listed = EVERY_DTYPE.keys() & self.facts.dtypes.get(name, ())
        return not (dtype and listed) or dtype in listed or name in self.always_null

    @cached_property
    def _validity(self) -> dict[Typing, bool]:
        return {}

    @cached_property
    def mix_rows(self) -> list[dict[str, str]]:
        """By the page's names."""
        names = self._own_names.items()
        return [
            {name: row[own] for name, own in names if own in row} for row in self.mixes(self.facts.lender)
        ]

    def mix_with(self, dtypes: Mapping[str, str]) -> Mapping[str, str] | None:
        """The first row of the page's table that has these dtypes. A NULL tensor fits any."""
        rows = self.mix_rows or [{}]
        return next(
            (row for row in rows if all(dtypes.get(name) in (None, "", row[name]) for name in row)), None
        )

    def typing_for(self, dtype: str, chosen: Mapping[str, str] | None = None) -> Typing:
        """The most natural typing with this first dtype and these others: a valid one, if there is any."""
        signature, lists = self.signature, self.facts.dtypes
        fixed = {signature.input: dtype, **(chosen or {})}
        for typing in self.declared_typings:
            if fixed.items() <= dict(zip(signature.typed, typing, strict=True)).items():
                return typing
        if self.mode_typings:
            modes = [dict(zip(signature.typed, each, strict=True)) for each in self.mode_typings]
            nearest = max(modes, key=lambda mode: len(mode.items() & fixed.items())) | fixed
            return tuple(nearest[name] for name in signature.typed)

        fixed = {**(self.mix_with(fixed) or {}), **fixed}

        def listed(name: str, wanted: str) -> str:
            is_whole_scalar = name in signature.named("scalar", "scalars") and DTYPES[wanted].is_whole
            choices = (wanted, "int64", *_PREFERRED) if is_whole_scalar else (wanted, *_PREFERRED)
            return next((each for each in choices if each in lists.get(name, DTYPES)), wanted)

        def usual(name: str, out: str) -> str:
            if name in signature.outputs and name != signature.output and name in self._operands:
                return self._operands[name].usual_dtype(out)
            return out if name in signature.outputs else dtype

        def with_output(out: str) -> Typing:
            guess = {name: listed(name, usual(name, out)) for name in signature.typed}
            dtypes = {self.own_name(name): (guess | fixed)[name] for name in signature.typed}
            for name in (name for name in self._operands if name not in fixed):
                dtypes[self.own_name(name)] = (*self._allowed_dtypes(name, dtypes), guess[name])[0]
            return tuple(dtypes[self.own_name(name)] for name in signature.typed)

        # As torch calls it, the output has the dtype that the input tensors are promoted to.
        tensors = [fixed[name] for name in signature.named("in") if name in fixed]
        promoted = combined(self.promise, tensors) if len(tensors) > 1 else None
        first = with_output(self.truths.natural_output(promoted or dtype))
        if any(each not in lists.get(name, DTYPES) for name, each in fixed.items()):
            return first
        outs = (*fixed.values(), "float32", "complex64", "int64", "float64", "complex128")
        return next(filter(self.is_valid, dict.fromkeys([first, *map(with_output, outs)])), first)

    def uniform_typing(self, dtype: str) -> Typing:
        """Every tensor has this dtype. If it is unlisted, the call breaks no rule but the lists of dtypes."""
        return self.typing_for(dtype, dict.fromkeys(self.signature.tensors, dtype))

    @cached_property
    def _first_dtypes(self) -> list[str]:
        return [
            *DTYPES,
            *(name for name in EIGHT_BIT_FLOATS if any(name == each[0] for each in self.mode_typings)),
        ]

    @cached_property
    def natural_typings(self) -> tuple[Typing, ...]:
        """One valid typing for each first dtype that has any."""
        return tuple(filter(self.is_valid, map(self.typing_for, self._first_dtypes)))

    @cached_property
    def plain_typing(self) -> Typing:
        if self.mode_typings:
            return self.mode_typings[0]
        typings = map(self.typing_for, ("float32", "int32", "float16", "bool", *DTYPES))
        return next(filter(self.is_valid, typings), None) or self.typing_for("float32")

    @cached_property
    def other_dtypes(self) -> list[dict[str, str]]:
        """Each parameter but the first input, in each dtype."""
        names = dict.fromkeys(self.signature.typed)
        others = (name for name in names if name not in (self.signature.input, *self.always_null))
        return [{name: each} for name in others for each in DTYPES]

    def typings_around(self, dtype: str) -> list[Typing]:
        """With this first dtype, each of `other_dtypes`, and all else as valid as it can be."""
        modes = [each for each in self.mode_typings if each[0] == dtype]
        others = self.other_dtypes if modes or not self.mode_typings else []
        return list(dict.fromkeys([*(self.typing_for(dtype, each) for each in ({}, *others)), *modes]))

    @cached_property
    def typings(self) -> tuple[Typing, ...]:
        """The valid typings of the covering design. With one input and one output, that is all of them."""
        if self.mode_typings:
            return self.natural_typings  # the modes have a check of their own
        listed = self.facts.dtypes.get(self.signature.input, DTYPES)
        every = (typing for dtype in DTYPES if dtype in listed for typing in self.typings_around(dtype))
        order = list(DTYPES)
        return tuple(
            sorted(filter(self.is_valid, every), key=lambda typing: [order.index(each) for each in typing])
        )
