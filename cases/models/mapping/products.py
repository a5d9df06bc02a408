"""Matrix products, convolutions and attention."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from cases.importers.recipe import Values
from cases.models.launching import (
    Random,
    Unmapped,
    differentiable,
    launch,
    only_backward,
    session,
    trainable,
    with_gradients,
)
from cases.models.mapping.activations import softmax
from cases.models.mapping.arithmetic import add, masked_fill, mul, scaled, summed_to
from cases.models.mapping.table import maps
from cases.models.symbols import Symbol
from cases.operators.cube import KEEP_DTYPE, USE_HF32

_ANY_DISTANCE = 2**31 - 1


def per_axis(value: Any, axes: int) -> list[int]:
    items = list(value) if isinstance(value, list | tuple) else [value]
    return items * axes if len(items) == 1 else items


def _product(name: str, a: Symbol, b: Symbol) -> Symbol:
    return with_gradients(
        launch(name, a, b, KEEP_DTYPE),
        (a, lambda g: summed_to(_product(name, g, b.T), a.shape)),
        (b, lambda g: summed_to(_product(name, a.T, g), b.shape)),
    )


mm = maps("mm")(functools.partial(_product, "Mm"))
maps("bmm")(functools.partial(_product, "BatchMatMul"))
maps("mv")(lambda a, b: launch("Mv", a, b, KEEP_DTYPE))
maps("dot")(functools.partial(launch, "Dot"))
maps("outer")(lambda a, b: mul(a.reshape(-1, 1), b))


@maps("matmul linalg.matmul")
def matmul(a: Symbol, other: Symbol) -> Symbol:
    result = _product(
        "Matmul", a.reshape(1, -1) if a.ndim == 1 else a, other.reshape(-1, 1) if other.ndim == 1 else other
    )
    return result.reshape(*result.shape[:-2], *a.shape[-2:-1], *other.shape[1:][-1:])


def _added_product(
    name: str, plain: str, bias: Symbol, a: Symbol, b: Symbol, beta: Any = 1, alpha: Any = 1
) -> Symbol:
    return with_gradients(
        launch(name, bias, a, b, beta, alpha, KEEP_DTYPE),
        (bias, lambda g: summed_to(scaled(g, beta), bias.shape)),
        (a, lambda g: scaled(_product(plain, g, b.T), alpha)),
        (b, lambda g: scaled(_product(plain, a.T, g), alpha)),
    )


addmm = maps("addmm")(functools.partial(_added_product, "Addmm", "Mm"))
maps("baddbmm")(functools.partial(_added_product, "Baddbmm", "BatchMatMul"))


@maps("linear")
def linear(input: Symbol, weight: Symbol, bias: Symbol | None = None) -> Symbol:
    rows = input.reshape(-1, input.shape[-1])
    if not bias and not session().has_values:  # which of the two runs depends on torch_npu's release
        _product("Matmul", rows, weight.T)
    result = addmm(bias, rows, weight.T) if bias else mm(rows, weight.T)
    return result.reshape(*input.shape[:-1], weight.shape[0])


@maps("einsum")
def _einsum(equation: str, *operands: Any) -> Symbol:
    """torch makes one batched product of two operands."""
    a, b = operands[0] if len(operands) == 1 else operands
    inputs, _, result = equation.replace(" ", "").partition("->")
    first, second = inputs.split(",")
    sizes = dict(zip(first + second, a.shape + b.shape, strict=True))
    batch = [each for each in result if each in first and each in second]
    rows, columns = (
        [each for each in own if each in result and each not in batch] for own in (first, second)
    )
    summed = [each for each in first if each not in result]

    def grouped(x: Symbol, own: str, *groups: list[str]) -> Symbol:
        ordered = x.permute(*(own.index(each) for group in groups for each in group))
        return ordered.reshape(*(math.prod(sizes[each] for each in group) for group in groups))

    product = _product(
        "BatchMatMul", grouped(a, first, batch, rows, summed), grouped(b, second, batch, summed, columns)
    )
    order = batch + rows + columns
    return product.reshape(*(sizes[each] for each in order)).permute(*map(order.index, result))


@maps("convolution _convolution")
def convolution(
    x: Symbol,
    weight: Symbol,
    bias: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    transposed: bool,
    output_padding: Any,
    groups: int,
    *switches: bool,
) -> Symbol:
    """torch_npu lets a float32 convolution use HF32, unless the user turns that off."""
    stride, dilation, extra = (per_axis(each, x.ndim - 2) for each in (stride, dilation, output_padding))
    if isinstance(padding, str):
        reach = [
            gap * (size - 1) * (padding == "same")
            for gap, size in zip(dilation, weight.shape[2:], strict=True)
        ]
        sides = [side for each in reach for side in (each // 2, each - each // 2)]
        padding = sides[::2] if sides[::2] == sides[1::2] else sides
    shared = stride, per_axis(padding, x.ndim - 2), dilation, transposed, extra, groups
    mode = USE_HF32 if x.dtype == "float32" else KEEP_DTYPE
    result = launch("Convolution", x, weight, bias, *shared, mode)
    return differentiable(
        result,
        (x, weight, bias),
        lambda g, wanted: launch(
            "ConvolutionBackward", g, x, weight, result.shape[1:2], *shared, wanted, mode
        ),
    )


@maps("conv1d conv2d conv3d")
def _plain_convolution(
    input: Symbol,
    weight: Symbol,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Symbol:
    return convolution(input, weight, bias, stride, padding, dilation, False, 0, groups)


@maps("conv_transpose1d conv_transpose2d conv_transpose3d")
def _transposed_convolution(
    input: Symbol,
    weight: Symbol,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
) -> Symbol:
    return convolution(input, weight, bias, stride, padding, dilation, True, output_padding, groups)


@maps("convolution_backward")
def _convolution_backward(g: Symbol, x: Symbol, weight: Symbol, bias_sizes: Any, *more: Any) -> None:
    only_backward(g, more[-1], lambda: convolution(trainable(x), weight, None, *more[:-1]))


def _causal_mask(queries: int, keys: int) -> Symbol:
    above = np.arange(keys) > np.arange(queries)[:, None] if session().has_values else None
    return Symbol("bool", (queries, keys), values=Values(kind="causal"), source=above)


def _fused_attention(
    q: Symbol, k: Symbol, v: Symbol, excluded: Symbol | None, scale: float, is_causal: bool
) -> Symbol:
    shared = scale, 1.0, _ANY_DISTANCE, 0 if is_causal else _ANY_DISTANCE, q.shape[1], "BNSD", 0, 0
    largest, total, _, result = launch(
        "FlashAttentionScore", q, k, v, None, None, None, excluded, None, *shared
    )

    def gradients(g: Symbol, wanted: Sequence[bool]) -> Any:
        saved = largest, total, None, result
        return launch(
            "FlashAttentionScoreGrad", q, k, v, g, None, None, None, excluded, *saved, None, *shared
        )[:3]

    return differentiable(result, (q, k, v), gradients)


@maps("scaled_dot_product_attention")
def attention(
    query: Symbol,
    key: Symbol,
    value: Symbol,
    attn_mask: Symbol | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Symbol:
    """Its dropout is left out. torch_npu fuses it unless the mask holds floats."""
    if dropout_p and session().has_values:
        raise Random
    scale, lengths = scale or query.shape[-1] ** -0.5, (query.shape[-2], key.shape[-2])
    q, k, v = (each.reshape(*[1] * (4 - each.ndim), *each.shape) for each in (query, key, value))
    excluded = _causal_mask(*lengths) if is_causal else None
    if attn_mask and attn_mask.dtype == "bool":
        excluded = launch("LogicalNot", attn_mask)
        excluded = excluded.expand((q.shape[0], excluded.shape[-3] if excluded.ndim > 2 else 1, *lengths))
    elif attn_mask:
        heads = k.shape[:2], q.shape[1] // k.shape[1]
        k, v = (
            each.reshape(*heads[0], 1, *each.shape[2:]).expand((*heads[0], heads[1], *each.shape[2:]))
            for each in (k, v)
        )
        k, v = (each.reshape(*q.shape[:2], *each.shape[3:]) for each in (k, v))
        scores = add(mul(matmul(q, k.T), scale), attn_mask)
        weights = softmax(masked_fill(scores, excluded, -math.inf) if excluded else scores)
        return matmul(weights, v).reshape(*query.shape[:-1], -1)
    return _fused_attention(q, k, v, excluded, scale, is_causal).reshape(*query.shape[:-1], -1)


@maps("_scaled_dot_product_flash_attention_for_cpu _scaled_dot_product_flash_attention")
def _traced_attention(
    q: Symbol,
    k: Symbol,
    v: Symbol,
    dropout_p: float = 0,
    is_causal: bool = False,
    *more: Any,
    attn_mask: Any = None,
    scale: Any = None,
) -> Symbol:
    """On a CPU, torch has made floats of a mask of bools by now."""
    return attention(q, k, v, attn_mask and Symbol("bool", attn_mask.shape), 0, is_causal, scale)


@maps("_scaled_dot_product_flash_attention_for_cpu_backward")
def _traced_attention_backward(
    g: Symbol, q: Symbol, k: Symbol, v: Symbol, result: Any, sums: Any, *more: Any, **options: Any
) -> None:
    only_backward(g, [True] * 3, lambda: _traced_attention(trainable(q), k, v, *more, **options))


@maps("multi_head_attention_forward")
def _multi_head_attention(
    query: Symbol,
    key: Symbol,
    value: Symbol,
    width: int,
    heads: int,
    weights: Symbol,
    biases: Any,
    bias_k: Any,
    bias_v: Any,
    add_zero_attn: bool,
    dropout_p: float,
    out_weight: Symbol,
    out_bias: Any,
    training: bool = True,
    key_padding_mask: Any = None,
    attn_mask: Any = None,
    is_causal: bool = False,
    **options: Any,
) -> Symbol:
    """msprobe records this one call, and none of those inside it."""
    if bias_k or add_zero_attn:
        raise Unmapped("the suite does not know this form of its arguments")
    batch = query.shape[1] if query.ndim == 3 else 1

    def projected(x: Symbol, part: int) -> Symbol:
        ends = part * width, (part + 1) * width
        rows = linear(x, weights.rows(*ends), biases and biases.rows(*ends))
        return rows.reshape(len(x.placeholder), batch, heads, -1).permute(1, 2, 0, 3)

    mask = attn_mask and attn_mask.reshape(-1, heads if attn_mask.ndim == 3 else 1, *attn_mask.shape[-2:])
    if key_padding_mask:
        padding = key_padding_mask.reshape(batch, 1, 1, -1)
        mask = add(mask, padding) if mask else padding
    if mask and mask.dtype == "bool":  # here, True excludes
        mask = launch("LogicalNot", mask)
    q, k, v = (projected(x, part) for part, x in enumerate((query, key, value)))
    mixed = attention(q, k, v, None if is_causal else mask, dropout_p if training else 0, is_causal)
    return linear(mixed.permute(2, 0, 1, 3).reshape(*query.shape), out_weight, out_bias)
