"""The torch forms of the family random. torch's mask has a bool for each element, and torch_npu's a bit."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from cases.abi.call import Call, stream_of
from conformance.backends.torch.form import ASCEND_950, TorchForm


def _set_npu_generator(call: Call) -> str:
    seed, offset = (each % 2**64 for each in stream_of(call))
    generator = "torch.npu.default_generators[torch.npu.current_device()]"
    return f"torch.npu.init(); {generator}.manual_seed({seed}).set_offset({offset - offset % 4})"


def _seeded(expression: str, on_npu: str = "", **options: Any) -> TorchForm:
    """torch's CPU generator has no offset, so that goes into its seed."""
    npu = TorchForm(on_npu or expression, switches=_set_npu_generator, **options)
    return TorchForm(
        lambda call: f"(torch.manual_seed({hash(stream_of(call))}), {expression})[1]", on_npu=npu, **options
    )


def _packed(bits: str) -> str:
    padded = f"torch.nn.functional.pad({bits}.bool().flatten(), (0, -{bits}.numel() % 128)).reshape(-1, 8)"
    return f"({padded} << torch.arange(8, device={bits}.device)).sum(1).byte()"


def _noise_view(call: Call) -> str:
    return "" if call["noise"].is_dense else "a view as noise, whose strides its CPU kernel ignores"


_KEPT = "({1}.reshape(-1, 1) >> torch.arange(8) & 1).bool().flatten()[: {0}.numel()].reshape({0}.shape)"
_SCALE = "1 / (1 - {2}) if {2} < 1 else 0"
_BACKWARD = "torch.ops.aten.native_dropout_backward"
_DROPOUT = f"(lambda y, kept: (y, {_packed('kept')}))"
_GEN_MASK = _seeded(
    f"{{out}}.copy_((lambda kept: {_packed('kept')})(torch.rand(len({{out}}) * 8) >= {{1}}))",
    reaches_aclnn=False,
)
_NORMAL = _seeded("torch.normal({0}, {1}, out={out})")
_RRELU = "{0}, {1}, {2}, {3}, {4}"

FORMS = {
    "DropoutDoMask": TorchForm(
        f"{_BACKWARD}({{0}}, {_KEPT} | ({{2}} == 0), {_SCALE})",
        on_npu=TorchForm(f"{_BACKWARD}({{0}}, {{1}}, {_SCALE})"),
    ),
    "DropoutBackward": TorchForm(f"{_BACKWARD}({{0}}, {_KEPT} | ({{2}} == 1), {{2}})", reaches_aclnn=False),
    **dict.fromkeys(("DropoutGenMask", "DropoutGenMaskV2", "DropoutGenMaskV2Tensor"), _GEN_MASK),
    "Dropout": _seeded(f"{_DROPOUT}(*torch.native_dropout({{0}}, {{1}}, {{2}}))", reaches_aclnn=False),
    "DropoutV3": _seeded(
        f"{_DROPOUT}(*torch.native_dropout({{0}}, {{2}}, True))",
        "torch.native_dropout({0}, {2}, True)",
        optional=(1,),
        lowest_soc=ASCEND_950,
    ),
    "Bernoulli": _seeded("{out}.bernoulli_({1})", reaches_aclnn=False),
    "BernoulliTensor": _seeded("{out}.bernoulli_({1})", reaches_aclnn=False),
    "InplaceBernoulli": _seeded("{0}.bernoulli_({1})"),
    "InplaceBernoulliTensor": _seeded("{0}.bernoulli_({1})"),
    "InplaceUniform": _seeded("{0}.uniform_({1}, {2})"),
    "InplaceRandom": _seeded("{0}.random_({1}, {2})"),
    "InplaceRandomWithoutFromTo": _seeded("{0}.random_()", lowest_soc=ASCEND_950),
    "InplaceNormal": _seeded("{0}.normal_({1}, {2})"),
    "NormalFloatFloat": _seeded("torch.normal({0}, {1}, {out}.shape, out={out})"),
    "NormalFloatTensor": _NORMAL,
    "NormalTensorFloat": _seeded("torch.normal({0}.expand_as({out}), {1}, out={out})"),
    "NormalTensorTensor": _NORMAL,
    "SimThreadExponential": _seeded("{0}.exponential_({2})", "torch.ops.npu.npu_sim_exponential_({0}, {2})"),
    "Randperm": _seeded("torch.randperm({0}, out={out})"),
    "Multinomial": _seeded("torch.multinomial({0}, {1}, {2}, out={out})"),
    "RReluWithNoise": _seeded(
        f"torch.ops.aten.rrelu_with_noise.out({_RRELU}, out={{out}}[1])", unless_off_npu=_noise_view
    ),
    "InplaceRReluWithNoise": _seeded(
        f"torch.ops.aten.rrelu_with_noise_({_RRELU})", unless_off_npu=_noise_view
    ),
}
# torch_npu passes its seed in a tensor only while it captures a graph.
FORMS |= {
    f"{name}Tensor": replace(FORMS[name], on_npu=None, reaches_aclnn=False)
    for name in (
        "InplaceUniform",
        "InplaceRandom",
        "InplaceRandomWithoutFromTo",
        "InplaceNormal",
        "Multinomial",
    )
}
