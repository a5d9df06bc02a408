"""What the report of one run says: a summary that leads with what is wrong, and a page for each operator."""

from __future__ import annotations

import functools
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from cases.abi.dtypes import FLOATS
from cases.messages import join, join_names, labelled, msg, phrase, plural, with_aside
from reports.analysis import coverage
from reports.analysis.gaps import gaps_of
from reports.analysis.narrowing import narrowed_by
from reports.analysis.run import Run
from reports.content import (
    accuracy_sections,
    check_sections,
    fault_sections,
    gap_sections,
    model_sections,
    old_and_new,
    plots,
)
from reports.content.accuracy_sections import Row
from reports.content.cells import (
    WORST_FIRST,
    cells_by_kind,
    environment_facts,
    facts,
    page_of,
    verdict_cell,
    worst_cell,
)
from reports.content.document import (
    Block,
    Cell,
    Facts,
    Items,
    Page,
    Section,
    Table,
    Text,
    and_more,
    table_section,
    verbatim,
)
from reports.content.legend import JARGON, explained, legend
from reports.schema.hiding import HIDDEN
from reports.schema.records import RESUMABLE

# These keep the summary short, whatever the run. The operators' pages and run.json hold the rest.
_FEW_OPERATORS, _FULL_FINDINGS, _LISTED_FAULTS = 12, 12, 400
_KINDS = ("crash", "hang", "status", "value", "layout", "memory", "determinism", "cache", "regression")
_SOURCES = ("fuzz", "sweep", "case", "replay")


def beside_the_verdict(run: Run) -> list[str]:
    """What a reader of the verdict must not miss, other than its reasons."""
    lines = [*check_sections.value_deviations(run), *narrowed_by(run.info)]
    if run.info.options.op and len(run.by_operator) <= _FEW_OPERATORS:
        lines += (labelled(join_names(names), why) for names, why in coverage.dtypes_without_values(run))
    return [line for line in lines if not any(line in reason for reason in run.info.why)]


