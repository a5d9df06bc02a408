"""The suite's checks: each has a stable id and makes its Calls from a seeded stream."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from cases.abi.call import SUCCESS, Call, Signature
from cases.abi.products import Target
from cases.checks import statuses as status_checks
from cases.checks.layout_calls import LayoutCalls, thorough_pairs
from cases.families.base import Operator, Pair, Problem, Problems, all_pairs
from cases.inputs.layouts import DENSE, TIGHT
from cases.inputs.levels import Level
from cases.inputs.randomness import Stream

CheckKind = Literal[
    "status",
    "value",
    "layout",
    "memory",
    "determinism",
    "cache",
    "sweep",
    "fuzz",
    "case",
    "replay",
    "selfcheck",
]
# "plain" has the library's executor cache off and its determinism switch on. The others each turn one.
Mode = Literal["plain", "cache", "default-determinism"]
Calls = Callable[[Stream], Iterable[Call]]
_CROSSED_PAIRS = (("float16", "float16"), ("int8", "int8"), ("float16", "float32"), ("int64", "float32"))


@dataclass(frozen=True)
class Check:
    api: str
    kind: CheckKind
    name: str
    pair: Pair = ("", "")
    calls: Calls = lambda stream: ()
    """In a determinism check, a Call that is yielded again must give the same bits again."""
    measured: bool = False
    """Its results go into the accuracy figures."""
    mode: Mode = "plain"

    @property
    def id(self) -> str:
        dtypes = "" if not self.pair[0] else self.pair[0] if len(set(self.pair)) == 1 else "-".join(self.pair)
        return "/".join(part for part in (self.api, self.kind, dtypes, self.name) if part).replace(" ", "")


def checks_of(operator: Operator, signature: Signature, target: Target, level: Level) -> Iterator[Check]:
    yield from _status_checks(operator, signature, target, level)
    yield from value_checks(operator, signature, target, level)
    if level != "smoke":
        yield from _checks_if_accepted(operator, signature, target)
    yield from _layout_checks(operator, signature, target, level)


def value_checks(operator: Operator, signature: Signature, target: Target, level: Level) -> Iterator[Check]:
    def calls(pair: Pair, problems: Problems, stream: Stream) -> Iterator[Call]:
        return (operator.build(signature, pair, problem) for problem in problems(stream))

    for pair in operator.pairs(signature, target):
        if level == "smoke" and pair[1] != operator.natural_output(pair[0]):
            continue  # its status check judges a few values
        for name, problems in operator.value_sets(signature, pair, level).items():
            # These repeat a few values, which would weigh too much in a mean.
            yield Check(
                signature.api,
                "value",
                name,
                pair,
                functools.partial(calls, pair, problems),
                name not in ("neighbours", "tails"),
            )


def _checks_if_accepted(operator: Operator, signature: Signature, target: Target) -> Iterator[Check]:
    """The vendor's source accepts some dtype pairs that the page forbids. Their values must be right too."""

    def calls(pair: Pair, stream: Stream) -> Iterator[Call]:
        for count in (2, 2, 3, 4, 5, 9, 33, 70, 1025, 4099):
            shape = operator.shape_of_size(count)
            values = operator.draw_values(pair, math.prod(shape), stream, stream, None).reshape(shape)
            layout = TIGHT if count % 2 else DENSE
            yield operator.build(signature, pair, Problem(values, operator.plain_attributes(shape)), layout)
        yield from (operator.build(signature, pair, each) for each in operator.hard_problems(pair, stream))

    for pair in all_pairs(signature):
        if (
            "complex32" not in pair
            and SUCCESS in operator.expectation(operator.plain_call(signature, pair), target).deviations
        ):
            yield Check(signature.api, "value", "if-accepted", pair, functools.partial(calls, pair))


def _status_checks(operator: Operator, signature: Signature, target: Target, level: Level) -> Iterator[Check]:
    def check(name: str, make: Callable[[], Call], pair: Pair = ("", "")) -> Check:
        return Check(signature.api, "status", name, pair, lambda stream: [make()])

    def crossed(name: str, change: Callable[[Call], Call]) -> Check:
        return Check(
            signature.api,
            "status",
            f"crossed/{name}",
            calls=lambda _: status_checks.crossed(conditions, change),
        )

    conditions = status_checks.conditions(operator, signature)
    yield from itertools.starmap(check, conditions.items())
    for pair in all_pairs(signature):
        yield check("dtypes", functools.partial(operator.plain_call, signature, pair), pair)
    if level != "smoke":
        pairs = [pair for pair in _CROSSED_PAIRS if pair in operator.pairs(signature, target)]
        yield from itertools.starmap(crossed, status_checks.crossings(pairs).items())
        for size in (0, 1):
            calls = functools.partial(status_checks.on_edge_shapes, operator, signature, size)
            yield Check(signature.api, "status", f"crossed/axis-of-{size}", calls=calls)


def _layout_checks(operator: Operator, signature: Signature, target: Target, level: Level) -> Iterator[Check]:
    pairs = operator.pairs(signature, target)
    thorough = thorough_pairs(operator, pairs, level)
    for pair in thorough if level == "smoke" else pairs:
        calls = LayoutCalls(operator, signature, pair, level, thorough)
        groups: list[tuple[CheckKind, str, Calls]] = [
            ("layout", "ranks", calls.ranks),
            ("layout", "empty", calls.empty),
            ("layout", "views", calls.views),
            ("layout", "sizes", calls.sizes),
            ("layout", "assorted", calls.assorted),
            ("layout", "large", calls.large),
            ("memory", "guards", calls.guards),
            ("determinism", "repeats", calls.repeats),
            ("cache", "descriptors", calls.cached),
        ]
        if pair not in thorough:
            groups = [("layout", "brief", calls.brief)]
        elif not signature.in_place:
            groups.insert(3, ("layout", "broadcast", calls.broadcast))
        if pair in thorough and level != "smoke" and pair[1] == operator.natural_output(pair[0]):
            groups += [("layout", "tiles", calls.tiles), ("layout", "long-axes", calls.long_axes)]
        for kind, name, make in groups:
            yield Check(signature.api, kind, name, pair, make, mode="cache" if kind == "cache" else "plain")
        if pair in thorough and calls.main and target.docs in operator.deterministic_in:
            yield Check(
                signature.api, "determinism", "by-default", pair, calls.repeats, mode="default-determinism"
            )
