"""A saved run, read back."""

from __future__ import annotations

import functools
import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from cases.errors import UsageError
from cases.user_files import read_json, validated
from reports.findings import check_format, gather
from reports.records import EXIT_CODES, VERDICTS, Finding, Result, RunInfo

if TYPE_CHECKING:
    import pandas as pd

RUN_FILE, RESULTS_FILE = "run.json", "results.jsonl"


@dataclass
class Run:
    """`results`, `accuracy` and `findings` are pandas DataFrames."""

    path: Path
    info: RunInfo
    records: list[Result]

    def __post_init__(self) -> None:
        # Sorted, so that every sum is the same in whichever order workers finished.
        self.records = sorted(self.records, key=lambda result: result.id)
        counts = Counter(result.verdict for result in self.records)
        self.info.counts = {verdict: counts[verdict] for verdict in VERDICTS}

    @property
    def verdict(self) -> str:
        return self.info.verdict

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.info.verdict]

    @functools.cached_property
    def finding_records(self) -> list[Finding]:
        return gather(self.info, self.records)

    @property
    def results(self) -> pd.DataFrame:
        from reports import tables

        return tables.results_table(self.records)

    @functools.cached_property
    def accuracy(self) -> pd.DataFrame:
        from reports import tables

        return tables.accuracy_table(self.records)

    @property
    def findings(self) -> pd.DataFrame:
        from reports import tables

        return tables.findings_table(self.finding_records)


def load_run(path: str | os.PathLike[str]) -> Run:
    """Read a run folder, finished or not."""
    folder = Path(path)
    folder = folder.parent if folder.name == RUN_FILE else folder
    if not (folder / RUN_FILE).is_file():
        raise UsageError(f"{folder} is not a run folder: it has no {RUN_FILE}")
    content = read_json(folder / RUN_FILE, 2**30)
    check_format(content, folder / RUN_FILE)
    info = validated(RunInfo, content, folder / RUN_FILE)
    written = sum(info.counts.values())
    run = Run(folder, info, _read_results(folder / RESULTS_FILE))
    if len(run.records) < written and info.verdict != "incomplete":
        raise UsageError(
            f"{folder / RESULTS_FILE} is cut short: "
            f"it holds {len(run.records)} of the run's {written} results"
        )
    return run


def _read_results(path: Path) -> list[Result]:
    try:
        # What follows the last newline is a line that a kill or a full disk cut short.
        lines = path.read_bytes().split(b"\n")[:-1]
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    results = {}
    for number, line in enumerate(lines, 1):
        try:
            result = Result.model_validate_json(line)
        except ValidationError as error:
            raise UsageError(f"{path}, line {number}, is damaged: {error.errors()[0]['msg']}") from None
        results[result.id] = result
    return list(results.values())
