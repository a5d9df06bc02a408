"""Decides a run's verdict, and says what the run did not cover."""

from __future__ import annotations

from collections import Counter

from cases.operators import OPERATOR_OF, OPERATORS
from cases.products import docs_for_release
from reports.records import Result, RunInfo
from reports.run import Run
from reports.text import counted

NOT_ON_THIS_LINE = "the page says that this product line does not support the operator"


def fails(result: Result) -> bool:
    return result.verdict == "fail" or any(failure.waiver is None for failure in result.failures)


def conclude(run: Run, missing: int, stopped: str = "", deselected: bool = False) -> None:
    """Fill in the verdict. `missing` planned checks have no result, for the reason in `stopped`."""
    info = run.info
    failing = sum(map(fails, run.records))
    failures = [f"{failing} of {len(run.records)} checks failed"] if failing else []
    if run.finding_records:
        failures[0] += f", with {counted(len(run.finding_records), 'distinct finding')}"
    if info.options.strict and any(result.deviations for result in run.records):
        failures += ["--strict makes deviations fail"] if failing else []
    info.not_covered = not_covered(run)
    if missing:
        info.verdict = "incomplete"
        info.why = [
            f"{missing} of {info.planned} checks did not run" + (f": {stopped}" if stopped else ""),
            *failures,
        ]
        return
    info.stale_waivers = _stale_waivers(run)
    if failing:
        info.verdict, info.why = "failed", failures
    elif not any(result.verdict in ("pass", "deviation", "waived", "unspecified") for result in run.records):
        info.verdict, info.why = "incomplete", ["every check was skipped, so nothing was tested"]
    elif obstacles := _obstacles_to_a_certificate(run, deselected):
        info.verdict, info.why = (
            "passed",
            ["no check failed", f"it is no certificate, because {', and '.join(obstacles)}"],
        )
    else:
        info.verdict, info.why = (
            "certified",
            [f"every promised check of the {info.options.level} level ran, and none failed"],
        )


def _obstacles_to_a_certificate(run: Run, deselected: bool) -> list[str]:
    options, environment = run.info.options, run.info.environment
    if options.command != "certify":
        return ["only certify gives one"]
    if options.cases:
        return ["case files ran in place of the suite's own cases"]
    is_aclnn = options.backend.partition(":")[0] == "aclnn"
    detected = (
        environment.soc_detected
        and environment.cann
        and environment.docs == docs_for_release(environment.cann)
    )
    skipped = [
        result for result in run.records if result.verdict == "skipped" and result.message != NOT_ON_THIS_LINE
    ]
    conditions = {
        f"the backend is {environment.backend}, not aclnn": not is_aclnn,
        "the smoke level is only a sample": options.level == "smoke",
        "the checks were filtered": deselected or bool(_not_selected(run)),
        "the SoC or the pages are not those detected": is_aclnn
        and (not detected or "cann=" in options.backend),
        f"profile {options.profile.name} is looser than default": options.profile.looser_than_default,
        "some failures were waived": run.info.counts["waived"] > 0,
        "some promised checks were skipped": bool(skipped),
    }
    return [text for text, holds in conditions.items() if holds]


def not_covered(run: Run) -> list[str]:
    gaps: Counter[tuple[str, str]] = Counter()
    for result in run.records:
        operator = OPERATOR_OF[result.api].name if result.api in OPERATOR_OF else result.api
        if result.verdict == "skipped":
            gaps[result.message, operator] += 1
        elif result.verdict == "unspecified" and result.kind in ("value", "sweep", "case"):
            gaps["calls were refused where the page is silent, or have no single right value", operator] += 1
        elif result.kind == "case" and result.verdict == "pass" and result.status:
            gaps["cases break a rule of the page, so only their refusal was tested", operator] += 1
    lines = []
    for reason in sorted({reason for reason, _ in gaps}):
        operators = sorted(operator for text, operator in gaps if text == reason)
        checks = counted(sum(gaps[reason, name] for name in operators), "check")
        lines.append(f"{', '.join(operators)}: {reason} ({checks})")
    lines += [*_not_selected(run), *_dtypes_without_values(run)]
    for file in run.info.options.cases:
        if file.left_out:
            names = ", ".join(sorted(file.left_out)[:10]) + " and more" * (len(file.left_out) > 10)
            count = counted(sum(file.left_out.values()), "case")
            lines.append(f"{file.name}: skipped {count} for other operators ({names})")
    unmet = (
        limit for limit in run.info.environment.cannot_express if not any(limit in line for line in lines)
    )
    return lines + [f"the backend cannot express {limit}" for limit in unmet]


def _not_selected(run: Run) -> list[str]:
    options = run.info.options
    if options.command != "certify":
        return []
    others = [name for name, operator in OPERATORS.items() if operator.by_default and name not in options.op]
    return [
        *[f"{', '.join(others)}: not selected"] * bool(options.op and others),
        *[f"input dtypes other than {', '.join(options.dtype)}: not selected"] * bool(options.dtype),
    ]


def _dtypes_without_values(run: Run) -> list[str]:
    """A dtype that was asked for by name must not look tested when only its refusal was."""
    options, target = run.info.options, run.info.environment.target
    tested = {OPERATOR_OF[result.api].name for result in run.records if result.api in OPERATOR_OF}
    lines = []
    for dtype in options.dtype:
        without = [
            name
            for name, operator in OPERATORS.items()
            if name in tested
            and operator.support(target.line, target.docs) != "no"
            and all(source != dtype for source, _ in operator.pairs(operator.signatures[0], target))
        ]
        if without:
            lines.append(
                f"{', '.join(without)}: the page promises no results for {dtype} on this product line"
            )
    return lines


def _stale_waivers(run: Run) -> list[int]:
    """Waivers that were put to the test on this SoC and release, and that covered nothing."""
    info: RunInfo = run.info
    environment = info.environment
    used = {failure.waiver for result in run.records for failure in result.failures}
    tested = {(result.api, result.dtype) for result in run.records if result.verdict != "skipped"}
    return [
        index
        for index, waiver in enumerate(info.options.waivers)
        if index not in used
        and waiver.applies_to(environment.soc, environment.line, environment.cann)
        and any(waiver.concerns(*pair) for pair in tested)
    ]
