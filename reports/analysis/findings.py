"""Gathers the failures of a run into findings: one for each distinct fault."""

from __future__ import annotations

import math
from collections.abc import Iterable
from pathlib import Path

from cases.errors import UsageError
from cases.user_files import json_text, read_json, validated
from reports.analysis.faults import Fault, faults_of, located
from reports.analysis.narrowing import narrowed_by
from reports.analysis.suggested_waivers import suggested
from reports.schema.records import FORMAT, Failure, Finding, Reproducer, Result, RunInfo

_MAX_FINDING_BYTES = 512 * 2**20


def standing_faults(info: RunInfo, results: Iterable[Result]) -> list[Fault]:
    return faults_of(each for each in located(info, results) if each.failure.waiver is None)


def _rank(failure: Failure) -> tuple[bool, int, float]:
    """The best example is confirmed, small, and far off."""
    assert failure.reproducer
    size = sum(math.prod(tensor.shape) for call in failure.reproducer.calls for tensor in call.tensors)
    return not failure.reproducer.confirmed, size, -(failure.ulp or 0)


def finding_of(fault: Fault) -> Finding | None:
    """Of one run's fault. None without a reproducer, as when its check was lost with an interrupted run."""
    info, failures = fault.members[0].info, fault.failures
    examples = [failure for failure in failures if failure.reproducer]
    own_cause = [failure for failure in examples if failure.cause == fault.cause]
    best = min(own_cause or examples, key=_rank, default=None)
    if best is None:
        return None
    own = info.is_own(best.api)
    return Finding(
        **{field: getattr(best.reproducer, field) for field in Reproducer.model_fields},
        id=fault.id,
        operator=fault.operator,
        api=best.api,
        kind=best.kind,
        cause=best.cause,
        message=best.message,
        count=sum(failure.count for failure in failures),
        ulp=fault.ulp,
        relative=fault.relative,
        span=fault.span,
        checks=fault.checks,
        affected=sorted({f"{failure.api} {failure.dtype}".strip() for failure in failures}),
        environment=info.environment,
        profile=info.options.profile,
        strict=info.options.strict,
        waiver=suggested(fault),
        page=info.entry_points[best.api].page if best.api in info.entry_points and not own else "",
        operators_file=info.options.operators.name if own and info.options.operators else "",
        backend="" if info.options.dump else info.options.backend,
        narrowed_by=narrowed_by(info),
    )


def check_format(content: object, path: Path) -> None:
    version = content.get("format") if isinstance(content, dict) else None
    if not isinstance(version, int):
        raise UsageError(f"{path} was not written by aclnn-conform: it has no format number")
    if version > FORMAT:
        raise UsageError(
            f"{path} has format {version}, and this release reads up to {FORMAT}; upgrade aclnn-conformance"
        )


def load_finding(path: Path) -> Finding:
    content = read_json(path, _MAX_FINDING_BYTES)
    check_format(content, path)
    finding = validated(Finding, content, f"{path} is not a finding")
    try:
        for call in finding.calls:
            call.load()
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    return finding


def finding_json(finding: Finding) -> str:
    """With the description first and the bulky calls last."""
    content = finding.model_dump()
    order = [name for name in content if name not in Reproducer.model_fields] + list(Reproducer.model_fields)[
        ::-1
    ]
    return json_text({name: content[name] for name in order}, indent=1) + "\n"
