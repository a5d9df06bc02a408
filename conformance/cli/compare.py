"""aclnn-conform compare"""

from __future__ import annotations

from pathlib import Path

from conformance.cli.stored import load_runs, read_margin, save_page
from conformance.run.settings import read_language
from reports.analysis.comparison import compare
from reports.content.comparison_page import comparison_page
from reports.render import terminal
from reports.store.folder import unused_folder


def run(
    old: str, new: str, margin: str | None, out: str | None, waivers: list[str] | None, lang: str | None
) -> int:
    language, (before, after) = read_language(lang), load_runs([old, new], waivers)
    comparison = compare(before, after, read_margin(margin))
    folder = unused_folder(Path(out) if out else None, "compare")
    terminal.show(comparison_page(comparison, brief=True), language)
    save_page(comparison_page(comparison), folder, language)
    return comparison.exit_code
