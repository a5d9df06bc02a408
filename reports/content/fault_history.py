"""What a ticket says of a fault's past, which only a sign-off knows."""

from __future__ import annotations

from collections.abc import Sequence

from cases.messages import Name, join, join_names, labelled, msg, phrase
from reports.analysis.evidence import Made
from reports.analysis.signoff import Entry, SocResult
from reports.content.document import Block, Section, Table, table_section, verbatim
from reports.text import figure

_SHOWN_CHECKS = 8


def _outcome(made: Sequence[Made]) -> str:
    run, result = made[-1]
    status = "" if result.status is None else msg("status {status}", status=result.status)
    ulp = run.largest_errors.get(result.id)
    return join(
        [result.verdict, status, "" if ulp is None else msg("up to {ulp} ULP", ulp=figure(ulp))], ", "
    )


def history_of(entry: Entry, soc: SocResult) -> list[Section]:
    """The ticket's example is from `soc`."""
    fault = entry.fault
    socs = [each for each in entry.states if each.is_new(fault)]
    good = {earlier.release for each in socs if (earlier := each.last_good(fault))}
    facts = {
        "SoCs that show it": join_names(each.soc for each, state in entry.states.items() if state != "fixed"),
        "last good release": join_names(sorted(good)) or "unknown",
    }
    blocks: list[Block] = [Table.of(["what", "detail"], facts.items())]
    if old := soc.old:
        checks = sorted(filter(old.made.get, fault.checks), key=lambda id: "/value/" not in id)
        checks = [id for id in checks if any(each.result.failures for each in soc.new.made.get(id, ()))]
        rows = [[verbatim(id), _outcome(old.made[id]), _outcome(soc.new.made[id])] for id in checks]
        headers = [
            "check",
            labelled(phrase("old library"), Name(old.release)),
            labelled(phrase("new library"), Name(soc.new.release)),
        ]
        blocks += table_section("Old against new", headers, rows, _SHOWN_CHECKS)
    used = (
        info.options.waivers[each.waiver] for info, _, each in entry.shown.members if each.waiver is not None
    )
    notes = dict.fromkeys((each.reason, each.approver, each.ticket) for each in used)
    waivers = Table.of(["reason", "approver", "ticket"], (map(verbatim, each) for each in notes))
    sections = [Section("History", blocks)]
    return [*sections, Section("Waivers", [waivers.without_blank_columns()])] if notes else sections
