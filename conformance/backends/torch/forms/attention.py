"""Rotary position embeddings, the split into heads, and deformable attention."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from cases.abi.call import Call
from conformance.backends.torch.form import TorchForm, aten

_MODES = ("half", "interleave")
_PAIRS = {"half": "1, 2, -1", "quarter": "2, 2, -1", "interleave": "-1, 2, 1"}


def widening(expression: str, call: Call) -> str:
    """float() must not narrow a call in float64."""
    return expression.replace(".float()", ".double()") if call.input.dtype == "float64" else expression


def _wide(expression: Callable[[Call], str], *arguments: Any, **options: Any) -> TorchForm:
    return TorchForm(lambda call: widening(expression(call), call), *arguments, **options)


def _rotary(mode: str) -> str:
    turned = f"(x.unflatten(-1, ({_PAIRS[mode]})).flip(-2) * torch.tensor([[-1], [1]])).flatten(-3)"
    return f"(lambda x, cos, sin: x * cos + {turned} * sin)"


def _gradients(function: str, operands: str, upstream: str) -> str:
    pullback = f"torch.func.vjp({function}, *(each.float() for each in ({operands})))[1]"
    return f"[each.to({upstream}.dtype) for each in {pullback}({upstream}.float())]"


def _forward(call: Call) -> str:
    return _rotary(_MODES[call["mode"]]) + "({0}.float(), {1}.float(), {2}.float()).to({0}.dtype)"


def _backward(call: Call) -> str:
    x = "{0}" if call.args["xOptional"] is None else "{3}"
    return _gradients(_rotary(_MODES[call["mode"]]), x + ", {1}, {2}", "{0}")


def _in_place(call: Call) -> str:
    function = _rotary(call.args.get("rotaryMode", "half"))
    return f"[x.copy_({function}(x.float(), {{2}}.float(), {{3}}.float())) for x in ({{0}}, {{1}})]"


def _other_mode(call: Call) -> str:
    is_known = call.args.get("mode", 0) in (0, 1) and call.args.get("rotaryMode", "half") in _PAIRS
    return "" if is_known and call.args.get("layout", 1) == 1 else "another mode or layout"


def _lacks_x(call: Call) -> str:
    return "a gradient without x" if call.args["xOptional"] is None else _other_mode(call)


# As in Deformable DETR's own reference.
_SAMPLED = """(lambda value, location, weight: sum(
    (torch.nn.functional.grid_sample(
        value[:, start:start + h * w].permute(0, 2, 3, 1).reshape(-1, value.shape[3], h, w),
        2 * location[:, :, :, level].transpose(1, 2).flatten(0, 1) - 1, align_corners=False,
    ) * weight[:, :, :, level].transpose(1, 2).flatten(0, 1)[:, None]).sum(-1)
    for level, ((h, w), start) in enumerate(zip({1}.tolist(), {2}.tolist()))
).reshape(len(value), -1, location.shape[1]).mT)"""
_SAMPLED = " ".join(_SAMPLED.split())

FORMS = {
    "RotaryPositionEmbedding": _wide(
        _forward,
        _other_mode,
        on_npu=TorchForm(f"torch.ops.npu.npu_rotary_mul({{0}}, {{1}}, {{2}}, {_MODES}[{{3}}])", _other_mode),
    ),
    "RotaryPositionEmbeddingGrad": _wide(
        _backward,
        _other_mode,
        on_npu=TorchForm(
            "torch.ops.npu.npu_rotary_mul_backward({0}, {3}, {1}.requires_grad_(), {2}.requires_grad_(), "
            f"{_MODES}[{{4}}])",
            _lacks_x,
        ),
    ),
    "ApplyRotaryPosEmb": _wide(_in_place, _other_mode, reaches_aclnn=False),
    "ApplyRotaryPosEmbV2": _wide(
        _in_place,
        _other_mode,
        on_npu=TorchForm(
            "torch.ops.npu.npu_apply_rotary_pos_emb({0}, {1}, {2}, {3}, 'BSND', {5})", _other_mode
        ),
    ),
    "TransformBiasRescaleQkv": aten("_transform_bias_rescale_qkv"),
    "MultiScaleDeformableAttnFunction": _wide(
        lambda call: _SAMPLED + "({0}.float(), {3}.float(), {4}.float()).to({0}.dtype)", reaches_aclnn=False
    ),
    "MultiScaleDeformableAttentionGrad": _wide(
        lambda call: _gradients(_SAMPLED, "{0}, {3}, {4}", "{5}"), reaches_aclnn=False
    ),
}
