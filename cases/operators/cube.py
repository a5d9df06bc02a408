"""What cubeMathType allows, for the operators that run on the cube unit."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from cases.declaring.named_shapes import Condition
from cases.declaring.shorthands import Dtypes
from oracles.bounds import stored
from oracles.formats import FLOAT16, Format

KEEP_DTYPE, ALLOW_FP32_DOWN_PRECISION, USE_FP16, USE_HF32, USE_FP32_ADD = range(5)
NOT_OFFERED = "the page does not offer this cubeMathType for the dtype"
_HF32, _HF32_OF_950 = Format("HF32", 12, -126, 127), Format("HF32", 11, -126, 127)
WITHOUT_FLOAT32 = ("INF", "TRN")


def promoted(*dtypes: str) -> str:
    return dtypes[0] if len(set(dtypes)) == 1 else "float32"


def offered(
    *names: str, without_float32: tuple[str, ...] = WITHOUT_FLOAT32, ignored: tuple[int, ...] = ()
) -> Condition:
    """The modes that a page promises for the dtypes of these parameters.

    It may say that some modes are `ignored` for 16-bit inputs, where other pages exclude them.
    """

    def holds(cubeMathType: int, line: str, dtypes: Dtypes) -> bool:
        dtype = promoted(*(dtypes[name] for name in names))
        unsupported = {
            KEEP_DTYPE: dtype == "float32" and line in without_float32,
            USE_FP16: dtype == "bfloat16" and USE_FP16 not in ignored,
            USE_HF32: (dtype != "float32" and USE_HF32 not in ignored) or line in WITHOUT_FLOAT32,
        }
        return not unsupported.get(cubeMathType)

    return Condition(NOT_OFFERED, holds)


def narrower(mode: int, line: str, dtype: str) -> Format | None:
    """A mode that allows a narrower format does not demand it."""
    if mode in (KEEP_DTYPE, USE_FP32_ADD) or (mode != USE_FP16 and dtype != "float32"):
        return None
    if mode == USE_FP16 or line in WITHOUT_FLOAT32:
        return FLOAT16
    return _HF32_OF_950 if line == "950" else _HF32


def keeping(mode: int, line: str, dtype: str) -> Callable[[Any], Any]:
    """What may become of a value that goes into the cube unit."""
    fmt = narrower(mode, line, dtype)
    return lambda values: stored(values, fmt) if fmt else values


def product(multiply: Any, a: Any, b: Any, mode: int, line: str, *addends: Any) -> Any:
    """float16 may also hold the result. The vendor's own reference rounds a bias as it does the factors."""
    dtype = promoted(a.dtype, b.dtype)
    result = multiply(*map(keeping(mode, line, dtype), (a, b, *addends)))
    return stored(result, FLOAT16) if narrower(mode, line, dtype) == FLOAT16 else result
