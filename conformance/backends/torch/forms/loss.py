"""The torch forms of the family loss."""

from __future__ import annotations

from typing import Any

from conformance.backends.torch.form import TorchForm, aten

_F = "torch.nn.functional"
_SOFTMAX_LOSS = "(-({1} * {0}.double().log_softmax(1)).sum(1), {0}.double().softmax(1) - {1})"


def _cast_back(results: str) -> str:
    return f"[each.to({{0}}.dtype) for each in {results}]"


def _wide(position: int) -> str:
    return f"(None if {{{position}}} is None else {{{position}}}.double())"


def _nll(name: str) -> dict[str, TorchForm]:
    """torch takes no int32 labels, where torch_npu does."""
    forward, backward = f"torch.ops.aten.{name}_forward", f"torch.ops.aten.{name}_backward"
    return {
        "": TorchForm(
            f"torch.atleast_1d({forward}({{0}}, {{1}}.long(), {{2}}, {{3}}, {{4}}))",
            on_npu=TorchForm(f"torch.atleast_1d({forward}({{all}}))"),
        ),
        "Backward": TorchForm(
            f"{backward}({{0}}, {{1}}, {{2}}.long(), {{3}}, {{4}}, {{5}}, {{6}})",
            on_npu=TorchForm(f"{backward}({{all}})"),
        ),
    }


def _cross_entropy() -> str:
    loss = (
        f"{_F}.cross_entropy({{0}}.double(), {{1}}.long(), {_wide(2)}, reduction={{3}}, "
        "ignore_index={4}, label_smoothing={5}).reshape(-1)"
    )
    return _cast_back(f"({loss}, {{0}}.double().log_softmax(1), {loss}, {{1}})")


_LOG_PROB_GRADIENT = (
    f"torch.func.vjp(lambda x: {_F}.nll_loss(x, {{2}}, {_wide(3)}, reduction={{6}}, ignore_index={{7}}), "
    "{1}.double())[1]({0}.double())[0]"
)


def _broadcast(name: str, tensors: int, more: str, result: str = "") -> TorchForm:
    """torch's kernel wants one shape and one dtype. torch_npu passes the tensors on as they are."""
    given = ", ".join(f"{{{k}}}" for k in range(tensors))
    common = f"sum(each.new_zeros(1) for each in ({given})).dtype"
    tensors_as_one = f"*(each.to({common}) for each in torch.broadcast_tensors({given}))"
    return TorchForm(
        f"torch.ops.aten.{name}({tensors_as_one}, {more}){result}",
        on_npu=TorchForm(f"torch.ops.aten.{name}({{all}}){result}"),
    )


def _derived(loss: str, of: int, **options: Any) -> TorchForm:
    """By autograd in float64, from the terms of the loss. `loss` calls the tensor `of` x."""
    share = "{0}.double() / (1, max(x.numel(), 1), 1, x.shape[:1].numel() or 1)[reduction]"
    gradient = f"torch.autograd.grad({loss}, x, ({share}).expand(x.shape))[0]"
    leaf = f"{{{of}}}.double().detach().requires_grad_()"
    expression = f"(lambda x, reduction: {gradient})({leaf}, {{reduction}}).to({{{of}}}.dtype)"
    return TorchForm(lambda call: expression.replace("{reduction}", str(call["reduction"])), **options)


_AT_LEAST_1D = ".reshape(-1 if {2} else torch.broadcast_shapes({0}.shape, {1}.shape))"
_WEIGHTS = f"{_wide(3)}, {_wide(4)}"
_WITH_LOGITS = "torch.ops.aten.binary_cross_entropy_with_logits"
_OWN = "torch.ops.npu"

