"""What the comparison of two runs says, and the overview of several."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from cases.messages import Name, join, join_names, labelled, msg, phrase, with_aside
from reports.analysis.comparison import Comparison, Grouped
from reports.analysis.faults import Fault
from reports.analysis.run import Run
from reports.content import plots
from reports.content.cells import facts, such_as, verdict_cell, worst_cell
from reports.content.document import Block, Cell, Facts, Items, Page, Section, Table, Text, and_more, verbatim
from reports.content.fault_sections import sentence
from reports.content.legend import legend
from reports.content.model_sections import model_changes
from reports.content.old_and_new import of_a_comparison
from reports.schema.accuracy import band_order
from reports.text import figure

_TERMINAL_ROWS = 12
_OPERATOR_COLUMNS = 9
_MOST_PICTURES = 12
_AGES = ("old", "new")


def _such_as(ids: Sequence[str]) -> str:
    return such_as(ids) if len(ids) > 1 else ids[0]


def _fault_rows(faults: list[Fault], tone: str) -> Table:
    return Table.of(
        ["fault", "checks"], ([Cell(sentence(each), tone), _such_as(each.checks)] for each in faults)
    )


def change_rows(groups: Grouped, header: str) -> Table:
    """Operators that changed in the same way share a row."""
    merged: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for (operator, what), ids in groups.items():
        merged[what][0].append(operator)
        merged[what][1].extend(ids)
    rows = ([verbatim(", ".join(names)), what, _such_as(ids)] for what, (names, ids) in merged.items())
    return Table.of(["operator", header, "checks"], rows)


def accuracy_rows(table: pd.DataFrame, run: Run, side: str = "new") -> Table:
    """One row for each operator and output, with the band that is worst on that side."""
    groups: dict[str, list[dict[Any, Any]]] = defaultdict(list)
    for each in table.sort_values(f"max_ulp_{side}", ascending=False, kind="stable").to_dict("records"):
        groups[with_aside(run.info.operator_of(each["api"]), each["output"])].append(each)

    def row(operator: str, bands: list[dict[Any, Any]]) -> Iterator[object]:
        yield from (verbatim(operator), join_names(dict.fromkeys(each["dtype"] for each in bands)))
        yield join_names(sorted({each["band"] for each in bands}, key=band_order))
        for name in ("max_ulp", "mean_ulp"):
            yield join_names((figure(bands[0][f"{name}_{age}"]) for age in _AGES), " to ")
        yield join_names((sum(each[f"flushed_{age}"] for each in bands) for age in _AGES), " to ")
        is_inside = all(each["verdict_new"] == "pass" for each in bands)
        yield Cell("inside", "pass") if is_inside else Cell("outside", "fail")

    headers = ["operator", "dtype", "band", "max ULP", "mean ULP", "flushed", "limit"]
    return Table.of(headers, (row(*group) for group in groups.items()))


def _facts(run: Run) -> Facts:
    """The page is meant to be sent, and a backend's options may hold a secret."""
    other = {"against": run.info.against.backend} if run.info.against else {}
    return Facts(facts(run).facts | other)


