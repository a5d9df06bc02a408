"""The convolutions."""

from __future__ import annotations

from cases.abi.call import Call
from conformance.backends.torch.form import FORMAT, has_natural_formats
from conformance.backends.torch.forms.cube import on_the_cube, other_mode

_EACH_SIDE = "a padding for each side of an axis"


def _pads_each_side(call: Call) -> bool:
    return len(call["padding"]) != len(call["stride"])


def _convolution(call: Call) -> str:
    padding = "{4}[::2]" if _pads_each_side(call) else "{4}"
    return "torch.convolution({0}, {1}, {2}, {3}, " + padding + ", {5}, {6}, {7}, {8})"


def _other_convolution(call: Call) -> str:
    if not has_natural_formats(call):
        return FORMAT
    return _EACH_SIDE if _pads_each_side(call) and call["padding"][::2] != call["padding"][1::2] else ""


FORMS = {
    "Convolution": on_the_cube(
        "conv",
        _convolution,
        _other_convolution,
        optional=(2,),
        unless_on_npu=lambda call: _EACH_SIDE if _pads_each_side(call) else other_mode(call),
    ),
}
