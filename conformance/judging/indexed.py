"""Judges an output of indices: each must point at a right value."""

from __future__ import annotations

import numpy as np

from cases.abi.dtypes import Array, convert
from cases.abi.products import Target
from cases.declaring.truths import Indexed
from cases.messages import msg
from cases.rules import deviations
from cases.rules.excuses import counted_as
from conformance.judging.judgement import Fault, Output, decimal


def judge(output: Output, truth: Indexed, target: Target) -> None:
    preferred = truth.preferred.reshape(-1)
    if preferred.size < output.got.size:
        output.judgement.defined[output.key] = preferred.size
        preferred = np.concatenate([preferred, output.got[preferred.size :]])
    output.note_judged(0, "")
    if not (other := output.got != preferred).any():
        return
    # A wrong value is reported by itself, so torch's index is right whatever the value beside it.
    results = list(output.judgement.results().values())
    valid = truth.accepts(results).reshape(-1) | ~other

    def fault(cause: str, where: Array) -> Fault:
        index = int(where.argmax())
        spot = output.spot(index, convert(preferred[index], output.dtype.name))
        expected = msg("index {index} at {place}", index=preferred[index], place=output.place(index))
        if not valid[index]:
            expected = msg("{text}, or one with the same value", text=expected)
        actual = decimal(output.got[index, ...])
        return Fault("value", cause, expected, actual, int(where.sum()), None, index, where, spot=spot)

    wrong = output.without_unwritten(
        ~valid, lambda index: output.spot(index, convert(preferred[index], output.dtype.name))
    )
    for mistake, explains in truth.mistakes() if wrong.any() else ():
        if (where := wrong & explains(results).reshape(-1)).any():
            output.deviate(counted_as(mistake, output.judgement.call, target), fault("", where))
            wrong = wrong & ~where
    if wrong.any():
        output.fail(fault("wrong-index", wrong))
    if np.any(other & valid):
        output.deviate(deviations.OTHER_INDEX, fault("", other & valid))
