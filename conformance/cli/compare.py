"""aclnn-conform compare"""

from __future__ import annotations

from pathlib import Path

from conformance.cli.report import save_page
from conformance.run.settings import READERS
from reports.analysis.comparison import DEFAULT_MARGIN, compare
from reports.content.comparison_page import comparison_page
from reports.render import terminal
from reports.store.folder import unused_folder
from reports.store.loading import load_run


def run(old: str, new: str, margin: str | None, out: str | None) -> int:
    comparison = compare(
        load_run(old), load_run(new), DEFAULT_MARGIN if margin is None else READERS["margin"](margin)
    )
    folder = unused_folder(Path(out) if out else None, "compare")
    terminal.show(comparison_page(comparison, brief=True))
    save_page(comparison_page(comparison), folder)
    return comparison.exit_code
