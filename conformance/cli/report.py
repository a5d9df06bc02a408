"""aclnn-conform report"""

from __future__ import annotations

from contextlib import closing
from pathlib import Path

from cases.user_files import read_json
from conformance.cli.stored import as_stored, save_page, waived
from conformance.run.settings import read_language
from reports.analysis.run import RUN_FILE, Run
from reports.content.comparison_page import overview_page
from reports.content.run_page import Report
from reports.render import terminal
from reports.store.folder import RunFolder, claimed, write_reports


def run(runs: list[str], out: str | None, waivers: list[str] | None, lang: str | None) -> int:
    """The exit code is that of the reporting, not of the runs."""
    language, stored = read_language(lang), as_stored(runs)
    loaded, path = waived(stored, waivers), Path(out) if out else None
    if len(loaded) > 1:
        page = overview_page(loaded)
        with claimed(path, "overview") as folder:
            terminal.show(page, language)
            save_page(page, folder, language)
        return 0
    (only,) = loaded
    is_as_stored = not waivers and only.records == stored[0].records
    if path or not is_as_stored or not _rewrite_in_place(only, language):
        with claimed(path, "report") as only.path:
            write_reports(only, only.path, language)
    terminal.show(Report(only).terminal(), language)
    return 0


def _rewrite_in_place(run: Run, language: str) -> bool:
    """Only if run.json holds the same verdict, since a run's own reports must agree with it."""
    with closing(RunFolder.reopen(run.path)):
        if read_json(run.path / RUN_FILE, 2**30).get("verdict") != run.verdict:
            return False
        write_reports(run, run.path, language)
        return True
