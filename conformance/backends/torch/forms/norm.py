"""The normalisations."""

from __future__ import annotations

from cases.abi.call import Call
from conformance.backends.torch.form import NULL, TorchForm, aten
from conformance.backends.torch.forms.building import NULLABLE, built


def _npu(name: str, arguments: str = "{all}") -> str:
    return f"torch.ops.npu.{name}({arguments})"


def _drops_an_output(call: Call) -> str:
    return NULL if len(call.outputs) < len(call.signature.outputs) else ""


def _lacks_a_weight(call: Call) -> str:
    """torch has no gradient for a tensor that is not there."""
    names = [name for name in call.signature.inputs if name.startswith(("weight", "bias", "gamma"))]
    return NULL if any(call.args[name] is None for name in names) and any(call["outputMask"][1:]) else ""


def _views(call: Call) -> str:
    is_dense = all(each.is_dense for each in call.inputs.values())
    return "" if is_dense else "a strided input, which its own kernel of GroupNorm does not take"


def _lacks_statistics(call: Call) -> str:
    names = ("saveMean", "saveInvstd") if call["training"] else ("runningMean", "runningVar")
    return NULL if any(call.args[name] is None for name in names) else ""


def _has_a_bias(call: Call) -> str:
    return "a bias, which torch_npu does not pass" if call.args["biasOptional"] else ""


def _lacks_the_activation(call: Call) -> str:
    return "" if call["activateSwish"] else "a call without the activation"


def _layer_norm(x: str, weight: str = "w", bias: str = "b") -> str:
    return f"torch.native_layer_norm({x}, w.shape, {weight}, {bias}, eps)"


def _layer_gradients(g: str, x: str, weight: str = "w") -> str:
    arguments = f"{g}, {x}, {weight}.shape, mean, rstd, {weight}, {weight}, [True] * 3"
    return f"torch.ops.aten.native_layer_norm_backward({arguments})"


def _rms(x: str, weight: str = "w") -> str:
    rstd = f"({x}.square().mean(list(range(-w.dim(), 0)), True) + eps).rsqrt()"
    return f"torch.rms_norm({x}, w.shape, {weight}, eps), {rstd}"


def _group_norm(activation: str) -> str:
    norm = "torch.native_group_norm(x, w, b, len(x), x.shape[1], x.shape[2:].numel(), groups, eps)"
    return f"({activation.replace('Y', f'(r := {norm})[0]')}, *r[1:])"


def _by_channel(name: str) -> str:
    return f"{name}.reshape(-1, *[1] * (x.dim() - 2))"


def _gathered(mean: str, variance: str) -> str:
    pairs = {"m": "a", "v": "(b * (n / (n - 1)))"}.items()
    running = (f"None if {old} is None else (1 - momentum) * {old} + momentum * {new}" for old, new in pairs)
    steps = f"n := counts.sum().double(), a := {mean}, b := {variance}"
    return f"({steps}, {', '.join(running)}, a, (b + eps).rsqrt())[3:]"


