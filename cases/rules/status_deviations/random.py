"""The conditions of the deviations of the family random."""

import math

from cases.abi.call import Call
from cases.abi.products import Target


def has_bfloat16_chances(call: Call, target: Target) -> bool:
    return bool(call["prob"].dtype == "bfloat16")


def is_inference(call: Call, target: Target) -> bool:
    return not call["training"]


def has_the_bytes_of_a_mask(call: Call, target: Target) -> bool:
    return bool(call["out"].size == -(-math.prod(call["shape"]) // 128) * 16)
