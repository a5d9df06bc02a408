"""How faults, findings and waivers are shown."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from cases.messages import Name, join, join_names, labelled, msg, plural
from cases.policy.waivers import InForce, Seen, Waiver, bundled_waivers
from reports.analysis.coverage import some_of
from reports.analysis.faults import Fault
from reports.analysis.findings import finding_of
from reports.analysis.run import Run
from reports.analysis.suggested_waivers import range_text
from reports.content.document import Block, Cell, Code, Items, Section, Table, Text, and_more, verbatim
from reports.schema.records import Environment, Finding, as_seen
from reports.text import figure, with_relative

_PRINTED_WAIVERS = 100
_MOST_PRESSING_FIRST = ("fail", "waived", "deviation", "skipped")
_BY_CAUSE = {
    "special-value": "{operator} gives NaN or Inf where a number belongs, or the reverse",
    "view": "{operator} is wrong for tensors that are not contiguous",
    "size": "{operator} is wrong at some sizes",
    "broadcast": "{operator} is wrong when its inputs are broadcast",
    "alias": "{operator} is wrong when one tensor is passed twice",
    "unwritten": "{operator} leaves part of its output unwritten",
    "stray-write": "{operator} writes outside its output",
    "input-changed": "{operator} changes its input",
    "workspace-overrun": "{operator} writes past its workspace",
    "executor-cache": "{operator} is wrong when the executor cache is on",
    "earlier-call": "{operator} is wrong after an earlier call",
    "varies": "{operator} gives different results for the same call",
    "missing-symbol": "{operator} is missing from the library",
}
_WITHOUT_A_CALL = 20  # failures of each fault
_BY_KIND = {
    "status": "{operator} returns a wrong status ({cause})",
    "memory": "{operator} touches memory that is not its own ({cause})",
    "crash": "{operator} crashes ({cause})",
    "hang": "{operator} does not return ({cause})",
    "regression": "{operator} is worse than on the other backend ({cause})",
}
_KINDS = {
    "status": "status, {cause}",
    "value": "value, {cause}",
    "layout": "layout, {cause}",
    "memory": "memory, {cause}",
    "determinism": "determinism, {cause}",
    "regression": "regression, {cause}",
    "crash": "crash, {cause}",
    "hang": "hang, {cause}",
}


def sentence(fault: Fault) -> str:
    if fault.kind == "value" and fault.ulp:
        what = msg("{operator} is up to {ulp} ULP off", operator=fault.operator, ulp=figure(fault.ulp))
        what = with_relative(what, fault.ulp, fault.relative)
    elif fault.cause in _BY_CAUSE:
        what = msg(_BY_CAUSE[fault.cause], operator=fault.operator)
    else:
        template = _BY_KIND.get(fault.kind, "{operator} gives wrong values ({cause})")
        what = msg(template, operator=fault.operator, cause=fault.cause)
    if fault.kind != "status" and len(fault.dtypes) >= 5:
        what = msg("{text}, in {count} dtypes", text=what, count=len(fault.dtypes))
    elif fault.kind != "status" and fault.dtypes:
        what = msg("{text}, in {dtypes}", text=what, dtypes=join_names(fault.dtypes))
    if fault.span:
        low, high = range_text(fault.span).split(":")
        what = msg("{text}, for inputs of magnitude {low} to {high}", text=what, low=low, high=high)
    return what


def kind_and_cause(kind: str, cause: str) -> str:
    return msg(_KINDS[kind], cause=cause)


def _up_to(text: str, ulp: float | None, relative: float | None) -> str:
    return (
        with_relative(msg("{text}, up to {ulp} ULP", text=text, ulp=figure(ulp)), ulp, relative)
        if ulp
        else text
    )


def replay_command(finding: Finding, folder: Path) -> str:
    own = ["--operators", finding.operators_file] if finding.operators_file else []
    path = folder / f"{finding.id}.json"
    return shlex.join(["aclnn-conform", "replay", str(path), "--backend", finding.backend or "aclnn", *own])


def findings(run: Run, faults: Sequence[Fault], folder: Path = Path()) -> Iterator[Section]:
    """`folder` leads to the run's folder. A page names no other path, since it may be sent elsewhere."""

    def described(finding: Finding) -> list[Block]:
        if finding.kind in ("status", "crash", "hang"):
            wrong = plural("{n} call(s)", finding.count)
        else:
            wrong = plural("{n} element(s)", finding.count)
        extent = _up_to(
            plural("{wrong} in {n} check(s)", len(finding.checks), wrong=wrong), finding.ulp, finding.relative
        )
        affects = msg("It affects {extent}: {names}.", extent=extent, names=some_of(finding.affected, 8))
        blocks: list[Block] = [Text(finding.message), Text(affects)]
        if not finding.confirmed and not run.info.options.dump:
            blocks.append(Text("It was not shown again on a fresh backend, so a replay may pass."))
        blocks.append(Code(replay_command(finding, folder / "findings")))
        if "\n" in finding.detail:
            blocks.append(Section("What the backend said", [Code(finding.detail[-20_000:])], folded=True))
        detail: list[Block] = [Code(finding.waiver), Items.at_most(40, finding.checks)]
        blocks.append(Section("What would waive it, and its checks", detail, folded=True))
        return blocks

    sections = []
    for fault in faults:
        finding = finding_of(fault)
        # Neither a golden file nor a mean over many calls gives a call to replay.
        alone = [Text(failure.message) for failure in fault.failures[:_WITHOUT_A_CALL]]
        title = labelled(fault.operator, kind_and_cause(fault.kind, fault.cause))
        sections.append(Section(title, described(finding) if finding else alone))
    if sections:
        where = [] if folder.parts else [Text("Run the commands in the folder that holds the summary.")]
        yield Section("Findings", [*where, *sections])


