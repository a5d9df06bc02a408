"""Error rules, and the status that they lead a call to expect."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import Literal

from cases.abi.call import PARAM_INVALID, PARAM_NULLPTR, SUCCESS, Call, NullArgument
from cases.abi.dtypes import PRIVATE_FORMATS
from cases.abi.products import Target
from cases.rules.deviations import Deviation

Predicate = Callable[[Call, Target], bool]
StatusVerdict = Literal["pass", "fail", "deviation", "unspecified"]
SILENT = None


def always(call: Call, target: Target) -> bool:
    return True


def never(call: Call, target: Target) -> bool:
    return False


@dataclass(frozen=True)
class Rule:
    id: str
    text: str
    source: str
    """Where on the operator's page it stands, or what shows it if the page is silent."""
    applies: Predicate
    status: int | None = PARAM_INVALID
    unsafe: Predicate = never
    """Whether stage 2 could touch memory outside the tensors, were the call accepted."""
    deviation: Deviation | None = None
    instead: Callable[[Call, Target], Collection[int]] = lambda call, target: (SUCCESS,)
    """What the vendor's source returns under `deviation`; nothing where it follows the page."""


@dataclass(frozen=True)
class Expectation:
    broken: tuple[Rule, ...] = ()
    silent: tuple[Rule, ...] = ()
    deviations: dict[int, Deviation] = field(default_factory=dict)
    unsafe: bool = False
    excused_refusal: bool = False
    """The page is silent on this product line, so it need not offer the operator."""

    @property
    def documented(self) -> list[int]:
        """The statuses that the page allows. It gives no order among errors; empty if it is silent."""
        if self.broken:
            return sorted({rule.status for rule in self.broken if rule.status})
        return [] if self.silent else [SUCCESS]

    @property
    def valid(self) -> bool:
        return not self.broken and not self.silent

    @property
    def reason(self) -> str:
        return "; ".join(rule.text for rule in (*self.broken, *self.silent)) or "the call is valid"

    def verdict(self, status: int) -> StatusVerdict:
        if status in self.documented:
            return "pass"
        if status in self.deviations:
            return "deviation"
        if self.broken:
            # A call that the source lets through meets the same missing kernel as a valid one.
            excused = self.silent or (self.excused_refusal and SUCCESS in self.deviations)
            return "unspecified" if excused and status != SUCCESS else "fail"
        return "unspecified" if self.silent or self.excused_refusal else "fail"


def expect(rules: Iterable[Rule], call: Call, target: Target, excused_refusal: bool) -> Expectation:
    applying = [rule for rule in rules if _holds(rule.applies, call, target)]
    broken = tuple(rule for rule in applying if rule.status)
    return Expectation(
        broken,
        tuple(rule for rule in applying if not rule.status),
        _deviations(broken, call, target),
        any(_holds(rule.unsafe, call, target) for rule in applying),
        excused_refusal,
    )


def _holds(predicate: Predicate, call: Call, target: Target) -> bool:
    try:
        return predicate(call, target)
    except NullArgument:
        return False


def _deviations(broken: tuple[Rule, ...], call: Call, target: Target) -> dict[int, Deviation]:
    """A call deviates only if the source overlooks every rule that it breaks."""
    found: dict[int, Deviation] = {}
    accepted = True
    for rule in broken:
        statuses = rule.instead(call, target) if rule.deviation else ()
        if not statuses or not rule.deviation:
            return {}
        accepted &= SUCCESS in statuses
        found = dict.fromkeys(statuses, rule.deviation) | found
    return {status: deviation for status, deviation in found.items() if accepted or status != SUCCESS}


def has_private_format(call: Call, target: Target) -> bool:
    return any(tensor.format in PRIVATE_FORMATS for tensor in call.tensors.values())


def is_not_nd(call: Call, target: Target) -> bool:
    return any(tensor.format != "ND" for tensor in call.tensors.values())


def exceeds_rank_8(call: Call, target: Target) -> bool:
    return any(len(tensor.shape) > 8 for tensor in call.tensors.values())


# NULL comes first in every list of rules, so no later rule is asked for its deviation on a NULL.
NULL_RULES = (
    Rule(
        "null",
        "a pointer argument is NULL",
        "error list",
        lambda call, _: any(value is None for value in call.args.values()),
        PARAM_NULLPTR,
        unsafe=always,
    ),
    Rule(
        "null-result",
        "workspaceSize or executor is NULL",
        "not on the page; the source gives 161001",
        lambda call, _: bool(call.null_outputs),
        SILENT,
        unsafe=always,
    ),
)
RANK_RULE = Rule("rank", "a tensor has more than 8 dimensions", "error list", exceeds_rank_8)
SILENT_FORMAT_RULE = Rule(
    "format",
    "a format is not ND",
    "the parameter list allows only ND, and gives no status",
    is_not_nd,
    SILENT,
    unsafe=has_private_format,
)
