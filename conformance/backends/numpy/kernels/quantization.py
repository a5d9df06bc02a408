"""The quantizers. Their versions differ in parameters, so these kernels take arguments by name."""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from cases.abi.call import PARAM_INVALID, PARAM_NULLPTR, Call, Scalar, Shape
from cases.abi.dtypes import DTYPES, Array
from conformance.backends.numpy.kernel import TILING_ERROR, Kernel, Refusal, require
from conformance.backends.numpy.kernels.activation import gelu_gate, sigmoid
from conformance.backends.numpy.kernels.norm import (
    ada_layer_norm,
    affine,
    layer_norm,
    rms_norm,
    rms_norm_grad,
)
from conformance.backends.numpy.kernels.norm_channels import group_norm
from conformance.backends.numpy.shapes import sizes_of

ROUNDINGS: dict[str, Callable[[Array], Any]] = {
    "away": lambda x: np.trunc(x + np.copysign(np.float64(0.5), x)),
    **{each.__name__: each for each in (np.rint, np.floor, np.ceil, np.trunc)},
}
_INDICES = ("groupIndex", "indices")


class Named(dict[str, Any]):
    """By a parameter's name without Optional. What a version lacks is None."""

    def __getattr__(self, name: str) -> Any:
        return self.get(name)


class Quantizer:
    """The steps that all kernels share. A specimen changes one of them."""

    def whole(self, x: Array, offset: Any = None, mode: str = "rint") -> Any:
        return ROUNDINGS[mode](affine(x, None, offset))

    def saturated(self, x: Array, dtype: str) -> Any:
        limits = np.iinfo(dtype)
        return np.clip(np.nan_to_num(x).astype(np.float64), limits.min, limits.max).astype(dtype)

    def steps(self, x: Array, offset: Any = None, mode: str = "rint", dtype: str = "int8") -> Any:
        return self.saturated(self.whole(x, offset, mode), dtype)

    def static(self, x: Array, scale: Any, offset: Any = None, divides: bool | None = True) -> Any:
        return None if scale is None else self.steps(x * scale if divides is False else x / scale, offset)

    def scale(self, x: Array, axes: Any = -1) -> Any:
        return np.abs(x).max(axes, keepdims=True, initial=0) / 127

    def dynamic(self, x: Array, axes: Any = -1, mode: str = "rint") -> list[Any]:
        scale = self.scale(x, axes)
        return [self.steps(x / scale, mode=mode), scale]

    def per_row(self, table: Any, groups: Any, x: Array, counts: bool = False) -> Any:
        if table is None or groups is None:
            return table
        ends, rows = np.cumsum(groups) if counts else groups, np.arange(math.prod(x.shape[:-1]))
        lines = table.take((ends[:, None] <= rows).sum(0), 0, mode="clip")
        return lines.reshape(*x.shape[:-1], math.prod(table.shape[1:]))


Steps = Callable[[Quantizer, Named], Any]


def _along(values: Any, x: Array, axis: int | None) -> Any:
    if values is None or values.size == 1 or axis is None:
        return values
    return values.reshape(values.size, *[1] * (x.ndim - 1 - axis % x.ndim))


def _quantize(q: Quantizer, a: Named) -> Any:
    return [q.steps(a.x / _along(a.scales, a.x, a.axis), _along(a.zeroPoints, a.x, a.axis), dtype=a.dtype)]


def _ascend_quant(q: Quantizer, a: Named) -> Any:
    scale, offset = (_along(each, a.x, a.axis) for each in (a.scale, a.offset))
    x = a.x * scale * scale if a.sqrtMode else a.x * scale
    return [q.steps(x, offset, a.roundMode.replace("round", "rint"))]


def _quant_scatter(q: Quantizer, a: Named) -> Any:
    out, rows = a.selfRef.copy(), q.static(a.updates, a.quantScales, a.quantZeroPoints)
    for batch, start in enumerate(a.indices):
        out[batch, ..., start : start + rows.shape[-2], :] = rows[batch]
    return [out]


