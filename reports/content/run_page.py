"""What the report of one run says."""

from __future__ import annotations

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from cases.abi.dtypes import DTYPES
from cases.abi.products import LINES
from cases.rules.deviations import DEVIATIONS
from reports.analysis import coverage
from reports.analysis.run import Run
from reports.analysis.verdict import fails
from reports.content import accuracy_sections
from reports.content.document import Block, Cell, Code, Facts, Items, Page, Section, Table, Text
from reports.schema.records import RESUMABLE, Finding, Result, Verdict
from reports.text import counted, figure

_WORST_FIRST: tuple[Verdict, ...] = ("fail", "waived", "deviation", "pass", "unspecified", "skipped")
_TERMINAL_FINDINGS = 12


def verdict_cell(run: Run) -> Cell:
    return Cell(run.verdict, run.verdict)


def worst_cell(results: Sequence[Result], without_values: str = "") -> Cell:
    """`without_values` is what to show for an entry point that never computed one."""
    counts = Counter("fail" if fails(result) else result.verdict for result in results)
    worst = next((verdict for verdict in _WORST_FIRST if counts[verdict]), None)
    if worst is None:
        return Cell("")
    if worst not in ("fail", "waived") and (without_values or coverage.computed_nothing(results)):
        skipped = any(result.skipped for result in results)
        return Cell(without_values or ("skipped" if skipped else "not supported"), "skipped")
    if all(result.message in coverage.NOT_PROMISED for result in results):
        return Cell("not supported", "skipped")
    return Cell(f"{worst} {counts[worst]}/{len(results)}" if worst in _WORST_FIRST[:3] else worst, worst)


def facts(run: Run) -> Facts:
    info, environment = run.info, run.info.environment
    line = LINES[environment.line]
    shown = {
        "SoC": environment.soc
        + (f" ({line})" if environment.soc != line else "")
        + ("" if environment.soc_detected else ", assumed"),
        "CANN": environment.cann or "none",
        "backend": environment.backend,
        "against": info.options.against or "",
        "pages": environment.docs + f", SHA-256 {environment.docs_digest}" * bool(environment.docs_digest),
        "profile": info.profile + ", strict" * info.options.strict,
        "level": info.options.level * (info.command in ("certify", "accuracy"))
        + ", exhaustive" * info.options.exhaustive,
        "seed": str(info.seed),
        "overflow mode": environment.overflow_mode,
        "driver": environment.driver or "",
        "checks": ", ".join(f"{count} {verdict}" for verdict, count in info.counts.items() if count)
        or "none",
    }
    return Facts({name: value for name, value in shown.items() if value})


def full(run: Run) -> Page:
    from reports.content import plots

    info = run.info
    blocks: list[Block] = [
        Items(info.why),
        facts(run),
        *_coverage(run),
        *_selfcheck(run),
        *_grid(run),
        *_fuzzed(run),
    ]
    blocks += [
        *_findings(run, run.finding_records),
        *_waivers(run),
        *_differences(run),
        *accuracy_sections.full(run.accuracy),
    ]
    if pictures := list(plots.pictures({"this run": run})):
        blocks.append(Section("Error against input", pictures))
    blocks += [*_statuses(run), *_deviations(run), _environment(run)]
    return Page(f"aclnn-conform {info.command}", verdict_cell(run), blocks)


def summary(run: Run) -> Page:
    """For the terminal."""
    info, findings = run.info, run.finding_records
    blocks: list[Block] = [
        facts(run),
        *_selfcheck(run),
        *accuracy_sections.brief(run.accuracy, info.command != "certify"),
    ]
    seen = Counter(name for result in run.records for name in result.deviations)
    named = [f"{name} ({counted(count, 'check')})" for name, count in sorted(seen.items())]
    blocks += [
        *_fuzzed(run),
        *[Section("Deviations", [Text(", ".join(named))])] * bool(named),
        *_coverage(run),
        *_differences(run),
        *_waivers(run),
        *_findings(run, findings[:_TERMINAL_FINDINGS]),
    ]
    if len(findings) > _TERMINAL_FINDINGS:
        blocks.append(Text(f"\nThe report has {len(findings) - _TERMINAL_FINDINGS} more findings."))
    if info.command == "fuzz":
        calls, elements = (
            sum(getattr(result, name) for result in run.records) for name in ("calls", "elements")
        )
        blocks.append(Text(f"\n{calls:,} calls and {elements:,} inputs were tried."))
    report = run.path / "report.html"
    resumable = len(run.records) < info.planned and info.command in RESUMABLE
    lines = ["; ".join(info.why), *[f"report: {report}"] * report.exists()]
    lines += [f"to finish it: aclnn-conform {info.command} --resume {shlex.quote(str(run.path))}"] * resumable
    return Page("\n".join(lines), verdict_cell(run), blocks)


