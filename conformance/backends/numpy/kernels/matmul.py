"""The matrix products."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cases.abi.call import PARAM_NULLPTR, Call, Scalar, Shape
from cases.abi.dtypes import DTYPES, Array
from conformance.backends.numpy.kernel import (
    TILING_ERROR,
    Kernel,
    Refusal,
    as_dtype,
    common_dtype,
    common_shape,
    computed,
    elementwise,
    require,
    widened,
)
from conformance.backends.numpy.shapes import shaped, sizes_of


def _product_shape(a: Shape, b: Shape) -> Shape:
    require(a and b and a[-1] == b[-2:][0], "the inner sizes differ")
    return (*common_shape(a[:-2], b[:-2]), *a[-2:-1], *(b[-1:] if len(b) > 1 else ()))


def _matmul_shapes(call: Call, a: Array, b: Array, mode: int) -> list[Shape]:
    require(0 <= mode <= (3 if call.api == "aclnnMv" else 4), "cubeMathType is unknown")
    return [_product_shape(a.shape, b.shape)]


def _times(a: Array, b: Array, *mode: int) -> Array:
    return np.asarray(np.ascontiguousarray(a) @ np.ascontiguousarray(b))


def _scaled(multiply: Callable[..., Array], product_shape: Callable[..., Shape], addend: str = "") -> Kernel:
    """beta * addend + alpha * product. Both functions take the call and the two factors."""

    def tensors(call: Call) -> list[Any]:
        names = sorted(call.signature.inputs, key=(addend or call.signature.input).__ne__)
        return [call[name] for name in names]

    def factor(call: Call, name: str) -> Any:
        value = call.args.get(name, call.args.get(f"{name}Optional"))
        return value.value if isinstance(value, Scalar) else value

    def shapes(call: Call, *operands: Any) -> list[Shape]:
        own, a, b = (each.shape for each in tensors(call))
        shape = product_shape(call, a, b)
        fits = all(size in (1, whole) for size, whole in zip(own[::-1], shape[::-1], strict=False))
        require(fits and len(own) <= len(shape), "the addend does not broadcast to the product")
        require(0 <= call.args.get("cubeMathType", 0) <= (3 if addend else 4), "cubeMathType is unknown")
        return [shape]

    def compute(call: Call, *operands: Any) -> Array:
        dtype = common_dtype(tensors(call)) or "float32"
        own, a, b = (widened(as_dtype(each.view(), dtype)) for each in tensors(call))
        given = (factor(call, name) for name in ("beta", "alpha"))
        beta, alpha = (np.asarray(1 if each is None else each).astype(own.dtype) for each in given)
        product = alpha * multiply(call, a, b)
        return np.asarray(product + beta * own if beta else product)

    return Kernel(compute, shapes)


def _batched_shape(call: Call, a: Shape, b: Shape) -> Shape:
    shape = _product_shape(a, b)
    require(bool(call.input.size) == all(shape), "only one of self and the product is empty")
    require(call.api != "aclnnInplaceBaddbmm" or a[0] == b[0], "the batches differ")
    return shape


def _outer_shape(call: Call, a: Shape, b: Shape) -> Shape:
    kinds = {DTYPES[each.dtype].kind for each in call.inputs.values()}
    factors = {DTYPES[each.dtype].kind for each in call.args.values() if isinstance(each, Scalar)}
    require("float" not in factors - kinds, "a factor is a float, and no tensor is")
    require("bool" not in factors or kinds == {"bool"}, "a factor is a bool, and a tensor is not")
    require(len(a) == len(b) == 1, "a vector has another rank")
    return a + b


def _gemm_shape(call: Call, a: Shape, b: Shape) -> Shape:
    return _product_shape(a[::-1] if call["transA"] else a, b[::-1] if call["transB"] else b)


def _einsum_shapes(call: Call, tensors: Any, equation: str) -> list[Shape]:
    require(len(tensors) == 2 and equation in ("abcd,abced->abce", "a,b->ab"), "the equation is unknown")
    inputs, output = equation.split("->")
    sizes = sizes_of(" ".join(inputs), *tensors)
    return [tuple(sizes[name] for name in output)]


FUSIONS: dict[str, Callable[..., Any]] = {
    "": lambda y, x3: y,
    "relu": lambda y, x3: np.maximum(y, 0),
    "add": np.add,
    "mul": np.multiply,
    "gelu_erf": lambda y, x3: y / 2 * np.vectorize(math.erfc, "f")(y * -math.sqrt(0.5)),
    "gelu_tanh": lambda y, x3: y / (1 + np.exp(-math.sqrt(8 / math.pi) * y * (1 + 0.044715 * y * y))),
}


def _fused_shapes(call: Call, a: Array, b: Array, bias: Any, x3: Any, fusion: str, mode: int) -> list[Shape]:
    require(x3 is not None or fusion not in ("add", "mul"), "x3 is NULL", PARAM_NULLPTR)
    require(bias is None or "gelu" not in fusion, "bias is not NULL", PARAM_NULLPTR)
    require(fusion in FUSIONS and (a.ndim == 2 or fusion in ("", "relu")), "the fusion is unknown")
    sizes = sizes_of("*b m k, *b k n, m n", a, b, x3)
    require(bias is None or bias.shape in ((sizes["n"],), (1, sizes["n"])), "bias has a wrong shape")
    return [_product_shape(a.shape, b.shape)]


def _fused(a: Array, b: Array, bias: Any, x3: Any, fusion: str, mode: int) -> Any:
    return FUSIONS[fusion](_times(a, b) + (0 if bias is None else bias), x3)


def _transposed_shapes(call: Call, a: Array, b: Array, *rest: Any) -> list[Shape]:
    first, second, last, _, parts = rest[2:]
    require(first in ((0, 1, 2), (1, 0, 2)) and second in ((0, 1, 2), (0, 2, 1)), "an order is unknown")
    require(last == (1, 0, 2) and rest[0] is None and rest[1] is None, "an argument is not supported")
    batch, m, _, n = sizes_of("b m k, b k n", a.transpose(first), b.transpose(second)).values()
    require(not call["x2"].tiled or not (b.shape[1] % 16 or b.shape[2] % 16), "x2 does not fill its tiles")
    require(parts > 0 and not batch % parts, "batchSplitFactor does not divide the batch")
    return [(m, batch, n) if parts == 1 else (parts, m, batch * n // parts)]


def _transposed(a: Array, b: Array, bias: Any, scale: Any, first: Shape, second: Shape, *rest: Any) -> Array:
    out = _times(a.transpose(first), b.transpose(second)).swapaxes(0, 1)
    return out if rest[-1] == 1 else np.stack(np.split(out.reshape(len(out), -1), rest[-1], 1))


def _lora_shapes(
    call: Call, y: Array, x: Array, up: Array, indices: Array, down: Any, *rest: Any
) -> list[Shape]:
    layer, _, start, length = rest
    try:
        sizes = sizes_of("b whole, b h, w l part r, b, w l r h", y, x, up, indices, down)
        require(not any(sizes[name] % 16 for name in ("whole", "h", "part", "r")), "a size is not aligned")
        require(down is not None or sizes["h"] == sizes["r"], "x does not fit weightB")
        require(0 <= layer < sizes["l"] and length == sizes["part"], "an attribute is out of range")
        require(0 <= start <= sizes["whole"] - length, "yOffset is out of range")
    except Refusal as refusal:
        raise Refusal(TILING_ERROR, str(refusal)) from None
    return [y.shape]


def _lora(y: Array, x: Array, up: Array, indices: Array, down: Any, *rest: Any) -> Array:
    (layer, scale, start, length), out = rest, y.copy()
    for group in range(len(up)):
        rows = np.flatnonzero(indices == group)
        low = x[rows] if down is None else x[rows] @ down[group, layer].T
        out[rows, start : start + length] += low @ up[group, layer].T * scale
    return out


def _plain_shape(call: Call, a: Shape, b: Shape) -> Shape:
    return _product_shape(a, b)


KERNELS = {
    "Matmul MatmulWeightNz Mm Mv BatchMatMul BatchMatMulWeightNz": computed(_times, _matmul_shapes),
    "Addmm AddmmWeightNz Addmv": _scaled(lambda call, a, b: _times(a, b), _plain_shape),
    "Baddbmm": _scaled(lambda call, a, b: _times(a, b), _batched_shape),
    "Addbmm": _scaled(lambda call, a, b: _times(a, b).sum(0), lambda *given: _batched_shape(*given)[1:]),
    "Addr": _scaled(lambda call, a, b: np.outer(a, b), _outer_shape),
    "Gemm": _scaled(
        lambda call, a, b: _times(a.T if call["transA"] else a, b.T if call["transB"] else b),
        _gemm_shape,
        "C",
    ),
    "Dot": computed(_times, shaped("k, k ->")),
    "Ger": elementwise(np.outer, shapes=shaped("m, n -> m n")),
    "Einsum": computed(lambda tensors, equation: np.einsum(equation, *tensors), _einsum_shapes),
    "FusedMatmul": computed(_fused, _fused_shapes, optional=(2, 3)),
    "TransposeBatchMatMul TransposeBatchMatMulWeightNz": computed(
        _transposed, _transposed_shapes, optional=(2, 3)
    ),
    "AddLora": computed(_lora, _lora_shapes),
}
