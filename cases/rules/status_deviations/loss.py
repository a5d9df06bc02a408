"""The conditions of the deviations of the losses, and of the families near them."""

from __future__ import annotations

from cases.abi.call import Call
from cases.abi.dtypes import FLOATS
from cases.abi.products import Target


def counts_fit(call: Call, target: Target) -> bool:
    """The loss and the total weight have one element wherever the page gives them one."""
    out, labels = call["out"], call["target"].shape
    if "isTarget" in call.args:
        others_fit, labels = call["isTarget"].shape == labels, labels[:-1]
    else:
        others_fit = call["totalWeightOut"].size == 1
    if labels and not call["reduction"]:
        return bool(others_fit and out.shape == labels)
    return bool(others_fit and out.size == 1 and (len(out.shape) < 2 or call.api == "aclnnNLLLoss2d"))


def is_reduced_to_no_axes(call: Call, target: Target) -> bool:
    has_ranks = all(len(each.shape) <= 8 for each in call.inputs.values())
    return bool(has_ranks and call["reduction"] and not call.output.shape)


def has_one_total_weight(call: Call, target: Target) -> bool:
    return bool(call["totalWeight"].size == 1)


def has_selfs_format(call: Call, target: Target) -> bool:
    return bool(call["self"].format == call["target"].format == call.output.format)


def weighs_in_selfs_dtype(call: Call, target: Target) -> bool:
    return "weight" not in call.args or call["weight"].dtype == call["self"].dtype


def has_empty_self(call: Call, target: Target) -> bool:
    return not call["self"].size


def reduces_nothing(call: Call, target: Target) -> bool:
    return bool(call["reduction"]) and has_empty_self(call, target)


def has_inexact_outputs(call: Call, target: Target) -> bool:
    return all(each.dtype in (*FLOATS, "complex64", "complex128") for each in call.outputs.values())


def has_a_bool_for_each_token(call: Call, target: Target) -> bool:
    return bool(call["targetMask"].dtype == "bool" and call["targetMask"].shape == call["grad"].shape)


def has_a_long_mask(call: Call, target: Target) -> bool:
    return bool(call["mask"].size > -(-call["self"].size // 128) * 16)


def pads_only_the_width(call: Call, target: Target) -> bool:
    return not any(call["padding"][2:])
