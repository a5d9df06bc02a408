"""The suite's checks: each has a stable id and makes its Calls from a seeded stream."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from cases.abi.call import SUCCESS, Call, Scalar, Typing
from cases.abi.dtypes import DTYPES
from cases.checks import covering, neighbours, single_changes, statuses
from cases.checks.kinds import CheckKind
from cases.checks.layout_calls import LayoutCalls, one_of_each_width, thorough_typings
from cases.declaring.operator import Operator
from cases.declaring.parts import AroundTheFirstInput, Problems
from cases.inputs import numbers
from cases.inputs.layouts import DENSE, TIGHT, VIEWS
from cases.inputs.levels import Level, by_level
from cases.inputs.numbers import Span
from cases.inputs.randomness import First, Stream

# "plain" has the library's executor cache off and its determinism switch on. The others each turn one.
Mode = Literal["plain", "cache", "default-determinism"]
Calls = Callable[[Stream], Iterable[Call]]
_CROSSED_PAIRS = (("float16", "float16"), ("int8", "int8"), ("float16", "float32"), ("int64", "float32"))


@dataclass(frozen=True)
class Check:
    api: str
    kind: CheckKind
    name: str
    typing: Typing = ("", "")
    """Its id holds the first input's and the first output's dtype."""
    calls: Calls = lambda stream: ()
    """In a determinism check, a Call that is yielded again must give the same bits again."""
    measured: bool = False
    """Its results go into the accuracy figures."""
    mode: Mode = "plain"

    @functools.cached_property
    def id(self) -> str:
        dtypes = "-".join(filter(None, dict.fromkeys(self.typing[:2]))) if self.typing[0] else ""
        return "/".join(part for part in (self.api, self.kind, dtypes, self.name) if part).replace(" ", "")


def checks_of(operator: Operator, level: Level) -> Iterator[Check]:
    yield from _status_checks(operator, level)
    yield from value_checks(operator, level)
    yield from _mode_checks(operator, level)
    if level != "smoke":
        yield from _checks_if_accepted(operator) if operator.deep else _mixed_checks(operator)
        yield from _feature_checks(operator, level)
    yield from _layout_checks(operator, level)
    yield from _single_change_checks(operator, level)


def value_checks(operator: Operator, level: Level) -> Iterator[Check]:
    def calls(typing: Typing, problems: Problems, stream: Stream) -> Iterator[Call]:
        return (operator.build(typing, operands) for operands in problems(stream))

    # At the smoke level, the status check of any other typing judges a few values.
    for typing in operator.typings if operator.deep and level != "smoke" else operator.natural_typings:
        for name, problems in operator.inputs.value_sets(typing, level).items():
            # These repeat a few values, which would weigh too much in a mean, or have unusual attributes.
            measured = name not in ("neighbours", "tails", "attributes")
            yield Check(
                operator.api, "value", name, typing, functools.partial(calls, typing, problems), measured
            )


def range_check(operator: Operator, typing: Typing, span: Span, level: Level) -> Check:
    """For `accuracy --range`: every value in the range, or one from each of many equal runs."""
    first, last = numbers.patterns_within(typing[0], span)
    count = min(last - first + 1, by_level(level, 2**12, 2**19, 2**23))

    def calls(stream: Stream) -> Iterator[Call]:
        for start, negative in itertools.product(range(0, count, numbers.BLOCK), (False, True)):
            runs = np.arange(start, min(start + numbers.BLOCK, count), dtype=np.int64)
            is_around = isinstance(operator.inputs, AroundTheFirstInput)
            if len(operator.signature.named("in", "inout")) > 1 or not is_around:
                operands = operator.inputs.fuzzed(
                    typing, (max(runs.size // 8, 2**10),), First(), stream, span
                )
            else:
                width, spare = divmod(last - first + 1, count)
                patterns = first + runs * width + runs * spare // count + stream.below(width, runs.size)
                values = numbers.from_patterns(typing[0], patterns, negative)
                assert isinstance(operator.inputs, AroundTheFirstInput)
                operands = operator.inputs.complete(typing, values, First(), stream)
            yield operator.build(typing, operands)

    return Check(operator.api, "value", "range", typing, calls, measured=True)


def _mode_checks(operator: Operator, level: Level) -> Iterator[Check]:
    """Each mode is a kernel of its own. Those that differ only in the later tensors share the most calls."""

    def calls(typings: list[Typing], stream: Stream) -> Iterator[Call]:
        for typing in typings:
            built = (
                operator.build(typing, operands, stream.pick((DENSE, TIGHT, VIEWS["transposed"])))
                for operands in operator.inputs.mode_problems(typing, level != "smoke", stream)
            )
            share = by_level(level, 4, 24, 400) // len(typings) // (1 + operator.is_twin)
            valid = (call for call in built if operator.expectation(call).valid)
            yield from itertools.islice(valid, max(share, by_level(level, 1, 2, 40)))

    groups: dict[Typing, list[Typing]] = {}
    for typing in operator.mode_typings:
        groups.setdefault(typing[:2], []).append(typing)
    for typings in groups.values():
        yield Check(operator.api, "value", "modes", typings[0], functools.partial(calls, typings))


def _mixed_checks(operator: Operator) -> Iterator[Check]:
    """Each cast is code of its own, so each other typing gets a few hard values, and a view."""

    def calls(natural: Typing, stream: Stream) -> Iterator[Call]:
        typings = list(filter(operator.is_valid, operator.typings_around(natural[0])))
        for typing in typings:
            yield from (
                operator.build(typing, each) for each in operator.inputs.hard_problems(typing, stream)
            )
            operands = operator.inputs.draw(
                typing, (*[2] * (operator.ranks[0] - 2), 3, 37)[-operator.ranks[-1] :], stream, stream
            )
            yield operator.build(typing, operands, *(stream.pick((DENSE, VIEWS["scrambled"])) for _ in "io"))
            yield from single_changes.rank_0_calls(operator, typing, stream)
        # These have kernels of their own: each cast that a parameter asks for, and mixed precision.
        is_cast = bool(operator.signature.named("dtype"))
        long = [each for each in typings if is_cast or _is_mixed_precision(operator, each)]
        for typing in long or [stream.pick(typings)]:
            shape = operator.inputs.shape_of_size(2**16 + stream.integer(1, 999))
            call = operator.build(
                typing, operator.inputs.draw(typing, shape, First() if long else stream, stream)
            )
            yield call
            if long and isinstance(call.args.get("alpha"), Scalar):  # an alpha of 1 takes another kernel
                yield call.with_args(alpha=Scalar.of(call["alpha"].dtype, 1))

    if len(set(operator.signature.typed)) > 1 and not operator.mode_typings:
        for natural in operator.natural_typings:
            yield Check(operator.api, "value", "mixed", (natural[0], ""), functools.partial(calls, natural))


def _is_mixed_precision(operator: Operator, typing: Typing) -> bool:
    """Its input tensors are of float32 and of a 16-bit float."""
    named = zip(operator.signature.typed, typing, strict=True)
    inputs = {dtype for name, dtype in named if operator.signature.kinds[name] in ("in", "inout")}
    return inputs in ({"float32", "float16"}, {"float32", "bfloat16"})


def _every_pair(operator: Operator) -> list[Typing]:
    return [
        (source, out)
        for source in DTYPES
        for out in DTYPES
        if source == out or not operator.signature.in_place
    ]


def _checks_if_accepted(operator: Operator) -> Iterator[Check]:
    """The vendor's source accepts some dtype pairs that the page forbids. Their values must be right too."""

    def calls(typing: Typing, stream: Stream) -> Iterator[Call]:
        for count in (2, 2, 3, 4, 5, 9, 33, 70, 1025, 4099):
            operands = operator.inputs.fuzzed(
                typing, operator.inputs.shape_of_size(count), stream, stream, None
            )
            yield operator.build(typing, operands, TIGHT if count % 2 else DENSE)
        yield from (operator.build(typing, each) for each in operator.inputs.hard_problems(typing, stream))

    for typing in _every_pair(operator) if operator.status_deviations else ():
        if (
            "complex32" not in typing
            and SUCCESS in operator.expectation(operator.plain_call(typing)).deviations
        ):
            yield Check(operator.api, "value", "if-accepted", typing, functools.partial(calls, typing))


