"""The norms whose weights belong to channels: BatchNorm, GroupNorm and InstanceNorm."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import Kernel, computed, require
from conformance.backends.numpy.kernels.norm import Shapes, affine, asking, gradients, moments, standardised
from conformance.backends.numpy.shapes import shaped, sizes_of

_BATCH = (0, 2)
_GROUP, _CHANNEL = (2, 3), (0, 3)


def _flat(x: Array) -> Array:
    return x.reshape(*x.shape[:2], math.prod(x.shape[2:]))


def _columns(*tensors: Any) -> list[Any]:
    return [each if each is None else each[:, None] for each in tensors]


def _updated(old: Any, new: Array, momentum: float) -> Any:
    return old if old is None else old * (1 - momentum) + new * momentum


def _batch_norm(saves_rstd: bool, x: Array, weight: Any, bias: Any, *rest: Any) -> list[Any]:
    running_mean, running_variance, training, momentum, eps = rest
    mean, variance, count = running_mean, running_variance, len(x) * math.prod(x.shape[2:])
    if training:
        mean, variance = (each.ravel() for each in moments(_flat(x), _BATCH))
        running_mean = _updated(running_mean, mean, momentum)
        running_variance = _updated(running_variance, variance * (count / max(count - 1, 1)), momentum)
    rstd = 1 / np.sqrt(variance + eps)
    y = _elemt(x, weight, bias, mean, rstd)
    return [running_mean, running_variance, y, mean, rstd if saves_rstd else variance]


def _elemt(x: Array, weight: Any, bias: Any, mean: Array, rstd: Array, eps: float = 0) -> Any:
    return affine((_flat(x) - mean[:, None]) * rstd[:, None], *_columns(weight, bias)).reshape(x.shape)


def _batch_norm_backward(saves_rstd: bool, g: Array, x: Array, weight: Any, *rest: Any) -> list[Any]:
    training, eps = rest[4:6]
    mean, spread = rest[2:4] if training else rest[:2]
    rstd = spread if training and saves_rstd else 1 / np.sqrt(spread + eps)
    mean, rstd, weight = _columns(mean, rstd, weight)
    dx, *sums = gradients(_flat(g), _flat(x), mean, rstd, weight, _BATCH, _BATCH)
    return [(dx if training else affine(_flat(g) * rstd, weight)).reshape(x.shape), *sums]


def _has_statistics(call: Call) -> bool:
    names = ("saveMean", "saveInvstd") if call["training"] else ("runningMean", "runningVar")
    return all(call.args[name] for name in names) and call.args.get("version", 0) in (0, 1)


def _backward_shapes(call: Call, *operands: Any) -> Any:
    saved = call.args["saveMean"] or call.args["saveInvstd"]
    size = "0" if saved and not saved.size and not call["training"] and "version" not in call.args else "c"
    text = f"b c *s, b c *s, c, c, c, {size}, {size} -> b c *s, c, c"
    return shaped(text, _has_statistics)(call, *operands)


def _by_line(function: Callable[..., Any], shapes: Shapes, *optional: str) -> Kernel:
    """Only Ascend 950 saves rstd. The others save the variance."""
    make = functools.partial(computed, shapes=shapes, optional_outputs=optional)
    return make(functools.partial(function, False), on_lines={"950": make(functools.partial(function, True))})


def _stats(x: Array, eps: float) -> list[Any]:
    return [each.ravel() for each in standardised(_flat(x), _BATCH, None, None, eps)[1:]]


def _reduce_backward(g: Array, x: Array, mean: Array, rstd: Array, *rest: Any) -> list[Any]:
    total, moment = _flat(g).sum(_BATCH), (_flat(g) * (_flat(x) - mean[:, None])).sum(_BATCH)
    return [total, moment, moment * rstd, total]


def _elemt_backward(g: Array, x: Array, *rest: Any) -> Any:
    (mean, rstd, weight, total, moment), count = _columns(*rest[:5]), float(rest[5].sum())
    share = np.float32(count)
    dx = _flat(g) - total / share - (_flat(x) - mean) * (rstd * rstd * (moment / share))
    return (dx * affine(rstd, weight)).reshape(x.shape)


def _merged(mean: Array, variance: Array, count: Any, running: Any, momentum: float, eps: float) -> list[Any]:
    unbiased = variance * (count / (count - 1))
    updated = _updated(running[0], mean, momentum), _updated(running[1], unbiased, momentum)
    return [*updated, mean, 1 / np.sqrt(variance + eps)]


def _gather_with_counts(x: Array, means: Array, rstds: Array, *rest: Any) -> list[Any]:
    *running, momentum, eps, counts = rest
    count, counts = counts.sum(), counts[:, None]
    mean = (means * (counts / count)).sum(0)
    variance = (counts * (1 / np.square(rstds) - eps + np.square(means - mean))).sum(0) / count
    return _merged(mean, variance, count, running, momentum, eps)


def _gather(sums: Array, squares: Array, counts: Array, *rest: Any) -> list[Any]:
    count = np.float32(counts.sum())
    mean = sums.sum(0) / count
    return _merged(mean, squares.sum(0) / count - mean * mean, count, rest[:2], *rest[2:])


def _has_channels(call: Call) -> bool:
    return bool(call.input.shape[1])


def _grouped(x: Array, groups: int) -> Array:
    return x.reshape(len(x), groups, x.shape[1] // groups, math.prod(x.shape[2:]))


def _weights(groups: int, *tensors: Any) -> list[Any]:
    return [each if each is None else each.reshape(groups, each.size // groups, 1) for each in tensors]


def group_norm(
    x: Array, gamma: Any, beta: Any, groups: int, eps: float, swish: Any = False, scale: float = 1
) -> Any:
    gamma, beta = _weights(groups, gamma, beta)
    y, mean, rstd = standardised(_grouped(x, groups), _GROUP, gamma, beta, eps)
    y = y * (1 / (1 + np.exp(-scale * y))) if swish else y
    return [y.reshape(x.shape), mean[..., 0, 0], rstd[..., 0, 0]]


def _group_gradients(g: Array, x: Array, mean: Array, rstd: Array, gamma: Any, *rest: Any) -> list[Any]:
    groups, statistics = mean.shape[1], (mean[..., None, None], rstd[..., None, None])
    (weight,) = _weights(groups, gamma)
    dx, *sums = gradients(_grouped(g, groups), _grouped(x, groups), *statistics, weight, _GROUP, _CHANNEL)
    return [dx.reshape(x.shape), *(each.ravel() for each in sums)]


def _swish_gradients(
    g: Array, mean: Array, rstd: Array, x: Array, gamma: Array, beta: Array, *rest: Any
) -> Any:
    groups, _, scale = rest[:3]
    unit = (_grouped(x, groups) - mean[..., None, None]) * rstd[..., None, None]
    z = scale * affine(unit, *_weights(groups, gamma, beta)).reshape(x.shape)
    s = 1 / (1 + np.exp(-z))
    return _group_gradients(g * (s * (1 + z * (1 - s))), x, mean, rstd, gamma)


def _in_groups(text: str) -> Shapes:
    """G stands for the number of groups."""

    def shapes(call: Call, *operands: Any) -> Any:
        groups, sizes = call.args.get("group", call.args.get("numGroups")), sizes_of("b c *s", call.input)
        require(groups > 0 and not sizes["c"] % groups and call.args.get("eps", 1) > 0, "bad group or eps")
        stated = {"N": sizes["b"], "C": sizes["c"], "HxW": math.prod(sizes["s"])}
        require(stated.items() <= call.args.items() or "N" not in call.args, "N, C or HxW does not fit")
        return shaped(text.replace("G", str(groups)))(call, *operands)

    return shapes


def _instance_norm(x: Array, gamma: Array, beta: Array, layout: str, eps: float) -> list[Any]:
    axes = (layout.index("H"), layout.index("W"))
    gamma, beta = (np.expand_dims(each, (0, *axes)) for each in (gamma, beta))
    return [standardised(x, axes, gamma, beta, eps)[0], *moments(x, axes)]


def _instance_shapes(call: Call, x: Array, gamma: Array, beta: Array, layout: str, eps: float) -> list[Shape]:
    require(layout in ("NCHW", "NHWC"), "dataFormat is unknown")
    whole, kept = " ".join(layout), " ".join(layout.replace("H", "1").replace("W", "1"))
    return list(shaped(f"{whole}, C, C -> {whole}, {kept}, {kept}")(call))


_RUNNING, _SAVED, _WEIGHTS = ("runningMean", "runningVar"), ("saveMean", "saveInvstd"), ("weight", "bias")
_GRADIENTS = ("gradInput", "gradWeight", "gradBias", "gradGammaOut", "gradBetaOut", "sumDy", "sumDyXmu")
_FORWARD = _in_groups("b c *s, c, c -> b c *s, b G, b G")
KERNELS = {
    "BatchNorm": _by_line(
        _batch_norm,
        asking(
            shaped("b c *s, c, c, c, c -> c, c, b c *s, c, c", _has_statistics),
            lambda call: (False, False, True, call["training"], call["training"]),
        ),
        *(*_WEIGHTS, *_RUNNING, *_SAVED),
    ),
    "BatchNormBackward FastBatchNormBackward": _by_line(
        _batch_norm_backward, asking(_backward_shapes), *_WEIGHTS, *_RUNNING, *_SAVED, *_GRADIENTS
    ),
    "BatchNormStats": computed(_stats, shaped("b c *s -> c, c", _has_channels)),
    "BatchNormReduce": computed(
        lambda x: [_flat(each).sum(_BATCH) for each in (x, x * x)], shaped("b c h w -> c, c")
    ),
    "BatchNormElemt": computed(_elemt, shaped("b c *s, c, c, c, c -> b c *s", _has_channels)),
    "BatchNormReduceBackward": computed(
        _reduce_backward,
        asking(
            shaped("b c *s, b c *s, c, c, c -> c, c, c, c", _has_channels),
            lambda call: (call["inputG"], call["inputG"], call["weightG"], call["biasG"]),
        ),
        optional_outputs=(*_WEIGHTS, *_GRADIENTS),
    ),
    "BatchNormElemtBackward": computed(
        _elemt_backward, shaped("b c *s, b c *s, c, c, c, c, c, *k -> b c *s", _has_channels), optional=(4,)
    ),
    "BatchNormGatherStatsWithCounts": computed(
        _gather_with_counts, shaped("b c *s, k c, k c, c, c, k -> c, c, c, c"), optional=(3, 4)
    ),
    "SyncBatchNormGatherStats": computed(_gather, shaped("k c, k c, k, c, c -> c, c, c, c")),
    "GroupNorm": computed(
        lambda x, gamma, beta, *rest: group_norm(x, gamma, beta, *rest[3:]), _FORWARD, optional=(1, 2)
    ),
    "GroupNormSilu": computed(functools.partial(group_norm, swish=True), _FORWARD, optional=(1, 2)),
    "GroupNormSiluV2": computed(group_norm, _FORWARD, optional=(1, 2)),
    "GroupNormSwish": computed(lambda *operands: group_norm(*operands[:4], *operands[5:]), _FORWARD),
    "GroupNormBackward": computed(
        _group_gradients,
        asking(_in_groups("b c *s, b c *s, b G, b G, c -> b c *s, c, c")),
        optional=(4,),
        optional_outputs=_GRADIENTS,
    ),
    "GroupNormSwishGrad": computed(
        _swish_gradients, _in_groups("b c *s, b G, b G, b c *s, c, c -> b c *s, c, c")
    ),
    "InstanceNorm": computed(_instance_norm, _instance_shapes),
}