def _value_of(field: str, seen: Seen, environment: Environment) -> str:
    """What a waiver's field would have to admit."""
    values = {
        "soc": environment.soc,
        "cann": environment.cann,
        "checks": seen.check,
        "dtype": seen.dtype,
        "kind": seen.kind,
        "cause": seen.cause,
        "max_ulp": seen.ulp and figure(seen.ulp),
        "range": seen.span and range_text(seen.span),
        "other_ranges": ", ".join(f"{name} {range_text(span)}" for name, span in seen.other_spans.items()),
    }
    return Name(values[field]) if values[field] else "none"


def _misses(run: Run) -> dict[int, str]:
    """For each waiver that covered nothing while a failure of its entry points stands: which fields miss."""
    waivers, environment = run.info.options.waivers, run.info.environment
    idle = InForce((k, each) for k, each in enumerate(waivers) if k not in run.waived)
    standing = (as_seen(each.failure, each.result.id) for fault in run.faults for each in fault.members)
    found = {}
    for index, (seen, fields) in idle.nearest(standing if idle else ()).items():
        fields = [*waivers[index].misses(environment.soc, environment.line, environment.cann), *fields]
        values = join(labelled(field, _value_of(field, seen, environment)) for field in fields)
        found[index] = msg("it matches nothing, since the nearest failure has {values}", values=values)
    return found


def _effect(run: Run, index: int, regressions: int, miss: str) -> Cell:
    waiver = run.info.options.waivers[index]
    if covered := run.waived.get(index):
        kinds = join_names(sorted({each.kind for each in covered}))
        text = msg("waived {count:,} ({kinds})", count=sum(each.count for each in covered), kinds=kinds)
        worst = max(covered, key=lambda each: each.ulp or 0)
        return Cell(_up_to(text, worst.ulp, worst.relative), "waived")
    if regressions:
        return Cell(msg("waived {count:,} ({kinds})", count=regressions, kinds="regression"), "waived")
    if waiver.has_expired:
        return Cell(msg("expired on {expires}", expires=waiver.expires), "fail")
    if miss:
        return Cell(miss, "deviation")
    if index in run.info.stale_waivers:
        return Cell("stale: no failure is left for it to cover", "deviation")
    return Cell("not tested by this run", "skipped")


def waiver_rows(run: Run, for_regressions: Sequence[int] = ()) -> list[list[object]]:
    """`for_regressions` has a waiver's index once for each regression that it covers."""
    misses = _misses(run)
    return [
        [
            index + 1,
            verbatim(", ".join(waiver.api)),
            join_names(waiver.dtype) or "any",
            waiver.range or "any",
            waiver.expires or "never",
            _effect(run, index, for_regressions.count(index), misses.get(index, "")),
            *map(verbatim, (waiver.reason, waiver.approver, waiver.ticket)),
        ]
        for index, waiver in enumerate(run.info.options.waivers)
    ]


WAIVER_HEADERS = [
    "entry",
    "entry point",
    "dtype",
    "range",
    "expires",
    "effect",
    "reason",
    "approver",
    "ticket",
]


def is_worth_a_row(waiver: Waiver, row: Sequence[Cell]) -> bool:
    """Most bundled entries are about other chips or operators, and no user can remove a stale one."""
    is_bundled = any(each.reason == waiver.reason and each == waiver for each in bundled_waivers())
    return row[WAIVER_HEADERS.index("effect")].tone == "waived" or not is_bundled


def cut_short(table: Table) -> list[Block]:
    """A table of waivers for the terminal. Of a long one, the rows that ask for action come first."""
    if len(table.rows) <= _PRINTED_WAIVERS:
        return [table]
    effect = table.headers.index("effect")
    rows = sorted(table.rows, key=lambda row: _MOST_PRESSING_FIRST.index(row[effect].tone))
    return [Table(table.headers, rows[:_PRINTED_WAIVERS]), *and_more(len(rows), _PRINTED_WAIVERS)]


def waivers(run: Run, brief: bool = False) -> Iterator[Section]:
    every = zip(run.info.options.waivers, Table.of([], waiver_rows(run)).rows, strict=True)
    if rows := [row for waiver, row in every if is_worth_a_row(waiver, row)]:
        checks = [[result.id, result.message] for result in run.records if result.verdict == "waived"]
        table = Table(WAIVER_HEADERS, rows).without_blank_columns()
        blocks: list[Block] = cut_short(table) if brief else [table]
        if checks:
            blocks.append(
                Section("Waived checks", [Table.of(["check", "failure"], checks[:100])], folded=True)
            )
        yield Section("Waivers", blocks)
