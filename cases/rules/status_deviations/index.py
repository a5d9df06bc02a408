"""The conditions of the deviations of the operators that take indices."""

from cases.abi.call import INNER_NULLPTR, SUCCESS, Call
from cases.abi.dtypes import DTYPES
from cases.abi.products import Target

_WIDE = {"int32", "int64"}


def has_a_scalar(call: Call, target: Target) -> bool:
    return any(not each.shape for each in call.inputs.values())


def has_an_empty_index(call: Call, target: Target) -> bool:
    return not call["index"].size


def has_an_empty_self(call: Call, target: Target) -> bool:
    return not call.input.size


def has_empty_rows(call: Call, target: Target) -> bool:
    return call.input.shape[-1:] == (0,)


def only_empty_indices_are_unlisted(call: Call, target: Target) -> bool:
    return all(each.dtype in (*_WIDE, "bool") for each in call["indices"] if each.size)


def has_a_real_value(call: Call, target: Target) -> bool:
    return DTYPES[call["value"].dtype].kind != "complex"


def has_one_narrow_integer(call: Call, target: Target) -> bool:
    dtypes = {call["indices"].dtype, call["offsets"].dtype}
    return bool(dtypes & _WIDE and dtypes & {"int8", "uint8", "int16"})


def adds_bfloat16(call: Call, target: Target) -> bool:
    return bool(call["accumulate"] and call.input.dtype == "bfloat16")


def statuses_of_a_wrong_row_length(call: Call, target: Target) -> tuple[int, ...]:
    shape = call.output.shape
    return (SUCCESS, INNER_NULLPTR) if shape and shape[:-1] == call["indices"].shape else ()


def wants_no_bags(call: Call, target: Target) -> bool:
    return not call["offset2bag"].size
