"""The quantizers. torch has only the fake ones, so the others are built from its operators."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from cases.abi.call import Call
from conformance.backends.torch.form import ASCEND_950, TorchForm
from conformance.backends.torch.forms.building import built

_NULLABLE = (
    *("offset", "zeroPoints", "quantZeroPoints", "weight", "bias", "alpha", "roundMode"),
    *("offsetOut", "rstd", "xOut", "rmsNormOut"),
)
_STEPS = {
    "fit": "lambda y, out: y.double().clamp(torch.iinfo(out).min, torch.iinfo(out).max)",
    "affine": "lambda y, w, b=None: y * (1 if w is None else w) + (0 if b is None else b)",
    "static": "lambda y, s, z=None, div=True: s if s is None else"
    " ((y / s if div else y * s) + (0 if z is None else z)).round().clamp(-128, 127)",
    "dynamic": "lambda y, dims=-1: ((y / (s := y.abs().amax(dims, True) / 127)).round(), s)",
    "along": "lambda v, x, axis: v if v is None else v.reshape(-1, *[1] * (x.dim() - 1 - axis % x.dim()))",
    "by_row": "lambda v, ends, x: v if v is None or ends is None else"
    " v.repeat_interleave(ends.diff(prepend=ends[:1] * 0), 0).reshape(*x.shape[:-1], -1)",
    "swiglu": "lambda x, left: torch.nn.functional.silu(x.chunk(2, -1)[1 - left]) * x.chunk(2, -1)[left]",
}


def _with_steps(parameters: str, results: str, on_npu: str = "", **options: Any) -> TorchForm:
    """As `built`, with those of the steps above that `results` names."""
    used = "".join(f"{name}={step}, " for name, step in _STEPS.items() if f"{name}(" in results)
    form = built(f"{parameters}, {used}", results, on_npu and f"torch.ops.npu.npu_{on_npu}", **options)
    return replace(form, nullable=_NULLABLE, on_npu=form.on_npu and replace(form.on_npu, nullable=_NULLABLE))


def _from_950(form: TorchForm) -> TorchForm:
    return replace(form, on_npu=form.on_npu and replace(form.on_npu, lowest_soc=ASCEND_950))


def _only(**fixed: Any) -> Any:
    def unless(call: Call) -> str:
        is_same = all(call.args.get(name, value) == value for name, value in fixed.items())
        return "" if is_same else "an argument that torch_npu does not pass"

    return unless


def _ascend_quant(axis: str) -> TorchForm:
    return _with_steps(
        "x, s, z, twice, mode, code, axis=-1",
        "(s := along(s, x, axis), y := affine(x * s, s if twice else None, along(z, x, axis)),"
        " getattr(torch, mode)(y).clamp(-128, 127))[2:]",
        f"quantize({{0}}, {{1}}, {{2}}, torch.qint8, {axis}, False)",
        unless=_only(sqrtMode=False, roundMode="round"),
    )


def _dynamic_quant(parameters: str, arguments: str, mode: str = "'pertoken'") -> TorchForm:
    def on_npu(call: Call) -> str:
        suffix = "_asymmetric" if call.args.get("offsetOut") else ""
        return f"torch.ops.npu.npu_dynamic_quant{suffix}({{0}}, smooth_scales={{1}}{arguments})"

    form = _with_steps(
        parameters,
        f"(dims := dict(pertoken=-1, pertensor=(), perchannel=-2)[{mode}],"
        " y := affine(x, along(s, x, dims) if dims == -2 else by_row(s, ends, x)),"
        " top := y.amax(dims, True), r := (top - y.amin(dims, True)) / 255,"
        " (static(y, r, 127 - top / r), r, 127 - top / r) if 'offsetOut' in view else dynamic(y, dims))[-1]",
    )
    return replace(form, on_npu=TorchForm(on_npu, nullable=_NULLABLE))


def _layer_norm(x: str, shape: str) -> str:
    return f"affine(torch.layer_norm({x}, {shape}, eps=eps), w, b)"


def _rms_norm(x: str, shape: str) -> str:
    return f"torch.rms_norm({x}, {shape}, eps=eps) * w"


_AXES = "w.shape[-1:] if s is not None and s.dim() == 1 else w.shape"
_TWICE = "static(y, s, z, div), static(y, s2, z2, div)"
_BOTH = "a := dynamic(affine(y, s)), c := dynamic(affine(y, s2))"
_ADD_LAYER_NORM = "x1, x2, w, b, bias, s, s2, z, z2, mode, eps, more, div, *_"
_SUM_NORMED = f"x := affine(x1 + x2, None, bias), y := {_layer_norm('x', _AXES)}"
_ADD_RMS = f"(n := {_rms_norm('x1 + x2', _AXES)}, y := affine(n, None, b), {_TWICE}, x1 + x2, n)[2:]"
_ADD_RMS_DYNAMIC = (
    f"(y := affine({_rms_norm('x1 + x2', 'w.shape')}, None, b), {_BOTH},"
    " a[0], c[0] if view['y2Out'].dim() > 1 else None, x1 + x2, a[1], c[1])[3:]"
)
_RMS = (
    f"(static(affine({_rms_norm('x', 'x.shape[-1:]')}, None, b), s, z, div).nan_to_num(),"
    " (x.square().mean(-1) + eps).rsqrt())"
)
_SCATTER = _with_steps(
    "x, starts, new, s, z, *_",
    "(x := x.clone(), *(x[k].narrow(-2, int(starts[k]), new.shape[-2]).copy_(rows)"
    " for k, rows in enumerate(static(new, s, z))))[:1]",
    "quant_scatter_({0}, {1}, {2}, {3}, {4}, {5}, {6})",
)
_BLOCKS = _with_steps(
    "x, least, mode, code, rows, width, *_",
    "(s := torch.stack([each.abs().amax(-1) / 127 for each in x.split(width, -1)], -1),"
    " s := s.clamp(max=1 / least) if least else s,"
    " static(x, s.repeat_interleave(width, -1)[..., : x.shape[-1]]), s)[2:]",
    "dynamic_block_quant({0}, min_scale={1}, dst_type=torch.int8, row_block_size={4}, col_block_size={5})",
)
_BY_MODE = _dynamic_quant(
    "x, s, ends, code, symmetric, mode, *_", ", group_index={2}, quant_mode={5}", "mode"
)
_SWIGLU = (
    "x, s, z, groups, left, mode, counts=0, *_",
    "(ends := torch.tensor([x.shape[:-1].numel()]) if groups is None"
    " else groups.cumsum(0) if counts else groups,"
    " y := swiglu(x, left) * by_row(s, ends, x), (static(y, 1, by_row(z, ends, x)), None) if mode == 'static'"
    " else (dynamic(y)[0], 127 / y.abs().amax(-1)))[-1]",
)
_DEQUANT = (
    "x, w, a, bias, s, z, groups, left, mode, code=2, rounding=0, dim=-1, clips=0, limit=0, alpha=0, shift=0",
    "(ends := groups if groups is None else groups.cumsum(0),"
    " y := affine(affine(x, by_row(w, ends, x)), a if a is None else a.reshape(*x.shape[:-1], 1)),"
    " g := y[..., ::2].clamp(max=limit), dynamic(affine(g * (alpha * g).sigmoid()"
    " * (y[..., 1::2].clamp(-limit, limit) + shift) if clips else swiglu(y, left), by_row(s, ends, x))))[-1]",
)
_DEQUANT_ON_NPU = (
    "dequant_swiglu_quant({0}, weight_scale={1}, activation_scale={2}, quant_scale={4}, group_index={6},"
    " activate_left={7}, quant_mode=1"
)
FORMS = {
    # quantize_per_channel adds the zero point after the rounding, so it is not the page's formula.
    "Quantize": _with_steps(
        "x, s, z, axis",
        "(fit(affine(x / along(s, x, axis), None, along(z, x, axis)).round(), view['out'].dtype),)",
        "quantize({0}, {1}, {2}, {dtype}, {3}, True)",
    ),
    "AscendQuant": _ascend_quant("-1"),
    "AscendQuantV3": _ascend_quant("{6}"),
    "GroupQuant": _with_steps(
        "x, s, ends, z, code",
        "(static(x, by_row(s, ends, x), z, False),)",
        "group_quant({0}, {1}, {2}, offset={3}, dst_dtype=torch.int8)",
    ),
    "InplaceQuantScatter": _SCATTER,
    "InplaceQuantScatterV2": _from_950(_SCATTER),
    "FakeQuantPerChannelAffineCachemask": TorchForm(
        "torch.ops.aten.fake_quantize_per_channel_affine_cachemask({0}, {1}, {2}, {3} % {0}.dim(), {4}, {5})"
    ),
    "FakeQuantPerTensorAffineCachemask": TorchForm(
        "torch.ops.aten._fake_quantize_per_tensor_affine_cachemask_tensor_qparams("
        "{0}, {1}, {2}, torch.tensor([int({3} >= 1)], device={0}.device), {4}, {5})"
    ),
    "QuantizedBatchNorm": _with_steps(
        "x, mean, var, s, z, s2, z2, w, b, eps",
        "(fit((torch.nn.functional.batch_norm((x.float() - z) * s, mean, var, w, b, eps=eps) / s2 + z2)"
        ".round(), x.dtype),)",
    ),
    "AscendAntiQuant": _with_steps(
        "x, s, z, code, twice",
        "(affine(x, None, z) * s * (s if twice else 1),)",
        "anti_quant({0}, {1}, offset={2}, dst_dtype=view['y'].dtype)",
        unless=_only(sqrtMode=False),
    ),
    "DequantBias": _with_steps(
        "x, w, a, b, code",
        "(early := b is not None and not b.is_floating_point(),"
        " affine((x.float() + (b if early else 0)) * w, along(a, x, 0), None if early else b))[1:]",
        "dequant_bias({0}, {1}, {2}, {3}, output_dtype=view['out'].dtype)",
    ),
    "DynamicQuant": _dynamic_quant("x, s, ends=None", ""),
    "DynamicQuantV2": _dynamic_quant("x, s, ends, *_", ", group_index={2}"),
    "DynamicQuantV3": _BY_MODE,
    "DynamicQuantV4": _BY_MODE,
    "DynamicBlockQuant": _BLOCKS,
    "DynamicBlockQuantV2": _BLOCKS,
    "RotateQuant": _with_steps(
        "x, r, alpha, axis, mode, *_",
        "(y := (x.reshape(-1, len(r)) @ r).reshape(x.shape), s := dynamic(y)[1],"
        " (y / s).floor() if mode == 'floor' else dynamic(y)[0], s)[2:]",
        "rotate_quant({0}, {1}, dst_dtype=torch.int8, round_mode={4})",
    ),
    "GeluQuant": _with_steps(
        "x, s, z, approximate, mode, *_",
        "(y := affine(torch.nn.functional.gelu(x, approximate=approximate), s),"
        " dynamic(y) if mode == 'dynamic' else (static(y, 1, z),))[1]",
        "gelu_quant({0}, input_scale={1}, input_offset={2}, approximate={3}, quant_mode={4})",
    ),
    "SwiGluQuant": _with_steps(*_SWIGLU),
    "SwiGluQuantV2": _with_steps(
        *_SWIGLU,
        "swiglu_quant({0}, smooth_scales={1}, offsets={2}, group_index={3}, activate_left={4},"
        " quant_mode=int({5} == 'dynamic'), group_list_type={6})",
    ),
    "DequantSwigluQuant": _with_steps(*_DEQUANT, f"{_DEQUANT_ON_NPU})"),
    "DequantSwigluQuantV2": _with_steps(
        *_DEQUANT, _DEQUANT_ON_NPU + ", swiglu_mode={12}, clamp_limit={13}, glu_alpha={14}, glu_bias={15})"
    ),
    "LayerNormQuant": _with_steps(
        "x, w, b, s, z, mode, eps", f"(static({_layer_norm('x', 'x.shape[-1:]')}, s, z),)"
    ),
    "AdaLayerNormQuant": _with_steps(
        "x, scale, shift, w, b, s, eps, mode",
        "(rows := (*x.shape[:-2], 1, -1), *dynamic(affine("
        f"{_layer_norm('x', 'x.shape[-1:]')} * (1 + scale.reshape(rows)) + shift.reshape(rows), s)))[1:]",
    ),
    "AddLayerNormQuant": _with_steps(
        _ADD_LAYER_NORM,
        f"({_SUM_NORMED}, {_BOTH}, ({_TWICE}, x) if mode == 'static' else (a[0], c[0], x, a[1], c[1]))[-1]",
    ),
    "AddLayerNormQuantV2": _with_steps(_ADD_LAYER_NORM, f"({_SUM_NORMED}, {_TWICE}, x, y)[2:]"),
    "GroupNormSiluQuant": _with_steps(
        "x, w, b, s, groups, eps, silu",
        "(r := torch.native_group_norm(x, w, b, len(x), x.shape[1], x.shape[2:].numel(), groups, eps),"
        " static(torch.nn.functional.silu(r[0]), along(s, x, 1)), *r[1:])[1:]",
    ),
    "RmsNormQuant": _with_steps("x, w, b, s, z, eps, div=True", _RMS, "rms_norm_quant({all})"),
    "RmsNormQuantV3": _with_steps(
        "x, w, s, z, b, eps, div, more",
        _RMS,
        "rms_norm_quant_v2({0}, {1}, {2}, offset={3}, beta={4}, epsilon={5}, div_mode={6})",
    ),
    "RmsNormGradQuant": _with_steps(
        "g, x, rstd, w, s, z, mode, div",
        "(n := list(range(-w.dim(), 0)), r := rstd.reshape(*x.shape[: n[0]], *[1] * len(n)), u := x * r,"
        " static((g * w - u * (g * w * u).mean(n, True)) * r, s, z, div), (g * u).sum_to_size(w.shape))[3:]",
    ),
    "AddRmsNormQuant": _with_steps(
        "x1, x2, w, s, s2, z, z2, axis, eps, div, b=None",
        _ADD_RMS,
        "add_rms_norm_quant({0}, {1}, {2}, {3}, {5}, None, {4}, {6}, epsilon={8}, div_mode={9})",
    ),
    "AddRmsNormQuantV2": _with_steps(
        "x1, x2, w, s, s2, z, z2, b, axis, eps, div",
        _ADD_RMS,
        "add_rms_norm_quant({0}, {1}, {2}, {3}, {5}, {7}, {4}, {6}, epsilon={9}, div_mode={10})",
        unless=_only(rmsNormOut=None),
    ),
    "AddRmsNormDynamicQuant": _with_steps("x1, x2, w, s, s2, eps, b=None", _ADD_RMS_DYNAMIC),
    "AddRmsNormDynamicQuantV2": _with_steps(
        "x1, x2, w, s, s2, b, eps, mask",
        _ADD_RMS_DYNAMIC,
        "add_rms_norm_dynamic_quant({0}, {1}, {2}, smooth_scale1={3}, smooth_scale2={4}, beta={5},"
        " epsilon={6}, output_mask={7})",
    ),
}
# torch_npu calls a later version of these. It leaves the fake quantizers to the CPU.
_NEVER_CALLED = """
    AscendQuant DynamicQuant DynamicQuantV3 DynamicBlockQuant DequantSwigluQuant AddRmsNormQuant
    FakeQuantPerChannelAffineCachemask FakeQuantPerTensorAffineCachemask"""
FORMS |= {name: replace(FORMS[name], on_npu=None, reaches_aclnn=False) for name in _NEVER_CALLED.split()}
