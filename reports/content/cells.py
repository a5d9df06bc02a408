"""The cells and facts that several pages share."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from cases.abi.products import DOCS, LINES
from cases.messages import Name, join, msg, phrase, with_aside
from reports.analysis import coverage
from reports.analysis.faults import faults_of, located
from reports.analysis.run import Run
from reports.analysis.verdict import fails
from reports.content.document import Cell, Facts
from reports.schema.records import Environment, Result, Verdict

WORST_FIRST: tuple[Verdict, ...] = ("fail", "waived", "deviation", "pass", "unspecified", "skipped")
_COUNTED = {
    "pass": "{count} pass",
    "fail": "{count} fail",
    "deviation": "{count} deviation",
    "unspecified": "{count} unspecified",
    "waived": "{count} waived",
    "skipped": "{count} skipped",
}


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
    if worst not in WORST_FIRST[:3]:
        return Cell(worst, worst)
    text = msg("{verdict} {count}/{total}", verdict=phrase(worst), count=counts[worst], total=len(results))
    return Cell(text, worst)


def cells_by_kind(run: Run) -> dict[str, dict[str, list[Result]]]:
    """By entry point and kind. A failed check counts under its fault's kind, and not under its own."""
    kinds: dict[str, set[str]] = defaultdict(set)
    for fault in faults_of(located(run.info, run.records)):
        kind = "cache" if fault.cause == "executor-cache" else fault.kind
        for _, result, failure in fault.members:
            if failure.waiver is None or not fails(result):
                kinds[result.id].add(kind)
    table: dict[str, dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
    of_values = {(each.api, name) for each in run.records if each.kind == "value" for name in each.deviations}
    for result in run.records:
        is_an_echo = result.kind != "value" and all(
            (result.api, each) in of_values for each in result.deviations
        )
        if result.verdict == "deviation" and is_an_echo and not result.failures:
            result = result.model_copy(update={"verdict": "pass"})
        for kind in kinds.get(result.id, [result.kind]):
            table[result.api][kind].append(result)
    return table


def tally_of(counts: Iterable[tuple[str, int]]) -> str:
    """How many checks have each verdict."""
    return join((msg(_COUNTED[verdict], count=count) for verdict, count in counts if count), ", ")


def such_as(ids: Sequence[str]) -> str:
    return msg("{count}, such as {check}", count=len(ids), check=ids[0])


def environment_facts(environment: Environment) -> dict[str, str]:
    backend = environment.backend if " " in environment.backend else Name(environment.backend)
    if not environment.aclnn:
        return {"backend": backend, **environment.versions}
    soc = phrase(environment.soc)
    pages = phrase("the five undated pages") if environment.docs == DOCS[0] else environment.docs
    if soc != LINES[environment.line]:
        soc = with_aside(environment.soc, phrase(LINES[environment.line]))
    if environment.simulator:
        soc = msg("{soc}, simulated", soc=soc)
    elif not environment.soc_detected:
        soc = msg("{soc}, assumed", soc=soc)
    if environment.docs_digest:
        pages = msg("{docs}, SHA-256 {digest}", docs=pages, digest=environment.docs_digest)
    return {
        "SoC": soc,
        "CANN": environment.cann or "none",
        "backend": backend,
        "vendor's pages": pages,
        "overflow mode": environment.overflow_mode,
        "driver": environment.driver or "",
    }


def facts(run: Run) -> Facts:
    info, options = run.info, run.info.options
    is_golden = bool(options.dump and options.dump.expected)
    level = options.level if info.command in ("certify", "accuracy") else ""
    shown = ({} if is_golden else environment_facts(info.environment)) | {
        "against": Name(options.against or ""),
        "accuracy limits": msg("{profile}, strict", profile=info.profile)
        if options.strict
        else Name(info.profile),
        "level": msg("{level}, exhaustive", level=level) if options.exhaustive else level,
        "range": "{:g}:{:g}".format(*options.range) if options.range else "",
        "random seed": "" if options.dump else str(info.seed),
        "checks": tally_of(info.counts.items()) or "none",
    }
    return Facts({name: value for name, value in shown.items() if value})
