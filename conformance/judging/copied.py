"""Judges an output that must be a rearrangement of the input's bits."""

from __future__ import annotations

import numpy as np

from cases.abi.dtypes import raw
from cases.declaring.truths import Copied
from cases.messages import msg
from conformance.judging.judgement import Fault, Output, show
from conformance.judging.memory import same_bits
from conformance.judging.tally import Tally
from reports.schema.accuracy import Band


def judge(output: Output, truth: Copied, tally: Tally | None) -> None:
    flat = [np.ascontiguousarray(raw(reading)).reshape(-1) for reading in truth.readings]
    got = np.ascontiguousarray(raw(output.got)[: flat[0].size])
    right, wrong = flat[0], np.zeros(output.got.size, np.bool_)
    if got.size < output.got.size:
        output.judgement.defined[output.key] = got.size
    if not same_bits(got, right):
        right = min(flat, key=lambda reading: np.count_nonzero(got != reading))
        wrong[: got.size] = got != right
        if truth.rivals:
            places, bits = truth.rivals
            wrong[places[got[places] == bits]] = False
    mismatches = int(np.count_nonzero(wrong))
    if tally:
        tally.add(Band(band="copy", count=got.size, rounded=got.size - mismatches, failed=mismatches))
    if mismatches:
        wrong = output.without_unwritten(wrong, lambda index: output.spot(index, right[index, ...]))
    undefined = mismatches and wrong.any() and not truth.binding
    output.note_judged(output.got.size if undefined else 0, "nothing defines the values of this call")
    if mismatches and wrong.any() and truth.binding:
        index = int(wrong.argmax())
        expected = msg(
            "{value} at {place}",
            value=show(right[index, ...].view(output.got.dtype)),
            place=output.place(index),
        )
        spot, actual = output.spot(index, right[index, ...]), show(output.got[index, ...])
        output.fail(
            Fault(
                "value", "not-a-copy", expected, actual, int(wrong.sum()), index=index, wrong=wrong, spot=spot
            )
        )
