"""The quantized matrix products. torch has none of them, so these forms build each from its steps."""

from __future__ import annotations

from dataclasses import replace

from cases.abi.call import Call
from conformance.backends.torch.form import TorchForm

_NULLABLE = ("x1Scale", "yScale", "x1Offset", "x2Offset", "yOffset", "offset", "bias")
_NIBBLES = "(X[..., None] << torch.arange(28, -1, -4, dtype=torch.int32) >> 28).flatten(-2)"
_FLOAT4 = "torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6])"


def _operand(call: Call, *names: str) -> str:
    """The first of these that the call has; empty if it is NULL."""
    operands = call.signature.operands
    places = (k for k, name in enumerate(operands) if name.removesuffix("Optional") in names)
    return next((f"{{{k}}}" for k in places if call.args[operands[k]] is not None), "")


def _factor(call: Call, name: str) -> str:
    text, dtype = _operand(call, name), call[name].dtype
    if dtype in ("int32", "float32"):
        text = _NIBBLES.replace("X", f"{text}.view(torch.int32)")
    return f"{_FLOAT4}[{text}]" if dtype == "float32" else text


def _requantized(out: str, words: str, call: Call) -> str:
    words = f"{words}.view(torch.int64).flatten()[:{call.output.shape[-1]}]"
    out = f"({out}.float() * {words}.int().view(torch.float32))"
    return f"({out} + ({words} << 18 >> 55)).round().clamp(-128, 127)" if call.output.dtype == "int8" else out


def _product(call: Call) -> str:
    is_swapped = [call.args.get(f"transposeX{k}", call.args.get(f"adjX{k}")) for k in (1, 2)]
    a, b = (f"{_factor(call, f'x{k + 1}')}.double(){'.mT' if is_swapped[k] else ''}" for k in (0, 1))
    out, bias = f"({a} @ {b})", _operand(call, "bias")
    scale, by_row = _operand(call, "x2Scale", "scale", "deqScale"), _operand(call, "x1Scale", "pertokenScale")
    is_packed = any(each.dtype in ("int64", "uint64") for each in call.inputs.values())
    if bias and (is_packed or call.dtype_of(call.signature.operands[int(bias[1:-1])]) == "int32"):
        out, bias = f"({out} + {bias})", ""
    if is_packed:
        out = _requantized(out, scale, call)
    elif call.output.dtype != "int32":
        out = f"({out}.float() * {scale}{by_row and f' * {by_row}[:, None]'}{bias and f' + {bias}'})"
    if fusion := call.args.get("fusedOpType"):
        out = f"torch.nn.functional.gelu({out}, approximate='{'tanh' if 'tanh' in fusion else 'none'}')"
    return f"{out}.to(torch.{call.output.dtype})"


def _weight_product(call: Call) -> str:
    spread = (
        ".float().repeat_interleave({7}, 0)[:{0}.shape[-1]]"
        if call["antiquantGroupSize"]
        else ".float().flatten()"
    )
    offset, words, bias = (_operand(call, name) for name in ("antiquantOffset", "quantScale", "bias"))
    weight = f"(({_factor(call, 'weight')}.float(){offset and f' + {offset}{spread}'}) * {{2}}{spread})"
    out = f"({{0}}.float() @ {weight}{bias and f' + {bias}'})"
    return f"{_requantized(out, words, call) if words else out}.to(torch.{call.output.dtype})"


def _packed(call: Call) -> str:
    bits = "{0}.view(torch.int32).long()"
    bits = f"({bits} + 4095 + ({bits} >> 13 & 1))" if call.args.get("roundMode") else bits
    offset = " | ({1}.round().clamp(-256, 255).long() & 511) << 37" if call.args["offset"] is not None else ""
    return f"({bits} & 0xFFFFE000 | 1 << 46{offset}).view(torch.{call.output.dtype})"


def _has_blocks(call: Call) -> str:
    return "scales for blocks along k" if call.args.get("groupSize") else ""


def _is_narrow(call: Call) -> str:
    is_plain = call.input.dtype == "int8" and not call["groupSize"]
    return "" if is_plain else "a 4-bit or float factor, which torch_npu describes in its own way"


def _npu_product(call: Call) -> str:
    keywords = f"offset={{6}}, pertoken_scale={{2}}, bias={{8}}, output_dtype=torch.{call.output.dtype}"
    first, second = (".mT" * call[flag] for flag in ("transposeX1", "transposeX2"))
    return f"torch.ops.npu.npu_quant_matmul({{0}}{first}, {{1}}{second}, {{3}}, {keywords})"


# The suite turns torch_npu's private formats off, so it never reaches an entry point for tiles.
_PRODUCT = TorchForm(_product, _has_blocks, reaches_aclnn=False, nullable=_NULLABLE)
_WEIGHT_PRODUCT = TorchForm(_weight_product, reaches_aclnn=False)
_PACKED = TorchForm(_packed, reaches_aclnn=False, nullable=_NULLABLE)
_ON_NPU = {
    "QuantMatmulV5": TorchForm(_npu_product, _is_narrow, nullable=_NULLABLE),
    "WeightQuantBatchMatmulV2": TorchForm("torch.ops.npu.npu_weight_quant_batchmatmul({all})"),
    "TransQuantParamV3": TorchForm("torch.ops.npu.npu_trans_quant_param({all})", nullable=_NULLABLE),
}
FORMS = {
    **{f"QuantMatmul{version}": _PRODUCT for version in ("", "V2", "V3", "V4", "V5", "WeightNz")},
    **{f"FusedQuantMatmul{version}": _PRODUCT for version in ("", "WeightNz")},
    **{f"WeightQuantBatchMatmul{version}": _WEIGHT_PRODUCT for version in ("V2", "V3", "Nz")},
    **{f"TransQuantParam{version}": _PACKED for version in ("V2", "V3")},
}
FORMS |= {name: replace(FORMS[name], reaches_aclnn=True, on_npu=form) for name, form in _ON_NPU.items()}
