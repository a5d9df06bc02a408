"""Prelu, whose slopes are a tensor, and its gradient."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from cases.abi.call import Call
from cases.declaring.domains import Operand
from cases.declaring.shorthands import ONE_ELEMENT, without_result
from cases.families.piecewise import instead, with_variants
from cases.inputs.broadcasting import common_shape
from cases.inputs.designed_rows import DesignedRows
from oracles.elementwise.activations import leaky_relu

# A slope for each channel, one for all, and the first again as torch passes it.
_SELF, _WEIGHT = "n c *s | *s | n c *s", "c | *one | 1 c *ones"
_SIZES = {"one": ONE_ELEMENT, "ones": replace(ONE_ELEMENT, like="s")}


def _by_channel(weight: Any, self: Any) -> Any:
    return weight.reshape(() if self.ndim < 2 else (weight.size, *[1] * (self.ndim - 2)))


def _by_the_page(self: Any, weight: Any) -> Any:
    """An infinite slope gives NaN above 0 too."""
    return np.maximum(self, 0) + _by_channel(weight, self) * np.minimum(self, 0)


@with_variants(
    "Prelu",
    instead(_by_the_page),
    along="",
    sizes=_SIZES,
    self=Operand(_SELF, joints=lambda: [0]),
    weight=_WEIGHT,
    out=_SELF,
)
def prelu(self: Any, weight: Any) -> Any:
    return leaky_relu(self, _by_channel(weight, self))


def _has_other_size(call: Call) -> bool:
    x, weight = call.args["self"], call.args["weight"]
    return bool(x and weight and weight.size not in (1, math.prod(x.shape[1:2])))


def _does_not_broadcast(call: Call) -> bool:
    x, gradient = call.args["self"], call.args["gradOutput"]
    return bool(x and gradient and common_shape([x.shape, gradient.shape]) != x.shape)


# In the last form, gradOutput is broadcast.
@with_variants(
    "PreluBackward",
    along="n s",
    rows=DesignedRows(),
    sizes=_SIZES,
    conditions=[
        without_result(
            "weight-size", "weight has neither one element nor one for each channel", _has_other_size
        ),
        without_result("broadcast", "the inputs' shapes cannot be broadcast together", _does_not_broadcast),
    ],
    gradOutput=f"{_SELF} | c *s",
    self=Operand(f"{_SELF} | n c *s", joints=lambda: [0]),
    weight=f"{_WEIGHT} | c",
    gradInput=f"{_SELF} | n c *s",
    gradWeight=f"{_WEIGHT} | c",
)
def prelu_backward(gradOutput: Any, self: Any, weight: Any) -> Any:
    axes = tuple(axis for axis in range(self.ndim) if axis != 1 or weight.size == 1)
    terms = np.where(self > 0, 0, gradOutput * self)
    return np.where(self > 0, gradOutput, gradOutput * _by_channel(weight, self)), terms.sum(axes)
