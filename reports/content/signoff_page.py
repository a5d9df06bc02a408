"""What the sign-off of a release says."""

from __future__ import annotations

import datetime
from collections import defaultdict
from collections.abc import Collection, Iterator

from reports.analysis.signoff import STANDING, Entry, Signoff, SocResult, release_of
from reports.content import fault_sections
from reports.content.cells import file_name, page_of
from reports.content.comparison_page import accuracy_rows, change_rows
from reports.content.document import Block, Cell, Facts, Items, Page, Section, Table, Text, and_more, verbatim
from reports.content.legend import legend
from reports.language import Name
from reports.text import counted

_TONES = dict.fromkeys(STANDING, "fail") | {"waived": "waived", "fixed": "pass"}
_LISTED_GAPS = 100


def folder_of(soc: SocResult) -> str:
    """Where the sign-off keeps that SoC's report, with the waivers applied."""
    return f"runs/{file_name(soc.soc)}"


def ticket_of(entry: Entry) -> str:
    return f"tickets/{entry.fault.id}.md"


def _scope(soc: SocResult) -> str:
    info = soc.run.info
    judged = counted(len({result.api for result in soc.run.records if result.judged}), "entry point")
    scope = "" if info.options.dtype or info.options.cases else info.scope
    if info.command == "fuzz":
        return f"{scope or 'a selection'}: {judged}, fuzzed"
    return f"{scope or 'a selection'}: {judged} at the {info.options.level} level"


def _soc_row(signoff: Signoff, soc: SocResult) -> Iterator[object]:
    states = [entry.states.get(soc) for entry in signoff.entries]
    yield verbatim(soc.soc, f"{folder_of(soc)}/report.html")
    yield from (Cell(soc.verdict, soc.verdict), release_of(soc.run))
    yield release_of(soc.old) if soc.old else "none"
    for group in (("new",), ("known", "not compared"), ("waived",), ("fixed",)):
        count = sum(state in group for state in states)
        yield Cell(str(count), _TONES[group[0]] * bool(count))
    yield (Cell("yes", "fail") if soc.regressed else Cell("no")) if soc.comparison else "-"
    yield from (soc.run.info.started[:10], verbatim(soc.run.path))


def _notes(signoff: Signoff) -> Iterator[str]:
    for soc in signoff.socs:
        for runs in (soc.runs, soc.earlier_releases):
            for run in runs[:-1]:
                yield (
                    f"{soc.soc} has more than one run, and the later counts: "
                    f"{runs[-1].path} replaces {run.path} ({run.verdict})"
                )
        if signoff.has_baseline and not soc.old:
            yield f"{soc.soc} has no run of an earlier release"
        yield from (f"{soc.soc}: {caveat}" for caveat in (soc.comparison.caveats if soc.comparison else ()))


def _faults(signoff: Signoff, tickets: Collection[str]) -> Iterator[Section]:
    def row(entry: Entry) -> Iterator[object]:
        yield from (Cell(entry.state, _TONES[entry.state]), fault_sections.sentence(entry.shown))
        for soc in signoff.socs:
            state = entry.states.get(soc)
            yield (
                Cell(state, _TONES[state], f"{folder_of(soc)}/{page_of(entry.fault.operator)}")
                if state
                else ""
            )
        yield Cell("ticket", link=ticket_of(entry)) if ticket_of(entry) in tickets else ""

    if signoff.entries:
        headers = ["state", "fault", *(Name(soc.soc) for soc in signoff.socs), ""]
        yield Section("Faults", [Table.of(headers, map(row, signoff.entries))])


def _with_socs(tables: dict[SocResult, Table]) -> list[Block]:
    rows = [
        [verbatim(soc.soc, f"{folder_of(soc)}/report.html"), *row]
        for soc, table in tables.items()
        for row in table.rows
    ]
    return [Table(["SoC", *next(iter(tables.values())).headers], rows)] if rows else []


def _changes(signoff: Signoff) -> Iterator[Section]:
    compared = {soc: soc.comparison for soc in signoff.socs if soc.comparison}
    worse = _with_socs({soc: accuracy_rows(each.worse, soc.run) for soc, each in compared.items()})
    worse += _with_socs({soc: change_rows(each.lost_ground, "change") for soc, each in compared.items()})
    if worse:
        advice = Text(
            'To accept one, add a waiver with kind = "regression". Its range must hold the whole band.'
        )
        yield Section("Regressions inside the limit", [*worse, advice])
    accepted = {soc: accuracy_rows(each.waived_worse, soc.run) for soc, each in compared.items()}
    if blocks := _with_socs(accepted):
        yield Section("Waived regressions", blocks)
    if gone := _with_socs({soc: change_rows(each.vanished, "why") for soc, each in compared.items()}):
        yield Section("Checks that vanished", gone)


def _waivers(signoff: Signoff) -> Iterator[Section]:
    tables = {
        soc: Table.of(
            fault_sections.WAIVER_HEADERS,
            fault_sections.waiver_rows(soc.run, soc.comparison.waivers_used if soc.comparison else ()),
        )
        for soc in signoff.socs
    }
    if blocks := _with_socs(tables):
        yield Section("Waivers", blocks)


def _not_covered(signoff: Signoff) -> Iterator[Section]:
    socs: dict[str, list[SocResult]] = defaultdict(list)
    for soc in signoff.socs:
        uncertified = soc.run.info.why[1:2] * (soc.run.verdict == "passed")
        for line in (*uncertified, *soc.run.info.not_covered, *soc.run.info.notes):
            socs[line].append(soc)
    rows = [
        [
            line,
            *(
                Cell("yes", link=f"{folder_of(soc)}/report.html") if soc in each else ""
                for soc in signoff.socs
            ),
        ]
        for line, each in list(socs.items())[:_LISTED_GAPS]
    ]
    more = and_more(len(socs), len(rows))
    if rows:
        yield Section(
            "Not covered", [Table.of(["what", *(Name(soc.soc) for soc in signoff.socs)], rows), *more]
        )


def signoff_page(signoff: Signoff, tickets: Collection[str], brief: bool = False) -> Page:
    release = ", ".join(signoff.releases)
    facts = {
        "release": release,
        "against": ", ".join(sorted({release_of(soc.old) for soc in signoff.socs if soc.old})) or "none",
        "date": datetime.date.today().isoformat(),
        "scope": "; ".join(dict.fromkeys(map(_scope, signoff.socs))),
    }
    headers = ["SoC", "verdict", "release", "against", "new", "other faults", "waived", "fixed"]
    headers += ["worse inside the limit", "date", "run"]
    rows = [list(_soc_row(signoff, soc)) for soc in signoff.socs]
    rows += [
        [verbatim(soc), Cell("not run", "incomplete"), *[""] * (len(headers) - 2)] for soc in signoff.not_run
    ]
    notes = list(_notes(signoff))
    blocks: list[Block] = [Facts(facts), Table.of(headers, rows), *[Items(notes)] * bool(notes)]
    blocks += [*_faults(signoff, tickets), *_changes(signoff), *_waivers(signoff)]
    verdict = Cell(signoff.verdict, signoff.verdict)
    if brief:
        return Page("; ".join(signoff.why), verdict, blocks)
    blocks = [Items(signoff.why), *blocks, *_not_covered(signoff), legend(states=True)]
    return Page(f"Sign-off of {release}", verdict, blocks)
