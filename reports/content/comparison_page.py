"""What the comparison of two runs says, and the overview of several."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from reports.analysis.comparison import Change, Comparison
from reports.analysis.run import Run
from reports.content import plots
from reports.content.document import Block, Cell, Items, Page, Section, Table, Text
from reports.content.run_page import facts, verdict_cell, worst_cell
from reports.schema.records import Result
from reports.text import figure

_TERMINAL_ROWS = 12
_OPERATOR_COLUMNS = 9


def _state(result: Result | None) -> Cell:
    if result is None:
        return Cell("absent", "skipped")
    return Cell(result.verdict + (f" ({result.status})" if result.status is not None else ""), result.verdict)


def _check_rows(changes: list[Change]) -> Table:
    rows = (
        [either.id, _state(was), _state(now), (now.message if now else "")[:300]]
        for was, now in changes
        if (either := now or was)
    )
    return Table.of(["check", "old", "new", "message"], rows)


def _accuracy_rows(table: pd.DataFrame) -> Table:
    def both(row: dict[Any, Any], name: str) -> str:
        return f"{figure(row[f'{name}_old'])} to {figure(row[f'{name}_new'])}"

    rows = (
        [
            row["api"],
            row["dtype"],
            row["out_dtype"],
            row["band"],
            both(row, "max_ulp"),
            both(row, "mean_ulp"),
            f"{row['flushed_old']} to {row['flushed_new']}",
            Cell("inside", "pass") if row["verdict_new"] == "pass" else Cell("outside", "fail"),
        ]
        for row in table.sort_values("max_ulp_new", ascending=False, kind="stable").to_dict("records")
    )
    return Table.of(["entry point", "dtype", "out", "band", "max ULP", "mean ULP", "flushed", "limit"], rows)


def comparison_page(comparison: Comparison, brief: bool = False) -> Page:
    tables = {
        "New failures": _check_rows(comparison.new_failures),
        "Accuracy that got worse": _accuracy_rows(comparison.worse),
        "Checks that now deviate or are refused": _check_rows(comparison.lost_ground),
        "Checks that vanished": _check_rows(comparison.vanished),
        "Changed statuses": _check_rows(comparison.statuses),
        "Fixed": _check_rows(comparison.fixed),
        "Accuracy that got better": _accuracy_rows(comparison.better),
    }
    runs = {"new": comparison.new, "old": comparison.old}
    blocks: list[Block] = [Items(comparison.caveats)] if comparison.caveats else []
    blocks += [
        Section(f"{name.capitalize()} run: {runs[name].path}", [facts(runs[name])]) for name in ("old", "new")
    ]
    for title, table in tables.items():
        if table.rows:
            more = [Text(f"and {len(table.rows) - _TERMINAL_ROWS} more")] * (
                brief and len(table.rows) > _TERMINAL_ROWS
            )
            blocks.append(
                Section(
                    f"{title}: {len(table.rows)}",
                    [Table(table.headers, table.rows[: _TERMINAL_ROWS if brief else None]), *more],
                )
            )
    if not comparison.worse.empty:
        blocks.append(
            Text("\nAccuracy counts even inside the limit. --margin sets how much worse it may get.")
        )
    if not brief:
        blocks.append(Section("Error against input", list(plots.pictures(runs))))
    verdicts = {
        0: Cell("no regression", "pass"),
        1: Cell("regression", "fail"),
        3: Cell("incomplete", "incomplete"),
    }
    changed = ", ".join(
        f"{title.lower()}: {len(table.rows)}" for title, table in tables.items() if table.rows
    )
    return Page(changed or "nothing changed", verdicts[comparison.exit_code], blocks)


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
        return Cell(
            ", ".join(verdicts) or "not run",
            next(
                (each for each in ("failed", "incomplete", "passed", "certified") if each in verdicts),
                "skipped",
            ),
        )

    grid = Table.of(
        ["release", *socs], ([release, *(cell(cells[release, soc]) for soc in socs)] for release in releases)
    )
    entries = [entry for run in runs for api, entry in run.info.entry_points.items() if api in run.by_api]
    by_family = len({entry.operator for entry in entries}) > _OPERATOR_COLUMNS
    names = list(dict.fromkeys(entry.family if by_family else entry.operator for entry in entries))
    detail = Table.of(
        ["run", "release", "SoC", "verdict", *names, "why"], (list(_overview_row(run, names)) for run in runs)
    )
    return Page("Release by SoC", None, [grid, Section("Runs", [detail])])


def _overview_row(run: Run, operators: list[str]) -> Iterator[object]:
    yield from (run.path, _release(run), run.info.environment.soc, verdict_cell(run))
    for name in operators:
        apis = (api for api, entry in run.info.entry_points.items() if name in (entry.operator, entry.family))
        yield worst_cell([result for api in apis for result in run.by_api.get(api, ())])
    yield "; ".join(run.info.why)