FORMS = {
    "L1Loss": aten("l1_loss"),
    "MseLoss": aten("mse_loss"),
    "MseLossOut": TorchForm(
        "(torch.clone, lambda x: x.mean(0), lambda x: x.sum(0))[{2}]"
        "(({0}.double() - {1}).square()).to({0}.dtype)",
        reaches_aclnn=False,
    ),
    "SmoothL1Loss": TorchForm(f"torch.ops.aten.smooth_l1_loss({{all}}){_AT_LEAST_1D}"),
    "SoftMarginLoss": _broadcast("soft_margin_loss", 2, "{2}"),
    "KlDiv": TorchForm(
        lambda call: (
            "torch.ops.aten.kl_div({0}, {1}, min({2}, 2), log_target={3})"
            + (
                ".div(torch.broadcast_shapes({0}.shape, {1}.shape)[:1].numel())"
                if call["reduction"] == 3
                else ""
            )
            + _AT_LEAST_1D
        )
    ),
    "BinaryCrossEntropy": TorchForm(
        "torch.ops.aten.binary_cross_entropy({all}).reshape(-1 if {3} else {0}.shape)", optional=(2,)
    ),
    "BinaryCrossEntropyWithLogits": TorchForm(
        f"{_WITH_LOGITS}({{all}}).reshape(-1 if {{4}} else {{0}}.shape)"
    ),
    "L1LossBackward": TorchForm(
        "(lambda r: r / r.numel() if {3} == 1 else r)"
        "({0}.double() * ({1}.double() - {2}).sgn()).to({0}.dtype)",
        on_npu=TorchForm(f"{_OWN}.l1_loss_backward({{all}})"),
    ),
    "MseLossBackward": _broadcast("mse_loss_backward", 3, "{3}"),
    "SmoothL1LossBackward": _broadcast("smooth_l1_loss_backward", 3, "{3}, {4}"),
    "SoftMarginLossBackward": _broadcast("soft_margin_loss_backward", 3, "{3}"),
    "BinaryCrossEntropyBackward": TorchForm(
        "torch.ops.aten.binary_cross_entropy_backward({0}.expand_as({1}), {1}, {2}.expand_as({1}), {3}, {4})",
        on_npu=aten("binary_cross_entropy_backward"),
    ),
    "BinaryCrossEntropyWithLogitsBackward": _derived(
        f"{_WITH_LOGITS}(x, {{2}}.double(), {_WEIGHTS}, 0)",
        1,
        on_npu=TorchForm(f"{_OWN}.npu_binary_cross_entropy_with_logits_backward({{all}})"),
    ),
    "BinaryCrossEntropyWithLogitsTargetBackward": _derived(
        f"{_WITH_LOGITS}({{1}}.double(), x, {_WEIGHTS}, 0)", 2, reaches_aclnn=False
    ),
    "KlDivBackward": _derived(
        "torch.kl_div(x, {2}.double(), 0, log_target={4})",
        1,
        on_npu=TorchForm(f"{_OWN}.kl_div_backward({{0}}, {{1}}, {{2}}, {{3}}, log_target={{4}})"),
    ),
    "KlDivTargetBackward": _derived(
        "torch.kl_div({1}.double(), x, 0, log_target={4})",
        2,
        on_npu=TorchForm(f"{_OWN}.kl_div_target_backward({{0}}, {{1}}, {{2}}, {{3}}, log_target={{4}})"),
    ),
    **{f"NLLLoss{suffix}": form for suffix, form in _nll("nll_loss").items()},
    **{f"NLLLoss2d{suffix}": form for suffix, form in _nll("nll_loss2d").items()},
    "CrossEntropyLoss": TorchForm(
        _cross_entropy(),
        # It returns empty tensors for the z-loss, which holds nothing in any case.
        on_npu=TorchForm(
            "(lambda r: (*r[:2], r[0], r[1][:, 0]))(torch.ops.npu.npu_cross_entropy_loss({all}))"
        ),
    ),
    "CrossEntropyLossGrad": TorchForm(
        f"torch._log_softmax_backward_data({_LOG_PROB_GRADIENT}, {{1}}.double(), 1, torch.float64)"
        ".to({0}.dtype)",
        on_npu=TorchForm("torch.ops.npu.npu_cross_entropy_loss_backward({all})"),
    ),
    "SoftmaxCrossEntropyWithLogits": TorchForm(_cast_back(_SOFTMAX_LOSS), reaches_aclnn=False),
    "MultilabelMarginLoss": TorchForm(
        "torch.ops.aten.multilabel_margin_loss_forward({0}, {1}.long(), {2})",
        on_npu=aten("multilabel_margin_loss_forward"),
    ),
}
