"""The accuracy tables of a report."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Any

from cases.abi.dtypes import FLOATS
from reports.content.document import Block, Cell, Section, Table, Text
from reports.schema.accuracy import ALL, HISTOGRAM_COLUMNS, HISTOGRAM_EDGES
from reports.text import figure

Row = dict[Any, Any]
"""Of `Run.accuracy`."""
_VENDOR_COLUMNS = {"vendor mixed": "vendor_mixed", "MERE/MARE": "vendor_mere_mare"}


def error_cell(row: Row) -> Cell:
    if math.isnan(row["max_ulp"]):
        if row["failed"] or row["correctly_rounded"] == 1:
            return Cell(f"{row['failed']:,} wrong" if row["failed"] else "exact", row["verdict"])
        return Cell(f"{row['flushed']:,} flushed" if row["flushed"] else "deviates", "deviation")
    special = f", {row['special_mismatches']:,} NaN/Inf" * bool(row["special_mismatches"])
    return Cell(figure(row["max_ulp"]) + special, row["verdict"])


def own_dtype(rows: list[Row]) -> list[Row]:
    """The totals of each float dtype into itself; of every pair, for an entry point that has none."""
    chosen = []
    for _, group in itertools.groupby((row for row in rows if row["band"] == ALL), lambda row: row["api"]):
        totals = list(group)
        chosen += [
            row for row in totals if row["dtype"] == row["out_dtype"] and row["dtype"] in FLOATS
        ] or totals
    return chosen


def _pair(row: Row) -> str:
    return str(row["dtype"] if row["dtype"] == row["out_dtype"] else f"{row['dtype']} to {row['out_dtype']}")


def _ulp_grid(totals: list[Row]) -> Table:
    floats = [row for row in totals if row["dtype"] in FLOATS] or totals
    cells = {(row["api"], row["dtype"]): error_cell(row) for row in floats}
    apis, dtypes = (list(dict.fromkeys(key[side] for key in cells)) for side in (0, 1))
    rows = ([api, *(cells.get((api, dtype), "") for dtype in dtypes)] for api in apis)
    return Table.of(["largest error (ULP)", *dtypes], rows)


def _worst(row: Row) -> str:
    return f"{row['worst_input']} {row['worst_input_hex']}".strip()


def _vendor(row: Row, shown: bool) -> list[Cell]:
    return [Cell(row[name], row[name]) for name in _VENDOR_COLUMNS.values()] * shown


def totals_table(totals: list[Row], vendor: bool) -> Table:
    headers = ["entry point", "dtype", "count", "max ULP", "mean ULP", "limit", "worst input"]
    rows = (
        [
            *(row["api"], _pair(row), f"{row['count']:,}", error_cell(row), figure(row["mean_ulp"])),
            *("-" if math.isnan(row["limit"]) else f"{row['limit']:g}", _worst(row), *_vendor(row, vendor)),
        ]
        for row in totals
    )
    return Table.of(headers + [*_VENDOR_COLUMNS] * vendor, rows)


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
            f"{row['api']} on {_pair(row)} passes the vendor's mixed tolerance, "
            f"yet is {figure(row['max_ulp'])} ULP off."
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
        by_pair = ((pair, list(bands)) for pair, bands in itertools.groupby(own, _pair))
        pairs = [
            Section(pair, _bands(bands, vendor), folded=True) for pair, bands in by_pair if len(bands) > 1
        ]
        totals = totals_table([row for row in own if row["band"] == ALL], vendor)
        blocks.append(Section(f"{api}: every dtype pair and band", [totals, *pairs], folded=True))
    if rows:
        yield Section("Accuracy", blocks)


def _bands(bands: list[Row], vendor: bool) -> list[Block]:
    errors = (
        [
            *(
                row["band"],
                f"{row['count']:,}",
                error_cell(row),
                figure(row["mean_ulp"]),
                figure(row["bias_ulp"]),
            ),
            *(_worst(row), f"{row['worst_got']} {row['worst_got_hex']}", row["worst_expected"]),
        ]
        for row in bands
    )
    counts = (
        [
            *(
                row["band"],
                "≥ " * row["correctly_rounded_is_lower_bound"] + f"{row['correctly_rounded']:.2%}",
            ),
            *(row[column] or "" for column in HISTOGRAM_COLUMNS),
            *(row["flushed"], *_vendor(row, vendor), row["special_example"]),
        ]
        for row in bands
    )
    histogram = [*(f"≤{edge}" for edge in HISTOGRAM_EDGES), "more"]
    return [
        Table.of(["band", "count", "max ULP", "mean ULP", "bias", "worst input", "got", "expected"], errors),
        Table.of(
            [
                "band",
                "correctly rounded",
                *histogram,
                "flushed",
                *[*_VENDOR_COLUMNS] * vendor,
                "NaN or Inf mismatch",
            ],
            counts,
        ),
    ]
