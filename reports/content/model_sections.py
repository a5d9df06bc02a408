"""Answers whether a user's model is safe, and whether a new release is worse for it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from cases.messages import join_names, msg
from reports.analysis.comparison import Comparison
from reports.analysis.model import WORST_FIRST, Model, Row, Word
from reports.analysis.run import Run
from reports.content.document import Cell, Section, Table, Text, table_section, verbatim
from reports.text import figure

_TONES = dict(zip(WORST_FIRST, ("fail", "skipped", "skipped", "pass"), strict=True))
_LISTED = 50


def _cell(word: Word) -> Cell:
    return Cell({"right": msg("right"), "wrong": msg("wrong")}.get(word, word), _TONES[word])


def _names(row: Row) -> list[object]:
    return [verbatim(row.operator), row.dtype, verbatim(", ".join(row.apis))]


def model(run: Run) -> Iterator[Section]:
    found = Model(run)
    if not (found.answers or found.apart):
        return
    rows = (
        [
            *_names(row),
            row.count,
            _cell(row.word),
            figure(row.loss[0]) if row.loss[0] else "",
            verbatim(row.place),
        ]
        for row in found.rows
    )
    headers = ["torch operator", "dtype", "entry point", "calls", "result", "mean ULP", "where"]
    apart = msg(
        "Counted apart: views and other calls without a kernel ({views:,}), and random calls ({random:,}).",
        views=found.apart["no kernel"],
        random=found.apart["random"],
    )
    notes = dict.fromkeys(note for file in run.info.options.cases for note in file.notes)
    yield Section("The model", [Table.of(headers, rows), *map(Text, [apart, *notes])])
    wrong = [
        [verbatim(each.calls.places[0]), Cell(each.reason, "fail")]
        for each in found.answers
        if each.word == "wrong"
    ]
    yield from table_section(
        "Wrong calls, in the order in which they ran", ["where", "fault"], wrong, _LISTED
    )
    lacking: Counter[tuple[str, str]] = Counter()
    for each in (each for each in found.answers if each.word not in ("right", "wrong")):
        lacking[each.calls.operator, each.reason] += each.calls.count
    listed = [[verbatim(operator), count, reason] for (operator, reason), count in lacking.items()]
    yield from table_section("Calls that could not be judged", ["torch operator", "calls", "why"], listed)


def model_changes(comparison: Comparison) -> Iterator[Section]:
    before, rows = (
        {(row.operator, row.dtype): row for row in Model(comparison.old).rows},
        Model(comparison.new).rows,
    )
    less_accurate = {*zip(comparison.worse["api"], comparison.worse["dtype"], strict=True)}

    def is_worse(was: Row, now: Row) -> bool:
        has_regressed = any(
            (each.api, each.dtype) in less_accurate for answer in now.answers for each in answer.results
        )
        return WORST_FIRST.index(now.word) < WORST_FIRST.index(was.word) or (
            has_regressed and now.loss[0] != was.loss[0]
        )

    pairs = [(before[row.operator, row.dtype], row) for row in rows if (row.operator, row.dtype) in before]
    worse = [
        [
            *_names(now),
            _cell(was.word),
            _cell(now.word),
            join_names([figure(was.loss[0]), figure(now.loss[0])], " to "),
            verbatim(now.place),
        ]
        for was, now in pairs
        if is_worse(was, now)
    ]
    headers = ["torch operator", "dtype", "entry point", "old result", "new result", "mean ULP", "where"]
    if worse:
        yield from table_section("The new release is worse for this model", headers, worse)
    elif pairs:
        yield Section("The model", [Text("No operator of the model has a worse result, or a larger error.")])
