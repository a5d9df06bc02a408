"""aclnn-conform report"""

from __future__ import annotations

from contextlib import closing
from pathlib import Path

from reports.content import run_page
from reports.content.comparison_page import overview_page
from reports.content.document import Page, Text
from reports.render import html, markdown, terminal
from reports.store.folder import RunFolder, unused_folder, write_atomically, write_reports
from reports.store.loading import load_run


def save_page(page: Page, folder: Path) -> None:
    write_atomically(folder / "report.html", html.render(page))
    write_atomically(folder / "report.md", markdown.render(page))
    terminal.show(Page("", None, [Text(f"report: {folder / 'report.html'}")]))


def run(runs: list[str], out: str | None) -> int:
    """The exit code is that of the reporting, not of the runs."""
    loaded = [load_run(path) for path in runs]
    if len(loaded) > 1:
        page, folder = overview_page(loaded), unused_folder(Path(out) if out else None, "overview")
        terminal.show(page)
        save_page(page, folder)
        return 0
    (only,) = loaded
    if out:
        only.path = unused_folder(Path(out), "report")
        write_reports(only, only.path)
    else:
        with closing(RunFolder.reopen(only.path)):
            write_reports(only, only.path)
    terminal.show(run_page.summary(only))
    return 0
