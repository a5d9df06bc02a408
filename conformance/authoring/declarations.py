"""The decorators that an --operators file uses. They only take note of what the user wrote."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

Reference = TypeVar("Reference", bound=Callable[..., Any])
Form = Literal["record", "array", "elementwise"]
Dtypes = Sequence[str] | Mapping[str, Sequence[str]]
ByDtype = float | Mapping[str, float]
Arguments = Mapping[str, Sequence[Any] | Callable[[tuple[int, ...]], Any]]


@dataclass(frozen=True)
class Declaration:
    form: Form
    reference: Callable[..., Any]
    line: int
    options: dict[str, Any]
    """The decorator's arguments."""

    @property
    def is_elementwise(self) -> bool:
        return self.form == "elementwise"


DECLARED: ContextVar[list[Declaration]] = ContextVar("declared")


def _decorator(form: Form, options: dict[str, Any]) -> Callable[[Reference], Reference]:
    line = sys._getframe(2).f_lineno

    def declare(reference: Reference) -> Reference:
        DECLARED.get([]).append(Declaration(form, reference, line, options))
        return reference

    return declare


def operator(
    signature: str | None = None,
    /,
    *,
    header: str | os.PathLike[str] | None = None,
    dtypes: Dtypes,
    along: str | None = None,
    sizes: Mapping[str, Any] | None = None,
    derived: Mapping[str, Callable[..., Any]] | None = None,
    conditions: Sequence[Any] = (),
    ranks: Sequence[int] | None = None,
    views: bool = True,
    numpy: Callable[..., Any] | None = None,
    **parameters: Any,
) -> Callable[[Reference], Reference]:
    """Declare an operator by its named shapes and its formula in NumPy. See docs/own-operator.md."""
    return _decorator("record", dict(locals()))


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
    return _decorator("elementwise", dict(locals()))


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
    """Declare an operator whose reference is a NumPy function, which gives the shapes too."""
    return _decorator("array", dict(locals()))
