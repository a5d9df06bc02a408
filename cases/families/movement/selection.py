"""What a masked selection must hold. out has room for every element, and only its start is defined."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from cases.abi.call import Call
from cases.abi.dtypes import DTYPES, Array, numeric, raw
from cases.declaring.parts import Truths
from cases.declaring.truths import Copied, Truth, Unjudged
from oracles.casts import cast
from oracles.formats import FORMATS


def _selected(call: Call) -> Array:
    values, mask = call.operands
    bits, is_chosen = np.broadcast_arrays(raw(values), mask != 0)
    return np.asarray(bits[is_chosen].view(values.dtype))


class Selection(Truths):
    def truth(self, call: Call) -> Sequence[Truth] | None:
        if any(self.operator.shapes.flaws(call.operands)):
            return None
        dtype, out = call.dtypes
        selected = _selected(call)
        if dtype == out:
            return [Copied((selected,), shapes=[selected.shape])]
        chosen = numeric(selected, dtype)
        converted = cast(chosen, DTYPES[out].numpy)
        size = np.abs(cast(chosen, np.dtype(np.float64)))
        is_plain = (size == 0) | ((size >= FORMATS["float16"].smallest_normal) & (size < math.inf))
        if out == "complex32" or not np.all(is_plain & (cast(converted, chosen.dtype) == chosen)):
            return [Unjudged("the page does not say how a selected element is rounded to out's dtype")]
        return [Copied((converted,), shapes=[selected.shape])]