class Report:
    def __init__(self, run: Run) -> None:
        self._run, self._info = run, run.info
        self._is_small = len(run.by_operator) <= _FEW_OPERATORS
        self._vendor = run.info.environment.aclnn and not (
            run.info.options.dump and run.info.options.dump.expected
        )
        self._operators = {} if run.info.command == "selfcheck" else run.by_operator
        self._lacking = coverage.without_values(run, run.by_api)
        self._rows: list[Row] = [
            row for row in run.accuracy.to_dict("records") if row["failed"] or row["api"] not in self._lacking
        ]
        self._beside = beside_the_verdict(run)
        self._model = list(model_sections.model(run))
        self._gaps = gaps_of(run)
        self._old_and_new = list(old_and_new.of_a_run(run))

    @functools.cached_property
    def _rows_of(self) -> dict[str, list[Row]]:
        groups: dict[str, list[Row]] = defaultdict(list)
        for row in self._rows:
            groups[self._info.operator_of(row["api"])].append(row)
        return groups

    @functools.cached_property
    def _families(self) -> dict[str, dict[str, Cell]]:
        """Each entry point's worst verdict. Families and entry points with the worst faults come first."""
        run, lacking = self._run, self._lacking
        cells = {
            api: worst_cell(run.by_api[api], lacking.get(api, ""))
            for apis in self._operators.values()
            for api in apis
        }
        families: dict[str, dict[str, Cell]] = defaultdict(dict)
        faulty = [failure.api for fault in run.faults for failure in fault.failures if failure.api in cells]
        for api in dict.fromkeys([*faulty, *cells]):
            entry = self._info.entry_points.get(api)
            families[entry.family if entry else "other"][api] = cells[api]
        return families

    def summary(self) -> Page:
        run, small = self._run, self._is_small
        blocks: list[Block] = [
            Items([*self._info.why, *self._beside]),
            facts(run),
            *self._model,
            *self._what_is_wrong(),
            *gap_sections.brief(self._gaps),
            *self._old_and_new,
            *self._by_family(),
            *check_sections.selfcheck(run),
            *self._findings(Path()),
            *fault_sections.waivers(run),
            *self._differences(),
        ]
        blocks += self._entry_points()
        if small:
            blocks += [
                *check_sections.fuzzed(run, run.by_api),
                *accuracy_sections.brief(self._rows, True, self._vendor),
            ]
            pictures = [picture for name in self._operators for picture in plots.pictures(name, run)]
            if pictures:
                blocks.append(Section("Error against input", pictures))
        blocks += [*check_sections.deviations(run, run.records), *gap_sections.full(self._gaps)]
        blocks += [self._environment(), legend(self._vendor)]
        return explained(Page(f"aclnn-conform {self._info.command}", verdict_cell(run), blocks))

    def operator_pages(self) -> Iterator[tuple[str, Page]]:
        run = self._run
        for name, apis in self._operators.items():
            results, entry = run.results_of(name), self._info.entry_points.get(apis[0])
            known = environment_facts(self._info.environment)
            if entry:
                known |= {"family": entry.family, "page": entry.page if self._vendor else ""}
            blocks: list[Block] = [
                Facts({key: text for key, text in known.items() if text}),
                *fault_sections.findings(run, [each for each in run.faults if each.operator == name]),
                *gap_sections.of_one_operator(self._gaps, {name, *apis}),
                *check_sections.by_dtype(run, apis),
                *check_sections.fuzzed(run, apis),
                *plots.pictures(name, run),
                *accuracy_sections.full(self._rows_of[name], self._vendor),
                *check_sections.statuses(run, apis),
                *check_sections.deviations(run, results),
                legend(self._vendor),
            ]
            up = Cell("Back to the summary", link="../report.html")
            lacking = self._lacking.get(apis[0], "") if coverage.computed_nothing(results) else ""
            yield (
                page_of(name),
                explained(Page(join_names(apis), worst_cell(results, lacking), blocks, up=up)),
            )

    def short(self) -> Page:
        """To paste into a pull request."""
        environment, totals = self._info.environment, accuracy_sections.own_dtype(self._rows)
        versions = environment_facts(environment) | {"tester": environment.tester}
        worst = sorted(totals, key=lambda row: row["verdict"] == "pass")[:40]
        blocks: list[Block] = [
            Items([*self._info.why, *self._beside]),
            Text(join(labelled(phrase(key), text) for key, text in versions.items() if text)),
        ]
        if self._model or self._old_and_new:
            blocks += [*self._model[:1], *self._old_and_new]
        elif worst:
            blocks += [
                accuracy_sections.totals_table(worst, vendor=False),
                *and_more(len(totals), len(worst)),
            ]
        if self._run.faults:
            blocks.append(self._sentences())
        return Page(f"aclnn-conform {self._info.command}", verdict_cell(self._run), blocks)

    def terminal(self) -> Page:
        run, info, small = self._run, self._info, self._is_small
        seen = Counter(name for result in run.records for name in result.deviations)
        named = [with_aside(name, plural("{n} check(s)", count)) for name, count in sorted(seen.items())]
        blocks: list[Block] = [
            facts(run),
            *check_sections.selfcheck(run),
            *([] if small else self._by_family()),
            *self._old_and_new,
            *accuracy_sections.brief(
                self._rows if (small or info.command == "accuracy") and not self._old_and_new else [],
                info.command != "certify",
                self._vendor,
            ),
            *check_sections.fuzzed(run, run.by_api),
        ]
        if named:
            blocks.append(Section("Deviations", [Text(join(named, ", "))]))
        blocks += [
            *gap_sections.brief(self._gaps),
            *self._differences(),
            *fault_sections.waivers(run, brief=True),
            *self._findings(run.path),
        ]
        if len(run.faults) > 1:  # once more, since the first finding is by now off the screen
            blocks.append(Section("What is wrong, the worst first", [self._sentences()]))
        if self._model:  # it comes last, since a terminal's last screen is seen first
            blocks = [
                facts(run),
                *gap_sections.brief(self._gaps),
                *self._findings(run.path),
                *self._model[::-1],
            ]
        if info.command == "fuzz":
            calls = sum(each.calls for each in run.records)
            elements = sum(each.elements for each in run.records)
            tried = msg(
                "\n{calls:,} calls and {elements:,} inputs were tried.", calls=calls, elements=elements
            )
            blocks.append(Text(tried))
        lines = [join(info.why), *self._beside]
        if (report := run.path / "report.html").exists():
            lines.append(msg("report: {path}", path=report))
        if len(run.records) < info.planned and info.command in RESUMABLE and info.resumable:
            arguments = [str(run.path)]
            if info.options.operators:
                arguments += ["--operators", info.options.operators.name]
            for flag, spec in (
                ("--backend", info.options.backend),
                ("--against", info.options.against or ""),
            ):
                arguments += [flag, spec] if HIDDEN in spec else []
            command = shlex.join(["aclnn-conform", info.command, "--resume", *arguments])
            lines.append(msg("to finish it: {command}", command=command))
        return explained(Page(join(lines, "\n"), verdict_cell(run), blocks), JARGON)

    def _sentences(self) -> Items:
        return Items.at_most(_FULL_FINDINGS, [*map(fault_sections.sentence, self._run.faults)])

    def _what_is_wrong(self) -> Iterator[Section]:
        rows = [
            [
                verbatim(each.operator, page_of(each.operator)),
                Cell(fault_sections.sentence(each), "fail"),
                len(each.checks),
            ]
            for each in self._run.faults
        ]
        yield from table_section(
            "What is wrong, the worst first", ["operator", "fault", "checks"], rows, _LISTED_FAULTS
        )

    def _findings(self, folder: Path) -> Iterator[Block]:
        faults = self._run.faults
        yield from fault_sections.findings(self._run, faults[:_FULL_FINDINGS], folder)
        if rest := faults[_FULL_FINDINGS:]:
            yield Text(msg("\nThe operators' pages have {count} more findings.", count=len(rest)))

    def _by_family(self) -> Iterator[Section]:
        def row(family: str, cells: dict[str, Cell]) -> list[object]:
            counts = Counter(cell.tone for cell in cells.values())
            totals = (Cell(str(counts[each]), each) if counts[each] else "" for each in WORST_FIRST)
            return [verbatim(family), len(cells), *totals]

        if len(self._families) > 1:
            rows = [row(*family) for family in self._families.items()]
            yield from table_section("Entry points by family", ["family", "entry points", *WORST_FIRST], rows)

    def _entry_points(self) -> Iterator[Section]:
        run, lacking = self._run, self._lacking
        by_kind = cells_by_kind(run)
        present: set[str] = {
            result.kind for result in run.records if result.verdict != "skipped" or self._vendor
        }
        present |= {kind for each in by_kind.values() for kind in each if any(r.failures for r in each[kind])}
        kinds = [kind for kind in (*_KINDS, *_SOURCES) if kind in present]
        totals = accuracy_sections.own_dtype(self._rows)
        errors = {(row["api"], row["dtype"]): row for row in totals if not row["output"]}
        dtypes = [
            dtype for dtype in FLOATS[:3] if not self._is_small and any(key[1] == dtype for key in errors)
        ]

        def row(api: str) -> Iterator[object]:
            operator = self._info.operator_of(api)
            yield verbatim(api if self._is_small else f"{api} ({operator})", page_of(operator))
            for kind in kinds:
                if not by_kind[api][kind] and any(result.kind == kind for result in run.by_api[api]):
                    yield Cell("masked", "skipped")
                else:
                    yield worst_cell(by_kind[api][kind], lacking.get(api, ""))
            yield from (
                accuracy_sections.error_cell(errors[api, each]) if (api, each) in errors else ""
                for each in dtypes
            )

        headers = ["entry point", *kinds, *(f"{dtype} ULP" for dtype in dtypes)]
        families = [
            Section(family, [Table.of(headers, map(row, apis))]) for family, apis in self._families.items()
        ]
        if families:
            hint = Text("Each name links to the operator's own page. To find one, use the browser's search.")
            yield Section("Entry points", [hint, *families])

    def _differences(self) -> Iterator[Section]:
        notes = {
            each.api: each.details["other backend"]
            for each in self._run.records
            if "other backend" in each.details
        }
        if notes:
            yield Section(
                "Where the other backend is the wrong one", [Items.at_most(50, list(notes.values()))]
            )

    def _environment(self) -> Section:
        info, environment = self._info, self._info.environment
        places = Counter(
            msg("{host}, card {card}", host=result.host, card=result.card) for result in self._run.records
        )
        rows: list[tuple[object, object]] = [
            ("tester", environment.tester),
            ("started", info.started),
            ("finished", info.finished or "-"),
            *((name, verbatim(text)) for name, text in (environment.versions | environment.symbols).items()),
            *((place, msg("{count} checks", count=count)) for place, count in sorted(places.items())),
        ]
        detail = Section(
            "Versions, library files and cards", [Table.of(["what", "detail"], rows)], folded=True
        )
        return Section("Environment", [detail])
