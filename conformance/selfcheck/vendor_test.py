"""The vendor's own acceptance test, as its standard prescribes it, for comparison with the suite."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from cases.abi.call import Call
from cases.abi.dtypes import DTYPES, FLOATS, convert
from cases.declaring.operator import Operator
from cases.inputs.layouts import TIGHT
from cases.inputs.randomness import Stream
from conformance.judging.judgement import Judgement
from oracles.formats import FORMATS

_SIZES = (1, 32, 1000, 4096, 65537)
_CASES_EACH = 4


def vendor_calls(operator: Operator, stream: Stream) -> Iterator[Call]:
    """Dense tensors: half uniform in [-5, 5] and half normal, plus empty, boundary, NaN and Inf cases."""
    for typing in operator.natural_typings:
        dtype = typing[0]
        rows = [stream.uniform(size, -5, 5) for size in _SIZES for _ in range(_CASES_EACH)]
        rows += [
            stream.uniform(1, -5, 5) + stream.uniform(1, 0.1, 2) * stream.normal(len(row))
            for row in list(rows)
        ]
        if dtype in FLOATS:
            rows += [
                np.full(32, value)
                for value in (math.nan, math.inf, -math.inf, FORMATS[dtype].largest, -FORMATS[dtype].largest)
            ]
        shapes = [operator.inputs.shape_of_size(len(row)) for row in rows]
        for row, shape in (*zip(rows, shapes, strict=True), (np.zeros(0), operator.inputs.empty_shapes()[0])):
            values = np.abs(row) if DTYPES[dtype].numpy.kind == "u" else row
            operands = list(operator.inputs.draw(typing, shape, stream, stream))
            first = operands[operator.lead]
            resized = convert(
                np.resize(values, (first[0] if isinstance(first, tuple) else first).shape), dtype
            )
            operands[operator.lead] = (resized, *first[1:]) if isinstance(first, tuple) else resized
            yield operator.build(
                typing, operator.inputs.without_undefined(typing, tuple(operands)), TIGHT, TIGHT
            )


def vendor_notices(judgement: Judgement) -> bool:
    """It compares outputs once, and looks at no other memory."""
    return any(fault.kind != "memory" or fault.cause == "unwritten" for fault in judgement.faults)
