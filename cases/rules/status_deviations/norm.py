"""The conditions of the deviations of the families norm and softmax."""

from __future__ import annotations

from cases.abi.call import PARAM_NULLPTR, SUCCESS, Call
from cases.abi.dtypes import FLOATS
from cases.abi.products import Target


def _missing(call: Call) -> set[str]:
    return {name for name in call.signature.tensors if call.args[name] is None}


def lacks_fractal_nz(call: Call, target: Target) -> bool:
    return all(each.format != "FRACTAL_NZ" for each in call.tensors.values())


def lacks_only_weights(call: Call, target: Target) -> bool:
    return _missing(call) <= {"weight", "bias"}


def lacks_more_than_weights(call: Call, target: Target) -> bool:
    return not lacks_only_weights(call, target)


def mask_status(call: Call, target: Target) -> list[int]:
    return [PARAM_NULLPTR if target.line == "950" or not call["outputMask"] else SUCCESS]


def gradient_fits(call: Call, target: Target) -> bool:
    return call.args["gradInput"] is None or call["gradInput"].shape == call.input.shape


def skips_a_batch_axis(call: Call, target: Target) -> bool:
    shape = call.input.shape
    return len(shape) == 4 and call["scale"].shape == call["shift"].shape == (shape[0], 1, shape[3])


def has_empty_data(call: Call, target: Target) -> bool:
    data = [call[name] for name in ("self", "x", "input", "gradOut", "gradOutput") if name in call.args]
    return not all(each.size for each in data)


def is_empty_and_has_outputs(call: Call, target: Target) -> bool:
    optional = {"weight", "bias", "runningMean", "runningVar"}
    if call.args.get("training") is False:
        optional |= {"saveMean", "saveInvstd"}
    return _missing(call) <= optional and has_empty_data(call, target)


def has_real_dtypes(call: Call, target: Target) -> bool:
    return {*call.dtypes} <= {"bool", "int8", "uint8", "int16", "int32", "int64", *FLOATS}


def inputs_share_a_dtype(call: Call, target: Target) -> bool:
    return bool(call["gradOut"].dtype == call["input"].dtype)


def is_one_row(call: Call, target: Target) -> bool:
    shapes = {call[name].shape for name in ("dy", "x", "gamma", "dxOut", "dgammaOut")}
    return len(shapes) == 1 and bool(call.input.shape) and call["rstd"].size == 1
