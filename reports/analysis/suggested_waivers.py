"""The waiver that would cover one fault, and as little else as its evidence allows."""

from __future__ import annotations

import decimal
import math
from collections import defaultdict

from cases.abi.dtypes import DTYPES
from cases.abi.products import chip_name
from cases.policy.waivers import PLACEHOLDER, Waiver
from oracles.formats import FORMATS
from reports.schema.records import Environment, Failure, joined_span

_LARGEST_CEILING = 2**16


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


def suggested(failures: list[Failure], environment: Environment) -> str:
    """A ULP is another size in each dtype, so each dtype gets a ceiling and a range of its own."""
    by_dtype = any(failure.ulp or failure.span for failure in failures)
    groups: dict[str, list[Failure]] = defaultdict(list)
    for failure in failures:
        groups[failure.dtype if by_dtype else ""].append(failure)
    waivers = []
    for _, group in sorted(groups.items()):
        dtypes, errors = {each.dtype for each in group}, [each.ulp or 0 for each in group]
        span, ceiling = joined_span(group), float(f"{max(errors) * 1.1:.3g}") if all(errors) else None
        if ceiling and _is_absurd(ceiling, group):
            if not span and group[0].kind == "value":
                return ""
            ceiling = None
        soc = environment.soc if environment.soc_detected and chip_name(environment.soc) else environment.line
        waivers.append(
            Waiver.model_construct(
                reason=PLACEHOLDER,
                api=sorted({each.api for each in group}),
                dtype=sorted(dtypes) if all(dtypes) else [],
                kind=[group[0].kind],
                cause=[group[0].cause],
                soc=[soc] * environment.aclnn,
                cann=[environment.cann] if environment.cann else [],
                max_ulp=ceiling,
                range=range_text(span) if span else None,
            )
        )
    return "\n\n".join(waiver.as_toml() for waiver in waivers)
