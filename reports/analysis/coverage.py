"""Says what a run did not cover."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from cases.abi.products import DOCS, is_newer_than_the_pages
from cases.abi.promise import NOT_IN_THIS_RELEASE, NOT_ON_THIS_LINE
from cases.importers.recipe import TURNED_OFF
from cases.messages import join, join_names, labelled, msg, phrase, plural, with_aside
from reports.analysis.run import Run
from reports.schema.records import Result, Work

NOT_PROMISED = (NOT_ON_THIS_LINE, NOT_IN_THIS_RELEASE)
OUTSIDE_THE_RANGE = "--range keeps only elementwise operators, and float dtypes with a value in it"
_FEWEST_FUZZ_CALLS = 20  # with judged values, for an entry point
_FEWEST_PER_DTYPE = 3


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


def not_covered(run: Run) -> list[str]:
    environment = run.info.environment
    lines = [
        *_gaps(run),
        *not_selected(run),
        *dtypes_without_values(run),
        *_starved(run),
        *_left_out(run),
        *unread(run),
    ]
    lacking = without_values(run, run.by_api)
    for word in ("not judged", "not supported"):
        if apis := [api for api in lacking if lacking[api] == word]:
            reason = join([word, "no valid call gave a value that could be judged"])
            lines.insert(0, labelled(join_names(apis), reason))
    if is_newer_than_the_pages(environment.cann) and not environment.docs_digest:
        lines.append(msg("{reason}, so what it promises beyond them is not tested", reason=too_new(run)))
    unmet = (limit for limit in environment.cannot_express if not any(limit in line for line in lines))
    return lines + [msg("the backend cannot express {limit}", limit=phrase(limit)) for limit in unmet]


def _gaps(run: Run) -> Iterator[str]:
    gaps: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for result in run.records:
        operator = run.info.operator_of(result.api)
        for reason, calls in (result.skipped | result.unjudged).items():
            gaps[reason, "call"][operator] += calls
        if is_untested(result):
            gaps[not_tested(result), "check"][operator] += 1
        elif result.verdict == "skipped" and not result.skipped:
            gaps[result.message, "check"][operator] += 1
        elif (
            result.verdict == "unspecified"
            and result.kind != "status"
            and result.promised
            and not result.unjudged
        ):
            gaps["valid calls were refused on a line that the page does not mention", "check"][operator] += 1
        elif result.kind == "case" and result.verdict == "unspecified" and not result.judged:
            gaps["the page is silent on these cases, and no value was judged", "check"][operator] += 1
        elif result.kind == "case" and result.status and not result.promised:
            gaps["cases break a rule of the page, so only their refusal was tested", "check"][operator] += 1
    for (reason, unit), counts in sorted(gaps.items()):
        total = (
            plural("{n} call(s)", counts.total())
            if unit == "call"
            else plural("{n} check(s)", counts.total())
        )
        yield labelled(join_names(sorted(counts)), with_aside(phrase(reason), total))


def not_selected(run: Run) -> list[str]:
    options = run.info.options
    if options.command != "certify":
        return []
    lines: list[str] = []
    if run.info.not_selected and not options.cases:
        lines.append(labelled(join_names(run.info.not_selected), "not selected"))
    if options.dtype:
        lines.append(msg("input dtypes other than {names}: not selected", names=join_names(options.dtype)))
    return lines


def unread(run: Run) -> list[str]:
    return [
        msg(
            "{api}: the suite cannot read line {names} of {page}, so what it says is not tested",
            api=api,
            names=join_names(entry.unread),
            page=entry.page,
        )
        for api, entry in run.info.entry_points.items()
        if entry.unread and api in run.by_api
    ]


def _left_out(run: Run) -> Iterator[str]:
    files = run.info.options.cases
    for file in files:
        if file.left_out:
            count, names = sum(file.left_out.values()), some_of(sorted(file.left_out))
            yield plural(
                "{file}: skipped {n} case(s) for other operators ({names})",
                count,
                file=file.name,
                names=names,
            )
        yield from (labelled(file.name, note) for note in file.notes if not file.model)
    if files and (filtered := sum(len(file.cases) for file in files) - run.info.planned) > 0:
        yield plural("{n} case(s) of the files: left out by the selection", filtered)


def _starved(run: Run) -> Iterator[str]:
    if run.info.command != "fuzz":
        return
    table = fuzz_work(run.records)
    for api in sorted({result.api for result in run.records if result.kind == "fuzz"}):
        calls = sum(work.calls for work in table[api].values())
        few = [dtype for dtype, work in table[api].items() if work.calls < _FEWEST_PER_DTYPE]
        if calls < _FEWEST_FUZZ_CALLS:
            yield plural(
                "{api}: the values of only {n} call(s) were judged; give it more --time", calls, api=api
            )
        elif few:
            yield msg(
                "{api}: fewer than {count} calls were judged for {names}",
                api=api,
                count=_FEWEST_PER_DTYPE,
                names=join_names(few),
            )


def dtypes_without_values(run: Run) -> Iterator[str]:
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
            yield msg(
                "{names}: the page promises no results for {dtype} on this product line",
                names=join_names(without),
                dtype=dtype,
            )