def _coverage(run: Run) -> Iterator[Section]:
    if run.info.not_covered or run.info.notes:
        yield Section("Not covered", [Items([*run.info.not_covered, *run.info.notes])])


def _fuzzed(run: Run) -> Iterator[Section]:
    rows = [
        [api, dtype, f"{work.calls:,}", f"{work.elements:,}"]
        for api, by_dtype in coverage.fuzz_work(run).items()
        for dtype, work in by_dtype.items()
    ]
    if rows and run.info.command == "fuzz":
        yield Section("Values judged", [Table.of(["entry point", "dtype", "calls", "elements"], rows)])


def _selfcheck(run: Run) -> Iterator[Section]:
    results = [result for result in run.records if result.kind == "selfcheck" and "backend" in result.details]
    if generated := [
        result for result in run.records if result.kind == "selfcheck" and "mutants" in result.details
    ]:
        caught, total = (sum(int(result.details[key]) for result in generated) for key in ("caught", "of"))
        table = Table.of(
            ["", *generated[0].details],
            ([Cell(each.verdict, each.verdict), *each.details.values()] for each in generated),
        )
        missed = Items([result.message for result in generated if result.message])
        yield Section(
            "Generated mutants", [table, missed, Text(f"The suite catches {caught} of {total} mutants.")]
        )
    for title, legal in (
        ("Faulty backends, which must be caught", False),
        ("Legal backends, which must pass", True),
    ):
        if chosen := [result for result in results if ("caught by" not in result.details) == legal]:
            rows = ([Cell(result.verdict, result.verdict), *result.details.values()] for result in chosen)
            verdicts = Counter(result.details.get("vendor's test") for result in chosen)
            passing = sum(result.verdict == "pass" for result in chosen)
            tail = (
                f"{passing} of {len(chosen)} pass."
                if legal
                else (
                    f"The suite catches {passing} of {len(chosen)}; "
                    f"the vendor's test catches {verdicts['catches']}."
                )
            )
            yield Section(title, [Table.of(["", *chosen[0].details], rows), Text(tail)])


def _grid(run: Run) -> Iterator[Section]:
    cells: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in run.records:
        if result.kind != "selfcheck":
            cells[result.api, "statuses" if result.kind == "status" else result.dtype or "any"].append(result)
    columns = [name for name in ("statuses", *DTYPES, "any") if any(key[1] == name for key in cells)]
    lacking = coverage.without_values(run)
    rows = [
        [api, *(worst_cell(cells[api, name], lacking.get(api, "")) for name in columns)]
        for api in dict.fromkeys([*run.info.entry_points, *run.by_api])
        if api in run.by_api and run.info.command != "selfcheck"
    ]
    if rows:
        yield Section("Entry point by input dtype", [Table.of(["", *columns], rows)])


def replay_command(run: Run, finding: Finding) -> str:
    path = run.path / "findings" / f"{finding.id}.json"
    return shlex.join(
        [
            "aclnn-conform",
            "replay",
            str(path),
            "--backend",
            "aclnn" if run.info.options.dump else run.info.options.backend,
        ]
    )


def _findings(run: Run, findings: Sequence[Finding]) -> Iterator[Section]:
    def section(finding: Finding) -> Section:
        unit = "call" if finding.kind in ("status", "crash", "hang") else "element"
        extent = f"It affects {counted(finding.count, unit)} in {counted(len(finding.checks), 'check')}" + (
            f", up to {figure(finding.ulp)} ULP" if finding.ulp else ""
        )
        affected = ", ".join(finding.affected[:8]) + " and more" * (len(finding.affected) > 8)
        blocks: list[Block] = [Text(finding.message), Text(f"{extent}: {affected}.")]
        if not finding.confirmed and not run.info.options.dump:
            blocks.append(Text("It did not show again on a fresh backend, so a replay may pass."))
        blocks.append(Code(replay_command(run, finding)))
        if "\n" in finding.detail:
            blocks.append(Section("What the backend said", [Code(finding.detail)], folded=True))
        detail: list[Block] = [Code(finding.waiver), Items(finding.checks[:200])]
        return Section(
            f"{finding.operator}: {finding.kind}, {finding.cause}",
            [*blocks, Section("What would waive it, and its checks", detail, folded=True)],
        )

    if findings:
        yield Section("Findings", [section(finding) for finding in findings])


