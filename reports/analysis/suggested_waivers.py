"""The waiver that would cover one fault, and as little else as its evidence allows."""

from __future__ import annotations

import decimal
import glob
import math
from collections import defaultdict
from collections.abc import Iterator

from cases.abi.products import chip_name
from cases.policy.waivers import PLACEHOLDER, Waiver
from cases.rules.deviations import KNOWN_FAULTS
from reports.analysis.faults import Fault, Located, located
from reports.schema.extent import Part, as_one, merged, shared_spans
from reports.schema.records import Failure, check_name

_HEADROOM, _HEADROOM_FOR_THE_FUZZER = 1.1, 2
_CLEAR_GAP, _MOST_HOLES = 64, 3
_NARROW, _FEWEST_ELEMENTS = 2**16, 100
_MOST_CHECKS = 100


def range_text(span: tuple[float, float]) -> str:
    """Rounded outward to two digits, since the inputs that were tried only sample the fault."""

    def rounded(value: float, way: str) -> str:
        digits = decimal.Context(prec=2, rounding=way).create_decimal(repr(value))
        return f"{float(digits):g}" if math.isfinite(value) else "inf"

    return f"{rounded(min(span[0], 1e308), decimal.ROUND_FLOOR)}:{rounded(span[1], decimal.ROUND_CEILING)}"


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
    names = {glob.escape(check_name(each.result.id)) for each in members}
    if len(names) > _MOST_CHECKS:
        names = {f"{name.partition('/')[0]}/*" for name in names}
    options = members[0].info.options
    if options.command == "certify" and options.level in ("standard", "full") and not options.cases:
        names.add("fuzz/round")  # in a rerun, the fuzzer may meet what it missed this time
    return sorted(names)


def _ceiling(ulp: float | None, members: list[Located]) -> float | None:
    if not ulp:
        return None
    is_by_chance = any(each.result.kind == "fuzz" and (each.failure.ulp or 0) >= ulp for each in members)
    return float(f"{ulp * (_HEADROOM_FOR_THE_FUZZER if is_by_chance else _HEADROOM):.3g}")


def _naming(members: list[Located]) -> Waiver:
    """The entry that names these failures, and sets no bound on them."""
    environment = members[0].info.environment
    soc = environment.soc if environment.soc_detected and chip_name(environment.soc) else environment.line
    return Waiver.model_construct(
        reason=PLACEHOLDER,
        api=sorted({each.failure.api for each in members}),
        dtype=sorted({each.failure.dtype for each in members} - {""}),
        kind=[members[0].failure.kind],
        cause=sorted({each.failure.cause for each in members}),
        soc=[soc] if environment.aclnn else [],
        cann=[environment.cann] if environment.cann else [],
    )


def _bounded(members: list[Located]) -> Iterator[Waiver]:
    """A ceiling and a range bound a fault. Where either is missing, the checks that show it must."""
    failures = [each.failure for each in members]
    bounds: list[tuple[str | None, float | None]] = [
        (range_text(part[:2]), part.ulp) for part in _parts(failures)
    ]
    for span, ulp in bounds or [(None, max(each.ulp or 0 for each in failures))]:
        yield _naming(members).model_copy(
            update={
                "checks": [] if span and ulp else _checks(members),
                "max_ulp": _ceiling(ulp, members),
                "range": span,
                "other_ranges": _other_ranges(failures),
            }
        )


def _stray_writes(fault: Fault) -> list[Located]:
    """Those that a misread view brings with it are no fault of their own, but they need an entry too."""
    if (fault.kind, fault.cause) != ("layout", "view"):
        return []
    results = {id(each.result): each.result for each in fault.members}
    beside = located(fault.members[0].info, results.values())
    return [each for each in beside if each.failure.cause == "stray-write" and each.failure.waiver is None]


def _wrong_zeros(fault: Fault) -> Iterator[Waiver]:
    """Each of their causes names one exact result, so a range is bound enough."""
    by_dtype: dict[str, list[Located]] = defaultdict(list)
    for each in fault.members:
        if each.failure.cause != fault.cause and each.failure.extent:
            by_dtype[each.failure.dtype].append(each)
    for _, members in sorted(by_dtype.items()):
        highest = max(part.high for each in members for part in each.failure.extent)
        yield _naming(members).model_copy(update={"range": range_text((0, highest))})


def suggested(fault: Fault) -> str:
    """A ULP is another size in each dtype, so each dtype gets a ceiling and a range of its own."""
    own = [each for each in fault.members if each.failure.cause == fault.cause or not each.failure.extent]
    if known := KNOWN_FAULTS.get(fault.cause):  # it names one exact result, so a worse fault has another
        return _naming(own).model_copy(update={"reason": known.summary}).as_toml()
    groups: dict[tuple[str, str, bool, bool], list[Located]] = defaultdict(list)
    for member in (*own, *_stray_writes(fault)):
        failure = member.failure
        dtype = failure.dtype if failure.ulp or failure.span else ""
        groups[failure.cause, dtype, not failure.dtype, not failure.ulp].append(member)
    bounded = (waiver for key in sorted(groups) for waiver in _bounded(groups[key]))
    return "\n\n".join(waiver.as_toml() for waiver in (*bounded, *_wrong_zeros(fault)))
