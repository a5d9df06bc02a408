"""The optimizers. Those that only torch_npu has are built from torch's operators, in float32."""

from __future__ import annotations

from cases.abi.call import Call
from conformance.backends.torch.form import TorchForm

_WIDE = "torch.promote_types({0}.dtype, torch.float32)"


def _built(parameters: str, steps: str, results: str, on_npu: TorchForm | None = None) -> TorchForm:
    """`steps` are assignments between semicolons. `results` are copied into the updated tensors."""
    assigned = "".join(f"({step.strip().replace(' = ', ' := ')}), " for step in steps.split(";"))
    operands = f"*[x.to({_WIDE}) if torch.is_tensor(x) else x for x in ({{all}})]"
    function = f"(lambda {parameters}: [{assigned}({results})][-1])"
    expression = f"torch._foreach_copy_({{out}}, {function}({operands}))"
    return TorchForm(expression, reaches_aclnn=False, on_npu=on_npu)


def _adam_w_v2(call: Call) -> str:
    """torch_npu takes 1 from the step, and the kernel adds it again."""
    largest = "[{3}]" if call["amsgrad"] else "[]"
    return (
        f"torch._fused_adamw_([{{0}}], [{{4}}], [{{1}}], [{{2}}], {largest}, [{{5}}.float()], lr={{6}}, "
        "beta1={7}, beta2={8}, weight_decay={9}, eps={10}, amsgrad={11}, maximize={12})"
    )


def _has_views(call: Call) -> str:
    is_dense = all(each.view().flags.c_contiguous for each in call.tensors.values())
    return "" if is_dense else "a view, which its fused optimizers read as dense"


_MOMENTS = "m = b1 * m + (1 - b1) * g; v = b2 * v + (1 - b2) * g * g"
FORMS = {
    "ApplyAdamWV2": TorchForm(_adam_w_v2, optional=(3,), unless_off_npu=_has_views),
    "FusedSgd": TorchForm(
        "torch._fused_sgd_({0}, {1}, {2} or [], grad_scale={3} if {3} is None else {3}.float(), "
        "weight_decay={4}, momentum={5}, lr={6}, dampening={7}, nesterov={8}, maximize={9}, "
        "is_first_step={10})",
        optional=(2,),
        unless_off_npu=_has_views,
    ),
    "AmpUpdateScale": TorchForm(
        "(torch._amp_update_scale_({0}.clone(), (count := {1}.clone()), {2}, {3}, {4}, {5}), count)"
    ),
    "ApplyAdamW": _built(
        "x, m, v, p1, p2, lr, decay, b1, b2, eps, g, top, amsgrad, maximize",
        f"g = -g if maximize else g; {_MOMENTS}; v = torch.maximum(top, v) if amsgrad else v",
        "x - lr * (m / (1 - p1 * b1) / ((v / (1 - p2 * b2)).sqrt() + eps) + decay * x), m, v",
        TorchForm(
            "torch.ops.npu.npu_apply_adam_w.out({3}.item(), {4}.item(), {5}.item(), {6}.item(), {7}.item(), "
            "{8}.item(), {9}.item(), {10}, {11}, {12}, {13}, var={0}, m={1}, v={2})"
        ),
    ),
    "ApplyAdam": _built(
        "x, m, v, p1, p2, lr, b1, b2, eps, g, locks, nesterov",
        f"{_MOMENTS}; ahead = b1 * m + (1 - b1) * g if nesterov else m",
        "x - lr * (1 - p2).sqrt() / (1 - p1) * ahead / (v.sqrt() + eps), m, v",
        TorchForm(
            "torch.ops.npu.npu_apply_adam.out({3}.item(), {4}.item(), {5}.item(), {6}.item(), {7}.item(), "
            "{8}.item(), {9}, {10}, {11}, var={0}, m={1}, v={2})"
        ),
    ),
    "ApplyFusedEmaAdam": _built(
        "g, x, m, v, s, t, lr, ema, b1, b2, eps, mode, corrects, decay",
        f"g = g if mode else g + decay * x; {_MOMENTS}; c = [1 - b**t if corrects else 1 for b in (b1, b2)];"
        "u = m / c[0] / ((v / c[1]).sqrt() + eps); x = x - lr * (u + decay * x if mode else u)",
        "x, m, v, ema * s + (1 - ema) * x",
    ),
}
