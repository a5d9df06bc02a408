"""The activations."""

from __future__ import annotations

from cases.abi.call import Call
from conformance.backends.torch.form import TorchForm, aten
from conformance.backends.torch.forms.building import composed

_F = "torch.nn.functional"
APPROXIMATE = ("none", "tanh")
_TWINS = {"Relu": "relu", "Threshold": "threshold", "LeakyRelu": "leaky_relu", "Elu": "elu", "Celu": "celu"}
_TWINS |= {name: name.lower() for name in ("Hardsigmoid", "Hardswish", "Sigmoid", "Mish", "Erfinv")}


def wide(position: int) -> str:
    """An operand in float32, or in float64 if that is its dtype."""
    return f"{{{position}}}.to(torch.promote_types({{{position}}}.dtype, torch.float32))"


def widened(expression: str, npu: str = "") -> TorchForm:
    """As `composed`. X and Y are the first operands, widened. `npu` is torch_npu's."""
    expression = expression.replace("X", wide(0)).replace("Y", wide(1))
    return composed(f"{{out}}.copy_({expression})", npu and f"torch.ops.npu.{npu}")


def of_halves(expression: str, dim: str, tensor: int = 0) -> str:
    """In `expression`, a and b are the halves of an operand."""
    return f"(lambda a, b: {expression})(*{wide(tensor)}.chunk(2, {dim}))"


def _ge_glu(call: Call) -> str:
    gated, other = "ab" if call.args.get("activateLeft") else "ba"
    gelu = f"{_F}.gelu({gated}, approximate={APPROXIMATE}[{{2}}])"
    return of_halves(f"[each.to({{0}}.dtype) for each in ({gelu} * {other}, {gelu})]", "{1}")


def _clipped_swiglu(call: Call) -> str:
    halves = "unfold(-1, 2, 2).unbind(-1)" if call["interleaved"] else "chunk(2, -1)"
    gate = "lambda a, b: (c := a.clamp(max={4})) * torch.sigmoid({3} * c) * (b.clamp(-{4}, {4}) + {5})"
    result = f"({gate})(*{wide(0)}.flatten({{2}}).{halves})"
    return f"{{out}}.copy_({result}.reshape({{out}}.shape))"


def _prelu(call: Call) -> str:
    rank = len(call.input.shape)
    shape = (call["weight"].size, *[1] * (rank - 2)) if rank > 1 else ()
    return f"torch.ops.aten._prelu_kernel({{0}}, {{1}}.reshape({shape}))"


_CLIPPED = (
    "npu_clipped_swiglu({0}, group_index={1}, dim={2}, alpha={3}, limit={4}, bias={5}, interleaved={6})"
)
FORMS = {
    **{name: aten(f"{function}.out", out="out") for name, function in _TWINS.items()},
    **{f"Inplace{name}": aten(f"{function}_") for name, function in _TWINS.items()},
    **{
        name: aten(f"{name.lower()}.out", out="out")
        for name in ("Hardshrink", "Softshrink", "Softplus", "Silu", "Glu")
    },
    "AddRelu": TorchForm("torch.ops.aten._add_relu.out({0}, {1}, alpha={2}, out={out})"),
    "InplaceAddRelu": TorchForm("torch.ops.aten._add_relu_({0}, {1}, alpha={2})"),
    "Selu": TorchForm("torch.selu({0})", reaches_aclnn=False),
    "InplaceSelu": TorchForm("torch.selu_({0})", reaches_aclnn=False),
    "Heaviside": aten("heaviside.out", out="out", reaches_aclnn=False),
    "LogSigmoid": aten("log_sigmoid.out", out="out", reaches_aclnn=False),
    "LogSigmoidForward": TorchForm("(torch.ops.aten.log_sigmoid_forward({0})[0], {0}.new_empty(0))"),
    "Logit": TorchForm("torch.logit({0}, None if {1} < 0 else {1}, out={out})"),
    "Gelu": TorchForm("torch.ops.aten.gelu.out({0}, approximate='tanh', out={out})"),
    "GeluV2": TorchForm(
        f"torch.ops.aten.gelu.out({{0}}, approximate={APPROXIMATE}[{{1}}], out={{out}})",
        on_npu=TorchForm(f"torch.ops.npu.npu_gelu({{0}}, approximate={APPROXIMATE}[{{1}}])"),
    ),
    "Prelu": TorchForm(_prelu),
    "SquaredRelu": widened("X.relu().square()"),
    "Shrink": widened("torch.where(X.abs() > {1}, X - X.sign() * {2}, 0)"),
    "Swish": widened("X * torch.sigmoid(X * (1 if {1} in [None] else {1}))"),
    "FastGelu": widened("X * torch.sigmoid(1.702 * X)", "npu_fast_gelu({0})"),
    "SwiGlu": widened(of_halves(f"{_F}.silu(a) * b", "{1}"), "npu_swiglu({all})"),
    "GeluMul": widened(
        of_halves(f"{_F}.gelu(a, approximate={{1}} or 'none') * b", "-1"),
        "npu_gelu_mul({0}, approximate={1} or 'none')",
    ),
    "FatreluMul": widened(of_halves(f"{_F}.threshold(a, {{1}}.item(), 0) * b", "-1")),
    "GeGlu": TorchForm(_ge_glu, reaches_aclnn=False),
    "GeGluV3": TorchForm(_ge_glu, on_npu=TorchForm("torch.ops.npu.npu_geglu({all})")),
    "ClippedSwiglu": TorchForm(_clipped_swiglu, on_npu=TorchForm(f"torch.ops.npu.{_CLIPPED}")),
}
