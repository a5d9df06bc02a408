"""The quantized matrix products. Integers add in int32, and everything else in float32."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape, Tensor
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import Kernel, computed, require
from conformance.backends.numpy.kernels.matmul import FUSIONS
from conformance.backends.numpy.shapes import sizes_of

_SYNONYMS = {"scale": "x2Scale", "deqScale": "x2Scale", "offset": "x2Offset", "pertokenScale": "x1Scale"}
_SYNONYMS |= {"adjX1": "transposeX1", "adjX2": "transposeX2"}
_DEFAULTS = {"x1Scale": None, "x2Offset": None, "transposeX1": False, "transposeX2": False, "groupSize": 0}


def _nibbles(words: Array) -> Array:
    pairs = np.ascontiguousarray(words).view(np.uint8)
    codes = (
        np.stack([pairs & 15, pairs >> 4], -1).reshape(*words.shape[:-1], 8 * words.shape[-1]).astype(np.int8)
    )
    if words.dtype == np.int32:
        return np.asarray((codes ^ 8) - 8)
    exponent, half = codes >> 1 & 3, (codes & 1) / np.float32(2)
    return np.asarray(np.where(exponent, np.ldexp(1 + half, exponent - 1), half) * (1 - (codes >> 3) * 2))


def arguments(call: Call) -> Any:
    """By the names of the newest version, with x1 and x2 as (m, k) and (k, n)."""
    named = {name.removesuffix("Optional"): each for name, each in call.args.items()}
    given = {
        _SYNONYMS.get(name, name): each.view() if isinstance(each, Tensor) else each
        for name, each in named.items()
    }
    for name, flag in (("x1", "transposeX1"), ("x2", "transposeX2"), ("weight", "")):
        if name in given and given[name].ndim > 1:
            in_words = given[name].dtype.name in ("int32", "float32") and (
                not flag or call["x1"].dtype == call["x2"].dtype
            )
            values = _nibbles(given[name]) if in_words else given[name]
            given[name] = values.swapaxes(-1, -2) if given.get(flag) else values
    return SimpleNamespace(**_DEFAULTS | given)


def _float32(values: Any) -> Any:
    return np.asarray(values).astype(np.float32)


def _requantized(out: Array, words: Array, dtype: str) -> Any:
    """As the cube unit does it, which takes the offset from the packed scale."""
    words = words.astype(np.int64).ravel()[: out.shape[-1]]
    out = _float32(out) * (words >> 13 << 13).astype(np.uint32).view(np.float32)
    return np.clip(np.rint(out) + (words << 18 >> 55), -128, 127) if dtype == "int8" else out


def _block_scales(given: Any) -> tuple[Array, Array]:
    """As (m, blocks) and (blocks, n), with one for each row of x1 and each column of x2."""

    def by_rows(scale: Array, is_swapped: bool, height: int, count: int) -> Array:
        if given.groupSize & 0xFFFF == 32:
            return np.asarray(_float32(scale.swapaxes(0, 1) if is_swapped else scale).reshape(count, -1))
        return np.repeat(scale.swapaxes(-1, -2) if is_swapped else scale, height, -2)[..., :count, :]

    first = by_rows(given.x1Scale, given.transposeX1, given.groupSize >> 32, given.x1.shape[-2])
    second = by_rows(given.x2Scale, not given.transposeX2, given.groupSize >> 16 & 0xFFFF, given.x2.shape[-1])
    return first, second.swapaxes(-1, -2)


def product(given: Any) -> Any:
    a, b, scale, bias = given.x1, given.x2, given.x2Scale, given.bias
    if length := given.groupSize & 0xFFFF:
        (first, second), out = _block_scales(given), np.float32(0)
        for block, start in enumerate(range(0, a.shape[-1], length)):
            part = _float32(a[..., start : start + length]) @ _float32(b[..., start : start + length, :])
            out = out + part * (first[..., block, None] * second[..., None, block, :])
        return out if bias is None else out + bias
    is_whole, is_packed = a.dtype.kind == "i", np.asarray(scale).dtype.kind in "iu"
    out = (a.astype(float) @ b.astype(float)).astype(np.int32) if is_whole else _float32(a) @ _float32(b)
    if bias is not None and (is_packed or bias.dtype == np.int32):
        out, bias = out + bias, None
    if is_packed or given.out.dtype == np.int32:
        return _requantized(out, scale, given.out.dtype.name) if is_packed else out
    out = _float32(out) * _float32(scale) * (1 if given.x1Scale is None else given.x1Scale[:, None])
    return FUSIONS[getattr(given, "fusedOpType", "")](out if bias is None else out + _float32(bias), None)


def _fits(tensor: Any, *shapes: Shape) -> bool:
    return not isinstance(tensor, np.ndarray) or tensor.shape in shapes


def _product_shapes(call: Call, *operands: Any, takes_a_row: bool = False) -> list[Shape]:
    given = arguments(call)
    batch, m, _, n = sizes_of("#b m k, #b k n", given.x1, given.x2).values()
    require(all(each.size for each in call.inputs.values()), "a tensor is empty")
    require(getattr(given, "fusedOpType", "gelu_erf") in ("gelu_erf", "gelu_tanh"), "the fusion is unknown")
    has_small_floats, has_words = given.x1.dtype.kind != "i", call["x1"].dtype == call["x2"].dtype == "int32"
    biases = [(*batch, 1, n)] * (len(batch) == 1 and not has_words and "deqScale" not in call.args)
    require(
        _fits(given.bias, (n,), *biases, *[(1, n)] * (takes_a_row and not batch)), "bias has a wrong shape"
    )
    require(_fits(given.x2Offset, (n,), (1,)), "the offset has a wrong shape")
    if given.groupSize:
        require(has_small_floats and given.x1Scale is not None, "groupSize is not 0")
    else:
        scales = [(-(-n // 16) * 16,)] if "adjX1" in call.args else [(n,), (1,)]
        require(
            _fits(given.x2Scale, *scales) and _fits(given.x1Scale, (m,), (1 if has_small_floats else m,)),
            "a scale has a wrong shape",
        )
    return [(*batch, m, n)]


def weight_product(given: Any) -> Any:
    def for_each_row(values: Array) -> Any:
        group = given.antiquantGroupSize
        return (
            np.repeat(_float32(values), group, 0)[: len(given.weight)] if group else _float32(values).ravel()
        )

    weight = _float32(given.weight) + (
        0 if given.antiquantOffset is None else for_each_row(given.antiquantOffset)
    )
    out = _float32(given.x) @ _float32((weight * for_each_row(given.antiquantScale)).astype(given.x.dtype))
    out = out if given.bias is None else out + _float32(given.bias)
    return out if given.quantScale is None else _requantized(out, given.quantScale, "int8")


def _weight_shapes(call: Call, *operands: Any) -> list[Shape]:
    given = arguments(call)
    (m, k, n), group = sizes_of("m k, k n", given.x, given.weight).values(), given.antiquantGroupSize
    require(all(each.size for each in call.inputs.values()), "a tensor is empty")
    require(
        not group % 32 and group >= 0 and (group < k or call["weight"].dtype == "float32"),
        "the group size is wrong",
    )
    require(getattr(given, "innerPrecise", 0) in (0, 1), "innerPrecise is unknown")
    shapes = (n,), (1, n), (1,), (1, 1), (n, 1)
    require(
        _fits(given.antiquantScale, *([(-(-k // group), n)] if group else shapes)),
        "a scale has a wrong shape",
    )
    require(_fits(given.quantScale, *shapes) and _fits(given.bias, *shapes[:2]), "a tensor has a wrong shape")
    require(given.quantOffset is None or given.quantScale is not None, "quantOffset has no quantScale")
    sizes_of(
        "*a, *a, *q, *q", given.antiquantScale, given.antiquantOffset, given.quantScale, given.quantOffset
    )
    return [(m, n)]


def _packed(scale: Array, offset: Any, mode: int = 0) -> Array:
    if mode:
        step = np.ldexp(1.0, np.maximum(np.frexp(scale)[1], -125) - 11)
        scale = _float32(np.rint(scale / step) * step)
    words = (np.array(scale).view(np.uint32) >> 13 << 13).astype(np.int64) + 2**46
    whole = 0 if offset is None else np.rint(offset.ravel()).clip(-256, 255).astype(np.int64)
    return np.asarray(words + whole % 512 * 2**37)


def _packed_shapes(call: Call, scale: Array, offset: Any, mode: int = 0) -> list[Shape]:
    require(mode in (0, 1) and scale.size and scale.ndim, "roundMode is unknown, or scale is empty")
    n, length = scale.shape[-1], 1 if offset is None else offset.size
    require(
        _fits(offset, (length,), (1, length)) and (length in (1, n) or scale.shape == (1,)),
        "offset has a wrong shape",
    )
    return [scale.shape if scale.ndim > 1 else (length if n == 1 else n,)]


def _kernel(*optional: int) -> Kernel:
    return Kernel(lambda call, *operands: product(arguments(call)), _product_shapes, optional)


_NEWEST = _kernel(2, *range(4, 9))
KERNELS = {
    "QuantMatmul QuantMatmulV2": _kernel(2),
    "QuantMatmulV3": _kernel(3, 4),
    "QuantMatmulV4": _kernel(3, 5),
    "QuantMatmulWeightNz": _NEWEST,
    "QuantMatmulV5": replace(
        _NEWEST, on_lines={"950": replace(_NEWEST, shapes=partial(_product_shapes, takes_a_row=True))}
    ),
    "FusedQuantMatmul FusedQuantMatmulWeightNz": _kernel(),
    **{
        f"WeightQuantBatchMatmul{version}": Kernel(
            lambda call, *_: weight_product(arguments(call)), _weight_shapes
        )
        for version in ("V2", "V3", "Nz")
    },
    "TransQuantParamV2 TransQuantParamV3": computed(_packed, _packed_shapes, optional=(1,)),
}