_SEQUENCE = "*x.shape[:-2], 1, x.shape[-1]"
_OTHERS = "[0, *range(2, x.dim())]"
_APART = f"(x - {_by_channel('mean')})"
_BATCH_GRADIENTS = (
    "torch.ops.aten.native_batch_norm_backward({0}, {1}, {2}, {3}, {4}, {5}, {6}, {7}, {8}, {9})"
)
FORMS = {
    "LayerNorm": aten("native_layer_norm", unless_on_npu=_drops_an_output),
    # torch_npu calls it only after use_compatible_impl, which then holds for the whole process.
    "FastLayerNorm": aten("native_layer_norm", reaches_aclnn=False),
    "LayerNormWithImplMode": TorchForm(
        "torch.native_layer_norm({0}, {1}, {2}, {3}, {4})", reaches_aclnn=False
    ),
    "LayerNormBackward": aten("native_layer_norm_backward", nullable=NULLABLE, unless=_lacks_a_weight),
    "AdaLayerNorm AdaLayerNormV2": built(
        "x, scale, shift, w, b, eps",
        "((r := torch.native_layer_norm(x, x.shape[-1:], w, b, eps))[0]"
        f" * (1 + scale.reshape({_SEQUENCE})) + shift.reshape({_SEQUENCE}), *r[1:])",
    ),
    "AdaLayerNormBackward": built(
        "g, x, n, rstd, mean, scale, shift, w, b",
        "(u := x.new_ones(n) if w is None else w,"
        f" r := {_layer_gradients(f'g * (1 + scale.reshape({_SEQUENCE}))', 'x', 'u')},"
        " r[0], (g * ((x - mean) * rstd * u + (0 if b is None else b))).sum(-2), g.sum(-2), *r[1:])[2:]",
    ),
    "AddLayerNorm": built(
        "x1, x2, w, b, bias, eps, more",
        f"(x := x1 + x2 + (0 if bias is None else bias), *{_layer_norm('x')}, x)[1:]",
        _npu("npu_add_layer_norm", "{0}, {1}, {2}, {3}, {5}, {6}"),
        unless=_has_a_bias,
    ),
    "AddLayerNormGrad": built(
        "g, x1, x2, rstd, mean, w, more",
        f"((r := {_layer_gradients('g', 'x1 + x2')})[0] + (0 if more is None else more), *r[1:])",
        _npu("npu_add_layer_norm_backward") + "[1:]",
    ),
    "DeepNorm": built(
        "x, gx, b, w, alpha, eps",
        f"(*(r := {_layer_norm('alpha * x + gx')})[1:], r[0])",
        _npu("npu_deep_norm"),
    ),
    "DeepNormGrad": built(
        "g, x, gx, w, mean, rstd, alpha",
        f"(alpha * (r := {_layer_gradients('g', 'alpha * x + gx')})[0], r[0], r[2], r[1])",
        _npu("npu_deep_norm_backward"),
    ),
    "RmsNorm": built("x, w, eps", f"({_rms('x')})", _npu("npu_rms_norm")),
    "GemmaRmsNorm": built("x, w, eps", f"({_rms('x', '1 + w')})", _npu("npu_gemma_rms_norm")),
    "RmsNormGrad": built(
        "g, x, rstd, w",
        "(r := rstd.reshape(*x.shape[: -w.dim()], *[1] * w.dim()),"
        " (g * w - x * r * (g * w * (x * r)).mean(list(range(-w.dim(), 0)), True)) * r,"
        " (g * (x * r)).sum_to_size(w.shape))[1:]",
        _npu("npu_rms_norm_backward", "{0}, {1}, {3}, {2}"),
    ),
    "AddRmsNorm": built(
        "x1, x2, w, eps",
        f"(x := x1 + x2, w := w if w.shape == x.shape[-w.dim() :] else w[0], {_rms('x')}, x)[2:]",
        _npu("npu_add_rms_norm"),
        unless=_drops_an_output,
    ),
    "InplaceAddRmsNorm": built(
        "x1, x2, w, eps",
        f"(x := x1 + x2, r := ({_rms('x')}), r[0], x, r[1])[2:]",
        "{out}[2].copy_(" + _npu("npu_add_rms_norm_v2") + ")",
    ),
    "AddRmsNormCast": built(
        "x1, x2, w, eps",
        f"(x := x1 + x2, r := ({_rms('x')}), r[0].to({{0}}.dtype), *r, x)[2:]",
        _npu("npu_add_rms_norm_cast"),
    ),
    "BatchNorm": TorchForm(
        "({3}, {4}, *torch.native_batch_norm({all}))", _lacks_statistics, nullable=NULLABLE
    ),
    "BatchNormBackward": TorchForm(_BATCH_GRADIENTS, _lacks_statistics, nullable=NULLABLE),
    "FastBatchNormBackward": TorchForm(
        _BATCH_GRADIENTS, _lacks_statistics, nullable=NULLABLE, reaches_aclnn=False
    ),
    # torch has the steps of a synchronised BatchNorm only for GPUs.
    "BatchNormStats": built(
        "x, eps",
        f"(x.mean({_OTHERS}), (x.var({_OTHERS}, False) + eps).rsqrt())",
        "torch.batch_norm_stats({all})",
    ),
    "BatchNormReduce": built(
        "x", f"(x.sum({_OTHERS}), x.square().sum({_OTHERS}))", _npu("batch_norm_reduce", "{0}, 1e-5")
    ),
    "BatchNormElemt": built(
        "x, w, b, mean, rstd, eps",
        f"[{_APART} * {_by_channel('(rstd * w)')} + {_by_channel('b')}]",
        "torch.batch_norm_elemt({all})",
    ),
    "BatchNormReduceBackward": built(
        "g, x, mean, rstd, *rest",
        f"(a := g.sum({_OTHERS}), b := (g * {_APART}).sum({_OTHERS}), b * rstd, a)",
        "torch.batch_norm_backward_reduce({all})",
    ),
    "BatchNormElemtBackward": built(
        "g, x, mean, rstd, w, a, b, n",
        f"[(g - {_by_channel('(a / n.sum())')} - {_APART} * {_by_channel('(rstd * rstd * (b / n.sum()))')})"
        f" * {_by_channel('(rstd if w is None else rstd * w)')}]",
        "torch.batch_norm_backward_elemt({all})",
    ),
    "BatchNormGatherStatsWithCounts": built(
        "x, means, rstds, m, v, momentum, eps, counts",
        _gathered("counts / n @ means", "counts @ (rstds**-2 - eps + (means - a) ** 2) / n"),
        "({3}, {4}, *torch.batch_norm_gather_stats_with_counts({all}))",
    ),
    "SyncBatchNormGatherStats": built(
        "sums, squares, counts, m, v, momentum, eps",
        _gathered("sums.sum(0) / n", "squares.sum(0) / n - a * a"),
        "({3}, {4}, *"
        + _npu("batch_norm_gather_stats_update", "{0}, {0}, {1}, {3}, {4}, {5}, {6}, {2}")
        + ")",
    ),
    "GroupNorm": aten("native_group_norm", nullable=NULLABLE, unless_off_npu=_views),
    "GroupNormBackward": aten(
        "native_group_norm_backward",
        nullable=NULLABLE,
        unless=_lacks_a_weight,
        unless_off_npu=_views,
    ),
    "GroupNormSilu": built(
        "x, w, b, groups, eps", _group_norm("torch.nn.functional.silu(Y)"), _npu("npu_group_norm_silu")
    ),
    "GroupNormSiluV2": built(
        "x, w, b, groups, eps, on", _group_norm("(y := Y) * (y.sigmoid() if on else 1)")
    ),
    "GroupNormSwish": built(
        "x, w, b, groups, layout, eps, on, scale",
        _group_norm("(y := Y) * ((scale * y).sigmoid() if on else 1)"),
        _npu("npu_group_norm_swish", "{0}, {3}, {1}, {2}, {5}, {7}"),
        unless=_lacks_the_activation,
    ),
    "GroupNormSwishGrad": built(
        "g, mean, rstd, x, w, b, groups, layout, scale, *rest",
        "(u := ((x.reshape(*mean.shape, -1) - mean[..., None]) * rstd[..., None]).reshape(x.shape),"
        f" g := torch.ops.aten.silu_backward(g, scale * (u * {_by_channel('w')} + {_by_channel('b')})),"
        " *torch.ops.aten.native_group_norm_backward(g, x, mean, rstd, w,"
        " len(x), x.shape[1], x.shape[2:].numel(), groups, [True] * 3))[2:]",
        _npu("npu_group_norm_swish_grad", "{0}, {3}, {6}, {4}, {5}, {1}, {2}, [True, {9}, {10}], {8}"),
    ),
    "InstanceNorm": built(
        "x, w, b, layout, eps",
        "(c := layout.index('C'), y := x.movedim(c, 1), torch.nn.functional.group_norm(y, len(w), w, b, eps)"
        ".movedim(1, c), y.mean((2, 3)), y.var((2, 3), False))[2:]",
    ),
    "LinalgVectorNorm": TorchForm("torch.linalg.vector_norm({0}, {1}, {2}, {3}, dtype={dtype}, out={out})"),
    "Renorm": TorchForm("torch.renorm({all}, out={out})"),
    "InplaceRenorm": TorchForm("{0}.renorm_({1}, {2}, {3})"),
    "EmbeddingRenorm": aten("embedding_renorm_"),
}
