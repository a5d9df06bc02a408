"""Finds what a user asked for and got no answer about. A run with any of it does not pass."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from cases.messages import labelled, phrase, plural
from reports.analysis import coverage
from reports.analysis.run import Run
from reports.schema.records import Result


def with_first_reason(lack: str, results: Sequence[Result]) -> str:
    reasons = [reason for result in results for reason in (*result.skipped, *result.unjudged)]
    reasons += [result.message for result in results if result.message and result.promised]
    reasons += [result.message for result in results if result.message]
    return labelled(phrase(lack), reasons[0]) if reasons else lack


def unanswered(run: Run) -> list[str]:
    if run.info.options.command not in ("certify", "accuracy", "fuzz"):
        return []
    names: dict[str, list[str]] = defaultdict(list)
    for name, reason in dict.fromkeys([*_without_a_page(run), *_operators(run), *_dtypes(run)]):
        names[reason].append(name)
    lines = [labelled(coverage.some_of(each), reason) for reason, each in names.items()]
    cases = coverage.case_counts(run)
    if cases.not_run:
        lines.insert(0, plural("{count:,} of {n} case(s) could not run", cases.wanted, count=cases.not_run))
    return lines


def _without_a_page(run: Run) -> Iterator[tuple[str, str]]:
    """A gap in the bundled pages is not the user's to mend, and neither is a dtype that a backend lacks."""
    info = run.info
    for result in filter(coverage.is_untested, run.records):
        entry = info.entry_points.get(result.api)
        lacks_its_dtypes = info.environment.dtypes and entry and not entry.dtypes
        if info.environment.docs_digest and not lacks_its_dtypes:
            yield info.operator_of(result.api), coverage.not_tested(result)


def _has_values(result: Result, dtypes: Sequence[str]) -> bool:
    if not dtypes or not result.judged:
        return bool(result.judged)
    if result.kind == "fuzz":  # format 1 did not count by dtype
        return not result.work or any(dtype in result.work for dtype in dtypes)
    # These two kinds also send calls of other dtypes.
    return result.dtype in dtypes and result.kind not in ("determinism", "cache")


def _operators(run: Run) -> Iterator[tuple[str, str]]:
    """Each name after --op needs a judged value, though a family may have members without one."""
    info, dtypes = run.info, run.info.options.dtype
    own = [info.operator_of(api) for api in run.by_api if info.is_own(api)]
    for name in [*info.options.op, *own]:
        apis = [
            api
            for api, entry in info.entry_points.items()
            if name in ("all", entry.family, entry.operator, api)
        ]
        results = [result for api in apis for result in run.by_api.get(api, ())]
        if not any(_has_values(result, dtypes) for result in results):
            yield name, _reason(run, results, dtypes)
        elif name in own and _only_at_inf_and_nan(results):
            yield name, "no value was judged: the reference has none for a finite input"


def _only_at_inf_and_nan(results: Sequence[Result]) -> bool:
    """A reference that fails on every number can still pass a NaN through."""
    tallies = [bands for each in results for bands in (each.accuracy, *each.accuracy_by_dtypes.values())]
    tallies += [output.bands for each in results for output in each.accuracy_by_output]
    finite = [band for bands in tallies for band in bands if band.band != "nonfinite"]
    return bool(finite) and not any(
        each.scored or each.rounded or each.failed or each.flushed for each in finite
    )


def _dtypes(run: Run) -> Iterator[tuple[str, str]]:
    for dtype in run.info.options.dtype:
        if not any(_has_values(result, [dtype]) for result in run.records):
            yield dtype, _reason(run, [result for result in run.records if result.dtype == dtype], [dtype])


def _reason(run: Run, results: Sequence[Result], dtypes: Sequence[str]) -> str:
    info = run.info
    if results and all(map(coverage.is_untested, results)):
        return coverage.not_tested(results[0])
    apis = {result.api for result in results} or set(run.by_api)
    promised = {dtype for api in apis & set(info.entry_points) for dtype in info.entry_points[api].dtypes}
    is_own = any(map(info.is_own, apis))
    if coverage.computed_nothing(results):
        is_refused = coverage.why_no_values(results) == "not supported"
    elif results and all(result.message in coverage.NOT_PROMISED for result in results):
        is_refused = True
    else:
        is_refused = bool(dtypes) and promised.isdisjoint(dtypes) and bool(results or not info.options.cases)
    if is_refused and not is_own:
        return "not supported, so no value was judged"
    return with_first_reason(
        "no value was judged", [each for each in results if each.promised or not each.calls]
    )
