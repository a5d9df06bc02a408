"""Decides a run's verdict from its results."""

from __future__ import annotations

from cases.abi.products import docs_for_release, is_newer_than_the_pages, release_number
from cases.checks.kinds import SUITE_KINDS
from cases.messages import join, join_names, labelled, msg, phrase, plural
from reports.analysis import coverage
from reports.analysis.gaps import not_covered
from reports.analysis.model import Model
from reports.analysis.run import Run
from reports.analysis.unjudged import unanswered, with_first_reason
from reports.schema.records import Result

_NAMED_OPERATORS = 12


def fails(result: Result) -> bool:
    return result.verdict == "fail" or any(failure.waiver is None for failure in result.failures)


def conclude(run: Run, missing: int, stopped: str = "", deselected: bool = False) -> None:
    """Fill in the verdict. `missing` planned checks have no result, for the reason in `stopped`."""
    info = run.info
    failing = sum(map(fails, run.records))
    failures: list[str] = []
    if failing:
        failures.append(msg("{failing} of {total} checks failed", failing=failing, total=len(run.records)))
    if run.faults:
        failures[0] = plural("{text}, with {n} distinct finding(s)", len(run.faults), text=failures[0])
    if failing and info.options.strict and any(result.deviations for result in run.records):
        failures.append("--strict makes deviations fail")
    info.not_covered = not_covered(run)
    if missing:
        info.verdict = "incomplete"
        lack = msg("{missing} of {planned} checks did not run", missing=missing, planned=info.planned)
        info.why = [labelled(lack, stopped) if stopped else lack, *failures]
        return
    info.stale_waivers = _stale_waivers(run)
    model = Model(run)
    gaps = [*model.gaps()] or unanswered(run)
    if failing:
        info.verdict, info.why = "failed", [*failures, *gaps]
    elif gaps:
        info.verdict, info.why = "incomplete", gaps
    elif doubt := _lack_of_evidence(run):
        info.verdict, info.why = "incomplete", [doubt]
    elif obstacles := _obstacles_to_a_certificate(run, deselected):
        because = msg("it is no certificate, because {reasons}", reasons=join(obstacles, ", and "))
        waived = plural("it rests on waivers, which accept {n} failed check(s)", info.counts["waived"])
        info.verdict, info.why = "passed", [waived if info.counts["waived"] else "no check failed", because]
    else:
        ran = msg("every promised check of the {level} level ran, and none failed", level=info.options.level)
        info.verdict, info.why = "certified", [ran, _scope(run)]
    info.why[:0] = model.headline()
    if info.options.dump and info.options.dump.expected:
        info.why.append("no oracle was used")
    if info.environment.simulator and info.verdict != "passed":
        info.why.append("the card was simulated")
    if off := coverage.case_counts(run).turned_off:
        info.why.append(plural("the files turn off {n} case(s) for this SoC", off))


def _scope(run: Run) -> str:
    info = run.info
    judged = {result.api for result in run.records if result.judged}
    names = {info.operator_of(api) for api in judged}
    others = {info.operator_of(api) for api in run.by_api} - names
    if len(names) <= _NAMED_OPERATORS:
        text = msg("it covers {scope}: {names}", scope=phrase(info.scope), names=join_names(sorted(names)))
    else:
        text = plural("it covers {scope}: {n} entry point(s)", len(judged), scope=phrase(info.scope))
    if others:
        text = msg("{text} (not supported: {names})", text=text, names=join_names(sorted(others)))
    if digest := info.environment.docs_digest:
        text = msg("{text}, by the pages file with SHA-256 {digest}", text=text, digest=digest)
    return text


def _lack_of_evidence(run: Run) -> str:
    """Why a run in which nothing failed has still shown nothing; empty if it has."""
    records, options = run.records, run.info.options
    if all(result.verdict == "skipped" for result in records):
        return with_first_reason("every check was skipped, so nothing was tested", records)
    if options.command == "replay":
        untested = [
            each for each in records if each.verdict == "skipped" or coverage.computed_nothing([each])
        ]
        untested = [result for result in untested if result.verdict != "waived"]
        lack = plural("the values of {n} finding(s) could not be judged", len(untested))
        return with_first_reason(lack, untested) if untested else ""
    is_about_values = options.command in ("accuracy", "fuzz", "judge") or any(
        each.promised for each in records
    )
    if is_about_values and not any(result.judged for result in records):
        return with_first_reason("no value was judged", records)
    if all(result.verdict in ("skipped", "unspecified") and not result.judged for result in records):
        return with_first_reason("the pages promise nothing for any call that ran", records)
    if options.command == "certify" and not any(result.judged for result in records):
        return "only refusals were checked, so the selection is not supported or no call was valid"
    if options.against and not any(result.compared for result in records):
        return with_first_reason("no value was compared with the other backend's", records)
    return ""


def _obstacles_to_a_certificate(run: Run, deselected: bool) -> list[str]:
    options, environment = run.info.options, run.info.environment
    if options.command != "certify":
        reasons = ["only certify gives one"]
        return [*reasons, "the card was simulated"] if environment.simulator else reasons
    if not environment.aclnn:
        return [msg("the backend is {backend}, not aclnn", backend=environment.backend)]
    if options.cases:
        return ["case files ran in place of the suite's own cases"]
    is_aclnn = options.backend.partition(":")[0] == "aclnn"
    if environment.docs_digest:
        right_pages = release_number(environment.docs) == release_number(environment.cann)
    else:
        right_pages = environment.docs == docs_for_release(environment.cann)
    detected = environment.soc_detected and environment.cann and right_pages
    tested = [result for result in run.records if result.message not in coverage.NOT_PROMISED]
    kinds = [{result.kind for result in run.by_api[api]} for api in {result.api for result in tested}]
    conditions = {
        msg("the backend is {backend}, not aclnn", backend=environment.backend): not is_aclnn,
        "the card was simulated": bool(environment.simulator),
        msg("the {level} level is only a sample", level=options.level): options.level in ("tiny", "smoke"),
        "the checks were filtered": deselected
        or bool(options.dtype or not run.info.scope)
        or not all(each >= SUITE_KINDS for each in kinds),
        coverage.too_new(run): is_newer_than_the_pages(environment.cann) and not environment.docs_digest,
        "some sentences of the pages could not be read": bool(coverage.with_unread_lines(run)),
        "the SoC or the pages are not those detected": is_aclnn
        and (not detected or "cann=" in options.backend),
        msg("profile {name} is looser than default", name=options.profile.name): run.info.is_loose,
        "some failures were waived": run.info.counts["waived"] > 0,
        "some promised checks were skipped": any(
            each.verdict == "skipped" or each.skipped for each in tested
        ),
        "some entry points gave no value that could be judged": "not judged"
        in coverage.without_values(run, run.by_api).values(),
    }
    return [text for text, holds in conditions.items() if holds]


def _stale_waivers(run: Run) -> list[int]:
    """Waivers that were put to the test on this SoC and release, and that covered nothing."""
    tested = {(result.api, result.dtype) for result in run.records if result.verdict != "skipped"}
    concerned = {index for pair in tested for index in run.waivers_in_force.concerning(*pair)}
    return [
        index
        for index, waiver in run.waivers_in_force.items()
        if index not in run.waived
        and (waiver.kind != ["regression"] or run.info.options.against)  # a comparison of runs may need it
        and index in concerned
    ]
