"""The records of the family activation."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from cases.abi.call import Call
from cases.declaring.condition_texts import WRONG_OUT_SHAPE
from cases.declaring.domains import Operand
from cases.declaring.operator import Operator
from cases.declaring.shorthands import without_result
from cases.declaring.truths import Reading
from cases.families.elementwise.activation import activation, exact_activation, forbidding
from cases.families.elementwise.arithmetic import scaled_sum
from cases.families.elementwise.record import elementwise, in_family
from cases.families.elementwise.truths import Elementwise
from cases.families.elementwise.unary import unary
from cases.families.piecewise import with_variants
from cases.inputs import numbers, thresholds
from cases.operators import activation_gated, activation_prelu
from cases.rules.expectation import Rule
from oracles.bounds.activations import log_logistic, logistic
from oracles.elementwise import activations as truth
from oracles.functions import Function
from oracles.limits import Limits

_ERFINV = Limits(
    2, 16, 16, "OpenCL's limit for erf; it gives none for erfinv. 16-bit types are computed in float32"
)


@functools.cache
def _rectified(function: Function) -> Function:
    def after(part: Any, relu: Any = truth.relu) -> Any:
        return part and (lambda *x: relu(part(*x)))

    return replace(
        function,
        vectorised=after(function.vectorised),
        regular=after(function.regular, lambda total: max(total, 0)),
        on_integers=after(function.on_integers),
        on_complex=None,
        signed_zeros=False,
    )


def _then_relu(record: Operator) -> Operator:
    """Each legal way to compute the record's result is followed by a Relu, which adds no error."""
    inner = record.truths
    assert isinstance(inner, Elementwise)

    def readings(truths: Elementwise, call: Call) -> Iterator[Reading]:
        return (replace(each, function=_rectified(each.function)) for each in inner.readings(truths, call))

    return replace(record, truths=replace(inner, readings=readings))


def _often_zero(position: int, dtype: str, count: int, stream: Any) -> Any:
    if position:
        return numbers.assorted(dtype, count, stream)
    return numbers.periodic(thresholds.pool_with(dtype, 0), count, stream)


def _overflows(x: Any, factor: Any) -> Any:
    """With a negative factor, exp overflows float32 although the result may not."""
    return (x < 0) & (x * factor > 88.7)


def _buffer_rules(bound: Any) -> Iterator[Rule]:
    """The page gives buffer no shape and no use, so its status is for out alone."""

    def out_misfits(call: Call) -> bool:
        return len({each.shape for name in ("self", "out") for each in call.tensors_of(name)}) > 1

    yield without_result("out-shape", WRONG_OUT_SHAPE, out_misfits)
    yield without_result("buffer", "buffer is not empty", lambda call: call["buffer"].shape != (0,))


# As in torch_npu's calls, buffer is empty.
@with_variants(
    "LogSigmoidForward",
    along="",
    rules=_buffer_rules,
    self="*s",
    out="*s",
    buffer=Operand(lambda: (0,), dtype="self"),
)
def log_sigmoid_forward(self: Any) -> Any:
    return log_logistic(self), np.zeros(0)


# At -Inf, x times a gate is NaN, and its limit is 0.
_self_gated = functools.partial(activation, read_as=(lambda x, beta=1: x * beta == -np.inf, 0))
_at_lambda: dict[str, Any] = {"joints": lambda lambd, *_: [lambd]}
_at_3: dict[str, Any] = {"joints": lambda: [3]}
RECORDS = in_family(
    "activation",
    exact_activation("Relu", truth.relu),
    exact_activation(
        "Threshold",
        truth.threshold,
        settings=[(0.5, 20), (0, 0), (-1, -3), (3, 3), (0.1, -0.7)],
        joints=lambda limit, value: [limit],
    ),
    exact_activation(
        "Hardshrink", truth.hardshrink, settings=[(0.5,), (0,), (-1,), (2,), (0.3,)], **_at_lambda
    ),
    activation("SquaredRelu", truth.squared_relu),
    activation("LeakyRelu", truth.leaky_relu, settings=[(0.01,), (0,), (1,), (-0.5,), (3,), (0.2,)]),
    activation(
        "Softshrink",
        truth.softshrink,
        settings=[(0.5,), (0,), (2,), (0.3,)],
        **_at_lambda,
        **forbidding("lambd", lambda lambd: lambd < 0, (-0.5,)),
    ),
    activation(
        "Shrink",
        truth.shrink,
        read_as=(lambda x, *_: np.isnan(x), 0),
        settings=[(0.5, 0.25), (0, 1), (1.5, 0), (1, -2), (0.3, 1.7)],
        **_at_lambda,
        **forbidding("lambd", lambda lambd: lambd < 0, (-0.5, 0)),
    ),
    activation("Hardsigmoid", truth.hardsigmoid, **_at_3),
    _self_gated("Hardswish", truth.hardswish, **_at_3),
    activation(
        "Elu",
        truth.elu,
        read_as=(lambda x, alpha, scale, factor: _overflows(x, factor), -np.inf),
        settings=[(1, 1, 1), (0, 1, 1), (-2, 1, 1), (1, -0.5, 2), (1.7, 1.05, 0.3)],
    ),
    activation(
        "Celu",
        truth.celu,
        read_as=(lambda x, alpha: _overflows(x, 1 / alpha), -np.inf),
        settings=[(1,), (2,), (-2,), (0.3,)],
        **forbidding("alpha", lambda alpha: alpha == 0, (0,)),
    ),
    activation("Selu", truth.selu),
    activation("Sigmoid", logistic, of_complex=truth.COMPLEX_SIGMOID),
    activation("LogSigmoid", log_logistic),
    activation(
        "Softplus",
        truth.softplus,
        settings=[(1, 20), (1, 1), (2, 0), (-1, 5), (10, 50), (0.3, 2.1)],
        joints=lambda beta, limit: [limit / beta],
    ),
    activation(
        "Logit",
        truth.logit,
        settings=[(-1.0,), (0.0,), (0.25,), (1e-6,), (1e-3,)],
        joints=lambda eps: [0.5, eps, 1 - eps],
        edges=lambda dtype: [],
    ),
    _self_gated("Silu", truth.swish),
    _self_gated("Swish", truth.swish, settings=[(1,), (None,), (0,), (-2,), (1.702,)], optional=(1,)),
    _self_gated("FastGelu", truth.fast_gelu),
    _self_gated("Gelu", truth.gelu),
    _self_gated(
        "GeluV2",
        truth.gelu,
        settings=[(0,), (1,)],
        **forbidding("approximate", lambda approximate: approximate not in (0, 1), (2,), (-1,)),
    ),
    _self_gated("Mish", truth.mish),
    unary("Erfinv", truth.ERFINV, limits=_ERFINV, edges=lambda dtype: [0.5, 0.7]),
    elementwise("Heaviside", Function("heaviside", truth.heaviside, signed_zeros=False), column=_often_zero),
    _then_relu(scaled_sum("AddRelu", lambda x, y, alpha: x + alpha * y)),
    log_sigmoid_forward,
    activation_prelu.prelu,
    *activation_gated.FORWARD,
)
