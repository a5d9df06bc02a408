"""What cubeMathType allows, for the operators that run on the cube unit."""

from __future__ import annotations

from typing import Any

from cases.declaring.named_shapes import Condition
from oracles.bounds import stored
from oracles.formats import FLOAT16, Format

KEEP_DTYPE, ALLOW_FP32_DOWN_PRECISION, USE_FP16, USE_HF32, USE_FP32_ADD = range(5)
_HF32, _HF32_OF_950 = Format("HF32", 12, -126, 127), Format("HF32", 11, -126, 127)
_WITHOUT_FLOAT32 = ("INF", "TRN")


def offered(first: str, second: str, without_float32: tuple[str, ...] = _WITHOUT_FLOAT32) -> Condition:
    """The modes that a page promises for the dtypes of these two parameters."""

    def holds(cubeMathType: int, line: str, dtypes: dict[str, str]) -> bool:
        dtype = dtypes[first] if dtypes[first] == dtypes[second] else "float32"
        unsupported = {
            KEEP_DTYPE: dtype == "float32" and line in without_float32,
            USE_FP16: dtype == "bfloat16",
            USE_HF32: dtype != "float32" or line in _WITHOUT_FLOAT32,
        }
        return not unsupported.get(cubeMathType)

    return Condition("the page does not offer this cubeMathType for the dtype", holds)


def product(multiply: Any, a: Any, b: Any, mode: int, line: str, *addends: Any) -> Any:
    """A mode that allows a narrower format does not demand it. float16 may also hold the result.

    The vendor's own reference rounds a bias as it does the factors.
    """
    operands = a, b, *addends
    if mode in (KEEP_DTYPE, USE_FP32_ADD) or (mode != USE_FP16 and a.dtype == b.dtype != "float32"):
        return multiply(*operands)
    if mode == USE_FP16 or line in _WITHOUT_FLOAT32:
        return stored(multiply(*(stored(each, FLOAT16) for each in operands)), FLOAT16)
    hf32 = _HF32_OF_950 if line == "950" else _HF32
    return multiply(*(stored(each, hf32) for each in operands))
