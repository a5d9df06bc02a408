"""What the commands that read stored runs share."""

from __future__ import annotations

import gc
from collections.abc import Sequence
from pathlib import Path

from cases.messages import msg
from cases.operators.registry import Catalogue
from cases.policy.reading import load_waivers
from conformance.run.settings import READERS
from reports.analysis.comparison import DEFAULT_MARGIN
from reports.analysis.run import Run
from reports.analysis.waiving import with_waivers
from reports.content.document import Page, Text
from reports.render import terminal
from reports.store.folder import write_page
from reports.store.loading import load_all


def as_stored(paths: Sequence[str]) -> list[Run]:
    gc.set_threshold(100_000)  # or half the time would go to searching the records for garbage
    return load_all(paths)


def load_runs(paths: Sequence[str], waiver_files: Sequence[str] | None) -> list[Run]:
    return waived(as_stored(paths), waiver_files)


def waived(runs: Sequence[Run], waiver_files: Sequence[str] | None) -> list[Run]:
    """With the waivers applied, and without those of their own that have expired since."""
    apis = {api for run in runs for api in run.by_api}
    waivers = [each for file in waiver_files or () for each in load_waivers(Path(file), Catalogue(), apis)]
    return [with_waivers(run, waivers) for run in runs]


def read_margin(text: str | None) -> float:
    return DEFAULT_MARGIN if text is None else float(READERS["margin"](text))


def save_page(page: Page, folder: Path, language: str) -> None:
    write_page(page, folder, language)
    terminal.show(Page("", None, [Text(msg("report: {path}", path=folder / "report.html"))]), language)
