"""Judges the values of a call that multiplies."""

from __future__ import annotations

import numpy as np

from cases.abi.dtypes import DTYPES, Array, hex_bits
from cases.abi.products import Target
from cases.declaring.truths import Multiplied
from cases.messages import msg
from cases.policy.profiles import Profile
from cases.rules import deviations
from cases.rules.deviations import Deviation
from conformance.judging.judgement import Fault, Output, decimal, off_by, show, within
from conformance.judging.product_rulings import Ruling, rule_on, vendor_errors_of
from conformance.judging.tally import Tally, histogram
from oracles.formats import FORMATS
from reports.schema.accuracy import LARGEST_ERROR, Band, Sample, length_band
from reports.schema.records import Spot


def judge(output: Output, truth: Multiplied, target: Target, profile: Profile, tally: Tally | None) -> None:
    got, dtype, judgement = output.got, output.dtype.name, output.judgement
    rulings = _rulings(truth, got, dtype, target, profile)
    length = truth.rows.shape[1]
    if tally:
        for index, ruling in enumerate(rulings):
            _record(tally, ruling, got[index, ...], dtype, length)

    def fault(cause: str, where: Array) -> Fault:
        index = int(where.argmax())
        ruling, row = rulings[index], truth.rows[index]
        factors = ", ".join(decimal(row[k, ...]) for k in range(min(length, 6)))
        if length > 6:
            factors = msg("{first}, ... ({count} factors)", first=factors, count=length)
        errors = [rulings[k].ulp for k in np.flatnonzero(where)]
        ulp = None if None in errors else max(abs(error or 0) for error in errors)
        product = msg("the product of [{factors}] = {value}", factors=factors, value=show(ruling.right))
        expected = within(product, ruling.tolerance)
        actual = off_by(show(got[index, ...]), abs(ruling.ulp or 0))
        return Fault("value", cause, expected, actual, int(where.sum()), ulp, index, where, spot=spot(index))

    def spot(index: int) -> Spot:
        return output.spot(index, rulings[index].right, rulings[index].tolerance)

    verdicts = [ruling.verdict for ruling in rulings]

    def ruled(verdict: object) -> Array:
        return np.array([each == verdict for each in verdicts], np.bool_)

    unsettled = ~ruled("right")
    if DTYPES[dtype].size == 1 and dtype != "bool":  # any byte, the prefill too, can be an undefined result
        unsettled = ruled("wrong")
    wrong = output.without_unwritten(unsettled, spot) & ruled("wrong")
    if wrong.any():
        family = "float" if DTYPES[dtype].kind in ("float", "complex") else "integer"
        output.fail(fault(f"wrong-{family}-product", wrong))
    for deviation in dict.fromkeys(verdict for verdict in verdicts if isinstance(verdict, Deviation)):
        output.deviate(deviation, fault(deviation.id, ruled(deviation)))
    judgement.judged = any(verdict != "undefined" for verdict in verdicts)
    if "undefined" in verdicts:
        judgement.undefined = True
        judgement.note = "the order of multiplication, or an undefined cast, decides the product"


def _rulings(truth: Multiplied, got: Array, dtype: str, target: Target, profile: Profile) -> list[Ruling]:
    """A ruling is slow, so equal rows with equal results share one."""
    known: dict[tuple[bytes, bytes], Ruling] = {}
    rulings = []
    for index, row in enumerate(truth.rows):
        key = row.tobytes() if got.size > 1 else b"", got[index, ...].tobytes()
        if key not in known:
            known[key] = rule_on(row, got[index, ...], dtype, truth, target, profile)
        rulings.append(known[key])
    return rulings


def _record(tally: Tally, ruling: Ruling, got: Array, dtype: str, length: int) -> None:
    if ruling.verdict == "undefined":
        return
    band = Band(
        band=length_band(length),
        count=1,
        failed=ruling.verdict != "right",
        flushed=ruling.verdict == deviations.SUBNORMAL_LOST,
    )
    sample = Sample(
        input=f"{length} factors",
        input_hex="",
        got=decimal(got),
        got_hex=hex_bits(got),
        expected=decimal(ruling.right),
    )
    if ruling.ulp is None:
        band.rounded = int(ruling.verdict == "right")
        if ruling.verdict == "wrong" and DTYPES[dtype].kind in ("float", "complex"):
            band.special, band.special_example = 1, sample
    else:
        size, fmt = abs(ruling.ulp), FORMATS[DTYPES[dtype].component]
        vendor = vendor_errors_of(got, ruling.right, fmt, length)
        band.scored = band.sampled = 1
        band.max_ulp, band.sum_ulp, band.sum_signed, band.worst = size, size, ruling.ulp, sample
        band.rounded, band.histogram = int(size <= 0.5), histogram(np.array([size]))
        band.vendor_format = fmt.name
        band.vendor_missed, band.vendor_over_cap = int(vendor.missed.any()), int(vendor.over_cap.any())
        band.vendor_sum = band.vendor_max = float(np.fmin(vendor.relative.max(), LARGEST_ERROR))
        tally.plot(max(length - 1, 0).bit_length(), size)
    tally.add(band)
