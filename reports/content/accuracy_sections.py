"""The accuracy tables of a report."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from cases.abi.dtypes import FLOATS
from reports.content.document import Block, Cell, Section, Table, Text
from reports.schema.accuracy import ALL, HISTOGRAM_COLUMNS, HISTOGRAM_EDGES
from reports.text import figure

Row = dict[Any, Any]


def _error_cell(row: Row) -> Cell:
    if pd.isna(row["max_ulp"]):
        if row["failed"] or row["correctly_rounded"] == 1:
            return Cell(f"{row['failed']:,} wrong" if row["failed"] else "exact", row["verdict"])
        return Cell(f"{row['flushed']:,} flushed" if row["flushed"] else "deviates", "deviation")
    return Cell(
        figure(row["max_ulp"]) + f", {row['special_mismatches']:,} NaN/Inf" * bool(row["special_mismatches"]),
        row["verdict"],
    )


def _own_dtype(rows: list[Row]) -> list[Row]:
    """The totals of each float dtype into itself; of every pair, in a run that has none of those."""
    totals = [row for row in rows if row["band"] == ALL]
    return [row for row in totals if row["dtype"] == row["out_dtype"] and row["dtype"] in FLOATS] or totals


def _pair(row: Row) -> str:
    return str(row["dtype"] if row["dtype"] == row["out_dtype"] else f"{row['dtype']} to {row['out_dtype']}")


def _ulp_grid(totals: list[Row]) -> Table:
    cells = {(row["api"], _pair(row)): _error_cell(row) for row in totals}
    apis, pairs = (list(dict.fromkeys(key[side] for key in cells)) for side in (0, 1))
    return Table.of(
        ["largest error (ULP)", *pairs],
        ([api, *(cells.get((api, pair), "") for pair in pairs)] for api in apis),
    )


def _worst(row: Row) -> str:
    return f"{row['worst_input']} {row['worst_input_hex']}".strip()


def _vendor_cells(row: Row) -> list[Cell]:
    return [Cell(row[name], row[name]) for name in ("vendor_mixed", "vendor_mere_mare")]


def _totals(totals: list[Row]) -> Table:
    headers = [
        "entry point",
        "dtype",
        "count",
        "max ULP",
        "mean",
        "limit",
        "worst input",
        "vendor mixed",
        "MERE/MARE",
    ]
    rows = (
        [
            row["api"],
            _pair(row),
            f"{row['count']:,}",
            _error_cell(row),
            figure(row["mean_ulp"]),
            _limit(row),
            _worst(row),
            *_vendor_cells(row),
        ]
        for row in totals
    )
    return Table.of(headers, rows)


def _limit(row: Row) -> str:
    return "-" if pd.isna(row["limit"]) else f"{row['limit']:g}"


def _remarks(rows: list[Row]) -> Iterator[Text]:
    if any(row["band"].startswith("n<=") for row in rows):
        yield Text("A product's limit grows with its number of factors.")
    blind = [
        row
        for row in rows
        if (row["band"], row["verdict"], row["vendor_mixed"]) == (ALL, "fail", "pass")
        and row["max_ulp"] > row["limit"]
    ]
    if row := max(blind, key=lambda row: row["max_ulp"], default=None):
        yield Text(
            f"{row['api']} on {_pair(row)} passes the vendor's mixed tolerance, "
            f"yet is {figure(row['max_ulp'])} ULP off."
        )


def brief(table: pd.DataFrame, with_worst_inputs: bool) -> Iterator[Section]:
    if rows := table.to_dict("records"):
        yield Section(
            "Accuracy", [(_totals if with_worst_inputs else _ulp_grid)(_own_dtype(rows)), *_remarks(rows)]
        )


def full(table: pd.DataFrame) -> Iterator[Section]:
    if not (rows := table.to_dict("records")):
        return
    blocks: list[Block] = [*_remarks(rows), _totals(_own_dtype(rows))]
    blocks.append(
        Text(
            "accuracy.csv and report.html have every dtype pair, "
            "by band of input magnitude or by a product's length."
        )
    )
    for api, group in itertools.groupby(rows, lambda row: row["api"]):
        own = list(group)
        pairs = [Section(pair, [_bands(bands)], folded=True) for pair, bands in itertools.groupby(own, _pair)]
        totals = _totals([row for row in own if row["band"] == ALL])
        blocks.append(Section(f"{api}: every dtype pair and band", [totals, *pairs], folded=True))
    yield Section("Accuracy", blocks)


def _bands(bands: Iterable[Row]) -> Table:
    headers = [
        "band",
        "count",
        "max ULP",
        "mean",
        "bias",
        "correctly rounded",
        "worst input",
        "got",
        "expected",
        "flushed",
        "vendor mixed",
        "MERE/MARE",
    ]
    headers += [*(f"≤{edge}" for edge in HISTOGRAM_EDGES), "more", "NaN or Inf mismatch"]
    rows = (
        [
            *(
                row["band"],
                f"{row['count']:,}",
                _error_cell(row),
                figure(row["mean_ulp"]),
                figure(row["bias_ulp"]),
            ),
            *(
                "≥ " * row["correctly_rounded_is_lower_bound"] + f"{row['correctly_rounded']:.2%}",
                _worst(row),
                f"{row['worst_got']} {row['worst_got_hex']}",
                row["worst_expected"],
                row["flushed"],
            ),
            *_vendor_cells(row),
            *(row[column] or "" for column in HISTOGRAM_COLUMNS),
            row["special_example"],
        ]
        for row in bands
    )
    return Table.of(headers, rows)
