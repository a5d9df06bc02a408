"""The optimizers. Those that only torch_npu has are built from torch's operators, in float32."""

from __future__ import annotations

from cases.abi.call import Call
from conformance.backends.torch.form import ASCEND_950, TorchForm
from conformance.backends.torch.forms.building import built


def _in_steps(parameters: str, steps: str, results: str, on_npu: str = "") -> TorchForm:
    """`steps` are assignments between semicolons."""
    assigned = "".join(f"({step.strip().replace(' = ', ' := ')}), " for step in steps.split(";"))
    return built(parameters, f"[{assigned}({results})][-1]", on_npu, lowest_soc=ASCEND_950)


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
    "ApplyAdamW": _in_steps(
        "x, m, v, p1, p2, lr, decay, b1, b2, eps, g, top, amsgrad, maximize",
        f"g = -g if maximize else g; {_MOMENTS}; v = torch.maximum(top, v) if amsgrad else v",
        "x - lr * (m / (1 - p1 * b1) / ((v / (1 - p2 * b2)).sqrt() + eps) + decay * x), m, v",
        "torch.ops.npu.npu_apply_adam_w.out({3}.item(), {4}.item(), {5}.item(), {6}.item(), {7}.item(), "
        "{8}.item(), {9}.item(), {10}, {11}, {12}, {13}, out=[{0}, {1}, {2}])",
    ),
    "ApplyAdam": _in_steps(
        "x, m, v, p1, p2, lr, b1, b2, eps, g, locks, nesterov",
        f"{_MOMENTS}; ahead = b1 * m + (1 - b1) * g if nesterov else m",
        "x - lr * (1 - p2).sqrt() / (1 - p1) * ahead / (v.sqrt() + eps), m, v",
        "torch.ops.npu.npu_apply_adam.out({3}.item(), {4}.item(), {5}.item(), {6}.item(), {7}.item(), "
        "{8}.item(), {9}, {10}, {11}, out=[{0}, {1}, {2}])",
    ),
    "ApplyFusedEmaAdam": _in_steps(
        "g, x, m, v, s, t, lr, ema, b1, b2, eps, mode, corrects, decay",
        f"g = g if mode else g + decay * x; {_MOMENTS};"
        "c = [1 - b ** t.to(x.dtype) if corrects else 1 for b in (b1, b2)];"
        "u = m / c[0] / ((v / c[1]).sqrt() + eps); x = x - lr * (u + decay * x if mode else u)",
        "x, m, v, ema * s + (1 - ema) * x",
    ),
}
