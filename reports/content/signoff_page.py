"""What the sign-off of a release says."""

from __future__ import annotations

import datetime
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from cases.inputs.levels import LEVELS
from cases.messages import Name, join, join_names, labelled, msg, phrase, plural
from reports.analysis.evidence import Evidence
from reports.analysis.faults import Located, faults_of
from reports.analysis.gaps import NO_REFERENCE, NOT_SELECTED, OTHER, gap, gaps_of, line_of
from reports.analysis.run import Run
from reports.analysis.signoff import STANDING, Entry, Signoff, SocResult
from reports.content import fault_sections, gap_sections
from reports.content.cells import file_name, page_of
from reports.content.comparison_page import accuracy_rows, change_rows
from reports.content.document import (
    Block,
    Cell,
    Facts,
    Items,
    Page,
    Section,
    Table,
    Text,
    table_section,
    verbatim,
)
from reports.content.legend import explained, legend
from reports.content.model_sections import model_changes
from reports.content.run_page import beside_the_verdict
from reports.schema.records import Gap

_TONES = dict.fromkeys(STANDING, "fail") | {"waived": "waived", "fixed": "pass"}


def folders_of(soc: SocResult) -> dict[Path, str]:
    """Where the sign-off keeps each run's report, with the waivers applied."""
    folder, runs = f"runs/{file_name(soc.soc)}", soc.new.runs
    if len(runs) == 1:
        return {runs[0].path: folder}
    return {run.path: f"{folder}/{number}" for number, run in enumerate(runs, 1)}


def ticket_of(entry: Entry) -> str:
    return f"tickets/{entry.fault.id}.md"


def _link(soc: SocResult, run: Run, page: str = "report.html") -> str:
    return f"{folders_of(soc)[run.path]}/{page}"


def _soc_cell(soc: SocResult) -> Cell:
    """The reports of several runs are linked from the table of runs."""
    runs = soc.new.runs
    return verbatim(soc.soc, _link(soc, runs[0]) if len(runs) == 1 else "")


def _scope(run: Run) -> str:
    info = run.info
    judged = plural("{n} entry point(s)", len({result.api for result in run.records if result.judged}))
    is_whole = info.scope and not (info.options.dtype or info.options.cases)
    scope = phrase(info.scope if is_whole else "a selection")
    if info.command == "fuzz":
        return msg("{scope}: {judged}, fuzzed", scope=scope, judged=judged)
    return msg("{scope}: {judged} at the {level} level", scope=scope, judged=judged, level=info.options.level)


def _depth(runs: Iterable[Run]) -> Iterator[Cell]:
    """The levels, and the ranges. A run that has no level is named by what it ran."""
    levels, ranges = set[str](), set[str]()
    for options in (run.info.options for run in runs):
        if options.cases:
            levels.add("--cases")
        else:
            levels.add(options.level if options.command in ("certify", "accuracy") else options.command)
        ranges.add("{:g}:{:g}".format(*options.range) if options.range else "any")
    yield verbatim(", ".join([*(each for each in LEVELS if each in levels), *sorted(levels - {*LEVELS})]))
    yield Cell(join(sorted(ranges), ", "))


def _soc_row(signoff: Signoff, soc: SocResult) -> Iterator[object]:
    states, runs = [entry.states.get(soc) for entry in signoff.entries], soc.new.runs
    yield from (
        _soc_cell(soc),
        Cell(soc.verdict, soc.verdict),
        *_depth(runs),
        f"{soc.judged:,}",
        soc.new.release,
    )
    yield soc.old.release if soc.old else "none"
    for group in (("new",), ("known", "not compared"), ("waived",), ("fixed",)):
        count = sum(state in group for state in states)
        yield Cell(str(count), _TONES[group[0]] if count else "")
    if soc.regressed:
        yield Cell("yes", "fail")
    else:
        yield "no" if soc.comparisons else "-"
    yield runs[-1].info.started[:10]
    yield verbatim(runs[0].path) if len(runs) == 1 else plural("{n} run(s)", len(runs))


def _runs(signoff: Signoff) -> Iterator[Section]:
    rows = [
        [
            verbatim(soc.soc),
            verbatim(run.path, _link(soc, run)),
            Cell(run.verdict, run.verdict),
            *_depth([run]),
            verbatim(run.info.environment.backend),
            run.info.started,
        ]
        for soc in signoff.socs
        for run in soc.new.runs
    ]
    if len(rows) > len(signoff.socs):
        headers = ["SoC", "run", "verdict", "level", "range", "backend", "started"]
        yield Section("Runs", [Table.of(headers, rows)])


