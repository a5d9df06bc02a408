"""Judges an output that must be a rearrangement of the input's bits."""

from __future__ import annotations

import numpy as np

from cases.abi.dtypes import raw
from cases.families.truth import Copied
from conformance.judging.judgement import Fault, Judgement, show
from conformance.judging.tally import Tally
from reports.schema.accuracy import Band


def judge(judgement: Judgement, truth: Copied, tally: Tally | None) -> None:
    got = judgement.result()
    readings = ((reading.reshape(-1), raw(got) != reading.reshape(-1)) for reading in truth.readings)
    right, wrong = min(readings, key=lambda reading: np.count_nonzero(reading[1]))
    mismatches = int(np.count_nonzero(wrong))
    if tally:
        tally.add(Band(band="copy", count=got.size, rounded=got.size - mismatches, failed=mismatches))
    wrong = judgement.without_unwritten(got, wrong, lambda index: judgement.spot(index, right[index, ...]))
    if not wrong.any():
        return
    if not truth.binding:
        judgement.undefined, judgement.note = True, "nothing defines the values of this call"
        judgement.judged = False
        return
    index = int(wrong.argmax())
    place = [int(k) for k in np.unravel_index(index, judgement.call.output.shape)]
    expected = f"{show(right[index, ...].view(got.dtype))} at {place}"
    spot = judgement.spot(index, right[index, ...])
    judgement.faults.append(
        Fault(
            "value",
            "not-a-copy",
            expected,
            show(got[index, ...]),
            int(wrong.sum()),
            index=index,
            wrong=wrong,
            spot=spot,
        )
    )
