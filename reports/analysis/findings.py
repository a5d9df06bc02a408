"""Gathers the failures of a run into findings: one for each distinct fault."""

from __future__ import annotations

import hashlib
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from cases.abi.stored import StoredTensor
from cases.errors import UsageError
from cases.policy.waivers import Waiver
from cases.user_files import json_text, read_json, validated
from reports.schema.records import FORMAT, Environment, Failure, Finding, Reproducer, Result, RunInfo

_MAX_FINDING_BYTES = 512 * 2**20
Located = tuple[Result, Failure]


def gather(info: RunInfo, results: Iterable[Result]) -> list[Finding]:
    """Failures are one fault if operator, kind and cause agree and their inputs' magnitudes overlap."""
    alike: dict[tuple[str, str, str], list[Located]] = defaultdict(list)
    for result in results:
        for failure in result.failures:
            if failure.waiver is None:
                alike[info.operator_of(failure.api), failure.kind, failure.cause].append((result, failure))
    groups = defaultdict(list, {key: _clusters(members) for key, members in alike.items()})
    for operator in {key[0] for key in groups}:
        # A kernel that misreads a view writes beside it, even on a call whose values come out right.
        misread, stray = (
            {result.id for cluster in groups[(operator, *name)] for result, _ in cluster}
            for name in (("layout", "view"), ("memory", "stray-write"))
        )
        if stray <= misread:
            del groups[operator, "memory", "stray-write"]
    findings = (_finding(info, key[0], cluster) for key, clusters in groups.items() for cluster in clusters)
    return sorted(filter(None, findings), key=lambda finding: finding.id)


def _clusters(members: list[Located]) -> list[list[Located]]:
    """There are few bands, so those are joined first, and the failures are then dealt out in one pass."""
    joined: dict[str, frozenset[str]] = {}
    for bands in {frozenset(failure.bands or [""]) for _, failure in members}:
        whole = bands.union(*(joined.get(band, ()) for band in bands))
        joined |= dict.fromkeys(whole, whole)
    clusters: dict[frozenset[str], list[Located]] = defaultdict(list)
    for result, failure in members:
        clusters[joined[(failure.bands or [""])[0]]].append((result, failure))
    return list(clusters.values())


def _rank(failure: Failure) -> tuple[bool, int, float]:
    """The best example is confirmed, small, and far off."""
    assert failure.reproducer
    arguments = (arg for call in failure.reproducer.calls for arg in call.args.values())
    items = (item for arg in arguments for item in (arg if isinstance(arg, tuple) else [arg]))
    size = sum(math.prod(item.shape) for item in items if isinstance(item, StoredTensor))
    return not failure.reproducer.confirmed, size, -(failure.ulp or 0)


def _finding(info: RunInfo, operator: str, cluster: list[Located]) -> Finding | None:
    failures = [failure for _, failure in cluster]
    best = min((failure for failure in failures if failure.reproducer), key=_rank, default=None)
    if best is None or best.reproducer is None:  # its check was lost with an interrupted run
        return None
    errors = [failure.ulp for failure in failures if failure.ulp is not None]
    ulp = max(errors) if len(errors) == len(failures) else None
    bands = sorted({band for failure in failures for band in failure.bands})
    digest = hashlib.sha256(repr((best.cause, bands)).encode()).hexdigest()[:6]
    environment = info.environment
    return Finding(
        **{field: getattr(best.reproducer, field) for field in Reproducer.model_fields},
        id=re.sub(r"[^a-z0-9_]+", "-", f"{operator}-{best.kind}-{best.cause[:30]}-{digest}".lower()),
        operator=operator,
        api=best.api,
        kind=best.kind,
        cause=best.cause,
        message=best.message,
        count=sum(failure.count for failure in failures),
        ulp=ulp,
        checks=sorted({result.id for result, _ in cluster}),
        affected=sorted({f"{failure.api} {failure.dtype}".strip() for failure in failures}),
        environment=environment,
        profile=info.options.profile,
        strict=info.options.strict,
        operators_file=own.name if (own := info.options.operators) and _is_own(info, best.api) else "",
        waiver="\n\n".join(waiver.as_toml() for waiver in _waivers(failures, environment)),
    )


def _is_own(info: RunInfo, api: str) -> bool:
    return api in info.entry_points and info.entry_points[api].family == "own"


def _waivers(failures: list[Failure], environment: Environment) -> Iterator[Waiver]:
    """A ULP is another size in each dtype, so each dtype gets a ceiling of its own."""
    has_ceiling = any(failure.ulp for failure in failures)
    groups: dict[str, list[Failure]] = defaultdict(list)
    for failure in failures:
        groups[failure.dtype if has_ceiling else ""].append(failure)
    for _, group in sorted(groups.items()):
        dtypes, errors = {failure.dtype for failure in group}, [failure.ulp or 0 for failure in group]
        yield Waiver.model_construct(
            reason="say why this is acceptable",
            api=sorted({failure.api for failure in group}),
            dtype=sorted(dtypes) if all(dtypes) else [],
            kind=[group[0].kind],
            soc=[environment.line],
            cann=[environment.cann] if environment.cann else [],
            max_ulp=float(f"{max(errors) * 1.1:.3g}") if all(errors) else None,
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
    content = finding.model_dump(mode="json")
    order = [name for name in content if name not in Reproducer.model_fields] + list(Reproducer.model_fields)[
        ::-1
    ]
    return json_text({name: content[name] for name in order}, indent=1) + "\n"
