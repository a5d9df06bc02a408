"""The pools. Each works along one axis after another, on the start and the end of each window."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import Kernel, require, widened

_OTHER_NAMES = {"kernelShape": "kernelSize", "strides": "stride", "dilations": "dilation"}
_OTHER_NAMES |= dict.fromkeys(("pads", "paddings"), "padding")


class _Axis(NamedTuple):
    """The windows, without their padding, and the lengths that an average divides by."""

    starts: Array
    ends: Array
    step: int
    divisors: Array


def _axes(call: Call) -> int:
    return 3 if "3d" in call.api else 2


def _lists(call: Call) -> list[Shape]:
    """The kernel, the stride, the padding before and after, and the dilation, each at its full length."""
    args = {_OTHER_NAMES.get(name, name): value for name, value in call.args.items()}
    axes, is_onnx = _axes(call), "autoPad" in args

    def full(name: str, least: int, default: Shape = ()) -> Shape:
        value = args.get(name, (1,)) or default
        lengths = (1, axes, 4) if is_onnx and name in ("padding", "dilation") else (1, axes)
        require(len(value) in lengths and min(value) >= least, f"{name} is out of range")
        return tuple(value * axes if len(value) == 1 else value)

    kernel = full("kernelSize", 1)
    stride = full("stride", 1, (1,) if is_onnx else kernel)
    padding, dilation = (
        full("padding", 0, (0,) if is_onnx else ()),
        full("dilation", 1, (1,) if is_onnx else ()),
    )
    require(max(dilation) == 1 or "WithIndices" in call.api or "Argmax" in call.api, "dilation is not 1")
    require(not args.get("autoPad") and 0 <= args.get("cubeMathType", 0) < 4, "a mode is unknown")
    sides = zip(kernel, padding, padding[-axes:], strict=False)
    require(all(before + after <= size for size, before, after in sides), "the padding is too large")
    return [kernel, stride, padding[:axes], padding[-axes:], dilation[:axes]]


def _count(rounds_up: bool, size: int, kernel: int, stride: int, before: int, after: int, step: int) -> int:
    room = size + before + after - step * (kernel - 1) - 1
    return min((room + (stride - 1 if rounds_up else 0)) // stride, (size + before - 1) // stride) + 1


def _counts(call: Call) -> Shape:
    axes, shape = _axes(call), call["self"].shape
    require(len(shape) - axes in (1, 2) and all(shape[1:]), "self has a wrong shape")
    if "Adaptive" in call.api:
        counts = call["outputSize"] if "outputSize" in call.args else call.input.shape[-axes:]
    else:
        counts = tuple(map(functools.partial(_count, call["ceilMode"]), shape[-axes:], *_lists(call)))
    require(len(counts) == axes and min(counts) > 0, "the output has no elements")
    return tuple(counts)


def _sliding(
    call: Call, size: int, count: int, kernel: int, stride: int, before: int, after: int, step: int
) -> _Axis:
    starts, reach = np.arange(count) * stride - before, step * (kernel - 1) + 1
    first, ends = np.where(starts < 0, starts % step, starts), np.minimum(starts + reach, size)
    padded = np.minimum(starts + reach, size + after) - starts
    return _Axis(first, ends, step, padded if call.args.get("countIncludePad") else ends - first)


def _adaptive(size: int, count: int) -> _Axis:
    starts, ends = np.arange(count) * size // count, (np.arange(1, count + 1) * size - 1) // count + 1
    return _Axis(starts, ends, 1, ends - starts)


def _windows(call: Call) -> list[_Axis]:
    sizes = call["self"].shape[-_axes(call) :]
    if "Adaptive" in call.api:
        return list(map(_adaptive, sizes, _counts(call)))
    return list(map(functools.partial(_sliding, call), sizes, _counts(call), *_lists(call)))


def _pool_shapes(call: Call, *operands: Any) -> list[Shape]:
    counts, shape = _counts(call), call["self"].shape
    out = indices = (*shape[: -len(counts)], *counts)
    if "Mask" in call.api:
        indices = (*shape[:-2], math.prod(_lists(call)[0]), (math.prod(counts) + 31) // 16 * 32)
    if call.api == "aclnnAvgPool3d":
        require(np.all(np.less_equal(_lists(call)[0], shape[-3:])), "the kernel is larger than self")
    if "Backward" not in call.api:
        return [out, indices][: len(call.signature.outputs)]
    require(call.input.shape == out, "gradOutput has a wrong shape")
    require("indices" not in call.args or call["indices"].shape == indices, "indices has a wrong shape")
    require(shape[0] or "AdaptiveAvg" not in call.api, "self is empty")
    return [shape]


def _run_sums(x: Array, axis: int, starts: Array, ends: Array) -> Array:
    x = np.moveaxis(x, axis, 0)
    x = np.concatenate([x, np.zeros((1, *x.shape[1:]), x.dtype)])
    sums = np.add.reduceat(x, np.stack([starts, ends], 1).reshape(-1))[::2]
    sums[starts >= ends] = 0
    return np.moveaxis(sums, 0, axis)


def _divided(x: Array, call: Call, windows: list[_Axis]) -> Array:
    divisors = call.args.get("divisorOverride") or math.prod(np.ix_(*(each.divisors for each in windows)))
    return np.asarray(x / np.asarray(divisors, np.float32))


def _average(call: Call, x: Array, *attributes: Any) -> Array:
    x, windows = widened(x), _windows(call)
    for axis, each in enumerate(windows, -len(windows)):
        x = _run_sums(x, axis, each.starts, each.ends)
    return _divided(x, call, windows)


def _average_backward(call: Call, gradient: Array, x: Array, *attributes: Any) -> Array:
    windows = _windows(call)
    out = _divided(widened(gradient), call, windows)
    for axis, each in sorted(enumerate(windows, -len(windows)), key=lambda each: x.shape[each[0]]):
        places = np.arange(1, x.shape[axis] + 1)
        out = _run_sums(out, axis, each.ends.searchsorted(places), each.starts.searchsorted(places))
    return out


def _maximum(call: Call, x: Array, *attributes: Any) -> list[Array]:
    windows = _windows(call)
    sizes = x.shape[-len(windows) :]
    x, indices = widened(x), np.broadcast_to(np.arange(math.prod(sizes)).reshape(sizes), x.shape)
    for axis, each in zip(range(-1, -4, -1), windows[::-1], strict=False):
        taps = each.starts[:, None] + np.arange(0, max((each.ends - each.starts).max(), 1), each.step)
        taps = np.where(taps < each.ends[:, None], taps, each.starts[:, None] % x.shape[axis])
        rivals = x.take(taps, axis)
        best = rivals.argmax(axis, keepdims=True)
        if (undefined := rivals != rivals).any():  # torch names the last NaN
            last = np.where(undefined, indices.take(taps, axis), -1).argmax(axis, keepdims=True)
            best = np.where(undefined.any(axis, keepdims=True), last, best)
        x, indices = (
            np.take_along_axis(values, best, axis).squeeze(axis)
            for values in (rivals, indices.take(taps, axis))
        )
    if "Mask" in call.api:
        indices = np.resize(indices.astype(np.int32).reshape(-1).view(np.int8), call["indices"].shape)
    return [x, indices][: len(call.signature.outputs)]


def _images(values: Array, call: Call) -> Array:
    return values.reshape(math.prod(values.shape[: -_axes(call)]), math.prod(values.shape[-_axes(call) :]))


def _maximum_backward(call: Call, gradient: Array, x: Array, indices: Array, *attributes: Any) -> Array:
    if "Mask" in call.api:
        indices = np.resize(indices, 4 * gradient.size).view(np.int32).reshape(gradient.shape)
    out = _images(np.zeros(x.shape, np.float32), call)
    places = _images(indices, call) % out.shape[1] + out.shape[1] * np.arange(len(out))[:, None]
    np.add.at(out.reshape(-1), places.reshape(-1), widened(gradient).reshape(-1))
    return out.reshape(x.shape)


def _unpool_shapes(call: Call, *operands: Any) -> list[Shape]:
    axes, shape, size = _axes(call), call["self"].shape, call["outputSize"]
    large, is_backward = (*shape[:-axes], *size), "Backward" in call.api
    require(len(size) == axes and min(size) >= 0 and call["indices"].shape == shape, "the shapes differ")
    require(
        math.prod(size) >= math.prod(shape[-axes:]) or (is_backward and axes == 2), "outputSize is too small"
    )
    if axes == 3:
        require(len(call["stride"]) == len(call["padding"]) == 3, "a list has the wrong length")
        require(min(*call["stride"], *shape[1:], *size) > 0, "a size is not positive")
    if not is_backward:
        return [large]
    require(
        call.input.shape == large and (call.input.size or not call["self"].size), "gradOutput does not fit"
    )
    require(axes == 2 or call.output.is_dense, "out is not contiguous")
    return [shape]


def _unpool(call: Call, x: Array, indices: Array, *attributes: Any) -> Array:
    out = np.zeros(call.output.shape, x.dtype)
    np.put_along_axis(_images(out, call), _images(indices, call), _images(x, call), 1)
    return out


def _unpool_backward(call: Call, gradient: Array, x: Array, indices: Array, *attributes: Any) -> Array:
    return np.take_along_axis(_images(gradient, call), _images(indices, call), 1).reshape(x.shape)


def _both_ways(names: str, forward: Any, backward: Any, shapes: Callable[..., Any]) -> dict[str, Kernel]:
    ways = {"": forward, "Backward": backward}
    return {name + way: Kernel(compute, shapes) for name in names.split() for way, compute in ways.items()}


KERNELS = {
    "MaxPool": Kernel(_maximum, _pool_shapes),
    **_both_ways(
        "AvgPool2d AvgPool3d AdaptiveAvgPool2d AdaptiveAvgPool3d", _average, _average_backward, _pool_shapes
    ),
    **_both_ways(
        "MaxPool2dWithIndices MaxPool2dWithMask MaxPool3dWithArgmax AdaptiveMaxPool2d AdaptiveMaxPool3d",
        _maximum,
        _maximum_backward,
        _pool_shapes,
    ),
    **_both_ways("MaxUnpool2d MaxUnpool3d", _unpool, _unpool_backward, _unpool_shapes),
}
