"""A saved run, read back."""

from __future__ import annotations

import functools
import pickle
import zlib
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from cases.policy.waivers import InForce, in_force
from reports.analysis.faults import Fault
from reports.analysis.findings import finding_of, standing_faults
from reports.schema.records import EXIT_CODES, VERDICTS, Failure, Finding, Result, RunInfo, waivers_covering

if TYPE_CHECKING:
    import pandas as pd

RUN_FILE, RESULTS_FILE = "run.json", "results.jsonl"
_DETAIL = ("host", "card", "seconds", "curve", *(name for name in Result.model_fields if "accuracy" in name))


@dataclass
class Run:
    """`results`, `accuracy` and `findings` are pandas DataFrames."""

    path: Path
    info: RunInfo
    records: list[Result]
    detail: bytes = field(default=b"", repr=False)
    """What `packed` took out of the records. It never leaves this process."""

    def __post_init__(self) -> None:
        # Sorted, so that every sum is the same in whichever order workers finished.
        self.records = sorted(self.records, key=lambda result: result.id)
        counts = Counter(result.verdict for result in self.records)
        self.info.counts = {verdict: counts[verdict] for verdict in VERDICTS}

    def packed(self, shared: dict[str, list[Result]]) -> Run:
        """With its figures and timings compressed. What is left of a result is `shared` with other runs."""
        blank = {name: Result.model_fields[name].default for name in _DETAIL}
        detail, records = {}, []
        for result in self.records:
            if not self.info.is_own(result.api):  # the verdict on a user's operator reads its figures
                detail[result.id] = {name: getattr(result, name) for name in _DETAIL}
                result = result.model_copy(update=blank)
            if not result.failures:
                alike = shared.setdefault(result.id, [])
                if result not in alike:
                    alike.append(result)
                result = alike[alike.index(result)]
            records.append(result)
        return replace(self, records=records, detail=zlib.compress(pickle.dumps(detail), 1))

    def unpacked(self) -> Run:
        if not self.detail:
            return self
        detail = pickle.loads(zlib.decompress(self.detail))
        return Run(
            self.path, self.info, [each.model_copy(update=detail.get(each.id)) for each in self.records]
        )

    @property
    def verdict(self) -> str:
        return self.info.verdict

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.info.verdict]

    @functools.cached_property
    def by_api(self) -> dict[str, list[Result]]:
        groups: dict[str, list[Result]] = {}
        for result in self.records:
            groups.setdefault(result.api, []).append(result)
        return groups

    @functools.cached_property
    def by_operator(self) -> dict[str, list[str]]:
        """Each operator's entry points that have results."""
        groups: dict[str, list[str]] = {}
        for api in filter(self.by_api.__contains__, dict.fromkeys([*self.info.entry_points, *self.by_api])):
            groups.setdefault(self.info.operator_of(api), []).append(api)
        return groups

    @functools.cached_property
    def waivers_in_force(self) -> InForce:
        environment, waivers = self.info.environment, self.info.options.waivers
        return in_force(waivers, environment.soc, environment.line, environment.cann)

    @functools.cached_property
    def waived(self) -> dict[int, list[Failure]]:
        """What each waiver covers, in whole or in part."""
        covered: dict[int, list[Failure]] = {}
        for result in self.records:
            for failure in result.failures:
                if failure.waiver is not None:
                    for index in {
                        failure.waiver,
                        *waivers_covering(failure, result.id, self.waivers_in_force),
                    }:
                        covered.setdefault(index, []).append(failure)
        return covered

    def results_of(self, operator: str) -> list[Result]:
        return [result for api in self.by_operator.get(operator, ()) for result in self.by_api[api]]

    @functools.cached_property
    def faults(self) -> list[Fault]:
        return standing_faults(self.info, self.records)

    @functools.cached_property
    def finding_records(self) -> list[Finding]:
        return list(filter(None, map(finding_of, self.faults)))

    @property
    def results(self) -> pd.DataFrame:
        from reports.analysis import tables

        return tables.results_table(self.unpacked().records)

    @functools.cached_property
    def accuracy(self) -> pd.DataFrame:
        from reports.analysis import tables

        return tables.accuracy_table(self.unpacked().records, self.info.entry_points)

    @functools.cached_property
    def accuracy_against(self) -> pd.DataFrame:
        """As `accuracy`, for the backend of --against."""
        from reports.analysis import tables

        return tables.accuracy_table(self.unpacked().records, self.info.entry_points, of_the_other=True)

    @functools.cached_property
    def largest_errors(self) -> dict[str, float]:
        """In ULP, by check."""
        results = [each for each in self.unpacked().records if any(band.scored for band in each.accuracy)]
        return {each.id: max(band.max_ulp for band in each.accuracy) for each in results}

    @property
    def findings(self) -> pd.DataFrame:
        from reports.analysis import tables

        return tables.findings_table(self.finding_records)
