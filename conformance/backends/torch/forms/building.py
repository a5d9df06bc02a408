"""Forms for the operators that torch lacks, and which are put together from its others."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from cases.abi.call import Call
from conformance.backends.torch.form import TorchForm

NULLABLE = (
    *("weight", "bias", "gamma", "beta", "runningMean", "runningVar", "saveMean", "saveInvstd"),
    *("gradInput", "gradWeight", "gradBias", "gradGammaOut", "gradBetaOut", "sumDy", "sumDyXmu"),
    *("gradInputOut", "gradScaleOut", "gradShiftOut", "gradWeightOut", "gradBiasOut", "rstdOut", "xOut"),
)
_WIDE = (
    "[(each.float() if each.dtype in (torch.float16, torch.bfloat16) else each).contiguous()"
    " if torch.is_tensor(each) else each for each in ({all},)]"
)


def composed(expression: str | Callable[[Call], str], on_npu: str = "", **options: Any) -> TorchForm:
    """`on_npu` is torch_npu's own call, if it has one. The options are for that call."""
    own = TorchForm(on_npu, **options) if on_npu else None
    return TorchForm(expression, reaches_aclnn=bool(own), on_npu=own)


def built(parameters: str, results: str, on_npu: str = "", **options: Any) -> TorchForm:
    """As `composed`, from a function that gets 16-bit operands in float32. `results` is a tuple."""

    def expression(call: Call) -> str:
        outputs = "{out}" if len(call.signature.outputs) > 1 else "[{out}]"
        store = (
            "lambda out, result: out is None or result is None or out.copy_(torch.reshape(result, out.shape))"
        )
        return f"list(map({store}, {outputs}, (lambda {parameters}: {results})(*{_WIDE})))"

    return replace(composed(expression, on_npu, nullable=NULLABLE, **options), nullable=NULLABLE)
