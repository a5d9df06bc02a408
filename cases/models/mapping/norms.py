"""Normalisations."""

from __future__ import annotations

import math
from typing import Any

from cases.models.launching import differentiable, launch, only_backward, trainable
from cases.models.mapping.arithmetic import clamp_min, div, mul
from cases.models.mapping.products import per_axis
from cases.models.mapping.reductions import total, vector_norm
from cases.models.mapping.table import MAPPINGS, maps
from cases.models.symbols import Symbol, constant
from oracles.formats import FORMATS


@maps("layer_norm native_layer_norm")
def _layer_norm(
    x: Symbol,
    normalized_shape: Any,
    weight: Any = None,
    bias: Any = None,
    eps: float = 1e-5,
    cudnn: bool = False,
) -> Symbol:
    shape = per_axis(normalized_shape, 1)
    result, *saved = launch("LayerNorm", x, shape, weight, bias, eps)
    return differentiable(
        result,
        (x, weight, bias),
        lambda g, wanted: launch("LayerNormBackward", g, x, shape, *saved, weight, bias, wanted),
    )


@maps("native_layer_norm_backward")
def _layer_norm_backward(
    g: Symbol, x: Symbol, shape: Any, mean: Any, rstd: Any, weight: Any, bias: Any, wanted: Any
) -> None:
    only_backward(g, wanted, lambda: _layer_norm(trainable(x), shape, weight, bias))


@maps("npu_rms_norm")
def _npu_rms_norm(x: Symbol, gamma: Symbol, epsilon: float = 1e-6) -> Symbol:
    result, rstd = launch("RmsNorm", x, gamma, epsilon)
    return differentiable(result, (x, gamma), lambda g, wanted: launch("RmsNormGrad", g, x, rstd, gamma))


@maps("rms_norm _fused_rms_norm")
def _rms_norm(x: Symbol, normalized_shape: Any, weight: Any = None, eps: float | None = None) -> Symbol:
    gamma = weight or constant(x.dtype, tuple(normalized_shape), 1)
    return _npu_rms_norm(x, gamma, eps or 2.0 ** (1 - FORMATS[x.dtype].precision))


@maps("group_norm")
def _group_norm(
    x: Symbol, num_groups: int, weight: Any = None, bias: Any = None, eps: float = 1e-5, cudnn: bool = False
) -> Symbol:
    sizes = *x.shape[:2], math.prod(x.shape[2:]), num_groups
    result, *saved = launch("GroupNorm", x, weight, bias, *sizes, eps)
    gamma = weight or constant(x.dtype, x.shape[1:2], 1)
    return differentiable(
        result,
        (x, weight, bias),
        lambda g, wanted: launch("GroupNormBackward", g, x, *saved, gamma, *sizes, wanted),
    )


maps("native_group_norm")(
    lambda x, weight, bias, n, c, size, groups, eps: _group_norm(x, groups, weight, bias, eps)
)


@maps("native_group_norm_backward")
def _group_norm_backward(g: Symbol, x: Symbol, mean: Any, rstd: Any, weight: Any, *more: Any) -> None:
    only_backward(g, more[-1], lambda: _group_norm(trainable(x), more[-2], weight, weight))


@maps("batch_norm native_batch_norm _batch_norm_impl_index")
def _batch_norm(
    x: Symbol,
    weight: Any,
    bias: Any,
    mean: Any,
    variance: Any,
    training: bool,
    momentum: float,
    eps: float,
    cudnn: bool = False,
) -> Symbol:
    result, *saved = launch("BatchNorm", x, weight, bias, mean, variance, training, momentum, eps)[2:]
    return differentiable(
        result,
        (x, weight, bias),
        lambda g, wanted: launch(
            "BatchNormBackward", g, x, weight, mean, variance, *saved, training, eps, wanted
        ),
    )


@maps("Functional.batch_norm")
def _functional_batch_norm(
    x: Symbol,
    running_mean: Any,
    running_var: Any,
    weight: Any = None,
    bias: Any = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Symbol:
    return _batch_norm(x, weight, bias, running_mean, running_var, training, momentum, eps)


@maps("_native_batch_norm_legit")
def _legit_batch_norm(*given: Any) -> Symbol:
    if len(given) < 8:  # this form has no running statistics
        given = (*given[:3], None, None, *given[3:])
    return _batch_norm(*given)


@maps("Functional.instance_norm")
def _instance_norm(
    x: Symbol,
    running_mean: Any = None,
    running_var: Any = None,
    weight: Any = None,
    bias: Any = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Symbol:
    """torch takes the channels of all samples for those of one batch."""
    given = weight, bias, running_mean, running_var
    weight, bias, mean, variance = (each and MAPPINGS["repeat"](each, x.shape[0]) for each in given)
    batch = x.reshape(1, -1, *x.shape[2:])
    return _batch_norm(batch, weight, bias, mean, variance, use_input_stats, momentum, eps).reshape(*x.shape)


maps("_native_batch_norm_legit_no_training")(lambda *given: _legit_batch_norm(*given[:5], False, *given[5:]))


@maps("native_batch_norm_backward")
def _batch_norm_backward(g: Symbol, x: Symbol, weight: Any, mean: Any, variance: Any, *more: Any) -> None:
    training, eps, wanted = more[-3:]
    only_backward(
        g, wanted, lambda: _batch_norm(trainable(x), weight, weight, mean, variance, training, 0.1, eps)
    )


@maps("normalize")
def _normalize(x: Symbol, p: float = 2.0, dim: Any = 1, eps: float = 1e-12, out: Any = None) -> Any:
    return div(x, clamp_min(vector_norm(x, p, dim, True), eps))


@maps("cosine_similarity")
def _cosine_similarity(x1: Symbol, x2: Symbol, dim: int = 1, eps: float = 1e-8) -> Symbol:
    return total(mul(*(_normalize(each, 2.0, dim, eps) for each in (x1, x2))), dim)
