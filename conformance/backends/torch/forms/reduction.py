"""The reductions and scans."""

from __future__ import annotations

from collections.abc import Callable

from cases.abi.call import Call
from conformance.backends.torch.form import FRESH_OUT, TorchForm

_OTHER_DTYPE = "an out of another dtype, to which it would cast self first"
_NO_REDUCTION = "an empty list of dims that means no reduction"
_SEVERAL_DIMS = "aminmax over any number of dims but one"


def _changes_dtype(call: Call) -> str:
    return _OTHER_DTYPE if any(out.dtype != call.input.dtype for out in call.outputs.values()) else ""


def _reduces_nothing(call: Call) -> str:
    return _NO_REDUCTION if call.operands[3] and (not call.operands[1]) else ""


def _composed(expression: str, unless: Callable[[Call], str] = lambda call: "") -> TorchForm:
    """For an entry point that has no torch function of its own."""
    return TorchForm(expression, unless, reaches_aclnn=False)


def _moment(function: str, out: str = "", reaches_aclnn: bool = True) -> TorchForm:
    expression = f"torch.{function}({{0}}, {{1}} or None, correction=int({{2}}), keepdim={{3}}{out})"
    return TorchForm(expression, _changes_dtype, reaches_aclnn, optional=(1,))


def _exclusive(call: Call) -> str:
    return "an exclusive or reversed cumsum" if any(call.operands[2:]) else ""


def _scalar_out(call: Call) -> str:
    return FRESH_OUT if call.output.size != 1 else ""


_STACKED = "torch.stack(torch.broadcast_tensors(*{0}))"
_SPATIAL = "list(range(2, {0}.dim()))"
FORMS = {
    "ReduceSum": TorchForm("torch.sum({0}, {1}, {2}, dtype={dtype}, out={out})"),
    "ReduceNansum": TorchForm("torch.nansum({0}, {1}, {2}, dtype={dtype}, out={out})"),
    "ReduceLogSum": _composed(
        "torch.sum({0}, {1}, {2}, dtype=torch.promote_types({0}.dtype, torch.float32)).log().to({0}.dtype)",
        _reduces_nothing,
    ),
    "LogSumExp": TorchForm("torch.logsumexp({0}, {1} or list(range({0}.dim())), {2})"),
    "Mean": TorchForm("torch.mean({0}, {1}, {2}, dtype={dtype}, out={out})"),
    "MeanV2": _composed("torch.mean({0}, {1}, {2}, out={out})", _reduces_nothing),
    "Var": _moment("var", ", out={out}", reaches_aclnn=False),
    "VarCorrection": _moment("var", ", out={out}"),
    "VarMean": _moment("var_mean"),
    "Std": _moment("std", ", out={out}"),
    "StdMeanCorrection": _moment("std_mean"),
    "All": TorchForm("torch.all({0}, {1} or tuple(range({0}.dim())), {2}, out={out})"),
    "Any": TorchForm("torch.any({0}, {1} or tuple(range({0}.dim())), {2}, out={out})"),
    "Max": TorchForm("torch.max({0})", _scalar_out),
    "Min": TorchForm("torch.min({0})", _scalar_out),
    "Amax": TorchForm("torch.amax({0}, {1}, {2}, out={out})"),
    "Amin": TorchForm("torch.amin({0}, {1}, {2}, out={out})"),
    "MaxV2": _composed("torch.amax({0}, {1}, {2}, out={out})", _reduces_nothing),
    "Aminmax": TorchForm(
        "torch.aminmax({0}, dim={1}[0], keepdim={2}, out={out})",
        lambda call: _SEVERAL_DIMS if len(call.operands[1]) != 1 else "",
    ),
    "AminmaxDim": TorchForm("torch._aminmax({0}, {1}, {2})"),
    "AminmaxAll": TorchForm("torch._aminmax({0})"),
    "ArgMax": TorchForm("torch.argmax({0}, {1}, {2}, out={out})"),
    "ArgMin": TorchForm("torch.argmin({0}, {1}, {2}, out={out})"),
    "MaxDim": TorchForm("torch.max({0}, {1}, {2}, out={out})"),
    # The page of MinDim has int32 indices only, and torch gives int64.
    "MinDim": TorchForm("(lambda found: (found[0], found[1].int()))(torch.min({0}, {1}, {2}))"),
    "GlobalAveragePool": _composed(f"torch.mean({{0}}, {_SPATIAL}, True, out={{out}})"),
    "GlobalMaxPool": _composed(f"torch.amax({{0}}, {_SPATIAL}, True, out={{out}})"),
    "AddN Sum": _composed(_STACKED + ".sum(0, dtype={0}[0].dtype)"),
    "MaxN": _composed(_STACKED + ".amax(0)"),
    "MinN": _composed(_STACKED + ".amin(0)"),
    "Cumsum": TorchForm("torch.cumsum({0}, {1}, dtype={dtype}, out={out})"),
    "CumsumV2": _composed("torch.cumsum({0}, {1}, dtype={0}.dtype, out={out})", _exclusive),
    "Cumprod": TorchForm("torch.cumprod({0}, {1}, dtype={dtype}, out={out})"),
    "InplaceCumprod": TorchForm("{0}.cumprod_({1})"),
    "Cummax": TorchForm("torch.cummax({0}, {1}, out={out})"),
    "Cummin": TorchForm("torch.cummin({0}, {1}, out={out})"),
}
