"""Follows one torch call down to the entry points that it launches."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from cases.importers.recipe import Apart
from cases.models.launching import Launch, Random, Session, Unmapped
from cases.models.mapping import look_up
from cases.models.mapping.arithmetic import cast
from cases.models.symbols import Symbol, symbols_in
from cases.models.torch_calls import TorchCall
from cases.operators.registry import Registry

_PLACEMENT = ("device", "layout", "pin_memory", "memory_format", "non_blocking", "requires_grad", "out")


@dataclass
class Lowered:
    launches: list[Launch] = field(default_factory=list)
    results: list[Any] = field(default_factory=list)
    """In the order of the call's own. They are symbols, or None."""
    apart: Apart = ""
    forward: Any = None
    """For a backward call, the result of its forward call."""
    reason: str = ""
    """Why the call cannot be tested."""


def lowered(call: TorchCall, operators: Registry, has_values: bool = False) -> Lowered:
    """With `has_values`, only what leads to the results that the dump saved."""
    session = Session(operators, has_values, bool(call.forward), call.results)
    try:
        with session.active():
            results = _forward(call.forward or call, session)
            first = results[0]
            if call.forward:
                results = _backward(call, first, session)
    except Random:
        return Lowered(apart="random")
    except Unmapped as error:
        return Lowered(reason=error.args[0])
    launches = [each for each in session.launches if any(0 not in shape for shape in each.out_shapes)]
    return Lowered(launches, results, "" if launches else "no kernel", first)


def _forward(call: TorchCall, session: Session) -> list[Any]:
    function, is_in_place = look_up(call.operator)
    if call.unreadable or not function:
        raise Unmapped(call.unreadable or "the suite does not know which entry points it launches")
    arguments, options = (
        list(call.arguments),
        {name: each for name, each in call.options.items() if name not in _PLACEMENT},
    )
    if "input" in options and not arguments:
        arguments.append(options.pop("input"))
    result = _attempt(function, arguments, options, is_in_place, session)
    # Under autocast, a dump holds the inputs as they were before torch cast them.
    given = next(iter(symbols_in(call.results)), None)
    if (
        given
        and given.kind == "float"
        and call.phase == "forward"
        and not is_in_place
        and not _gives(given.dtype, result, session)
    ):
        session.launches, session.nodes = [], []
        converted = functools.partial(_autocast, dtype=given.dtype)
        arguments, options = converted(arguments), {name: converted(each) for name, each in options.items()}
        result = _attempt(function, arguments, options, False, session)
    return result if isinstance(result, list) else [result]


def _attempt(
    function: Callable[..., Any],
    arguments: list[Any],
    options: dict[str, Any],
    is_in_place: bool,
    session: Session,
) -> Any:
    session.in_place = next(iter(symbols_in(arguments)), None) if is_in_place else None
    result = function(*arguments, **options)
    session.in_place = None
    return result


def _gives(dtype: str, result: Any, session: Session) -> bool:
    """Whether the call has a result of this dtype, and no product whose factors differ in theirs."""
    products = (
        each for each in session.launches if each.operator.family in ("matmul", "convolution", "attention")
    )
    is_mixed = any(
        each.dtype != dtype
        for launch in products
        for each in symbols_in(launch.operands)
        if each.kind == "float"
    )
    return not is_mixed and all(
        each.dtype == dtype for each in symbols_in(result)[:1] if each.kind == "float"
    )


def _autocast(value: Any, dtype: str) -> Any:
    if isinstance(value, list):
        return [_autocast(each, dtype) for each in value]
    return cast(value, dtype) if isinstance(value, Symbol) and value.kind == "float" else value


def _backward(call: TorchCall, result: Any, session: Session) -> list[Any]:
    """A dump holds the gradients that enter and leave autograd's last step of the forward call."""
    given = next(iter(symbols_in(call.arguments)), None)
    if call.unreadable or (session.launches and not session.nodes):
        raise Unmapped(call.unreadable or "the suite does not know which entry points its gradient launches")
    nodes, session.launches = list(session.nodes), []
    if session.has_values:
        if not nodes or nodes[-1].result is not result or not given or _only_reshapes(given, call.results):
            return []
        return list(nodes[-1].backward(given.reshape(*result.shape)))
    for node in reversed(nodes):
        node.backward(Symbol(node.result.dtype, node.result.shape, values=given.values if given else None))
    return []


def _only_reshapes(gradient: Symbol, results: list[Any]) -> bool:
    """torch ends some functions with a view that the mapping does without."""
    only = results[0] if len(results) == 1 else None
    if not (isinstance(only, Symbol) and only.size == gradient.size and only.shape != gradient.shape):
        return False
    return not (only.values and gradient.values) or only.values.numbers[:2] == gradient.values.numbers[:2]
