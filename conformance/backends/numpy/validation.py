"""Stage 1 of the NumPy backend: the pages' checks, kept apart from `cases` so that they can disagree."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from cases.abi.call import PARAM_INVALID, PARAM_NULLPTR, Call
from cases.abi.dtypes import DTYPES
from cases.abi.products import NEW_LINES
from conformance.backends.protocol import Setup

FLOATS = {"float16", "bfloat16", "float32", "float64"}
REALS = FLOATS | {"int8", "uint8", "int16", "int32", "int64", "bool"}
COMPLEX = {"complex64", "complex128"}
_PAD_WIDTHS = {"int8": 98176, "float16": 49088, "bfloat16": 49088, "int32": 24544, "float32": 24544}
_KINDS = ["bool", "integer", "float", "complex"]


class Refusal(Exception):
    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


Validator = Callable[[Call, Setup], None]


def require(condition: bool, reason: str) -> None:
    if not condition:
        raise Refusal(PARAM_INVALID, reason)


def check_common(call: Call, setup: Setup) -> None:
    for name in (*call.null_outputs, *(name for name, value in call.args.items() if value is None)):
        raise Refusal(PARAM_NULLPTR, f"{name} is NULL")
    for name, tensor in call.tensors.items():
        require(tensor.format == "ND", f"{name} is not in ND format")
        require(len(tensor.shape) <= 8, f"{name} has more than 8 dimensions")
        require(tensor.dtype != "bfloat16" or setup.line in NEW_LINES, "this product line has no bfloat16")


def unary(inputs: set[str], seed_outputs: set[str] = FLOATS) -> Validator:
    def check(call: Call, setup: Setup) -> None:
        require(call.input.dtype in inputs, f"self cannot be {call.input.dtype}")
        outputs = seed_outputs if setup.docs == "seed" else FLOATS
        require(call.output.dtype in outputs, f"the result cannot be {call.output.dtype}")
        require(call.input.shape == call.output.shape, "self and out differ in shape")

    return check


def check_product_dtypes(call: Call) -> None:
    source, out = call.dtypes
    require({source, out} <= REALS | COMPLEX, "unsupported dtype")
    require(call["dtype"] == out, "dtype is not out's")
    require(
        _KINDS.index(DTYPES[source].kind) <= _KINDS.index(DTYPES[out].kind),
        f"{source} cannot be cast to {out}",
    )
    require(call.input.size > 0 or out not in COMPLEX, "an empty product cannot be complex")


def check_prod(call: Call, setup: Setup) -> None:
    check_product_dtypes(call)
    require(call.output.shape == (1,), "out must have shape [1]")


def check_prod_dim(call: Call, setup: Setup) -> None:
    check_product_dtypes(call)
    shape = list(call.input.shape or (1,))
    require(-len(shape) <= call["dim"] < len(shape), "dim is out of range")
    axis = call["dim"] % len(shape)
    shape[axis : axis + 1] = [1] if call["keepDim"] and call.input.shape else []
    require(list(call.output.shape) == shape, f"out must have shape {shape}")


def circular_pad(axes: int) -> Validator:
    def check(call: Call, setup: Setup) -> None:
        source, out = call.input, call.output
        padding: Sequence[int] = call["padding"]
        require(source.dtype in _PAD_WIDTHS and out.dtype == source.dtype, "unsupported or unequal dtypes")
        require(len(source.shape) in (axes + 1, axes + 2), "unsupported rank")
        require(len(padding) == 2 * axes, f"padding must hold {2 * axes} values")
        require(all(source.shape[-axes - 1 :]), "only the batch may be empty")
        expected = list(source.shape)
        for index, pad in enumerate(padding):
            require(0 <= pad < source.shape[-1 - index // 2], "a pad is negative or too large")
            expected[-1 - index // 2] += pad
        require(list(out.shape) == expected, f"out must have shape {expected}")
        require(out.shape[-1] < _PAD_WIDTHS[out.dtype], "out's last dimension is too large")

    return check
