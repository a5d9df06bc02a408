"""Short forms of the conditions, rules and sizes that the records of many families state."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from cases.abi.call import Call
from cases.declaring.condition_texts import EMPTY_INPUT, misfit_text, not_allowed_text
from cases.declaring.named_shapes import Condition
from cases.declaring.sizes import Size
from cases.rules.expectation import Rule, always

Dtypes = dict[str, str]
"""What a record's function gets as `dtypes`: that of each tensor and scalar, or "" for NULL."""
ONE_ELEMENT = Size(at_least=lambda: 1, at_most=lambda: 1)


def taking(function: Callable[..., Any], *names: str) -> Callable[..., Any]:
    """For a record: the function, given what these names stand for."""

    def named(*arguments: Any) -> Any:
        return function(*arguments)

    parameters = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY) for name in names]
    named.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return named


def not_empty(names: str, about: str = "", id: str = "") -> Condition:
    """None of these sizes is 0, and no axis of these runs."""

    def holds(*sizes: Any) -> bool:
        return all(all(size) if isinstance(size, tuple) else size for size in sizes)

    return Condition(EMPTY_INPUT, taking(holds, *names.split()), about, id)


def must_fit(name: str, holds: Callable[..., Any]) -> Condition:
    """About the shape of this tensor."""
    return Condition(misfit_text(name), holds, name)


def allowed(name: str, holds: Callable[..., Any], id: str = "") -> Condition:
    """About the value of this attribute."""
    return Condition(not_allowed_text(name), holds, name, id)


def without_result(id: str, text: str, applies: Callable[[Call], object]) -> Rule:
    """For a call that must stop after stage 1. It has a status only where an erratum names the id."""
    return Rule(id, text, lambda call, _: bool(applies(call)), unsafe=always)


def exactly(function: Callable[..., Any], **options: Any) -> Size:
    """The size that this function of earlier ones gives."""
    return Size(at_least=function, at_most=function, follows=True, **options)


def ones_like(run: str) -> Size:
    return exactly(lambda: 1, like=run)
