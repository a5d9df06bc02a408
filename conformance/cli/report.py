"""aclnn-conform report"""

from __future__ import annotations

from contextlib import closing
from pathlib import Path

from conformance.cli.stored import load_runs, save_page
from conformance.run.settings import read_language
from reports.content.comparison_page import overview_page
from reports.content.run_page import Report
from reports.render import terminal
from reports.store.folder import RunFolder, unused_folder, write_reports


def run(runs: list[str], out: str | None, waivers: list[str] | None, lang: str | None) -> int:
    """The exit code is that of the reporting, not of the runs."""
    language, loaded = read_language(lang), load_runs(runs, waivers)
    if len(loaded) > 1:
        page, folder = overview_page(loaded), unused_folder(Path(out) if out else None, "overview")
        terminal.show(page, language)
        save_page(page, folder, language)
        return 0
    (only,) = loaded
    if out:
        only.path = unused_folder(Path(out), "report")
        write_reports(only, only.path, language)
    else:
        with closing(RunFolder.reopen(only.path)):
            write_reports(only, only.path, language)
    terminal.show(Report(only).terminal(), language)
    return 0
