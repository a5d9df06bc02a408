"""Tells what a run judged from what it only planned."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from cases.abi.products import DOCS
from cases.abi.promise import NOT_IN_THIS_RELEASE, NOT_ON_THIS_LINE
from cases.importers.recipe import TURNED_OFF
from cases.messages import join_names, msg, phrase
from reports.analysis.run import Run
from reports.schema.records import EntryPoint, Result, Work

NOT_PROMISED = (NOT_ON_THIS_LINE, NOT_IN_THIS_RELEASE)
OUTSIDE_THE_RANGE = "--range keeps only elementwise operators, and float dtypes with a value in it"


def some_of(names: Sequence[str], most: int = 10) -> str:
    if len(names) > most:
        return msg("{names} and more", names=join_names(names[:most]))
    return join_names(names)


def computed_nothing(results: Iterable[Result]) -> bool:
    """Whether values were promised, and none was judged."""
    results = list(results)
    return any(result.promised for result in results) and not any(result.judged for result in results)


def why_no_values(results: Sequence[Result], is_own: bool = False) -> str:
    """Only the refusal of valid calls shows that an operator is not supported."""
    if any(result.skipped for result in results):
        return "skipped"
    if is_own or any(result.unjudged or result.failures for result in results):
        return "not judged"
    return "not supported"


def without_values(run: Run, apis: Iterable[str]) -> dict[str, str]:
    """The entry points of which values were promised and none was judged, each with the word for why."""
    return {
        api: why_no_values(run.by_api[api], run.info.is_own(api))
        for api in apis
        if computed_nothing(run.by_api[api])
    }


def is_untested(result: Result) -> bool:
    """Whether it stands for an entry point that may well be supported, and that could not be tested."""
    is_support = result.id == f"{result.api}/status/support" and result.verdict == "skipped"
    return is_support and result.message not in NOT_PROMISED


class CaseCounts(NamedTuple):
    wanted: int
    """Those that neither the selection nor their own file leaves out."""
    not_run: int
    turned_off: int


def case_counts(run: Run) -> CaseCounts:
    options, line = run.info.options, run.info.environment.line
    skipped = [
        result.message for result in run.records if result.kind == "case" and result.verdict == "skipped"
    ]
    off = sum(reason in TURNED_OFF for reason in skipped)
    wanted, not_run = sum(result.kind == "case" for result in run.records) - off, len(skipped) - off
    if options.op and "all" not in options.op:  # no other selection can name an unknown operator
        return CaseCounts(wanted, not_run, off)
    unknown = sum(sum(file.left_out.values()) for file in options.cases)
    for case in (case for file in options.cases for case in file.left_out_cases):
        if not case.may_have(options.dtype):
            unknown -= 1
        elif case.reason_to_skip(line):
            unknown, off = unknown - 1, off + 1
    return CaseCounts(wanted + unknown, not_run + unknown, off)


def fuzz_work(results: Iterable[Result]) -> dict[str, dict[str, Work]]:
    """By entry point and dtype."""
    table: dict[str, dict[str, Work]] = defaultdict(lambda: defaultdict(Work))
    for result in results:
        for dtype, work in result.work.items():
            table[result.api][dtype].calls += work.calls
            table[result.api][dtype].elements += work.elements
    return table


def too_new(run: Run) -> str:
    cann = run.info.environment.cann
    return msg("CANN {cann} is newer than the newest known pages ({docs})", cann=cann, docs=DOCS[-1])


def not_tested(result: Result) -> str:
    return msg("not tested: {reason}", reason=phrase(result.message))


def dtypes_without_values(run: Run) -> Iterator[tuple[list[str], str]]:
    """A dtype that was asked for by name must not look tested when only its refusal was."""
    promised: dict[str, set[str]] = defaultdict(set)
    for api, entry in run.info.entry_points.items():
        if any(
            each.message not in NOT_PROMISED and not is_untested(each) for each in run.by_api.get(api, ())
        ):
            promised[entry.operator].update(entry.dtypes)
    for dtype in run.info.options.dtype:
        without = [name for name, dtypes in promised.items() if dtype not in dtypes]
        if without:
            yield without, msg("the page promises no results for {dtype} on this product line", dtype=dtype)


def with_unread_lines(run: Run) -> dict[str, EntryPoint]:
    return {api: entry for api, entry in run.info.entry_points.items() if entry.unread and api in run.by_api}