def comparison_page(comparison: Comparison, brief: bool = False) -> Page:
    old, new = comparison.old, comparison.new
    tables = {
        "New failures": _fault_rows(comparison.new_faults, "fail"),
        "Accuracy that got worse": accuracy_rows(comparison.worse, new),
        "Checks that now deviate or are refused": change_rows(comparison.lost_ground, "change"),
        "Checks that vanished": change_rows(comparison.vanished, "why"),
        "Changed statuses": change_rows(comparison.statuses, "status"),
        "Waived": _fault_rows(comparison.waived, "waived"),
        "Waived regressions": accuracy_rows(comparison.waived_worse, new),
        "Fixed": _fault_rows(comparison.fixed, "pass"),
        "Accuracy that got better": accuracy_rows(comparison.better, new, "old"),
    }
    sizes = {title: len(table.rows) for title, table in tables.items() if table.rows}
    for title, groups in (
        ("Checks that now deviate or are refused", comparison.lost_ground),
        ("Checks that vanished", comparison.vanished),
    ):
        if groups:
            sizes[title] = sum(map(len, groups.values()))
    blocks: list[Block] = [Items(comparison.caveats)] if comparison.caveats else []
    blocks += [
        *model_changes(comparison),
        *of_a_comparison(comparison),
        Section(msg("Old run: {path}", path=old.path), [_facts(old)]),
        Section(msg("New run: {path}", path=new.path), [_facts(new)]),
    ]
    for title, size in sizes.items():
        table = tables[title]
        rows = table.rows[: _TERMINAL_ROWS if brief else None]
        more = and_more(len(table.rows), len(rows))
        blocks.append(Section(labelled(phrase(title), str(size)), [Table(table.headers, rows), *more]))
    if not comparison.worse.empty:
        blocks.append(
            Text("\nAccuracy counts even inside the limit. --margin sets how much worse it may get.")
        )
    if not brief:
        changed = [
            *(each.operator for each in comparison.new_faults),
            *map(new.info.operator_of, comparison.worse["api"]),
        ]
        names = list(dict.fromkeys([*changed, *new.by_operator]))[:_MOST_PICTURES]
        pictures = [picture for name in names for picture in plots.pictures(name, new, old)]
        if pictures:
            blocks.append(Section("Error against input", pictures))
        blocks.append(legend(new.info.environment.aclnn))
    verdicts = {
        0: Cell("no regression", "pass"),
        1: Cell("regression", "fail"),
        3: Cell("incomplete", "incomplete"),
    }
    counts = join((labelled(phrase(title.lower()), str(size)) for title, size in sizes.items()), ", ")
    return Page(counts or "nothing changed", verdicts[comparison.exit_code], blocks)


def comparison_summary(page: Page) -> Page:
    """To paste into a pull request: the verdict, the caveats, the table and the new failures."""
    kept = [
        block
        for block in page.blocks
        if isinstance(block, Items)
        or (isinstance(block, Section) and block.title.startswith(("Old against new", "New failures")))
    ]
    return replace(page, blocks=kept)


def _release(run: Run) -> str:
    return run.info.environment.cann or run.info.environment.backend


def overview_page(runs: Sequence[Run]) -> Page:
    """Every run is shown: two of one release and SoC share a cell."""
    cells: dict[tuple[str, str], list[Run]] = defaultdict(list)
    for run in runs:
        cells[_release(run), run.info.environment.soc].append(run)
    releases, socs = (sorted({key[side] for key in cells}) for side in (0, 1))

    def cell(chosen: list[Run]) -> Cell:
        verdicts = [run.verdict for run in chosen]
        worst = (each for each in ("failed", "incomplete", "passed", "certified") if each in verdicts)
        return Cell(join(verdicts, ", ") or "not run", next(worst, "skipped"))

    grid = Table.of(
        ["release", *socs], ([release, *(cell(cells[release, soc]) for soc in socs)] for release in releases)
    )
    entries = [entry for run in runs for api, entry in run.info.entry_points.items() if api in run.by_api]
    by_family = len({entry.operator for entry in entries}) > _OPERATOR_COLUMNS
    names = list(dict.fromkeys(entry.family if by_family else entry.operator for entry in entries))
    detail = Table.of(
        ["run", "release", "SoC", "verdict", *map(Name, names), "why"],
        (list(_overview_row(run, names)) for run in runs),
    )
    return Page(
        "Release by SoC",
        None,
        [grid, Section("Runs", [detail]), Section("Legend", legend().blocks, folded=True)],
    )


def _overview_row(run: Run, operators: list[str]) -> Iterator[object]:
    yield from (verbatim(run.path), _release(run), run.info.environment.soc, verdict_cell(run))
    for name in operators:
        apis = (api for api, entry in run.info.entry_points.items() if name in (entry.operator, entry.family))
        yield worst_cell([result for api in apis for result in run.by_api.get(api, ())])
    yield join(run.info.why)
