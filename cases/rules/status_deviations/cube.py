"""Predicates of the deviations of matrix products, convolutions and pools."""

import re

from cases.abi.call import Call
from cases.abi.products import Target
from cases.rules.status_deviations.conditions import has_plain_formats


def has_no_nz_self_or_out(call: Call, target: Target) -> bool:
    return "FRACTAL_NZ" not in (call.input.format, call.output.format)


def factors_share_a_format(call: Call, target: Target) -> bool:
    names = ("batch1", "batch2", call.signature.output if "Baddbmm" in call.api else "batch1")
    return len({call[name].format for name in names}) == 1


def keeps_a_plain_format(call: Call, target: Target) -> bool:
    return has_plain_formats(call, target) and call.input.format == call.output.format


def has_another_known_mode(call: Call, target: Target) -> bool:
    return call["cubeMathType"] in (-1, 4)


def has_other_letters(call: Call, target: Target) -> bool:
    found = re.fullmatch(r"(.),(.)->\1\2|(...)(.),\3(.)\4->\3\5", call["equation"])
    letters = "".join(found.groups("")) if found else ""
    return letters.isalpha() and len({*letters}) == len(letters)


def has_empty_out(call: Call, target: Target) -> bool:
    return not call.output.size and not all(each.size for each in call.inputs.values())


def broadcasts_first_batch(call: Call, target: Target) -> bool:
    return bool(call["batch1"].shape[:1] == (1,) != call["batch2"].shape[:1])


def broadcasts_in_mode_4(call: Call, target: Target) -> bool:
    is_whole = call.input.shape == call.output.shape
    return call["cubeMathType"] == 4 and (
        not is_whole or ("batch1" in call.args and broadcasts_first_batch(call, target))
    )


def has_empty_batch(call: Call, target: Target) -> bool:
    return (0,) in (call["batch1"].shape[:1], call["batch2"].shape[:1])


def has_strided_out(call: Call, target: Target) -> bool:
    return not call.output.is_dense


def gradients_share_a_dtype(call: Call, target: Target) -> bool:
    return call.input.dtype == call.output.dtype


def has_wrong_kernel_length(call: Call, target: Target) -> bool:
    return len(call["kernelSize"]) not in (1, 2)


def has_large_pad(call: Call, target: Target) -> bool:
    return bool(call["pad"] > 255)


def has_ncl_bias(call: Call, target: Target) -> bool:
    return "NCL" in (call["bias"].format, call["gradBias"].format)


def is_1d_in_nd(call: Call, target: Target) -> bool:
    return len(call.input.shape) == 3 and {each.format for each in call.tensors.values()} <= {"ND", "NCL"}


def only_the_image_misfits(call: Call, target: Target) -> bool:
    """Of a gradient over one or two axes, whose ranks and channels fit."""
    gradient, image, weight = (call[name].shape for name in ("gradOutput", "input", "weight"))
    small, large = (image, gradient) if call["transposed"] else (gradient, image)
    if not len(gradient) == len(image) == len(weight) or len(image) not in (3, 4):
        return False
    return bool((small[1], large[1]) == (weight[0], weight[1] * call["groups"]))


def narrows_grouped_3d_weights(call: Call, target: Target) -> bool:
    is_grouped_3d = len(call.input.shape) == 5 and call["groups"] > 1
    return is_grouped_3d and call["gradWeight"].dtype == "float32" and call["cubeMathType"] == 2


def only_the_indices_misfit(call: Call, target: Target) -> bool:
    return bool(call["self"].shape == call.output.shape and len(call["indices"].shape) in (3, 4))


def is_plain_and_narrow(call: Call, target: Target) -> bool:
    return has_plain_formats(call, target) and call.input.dtype != "float64"


def has_a_volume_format(call: Call, target: Target) -> bool:
    listed = ("NCHW", "NCDHW", "ND") if target.line == "950" else ("NCHW", "NCDHW")
    return keeps_a_plain_format(call, target) and call.input.format in listed


def pools_all_in_float64(call: Call, target: Target) -> bool:
    return call.input.dtype == "float64" and call.input.shape[-3:] == (1, 1, 1)


def has_no_false_tiles(call: Call, target: Target) -> bool:
    return all(each.tiled or each.format != "FRACTAL_NZ" for each in call.tensors.values())


def lacks_x2(call: Call, target: Target) -> bool:
    return call.args["x2"] is None


def lacks_only_the_bias(call: Call, target: Target) -> bool:
    return [name for name, value in call.args.items() if value is None] == ["bias"]
