"""The tables that show how checks came out: by dtype, by status, by deviation and by specimen."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from cases.abi.dtypes import DTYPES, EVERY_DTYPE
from cases.messages import join, join_names, labelled, msg, phrase, plural
from cases.rules.deviations import DEVIATIONS, OUTSIDE_RANGE
from reports.analysis import coverage
from reports.analysis.run import Run
from reports.content.cells import such_as, tally_of, worst_cell
from reports.content.document import Cell, Items, Section, Table, Text, table_section, verbatim
from reports.schema.records import Result


def by_dtype(run: Run, apis: Sequence[str]) -> Iterator[Section]:
    """Dtypes are the rows, since there are too many of them for a screen's width."""
    cells: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in (result for api in apis for result in run.by_api[api] if result.kind != "selfcheck"):
        is_status = result.kind == "status" and run.info.environment.aclnn
        homes = {"statuses" if each.kind == "status" else each.dtype or "any" for each in result.failures}
        for name in homes or ["statuses" if is_status else result.dtype or "any"]:
            cells[result.api, name].append(result)
    lacking = coverage.without_values(run, apis)
    names = [name for name in ("statuses", *EVERY_DTYPE, "any") if any((api, name) in cells for api in apis)]
    rows = [[name, *(worst_cell(cells[api, name], lacking.get(api, "")) for api in apis)] for name in names]
    yield from table_section("Entry point by input dtype", ["", *apis], rows)


def fuzzed(run: Run, apis: Iterable[str]) -> Iterator[Section]:
    if run.info.command == "fuzz":
        table = coverage.fuzz_work(result for api in apis for result in run.by_api[api])
        dtypes = [name for name in DTYPES if any(name in works for works in table.values())]
        rows = [
            [api, *(plural("{n} call(s)", works[name].calls) if name in works else "" for name in dtypes)]
            for api, works in table.items()
        ]
        if rows:
            sample = Text("The accuracy figures count a sample of these calls' results.")
            yield Section("Values judged", [Table.of(["entry point", *dtypes], rows), sample])


def _status_verdict(result: Result) -> str:
    """A wrong value does not make the call's status wrong."""
    kinds = {each.kind for each in result.failures}
    return "pass" if kinds and kinds <= {"value", "layout", "memory"} else result.verdict


def _status_cell(result: Result) -> Cell:
    expected = join_names(result.expected, " or ")
    observed = "-" if result.status is None else str(result.status)
    if expected not in ("", observed):
        observed = msg("{observed}, expected {expected}", observed=observed, expected=expected)
    return Cell(observed, _status_verdict(result))


def statuses(run: Run, apis: Sequence[str]) -> Iterator[Section]:
    sections = []
    for api in apis if run.info.environment.aclnn else ():
        results = [each for each in run.by_api[api] if each.kind == "status" and each.verdict != "skipped"]
        pairs = {(result.dtype, result.out_dtype): result for result in results if result.out_dtype}
        sources, outs = ([name for name in DTYPES if any(pair[k] == name for pair in pairs)] for k in (0, 1))
        grid = [
            [source, *(_status_cell(pairs[source, out]) if (source, out) in pairs else "" for out in outs)]
            for source in sources
        ]
        others = [
            [
                verbatim(result.id.split("/", 2)[-1]),
                join_names(result.expected, " or ") or ("page silent" if result.calls == 1 else "-"),
                msg("{count:,} calls", count=result.calls) if result.status is None else result.status,
                Cell(_status_verdict(result), _status_verdict(result)),
            ]
            for result in results
            if not result.out_dtype
        ]
        title = labelled(api, tally_of(Counter(map(_status_verdict, results)).most_common()))
        tables = [
            Table.of(["self \\ out", *outs], grid),
            Table.of(["condition", "expected", "observed", "verdict"], others),
        ]
        if results:
            sections.append(Section(title, [each for each in tables if each.rows], folded=True))
    if sections:
        yield Section("Statuses", [Text("These are the statuses that stage 1 returned."), *sections])


def deviations(run: Run, results: Iterable[Result]) -> Iterator[Section]:
    checks: dict[str, list[str]] = defaultdict(list)
    for result in results:
        for name in result.deviations:
            checks[name].append(result.id)
    rows = []
    for name, ids in sorted(checks.items()):
        known = DEVIATIONS.get(name)
        texts = run.info.deviations.get(name) or ((known.summary, known.evidence) if known else ("", ""))
        rows.append([Cell(name, "deviation", verbatim=True), such_as(ids), *texts])
    yield from table_section("Deviations", ["deviation", "checks", "what happens", "evidence"], rows)


def value_deviations(run: Run) -> Iterator[str]:
    """A line for each, since a wrong value that does not fail must not go unseen."""
    seen: dict[str, list[Result]] = defaultdict(list)
    for result in run.records:
        for name in result.deviations:
            if result.kind != "status" or name == OUTSIDE_RANGE.id:
                seen[name].append(result)
    for name in sorted(seen, key=lambda name: (name != OUTSIDE_RANGE.id, name)):
        operators = coverage.some_of(sorted({run.info.operator_of(result.api) for result in seen[name]}))
        parts = [msg("deviation {name} in {operators}", name=name, operators=operators)]
        if name == OUTSIDE_RANGE.id:
            parts.append("values are wrong outside the range that the page promises")
        examples = (result.details.get(f"example of {name}") for result in seen[name])
        if example := next(filter(None, examples), None):
            parts.append(msg("for example, {example}", example=phrase(example)))
        yield join(parts)


def selfcheck(run: Run) -> Iterator[Section]:
    def table(results: list[Result]) -> Table:
        rows = ([Cell(each.verdict, each.verdict), *each.details.values()] for each in results)
        return Table.of(["", *results[0].details], rows)

    results = [result for result in run.records if result.kind == "selfcheck"]
    if generated := [result for result in results if "mutants" in result.details]:
        caught, total = (sum(int(result.details[key]) for result in generated) for key in ("caught", "of"))
        missed = Items([result.message for result in generated if result.message])
        tail = Text(msg("The suite catches {caught} of {total} mutants.", caught=caught, total=total))
        yield Section("Generated mutants", [table(generated), missed, tail])
    if faulty := [result for result in results if "caught by" in result.details]:
        ours = sum(result.verdict == "pass" for result in faulty)
        theirs = sum(result.details.get("vendor's test") == "catches" for result in faulty)
        score = "The suite catches {ours} of {total}; the vendor's test catches {theirs}."
        tail = Text(msg(score, ours=ours, total=len(faulty), theirs=theirs))
        yield Section("Faulty backends, which must be caught", [table(faulty), tail])
    if legal := [each for each in results if "backend" in each.details and "caught by" not in each.details]:
        passing = sum(each.verdict == "pass" for each in legal)
        tail = Text(msg("{passing} of {total} pass.", passing=passing, total=len(legal)))
        yield Section("Legal backends, which must pass", [table(legal), tail])
