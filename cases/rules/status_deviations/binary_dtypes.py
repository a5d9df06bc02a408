"""What the vendor's v9.1.0 source makes of the dtypes in a call with two operands, as a status."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection
from typing import NamedTuple

from cases.abi.call import INNER_NULLPTR, PARAM_INVALID, SUCCESS, Call
from cases.abi.dtypes import COMPLEX, DTYPES, FLOATS, INTEGERS
from cases.abi.products import NEW_LINES, Target
from cases.modules import one_name_each
from cases.pages.releases import bundled
from cases.rules.promotion import can_cast
from cases.rules.status_deviations.last_copy import INNER

_UNDEFINED = ""
_REAL = frozenset({*FLOATS, *INTEGERS, "bool"})
_USUAL = _REAL | {*COMPLEX}
_REMAINDER = frozenset({*FLOATS, "int32", "int64"})


class _Dtypes(NamedTuple):
    """x and y are the first two operands. The rest is what else decides which check the source reaches."""

    x: str
    y: str
    alpha: str
    out: str
    line: str
    mode: int
    is_empty: bool

    @property
    def is_950(self) -> bool:
        return self.line == "950"

    def among(self, listed: Collection[str], *dtypes: str) -> bool:
        return all(each in listed and (each != "bfloat16" or self.line in NEW_LINES) for each in dtypes)

    def holds(self, promoted: str) -> bool:
        return bool(promoted) and can_cast(promoted, self.out)


def _kind(dtype: str) -> str:
    return DTYPES[dtype].kind if dtype else _UNDEFINED


def _promoted(first: str, second: str) -> str:
    promise = bundled("9.1").promise("aclnnAdd")
    assert promise
    return first if first == second else promise.tensor_table.get(first, {}).get(second, _UNDEFINED)


def _with_scalar(tensor: str, scalar: str) -> str:
    """The source asks the table only for a scalar of a higher kind, so it lets uint16 to uint64 pass."""
    if "complex" in (_kind(tensor), _kind(scalar)):
        return "complex64"
    if _kind(tensor) != "float" and (tensor == "bool" or _kind(scalar) == "float"):
        return _promoted(tensor, scalar)
    return tensor


def _with_scalar_by_line(d: _Dtypes, tensor: str, scalar: str) -> str:
    if not d.is_950 and "complex" in (_kind(tensor), _kind(scalar)):
        return _promoted(tensor, scalar)
    return _with_scalar(tensor, scalar)


def _scales(d: _Dtypes, promoted: str) -> bool:
    """A bool sum takes any integer alpha."""
    return d.holds(promoted) and can_cast(d.alpha, "int64" if promoted == "bool" else promoted)


def _true_quotient(promoted: str) -> str:
    return "float32" if _kind(promoted) in ("bool", "integer") else promoted


def _holds_quotient(d: _Dtypes, promoted: str) -> bool:
    """On Ascend 950, out is not checked in mode 1."""
    if d.mode == 1:
        return bool(promoted)
    return d.holds(promoted if d.mode else _true_quotient(promoted))


def _div(d: _Dtypes) -> bool:
    promoted = _promoted(d.x, d.y)
    return d.among(_USUAL, d.x, d.y) and (_holds_quotient(d, promoted) if d.is_950 else d.holds(promoted))


def _divs(d: _Dtypes) -> bool:
    fits = _holds_quotient(d, _with_scalar(d.x, d.y)) if d.is_950 else d.holds(d.x)
    return d.among(_USUAL, d.x, d.y) and fits


def _rsubs(d: _Dtypes) -> bool:
    """Before Ascend 950, a complex scalar does not change a real tensor's dtype."""
    promoted = d.x if _kind(d.y) == "complex" and not d.is_950 else _with_scalar(d.x, d.y)
    return d.among(_USUAL - {"bool"}, d.x, d.y) and _scales(d, promoted)


def _muls(d: _Dtypes) -> bool | int:
    promoted = _with_scalar_by_line(d, d.x, d.y)
    if not d.among(_USUAL, d.x, d.out):
        return False
    if d.is_950:
        return d.holds(promoted)
    return bool(promoted) or d.is_empty or INNER_NULLPTR


def _power(d: _Dtypes) -> bool:
    return d.among(_USUAL, d.x, d.y) and d.holds(_promoted(d.x, d.y)) and {d.x, d.y} != {"bool"}


