"""Parses a TTK cell as a Python literal. Nothing in it is ever evaluated."""

from __future__ import annotations

import ast
import math
from typing import Any

from cases.errors import UsageError, full_width_hint

MAX_CELL = 100_000
_NAMES = {"nan": math.nan, "inf": math.inf, "none": None, "true": True, "false": False}


def parse_literal(cell: str) -> Any:
    """Also takes bare nan and inf, and a bare name such as float32 for the string."""
    if len(cell) > MAX_CELL:
        raise UsageError(f"the cell is past the limit of {MAX_CELL:,} characters")
    try:
        return _value(ast.parse(cell, mode="eval").body)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise UsageError(
            f"{cell[:80]!r} is not a literal such as ((4,8),(4,8)); cells are never evaluated"
            + full_width_hint(cell)
        ) from None


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value=int() | float() | str() | None as value):
            if isinstance(value, int) and abs(value) >= 2**1000:
                raise ValueError
            return value
        case ast.Name(id=name):
            return _NAMES.get(name.lower(), name)
        case ast.Tuple(elts=items) | ast.List(elts=items):
            return tuple(map(_value, items))
        case ast.Dict(keys=keys, values=values):
            return dict(zip(map(_value, keys), map(_value, values), strict=True))
        case ast.UnaryOp(op=ast.UAdd() | ast.USub() as sign, operand=operand):
            number = _value(operand)
            # TTK reads -0 as -0.0.
            return +number if isinstance(sign, ast.UAdd) else -(number or float(number))
        case ast.Call(func=ast.Name(id="float"), args=[ast.Constant(value=str() as text)], keywords=[]):
            return float(text)
    raise ValueError
