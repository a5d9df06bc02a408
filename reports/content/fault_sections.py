"""How faults, findings and waivers are shown."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence

from reports.analysis.faults import Fault
from reports.analysis.run import Run
from reports.analysis.suggested_waivers import range_text
from reports.content.document import Block, Cell, Code, Items, Section, Table, Text, verbatim
from reports.schema.records import Finding
from reports.text import counted, figure

_BY_CAUSE = {
    "special-value": "{} gives NaN or Inf where a number belongs, or the reverse",
    "view": "{} is wrong for tensors that are not contiguous",
    "size": "{} is wrong at some sizes",
    "broadcast": "{} is wrong when its inputs are broadcast",
    "alias": "{} is wrong when one tensor is passed twice",
    "unwritten": "{} leaves part of its output unwritten",
    "stray-write": "{} writes outside its output",
    "input-changed": "{} changes its input",
    "workspace-overrun": "{} writes past its workspace",
    "executor-cache": "{} is wrong when the executor cache is on",
    "earlier-call": "{} is wrong after an earlier call",
    "varies": "{} gives different results for the same call",
    "missing-symbol": "{} is missing from the library",
}
_BY_KIND = {
    "status": "{} returns a wrong status ({})",
    "memory": "{} touches memory that is not its own ({})",
    "crash": "{} crashes ({})",
    "hang": "{} does not return ({})",
    "regression": "{} is worse than on the other backend ({})",
}


def sentence(fault: Fault) -> str:
    if fault.kind == "value" and fault.ulp:
        what = f"{fault.operator} is up to {figure(fault.ulp)} ULP off"
    else:
        what = _BY_CAUSE.get(fault.cause) or _BY_KIND.get(fault.kind, "{} gives wrong values ({})")
        what = what.format(fault.operator, fault.cause)
    if fault.dtypes and fault.kind != "status":
        dtypes = ", ".join(fault.dtypes) if len(fault.dtypes) < 5 else counted(len(fault.dtypes), "dtype")
        what += f", in {dtypes}"
    if fault.span:
        low, high = range_text(fault.span).split(":")
        what += f", for inputs of magnitude {low} to {high}"
    return what


def replay_command(run: Run, finding: Finding) -> str:
    options, path = run.info.options, run.path / "findings" / f"{finding.id}.json"
    own = ["--operators", finding.operators_file] * bool(finding.operators_file)
    backend = "aclnn" if options.dump else options.backend
    return shlex.join(["aclnn-conform", "replay", str(path), "--backend", backend, *own])


def findings(run: Run, chosen: Sequence[Finding]) -> Iterator[Section]:
    def section(finding: Finding) -> Section:
        unit = "call" if finding.kind in ("status", "crash", "hang") else "element"
        extent = f"{counted(finding.count, unit)} in {counted(len(finding.checks), 'check')}"
        extent += f", up to {figure(finding.ulp)} ULP" if finding.ulp else ""
        affected = ", ".join(finding.affected[:8]) + " and more" * (len(finding.affected) > 8)
        blocks: list[Block] = [Text(finding.message), Text(f"It affects {extent}: {affected}.")]
        if not finding.confirmed and not run.info.options.dump:
            blocks.append(Text("It did not show again on a fresh backend, so a replay may pass."))
        blocks.append(Code(replay_command(run, finding)))
        if "\n" in finding.detail:
            blocks.append(Section("What the backend said", [Code(finding.detail[-20_000:])], folded=True))
        detail: list[Block] = [Code(finding.waiver), Items.at_most(40, finding.checks)]
        blocks.append(Section("What would waive it, and its checks", detail, folded=True))
        return Section(f"{finding.operator}: {finding.kind}, {finding.cause}", blocks)

    blocks: list[Block] = [section(finding) for finding in chosen]
    if run.info.options.dump and run.info.options.dump.expected:  # a golden file gives no call to replay
        blocks += [Text(failure.message) for fault in run.faults for failure in fault.failures]
    if blocks:
        yield Section("Findings", blocks)


def _effect(run: Run, index: int, regressions: int) -> Cell:
    waiver = run.info.options.waivers[index]
    if covered := run.waived.get(index):
        largest, kinds = (
            max(each.ulp or 0 for each in covered),
            ", ".join(sorted({each.kind for each in covered})),
        )
        text = f"waived {sum(each.count for each in covered):,} ({kinds})"
        return Cell(text + f", up to {figure(largest)} ULP" * bool(largest), "waived")
    if regressions:
        return Cell(f"waived {regressions:,} (regression)", "waived")
    if waiver.has_expired:
        return Cell(f"expired on {waiver.expires}", "fail")
    if index in run.info.stale_waivers:
        return Cell("stale: it covered nothing", "deviation")
    return Cell("not tested by this run", "skipped")


def waiver_rows(run: Run, for_regressions: Sequence[int] = ()) -> list[list[object]]:
    """`for_regressions` has a waiver's index once for each regression that it covers."""
    return [
        [
            index + 1,
            verbatim(", ".join(waiver.api)),
            ", ".join(waiver.dtype) or "any",
            waiver.range or "any",
            waiver.expires or "never",
            _effect(run, index, for_regressions.count(index)),
            verbatim(waiver.reason),
        ]
        for index, waiver in enumerate(run.info.options.waivers)
    ]


WAIVER_HEADERS = ["entry", "entry point", "dtype", "range", "expires", "effect", "reason"]


def waivers(run: Run) -> Iterator[Section]:
    if rows := waiver_rows(run):
        checks = [[result.id, result.message] for result in run.records if result.verdict == "waived"]
        detail = [Section("Waived checks", [Table.of(["check", "failure"], checks[:100])], folded=True)]
        yield Section("Waivers", [Table.of(WAIVER_HEADERS, rows), *detail * bool(checks)])
