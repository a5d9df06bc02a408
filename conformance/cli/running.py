"""The commands that run checks and leave a run folder."""

from __future__ import annotations

import hashlib
import sys
from pathlib import Path
from typing import Any

from cases.errors import UsageError
from conformance.cli.progress import progress_of
from conformance.cli.selection import explain_selection
from conformance.lookup import catalogue_of
from conformance.run import engine, settings
from conformance.run.recorder import Recorder
from conformance.triage import emit
from reports.analysis.findings import finding_json
from reports.analysis.run import Run
from reports.schema.records import Command, Finding
from reports.store.folder import write_atomically


def run(command: Command, written: dict[str, Any]) -> int:
    form, exitfirst = written.pop("emit", None), written.pop("exitfirst", False)
    chosen = settings.read(command, written)
    if form:
        finding, *more = chosen.given["findings"]
        if more or chosen.out:
            raise UsageError("--emit takes one finding and prints the program; send it to a file with >")
        sys.stdout.write(
            emit.ticket_text(finding, chosen.language) if form == "md" else emit.program(finding, form)
        )
        return 0
    if command == "replay" and "backend" not in chosen.given:
        _require_numpy_findings(chosen.given["findings"])
    if command != "judge":
        explain_selection(written.get("op"), catalogue_of(chosen.given.get("operators")))
    recorder = Recorder(*chosen)
    recorder.most_failures = int(exitfirst)
    with progress_of(recorder):
        finished = engine.execute(recorder)
    from reports.content.run_page import Report
    from reports.render import terminal

    if written.get("corpus"):
        _add_to_corpus(finished, Path(written["corpus"]))
    terminal.show(Report(finished).terminal(), chosen.language)
    return recorder.exit_code


def _require_numpy_findings(findings: list[Finding]) -> None:
    """A backend is code, so a file never chooses it. And a plug-in can describe itself as numpy."""
    for finding in findings:
        if finding.backend != "numpy":
            raise UsageError(
                f"{finding.id} came from the backend {finding.backend or finding.environment.backend}, "
                "which need not be the default one; name the backend to test with --backend"
            )


def _add_to_corpus(run: Run, corpus: Path) -> None:
    """A finding is new if its calls are. Nothing in the corpus is ever replaced."""
    known = [finding.calls for finding in run.info.options.findings]
    for finding in run.finding_records:
        if finding.calls not in known and not any("/replay/" in check for check in finding.checks):
            text = finding_json(finding)
            write_atomically(
                corpus / f"{finding.id}-{hashlib.sha256(text.encode()).hexdigest()[:8]}.json", text
            )