def _notes(signoff: Signoff) -> Iterator[str]:
    socs: dict[str, dict[str, None]] = defaultdict(dict)
    for soc in signoff.socs:
        if signoff.has_baseline and not soc.old:
            yield msg("{soc} has no run of an earlier release", soc=soc.soc)
        lines = [line for run in soc.new.runs for line in beside_the_verdict(run)]
        if soc.new.hidden:
            lines.append("a run goes on after a crash or a hang only if it gets the waiver itself")
        for line in (*lines, *(caveat for each in soc.comparisons for caveat in each.caveats)):
            socs[line][soc.soc] = None
    yield from (labelled(join_names(names), line) for line, names in socs.items())


def _fault_link(soc: SocResult, entry: Entry) -> str:
    """To the latest run that shows the fault, or else that tested the operator."""
    operator, part = entry.fault.operator, soc.new.part_of(entry.fault)
    showing = {id(each.info) for each in (part.standing or part).members} if part else set()
    runs = [run for run in reversed(soc.new.runs) if operator in run.by_operator]
    return _link(soc, max(runs, key=lambda run: id(run.info) in showing), page_of(operator))


def _faults(signoff: Signoff, tickets: Collection[str]) -> Iterator[Section]:
    def row(entry: Entry) -> Iterator[object]:
        yield from (Cell(entry.state, _TONES[entry.state]), fault_sections.sentence(entry.shown))
        for soc in signoff.socs:
            state = entry.states.get(soc)
            if state:
                yield Cell(state, _TONES[state], _fault_link(soc, entry))
            else:
                yield (
                    Cell("not seen", "pass") if soc.new.tested(entry.fault) else Cell("not tested", "skipped")
                )
        yield Cell("ticket", link=ticket_of(entry)) if ticket_of(entry) in tickets else ""

    headers = ["state", "fault", *(Name(soc.soc) for soc in signoff.socs), ""]
    yield from table_section("Faults, the worst first", headers, [*map(row, signoff.entries)])


def _with_socs(tables: Iterable[tuple[SocResult, Table]]) -> list[Table]:
    tables = list(tables)
    rows = [[_soc_cell(soc), *row] for soc, table in tables for row in table.rows]
    return [Table(["SoC", *tables[0][1].headers], rows)] if rows else []


def _rulings(evidence: Evidence) -> Table:
    groups: dict[tuple[Path, Path, str], list[Located]] = defaultdict(list)
    for each in evidence.rulings:
        groups[each.run.path, each.later.path, each.obstacle].append(each.failure)
    rows = (
        [
            fault_sections.sentence(fault),
            len(fault.checks),
            verbatim(run),
            verbatim(later),
            Cell(msg("not cleared: {obstacle}", obstacle=phrase(obstacle)), "fail")
            if obstacle
            else Cell("cleared", "pass"),
        ]
        for (run, later, obstacle), failures in groups.items()
        for fault in faults_of(failures)
    )
    return Table.of(["fault", "checks", "run", "later run", "effect"], rows)


def _changes(signoff: Signoff) -> Iterator[Section]:
    if blocks := _with_socs((soc, _rulings(soc.new)) for soc in signoff.socs):
        yield Section("Failures and later runs", blocks)
    compared = [(soc, each) for soc in signoff.socs for each in soc.comparisons]
    for soc, each in compared:
        yield from (
            Section(section.title, [Text(soc.soc), *section.blocks]) for section in model_changes(each)
        )
    worse = _with_socs((soc, accuracy_rows(each.worse, each.new)) for soc, each in compared)
    worse += _with_socs((soc, change_rows(each.lost_ground, "change")) for soc, each in compared)
    if worse:
        advice = Text(
            'To accept one, add a waiver with kind = "regression". Its range must hold the whole band.'
        )
        yield Section("Regressions inside the limit", [*worse, advice])
    if blocks := _with_socs((soc, accuracy_rows(each.waived_worse, each.new)) for soc, each in compared):
        yield Section("Waived regressions", blocks)
    if gone := _with_socs((soc, change_rows(soc.vanished, "why")) for soc in signoff.socs):
        yield Section("Checks that vanished", gone)


