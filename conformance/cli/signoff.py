"""aclnn-conform signoff"""

from __future__ import annotations

from pathlib import Path

from cases.errors import UsageError
from conformance.cli.stored import load_runs, read_margin, save_page
from conformance.run.settings import read_language
from conformance.triage import emit
from reports.analysis.findings import finding_json, finding_of
from reports.analysis.run import Run
from reports.analysis.signoff import Entry, Signoff
from reports.content.fault_history import history_of
from reports.content.signoff_page import folders_of, signoff_page, ticket_of
from reports.render import junit, terminal
from reports.store.folder import claimed, write_atomically, write_reports


def run(
    runs: list[str],
    against: list[str] | None,
    margin: str | None,
    out: str | None,
    waivers: list[str] | None,
    lang: str | None,
) -> int:
    language, loaded = read_language(lang), load_runs([*runs, *(against or ())], waivers)
    new, old = _by_folder(loaded[: len(runs)]), _by_folder(loaded[len(runs) :])
    for each in loaded:
        if each.info.command not in ("certify", "accuracy", "fuzz", "replay"):
            raise UsageError(f"{each.path} is from {each.info.command}; a sign-off takes runs of certify")
    if both := [each for folder, each in new.items() if folder in old]:
        raise UsageError(f"{both[0].path} is named both as a run and after --against")
    signoff = Signoff([*new.values()], [*old.values()], read_margin(margin))
    with claimed(Path(out) if out else None, "signoff") as folder:
        _write(signoff, folder, language)
    return signoff.exit_code


def _by_folder(runs: list[Run]) -> dict[Path, Run]:
    """Two patterns may name one run twice."""
    return {each.path.resolve(): each for each in runs}


def _write(signoff: Signoff, folder: Path, language: str) -> None:
    tickets = [ticket_of(entry) for entry in signoff.entries if _write_ticket(entry, folder, language)]
    for soc in signoff.socs:
        for each in soc.new.runs:
            write_reports(each.unpacked(), folder / folders_of(soc)[each.path], language)
    write_atomically(folder / "junit.xml", junit.render_signoff(signoff, language))
    terminal.show(signoff_page(signoff, tickets, brief=True), language)
    save_page(signoff_page(signoff, tickets), folder, language)


def _write_ticket(entry: Entry, folder: Path, language: str) -> bool:
    """For a fault that the earlier release is not known to have, waived or not."""
    socs = [soc for soc in entry.states if soc.is_new(entry.fault)]
    for soc in sorted(socs, key=lambda soc: entry.states[soc] == "waived"):
        parts = filter(None, (entry.fault.within(each.info) for each in soc.new.runs))
        if found := next(filter(None, (finding_of(part.standing or part) for part in parts)), None):
            finding, path = found.model_copy(update={"id": entry.fault.id}), folder / ticket_of(entry)
            path.parent.mkdir(exist_ok=True)
            write_atomically(path, emit.ticket_text(finding, language, history_of(entry, soc)))
            write_atomically(path.with_suffix(".json"), finding_json(finding))
            return True
    return False
