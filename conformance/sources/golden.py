"""Scores a dump against the user's own golden file. No oracle is used, so any operator will do."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from cases.abi.dtypes import DTYPES, Array, hex_bits
from cases.errors import UsageError
from cases.messages import msg
from cases.policy.profiles import Profile
from conformance.judging.judgement import decimal, off_by, show
from conformance.judging.tally import Tally, band_indices
from conformance.sources.array_files import ArrayFile, open_array
from conformance.sources.dumps import one_each
from conformance.workers.check_run import CheckRun
from oracles.casts import exactly_wide, widen
from oracles.formats import FORMATS, Format
from oracles.grading.vendor import MISS_SHARE, VendorErrors, vendor_errors
from reports.schema.accuracy import BANDS, LARGEST_ERROR, Sample
from reports.schema.records import Dump, Failure, Result, waiver_covering

_PIECE = 2**17  # elements


def load_pairs(dump: Dump) -> Iterator[tuple[ArrayFile, ArrayFile]]:
    outputs = [dump.output, *dump.more_outputs]
    if len(outputs) != len(dump.expected):
        raise UsageError(
            f"give one --expected for each --output, not {len(dump.expected)} for {len(outputs)}"
        )
    written = dump.out_dtype or dump.dtype
    dtypes = one_each("--out-dtype", written.split(",") if written else [], len(outputs))
    for output, file, dtype in zip(outputs, dump.expected, dtypes, strict=True):
        got = open_array(output, dtype, None, "--out-dtype")
        # A golden file is often of a wider dtype, which only .npy can say.
        expected = open_array(file, None, None, "--out-dtype", got.dtype.name)
        if got.dtype.name == "bfloat16" and expected.dtype.name in ("uint16", "int16"):
            expected = replace(expected, dtype=got.dtype)
        both_have_axes = min(len(got.shape), len(expected.shape)) > 1
        if got.size != expected.size or (got.shape != expected.shape and both_have_axes):
            raise UsageError(f"{output} has shape {list(got.shape)}, but {file} has {list(expected.shape)}")
        if not got.size:
            raise UsageError(f"{output} is empty, so there is nothing to judge")
        if (got.dtype.kind == "c") != (expected.dtype.kind == "c"):
            raise UsageError(f"{output} holds {got.dtype.name}, but {file} holds {expected.dtype.name}")
        yield got, expected


def _pieces(got: ArrayFile, expected: ArrayFile) -> Iterator[tuple[int, Array, Array]]:
    """Where each starts, and both files' values there, widened."""
    for start in range(0, got.size, _PIECE):
        ours, theirs = (
            widen(each, np.clongdouble) if each.dtype.kind == "c" else exactly_wide(each)
            for each in (file.read(start, min(_PIECE, got.size - start)) for file in (got, expected))
        )
        yield start, ours, theirs


def _vendor_errors(ours: Array, theirs: Array, fmt: Format) -> VendorErrors:
    return vendor_errors(np.abs(theirs) + np.abs(ours - theirs), np.abs(theirs), fmt)


def _compared(ours: Array, theirs: Array, fmt: Format | None, limit: float) -> tuple[Array, Array]:
    """The ULP errors, with NaN where there is none, and which elements are wrong."""
    wrong = (ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs))
    if not fmt:
        return np.full(ours.size, np.nan), wrong
    errors = (np.abs(ours - theirs) / fmt.ulps(np.abs(theirs))).astype(np.float64)
    errors[~np.isfinite(errors)] = np.nan
    if (wrong := wrong & ~(errors <= limit)).any() and ours.dtype.kind != "c":
        wrong &= ours != fmt.rounded(theirs)
    return errors, wrong


@np.errstate(all="ignore")
def judge_pair(got: ArrayFile, expected: ArrayFile, profile: Profile, check_run: CheckRun) -> Result:
    check, fmt = check_run.check, FORMATS.get(DTYPES[got.dtype.name].component)
    limit, too_many = profile.limit(check.api, fmt.name) if fmt else 0, False
    if fmt and profile.vendor:
        missed = (_vendor_errors(ours, theirs, fmt).missed for _, ours, theirs in _pieces(got, expected))
        too_many = sum(map(np.count_nonzero, missed)) > MISS_SHARE * got.size

    def sample_among(indices: Array, k: int) -> Sample:
        return sample(int(indices[k]))

    def sample(index: int) -> Sample:
        value = got.read(index, 1)[0, ...]
        return Sample(
            input=str([int(k) for k in np.unravel_index(index, got.shape)] if got.shape else []),
            input_hex="",
            got=decimal(value),
            got_hex=hex_bits(value),
            expected=decimal(expected.read(index, 1)),
        )

    tally, count, index, largest = Tally(), 0, 0, -1.0
    shown_limit = limit if fmt and not profile.vendor else None
    for start, ours, theirs in _pieces(got, expected):
        (errors, wrong), bands = _compared(ours, theirs, fmt, limit), band_indices(theirs)
        if fmt and profile.vendor:
            vendor = _vendor_errors(ours, theirs, fmt)
            wrong |= ~np.isnan(errors) & (vendor.over_cap | (vendor.missed & too_many))
        for band in np.flatnonzero(np.bincount(bands)):
            inside = np.flatnonzero(bands == band)
            sampler = partial(sample_among, start + inside)
            tally.add_errors(BANDS[band], errors[inside], wrong[inside], sampler, shown_limit)
        if (places := np.flatnonzero(wrong)).size:
            count, sizes = count + places.size, np.nan_to_num(errors[places], nan=np.inf)
            if sizes.max() > largest:
                index, largest = start + int(places[sizes.argmax()]), float(sizes.max())
    dtype = got.dtype.name
    result = Result(id=check.id, api=check.api, kind=check.kind, verdict="pass", dtype=dtype, out_dtype=dtype)
    result.calls, result.promised, result.judged, result.elements = 1, 1, 1, got.size
    result.accuracy = tally.bands()
    if count:
        ulp = min(largest, LARGEST_ERROR) if np.isfinite(largest) else None
        worst = sample(index)
        message = msg(
            "{api}: expected {expected} at {place}; got {actual}",
            api=check.api,
            expected=worst.expected,
            place=worst.input,
            actual=off_by(show(got.read(index, 1)[0, ...]), ulp),
        )
        failure = Failure(
            kind="value",
            cause="differs-from-golden",
            api=check.api,
            dtype=dtype,
            out_dtype=dtype,
            message=message,
        )
        failure.count, failure.ulp = count, ulp
        failure.waiver = waiver_covering(failure, check_run.check.id, check_run.known_faults.waivers)
        result.verdict = "fail" if failure.waiver is None else "waived"
        result.message, result.failures = message, [failure]
    return result
