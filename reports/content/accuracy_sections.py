"""The accuracy tables of a report."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Any

from cases.abi.dtypes import FLOATS
from cases.messages import join_names, labelled, msg, with_aside
from reports.analysis.tables import input_text
from reports.content.document import Block, Cell, Section, Table, Text
from reports.schema.accuracy import ALL, HISTOGRAM_COLUMNS, HISTOGRAM_EDGES
from reports.text import figure, relative_error, with_relative

Row = dict[Any, Any]
"""Of `Run.accuracy`."""
_VENDOR_COLUMNS = {"vendor mixed": "vendor_mixed", "MERE/MARE": "vendor_mere_mare"}


def _relative(row: Row) -> float | None:
    """Of the worst result."""
    try:
        return relative_error(complex(row["worst_got"]), complex(row["worst_expected"]))
    except ValueError:
        return None


def error_cell(row: Row) -> Cell:
    if math.isnan(row["max_ulp"]):
        if row["failed"]:
            return Cell(msg("{count:,} wrong", count=row["failed"]), row["verdict"])
        if row["correctly_rounded"] == 1:
            return Cell("exact", row["verdict"])
        return Cell(
            msg("{count:,} flushed", count=row["flushed"]) if row["flushed"] else "deviates", "deviation"
        )
    text = with_relative(figure(row["max_ulp"]), row["max_ulp"], _relative(row))
    if row["special_mismatches"]:
        text = msg("{ulp}, {count:,} NaN/Inf", ulp=text, count=row["special_mismatches"])
    return Cell(text, row["verdict"])


def own_dtype(rows: list[Row]) -> list[Row]:
    """The totals of each float dtype into itself; of every pair, for an entry point that has none.

    A later output may have a dtype of its own, so it is shown for the same inputs as the first.
    """
    chosen = []
    for _, group in itertools.groupby((row for row in rows if row["band"] == ALL), lambda row: row["api"]):
        totals = list(group)
        own = [row for row in totals if row["dtype"] == row["out_dtype"] and row["dtype"] in FLOATS]
        inputs = {row["dtype"] for row in own if not row["output"]}
        have_their_own = {(row["output"], row["dtype"]) for row in own}
        for row in totals:
            is_wanted = row["dtype"] in inputs and (row["output"], row["dtype"]) not in have_their_own
            if not inputs or is_wanted or row in own:
                chosen.append(row)
    return chosen


def named(name: str, row: Row) -> str:
    """With the name of the row's output, unless it is the first."""
    return with_aside(name, row["output"])


def pair_of(row: Row) -> str:
    return join_names(dict.fromkeys([row["dtype"], row["out_dtype"]]), " to ")


def _ulp_grid(totals: list[Row]) -> Table:
    floats = [row for row in totals if row["dtype"] in FLOATS] or totals
    cells = {(named(row["api"], row), row["dtype"]): error_cell(row) for row in floats}
    apis, dtypes = (list(dict.fromkeys(key[side] for key in cells)) for side in (0, 1))
    rows = ([api, *(cells.get((api, dtype), "") for dtype in dtypes)] for api in apis)
    return Table.of(["largest error (ULP)", *dtypes], rows)


def _worst(row: Row) -> str:
    return input_text(row["worst_input"], row["worst_input_hex"])


def _vendor(row: Row, shown: bool) -> list[Cell]:
    return [Cell(row[name], row[name]) for name in _VENDOR_COLUMNS.values()] if shown else []


def totals_table(totals: list[Row], vendor: bool) -> Table:
    headers = ["entry point", "dtype", "count", "max ULP", "mean ULP", "limit", "worst input"]
    rows = (
        [
            named(row["api"], row),
            *(pair_of(row), f"{row['count']:,}", error_cell(row), figure(row["mean_ulp"])),
            *("-" if math.isnan(row["limit"]) else f"{row['limit']:g}", _worst(row), *_vendor(row, vendor)),
        ]
        for row in totals
    )
    return Table.of([*headers, *_VENDOR_COLUMNS] if vendor else headers, rows)


def _remarks(rows: list[Row], vendor: bool) -> Iterator[Text]:
    if any(row["band"].startswith("n<=") for row in rows):
        yield Text("Where a result has many terms, its limit is a bound that depends on the inputs.")
    blind = [
        row
        for row in rows
        if (row["band"], row["verdict"], row["vendor_mixed"]) == (ALL, "fail", "pass")
        and row["max_ulp"] > row["limit"]
    ]
    if vendor and (row := max(blind, key=lambda row: row["max_ulp"], default=None)):
        yield Text(
            msg(
                "{api} on {dtypes} passes the vendor's mixed tolerance, yet is {max_ulp} ULP off.",
                api=named(row["api"], row),
                dtypes=pair_of(row),
                max_ulp=figure(row["max_ulp"]),
            )
        )


def brief(rows: list[Row], with_worst_inputs: bool, vendor: bool) -> Iterator[Section]:
    if totals := own_dtype(rows):
        table = totals_table(totals, vendor) if with_worst_inputs else _ulp_grid(totals)
        yield Section("Accuracy", [table, *_remarks(rows, vendor)])


def full(rows: list[Row], vendor: bool) -> Iterator[Section]:
    """Of one operator."""
    blocks: list[Block] = [*_remarks(rows, vendor), totals_table(own_dtype(rows), vendor)]
    for api, group in itertools.groupby(rows, lambda row: row["api"]):
        own = list(group)
        groups = itertools.groupby(own, lambda row: named(pair_of(row), row))
        by_pair = ((pair, list(bands)) for pair, bands in groups)
        pairs = [
            Section(pair, _bands(bands, vendor), folded=True) for pair, bands in by_pair if len(bands) > 1
        ]
        totals = totals_table([row for row in own if row["band"] == ALL], vendor)
        blocks.append(Section(labelled(api, "every dtype pair and band"), [totals, *pairs], folded=True))
    if rows:
        yield Section("Accuracy", blocks)


def _bands(bands: list[Row], vendor: bool) -> list[Block]:
    errors, counts = [], []
    for row in bands:
        means = figure(row["mean_ulp"]), figure(row["bias_ulp"])
        worst = _worst(row), f"{row['worst_got']} {row['worst_got_hex']}", row["worst_expected"]
        errors.append([row["band"], f"{row['count']:,}", error_cell(row), *means, *worst])
        rounded = f"{row['correctly_rounded']:.2%}"
        if row["correctly_rounded_is_lower_bound"]:
            rounded = f"≥ {rounded}"
        bins = (row[column] or "" for column in HISTOGRAM_COLUMNS)
        counts.append(
            [row["band"], rounded, *bins, row["flushed"], *_vendor(row, vendor), row["special_example"]]
        )
    headers = ["band", "correctly rounded", *(f"≤{edge}" for edge in HISTOGRAM_EDGES), "more", "flushed"]
    if vendor:
        headers += _VENDOR_COLUMNS
    return [
        Table.of(["band", "count", "max ULP", "mean ULP", "bias", "worst input", "got", "expected"], errors),
        Table.of([*headers, "NaN or Inf mismatch"], counts),
    ]