def _waivers(run: Run) -> Iterator[Section]:
    rows = []
    for index, waiver in enumerate(run.info.options.waivers):
        covered = [
            failure for result in run.records for failure in result.failures if failure.waiver == index
        ]
        state = (
            Cell("stale: it covered nothing", "deviation")
            if index in run.info.stale_waivers
            else Cell("not tested by this run", "skipped")
        )
        if covered:
            largest = max(failure.ulp or 0 for failure in covered)
            kinds = ", ".join(sorted({failure.kind for failure in covered}))
            state = Cell(
                f"waived {sum(failure.count for failure in covered):,} ({kinds})"
                + f", up to {figure(largest)} ULP" * bool(largest),
                "waived",
            )
        rows.append(
            [index + 1, ", ".join(waiver.api), ", ".join(waiver.dtype) or "any", state, waiver.reason]
        )
    if rows:
        checks = [[result.id, result.message] for result in run.records if result.verdict == "waived"]
        detail = [Section("Waived checks", [Table.of(["check", "failure"], checks)], folded=True)] * bool(
            checks
        )
        yield Section(
            "Waivers", [Table.of(["entry", "entry point", "dtype", "effect", "reason"], rows), *detail]
        )


def _differences(run: Run) -> Iterator[Section]:
    notes = {
        result.api: result.details["other backend"]
        for result in run.records
        if "other backend" in result.details
    }
    if notes:
        yield Section("Where the other backend is the wrong one", [Items(list(notes.values()))])


def _status_cell(result: Result) -> Cell:
    expected = " or ".join(map(str, result.expected))
    observed = "-" if result.status is None else str(result.status)
    return Cell(
        observed if expected in ("", observed) else f"{observed}, expected {expected}", result.verdict
    )


def _statuses(run: Run) -> Iterator[Section]:
    sections = []
    for api in run.info.entry_points:
        results = [
            result
            for result in run.by_api.get(api, ())
            if result.kind == "status" and result.verdict != "skipped"
        ]
        pairs = {(result.dtype, result.out_dtype): result for result in results if result.out_dtype}
        sources, outs = (
            [name for name in DTYPES if any(pair[side] == name for pair in pairs)] for side in (0, 1)
        )
        grid = [
            [source, *(_status_cell(pairs[source, out]) if (source, out) in pairs else "" for out in outs)]
            for source in sources
        ]
        others = [
            [
                result.id.split("/", 2)[2],
                " or ".join(map(str, result.expected)) or "page silent",
                "-" if result.status is None else result.status,
                Cell(result.verdict, result.verdict),
            ]
            for result in results
            if not result.dtype and result.calls == 1
        ]
        if results:
            counts = ", ".join(
                f"{count} {verdict}"
                for verdict, count in Counter(result.verdict for result in results).most_common()
            )
            tables = [
                Table.of(["self \\ out", *outs], grid),
                Table.of(["condition", "expected", "observed", "verdict"], others),
            ]
            sections.append(
                Section(f"{api}: {counts}", [table for table in tables if table.rows], folded=True)
            )
    if sections:
        legend = (
            "report.html shows what stage 1 returned for each dtype pair and error condition, "
            "and the expected status where it differs."
        )
        yield Section("Statuses", [Text(legend), *sections])


def _deviations(run: Run) -> Iterator[Section]:
    rows = []
    checks: dict[str, list[str]] = defaultdict(list)
    for result in run.records:
        for name in result.deviations:
            checks[name].append(result.id)
    for name, ids in sorted(checks.items()):
        known = DEVIATIONS.get(name)
        texts = run.info.deviations.get(name) or ((known.summary, known.evidence) if known else ("", ""))
        rows.append([Cell(name, "deviation"), f"{len(ids)}, such as {ids[0]}", *texts])
    if rows:
        yield Section("Deviations", [Table.of(["deviation", "checks", "what happens", "evidence"], rows)])


def _environment(run: Run) -> Section:
    info, environment = run.info, run.info.environment
    places = Counter(f"{result.host}, card {result.card}" for result in run.records)
    rows = {
        "tester": environment.tester,
        "started": info.started,
        "finished": info.finished or "-",
        **environment.versions,
    }
    rows |= {**environment.symbols, **{place: f"{count} checks" for place, count in sorted(places.items())}}
    return Section(
        "Environment",
        [
            Section(
                "Versions, library files and cards", [Table.of(["what", "value"], rows.items())], folded=True
            )
        ],
    )
