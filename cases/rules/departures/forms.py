"""The usual forms of a departure."""

from __future__ import annotations

from cases.abi.call import INNER_NULLPTR, PARAM_INVALID, SUCCESS
from cases.rules.deviations import Deviation, known_fault, listed
from cases.rules.expectation import Predicate, StatusDeviation, always

SOURCE = "hicann/ops-math v9.1.0"
OLD, BEFORE_950 = "200I INF TRN", "A3 A2 200I INF TRN"


def _parts(text: str) -> tuple[str, str, str]:
    """The text holds an id, a summary, and then the evidence, which starts with SOURCE."""
    id, *words = text.split()
    summary, finding = " ".join(words).split(f" {SOURCE}")
    return id, summary, SOURCE + finding


def deviation(text: str) -> Deviation:
    return listed(*_parts(text))


def fault(text: str) -> Deviation:
    return known_fault(*_parts(text))


def accepts(
    cause: Deviation, operators: str, rules: str, when: Predicate = always, lines: str = ""
) -> StatusDeviation:
    """The source gives 0 for a call that breaks these rules."""
    return StatusDeviation(cause, operators, rules, SUCCESS, when, lines)


def refuses(cause: Deviation, operators: str, when: Predicate, lines: str = "") -> StatusDeviation:
    """The source gives 161002 for a legal call."""
    return StatusDeviation(cause, operators, "", PARAM_INVALID, when, lines)


def fails(cause: Deviation, operators: str, rules: str, when: Predicate, lines: str = "") -> StatusDeviation:
    """The source gives 561103 for a call that breaks these rules or, without any, for a legal one."""
    return StatusDeviation(cause, operators, rules, INNER_NULLPTR, when, lines)
