"""The kernels of dropout."""

from __future__ import annotations

import math

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import computed
from conformance.backends.numpy.shapes import shaped


def _fits(call: Call, shape: Shape, mask: str) -> bool:
    words = (math.prod(shape) + 127) // 128
    return bool(0 <= call["prob"] <= 1 and min(shape, default=0) >= 0 and call[mask].size == 16 * words)


def _do_mask(x: Array, mask: Array, prob: float) -> Array:
    if prob in (0, 1):
        return np.zeros_like(x) if prob else x
    bits = mask.reshape(-1, 1) >> np.arange(8, dtype=np.uint8) & 1
    return np.where(bits.reshape(-1)[: x.size].reshape(x.shape), x / np.float32(1 - prob), 0)


def _gen_mask(shape: Shape, prob: float, seed: int, offset: int, dtype: int, out: Array) -> Array:
    draws = np.random.default_rng([seed % 2**64, offset % 2**64]).random(8 * out.size, np.float32)
    return np.packbits(draws >= prob, bitorder="little")


KERNELS = {
    "DropoutDoMask": computed(
        _do_mask, shaped("*s, *m -> *s", lambda call: _fits(call, call.input.shape, "mask"))
    ),
    "DropoutGenMaskV2": computed(_gen_mask, shaped("n -> n", lambda call: _fits(call, call["shape"], "out"))),
}
