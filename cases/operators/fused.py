"""The records of the family fused: short chains of steps that models run in one kernel."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cases.abi.call import Shape
from cases.abi.dtypes import Array, convert
from cases.declaring.attributes import Axis, Limited
from cases.declaring.domains import Operand, Optional
from cases.declaring.few_inputs import AroundTiles
from cases.declaring.named_inputs import Example
from cases.declaring.named_shapes import Condition
from cases.declaring.record import operator
from cases.declaring.shorthands import must_fit
from cases.declaring.sizes import Known, Size
from cases.declaring.sparing import SmallInputs, sparing
from cases.inputs.randomness import Chooser, Stream
from cases.operators.norm_parts import affine

_TOKENS: list[Example] = [((2, 256, 1152), {}), ((49, 3, 1031), {})]


@operator(
    "ExpSegsum",
    family="fused",
    along="n",
    self="*b n",
    out=Operand("*b n n", dtype="self"),
    sizes={"b": Size(ranks=range(2, 4), affordable=300), "n": Size(affordable=300)},
    examples=[((1, 2, 256), {}), ((2, 24, 2, 64), {})],
)
def exp_segsum(self: Any, n: int) -> Any:
    terms = np.where(np.tri(n, k=-1, dtype=np.bool_), self[..., None], 0)
    return np.where(np.tri(n, dtype=np.bool_), np.exp(terms.cumsum(-2)), 0)


class _Factors(Operand):
    """A mask multiplies, so values other than 0 and 1 count too."""

    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        factors = convert([0, 1, 0, 1, 1, 2, 255 if dtype == "uint8" else -3], dtype)
        return stream.choices(factors, math.prod(shape)).reshape(shape)


@operator(
    "MaskedScale",
    family="fused",
    self="*s",
    mask=_Factors("*s"),
    scale=[2.0, 1 / 0.9, 1.0, -0.3, 0.0, 1e5],
    y=Operand("*s", dtype="self"),
)
def masked_scale(self: Any, mask: Any, scale: float) -> Any:
    return self * mask * scale


def _has_rows(first: str) -> Condition:
    return Condition(
        "the input is empty, and its scale or shift is not",
        lambda b, t, d, absent: t or not b * d or len(absent) == 2,
        first,
    )


@operator(
    "Modulate",
    family="fused",
    self="b t d",
    scaleOptional=Optional("b d | b 1 d | b d | b 1 d", dtype="self"),
    shiftOptional=Optional("b d | b 1 d | b 1 d | b d", dtype="self"),
    out=Operand("b t d", dtype="self"),
    conditions=[_has_rows("self")],
    examples=_TOKENS,
)
def modulate(self: Any, scaleOptional: Any, shiftOptional: Any, b: int, d: int) -> Any:
    scale, shift = (
        each if each is None else each.reshape(b, 1, d) for each in (scaleOptional, shiftOptional)
    )
    return affine(self, None if scale is None else 1 + scale, shift)


@operator(
    "ModulateBackward",
    family="fused",
    along="t",
    grad_output="b t d",
    input=Operand("b t d", dtype="grad_output"),
    scale=Optional("b d", dtype="grad_output"),
    shift=Optional("b d", dtype="grad_output"),
    grad_input=Operand("b t d", dtype="grad_output"),
    grad_scale=Optional("b d", dtype="grad_output", wanted=lambda absent: "scale" not in absent),
    grad_shift=Optional("b d", dtype="grad_output", wanted=lambda absent: "shift" not in absent),
    conditions=[_has_rows("grad_output")],
    examples=_TOKENS,
)
def modulate_backward(grad_output: Any, input: Any, scale: Any) -> Any:
    """The page multiplies by scale, so the caller must pass Modulate's scale plus 1."""
    grad_input = grad_output if scale is None else grad_output * scale[:, None]
    return grad_input, (grad_output * input).sum(1), grad_output.sum(1)


def _scaled_axes(s: Shape, axis: int, count: int) -> Shape:
    return s[axis:] if count < 0 else s[axis : axis + count] if count else (1,)


def _drawn_axes(choose: Chooser, s: Shape, axis: int, numAxes: int, scaleFromBlob: bool) -> Shape:
    return _scaled_axes(s, axis, numAxes if scaleFromBlob else choose.pick((1, -1, 2)))


def _is_as_stated(s: Shape, r: Shape, axis: int, numAxes: int, scaleFromBlob: bool) -> bool:
    return axis + numAxes <= len(s) and r == _scaled_axes(s, axis, numAxes if scaleFromBlob else len(r))


def _fits(s: Shape, r: Shape, axis: int, numAxes: int, scaleFromBlob: bool) -> bool:
    """The page also speaks of broadcasting, and says that numAxes is ignored without scaleFromBlob."""
    if scaleFromBlob:
        return _is_as_stated(s, r, axis, numAxes, True)
    return r in ((1,), s[axis : axis + len(r)])


@operator(
    "Scale",
    family="fused",
    x="*s",
    scale=Operand("*r", dtype="x"),
    bias=Optional("*r", dtype="x"),
    axis=Axis("s"),
    numAxes=Limited(1, -1, 2, 0, 3, legal=lambda count: count >= -1, beyond=[-2, 9]),
    scaleFromBlob=[True, False],
    y=Operand("*s", dtype="x"),
    sizes={"s": Size(ranks=range(1, 9), whole=True), "r": Size(drawn=_drawn_axes, follows=True)},
    conditions=[
        must_fit("scale", _fits),
        Condition("scale is broadcast, or an ignored numAxes is too large", _is_as_stated),
    ],
    examples=[((2, 64, 56, 56), {"axis": 1}), ((3, 67, 1031), {"axis": -1})],
)
def scale(x: Any, scale: Any, bias: Any, axis: int, r: Shape) -> Any:
    shape = (*r, *[1] * (x.ndim - axis - len(r)))
    return affine(x, scale.reshape(shape), None if bias is None else bias.reshape(shape))


class _Segments(AroundTiles):
    MOST_ELEMENTS = 600  # the result has a row for each


RECORDS = [
    sparing(exp_segsum, _Segments),
    sparing(masked_scale),
    *(sparing(each, SmallInputs) for each in (modulate, modulate_backward, scale)),
]