def _waiver_table(soc: SocResult) -> Table:
    """A row for each run in which a waiver covered something. One that never did has a single row."""
    used: dict[Path, list[int]] = defaultdict(list)
    for each in soc.comparisons:
        used[each.new.path] += each.waivers_used
    effect = fault_sections.WAIVER_HEADERS.index("effect")
    active: dict[str, list[Sequence[Cell]]] = defaultdict(list)
    idle: dict[str, Sequence[Cell]] = {}
    for run in soc.new.runs:
        rows = Table.of([], fault_sections.waiver_rows(run, used[run.path])).rows
        for waiver, row in zip(run.info.options.waivers, rows, strict=True):
            if not fault_sections.is_worth_a_row(waiver, row):
                continue
            key, tone = waiver.model_dump_json(), row[effect].tone
            if tone == "waived":
                active[key].append(row)
            if key not in idle or tone != "skipped":
                idle[key] = row
    shown = [row for key, last in idle.items() for row in active.get(key, [last])]
    return Table(fault_sections.WAIVER_HEADERS, shown)


def _waivers(signoff: Signoff, brief: bool) -> Iterator[Section]:
    if tables := _with_socs((soc, _waiver_table(soc)) for soc in signoff.socs):
        table = tables[0].without_blank_columns()
        yield Section("Waivers", fault_sections.cut_short(table) if brief else [table])


def _gaps_of(soc: SocResult) -> Iterator[Gap]:
    """Of the runs that still count. An entry point that another run selected is no gap."""
    counting = list({each.run.path: each.run for each in soc.new.results}.values())
    total, others = (
        max(getattr(run.info, name) for run in soc.new.runs) for name in ("in_suite", "without_reference")
    )
    if (missing := total - len({api for run in counting for api in run.by_api})) > 0:
        yield gap(
            NOT_SELECTED,
            plural("{count:,} of the suite's {n} entry point(s) were in no run", total, count=missing),
        )
    gaps = [each for run in counting for each in gaps_of(run)]
    if others and all(each.heading != NO_REFERENCE for each in gaps):
        yield gap(NO_REFERENCE, plural("the suite has no reference for {n} more entry point(s)", others))
    tested = {operator for run in counting for operator in run.by_operator}
    for each in gaps:
        if each.heading != NOT_SELECTED:
            yield each
        elif names := [name for name in each.names if name not in tested]:
            yield gap(NOT_SELECTED, each.reason, names)
    yield from (gap(OTHER, line) for run in counting if run.verdict == "passed" for line in run.info.why[1:2])


def _gaps(signoff: Signoff) -> list[Gap]:
    """Each once. One that not all SoCs share names its own."""
    found: dict[str, tuple[Gap, dict[str, None]]] = {}
    for soc in signoff.socs:
        for each in _gaps_of(soc):
            found.setdefault(line_of(each), (each, {}))[1][soc.soc] = None

    def placed(each: Gap, socs: Collection[str]) -> Gap:
        reason = msg("{text} (only {socs})", text=phrase(each.reason), socs=join_names(socs))
        return each if len(socs) == len(signoff.socs) else each.model_copy(update={"reason": reason})

    return [placed(*each) for each in found.values()]


def signoff_page(signoff: Signoff, tickets: Collection[str], brief: bool = False) -> Page:
    release = join_names(signoff.releases)
    runs = [run for soc in signoff.socs for run in soc.new.runs if run.info.command != "replay"]
    facts = {
        "release": release,
        "against": join_names(sorted({soc.old.release for soc in signoff.socs if soc.old})) or "none",
        "date": datetime.date.today().isoformat(),
        "scope": join(dict.fromkeys(map(_scope, runs))),
    }
    headers = [
        "SoC",
        "verdict",
        "level",
        "range",
        "entry points",
        "release",
        "against",
        "new",
        "other faults",
        "waived",
    ]
    headers += ["fixed", "worse inside the limit", "date", "run"]
    rows = [list(_soc_row(signoff, soc)) for soc in signoff.socs]
    rows += [
        [verbatim(soc), Cell("not run", "incomplete"), *("" for _ in headers[2:])] for soc in signoff.not_run
    ]
    blocks: list[Block] = [Facts(facts), Table.of(headers, rows)]
    if notes := list(_notes(signoff)):
        blocks.append(Items(notes))
    blocks += [*_faults(signoff, tickets), *_changes(signoff), *_waivers(signoff, brief)]
    verdict = Cell(signoff.verdict, signoff.verdict)
    if brief:
        return Page(join(dict.fromkeys([*signoff.why, signoff.reliance, signoff.scope])), verdict, blocks)
    gaps = _gaps(signoff)
    blocks = [
        Items(signoff.why),
        *blocks,
        *gap_sections.brief(gaps),
        *_runs(signoff),
        *gap_sections.full(gaps),
    ]
    title = msg(
        "Sign-off of {release}: {scope}", release=release, scope=join([signoff.scope, signoff.reliance])
    )
    return explained(Page(title, verdict, [*blocks, legend(states=True)]))
