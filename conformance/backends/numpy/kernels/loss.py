"""The kernels of the losses that compare each element with one target."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import Kernel, broadcast_shape, require, widened


def _whole_shape(call: Call, whole: str) -> Shape:
    """That of all inputs together. If `whole` names a tensor, the others must broadcast to it."""
    require(0 <= call["reduction"] <= (3 if "KlDiv" in call.api else 2), "reduction is out of range")
    require(call.args.get("beta", 0) >= 0, "beta is negative")
    (shape,) = broadcast_shape(call, *call.operands)
    require(all(call[name].shape == shape for name in whole.split()), "a tensor is larger than self")
    return shape


def _divisor(shape: Shape, reduction: int) -> int:
    return {1: math.prod(shape), 3: math.prod(shape[:1])}.get(reduction, 1)


def _arguments(call: Call, operands: tuple[Any, ...]) -> list[Any]:
    """Without reduction, and with 1 for an absent weight."""
    named = zip(call.signature.operands, operands, strict=True)
    given = [1 if each is None else each for name, each in named if name != "reduction"]
    return [widened(each) if isinstance(each, np.ndarray) else each for each in given]


def _loss(term: Callable[..., Any], reduced: Shape | None, whole: str = "", **options: Any) -> Kernel:
    """`reduced` is the shape of a sum. Without it, only the first axis is summed."""

    def compute(call: Call, *operands: Any) -> Any:
        terms, reduction = np.asarray(term(*_arguments(call, operands))), call["reduction"]
        if not reduction:
            return terms
        rows = terms.reshape(-1) if reduced is not None else np.atleast_1d(terms)
        total = rows.sum(0).reshape(call.output.shape)
        return (
            total
            if reduction == 2
            else total / _divisor(rows.shape[:1] if reduction == 1 else terms.shape, reduction)
        )

    def shapes(call: Call, *operands: Any) -> list[Shape]:
        shape = _whole_shape(call, whole)
        if call["self"].dtype == "int64":
            require(call["reduction"] != (call["target"].dtype == "int64"), "self is an integer")
        if not call["reduction"]:
            return [shape]
        return [shape[1:] if reduced is None else reduced]

    return Kernel(compute, shapes, **options)


def _gradient(slope: Callable[..., Any], whole: str = "") -> Kernel:
    def compute(call: Call, *operands: Any) -> Array:
        g, *others = _arguments(call, operands)
        return np.asarray(g * slope(*others) / _divisor(call.output.shape, call["reduction"]))

    return Kernel(compute, lambda call, *operands: [_whole_shape(call, whole)])


def _l1(x: Array, y: Array) -> Any:
    return np.abs(np.subtract(x, y, dtype=np.int64 if x.dtype == y.dtype == np.int64 else np.float32))


def _smooth_l1(x: Array, y: Array, beta: float) -> Any:
    apart = np.abs(x - y)
    return np.where(apart < beta, 0.5 * apart * apart / beta, apart - 0.5 * beta)


def _sigmoid(x: Array) -> Any:
    small = np.exp(-np.abs(x))
    return np.where(x < 0, small, 1) / (1 + small)


def _softplus(x: Array) -> Any:
    return np.logaddexp(x, 0)


def _entropy(x: Array, y: Array, weight: Any) -> Any:
    return weight * ((y - 1) * np.maximum(np.log1p(-x), -100) - y * np.maximum(np.log(x), -100))


def _kl_div(x: Array, y: Array, is_log: bool) -> Any:
    return np.exp(y) * (y - x) if is_log else np.where(y == 0, 0, y * np.log(y)) - y * x


KERNELS = {
    "L1Loss": _loss(_l1, ()),
    "MseLoss": _loss(lambda x, y: (x - y) ** 2, ()),
    "MseLossOut": _loss(lambda x, y: (x - y) ** 2, None),
    "SmoothL1Loss": _loss(_smooth_l1, (1,)),
    "SoftMarginLoss": _loss(lambda x, y: _softplus(-x * y), ()),
    "KlDiv": _loss(_kl_div, (1,)),
    "BinaryCrossEntropy": _loss(_entropy, (1,), "self target", optional=(2,)),
    "BinaryCrossEntropyWithLogits": _loss(
        lambda x, y, w, p: w * (p * y * _softplus(-x) + (1 - y) * _softplus(x)), (1,), "self target"
    ),
    "L1LossBackward": _gradient(lambda x, y: np.sign(x - y)),
    "MseLossBackward": _gradient(lambda x, y: 2 * (x - y)),
    "SmoothL1LossBackward": _gradient(
        lambda x, y, beta: np.where(np.abs(x - y) < beta, (x - y) / beta, np.sign(x - y))
    ),
    "SoftMarginLossBackward": _gradient(lambda x, y: -y * _sigmoid(-x * y)),
    "KlDivBackward": _gradient(lambda x, y, is_log: -np.exp(y) if is_log else -y, "self"),
    "KlDivTargetBackward": _gradient(
        lambda x, y, is_log: np.exp(y) * (y + 1 - x) if is_log else np.log(y) + 1 - x, "target"
    ),
    "BinaryCrossEntropyBackward": _gradient(
        lambda x, y, w: w * (x - y) / np.maximum(x * (1 - x), 1e-12), "self"
    ),
    "BinaryCrossEntropyWithLogitsBackward": _gradient(
        lambda x, y, w, p: w * ((1 - y) * _sigmoid(x) - p * y * _sigmoid(-x)), "self target"
    ),
    "BinaryCrossEntropyWithLogitsTargetBackward": _gradient(
        lambda x, y, w, p: w * (p * _softplus(-x) - _softplus(x)), "self target"
    ),
}
