"""The kernels that draw random numbers, and those of dropout. They draw in float32."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import ml_dtypes
import numpy as np
from numpy.random import Generator

from cases.abi.call import PARAM_NULLPTR, Call, Shape, stream_of
from cases.abi.dtypes import DTYPES, Array
from conformance.backends.numpy.kernel import Kernel, broadcast_shape, computed, require, widened
from conformance.backends.numpy.shapes import shaped

Shapes = Callable[..., Sequence[Shape]]


def generator(call: Call) -> Generator:
    return np.random.default_rng([each % 2**64 for each in stream_of(call)])


def _drawing(function: Callable[..., Any], shapes: Shapes, **options: Any) -> Kernel:
    """`function` takes the generator, the call, and the operands up to the seed."""

    def compute(call: Call, *operands: Any) -> Any:
        count = next(k for k, name in enumerate(call.signature.operands) if name.startswith("seed"))
        return computed(lambda *plain: function(generator(call), call, *plain), shapes).compute(
            call, *operands[:count]
        )

    return Kernel(compute, shapes, **options)


def _like_the_input(allows: Callable[[Call], object] = lambda call: True) -> Shapes:
    def shapes(call: Call, *operands: Any) -> list[Shape]:
        require(allows(call), "an argument is out of range")
        return [call.input.shape]

    return shapes


def _units(source: Generator, shape: Shape) -> Array:
    return np.asarray(source.random(shape, np.float32))


def _mask_size(shape: Shape) -> int:
    return (math.prod(shape) + 127) // 128 * 16


def _fits(call: Call, shape: Shape, mask: str) -> bool:
    scale = call.args.get("scale", 0)
    is_legal = 0 <= call.args.get("prob", 0) <= 1 and (scale == 0 or scale >= 1)
    return bool(is_legal and min(shape, default=0) >= 0 and call[mask].size == _mask_size(shape))


def _do_mask(x: Array, mask: Array, prob: float) -> Array:
    return _backward(x, mask, 1 / (1 - prob) if prob < 1 else 0)


def _backward(x: Array, mask: Array, scale: float) -> Array:
    if scale in (0, 1):
        return x if scale else np.zeros_like(x)
    bits = mask.reshape(-1, 1) >> np.arange(8, dtype=np.uint8) & 1
    return np.where(bits.reshape(-1)[: x.size].reshape(x.shape), x * np.float32(scale), 0)


def _gen_mask(source: Generator, call: Call, shape: Shape, prob: float) -> Array:
    return np.packbits(_units(source, (8 * _mask_size(shape),)) >= prob, bitorder="little")


def _dropout(source: Generator, call: Call, x: Array, *others: Any) -> list[Array]:
    prob = call["p"] if call.args.get("train", True) else 0
    mask = _gen_mask(source, call, x.shape, prob)
    return [_do_mask(x, mask, prob), mask]


def _dropout_shapes(call: Call, x: Array, *others: Any) -> list[Shape]:
    require(0 <= call["p"] <= 1, "p is no probability")
    return [x.shape, (_mask_size(x.shape),)]


def _bernoulli(source: Generator, call: Call, x: Array, prob: Any) -> Array:
    return np.asarray(_units(source, x.shape) < prob)


def _uniform(source: Generator, call: Call, x: Array, low: float, high: float) -> Array:
    draws = _units(source, x.shape) * np.float32(high - low) + np.float32(low)
    draws = np.asarray(np.floor(draws) if x.dtype.kind in "iu" else draws).astype(call.input.storage.dtype)
    return np.where(widened(draws) < np.float64(high), draws, np.asarray(low).astype(draws.dtype))


def _top(dtype: str, whole: bool = False) -> Any:
    """The largest value, or the last of the whole numbers that the dtype counts."""
    part = DTYPES[DTYPES[dtype].component]
    if part.is_whole:
        return 1 if dtype == "bool" else np.iinfo(part.numpy).max
    info = ml_dtypes.finfo(part.numpy)  # type: ignore[no-untyped-call]
    return 2 ** (info.nmant + 1) if whole else float(info.max)


def _is_a_range(call: Call) -> bool:
    top, kind = _top(call.input.dtype), call.input.storage.dtype.kind
    bottom = 0 if kind in "ub" else -top - (kind == "i")
    return bool(call["from"] < call["to"] and bottom <= call["to"] - 1 <= top)


def _random(source: Generator, call: Call, x: Array, low: int = 0, high: int | None = None) -> Array:
    last = _top(call.input.dtype, whole=True) if high is None else high - 1
    return np.asarray(source.integers(low, last, x.shape, endpoint=True))


def _normal(source: Generator, call: Call, *operands: Any) -> Array:
    mean, std = operands[-2:]
    return np.asarray(source.standard_normal(call.output.shape, np.float32) * std + mean)


def _multinomial(source: Generator, call: Call, weights: Array, count: int, replacement: bool) -> Array:
    if not replacement:
        keys = source.standard_exponential(weights.shape) / weights
        return np.argsort(keys)[..., :count]
    sums = np.atleast_2d(weights).cumsum(1, dtype=np.float64)
    if not sums.size:
        return np.zeros(call.output.shape, np.int64)
    # Each row gets a unit of its own on one axis, so that one search serves all.
    rows = np.arange(len(sums))[:, None]
    places = np.searchsorted(
        (sums / sums[:, -1:] + rows).ravel(), _units(source, (len(sums), count)) + rows, "right"
    )
    return np.asarray(places - rows * sums.shape[1]).reshape(call.output.shape)


def _multinomial_shapes(
    call: Call, weights: Array, count: int, replacement: bool, *seeds: Any
) -> list[Shape]:
    require(0 < count <= (count if replacement else weights.shape[-1]), "numsamples is out of range")
    require(weights.shape[-1] <= 2**24, "there are too many categories")
    return [(*weights.shape[:-1], count)]


def _rrelu(
    source: Generator, call: Call, x: Array, noise: Array, low: float, high: float, training: bool
) -> Any:
    slopes = np.array((low + high) / 2, np.float32)
    if training:
        slopes = np.where(x <= 0, _units(source, x.shape) * np.float32(high - low) + np.float32(low), 1)
        noise = np.append(slopes, noise.reshape(-1)[x.size :]).reshape(noise.shape)
    results = [noise, np.where(x > 0, x, x * slopes)]
    return results[::-1] if call.signature.in_place else results


def _rrelu_shapes(call: Call, x: Array, noise: Array, *others: Any) -> list[Shape]:
    require(x.size <= noise.size, "noise is too small")
    return [x.shape, noise.shape] if call.signature.in_place else [noise.shape, x.shape]


_MASK_FITS = shaped("*s, *m -> *s", lambda call: _fits(call, call.input.shape, "mask"))
KERNELS = {
    "DropoutDoMask": computed(_do_mask, _MASK_FITS),
    "DropoutBackward": computed(_backward, _MASK_FITS),
    "DropoutGenMask DropoutGenMaskV2 DropoutGenMaskV2Tensor": _drawing(
        _gen_mask, _like_the_input(lambda call: _fits(call, call["shape"], "out"))
    ),
    "Dropout": _drawing(_dropout, _dropout_shapes),
    "DropoutV3": _drawing(_dropout, _dropout_shapes, optional=(1,)),
    "Bernoulli": _drawing(_bernoulli, _like_the_input(lambda call: 0 <= call["prob"].value.real <= 1)),
    "BernoulliTensor": _drawing(_bernoulli, shaped("*s, *s -> *s")),
    "Uniform UniformTensor": _drawing(_uniform, _like_the_input(lambda call: call["from"] <= call["to"])),
    "Random RandomTensor": _drawing(_random, _like_the_input(_is_a_range)),
    "RandomWithoutFromTo RandomWithoutFromToTensor": _drawing(_random, _like_the_input()),
    "Normal NormalTensor": _drawing(
        _normal, _like_the_input(lambda call: call["std"] >= 0), misfit=PARAM_NULLPTR
    ),
    "NormalFloatFloat": _drawing(_normal, _like_the_input()),
    "NormalFloatTensor": _drawing(_normal, _like_the_input(lambda call: call.input.size)),
    "NormalTensorFloat NormalTensorTensor": _drawing(_normal, broadcast_shape),
    "SimThreadExponential": _drawing(
        lambda source, call, x, count, rate: (
            source.standard_exponential(x.shape, np.float32) / np.float32(rate)
        ),
        _like_the_input(lambda call: call["lambda"] > 0 and call["count"] == call.input.size),
    ),
    "Randperm": _drawing(
        lambda source, call, n: source.permutation(n),
        _like_the_input(lambda call: call.input.shape == (call["n"],)),
    ),
    "Multinomial MultinomialTensor": _drawing(_multinomial, _multinomial_shapes),
    "RReluWithNoise": _drawing(_rrelu, _rrelu_shapes),
}
