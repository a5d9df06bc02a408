"""Lists what a run did not cover, each gap under one of a few headings."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from cases.abi.products import is_newer_than_the_pages
from cases.messages import join, join_names, labelled, msg, phrase, plural, with_aside
from reports.analysis import coverage
from reports.analysis.run import Run
from reports.schema.records import Gap, Result

NOT_SELECTED = "not selected"
NO_REFERENCE = "the suite has no reference"
BORROWED = "the promises of another product line were used"
UNSENT_DTYPES = "some promised dtypes are never sent"
OTHER = "other limits"
_NOT_SUPPORTED = "not supported"
_SKIPPED = "some calls or checks were skipped"
_UNJUDGED = "some values could not be judged"
_UNREAD = "some lines of the pages could not be read"
_FEW_CALLS = "the fuzzer made too few calls"
_FEWEST_FUZZ_CALLS = 20  # with judged values, for an entry point
_FEWEST_PER_DTYPE = 3


def gap(heading: str, reason: str, names: Iterable[str] = (), extent: str = "") -> Gap:
    return Gap(heading=heading, reason=reason, names=list(names), extent=extent)


def line_of(gap: Gap) -> str:
    text = with_aside(phrase(gap.reason), gap.extent)
    return labelled(join_names(gap.names), text) if gap.names else text


def not_covered(run: Run) -> list[str]:
    return [*map(line_of, gaps_of(run))]


def gaps_of(run: Run) -> list[Gap]:
    info, environment = run.info, run.info.environment
    gaps = [
        *_without_values(run),
        *_of_results(run),
        *_not_selected(run),
        *(gap(_NOT_SUPPORTED, reason, names) for names, reason in coverage.dtypes_without_values(run)),
        *_starved(run),
        *(gap(OTHER, line) for line in _left_out(run)),
        *_unread(run),
    ]
    if is_newer_than_the_pages(environment.cann) and not environment.docs_digest:
        text = msg("{reason}, so what it promises beyond them is not tested", reason=coverage.too_new(run))
        gaps.append(gap(OTHER, text))
    gaps += [
        gap(OTHER, msg("the backend cannot express {limit}", limit=phrase(limit)))
        for limit in environment.cannot_express
        if not any(limit in each.reason for each in gaps)
    ]
    return [*gaps, *info.gaps, *(gap(OTHER, note) for note in info.notes)]


def _without_values(run: Run) -> Iterator[Gap]:
    lacking = coverage.without_values(run, run.by_api)
    for word, heading in (("not supported", _NOT_SUPPORTED), ("not judged", _UNJUDGED)):
        if apis := [api for api in lacking if lacking[api] == word]:
            yield gap(heading, join([word, "no valid call gave a value that could be judged"]), apis)


def _of_a_whole_check(result: Result) -> tuple[str, str] | None:
    if coverage.is_untested(result):
        return _SKIPPED, coverage.not_tested(result)
    if result.verdict == "skipped" and not result.skipped:
        return _NOT_SUPPORTED if result.message in coverage.NOT_PROMISED else _SKIPPED, result.message
    if (
        result.verdict == "unspecified"
        and result.kind != "status"
        and result.promised
        and not result.unjudged
    ):
        return _UNJUDGED, "valid calls were refused on a line that the page does not mention"
    if result.kind == "case" and result.verdict == "unspecified" and not result.judged:
        return _UNJUDGED, "the page is silent on these cases, and no value was judged"
    if result.kind == "case" and result.status and not result.promised:
        return _UNJUDGED, "cases break a rule of the page, so only their refusal was tested"
    return None


def _of_results(run: Run) -> Iterator[Gap]:
    counts: dict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
    for result in run.records:
        operator = run.info.operator_of(result.api)
        for heading, reasons in ((_SKIPPED, result.skipped), (_UNJUDGED, result.unjudged)):
            for reason, calls in reasons.items():
                counts[reason, heading, "{n} call(s)"][operator] += calls
        if found := _of_a_whole_check(result):
            counts[found[1], found[0], "{n} check(s)"][operator] += 1
    for (reason, heading, unit), each in sorted(counts.items()):
        yield gap(heading, reason, sorted(each), plural(unit, each.total()))


def _not_selected(run: Run) -> Iterator[Gap]:
    info, options = run.info, run.info.options
    if options.command != "certify":
        return
    if not options.cases and "all" not in options.op:
        if (others := info.in_suite - len(run.by_api)) > 0:
            text = "{count:,} of the suite's {n} entry point(s) were not selected; --op all selects them"
            yield gap(NOT_SELECTED, plural(text, info.in_suite, count=others))
        elif info.not_selected:
            yield gap(NOT_SELECTED, "not selected", info.not_selected)
    if options.dtype:
        text = msg("input dtypes other than {names}: not selected", names=join_names(options.dtype))
        yield gap(OTHER, text)


def _unread(run: Run) -> Iterator[Gap]:
    apis: dict[str, list[str]] = defaultdict(list)
    for api, entry in coverage.with_unread_lines(run).items():
        text = "the suite cannot read line {names} of {page}, so what it says is not tested"
        apis[msg(text, names=join_names(entry.unread), page=entry.page)].append(api)
    return (gap(_UNREAD, reason, names) for reason, names in apis.items())


def _left_out(run: Run) -> Iterator[str]:
    files = run.info.options.cases
    for file in files:
        if file.left_out:
            count, names = sum(file.left_out.values()), coverage.some_of(sorted(file.left_out))
            text = "{file}: skipped {n} case(s) for other operators ({names})"
            yield plural(text, count, file=file.name, names=names)
        yield from (labelled(file.name, note) for note in file.notes if not file.model)
    if files and (filtered := sum(len(file.cases) for file in files) - run.info.planned) > 0:
        yield plural("{n} case(s) of the files: left out by the selection", filtered)


def _starved(run: Run) -> Iterator[Gap]:
    if run.info.command != "fuzz":
        return
    table = coverage.fuzz_work(run.records)
    for api in sorted({result.api for result in run.records if result.kind == "fuzz"}):
        calls = sum(work.calls for work in table[api].values())
        if calls < _FEWEST_FUZZ_CALLS:
            text = plural("the values of only {n} call(s) were judged; give it more --time", calls)
            yield gap(_FEW_CALLS, text, [api])
        elif few := [dtype for dtype, work in table[api].items() if work.calls < _FEWEST_PER_DTYPE]:
            text = "fewer than {count} calls were judged for {names}"
            yield gap(_FEW_CALLS, msg(text, count=_FEWEST_PER_DTYPE, names=join_names(few)), [api])
