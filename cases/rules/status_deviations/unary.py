"""Deviations of the operators with one input."""

from __future__ import annotations

from collections.abc import Collection

from cases.abi.call import INNER_NULLPTR, SUCCESS, Call, is_named
from cases.abi.dtypes import DTYPES, INTEGERS
from cases.abi.products import Target
from cases.rules.page_rules import has_private_format
from cases.rules.promotion import can_cast
from cases.rules.status_deviations.last_copy import cannot_copy_format

_WHOLE = ("bool", *INTEGERS)
_PRIVATE_REFUSED = "Abs BitwiseNot Floor Round RoundDecimals Square Tanh"
_MIXED_REFUSED = "Abs Digamma Lgamma Reciprocal Square Tanh"


def status_of_last_cast(call: Call, target: Target) -> Collection[int]:
    source, out = call.dtypes
    result = "float32" if source in _WHOLE and "Neg" not in call.api else source
    if not can_cast(result, out):
        return ()
    has_cast = out != "complex32" or (target.line == "950" and result in ("float16", "complex64"))
    return (SUCCESS if has_cast or not call.input.size else INNER_NULLPTR,)


def status_of_last_copy(call: Call, target: Target) -> Collection[int]:
    return (INNER_NULLPTR if call.input.size else SUCCESS,)


def _passes_format_checks(call: Call, target: Target) -> bool:
    private = is_named(call.api, _PRIVATE_REFUSED) and has_private_format(call, target)
    return not private and not (
        is_named(call.api, _MIXED_REFUSED) and call.input.format != call.output.format
    )


def _keeps_another_format(call: Call) -> bool:
    """The result is ND unless the kernel takes self's format, or self is copied as it is."""
    kinds = {"aclnnFloor": ("integer",), "aclnnNanToNum": ("bool", "integer"), "aclnnReal": ("float",)}
    is_copied = DTYPES[call.input.dtype].kind in kinds.get(call.api, ())
    return (is_copied or is_named(call.api, "Cast Round RoundDecimals")) and cannot_copy_format(call)


def format_is_ignored(call: Call, target: Target) -> bool:
    return _passes_format_checks(call, target) and not _keeps_another_format(call)


def format_fails_late(call: Call, target: Target) -> bool:
    return _passes_format_checks(call, target) and _keeps_another_format(call)
