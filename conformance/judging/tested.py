"""Judges an output that has many right values: by its own tests, and a random one against recent calls."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cases.abi.call import Call, stream_of
from cases.declaring.truths import Tested
from cases.messages import msg
from cases.rules.deviations import DEVIATIONS
from conformance.judging.judgement import Fault, Output
from conformance.judging.tally import Tally
from oracles.casts import comparable
from reports.schema.accuracy import Band

Recent = dict[tuple[int, bytes], Call]
"""The call that gave each fingerprint, by its place and its bits."""

_REMEMBERED = 32
_REMEMBERED_ELEMENTS = 2**18


def judge(output: Output, truth: Tested, recent: Recent, tally: Tally | None) -> None:
    call, results = output.judgement.call, output.judgement.results()
    outputs = [
        comparable(results[name]).reshape(call.outputs[name].shape) if name in results else None
        for name in call.signature.outputs
    ]
    filled = output.got if truth.filled is None else output.got[: truth.filled]
    if filled.size < output.got.size:
        output.judgement.defined[output.key] = filled.size
    found = []
    with np.errstate(all="ignore"):
        for breach in filter(None, truth.tests(*outputs)):
            found.append(Fault("value", *breach))
            if breach.cause not in DEVIATIONS:
                break
        else:
            found += _repeated(output, truth, recent)
    output.note_judged(0, "")
    if tally:
        failed = min(sum(each.count for each in found if each.cause not in DEVIATIONS), filled.size)
        tally.add(Band(band="copy", count=filled.size, rounded=filled.size - failed, failed=failed))
    for fault in found:
        spot = output.judgement.checksum(output.key)
        if fault.cause in DEVIATIONS:
            output.deviate(DEVIATIONS[fault.cause], replace(fault, spot=spot))
        else:
            output.fail(replace(fault, spot=spot))


def _repeated(output: Output, truth: Tested, recent: Recent) -> list[Fault]:
    call = output.judgement.call
    if not truth.fingerprints or call.output.size > _REMEMBERED_ELEMENTS:
        return []
    seed, offset = stream_of(call)
    # A generator may count its offset in fours, and may fold numbers past 32 bits.
    if not (0 <= seed < 2**32 and 0 <= offset < 2**32) or offset % 4:
        return []
    while len(recent) > _REMEMBERED:
        del recent[next(iter(recent))]
    for run in truth.fingerprints:
        earlier = recent.setdefault((run.start, output.got[run].tobytes()), call)
        if (other := stream_of(earlier)) != (seed, offset):
            expected = msg(
                "other draws than with seed {seed} and offset {offset}", seed=other[0], offset=other[1]
            )
            actual = msg("the same draws from index {first} to {last}", first=run.start, last=run.stop - 1)
            return [Fault("value", "random-stream", expected, actual, before=[earlier])]
    return []
