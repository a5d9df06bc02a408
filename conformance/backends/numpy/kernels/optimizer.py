"""The optimizers."""

from __future__ import annotations

from typing import Any

import numpy as np

from cases.abi.call import PARAM_NULLPTR, Call, Shape
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import TILING_ERROR, Kernel, Refusal, computed, require, widened
from conformance.backends.numpy.shapes import sizes_of

_STATE = ("varRef", "mRef", "vRef", "sRef", "m", "v", "grad", "maxGradNormOptional", "maxGradNormOptionalRef")


def _state_shapes(call: Call, *operands: Any) -> list[Shape]:
    """The tensors that are no state hold one number."""
    if call.args.get("amsgrad") and None in call.args.values():
        raise Refusal(PARAM_NULLPTR, "amsgrad needs the largest v so far")
    for name, tensor in call.inputs.items():
        require(
            tensor.shape == call.input.shape if name in _STATE else tensor.size == 1, f"{name} does not fit"
        )
    require(call.args.get("mode", 0) in (0, 1), "mode must be 0 or 1")
    return [call.input.shape] * len(call.signature.outputs)


def _mixed(old: Array, new: Array, beta: Any) -> Array:
    return np.asarray(beta * old + (1 - beta) * new)


def _adam_w_v2(var: Array, m: Array, v: Array, largest: Array, grad: Array, step: Array, *rest: Any) -> Any:
    (lr, beta1, beta2, decay, eps), (amsgrad, maximize) = map(np.float32, rest[:5]), rest[5:]
    g, t = -grad if maximize else grad, np.float32(step.item())
    m, v = m + (1 - beta1) * (g - m), _mixed(v, g * g, beta2)
    largest = np.maximum(largest, v) if amsgrad else largest
    root = np.sqrt(largest if amsgrad else v) / np.sqrt(1 - beta2**t)
    return var * (1 - lr * decay) - lr / (1 - beta1**t) * (m / (root + eps)), m, v, largest


def _adam_w(var: Array, m: Array, v: Array, *rest: Any) -> Any:
    power1, power2, lr, decay, beta1, beta2, eps, grad, largest, amsgrad, maximize = rest
    g = -grad if maximize else grad
    m, v = _mixed(m, g, beta1), _mixed(v, g * g, beta2)
    v = np.maximum(largest, v) if amsgrad else v
    update = m / (1 - power1 * beta1) / (np.sqrt(v / (1 - power2 * beta2)) + eps)
    return var - lr * (update + decay * var), m, v


def _adam(var: Array, m: Array, v: Array, *rest: Any) -> Any:
    power1, power2, lr, beta1, beta2, eps, g, _, nesterov = rest
    m, v = _mixed(m, g, beta1), _mixed(v, g * g, beta2)
    rate = lr * np.sqrt(1 - power2) / (1 - power1)
    return var - rate * (_mixed(m, g, beta1) if nesterov else m) / (np.sqrt(v) + eps), m, v


def _ema_adam(g: Array, var: Array, m: Array, v: Array, s: Array, step: Array, *rest: Any) -> Any:
    (lr, ema, beta1, beta2, eps), (mode, corrects, decay) = map(np.float32, rest[:5]), rest[5:]
    g = g if mode else g + decay * var
    m, v = _mixed(m, g, beta1), _mixed(v, g * g, beta2)
    first, second = (1 - beta ** np.float32(step.item()) if corrects else 1 for beta in (beta1, beta2))
    update = m / first / (np.sqrt(v / second) + eps)
    var = var - lr * (update + decay * var if mode else update)
    return var, m, v, _mixed(s, var, ema)


def _sgd(params: Any, grads: Any, buffers: Any, scale: Any, *rest: Any) -> list[Array]:
    decay, momentum, lr, dampening, nesterov, maximize, is_first = rest
    grads = grads if scale is None else [each / scale[0] for each in grads]
    steps = [-g if maximize else g for g in grads]
    steps = [g + decay * p for g, p in zip(steps, params, strict=True)] if decay else steps
    if buffers:
        pairs = zip(buffers, steps, strict=True)
        buffers = steps if is_first else [momentum * b + (1 - dampening) * g for b, g in pairs]
        steps = [g + momentum * b for g, b in zip(steps, buffers, strict=True)] if nesterov else buffers
    return [*(p - lr * g for p, g in zip(params, steps, strict=True)), *grads, *(buffers or ())]


def _sgd_shapes(call: Call, params: Any, grads: Any, buffers: Any, scale: Any, *rest: Any) -> list[Shape]:
    lists = [[(each.dtype, each.shape) for each in items] for items in (params, grads, buffers) if items]
    require(all(each == lists[0] for each in lists), "the lists differ")
    require(len({each.dtype for each in params}) == 1, "the items differ in dtype")
    require(not min(rest[:4]) < 0, "a setting is negative")
    sizes_of("1", scale)
    return [shape for each in lists for _, shape in each]


def _update_scale(call: Call, scale: Array, count: Array, found: Array, *rest: Any) -> Any:
    growth, backoff, interval = rest
    if found.item():
        return widened(scale) * backoff, count * 0
    if count.item() + 1 != interval:
        return scale, count + 1
    grown = (widened(scale) * growth).astype(scale.dtype)
    return np.where(np.isfinite(grown), grown, scale), count * 0


def _scale_shapes(call: Call, *operands: Any) -> list[Shape]:
    if any(each.shape != (1,) for each in operands[:3]) or not 1 <= call["growthInterval"] < 2**31:
        raise Refusal(TILING_ERROR, "an input is no [1], or growthInterval is out of range")
    return [(1,), (1,)]


KERNELS = {
    "ApplyAdamWV2": computed(_adam_w_v2, _state_shapes, optional=(3,)),
    "ApplyAdamW": computed(_adam_w, _state_shapes),
    "ApplyAdam": computed(_adam, _state_shapes),
    "ApplyFusedEmaAdam": computed(_ema_adam, _state_shapes),
    "FusedSgd": computed(_sgd, _sgd_shapes, optional=(2,)),
    "AmpUpdateScale": Kernel(_update_scale, _scale_shapes),
}
