"""Conditions of the deviations in cases/pages/deviations/sort.toml."""

from cases.abi.call import Call
from cases.abi.products import Target


def has_the_rank_of_a_result(call: Call, target: Target) -> bool:
    rank = max(len(call.input.shape) - (not call["keepDim"]), 0)
    return all(len(each.shape) == rank for each in call.outputs.values())
