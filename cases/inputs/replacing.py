"""Changes one tensor of a call, to make the call invalid."""

from __future__ import annotations

from dataclasses import replace

from cases.abi.call import Call, Shape
from cases.abi.dtypes import FORMAT_RANKS
from cases.inputs import numbers
from cases.inputs.layouts import DENSE, Layout, place, place_output


def with_tensor(call: Call, key: str, dtype: str, shape: Shape, layout: Layout = DENSE) -> Call:
    """The call with one tensor replaced by another of harmless values."""
    if key in call.inputs:
        tensor = place(dtype, numbers.harmless(dtype, shape), layout)
    else:
        tensor = place_output(dtype, shape, layout)
    keeps_format = FORMAT_RANKS.get(call.tensors[key].format) == len(shape)
    return call.with_tensors(
        {key: replace(tensor, format=call.tensors[key].format) if keeps_format else tensor}
    )
