"""The one table that sets an old library's accuracy beside a new one's."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import pandas as pd

from cases.messages import Name, join_names, labelled, phrase, plural, with_aside
from reports.analysis.comparison import Comparison
from reports.analysis.run import Run
from reports.analysis.tables import KEY_COLUMNS
from reports.content.accuracy_sections import Row, error_cell, named, own_dtype, pair_of
from reports.content.document import Block, Cell, Items, Section, Table, Text, and_more
from reports.schema.accuracy import ALL
from reports.schema.records import Environment, Failure
from reports.text import figure

_MOST_ROWS, _FEW_ROWS = 60, 12
_TONES = {
    "worse": "fail",
    "worse in places": "fail",
    "both fail": "fail",
    "waived": "waived",
    "better": "pass",
    "no regression": "",
    "same": "",
}
_HEADERS = ["entry point", "dtype", "count", "old max ULP", "new max ULP", "old mean ULP", "new mean ULP"]
Dtypes = tuple[str, str, str]
"""An entry point, with its input's dtype and its output's."""


def _library(side: str, environment: Environment, source: str) -> str:
    known = [environment.backend, f"CANN {environment.cann}" if environment.cann else ""]
    name = join_names(filter(None, known))
    return labelled(phrase(side), with_aside(name, Name(source)) if source != environment.backend else name)


def _words(failures: Iterable[Failure]) -> dict[Dtypes, str]:
    """Where one failure stands, a waived one does not speak for the row."""
    ordered = sorted(
        (each for each in failures if each.kind != "status"), key=lambda each: each.waiver is None
    )
    return {
        (each.api, each.dtype, each.out_dtype): "worse" if each.waiver is None else "waived"
        for each in ordered
    }


def _change(old: Row | None, new: Row | None, word: str, margin: float) -> str:
    if not (old and new):
        return word or ("worse" if old else "no regression")
    if old["failed"] and new["failed"] and word != "waived":
        return "worse" if new["max_ulp"] > 2 * old["max_ulp"] else "both fail"
    if word == "worse" and all(new[name] < old[name] for name in ("max_ulp", "mean_ulp")):
        return "worse in places"
    if word:
        return word
    if old["failed"] or old["max_ulp"] > new["max_ulp"] + margin:
        return "better"
    is_same = all(figure(old[name]) == figure(new[name]) for name in ("max_ulp", "mean_ulp"))
    return "same" if is_same else "no regression"


def _row(old: Row | None, new: Row | None, change: str) -> Iterator[object]:
    either = new or old or {}
    yield from (named(either["api"], either), pair_of(either))
    yield join_names(dict.fromkeys(f"{each['count']:,}" if each else "0" for each in (old, new)), " to ")
    yield from (error_cell(each) if each else "-" for each in (old, new))
    yield from (figure(each["mean_ulp"]) if each else "-" for each in (old, new))
    yield Cell(change, _TONES[change])


def _section(
    names: list[str], tables: Iterable[pd.DataFrame], words: dict[Dtypes, str], margin: float
) -> Iterator[Section]:
    totals = [table[table["band"] == ALL].to_dict("records") for table in tables]
    old, new = ({tuple(row[name] for name in KEY_COLUMNS): row for row in rows} for rows in totals)
    usual = {tuple(row[name] for name in KEY_COLUMNS) for row in own_dtype(totals[1])}
    # A row that only the old library has is shown if a failure took its place.
    keys = [key for key in new | old if key[:3] in words or (key in usual and key in old)]
    changes = {key: _change(old.get(key), new.get(key), words.get(key[:3], ""), margin) for key in keys}
    keys.sort(key=lambda key: list(_TONES).index(changes[key]))
    shown = keys if len(keys) <= _FEW_ROWS else [key for key in keys if changes[key] != "same"]
    rows = (_row(old.get(key), new.get(key), changes[key]) for key in shown[:_MOST_ROWS])
    blocks: list[Block] = [Items(names)]
    if shown:
        blocks += [Table.of([*_HEADERS, "change"], rows), *and_more(len(shown), _MOST_ROWS)]
    if same := len(keys) - len(shown):
        blocks.append(Text(plural("Old and new have the same figures in {n} row(s), not shown.", same)))
    yield Section("Old against new", blocks)


def of_a_run(run: Run) -> Iterator[Section]:
    """Of one with --against."""
    info, options = run.info, run.info.options
    if info.against and options.against:
        names = [
            _library("old library", info.against, options.against),
            _library("new library", info.environment, options.backend),
        ]
        words = _words(failure for result in run.records for failure in result.failures)
        yield from _section(names, (run.accuracy_against, run.accuracy), words, options.margin)


def of_a_comparison(comparison: Comparison) -> Iterator[Section]:
    old, new = comparison.old, comparison.new
    names = [
        _library(side, run.info.environment, str(run.path))
        for side, run in (("old library", old), ("new library", new))
    ]
    words = _words(each for fault in (*comparison.waived, *comparison.new_faults) for each in fault.failures)
    for word, table in (("waived", comparison.waived_worse), ("worse", comparison.worse)):
        keys = zip(table["api"], table["dtype"], table["out_dtype"], strict=True)
        words |= {key: word for key in keys if words.get(key) != "worse"}
    yield from _section(names, (old.accuracy, new.accuracy), words, comparison.margin)
