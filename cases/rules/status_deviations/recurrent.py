"""Conditions for the deviations of the family recurrent."""

from cases.abi.call import Call
from cases.abi.products import Target


def has_nd_of_rank_3(call: Call, target: Target) -> bool:
    return any(each.format == "ND" and len(each.shape) == 3 for each in call.tensors.values())


def lacks_only_gradients(call: Call, target: Target) -> bool:
    missing = {name for name in call.signature.tensors if call.args[name] is None}
    return missing <= {"dy", "dh", "dc", "batchSizesOptional"}


def lacks_the_cells_gradient(call: Call, target: Target) -> bool:
    return call.args["gradCOptional"] is None
