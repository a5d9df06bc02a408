"""What a run says about each torch operator of a user's model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from cases.importers.recipe import ModelCalls
from cases.messages import labelled, msg, phrase, plural
from reports.analysis.coverage import NOT_PROMISED
from reports.analysis.run import Run
from reports.schema.records import MODEL_CALL, Result

Word = Literal["wrong", "not supported on this SoC", "not tested", "right"]
WORST_FIRST: tuple[Word, ...] = ("wrong", "not supported on this SoC", "not tested", "right")


def _word_for(result: Result | None) -> tuple[Word, str]:
    if result is None:
        return "not tested", "the run did not reach it"
    if result.failures:
        return "wrong", result.failures[0].message
    if result.judged:
        return "right", ""
    reason = next(iter({**result.skipped, **result.unjudged}), result.message)
    if result.message in NOT_PROMISED or (result.calls and not result.skipped and not result.unjudged):
        return "not supported on this SoC", result.details.get("rule", reason)
    return "not tested", reason


@dataclass
class Answer:
    """About calls that have the same arguments."""

    calls: ModelCalls
    results: list[Result]
    word: Word
    reason: str


@dataclass
class Row:
    """One torch operator in one dtype."""

    operator: str
    dtype: str
    answers: list[Answer] = field(default_factory=list)

    @property
    def word(self) -> Word:
        return min((each.word for each in self.answers), key=WORST_FIRST.index)

    @property
    def count(self) -> int:
        return sum(each.calls.count for each in self.answers)

    @property
    def apis(self) -> list[str]:
        return list(dict.fromkeys(result.api for each in self.answers for result in each.results))

    @property
    def loss(self) -> tuple[float, str]:
        """The largest mean error of any of its calls, in ULP, and where that call is."""
        errors = (
            (_mean_error(result), each.calls.places[0]) for each in self.answers for result in each.results
        )
        return max(errors, key=lambda each: each[0], default=(0, ""))

    @property
    def place(self) -> str:
        """Of the first call that gave it its word."""
        first = next(each for each in self.answers if each.word == self.word)
        return self.loss[1] if self.word == "right" and self.loss[0] else first.calls.places[0]


def _mean_error(result: Result) -> float:
    return sum(each.sum_ulp for each in result.accuracy) / max(
        sum(each.scored for each in result.accuracy), 1
    )


class Model:
    def __init__(self, run: Run) -> None:
        options = run.info.options
        results = {each.details[MODEL_CALL]: each for each in run.records if MODEL_CALL in each.details}
        self.apart: Counter[str] = Counter()
        self.answers: list[Answer] = []
        """In the order in which the model made the calls."""
        for file in options.cases if options.command != "fuzz" else ():
            for calls in file.model:
                own = [results.get(f"{file.name}/{name}") for name in calls.cases]
                if calls.apart:
                    self.apart[calls.apart] += calls.count
                elif any(own) or not (options.op or options.dtype):
                    words = [_word_for(each) for each in own if each or not (options.op or options.dtype)]
                    words = words or [("not tested", calls.reason)]
                    word = min(words, key=lambda each: WORST_FIRST.index(each[0]))
                    self.answers.append(Answer(calls, [*filter(None, own)], *word))

    def count(self, *words: Word) -> int:
        return sum(each.calls.count for each in self.answers if each.word in words)

    @property
    def rows(self) -> list[Row]:
        """The worst words come first, and then those that lose most accuracy."""
        rows: dict[tuple[str, str], Row] = {}
        for each in self.answers:
            name = each.calls.operator
            if each.calls.phase == "backward" and "backward" not in name:
                name += ".backward"
            rows.setdefault((name, each.calls.dtype), Row(name, each.calls.dtype)).answers.append(each)
        return sorted(rows.values(), key=lambda row: (WORST_FIRST.index(row.word), -row.loss[0]))

    def headline(self) -> Iterator[str]:
        if self.answers or self.apart:
            judged, total = self.count("right", "wrong"), self.count(*WORST_FIRST)
            yield plural("{count:,} of the model's {n} call(s) were judged", total, count=judged)
        if first := next((each for each in self.answers if each.word == "wrong"), None):
            yield msg("the first wrong call is {place}", place=first.calls.places[0])

    def gaps(self) -> Iterator[str]:
        if lacking := [each for each in self.answers if each.word not in ("right", "wrong")]:
            lack = plural(
                "{n} call(s) of the model could not be judged", sum(each.calls.count for each in lacking)
            )
            yield labelled(lack, labelled(lacking[0].calls.operator, phrase(lacking[0].reason)))
