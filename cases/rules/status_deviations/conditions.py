"""Conditions that the deviations of several groups of operators share."""

from cases.abi.call import Call, Scalar
from cases.abi.products import Target
from cases.rules.expectation import Predicate
from cases.rules.page_rules import has_private_format

UNSIGNED = ("uint16", "uint32", "uint64")


def self_in(*dtypes: str) -> Predicate:
    return lambda call, _: call.input.dtype in dtypes


def out_in(*dtypes: str) -> Predicate:
    return lambda call, _: call.output.dtype in dtypes


def self_or_out_in(*dtypes: str) -> Predicate:
    return lambda call, _: call.input.dtype in dtypes or call.output.dtype in dtypes


def any_in(*dtypes: str) -> Predicate:
    """Any tensor or scalar."""
    return lambda call, _: any(dtype in dtypes for dtype in call.typing)


def has_elements(call: Call, target: Target) -> bool:
    return not has_empty_input(call, target)


def has_empty_input(call: Call, target: Target) -> bool:
    return not all(tensor.size for tensor in call.inputs.values())


def has_one_format(call: Call, target: Target) -> bool:
    return len({tensor.format for tensor in call.tensors.values()}) == 1


def has_plain_formats(call: Call, target: Target) -> bool:
    return not has_private_format(call, target)


def has_one_plain_format(call: Call, target: Target) -> bool:
    return has_one_format(call, target) and has_plain_formats(call, target)


def has_complex32_scalar(call: Call, target: Target) -> bool:
    return any(isinstance(value, Scalar) and value.dtype == "complex32" for value in call.args.values())
