"""Deviations from the pages or from IEEE 754 that the suite can name.

A listed one is reported, and fails only under --strict. Any other fails, with its id as the cause.
"""

from __future__ import annotations

from dataclasses import dataclass

from cases.rules.deviation_tables import deviation_entries


@dataclass(frozen=True)
class Deviation:
    id: str
    summary: str
    evidence: str = ""

    @property
    def fails(self) -> bool:
        return self.id not in DEVIATIONS


def _stated(fails: bool) -> dict[str, Deviation]:
    return {
        id: Deviation(id, entry.summary, entry.evidence)
        for id, entry in deviation_entries()
        if entry.summary and entry.fails == fails
    }


DEVIATIONS = _stated(fails=False)
KNOWN_FAULTS = _stated(fails=True)
"""Wrong values that the vendor's code is known to give. They fail, with the id as their cause."""


def listed(id: str, summary: str, evidence: str) -> Deviation:
    DEVIATIONS[id] = Deviation(id, summary, evidence)
    return DEVIATIONS[id]


def leniency(deviation: Deviation | None) -> int:
    """Sorts the readings of a call, so that a result is explained by the most lenient one that fits."""
    return 0 if deviation is None else 1 + deviation.fails


SUBNORMAL_LOST = Deviation("subnormal-lost", "A subnormal input or result is replaced by zero.")
ZERO_SIGN = Deviation("zero-sign", "A zero result has the wrong sign.")
NAN_LOST = Deviation("nan-lost", "A NaN operand is passed over, where the result must be NaN.")
FLUSHED = DEVIATIONS["flushed-subnormal"]
FLUSHED_BEFORE_950 = KNOWN_FAULTS["flushed-before-950"]
OTHER_ZERO = DEVIATIONS["other-zero"]
COMPUTE_RANGE = KNOWN_FAULTS["compute-range"]
SCALAR_NARROWED = KNOWN_FAULTS["scalar-narrowed"]
SCALAR_PROMOTED = DEVIATIONS["scalar-promoted"]
CAST_TO_OUT = KNOWN_FAULTS["operands-cast-to-out"]
PROMOTED_RANGE = DEVIATIONS["promoted-range"]
OUTSIDE_RANGE = DEVIATIONS["outside-promised-range"]
ONE_SIDED = DEVIATIONS["one-sided-rounding"]
NAN_SKIPPED = DEVIATIONS["nan-skipped"]
CUMMIN_SKIPS_NAN = KNOWN_FAULTS["cummin-skips-nan"]
OTHER_INDEX = DEVIATIONS["other-index"]
NAN_PAYLOAD = DEVIATIONS["nan-payload"]
INTEGER_SATURATES = DEVIATIONS["integer-saturates"]
PROD_ROUNDED_EARLY = KNOWN_FAULTS["prod-rounded-to-16-bits"]
PROD_RELABELS_SELF = KNOWN_FAULTS["prod-relabels-self"]
PROD_BOOL_IN_FLOAT = KNOWN_FAULTS["prod-bool-in-float32"]
PROD_BYTES_IN_HALF = KNOWN_FAULTS["prod-8-bit-in-float16"]
