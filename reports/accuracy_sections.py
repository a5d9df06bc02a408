"""The accuracy tables of a report."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pandas as pd

from cases.dtypes import FLOATS
from reports.accuracy import ALL, HISTOGRAM_COLUMNS, HISTOGRAM_EDGES
from reports.document import Block, Cell, Section, Table, Text
from reports.text import figure

Row = dict[Any, Any]


def _rows(table: pd.DataFrame) -> list[Row]:
    return table.to_dict("records")


def _error_cell(row: Row) -> Cell:
    if pd.isna(row["max_ulp"]):
        return Cell("exact" if not row["failed"] else f"{row['failed']:,} wrong", row["verdict"])
    return Cell(
        figure(row["max_ulp"]) + f", {row['special_mismatches']:,} NaN/Inf" * bool(row["special_mismatches"]),
        row["verdict"],
    )


def _own_dtype(table: pd.DataFrame) -> pd.DataFrame:
    """Each float dtype into itself; every pair, in a run that has none of those."""
    own = table[(table["dtype"] == table["out_dtype"]) & table["dtype"].isin(FLOATS)]
    return own if len(own) else table


def _pair(row: Row) -> str:
    return str(row["dtype"] if row["dtype"] == row["out_dtype"] else f"{row['dtype']} to {row['out_dtype']}")


def _ulp_grid(totals: pd.DataFrame) -> Table:
    cells = {(row["api"], _pair(row)): _error_cell(row) for row in _rows(totals)}
    apis, pairs = (list(dict.fromkeys(key[side] for key in cells)) for side in (0, 1))
    return Table.of(
        ["largest error (ULP)", *pairs],
        ([api, *(cells.get((api, pair), "") for pair in pairs)] for api in apis),
    )


def _worst(row: Row) -> str:
    return f"{row['worst_input']} {row['worst_input_hex']}".strip()


def _vendor_cells(row: Row) -> list[Cell]:
    return [Cell(row[name], row[name]) for name in ("vendor_mixed", "vendor_mere_mare")]


def _totals(totals: pd.DataFrame) -> Table:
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
        for row in _rows(totals)
    )
    return Table.of(headers, rows)


def _limit(row: Row) -> str:
    return "-" if pd.isna(row["limit"]) else f"{row['limit']:g}"


def _blind_spots(table: pd.DataFrame) -> Iterator[Text]:
    blind = table[
        (table["band"] == ALL)
        & (table["verdict"] == "fail")
        & (table["vendor_mixed"] == "pass")
        & table["max_ulp"].notna()
    ]
    for row in _rows(blind.sort_values("max_ulp", ascending=False, kind="stable")[:1]):
        yield Text(
            f"{row['api']} on {_pair(row)} passes the vendor's mixed tolerance, yet is {figure(row['max_ulp'])} ULP off."
        )


def brief(table: pd.DataFrame, with_worst_inputs: bool) -> Iterator[Section]:
    if len(table):
        totals = _own_dtype(table[table["band"] == ALL])
        yield Section(
            "Accuracy", [(_totals if with_worst_inputs else _ulp_grid)(totals), *_blind_spots(table)]
        )


def full(table: pd.DataFrame) -> Iterator[Section]:
    if not len(table):
        return
    blocks: list[Block] = [*_blind_spots(table), _totals(_own_dtype(table[table["band"] == ALL]))]
    blocks.append(
        Text(
            "accuracy.csv and report.html have every dtype pair, by band of input magnitude or by a product's length."
        )
    )
    for api, rows in table.groupby("api", sort=False):
        pairs = [
            Section(_pair(_rows(bands)[0]), [_bands(bands)], folded=True)
            for _, bands in rows.groupby(["dtype", "out_dtype"], sort=False)
        ]
        blocks.append(
            Section(
                f"{api}: every dtype pair and band", [_totals(rows[rows["band"] == ALL]), *pairs], folded=True
            )
        )
    yield Section("Accuracy", blocks)


def _bands(table: pd.DataFrame) -> Table:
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
                f"{row['correctly_rounded']:.2%}",
                _worst(row),
                f"{row['worst_got']} {row['worst_got_hex']}",
                row["worst_expected"],
                row["flushed"],
            ),
            *_vendor_cells(row),
            *(row[column] or "" for column in HISTOGRAM_COLUMNS),
            row["special_example"],
        ]
        for row in _rows(table)
    )
    return Table.of(headers, rows)
