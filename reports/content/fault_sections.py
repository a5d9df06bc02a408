"""How faults, findings and waivers are shown."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence

from cases.messages import join_names, labelled, msg, plural
from cases.policy.waivers import Waiver, bundled_waivers
from reports.analysis.coverage import some_of
from reports.analysis.faults import Fault
from reports.analysis.run import Run
from reports.analysis.suggested_waivers import range_text
from reports.content.document import Block, Cell, Code, Items, Section, Table, Text, and_more, verbatim
from reports.schema.records import Finding
from reports.text import figure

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
_WITHOUT_A_CALL = 20  # faults on one page, and failures of each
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


def _up_to(text: str, ulp: float | None) -> str:
    return msg("{text}, up to {ulp} ULP", text=text, ulp=figure(ulp)) if ulp else text


def replay_command(run: Run, finding: Finding) -> str:
    options, path = run.info.options, run.path / "findings" / f"{finding.id}.json"
    own = ["--operators", finding.operators_file] if finding.operators_file else []
    backend = "aclnn" if options.dump else options.backend
    return shlex.join(["aclnn-conform", "replay", str(path), "--backend", backend, *own])


def findings(run: Run, chosen: Sequence[Finding], operator: str = "") -> Iterator[Section]:
    def section(finding: Finding) -> Section:
        if finding.kind in ("status", "crash", "hang"):
            wrong = plural("{n} call(s)", finding.count)
        else:
            wrong = plural("{n} element(s)", finding.count)
        extent = _up_to(plural("{wrong} in {n} check(s)", len(finding.checks), wrong=wrong), finding.ulp)
        affects = msg("It affects {extent}: {names}.", extent=extent, names=some_of(finding.affected, 8))
        blocks: list[Block] = [Text(finding.message), Text(affects)]
        if not finding.confirmed and not run.info.options.dump:
            blocks.append(Text("It was not shown again on a fresh backend, so a replay may pass."))
        blocks.append(Code(replay_command(run, finding)))
        if "\n" in finding.detail:
            blocks.append(Section("What the backend said", [Code(finding.detail[-20_000:])], folded=True))
        detail: list[Block] = [Code(finding.waiver), Items.at_most(40, finding.checks)]
        blocks.append(Section("What would waive it, and its checks", detail, folded=True))
        return Section(labelled(finding.operator, kind_and_cause(finding.kind, finding.cause)), blocks)

    blocks: list[Block] = [section(finding) for finding in chosen]
    # Neither a golden file nor a mean over many calls gives a call to replay.
    alone = [each for each in run.faults if not any(failure.reproducer for failure in each.failures)]
    for fault in [each for each in alone if operator in ("", each.operator)][:_WITHOUT_A_CALL]:
        title = labelled(fault.operator, kind_and_cause(fault.kind, fault.cause))
        blocks.append(Section(title, [Text(failure.message) for failure in fault.failures[:_WITHOUT_A_CALL]]))
    if blocks:
        yield Section("Findings", blocks)


def _effect(run: Run, index: int, regressions: int) -> Cell:
    waiver = run.info.options.waivers[index]
    if covered := run.waived.get(index):
        kinds = join_names(sorted({each.kind for each in covered}))
        text = msg("waived {count:,} ({kinds})", count=sum(each.count for each in covered), kinds=kinds)
        return Cell(_up_to(text, max(each.ulp or 0 for each in covered)), "waived")
    if regressions:
        return Cell(msg("waived {count:,} ({kinds})", count=regressions, kinds="regression"), "waived")
    if waiver.has_expired:
        return Cell(msg("expired on {expires}", expires=waiver.expires), "fail")
    if index in run.info.stale_waivers:
        return Cell("stale: it covered nothing", "deviation")
    return Cell("not tested by this run", "skipped")


def waiver_rows(run: Run, for_regressions: Sequence[int] = ()) -> list[list[object]]:
    """`for_regressions` has a waiver's index once for each regression that it covers."""
    return [
        [
            index + 1,
            verbatim(", ".join(waiver.api)),
            join_names(waiver.dtype) or "any",
            waiver.range or "any",
            waiver.expires or "never",
            _effect(run, index, for_regressions.count(index)),
            verbatim(waiver.reason),
        ]
        for index, waiver in enumerate(run.info.options.waivers)
    ]


WAIVER_HEADERS = ["entry", "entry point", "dtype", "range", "expires", "effect", "reason"]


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
        table = Table(WAIVER_HEADERS, rows)
        blocks: list[Block] = cut_short(table) if brief else [table]
        if checks:
            blocks.append(
                Section("Waived checks", [Table.of(["check", "failure"], checks[:100])], folded=True)
            )
        yield Section("Waivers", blocks)
