"""The waiver that would cover one fault, and as little else as its evidence allows."""

from __future__ import annotations

import decimal
import math
from collections import defaultdict
from collections.abc import Sequence

from cases.abi.dtypes import DTYPES
from cases.abi.products import chip_name
from cases.policy.waivers import PLACEHOLDER, Waiver
from oracles.formats import FORMATS
from reports.analysis.faults import Fault, Located
from reports.schema.extent import Part, as_one, merged, shared_spans
from reports.schema.records import Failure, check_name

_LARGEST_CEILING = 2**16
_CLEAR_GAP, _MOST_HOLES = 64, 3
_NARROW, _FEWEST_ELEMENTS = 2**16, 100
_MOST_CHECKS = 24


def range_text(span: tuple[float, float]) -> str:
    """Rounded outward to two digits, since the inputs that were tried only sample the fault."""

    def rounded(value: float, way: str) -> str:
        digits = decimal.Context(prec=2, rounding=way).create_decimal(repr(value))
        return f"{float(digits):g}" if math.isfinite(value) else "inf"

    return f"{rounded(min(span[0], 1e308), decimal.ROUND_FLOOR)}:{rounded(span[1], decimal.ROUND_CEILING)}"


def _is_absurd(ulp: float, failures: list[Failure]) -> bool:
    """A ceiling that lets the leading digits be wrong limits nothing."""
    parts = (DTYPES[each.out_dtype].component for each in failures if each.out_dtype in DTYPES)
    precision = max((FORMATS[part].precision for part in parts if part in FORMATS), default=0)
    return ulp > min(2 ** (precision - 1), _LARGEST_CEILING)


def _parts(failures: list[Failure]) -> list[Part]:
    """A few parts that lie far apart are separate holes. Many are a sparse sample of one wide fault."""
    if not all(failure.extent for failure in failures):
        return []
    parts = merged((part for failure in failures for part in failure.extent), _CLEAR_GAP)
    return parts if len(parts) <= _MOST_HOLES else [as_one(parts)]


def _other_ranges(failures: list[Failure]) -> dict[str, str]:
    """Only narrow ones: the ends of a wide span are those of the sample, and not of the fault."""
    spans = shared_spans([failure.other_spans for failure in failures])
    is_sampled = sum(failure.count for failure in failures) >= _FEWEST_ELEMENTS
    return {
        name: range_text(span) for name, span in spans.items() if is_sampled and span[1] <= span[0] * _NARROW
    }


def _checks(members: list[Located]) -> list[str]:
    names = {check_name(each.result.id) for each in members} - {""}
    return sorted(names) if len(names) <= _MOST_CHECKS else []


def suggested(fault: Fault) -> str:
    """A ULP is another size in each dtype, so each dtype gets a ceiling and a range of its own."""
    environment = fault.members[0].info.environment
    soc = environment.soc if environment.soc_detected and chip_name(environment.soc) else environment.line
    by_dtype = any(failure.ulp or failure.span for failure in fault.failures)
    groups: dict[str, list[Located]] = defaultdict(list)
    for member in fault.members:
        groups[member.failure.dtype if by_dtype else ""].append(member)
    waivers = []
    for _, members in sorted(groups.items()):
        group = [each.failure for each in members]
        dtypes, errors = {each.dtype for each in group}, [each.ulp or 0 for each in group]
        parts: Sequence[Part | None] = _parts(group)
        for part in parts or [None]:
            ulp = part.ulp if part else max(errors) * all(errors)
            ceiling = float(f"{ulp * 1.1:.3g}") if ulp else None
            if ceiling and _is_absurd(ceiling, group):
                if not part and fault.kind == "value":
                    return ""
                ceiling = None
            waivers.append(
                Waiver.model_construct(
                    reason=PLACEHOLDER,
                    api=sorted({each.api for each in group}),
                    dtype=sorted(dtypes) if all(dtypes) else [],
                    kind=[fault.kind],
                    cause=[fault.cause],
                    soc=[soc] * environment.aclnn,
                    cann=[environment.cann] if environment.cann else [],
                    checks=[] if part else _checks(members),
                    max_ulp=ceiling,
                    range=range_text(part[:2]) if part else None,
                    other_ranges=_other_ranges(group),
                )
            )
    return "\n\n".join(waiver.as_toml() for waiver in waivers)
