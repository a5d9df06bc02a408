"""The torch forms of the CTC loss, and of the cross entropy over a part of a vocabulary."""

from __future__ import annotations

from cases.abi.call import Call
from conformance.backends.torch.form import TorchForm, aten

_WIDE = "to(torch.promote_types({0}.dtype, torch.float32))"
_BITS = "torch.arange(8, device={0}.device)"


def _ctc(call: Call) -> str:
    """torch's own kernels take no 16-bit floats and need a batch. Its alpha has no padding."""
    logs = f"{{0}}.{_WIDE}.reshape(len({{0}}), len({{2}}), -1)"
    spare = call["logAlphaOut"].shape[-1] - 2 * max(call["targetLengths"], default=0) - 1
    results = f"(loss.reshape({{0}}.shape[1:-1]), torch.nn.functional.pad(alpha, (0, {spare})))"
    computed = f"torch.ops.aten._ctc_loss({logs}, {{1}}.long(), {{2}}, {{3}}, {{4}}, {{5}})"
    return f"(lambda loss, alpha: [each.to({{0}}.dtype) for each in {results}])(*{computed})"


_CTC_BACKWARD = (
    f"torch.ops.aten._ctc_loss_backward({{0}}.{_WIDE}, {{1}}.{_WIDE}, {{2}}, {{3}}, {{4}}, {{5}}.{_WIDE}, "
    f"{{6}}[..., : 2 * max({{4}}) + 1].{_WIDE}.contiguous(), {{7}}, {{8}}).to({{0}}.dtype)"
)
_ONLINE = (
    "(lambda z, outside: (lambda top, own: (top, (z - top[:, None]).exp().sum(1), "
    "(z.gather(1, own.long()[:, None])[:, 0] - top).masked_fill(outside, 0), "
    f"(torch.nn.functional.pad(outside, (0, -len(z) % 8), value=1).view(-1, 8) << {_BITS}).sum(1).byte(), "
    "own, z.to({0}.dtype)))(z.amax(1), ({2} - {3}).masked_fill(outside, 0)))"
    "({0}.float() @ {1}.float().T, ({2} < {3}) | ({2} > {4}))"
)
_LINEAR_GRAD = (
    "(lambda z: ((z @ {2}.float()).to({1}.dtype), (z.T @ {1}.float()).to({1}.dtype)))({0}[:, None] * ("
    "(({1}.float() @ {2}.float().T - {6}[:, None]).exp() / {7}[:, None] if {8} is None else {8})"
    " - torch.nn.functional.one_hot({4}.long(), len({2}))"
    f" * (~{{3}}[:, None] >> {_BITS} & 1).flatten()[: len({{0}}), None]))"
)

FORMS = {
    "CtcLoss": TorchForm(_ctc, on_npu=aten("_ctc_loss")),
    "CtcLossBackward": TorchForm(_CTC_BACKWARD, on_npu=aten("_ctc_loss_backward")),
    "FusedLinearOnlineMaxSum": TorchForm(
        _ONLINE,
        on_npu=TorchForm(
            lambda call: (
                "torch.ops.npu.npu_fused_linear_online_max_sum({all}, "
                f"{call.args['vocabParallelLogitsOutOptional'] is not None})"
            )
        ),
    ),
    "FusedCrossEntropyLossWithMaxSum": TorchForm(
        "(({1}.double().log() - {2}).to({0}.dtype), "
        "None if {6} is None else (({6}.double() - {0}[:, None]).exp() / {1}[:, None]).to({0}.dtype))",
        on_npu=TorchForm(
            "torch.ops.npu.npu_fused_cross_entropy_loss_with_max_sum({0}, {1}, {2}, "
            "vocab_parallel_logits={6})"
        ),
    ),
    "FusedLinearCrossEntropyLossGrad": TorchForm(
        _LINEAR_GRAD,
        on_npu=TorchForm("torch.ops.npu.npu_fused_linear_cross_entropy_loss_with_max_sum_backward({all})"),
    ),
}
