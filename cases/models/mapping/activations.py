"""Activations and softmax. A name that ends in _backward is torch's own operator for the gradient."""

from __future__ import annotations

import functools
from typing import Any

from cases.models.launching import Random, differentiable, launch, session, with_gradients
from cases.models.mapping.arithmetic import cast, unary
from cases.models.mapping.table import maps
from cases.models.symbols import Symbol

unary("Relu", lambda g, x, y: launch("ThresholdBackward", g, y, 0))
maps("threshold_backward")(functools.partial(launch, "ThresholdBackward"))
maps("hardtanh_backward")(functools.partial(launch, "HardtanhBackward"))
maps("leaky_relu_backward")(functools.partial(launch, "LeakyReluBackward"))
maps("elu_backward")(functools.partial(launch, "EluBackward"))
maps("softplus_backward")(functools.partial(launch, "SoftplusBackward"))
maps("glu_backward")(functools.partial(launch, "GluBackward"))


def with_backward(name: str, x: Symbol, *attributes: Any, backward: str = "Backward") -> Symbol:
    """For an operator whose gradient takes the same arguments, after that of the result."""
    result = launch(name, x, *attributes)
    return with_gradients(result, (x, lambda g: launch(name + backward, g, x, *attributes)))


def _with_own_gradient(name: str, takes_result: bool = False) -> None:
    backward = maps(f"{name.lower()}_backward")(functools.partial(launch, f"{name}Backward"))
    unary(name, lambda g, x, y: backward(g, y if takes_result else x))


for _name in ("Silu", "Mish", "Hardswish", "Hardsigmoid"):
    _with_own_gradient(_name)
for _name in ("Sigmoid", "Tanh"):
    _with_own_gradient(_name, takes_result=True)


@maps("gelu_backward")
def _gelu_backward(g: Symbol, x: Symbol, approximate: str = "none") -> Any:
    if not session().has_values:
        launch("GeluBackward", g, x)
    return launch("GeluBackwardV2", g, x, approximate)


@maps("gelu npu_gelu")
def _gelu(x: Symbol, approximate: str = "none") -> Symbol:
    """Some releases of torch_npu launch aclnnGelu for both forms, although it is the approximation."""
    if not session().has_values:
        launch("Gelu", x)
    result = launch("GeluV2", x, {"none": 0, "tanh": 1}[approximate])
    return with_gradients(result, (x, lambda g: _gelu_backward(g, x, approximate)))


maps("hardtanh")(
    lambda x, min_val=-1, max_val=1, inplace=False: with_backward("Hardtanh", x, min_val, max_val)
)
maps("relu6")(lambda x, inplace=False: with_backward("Hardtanh", x, 0, 6))


@maps("leaky_relu")
def _leaky_relu(x: Symbol, negative_slope: Any = 0.01, inplace: bool = False) -> Symbol:
    result = launch("LeakyRelu", x, negative_slope)
    return with_gradients(result, (x, lambda g: launch("LeakyReluBackward", g, x, negative_slope, False)))


@maps("elu")
def _elu(x: Symbol, alpha: Any = 1.0, scale: Any = 1.0, input_scale: Any = 1.0) -> Symbol:
    factors = alpha, scale, input_scale
    return with_gradients(
        launch("Elu", x, *factors), (x, lambda g: launch("EluBackward", g, *factors, False, x))
    )


maps("Functional.elu")(lambda x, alpha=1.0, inplace=False: _elu(x, alpha))


unary("Selu", lambda g, x, y: launch("SeluBackward", g, y))
maps("celu")(lambda x, alpha=1.0, inplace=False: _elu(x, alpha, 1.0, 1 / alpha))
maps("_prelu_kernel")(lambda x, weight: launch("Prelu", x, weight.reshape(-1)))
maps("_prelu_kernel_backward")(lambda g, x, weight: launch("PreluBackward", g, x, weight.reshape(-1)))


@maps("prelu")
def _prelu(x: Symbol, weight: Symbol) -> Symbol:
    result = launch("Prelu", x, weight)
    return differentiable(result, (x, weight), lambda g, wanted: launch("PreluBackward", g, x, weight))


@maps("logsigmoid log_sigmoid log_sigmoid_forward")
def _log_sigmoid(x: Symbol) -> Symbol:
    result = launch("LogSigmoidForward", x)[0]
    return with_gradients(result, (x, lambda g: launch("LogSigmoidBackward", g, x, x)))


maps("log_sigmoid_backward")(lambda g, x, buffer: launch("LogSigmoidBackward", g, x, x))
maps("softplus")(lambda x, beta=1.0, threshold=20.0: with_backward("Softplus", x, beta, threshold))
maps("glu")(lambda x, dim=-1: with_backward("Glu", x, dim))
maps("npu_swiglu")(lambda x, dim=-1: with_backward("SwiGlu", x, dim, backward="Grad"))


def _normalised(name: str, x: Symbol, dim: int = -1, dtype: Any = None, _stacklevel: int = 3) -> Symbol:
    x = cast(x, dtype if isinstance(dtype, str) else None)
    y = launch(name, x, dim)
    return with_gradients(y, (x, lambda g: launch(f"{name}Backward", g, y, dim)))


softmax = maps("softmax _softmax _safe_softmax")(functools.partial(_normalised, "Softmax"))
log_softmax = maps("log_softmax _log_softmax")(functools.partial(_normalised, "LogSoftmax"))
maps("_softmax_backward_data")(lambda g, y, dim, dtype: launch("SoftmaxBackward", g, y, dim))
maps("_log_softmax_backward_data")(lambda g, y, dim, dtype: launch("LogSoftmaxBackward", g, y, dim))


@maps("dropout dropout1d dropout2d dropout3d alpha_dropout feature_dropout")
def dropout(
    x: Symbol, p: float = 0.5, training: bool = True, inplace: bool = False, train: bool = True
) -> Symbol:
    if p and training and train:
        raise Random
    return x
