"""aclnn-conform signoff"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from cases.errors import UsageError
from cases.messages import join_names
from conformance.cli.stored import load_runs, read_margin, save_page
from conformance.run.settings import read_language
from conformance.triage import emit
from reports.analysis.findings import finding_of
from reports.analysis.run import Run
from reports.analysis.signoff import STANDING, Entry, Signoff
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
    tickets = {ticket_of(entry): text for entry in signoff.entries for text in _ticket(entry, language)}
    for name, text in tickets.items():
        (folder / name).parent.mkdir(exist_ok=True)
        write_atomically(folder / name, text)
    for soc in signoff.socs:
        for each in soc.new.runs:
            write_reports(each.unpacked(), folder / folders_of(soc)[each.path], language)
    write_atomically(folder / "junit.xml", junit.render_signoff(signoff, language))
    terminal.show(signoff_page(signoff, tickets, brief=True), language)
    save_page(signoff_page(signoff, tickets), folder, language)


def _ticket(entry: Entry, language: str) -> Iterator[str]:
    """For a fault that the earlier release is not known to have."""
    socs = [soc for soc, state in entry.states.items() if state in STANDING]
    new = [soc for soc in socs if entry.states[soc] != "known"]
    parts = (part.standing for soc in new for each in soc.new.runs if (part := entry.fault.within(each.info)))
    if finding := next(filter(None, (finding_of(part) for part in parts if part)), None):
        good = {earlier.release for soc in new if (earlier := soc.last_good(entry.fault))}
        history = {
            "SoCs that show it": join_names(soc.soc for soc in socs),
            "last good release": join_names(sorted(good)) or "unknown",
        }
        yield emit.ticket_text(finding, language, history)
