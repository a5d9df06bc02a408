"""The conditions of the deviations of the families foreach and optimizer."""

from __future__ import annotations

from cases.abi.call import Call
from cases.abi.products import Target


def has_int32_lists(call: Call, target: Target) -> bool:
    return all(each.dtype == "int32" for each in call.tensors.values())


def has_int32_powers(call: Call, target: Target) -> bool:
    return has_int32_lists(call, target) and call["scalar"].dtype in ("int32", "int64")


def has_wider_alpha(call: Call, target: Target) -> bool:
    return (call.input.dtype, call["alpha"].dtype) == ("float16", "float32")


def has_only_negative_dampening(call: Call, target: Target) -> bool:
    return not call["nesterov"] and min(call["lr"], call["momentum"], call["weightDecay"]) >= 0
