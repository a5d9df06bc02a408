"""The torch forms of the family loss."""

from __future__ import annotations

from conformance.backends.torch.form import TorchForm, aten

_F = "torch.nn.functional"
_SOFTMAX_LOSS = "(-({1} * {0}.float().log_softmax(1)).sum(1), {0}.float().softmax(1) - {1})"


def _in_float32(results: str) -> str:
    return f"[each.to({{0}}.dtype) for each in {results}]"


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
        f"{_F}.cross_entropy({{0}}.float(), {{1}}.long(), {{2}}, reduction={{3}}, ignore_index={{4}}, "
        "label_smoothing={5}).reshape(-1)"
    )
    return _in_float32(f"({loss}, {{0}}.float().log_softmax(1), {loss}, {{1}})")


_LOG_PROB_GRADIENT = (
    f"torch.func.vjp(lambda x: {_F}.nll_loss(x, {{2}}, {{3}}, reduction={{6}}, ignore_index={{7}}), "
    "{1}.float())[1]({0}.float())[0]"
)

FORMS = {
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
        f"torch._log_softmax_backward_data({_LOG_PROB_GRADIENT}, {{1}}.float(), 1, torch.float32)"
        ".to({0}.dtype)",
        on_npu=TorchForm("torch.ops.npu.npu_cross_entropy_loss_backward({all})"),
    ),
    "SoftmaxCrossEntropyWithLogits": TorchForm(_in_float32(_SOFTMAX_LOSS), reaches_aclnn=False),
    "MultilabelMarginLoss": TorchForm(
        "torch.ops.aten.multilabel_margin_loss_forward({0}, {1}.long(), {2})",
        on_npu=aten("multilabel_margin_loss_forward"),
    ),
}
