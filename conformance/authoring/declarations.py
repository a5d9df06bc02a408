"""The two decorators that an --operators file uses. They only take note of what the user wrote."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

Reference = TypeVar("Reference", bound=Callable[..., Any])
Dtypes = Sequence[str] | Mapping[str, Sequence[str]]
ByDtype = float | Mapping[str, float]
Arguments = Mapping[str, Sequence[Any] | Callable[[tuple[int, ...]], Any]]


@dataclass(frozen=True)
class Declaration:
    is_elementwise: bool
    reference: Callable[..., Any]
    line: int
    options: dict[str, Any]
    """The decorator's arguments."""


DECLARED: ContextVar[list[Declaration]] = ContextVar("declared")


def _decorator(is_elementwise: bool, options: dict[str, Any]) -> Callable[[Reference], Reference]:
    line = sys._getframe(2).f_lineno

    def declare(reference: Reference) -> Reference:
        DECLARED.get([]).append(Declaration(is_elementwise, reference, line, options))
        return reference

    return declare


def elementwise_operator(
    signature: str | None = None,
    *,
    header: str | os.PathLike[str] | None = None,
    dtypes: Dtypes,
    ulp: ByDtype | None = None,
    atol: ByDtype = 0,
    arguments: Arguments | None = None,
    broadcasts: bool = False,
    views: bool = True,
    fast: Callable[..., Any] | None = None,
    numpy: Callable[..., Any] | None = None,
) -> Callable[[Reference], Reference]:
    """Declare an operator whose reference is an mpmath function of scalars. See docs/own-operator.md."""
    return _decorator(True, dict(locals()))


def array_operator(
    signature: str | None = None,
    *,
    header: str | os.PathLike[str] | None = None,
    dtypes: Dtypes,
    ulp: ByDtype = 0,
    rtol: ByDtype = 0,
    atol: ByDtype = 0,
    arguments: Arguments | None = None,
    values: tuple[float, float] = (-8, 8),
    ranks: Sequence[int] = range(1, 9),
    views: bool = True,
    numpy: Callable[..., Any] | None = None,
) -> Callable[[Reference], Reference]:
    """Declare an operator whose reference is a NumPy function in float64. See docs/own-operator.md."""
    return _decorator(False, dict(locals()))
