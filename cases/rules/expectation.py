"""Error rules, and the status that they lead a call to expect."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from cases.abi.call import PARAM_INVALID, SUCCESS, Call, NullArgument
from cases.abi.products import Target
from cases.messages import join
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
    applies: Predicate
    status: int | None = PARAM_INVALID
    """SILENT where the page gives no status."""
    unsafe: Predicate = never
    """Whether stage 2 could touch memory outside the tensors, were the call accepted."""
    source: str = "not on the page"
    about_dtypes: bool = False
    by_outline: bool = False
    """It reads nothing but `Call.outline`."""
    by_values: bool = False
    """It reads the data, so it is asked about every call. It has no status."""
    overrides: bool = False
    """The call asks for a feature that the record lacks, so the other rules may be wrong about it."""


@dataclass(frozen=True)
class StatusDeviation:
    """A status that the vendor's source returns against its page, stated as a rule."""

    deviation: Deviation
    operators: str
    """Names as in C, without aclnn, or *. Each covers its in-place form too, unless it is written =Name."""
    rules: str = ""
    """The ids of the rules that the source treats in another way. Without any, it refuses a legal call."""
    gives: int | Callable[[Call, Target], Collection[int]] = SUCCESS
    when: Predicate = always
    lines: str = ""
    """The product lines that show it; all, if empty."""
    first: bool = False
    """The source returns this before its other checks, so it does not matter what else is wrong."""

    def statuses(self, call: Call, target: Target) -> Collection[int]:
        try:
            if not self.when(call, target):
                return ()
            return (self.gives,) if isinstance(self.gives, int) else self.gives(call, target)
        except NullArgument:
            return ()


@dataclass(frozen=True)
class Expectation:
    broken: tuple[Rule, ...] = ()
    silent: tuple[Rule, ...] = ()
    deviations: dict[int, Deviation] = field(default_factory=dict)
    unsafe: bool = False
    excused_refusal: bool = False
    """The page is silent on this product line, so it need not offer the operator."""
    unread: frozenset[int] = frozenset()
    """The statuses of error lines that could not be read, and that may apply to this call."""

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
        texts = dict.fromkeys(rule.text for rule in (*self.broken, *self.silent))
        return join(texts) or "the call is valid"

    def verdict(self, status: int) -> StatusVerdict:
        if status in self.documented:
            return "pass"
        if status in self.deviations:
            return "deviation"
        if status in self.unread:
            return "unspecified"
        if self.broken:
            # A call that the source lets through meets the same missing kernel as a valid one.
            excused = self.silent or (self.excused_refusal and SUCCESS in self.deviations)
            return "unspecified" if excused and status != SUCCESS else "fail"
        return "unspecified" if self.silent or self.excused_refusal else "fail"


def expect(
    rules: Iterable[Rule],
    known: Sequence[StatusDeviation],
    call: Call,
    target: Target,
    excused_refusal: bool,
) -> Expectation:
    applying = [rule for rule in rules if holds(rule.applies, call, target)]
    if not applying and not known:
        return Expectation(excused_refusal=excused_refusal)
    if overriding := tuple(rule for rule in applying if rule.overrides):
        return Expectation(silent=overriding, unsafe=True, excused_refusal=excused_refusal)
    broken = tuple(rule for rule in applying if rule.status)
    # Where the page gives a call no status, no status deviates from it.
    deviations = {} if applying and not broken else _deviations(broken, known, call, target)
    # One mistake often breaks a parameter's description too. That must not excuse a wrong status.
    ids = {rule.id for rule in broken}
    wrong_dtype = any(rule.about_dtypes for rule in broken) and SUCCESS not in deviations
    silent = (rule for rule in applying if not rule.status and rule.id not in ids)
    return Expectation(
        broken,
        tuple(rule for rule in silent if not (rule.about_dtypes and wrong_dtype)),
        deviations,
        any(holds(rule.unsafe, call, target) for rule in applying),
        excused_refusal,
    )


def holds(predicate: Predicate, call: Call, target: Target) -> bool:
    try:
        return predicate(call, target)
    except NullArgument:
        return False


def _deviations(
    broken: tuple[Rule, ...], known: Sequence[StatusDeviation], call: Call, target: Target
) -> dict[int, Deviation]:
    """A call deviates only if the source overlooks every rule that it breaks."""

    def of(chosen: Iterable[StatusDeviation]) -> dict[int, Deviation]:
        return {status: each.deviation for each in chosen for status in each.statuses(call, target)}

    if not broken:
        return of(each for each in known if not each.rules)
    ids = list(dict.fromkeys(rule.id for rule in broken))
    early = of(each for each in known if each.first and (not each.rules or {*ids} & {*each.rules.split()}))
    found: dict[int, Deviation] = {}
    accepted = True
    for id in ids:
        statuses = of(each for each in known if id in each.rules.split())
        if not statuses:
            return early
        accepted &= SUCCESS in statuses
        found = statuses | found
    if accepted:
        return early | of(each for each in known if not each.rules) | found
    return early | {status: deviation for status, deviation in found.items() if status != SUCCESS}
