"""Reads a run folder. Its verdict is worked out again from the results, whatever run.json says."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from pathlib import Path

from cases.errors import UsageError
from cases.messages import msg, phrase
from cases.user_files import read_json, validated
from reports.analysis.findings import check_format
from reports.analysis.gaps import not_covered
from reports.analysis.run import RESULTS_FILE, RUN_FILE, Run
from reports.analysis.verdict import conclude, fails
from reports.schema import format_1
from reports.schema.hiding import without_secrets
from reports.schema.records import Result, RunInfo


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
    results = [without_secrets(result, info.options) for result in _read_results(folder / RESULTS_FILE)]
    info = without_secrets(info, info.options)
    run = Run(folder, info, results)
    if len(run.records) < written and info.verdict != "incomplete":
        raise UsageError(
            f"{folder / RESULTS_FILE} is cut short: "
            f"it holds {len(run.records)} of the run's {written} results"
        )
    if info.format == 1:
        format_1.upgrade(info, run.records)
    _check_verdict(run)
    return run


def load_all(paths: Sequence[str]) -> list[Run]:
    """Of more than two runs, each is packed before the next is read."""
    shared: dict[str, list[Result]] = {}
    return [load_run(path).packed(shared) if len(paths) > 2 else load_run(path) for path in paths]


def _read_results(path: Path) -> list[Result]:
    try:
        # What follows the last newline is a line that a kill or a full disk cut short.
        lines = path.read_bytes().split(b"\n")[:-1]
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    results: dict[str, Result] = {}
    for number, line in enumerate(lines, 1):
        where = f"{path}, line {number}, is damaged"
        try:
            result = validated(Result, json.loads(line), where)
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{where}: {error}") from None
        if result.id not in results or not fails(results[result.id]):
            results[result.id] = result
    return list(results.values())


def _check_verdict(run: Run) -> None:
    info = run.info
    if not info.finished:  # a killed run had no time to say so
        info.verdict, info.not_covered = "incomplete", not_covered(run)
        info.why = [
            msg(
                "the run did not finish: {count} of {planned} checks have a result",
                count=len(run.records),
                planned=info.planned,
            )
        ]
    elif info.verdict != "incomplete":
        derived = Run(run.path, info.model_copy(), run.records)
        # The results cannot show that pytest deselected checks, so they never raise a pass to a certificate.
        conclude(derived, max(info.planned - len(run.records), 0), deselected=info.verdict != "certified")
        if derived.verdict != info.verdict:
            derived.info.why.append(
                msg(
                    "run.json says {verdict}, which its results do not bear out", verdict=phrase(info.verdict)
                )
            )
            run.info = derived.info
