"""The conditions of the deviations of the family resize."""

from cases.abi.call import Call
from cases.abi.products import Target


def has_volumes_in_listed_formats(call: Call, target: Target) -> bool:
    return {call.input.format, call.output.format} <= {"NCDHW", "NDHWC", "ND"}