def _remainder_of_scalar(d: _Dtypes) -> bool | int:
    """The list of dtypes is applied to out, and not to the promoted dtype."""
    promoted = _with_scalar(d.y, d.x) if d.is_950 else d.y
    if {d.x, d.y} & {*COMPLEX} or not d.among(_REMAINDER, d.out):
        return False
    return d.holds(promoted) if promoted else d.is_empty or INNER_NULLPTR


def _gcd(d: _Dtypes) -> bool:
    listed = {"950": INTEGERS, "TRN": ("int32",)}.get(d.line, ("int16", "int32", "int64"))
    return _promoted(d.x, d.y) in listed and _kind(d.out) == "integer"


def _xlogy(d: _Dtypes, tensor: str, scalar: str) -> bool:
    return d.among(_REAL - {"float64"}, tensor) and d.among(_REAL, scalar) and d.holds("float32")


# Each gives whether the source accepts the dtypes, or else a status of its own.
_CHECKS: dict[str, Callable[[_Dtypes], bool | int]] = {
    "Add Sub": lambda d: d.among(_USUAL, d.x, d.y) and _scales(d, _promoted(d.x, d.y)),
    "Adds Subs": lambda d: d.among(_USUAL, d.x) and _scales(d, _with_scalar_by_line(d, d.x, d.y)),
    "AddV3": lambda d: (
        d.y in ("float32", "float16", "bfloat16", "int32", "int8") and _scales(d, _with_scalar(d.y, d.x))
    ),
    "Rsubs": _rsubs,
    "Mul": lambda d: d.among(_USUAL, d.x, d.y, d.out) and (d.is_950 or d.holds(_promoted(d.x, d.y))),
    "Muls": _muls,
    "Div DivMod": _div,
    "Divs DivMods": _divs,
    "FloorDivide": lambda d: d.among(_REAL, d.x, d.y) and (not d.is_950 or d.holds(_promoted(d.x, d.y))),
    "FloorDivides": lambda d: d.among(_REAL, d.x, d.y) and (not d.is_950 or d.holds(_with_scalar(d.x, d.y))),
    "FmodTensor FmodScalar": lambda d: d.among(_REAL - {"bool", "int16"}, d.x, d.y, d.out),
    "RemainderTensorScalar": lambda d: (
        d.among(_REMAINDER, promoted := _with_scalar(d.x, d.y)) and d.holds(promoted)
    ),
    "RemainderScalarTensor": _remainder_of_scalar,
    "PowTensorTensor PowTensorScalar PowScalarTensor": _power,
    "Atan2": lambda d: d.among(_REAL, d.x, d.y),
    "Minimum": lambda d: d.among(_REAL, d.x, d.y, d.out) and d.holds(_promoted(d.x, d.y)),
    "XLogYTensor": lambda d: d.among(_REAL - {"float64"}, d.x, d.y),
    "XLogYScalarOther": lambda d: _xlogy(d, d.x, d.y),
    "XLogYScalarSelf": lambda d: _xlogy(d, d.y, d.x),
    "BitwiseAndScalar": lambda d: (
        d.among({*INTEGERS, "bool", "uint16"}, d.x, d.y)
        and d.holds((_with_scalar if d.is_950 else _promoted)(d.x, d.y))
    ),
    "Gcd": _gcd,
}
_CHECK_OF = one_name_each(_CHECKS)


@functools.cache
def _statuses(name: str, d: _Dtypes) -> frozenset[int]:
    found = _CHECK_OF[name](d)
    if name.startswith("Fmod") and _promoted(d.x, d.y) == "int16" and not (d.is_950 and "Scalar" in name):
        found = False
    if found is not True:
        return frozenset({found or PARAM_INVALID})
    if d.out != "complex32" or d.is_empty:
        return frozenset({SUCCESS})
    # Only Ascend 950 has casts to complex32, and only from some dtypes.
    failure = INNER if name == "PowScalarTensor" else INNER_NULLPTR
    return frozenset({failure, SUCCESS} if d.is_950 else {failure})


def statuses(call: Call, target: Target) -> frozenset[int]:
    x, y = (call[name].dtype for name in call.signature.operands[:2])
    alpha = call["alpha"].dtype if "alpha" in call.args else _UNDEFINED
    is_empty = not all(each.size for each in call.inputs.values())
    dtypes = _Dtypes(x, y, alpha, call.output.dtype, target.line, call.args.get("mode", 0), is_empty)
    return _statuses(call.api.removeprefix("aclnn").removeprefix("Inplace"), dtypes)
