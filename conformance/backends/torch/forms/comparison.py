"""The comparisons, and the operators with three inputs."""

from __future__ import annotations

from conformance.backends.torch.form import TorchForm, with_in_place

FORMS = {
    **{
        name: form
        for relation in ("Eq", "Ne", "Ge", "Gt", "Le", "Lt")
        for other in ("Tensor", "Scalar")
        for name, form in with_in_place(relation + other, relation.lower(), "{1}").items()
    },
    **with_in_place("LogicalAnd", "logical_and", "{1}"),
    **with_in_place("LogicalOr", "logical_or", "{1}"),
    **with_in_place("LogicalNot", "logical_not"),
    "LogicalXor": TorchForm("torch.logical_xor({0}, {1}, out={out})"),
    "Equal": TorchForm("{out}.fill_(torch.equal({0}, {1}))"),
    "IsClose": TorchForm("torch.isclose({0}, {1}, rtol={2}, atol={3}, equal_nan={4})"),
    "IsInScalarTensor IsInTensorScalar": TorchForm(
        "torch.isin({0}, {1}, assume_unique={2}, invert={3}, out={out})"
    ),
    **with_in_place("Addcdiv", "addcdiv", "{1}, {2}, value={3}"),
    **with_in_place("Addcmul", "addcmul", "{1}, {2}, value={3}"),
    **with_in_place("Lerp", "lerp", "{1}, {2}"),
    **with_in_place("Lerps", "lerp", "{1}, {2}"),
    "Clamp ClampTensor": TorchForm("torch.clamp({0}, {1}, {2}, out={out})", optional=(1, 2)),
    "ClampMin": TorchForm("torch.clamp_min({0}, {1}, out={out})"),
    **with_in_place("ClampMax", "clamp_max", "{1}"),
    **with_in_place("ClampMinTensor", "clamp_min", "{1}"),
    **with_in_place("ClampMaxTensor", "clamp_max", "{1}"),
    "Hardtanh": TorchForm("torch.ops.aten.hardtanh.out({0}, {1}, {2}, out={out})"),
    "InplaceHardtanh": TorchForm("torch.ops.aten.hardtanh_({0}, {1}, {2})"),
    "InplaceMaskedFillScalar InplaceMaskedFillTensor": TorchForm("{0}.masked_fill_({1}, {2})"),
    "SWhere": TorchForm("torch.where({0}, {1}, {2}, out={out})"),
}
