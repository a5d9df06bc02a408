"""The activations that cut a tensor in two and gate one half with the other, and their gradients."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import DTYPES, Array
from cases.declaring.attributes import AnyNumber, Axis
from cases.declaring.domains import Between, Operand
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.row_groups import RowGroups
from cases.declaring.shorthands import ONE_ELEMENT
from cases.declaring.sizes import Size
from cases.families.piecewise import at_limits, gelu_slope, instead, times_swish_slope, with_variants
from cases.rules.expectation import Rule
from oracles.bounds import sigmoid, stored
from oracles.bounds.activations import product
from oracles.elementwise.activations import GELU_GATES, gelu

_WHOLE, _HALF = "*a 2*h *b", "*a h *b"
_DIM = Axis("h")
_LIKE_SELF = functools.partial(Operand, dtype="self")


def halves(x: Any, dim: int, left_first: bool = True) -> Any:
    return np.split(x, 2, dim)[:: 1 if left_first else -1]


@with_variants("Glu", self=_WHOLE, dim=_DIM, out=_HALF)
def glu(self: Any, dim: int) -> Any:
    a, b = halves(self, dim)
    return a * sigmoid(b)


@with_variants("GluBackward", gradOut=_HALF, self=_WHOLE, dim=_DIM, out=_WHOLE)
def glu_backward(gradOut: Any, self: Any, dim: int) -> Any:
    a, b = halves(self, dim)
    s = sigmoid(b)
    return np.concatenate([gradOut * s, product(gradOut, s, a, 1 - s)], dim)


def _aligned(*lines: str) -> Any:
    def is_unaligned(call: Call, target: Any) -> bool:
        x, dim = call.args["x"], call["dim"]
        if not x or not target.aclnn or (lines and target.line not in lines):
            return False
        return bool(math.prod(x.shape[dim:]) // 2 * DTYPES[x.dtype].size % 64)

    # As a rule about values, it leaves the small calls that show which dtypes are valid alone.
    rule = Rule("aligned", "a half of x is no multiple of 64 bytes", is_unaligned, by_values=True)
    return {"conditions": [rule], "sizes": {"h": Size(usual=(32, 64, 96, 1024, 11008))}}


@with_variants("SwiGlu", at_limits("x"), **_aligned("INF"), x=_WHOLE, dim=_DIM, out=_HALF)
def swi_glu(x: Any, dim: int) -> Any:
    a, b = halves(x, dim)
    return product(a, sigmoid(a), b)


@with_variants("SwiGluGrad", at_limits("x"), **_aligned("INF"), yGrad=_HALF, x=_WHOLE, dim=_DIM, out=_WHOLE)
def swi_glu_grad(yGrad: Any, x: Any, dim: int) -> Any:
    a, b = halves(x, dim)
    return np.concatenate([times_swish_slope(a, yGrad, b), product(a, sigmoid(a), yGrad)], dim)


def _side(name: str) -> dict[str, Any]:
    """Only V3 can activate the left half."""
    return {"activateLeft": [False, True]} if "V3" in name else {"derived": {"activateLeft": lambda: False}}


def _ge_glu(name: str) -> Operator:
    outputs = {"out": _LIKE_SELF(_HALF), "outGelu": _LIKE_SELF(_HALF)}

    @with_variants(
        name, at_limits("self"), self=_WHOLE, dim=_DIM, approximate=[1, 0], **_side(name), **outputs
    )
    def ge_glu(self: Any, dim: int, approximate: int, activateLeft: bool, dtypes: Any) -> Any:
        gated, other = halves(self, dim, activateLeft)
        activated = gelu(gated, approximate)
        return other * stored(activated, dtypes["self"]), activated

    return ge_glu


def _saved_gelu(self: Array, dim: int, approximate: int, activateLeft: bool) -> Any:
    return gelu(halves(self.real.astype(np.float64), dim, activateLeft)[0], approximate)


def _ge_glu_backward(name: str) -> Operator:
    def backward(
        gradOutput: Any, self: Any, gelu: Any, dim: int, approximate: int, activateLeft: bool
    ) -> Any:
        gated, other = halves(self, dim, activateLeft)
        parts = [product(gradOutput, other, gelu_slope(gated, approximate)), gradOutput * gelu]
        return np.concatenate(parts if activateLeft else parts[::-1], dim)

    def recomputing(gradOutput: Any, self: Any, dim: int, approximate: int, activateLeft: bool) -> Any:
        activated = gelu(halves(self, dim, activateLeft)[0], approximate)
        return backward(gradOutput, self, activated, dim, approximate, activateLeft)

    text = "Atlas inference offers only the tanh form"
    return with_variants(
        name,
        at_limits("self"),
        instead(recomputing),
        conditions=[Condition(text, lambda line, approximate: line != "INF" or approximate == 1)],
        gradOutput=_HALF,
        self=_WHOLE,
        gelu=Operand(_HALF, saved=_saved_gelu),
        dim=_DIM,
        approximate=[1, 0],
        **_side(name),
        gradInput=_WHOLE,
    )(backward)


def _on_the_last_axis(
    name: str, *variants: Any, sizes: Any = (), **parameters: Any
) -> Callable[[Any], Operator]:
    return with_variants(
        name,
        *variants,
        along="h",
        sizes={
            "h": Size(usual=(16, 256, 512), promised=512),
            "rows": Size(affordable=200_000),
            **dict(sizes),
        },
        conditions=[Condition("there are more than 200,000 rows", lambda rows: math.prod(rows) <= 200_000)],
        **parameters,
        out=Operand("*rows h", dtype="input"),
    )


@_on_the_last_axis(
    "GeluMul",
    at_limits("input"),
    options={"optional": (1,)},
    input="*rows 2*h",
    approximateOptional=["none", "tanh", None],
)
def gelu_mul(input: Any, approximateOptional: str | None) -> Any:
    a, b = halves(input, -1)
    return product(a, GELU_GATES[approximateOptional or "none"](a), b)


def _a_middle_element(input: Array, h: int) -> Any:
    """So that elements lie on the threshold, and on both sides of it."""
    return np.median([*input[..., :h].real.flat[:62], 0.5][: min(input.size // 2, 62) | 1])


def _only_above(input: Any, threshold: Any) -> Any:
    """As the Threshold activation that the page names."""
    a, b = halves(input, -1)
    return np.where(a > threshold.reshape(()), a, 0) * b


@_on_the_last_axis(
    "FatreluMul",
    instead(_only_above),
    sizes={"one": ONE_ELEMENT},
    input="*rows 2*h",
    threshold=Between("*one", saved=_a_middle_element),
)
def fatrelu_mul(input: Any, threshold: Any) -> Any:
    a, b = halves(input, -1)
    return np.where(a < threshold.reshape(()), 0, a) * b


@with_variants(
    "ClippedSwiglu",
    along="a b",
    sizes={"groups": Size(promised=1024)},
    conditions=[Condition("limit is not positive", lambda limit: limit > 0)],
    x=Between(_WHOLE, joints=lambda limit: [limit, -limit]),
    groupIndexOptional=RowGroups("groups", rows=lambda a: math.prod(a), optional=True, dtype="int64"),
    dim=_DIM,
    alpha=AnyNumber(1.702, 1.0, -0.5),
    limit=AnyNumber(7.0, 1.3, 100.0),
    bias=AnyNumber(1.0, 0.0, -0.3),
    interleaved=[True, False],
    out=Operand(_HALF, dtype="x"),
)
def clipped_swiglu(
    x: Any,
    groupIndexOptional: Any,
    a: Shape,
    h: int,
    b: Shape,
    alpha: float,
    limit: float,
    bias: float,
    interleaved: bool,
) -> Any:
    if groupIndexOptional is not None and groupIndexOptional.sum() < math.prod(a):
        return None
    rows = x.reshape(math.prod(a), 2 * h * math.prod(b))
    gated, other = (rows[:, ::2], rows[:, 1::2]) if interleaved else halves(rows, 1)
    gated, other = np.minimum(gated, limit), np.clip(other, -limit, limit)
    return product(gated, sigmoid(gated * alpha), other + bias).reshape(*a, h, *b)


FORWARD = [glu, swi_glu, _ge_glu("GeGlu"), _ge_glu("GeGluV3"), gelu_mul, fatrelu_mul, clipped_swiglu]
BACKWARD = [
    glu_backward,
    swi_glu_grad,
    _ge_glu_backward("GeGluBackward"),
    _ge_glu_backward("GeGluV3Backward"),
]
