"""Scores a dump against the user's own golden file. No oracle is used, so any operator will do."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from cases.abi.dtypes import DTYPES, Array, hex_bits
from cases.errors import UsageError
from cases.messages import msg
from cases.policy.profiles import Profile
from conformance.judging.judgement import decimal, off_by, show
from conformance.judging.tally import Tally, band_indices
from conformance.sources.array_files import read_array
from conformance.sources.dumps import one_each
from conformance.workers.check_run import CheckRun
from oracles.casts import exactly_wide, widen
from oracles.formats import FORMATS
from oracles.grading.vendor import MISS_SHARE, vendor_errors
from reports.schema.accuracy import BANDS, LARGEST_ERROR, Sample
from reports.schema.records import Dump, Failure, Result, waiver_covering


def load_pairs(dump: Dump) -> Iterator[tuple[Array, Array]]:
    outputs = [dump.output, *dump.more_outputs]
    if len(outputs) != len(dump.expected):
        raise UsageError(
            f"give one --expected for each --output, not {len(dump.expected)} for {len(outputs)}"
        )
    written = dump.out_dtype or dump.dtype
    dtypes = one_each("--out-dtype", written.split(",") if written else [], len(outputs))
    for output, file, dtype in zip(outputs, dump.expected, dtypes, strict=True):
        got = read_array(output, dtype, None, "--out-dtype")
        # A golden file is often of a wider dtype, which only .npy can say.
        expected = read_array(file, None, None, "--out-dtype", got.dtype.name)
        if got.dtype.name == "bfloat16" and expected.dtype.name in ("uint16", "int16"):
            expected = expected.view(got.dtype)
        if got.size != expected.size or (got.shape != expected.shape and min(got.ndim, expected.ndim) > 1):
            raise UsageError(f"{output} has shape {list(got.shape)}, but {file} has {list(expected.shape)}")
        if not got.size:
            raise UsageError(f"{output} is empty, so there is nothing to judge")
        if (got.dtype.kind == "c") != (expected.dtype.kind == "c"):
            raise UsageError(f"{output} holds {got.dtype.name}, but {file} holds {expected.dtype.name}")
        yield got, expected


def judge_pair(got: Array, expected: Array, profile: Profile, check_run: CheckRun) -> Result:
    shape, got, expected = got.shape, got.reshape(-1), expected.reshape(-1)
    check, fmt = check_run.check, FORMATS.get(DTYPES[got.dtype.name].component)
    ours, theirs = (
        widen(each, np.clongdouble) if each.dtype.kind == "c" else exactly_wide(each)
        for each in (got, expected)
    )
    limit, errors = None, np.full(got.size, np.nan)
    with np.errstate(all="ignore"):
        wrong = (ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs))
        if fmt:
            limit = profile.limit(check.api, fmt.name)
            errors = (np.abs(ours - theirs) / fmt.ulps(np.abs(theirs))).astype(np.float64)
            errors[~np.isfinite(errors)] = np.nan
            wrong &= ~(errors <= limit) & (ours != (theirs if got.dtype.kind == "c" else fmt.rounded(theirs)))
        if fmt and profile.vendor:
            vendor = vendor_errors(np.abs(theirs) + np.abs(ours - theirs), np.abs(theirs), fmt)
            too_many = np.count_nonzero(vendor.missed) > MISS_SHARE * got.size
            wrong |= ~np.isnan(errors) & (vendor.over_cap | (vendor.missed & too_many))
            limit = None

    def sample_among(indices: Array, k: int) -> Sample:
        return sample(indices[k])

    def sample(index: int) -> Sample:
        place = [int(k) for k in np.unravel_index(index, shape)] if shape else []
        value = got[index, ...]
        return Sample(
            input=str(place),
            input_hex="",
            got=decimal(value),
            got_hex=hex_bits(value),
            expected=decimal(expected[index, ...]),
        )

    tally, bands = Tally(), band_indices(theirs)
    for band in np.unique(bands):
        inside = np.flatnonzero(bands == band)
        tally.add_errors(BANDS[band], errors[inside], wrong[inside], partial(sample_among, inside), limit)
    dtype = got.dtype.name
    result = Result(id=check.id, api=check.api, kind=check.kind, verdict="pass", dtype=dtype, out_dtype=dtype)
    result.calls, result.promised, result.judged, result.elements = 1, 1, 1, got.size
    result.accuracy = tally.bands()
    if wrong.any():
        index = int(np.where(wrong, np.nan_to_num(errors, nan=np.inf), -1).argmax())
        ulp = None if np.isnan(errors[index]) else min(float(errors[index]), LARGEST_ERROR)
        worst = sample(index)
        message = msg(
            "{api}: expected {expected} at {place}; got {actual}",
            api=check.api,
            expected=worst.expected,
            place=worst.input,
            actual=off_by(show(got[index, ...]), ulp),
        )
        failure = Failure(
            kind="value",
            cause="differs-from-golden",
            api=check.api,
            dtype=dtype,
            out_dtype=dtype,
            message=message,
        )
        failure.count, failure.ulp = int(wrong.sum()), ulp
        failure.waiver = waiver_covering(failure, check_run.check.id, check_run.known_faults.waivers)
        result.verdict = "fail" if failure.waiver is None else "waived"
        result.message, result.failures = message, [failure]
    return result
