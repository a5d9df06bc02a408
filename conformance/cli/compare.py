"""aclnn-conform compare"""

from __future__ import annotations

from pathlib import Path

from cases.errors import UsageError
from conformance.cli.stored import load_runs, read_margin, save_page
from conformance.run.settings import read_language
from reports.analysis.comparison import compare, obstacle
from reports.analysis.faults import located
from reports.analysis.waiving import held_to, largest_errors
from reports.content.comparison_page import comparison_page, comparison_summary
from reports.render import markdown, terminal
from reports.store.folder import claimed, write_atomically


def run(
    old: str, new: str, margin: str | None, out: str | None, waivers: list[str] | None, lang: str | None
) -> int:
    language, (before, after) = read_language(lang), load_runs([old, new], waivers)
    if reason := obstacle(before, after):
        raise UsageError(f"the runs are not comparable: {reason}")
    after = held_to(after, largest_errors(located(before.info, before.records)))
    comparison = compare(before, after, read_margin(margin))
    with claimed(Path(out) if out else None, "compare") as folder:
        brief = comparison_page(comparison, brief=True)
        write_atomically(
            folder / "summary.md", markdown.render(comparison_summary(brief).in_language(language))
        )
        terminal.show(brief, language)
        save_page(comparison_page(comparison), folder, language)
    return comparison.exit_code
