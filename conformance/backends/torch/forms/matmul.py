"""The matrix products."""

from __future__ import annotations

from dataclasses import replace

from cases.abi.call import Call
from conformance.backends.torch.form import NULL, TorchForm, with_in_place
from conformance.backends.torch.forms.cube import on_the_cube

_FACTORS = "beta={3}, alpha={4}"
_FUSIONS = {
    "relu": "torch.relu(Y)",
    "add": "(Y + {3})",
    "mul": "(Y * {3})",
    "gelu_erf": "torch.nn.functional.gelu(Y)",
    "gelu_tanh": "torch.nn.functional.gelu(Y, approximate='tanh')",
}


def _in_float32(call: Call, expression: str) -> str:
    wide = expression.replace(".float()", ".double()") if call.input.dtype == "float64" else expression
    return f"{wide}.to(torch.{call.output.dtype})"


def _fused(call: Call) -> str:
    product = "({0}.float() @ {1}.float()" + (")" if call.args["bias"] is None else " + {2})")
    return _in_float32(call, _FUSIONS.get(call["fusedOpType"], "Y").replace("Y", product))


def _transposed(call: Call) -> str:
    product = "({0}.permute({4}) @ {1}.permute({5})).transpose(0, 1)"
    return product if call["batchSplitFactor"] == 1 else f"torch.stack({product}.flatten(1).chunk({{8}}, 1))"


def _lora(call: Call) -> str:
    low = "{1}.float()[:, :, None]"
    if call.args["weightAOptional"] is not None:
        low = f"({{4}}[{{3}}, {{5}}].float() @ {low})"
    update = f"({{2}}[{{3}}, {{5}}].float() @ {low})[:, :, 0] * {{6}}"
    return _in_float32(
        call, f"({{0}} + torch.nn.functional.pad({update}, ({{7}}, {{0}}.shape[1] - {{7}} - {{8}})))"
    )


def _broadcasts_a_batch(call: Call) -> str:
    first, second = [tensor.shape[:1] for tensor in call.inputs.values()][-2:]
    return "a batch that broadcasts" if first != second else ""


def _has_no_factor(call: Call) -> str:
    return NULL if None in (call.args["betaOptional"], call.args["alphaOptional"]) else ""


FORMS = {
    "Matmul": on_the_cube("matmul", "torch.matmul({0}, {1}, out={out})"),
    "Mm": on_the_cube("matmul", "torch.mm({0}, {1}, out={out})"),
    "Mv": on_the_cube("matmul", "torch.mv({0}, {1}, out={out})"),
    "BatchMatMul": on_the_cube("matmul", "torch.bmm({0}, {1}, out={out})", _broadcasts_a_batch),
    "Addmv": on_the_cube("matmul", "torch.addmv({0}, {1}, {2}, alpha={3}, beta={4}, out={out})"),
    "Gemm": on_the_cube(
        "matmul",
        "torch.addmm({2}, {0}.T if {5} else {0}, {1}.T if {6} else {1}, alpha={3}, beta={4}, out={out})",
        reaches_aclnn=False,
    ),
    "Dot": TorchForm("torch.dot({0}, {1}, out={out})"),
    "Ger": TorchForm("torch.outer({0}, {1}, out={out})", reaches_aclnn=False),
    "Einsum": TorchForm("torch.einsum({1}, {0})", reaches_aclnn=False),
    **with_in_place("Addr", "addr", "{1}, {2}, " + _FACTORS, unless=_has_no_factor),
    "FusedMatmul": TorchForm(
        _fused,
        optional=(2, 3),
        on_npu=on_the_cube(
            "matmul",
            "torch.ops.npu.npu_fused_matmul({0}, {1}, bias={2}, x3={3}, fused_op_type={4})",
            optional=(2, 3),
        ),
    ),
    "TransposeBatchMatMul": TorchForm(
        _transposed,
        optional=(2, 3),
        on_npu=on_the_cube(
            "matmul",
            "torch.ops.npu.npu_transpose_batchmatmul("
            "{0}, {1}, bias={2}, scale={3}, perm_x1={4}, perm_x2={5}, perm_y={6}, batch_split_factor={8})",
            optional=(2, 3),
        ),
    ),
    "AddLora": TorchForm(
        _lora,
        on_npu=TorchForm(
            "torch.ops.npu.npu_batch_gather_matmul_({0}.clone(), {1}, {2}, {3}, {4}, {5}, {6}, {7}, {8})"
        ),
    ),
}
for _name in ("Addmm", "Addbmm", "Baddbmm"):
    _options = {} if _name == "Addmm" else {"unless": _broadcasts_a_batch}
    for _key, _form in with_in_place(_name, _name.lower(), "{1}, {2}, " + _FACTORS).items():
        # torch_npu's addbmm_ and baddbmm_ call the entry point that has an out.
        FORMS[_key] = on_the_cube(
            "matmul", _form.expression, reaches_aclnn=_key in (_name, "InplaceAddmm"), **_options
        )
# The suite turns torch_npu's private formats off, so it never reaches an entry point for tiles.
for _name in ("Matmul", "Addmm", "BatchMatMul", "TransposeBatchMatMul"):
    FORMS[f"{_name}WeightNz"] = replace(FORMS[_name], reaches_aclnn=False, on_npu=None)
