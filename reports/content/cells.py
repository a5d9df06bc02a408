"""The cells and facts that several pages share."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from cases.abi.products import LINES
from reports.analysis import coverage
from reports.analysis.run import Run
from reports.analysis.verdict import fails
from reports.content.document import Cell, Facts
from reports.schema.records import Environment, Result, Verdict

WORST_FIRST: tuple[Verdict, ...] = ("fail", "waived", "deviation", "pass", "unspecified", "skipped")


def file_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:120]


def page_of(operator: str) -> str:
    return f"operators/{file_name(operator)}.html"


def verdict_cell(run: Run) -> Cell:
    return Cell(run.verdict, run.verdict)


def worst_cell(results: Sequence[Result], without_values: str = "") -> Cell:
    """`without_values` is what to show for an entry point that never computed one."""
    counts = Counter("fail" if fails(result) else result.verdict for result in results)
    worst = next((verdict for verdict in WORST_FIRST if counts[verdict]), None)
    if worst is None:
        return Cell("")
    if worst not in ("fail", "waived") and (without_values or coverage.computed_nothing(results)):
        return Cell(without_values or coverage.why_no_values(results), "skipped")
    if all(map(coverage.is_untested, results)):
        return Cell("not tested", "skipped")
    if all(result.message in coverage.NOT_PROMISED for result in results):
        return Cell("not supported", "skipped")
    return Cell(f"{worst} {counts[worst]}/{len(results)}" if worst in WORST_FIRST[:3] else worst, worst)


def environment_facts(environment: Environment) -> dict[str, str]:
    if not environment.aclnn:
        return {"backend": environment.backend, **environment.versions}
    line = LINES[environment.line]
    soc = environment.soc + f" ({line})" * (environment.soc != line)
    return {
        "SoC": f"{soc}, simulated"
        if environment.simulator
        else soc
        if environment.soc_detected
        else f"{soc}, assumed",
        "CANN": environment.cann or "none",
        "backend": environment.backend,
        "pages": environment.docs + f", SHA-256 {environment.docs_digest}" * bool(environment.docs_digest),
        "overflow mode": environment.overflow_mode,
        "driver": environment.driver or "",
    }


def facts(run: Run) -> Facts:
    info, options = run.info, run.info.options
    is_golden = bool(options.dump and options.dump.expected)
    shown = ({} if is_golden else environment_facts(info.environment)) | {
        "against": options.against or "",
        "profile": info.profile + ", strict" * options.strict,
        "level": options.level * (info.command in ("certify", "accuracy"))
        + ", exhaustive" * options.exhaustive,
        "range": "{:g}:{:g}".format(*options.range) if options.range else "",
        "seed": "" if options.dump else str(info.seed),
        "checks": ", ".join(f"{count} {verdict}" for verdict, count in info.counts.items() if count)
        or "none",
    }
    return Facts({name: value for name, value in shown.items() if value})