def _fake_quant(q: Quantizer, a: Named) -> Any:
    if a.get("fakeQuantEnabled", 1) < 1:
        return [a.self, np.ones(a.self.shape)]
    scale, zero = (_along(each, a.self, a.axis) for each in (a.scale, a.zeroPoint))
    whole, low, high = q.whole(a.self / scale) + zero, float(a.quantMin), float(a.quantMax)
    return [(np.clip(whole, low, high) - zero) * scale, (whole >= low) & (whole <= high)]


def _batch_norm(q: Quantizer, a: Named) -> Any:
    x = (np.moveaxis(a.input, 1, -1) - a.inputZeroPoint) * a.inputScale
    y = affine((x - a.mean) / np.sqrt(a.var + a.epsilon), a.weight, a.bias)
    return [np.moveaxis(q.steps(y / a.outputScale, a.outputZeroPoint, dtype=a.call.output.dtype), -1, 1)]


def _anti_quant(q: Quantizer, a: Named) -> Any:
    return [affine(affine(a.x, None, a.offset) * a.scale, a.scale if a.sqrtMode else None)]


def _dequant_bias(q: Quantizer, a: Named) -> Any:
    before, after = (a.bias, None) if a.call.dtype_of("biasOptional") == "int32" else (None, a.bias)
    return [affine(affine(a.x, None, before) * a.weightScale, _along(a.activateScale, a.x, 0), after)]


def _dynamic_quant(q: Quantizer, a: Named) -> Any:
    axes = {"pertensor": None, "perchannel": -2}.get(a.quantMode, -1)
    x = affine(a.x, _along(q.per_row(a.smoothScales, a.groupIndex, a.x), a.x, -2 if axes == -2 else None))
    if a.offsetOut is None:
        return q.dynamic(x, axes)
    largest = x.max(axes, keepdims=True, initial=-math.inf)
    scale = (largest - x.min(axes, keepdims=True, initial=math.inf)) / 255
    offset = 127 - largest / scale
    return [q.static(x, scale, offset), scale, offset]


