"""The gradients of the activations."""

from __future__ import annotations

from dataclasses import replace

from cases.abi.call import Call
from conformance.backends.torch.form import TorchForm, aten
from conformance.backends.torch.forms.activation import APPROXIMATE, of_halves, wide, widened

_ATEN = "torch.ops.aten"
_SAME_OPERANDS = {"LeakyRelu": "leaky_relu"} | {
    name: name.lower() for name in ("Silu", "Sigmoid", "Softplus", "Elu", "Softshrink", "Hardtanh", "Glu")
}
_SWISH = f"{_ATEN}.silu_backward(X, Y * %s)"
_SWI_GLU = f"{_ATEN}.silu_backward({{0}} * b, a), {{0}} * torch.nn.functional.silu(a)"


def _into(name: str, arguments: str, on_npu: str = "") -> TorchForm:
    own = TorchForm(f"torch.ops.{on_npu}") if on_npu else None
    return TorchForm(f"{_ATEN}.{name}.grad_input({arguments}, grad_input={{out}})", on_npu=own)


def _ge_glu(call: Call) -> str:
    gated, other = "ab" if call.args.get("activateLeft") else "ba"
    parts = {
        gated: f"{_ATEN}.gelu_backward({{0}} * {other}, {gated}, approximate={APPROXIMATE}[{{4}}])",
        other: f"{wide(0)} * {{2}}",
    }
    joined = of_halves(f"torch.cat([{parts['a']}, {parts['b']}], {{3}})", "{3}", tensor=1)
    return f"{{out}}.copy_({joined})"


def _prelu(call: Call) -> str:
    """On the CPU, the kernel leaves the sum to its caller."""
    rank = len(call["self"].shape)
    shape = (call["weight"].size, *[1] * (rank - 2)) if rank > 1 else ()
    both = f"{_ATEN}._prelu_kernel_backward({wide(0)}, {wide(1)}, {wide(2)}.reshape({shape}))"
    summed = f"terms.sum_to_size({shape}).reshape({{2}}.shape)"
    return f"(lambda first, terms: [each.to({{0}}.dtype) for each in (first, {summed})])(*{both})"


FORMS = {
    **{
        f"{name}Backward": aten(f"{function}_backward.grad_input", out="grad_input")
        for name, function in _SAME_OPERANDS.items()
    },
    "HardshrinkBackward": _into("hardshrink_backward", "{0}, {1}, max({2}, 0)"),
    # torch_npu leaves the out= forms of these three to the CPU.
    "ThresholdBackward": _into("threshold_backward", "{all}", "aten.threshold_backward({all})"),
    "HardsigmoidBackward": _into("hardsigmoid_backward", "{all}", "aten.hardsigmoid_backward({all})"),
    "GeluBackward": _into(
        "gelu_backward", "{all}, approximate='tanh'", "aten.gelu_backward({all}, approximate='tanh')"
    ),
    "GeluBackwardV2": _into(
        "gelu_backward", "{0}, {1}, approximate={2}", "npu.npu_gelu_backward({0}, {1}, approximate={2})"
    ),
    "LogitGrad": _into("logit_backward", "{1}, {0}, None if {2} < 0 else {2}"),
    # On the CPU, torch reads exp(-|x|) from the buffer, which the page leaves unused.
    "LogSigmoidBackward": replace(
        widened(f"{_ATEN}.log_sigmoid_backward(X, Y, {_ATEN}.log_sigmoid_forward(Y)[1])"),
        reaches_aclnn=True,
        on_npu=aten("log_sigmoid_backward"),
    ),
    "MishBackward": aten("mish_backward"),
    "HardswishBackwardV2": aten("hardswish_backward"),
    # Since torch took the joints out of the middle piece, torch_npu calls V2.
    "HardswishBackward": widened("X * torch.where({1}.abs() > 3, ({1} > 0) * 1.0, Y / 3 + 0.5)"),
    "SeluBackward": widened(f"{_ATEN}.elu_backward(X, 1.6732632423543772, 1.0507009873554805, 1, True, Y)"),
    "SwishBackward": widened(_SWISH % "(1 if {2} in [None] else {2})"),
    "FastGeluBackward": widened(_SWISH % "1.702", "npu_fast_gelu_backward({all})"),
    "PreluBackward": TorchForm(_prelu, on_npu=aten("_prelu_kernel_backward")),
    "SwiGluGrad": widened(
        of_halves(f"torch.cat([{_SWI_GLU}], {{2}})", "{2}", tensor=1), "npu_swiglu_backward({all})"
    ),
    "GeGluBackward": TorchForm(_ge_glu, reaches_aclnn=False),
    "GeGluV3Backward": TorchForm(_ge_glu, on_npu=TorchForm("torch.ops.npu.npu_geglu_grad({all})")),
}
