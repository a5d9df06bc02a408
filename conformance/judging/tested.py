"""Judges an output that has many right values: by its own tests, and a random one against recent calls."""

from __future__ import annotations

import zlib

import numpy as np

from cases.abi.dtypes import hex_bits
from cases.declaring.truths import Breach, Tested
from cases.messages import msg
from conformance.judging.judgement import Fault, Output
from conformance.judging.tally import Tally
from oracles.casts import comparable
from reports.schema.accuracy import Band
from reports.schema.records import Spot

_REMEMBERED = 256


def judge(output: Output, truth: Tested, recent: dict[bytes, str], tally: Tally | None) -> None:
    """`recent` holds the stream of each fingerprint that was seen lately."""
    call, results = output.judgement.call, output.judgement.results()
    outputs = [
        comparable(results[name]).reshape(call.outputs[name].shape) if name in results else None
        for name in call.signature.outputs
    ]
    filled = output.got if truth.filled is None else output.got[: truth.filled]
    if filled.size < output.got.size:
        output.judgement.defined[output.key] = filled.size
    with np.errstate(all="ignore"):
        breach = next(filter(None, truth.tests(*outputs)), None) or _repeated(output, truth, recent)
    output.note_judged(0, "")
    if tally:
        failed = min(breach.elements, filled.size) if breach else 0
        tally.add(Band(band="copy", count=filled.size, rounded=filled.size - failed, failed=failed))
    if breach:
        spot = Spot(tensor=output.key, position=output.tensor.offset, bits=hex_bits(output.got[0, ...]))
        spot.checksum = filled.size, zlib.crc32(filled.tobytes())
        output.fail(Fault("value", *breach, spot=spot))


def _repeated(output: Output, truth: Tested, recent: dict[bytes, str]) -> Breach | None:
    if not truth.fingerprint:
        return None
    if len(recent) > _REMEMBERED:
        del recent[next(iter(recent))]
    earlier = recent.setdefault(output.got[: truth.fingerprint].tobytes(), truth.stream)
    if earlier == truth.stream:
        return None
    expected = msg("other draws than those of an earlier call with {stream}", stream=earlier)
    return Breach("random-stream", expected, msg("the same draws"))
