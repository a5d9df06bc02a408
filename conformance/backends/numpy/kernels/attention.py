"""Rotary position embeddings, the split into heads, and deformable attention."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import TILING_ERROR, Kernel, computed, require
from conformance.backends.numpy.kernels.resize import corners
from conformance.backends.numpy.shapes import shaped, sizes_of


def rotated(x: Array, mode: int | str) -> Array:
    if mode in (1, "interleave"):
        return np.stack([-x[..., 1::2], x[..., ::2]], -1).reshape(x.shape)
    parts = np.split(x, 4 if mode == "quarter" else 2, -1)
    return np.concatenate(
        [each for a, b in zip(parts[::2], parts[1::2], strict=True) for each in (-b, a)], -1
    )


def _rotary_shapes(call: Call, x: Array, cos: Array, sin: Array, *others: Any) -> list[Shape]:
    require(x.ndim == cos.ndim == 4 and cos.shape == sin.shape, "cos and sin do not fit")
    require(cos.shape[3] == x.shape[3] and not x.shape[3] % 2, "the last axes do not fit")
    spread = [size != own for size, own in zip(cos.shape, x.shape, strict=True)]
    require(
        all(size == 1 for size, differs in zip(cos.shape, spread, strict=True) if differs), "cos does not fit"
    )
    require(not spread[0] or 1 in cos.shape[1:3], "cos cannot be shared in this way")
    require(others[-1] in (0, 1), "mode is unknown")
    if len(others) == 1:
        return [x.shape]
    require(others[0] is None or others[0].shape == x.shape, "x does not fit dy")
    return [x.shape, cos.shape, cos.shape]


def _rotary_gradient(dy: Array, cos: Array, sin: Array, x: Array | None, mode: int) -> list[Array]:
    x, axes = np.zeros_like(dy) if x is None else x, tuple(k for k in range(3) if cos.shape[k] == 1)
    tables = [(dy * each).sum(axes, keepdims=True) for each in (x, rotated(x, mode))]
    return [dy * cos - rotated(dy * sin, mode), *tables]


def _apply(query: Array, key: Array, cos: Array, sin: Array, layout: int, mode: str = "half") -> list[Array]:
    return [x * cos + rotated(x, mode) * sin for x in (query, key)]


def _has_known_modes(call: Call) -> bool:
    return call["layout"] == 1 and call.args.get("rotaryMode", "half") in ("half", "interleave", "quarter")


def _head_shapes(call: Call, qkv: Array, bias: Array, heads: int) -> list[Shape]:
    sizes = sizes_of("b t h, h", qkv, bias)
    require(heads > 0 and not sizes["h"] % (3 * heads), "numHeads does not divide the width")
    return [(sizes["b"], heads, sizes["t"], sizes["h"] // (3 * heads))] * 3


def _split_into_heads(qkv: Array, bias: Array, heads: int) -> list[Array]:
    q, k, v = (each.reshape(*qkv.shape[:2], heads, -1).swapaxes(1, 2) for each in np.split(qkv + bias, 3, -1))
    return [q * np.float32(q.shape[-1] ** -0.5), k, v]


def _sampling_shapes(call: Call, *operands: Array) -> list[Shape]:
    sizes = sizes_of("b k n c, l 2, l, b q n l p 2, b q n l p", *operands[:5])
    require(all(each.size for each in operands) and not sizes["c"] % 8, "a size is not supported")
    result = (sizes["b"], sizes["q"], sizes["n"] * sizes["c"])
    if len(operands) == 5:
        return [result]
    require(operands[5].shape == result, "gradOutput does not fit")
    return [operands[k].shape for k in (0, 3, 4)]


def _taps(maps: Array, starts: Array, location: Array) -> Iterator[tuple[Any, Array, Array]]:
    """For each corner: its index into value, its weight, and the weight's gradient."""
    sizes = maps.T[..., None]
    places = [location[..., 1 - axis] * sizes[axis].astype(np.float32) - 0.5 for axis in (0, 1)]
    batch, _, head, _, _ = np.ix_(*map(np.arange, location.shape[:-1]))
    for index, weight, slopes in corners(places, list(sizes)):
        yield (
            (batch, starts[:, None] + index, head),
            weight,
            np.stack(slopes[::-1], -1) * maps[:, None, ::-1].astype(np.float32),
        )


def _sampled(value: Array, maps: Array, starts: Array, location: Array, weights: Array) -> Array:
    points = np.sum([value[index] * share[..., None] for index, share, _ in _taps(maps, starts, location)], 0)
    return np.asarray((points * weights[..., None]).sum((3, 4)).reshape(*location.shape[:2], -1))


def _sampling_gradients(
    value: Array, maps: Array, starts: Array, location: Array, weights: Array, dy: Array
) -> list[Array]:
    dy = dy.reshape(*location.shape[:3], 1, 1, -1)
    d_value, d_location, d_weights = (np.zeros(each.shape, np.float32) for each in (value, location, weights))
    for index, share, slopes in _taps(maps, starts, location):
        np.add.at(d_value, index, dy * (share * weights)[..., None])
        product = (value[index] * dy).sum(-1)
        d_location += slopes * (product * weights)[..., None]
        d_weights += product * share
    return [d_value, d_location, d_weights]


_APPLY_SHAPES = shaped("b s n 128, b s k 128, b s 1 128, b s 1 128 -> b s n 128, b s k 128", _has_known_modes)
KERNELS: dict[str, Kernel] = {
    "RotaryPositionEmbedding": computed(
        lambda x, cos, sin, mode: x * cos + rotated(x, mode) * sin, _rotary_shapes, misfit=TILING_ERROR
    ),
    "RotaryPositionEmbeddingGrad": computed(_rotary_gradient, _rotary_shapes, misfit=TILING_ERROR),
    **dict.fromkeys(("ApplyRotaryPosEmb", "ApplyRotaryPosEmbV2"), computed(_apply, _APPLY_SHAPES)),
    "TransformBiasRescaleQkv": computed(_split_into_heads, _head_shapes),
    "MultiScaleDeformableAttnFunction": computed(_sampled, _sampling_shapes),
    "MultiScaleDeformableAttentionGrad": computed(_sampling_gradients, _sampling_shapes),
}