def _block_quant(q: Quantizer, a: Named) -> Any:
    n, width = a.x.shape[-1], a.colBlockSize
    blocks = np.pad(a.x.reshape(-1, n), [(0, 0), (0, -n % width)]).reshape(-1, width)
    scale = np.minimum(q.scale(blocks), 1 / np.float32(a.minScale))
    return [q.static(blocks, scale).reshape(a.x.size // n, -1)[:, :n], scale]


def _rotate_quant(q: Quantizer, a: Named) -> Any:
    y = (a.x.reshape(-1, len(a.rotation)) @ a.rotation).reshape(a.x.shape)
    return q.dynamic(y, mode=(a.roundMode or "rint").replace("round", "away"))


def _gelu_quant(q: Quantizer, a: Named) -> Any:
    y = affine(a.self * gelu_gate(a.self, a.approximate), a.inputScale)
    return q.dynamic(y) if a.quantMode == "dynamic" else [q.steps(y, a.inputOffset)]


def _swiglu(x: Array, a: Named) -> Any:
    if a.swigluMode:
        gated, other = (
            np.minimum(x[..., ::2], a.clampLimit),
            np.clip(x[..., 1::2], -a.clampLimit, a.clampLimit),
        )
        return gated * sigmoid(a.gluAlpha * gated) * (other + a.gluBias)
    gated, other = np.split(x, 2, -1)[:: 1 if a.activateLeft else -1]
    return gated * sigmoid(gated) * other


def _swi_glu_quant(q: Quantizer, a: Named) -> Any:
    groups = np.array([a.x.size]) if a.groupIndex is None else a.groupIndex
    smooth, offset = (q.per_row(each, groups, a.x, a.groupListType) for each in (a.smoothScales, a.offsets))
    y = _swiglu(a.x, a) * smooth
    if a.quantMode == "static":
        return [q.steps(y, offset)]
    out, scale = q.dynamic(y)
    return [out, 1 / scale]


def _dequant_swiglu_quant(q: Quantizer, a: Named) -> Any:
    weights, smooth = (q.per_row(each, a.groupIndex, a.x, True) for each in (a.weightScale, a.quantScale))
    x = affine(a.x, weights)
    x = x if a.activationScale is None else x * a.activationScale.reshape(*x.shape[:-1], 1)
    return q.dynamic(affine(_swiglu(x, a), smooth))


def _layer_norm_quant(q: Quantizer, a: Named) -> Any:
    return [q.static(layer_norm(a.x, a.x.shape[-1:], a.gamma, a.beta, a.epsilon)[0], a.scale, a.zeroPoints)]


def _ada_quant(q: Quantizer, a: Named) -> Any:
    return q.dynamic(
        affine(ada_layer_norm(a.x, a.scale, a.shift, a.weight, a.bias, a.epsilon)[0], a.smoothScales)
    )


def _weights(a: Named) -> Any:
    """With one scale for the whole tensor, gamma may be a matrix of one row."""
    return a.gamma.ravel() if a.scales1 is not None and a.scales1.ndim == 1 else a.gamma


def _twice(q: Quantizer, y: Array, a: Named) -> list[Any]:
    return [q.static(y, a[f"scales{k}"], a[f"zeroPoints{k}"], a.divMode) for k in (1, 2)]


def _add_layer_norm_quant(q: Quantizer, a: Named) -> Any:
    x = affine(a.x1.astype(np.float64) + a.x2, None, a.bias).astype(np.float32)  # the same in any order
    y = layer_norm(x, _weights(a).shape, a.gamma, a.beta, a.epsilon)[0]
    if a.quantMode == "static":
        return [*_twice(q, y, a), x, *([y] if "layernormRes" in a else [])]
    first, second = (q.dynamic(affine(y, each)) for each in (a.scales1, a.scales2))
    return [first[0], second[0], x, first[1], second[1]]


def _group_norm_quant(q: Quantizer, a: Named) -> Any:
    y, *statistics = group_norm(a.self, a.gamma, a.beta, a.group, a.eps, True)
    return [q.static(y, _along(a.quantScale, y, 1)), *statistics]


def _rms_norm_quant(q: Quantizer, a: Named) -> Any:
    y, rstd = rms_norm(a.x, a.gamma.ravel(), a.epsilon)
    return [q.static(affine(y, None, a.beta), a.scale, a.offset, a.divMode), rstd]


def _rms_norm_grad_quant(q: Quantizer, a: Named) -> Any:
    dx, dgamma = rms_norm_grad(a.dy, a.x, a.rstd, a.gamma)
    return [q.static(dx, a.scalesX, a.offsetX, a.divMode), dgamma]


def _add_rms_norm_quant(q: Quantizer, a: Named) -> Any:
    y = rms_norm(a.x1 + a.x2, _weights(a), a.epsilon)[0]
    return [*_twice(q, affine(y, None, a.beta), a), a.x1 + a.x2, y]


def _add_rms_norm_dynamic_quant(q: Quantizer, a: Named) -> Any:
    y = affine(rms_norm(a.x1 + a.x2, a.gamma, a.epsilon)[0], None, a.beta)
    first, second = (q.dynamic(affine(y, each)) for each in (a.smoothScale1, a.smoothScale2))
    return [first[0], second[0] if a.y2Out.shape == y.shape else None, a.x1 + a.x2, first[1], second[1]]


# Validation. Each function gets the call's arguments and its sizes.


def _has_channels(a: Named, x: str, scale: str, *others: int) -> bool:
    shape, axis = a[x].shape, a.get("axis", -1)
    return bool(-len(shape) <= axis < len(shape) and a[scale].size in (shape[axis], *others))


def _may_ascend_quant(a: Named) -> bool:
    rank, axis, scale = len(a.x.shape), a.get("axis", -1), a.scale.shape
    if not _has_channels(a, "x", "scale", 1) or axis % rank < rank - 2:
        return False
    is_spread = len(scale) == rank and scale[axis] == a.scale.size
    fits = len(scale) == 1 or (is_spread and ("axis" in a or scale[-1] == a.x.shape[-1]))
    return fits and a.roundMode in ("round", "floor", "ceil", "trunc")


def _may_scatter(a: Named) -> bool:
    scale, zero = ("float32", "int32") if a.updates.dtype == "float16" else ("bfloat16", "bfloat16")
    require(
        a.quantScales.dtype == scale and getattr(a.quantZeroPoints, "dtype", zero) == zero, "unlisted dtypes"
    )
    modes = (a.axis, a.reduction, a.get("roundMode", "rint")) == (-2, 1, "rint")
    return modes and a.quantAxis in (-1, len(a.updates.shape) - 1) and a.b <= a.batch and a.s < a.length


def _may_fake_quant(a: Named) -> bool:
    fits = _has_channels(a, "self", "scale") if "axis" in a else a.scale.size == 1
    return bool(fits and a.quantMin <= a.quantMax)


def _has_zero_points(a: Named) -> bool:
    limits = np.iinfo(a.input.dtype)
    return all(limits.min <= each.value <= limits.max for each in (a.inputZeroPoint, a.outputZeroPoint))


def _may_quantize_dynamically(a: Named) -> bool:
    shape, mode = a.x.shape, a.get("quantMode", "pertoken")
    scales = {"pertoken": shape[:-1], "pertensor": (1,), "perchannel": (*shape[:-2], a.n)}.get(mode)
    smooth = (*a.groupIndex.shape, a.n) if a.groupIndex else (a.m if mode == "perchannel" else a.n,)
    is_symmetric = a.get("isSymmetrical", not a.offsetOut) == (not a.offsetOut)
    return is_symmetric and a.out == scales and (not a.smoothScales or a.smoothScales.shape == smooth)


def _may_quantize_blocks(a: Named) -> bool:
    is_listed = a.rowBlockSize == 1 and a.colBlockSize in (1, 128) and a.roundMode in ("rint", None)
    return is_listed and a.blocks == -(-a.n // a.colBlockSize) and a.minScale >= 0


def _may_rotate(a: Named) -> bool:
    is_listed = a.axis in (-1, 1) and a.roundMode in ("rint", "round", "floor", None)
    return bool(is_listed and not (a.scaleAlg or a.trans) and a.k and not a.n % a.k)


def _may_gelu_quant(a: Named) -> bool:
    require(a.inputScale or a.quantMode != "static", "inputScale is NULL", PARAM_NULLPTR)
    has_a_mode = a.quantMode == "static" or (a.quantMode == "dynamic" and a.outScale and a.r)
    return bool(has_a_mode and a.approximate in ("none", "tanh") and a.roundMode == "rint" and a.self.size)


def _may_swi_glu_quant(a: Named) -> bool:
    has_modes = a.quantMode in ("static", "dynamic") and a.groupListType in (0, 1, None)
    return bool(has_modes and a.w == 2 * a.h and a.smoothScales and a.g)


def _may_dequant(a: Named) -> bool:
    require(a.weightScale or a.x.dtype != "int32" or "dstType" not in a, "weightScale is NULL", PARAM_NULLPTR)
    is_listed = a.quantMode == "dynamic" and a.roundMode in ("rint", None) and a.activateDim in (-1, None)
    ranks = {len(each.shape) for each in (a.weightScale, a.quantScale) if each}
    return is_listed and a.w == 2 * a.h and ranks <= {2 if a.groupIndex else 1} and a.g != 0


def _may_add_layer_norm(a: Named) -> bool:
    first, second, zero, second_zero = map(bool, (a.scales1, a.scales2, a.zeroPoints1, a.zeroPoints2))
    if a.quantMode == "static":
        return first and second_zero == (second and zero)
    require(a.quantMode == "dynamic" and "layernormRes" not in a, "another mode")
    fits = len(a.x) > len(a.g) == 1 and a.outScales1Out.shape == a.outScales2Out.shape == a.x[:-1]
    return fits and first >= second and not (zero or second_zero)


def _has_norm_axes(a: Named) -> bool:
    """gamma has the last axes of x. With one scale for the whole tensor, it may be a matrix of one row."""
    x, gamma = (a.x1 or a.dy).shape, a.gamma.shape
    if a.scales1 and a.scales1.shape == (1,) and a.keys() & {"layernormRes", "rmsNormOut"}:
        return bool(gamma in (x[-1:], (1, *x[-1:])))
    return bool(gamma and x[-len(gamma) :] == gamma and (not a.scales1 or a.scales1.shape == gamma))


def _has_statistics(a: Named) -> bool:
    rows = a.x.shape[: -len(a.gamma.shape)]
    return a.quantMode == "static" and _has_norm_axes(a) and a.rstd.shape in (rows, (*rows, *[1] * len(a.g)))


def _may_rms_norm(a: Named) -> bool:
    require(a.rstd or not a.outputRstd, "rstd is NULL", PARAM_NULLPTR)
    x, scale = a.x.dtype, a.scale.dtype
    offsets = ("float32",) if x == "float32" else (x, "int8") if scale == x else ("float32", "int32")
    return scale in (x, "float32") and (not a.offset or a.offset.dtype in offsets)


def _plain_names(arguments: Any) -> Named:
    return Named({name.removesuffix("Optional"): value for name, value in arguments.items()})


def compute(function: Steps, q: Quantizer, call: Call, *operands: Any) -> list[Any]:
    """An output for which the function gives nothing gets zeros."""
    a = _plain_names({**call.args, **dict(zip(call.signature.operands, operands, strict=True)), "call": call})
    for name, value in a.items():
        if isinstance(value, np.ndarray | Scalar) and name not in (*_INDICES, "selfRef"):
            a[name] = (value.array if isinstance(value, Scalar) else value).astype(np.float32)
    outputs = [call.args[name] for name in call.signature.outputs]
    return [
        out and (np.zeros(out.shape) if result is None else np.reshape(result, out.shape))
        for out, result in zip(outputs, itertools.chain(function(q, a), itertools.repeat(None)), strict=False)
    ]


def _matches(text: str, a: Named) -> Iterator[dict[str, Any]]:
    """The sizes of each way in which the tensors fit a text such as "x y: *r n; scale offset: n | 1"."""
    groups = dict(part.split(":") for part in text.split(";"))
    tensors = [a.get(name) for names in groups for name in names.split()]
    for chosen in itertools.product(*(each.split("|") for each in groups.values())):
        patterns = (pattern for names, pattern in zip(groups, chosen, strict=True) for _ in names.split())
        with contextlib.suppress(Refusal):
            yield sizes_of(",".join(patterns), *tensors)


def _kernel(
    function: Steps,
    text: str,
    allows: Callable[[Named], object] = bool,
    unfit: int = PARAM_INVALID,
    **options: Any,
) -> Kernel:
    """`unfit` is the status for shapes, where it is not that of the other mistakes."""

    def shapes(call: Call, *operands: Any) -> list[Shape]:
        a = _plain_names(call.args)
        require(a.get("dstType", a.outputDtype) in (None, DTYPES[call.output.dtype].code), "another dtype")
        require(matches := list(_matches(text, a)), "the shapes do not fit", unfit)
        require(any(allows(Named(sizes | a)) for sizes in matches), "a size or a mode is not listed")
        return [getattr(call.args[name], "shape", ()) for name in call.signature.outputs]

    return Kernel(functools.partial(compute, function, Quantizer()), shapes, **options)


_SUMS = "x1 x2 y1Out y2Out xOut layernormRes rmsNormOut: *x; gamma beta: *g"
_SUMS += "; scales1 scales2 zeroPoints1 zeroPoints2: *s"
_SWIGLU = "x: *r w; yOut: *r h; scaleOut: *r; groupIndex: g"
_RMS = "x y: *r n; gamma: n | 1 n; beta: n | 1 n; rstd: *r 1; scale offset: 1"
KERNELS = {
    "Quantize": _kernel(
        _quantize,
        "x out: *x; scales zeroPoints: c",
        lambda a: _has_channels(a, "x", "scales", 1),
        optional=(2,),
    ),
    "AscendQuant AscendQuantV3": _kernel(
        _ascend_quant, "x y: *x; scale offset: *s", _may_ascend_quant, optional=(2,)
    ),
    "GroupQuant": _kernel(
        lambda q, a: [q.static(a.x, q.per_row(a.scale, a.groupIndex, a.x), a.offset, False)],
        "x y: m n; scale: g n; groupIndex: g; offset: 1 | ",
        lambda a: a.g,
    ),
    "QuantScatter QuantScatterV2": _kernel(
        _quant_scatter,
        "selfRef: batch *r length n; indices: b; updates: b *r s n; quantScales quantZeroPoints: n | 1 1 n",
        _may_scatter,
        optional=(4,),
    ),
    "FakeQuantPerChannelAffineCachemask FakeQuantPerTensorAffineCachemask": _kernel(
        _fake_quant, "self out mask: *x; scale zeroPoint: c", _may_fake_quant
    ),
    "QuantizedBatchNorm": _kernel(
        _batch_norm, "input output: n c h w; mean var weight bias: c", _has_zero_points, optional=(7, 8)
    ),
    "AscendAntiQuant": _kernel(
        _anti_quant, "x y: *r n; scale offset: n | 1", lambda a: a.x.dtype == "int8", optional=(2,)
    ),
    "DequantBias": _kernel(
        _dequant_bias, "x out: m n; weightScale bias: n; activateScale: m", misfit=TILING_ERROR
    ),
    "DynamicQuant DynamicQuantV2 DynamicQuantV3 DynamicQuantV4": _kernel(
        _dynamic_quant,
        "x yOut: *r m n; scaleOut offsetOut: *out",
        _may_quantize_dynamically,
        optional_outputs=("offsetOut",),
    ),
    "DynamicBlockQuant DynamicBlockQuantV2": _kernel(
        _block_quant, "x yOut: *r n; scaleOut: *r blocks", _may_quantize_blocks
    ),
    "RotateQuant": _kernel(
        _rotate_quant, "x yOut: m n; rotation: k k; scaleOut: m", _may_rotate, optional=(2, 4)
    ),
    "GeluQuant": _kernel(
        _gelu_quant, "self y: *r n; inputScale inputOffset: n | 1; outScale: *r", _may_gelu_quant
    ),
    "SwiGluQuant SwiGluQuantV2": _kernel(
        _swi_glu_quant, f"{_SWIGLU}; smoothScales offsets: g h | g", _may_swi_glu_quant
    ),
    "DequantSwigluQuant DequantSwigluQuantV2": _kernel(
        _dequant_swiglu_quant,
        f"{_SWIGLU}; weightScale: g w | w; activationScale: *r | *r 1; quantScale: g h | h",
        _may_dequant,
    ),
    "LayerNormQuant": _kernel(
        _layer_norm_quant, "x res: *r n; gamma beta: 1 n; scale zeroPoints: 1", lambda a: not a.quantMode
    ),
    "AdaLayerNormQuant": _kernel(
        _ada_quant,
        "x out: *b s n; scale: *b n | *b 1 n; shift: *b n | *b 1 n;"
        " weight bias smoothScales: n; quantScale: *b s",
        lambda a: a.quantMode == "dynamic" and not a.quantOffset,
    ),
    "AddLayerNormQuant AddLayerNormQuantV2": _kernel(
        _add_layer_norm_quant,
        f"{_SUMS}; bias: *x | *g",
        lambda a: _has_norm_axes(a) and _may_add_layer_norm(a),
    ),
    "GroupNormSiluQuant": _kernel(
        _group_norm_quant,
        "self out: b c *s; gamma beta: c; quantScale: c | 1; meanOut rstdOut: b g",
        lambda a: 0 < a.group == a.g and not a.c % a.group and a.eps > 0,
    ),
    "RmsNormQuant": _kernel(_rms_norm_quant, _RMS, _may_rms_norm, unfit=TILING_ERROR),
    "RmsNormQuantV3": _kernel(
        _rms_norm_quant, f"{_RMS} | n", _may_rms_norm, misfit=TILING_ERROR, optional_outputs=("rstd",)
    ),
    "RmsNormGradQuant": _kernel(
        _rms_norm_grad_quant, "dy x dxOut: *x; gamma dgammaOut: *g; scalesX offsetX: 1", _has_statistics
    ),
    "AddRmsNormQuant": _kernel(_add_rms_norm_quant, _SUMS, _has_norm_axes),
    "AddRmsNormQuantV2": _kernel(
        _add_rms_norm_quant, _SUMS, _has_norm_axes, optional_outputs=("xOut", "rmsNormOut")
    ),
    "AddRmsNormDynamicQuant AddRmsNormDynamicQuantV2": _kernel(
        _add_rms_norm_dynamic_quant,
        "x1 x2 y1Out xOut: *r n; gamma beta smoothScale1 smoothScale2: n;"
        " y2Out: *r n | 1; scale1Out scale2Out: *r",
        lambda a: (
            len(a.outputMask) == 2 if a.outputMask is not None else a.smoothScale1 or not a.smoothScale2
        ),
    ),
}