def _status_checks(operator: Operator, level: Level) -> Iterator[Check]:
    def check(name: str, makers: Iterable[Callable[[], Call]], typing: Typing = ("", "")) -> Check:
        return Check(operator.api, "status", name, typing, lambda stream: (make() for make in makers))

    def around(dtype: str, stream: Stream) -> Iterator[Call]:
        is_listed = dtype in operator.facts.dtypes.get(operator.signature.input, DTYPES)
        others = operator.other_dtypes
        if level == "smoke" or not is_listed:
            # The step is odd, so that it meets every dtype and not every parameter in the same one.
            count = (16 if is_listed else 4) // (2 if level == "smoke" and operator.inputs.is_costly else 1)
            step = max(5, len(others) // count | 1)
            others = others[stream.integer(0, step - 1) :: step]
        chosen = [operator.typing_for(dtype), operator.uniform_typing(dtype)]
        chosen += [operator.typing_for(dtype, each) for each in others]
        return map(operator.plain_call, dict.fromkeys(chosen))

    conditions = statuses.conditions(operator)
    if operator.deep:
        yield from (check(name, [make]) for name, make in conditions.items())
        for typing in _every_pair(operator):
            yield check("dtypes", [functools.partial(operator.plain_call, typing)], typing)
    else:
        groups: dict[str, list[Callable[[], Call]]] = {}
        for name, make in conditions.items():
            groups.setdefault(name.partition("/")[0].partition("-")[0], []).append(make)
        yield from (check(name, makers) for name, makers in groups.items())
        yield Check(
            operator.api, "status", "arguments", calls=functools.partial(statuses.on_a_shape, operator)
        )
        for dtype in DTYPES:
            yield Check(operator.api, "status", "dtypes", (dtype, ""), functools.partial(around, dtype))
    if level == "smoke":
        return
    typings: list[Typing] = [pair for pair in _CROSSED_PAIRS if operator.deep and pair in operator.typings]
    for name, change in statuses.crossings(typings).items():
        yield Check(
            operator.api,
            "status",
            f"crossed/{name}",
            calls=functools.partial(statuses.crossed, operator, conditions, change),
        )
    for size in (0, 1):
        calls = functools.partial(statuses.on_edge_shapes, operator, size)
        yield Check(operator.api, "status", f"crossed/axis-of-{size}", calls=calls)


def _layout_checks(operator: Operator, level: Level) -> Iterator[Check]:
    signature, thorough = operator.signature, thorough_typings(operator, level)
    every = operator.typings if operator.deep else operator.natural_typings
    by_width = [] if operator.deep else one_of_each_width(operator)
    for typing in operator.natural_typings if level == "smoke" else every:
        calls = LayoutCalls(operator, typing, level, thorough)
        groups: list[tuple[CheckKind, str, Calls]] = [
            ("layout", "ranks", calls.ranks),
            ("layout", "empty", calls.empty),
            ("layout", "views", calls.views),
            *([("layout", "broadcast", calls.broadcast)] if len(signature.named("in", "list")) > 0 else []),  # type: ignore[list-item]
            ("layout", "sizes", calls.sizes),
            ("layout", "assorted", calls.assorted),
            ("layout", "large", calls.large),
            ("memory", "guards", calls.guards),
            ("determinism", "repeats", calls.repeats),
            ("cache", "descriptors", calls.cached),
        ]
        if typing not in thorough:
            # At the standard level a default operator has no brief check in a natural typing.
            name = "large" if operator.deep and calls.natural else "brief"
            groups = [("layout", name, calls.ragged if level == "smoke" else calls.brief)]
            if calls.natural:
                groups.append(("memory", "guards", calls.guards))
        if level != "smoke" and calls.natural and (typing in thorough or typing in by_width):
            groups.append(("layout", "tiles", calls.tiles))
            if operator.deep:
                groups.append(("layout", "long-axes", calls.long_axes))
        is_kernel = level != "smoke" and calls.natural
        if (typing in thorough or is_kernel) and not operator.deep:
            has_shapes = typing in thorough or not (operator.is_elementwise or operator.is_twin)
            if has_shapes and next(iter(operator.inputs.shape_problems(typing, Stream("any"))), None):
                groups.append(("layout", "shapes", calls.shapes))
            # Nothing defines a call in which two tensors that are updated share their memory.
            updates_several = len(signature.named("inout")) > 1 or signature.named("list_inout")
            if (len(signature.named("in", "inout")) > 1 or signature.input_lists) and not updates_several:
                groups.append(("layout", "aliases", calls.aliases))
        if calls.natural and operator.prefers_named_axes:
            groups.append(("layout", "formats", calls.formats))
        if calls.natural and operator.optional_outputs:
            groups.append(("layout", "optional-outputs", calls.without_optional_outputs))
        if calls.in_models and next(iter(operator.inputs.model_problems(typing, Stream("any"))), None):
            groups.append(("layout", "models", calls.models))
        for kind, name, make in groups:
            yield Check(operator.api, kind, name, typing, make, mode="cache" if kind == "cache" else "plain")
        if typing in thorough and calls.main and operator.facts.of_kind("deterministic"):
            yield Check(
                operator.api, "determinism", "by-default", typing, calls.repeats, mode="default-determinism"
            )


def _in_models(operator: Operator) -> list[Typing]:
    return [
        each for each in operator.natural_typings if each == operator.plain_typing or each[0] == "float16"
    ]


def _feature_checks(operator: Operator, level: Level) -> Iterator[Check]:
    def check(name: str, make: Callable[[Operator, Typing, Stream], Iterable[Call]], typing: Typing) -> Check:
        return Check(operator.api, "layout", name, typing, functools.partial(make, operator, typing))

    has_long_axes = not operator.inputs.SETS_LONG_AXES
    for typing in operator.natural_typings:
        if not operator.mode_typings:  # most pairs would be in no mode, and the modes have their own check
            yield check("pairs", covering.pair_calls, typing)
        if has_long_axes and not operator.deep:  # a default operator's own check of this name sends more
            yield check("long-axes", covering.large_calls, typing)
    if has_long_axes and not operator.is_elementwise and not operator.is_twin:
        for typing in _in_models(operator) if level == "full" else [operator.plain_typing]:
            yield check("longest-axis", covering.longest_calls, typing)


def _single_change_checks(operator: Operator, level: Level) -> Iterator[Check]:
    if single_changes.integer_positions(operator):
        calls = functools.partial(single_changes.integer_ends, operator)
        yield Check(operator.api, "status", "integer-ends", calls=calls)
    for typing in one_of_each_width(operator) if level == "smoke" else operator.natural_typings:
        calls = functools.partial(single_changes.short_destinations, operator, typing)
        yield Check(operator.api, "memory", "short", typing, calls)
    for typing in [] if level == "smoke" else _in_models(operator):
        calls = functools.partial(single_changes.near_twins, operator, typing)
        yield Check(operator.api, "cache", "near-twins", typing, calls, mode="cache")
        if operator.family in neighbours.FAMILIES:
            calls = functools.partial(neighbours.after_others, operator, typing)
            yield Check(operator.api, "determinism", "after-others", typing, calls)
