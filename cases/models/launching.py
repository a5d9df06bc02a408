"""Runs a torch call on symbols, and notes each entry point that it launches and how its gradient is made."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

from cases.abi.call import DATA_KINDS, LIST_KINDS, Operands, Scalar, Shape, Typing
from cases.declaring.operator import Operator
from cases.messages import msg
from cases.models.symbols import Symbol, symbols_in
from cases.operators.registry import Registry

_SCALAR_DTYPES = {bool: "bool", int: "int64", float: "float64", complex: "complex128"}


class Unmapped(Exception):
    """The suite cannot say what a torch call launches. The argument is the reason."""


class Random(Exception):
    """The call's result is random."""


@dataclass(frozen=True, eq=False)
class Launch:
    operator: Operator
    typing: Typing
    operands: Operands
    """With symbols in place of arrays."""
    out_shapes: Sequence[Shape]


@dataclass(frozen=True)
class Node:
    """A step that autograd knows."""

    result: Symbol
    inputs: Sequence[Any]
    gradients: Callable[[Symbol, tuple[bool, ...]], Sequence[Symbol | None]]
    """Given the result's gradient and which inputs need one, those of the inputs."""

    def backward(self, gradient: Symbol) -> Sequence[Symbol | None]:
        return self.gradients(
            gradient, tuple(isinstance(each, Symbol) and each.needs_gradient for each in self.inputs)
        )


@dataclass
class Session:
    operators: Registry
    has_values: bool = False
    """The call's tensors were saved, so it must be followed exactly."""
    is_backward: bool = False
    given: Sequence[Any] = ()
    """The call's results, as the file has them."""
    in_place: Symbol | None = None
    """The tensor that the call overwrites."""
    launches: list[Launch] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)

    @contextlib.contextmanager
    def active(self) -> Iterator[Session]:
        token = _SESSION.set(self)
        try:
            yield self
        except (TypeError, ValueError, IndexError, KeyError, AttributeError, ZeroDivisionError):
            # The arguments come from a file, and torch's functions take many forms of them.
            raise Unmapped("the suite does not know this form of its arguments") from None
        finally:
            _SESSION.reset(token)


_SESSION: ContextVar[Session] = ContextVar("session")
session = _SESSION.get


def with_placeholders(operands: Operands) -> Operands:
    return tuple(
        with_placeholders(each) if isinstance(each, tuple) else getattr(each, "placeholder", each)
        for each in operands
    )


def _entry_point(name: str, first: Any) -> Operator:
    operators = session().operators
    apis = [f"aclnn{name}", f"aclnnInplace{name}"][:: -1 if first is session().in_place else 1]
    for api in filter(operators.catalogue.record_of.__contains__, apis):
        return operators[api]
    raise Unmapped(msg("the suite has no reference for {api}", api=f"aclnn{name}"))


def _typing(operator: Operator, given: dict[str, Any], out: str | None) -> Typing:
    """torch gives a scalar 64 bits. Where the page takes no such scalar, torch_npu converts it."""
    signature, tensors, scalars = operator.signature, {}, {}
    for name in signature.typed_operands:
        if (first := given[name][0] if isinstance(given[name], tuple) else given[name]) is not None:
            if isinstance(first, Symbol):
                tensors[name] = first.dtype
            else:
                scalars[name] = _SCALAR_DTYPES[type(first)]
    fixed = tensors | ({signature.output: out} if out and not signature.in_place else {})
    ways = (fixed | scalars, fixed | dict.fromkeys(scalars, "float32"), fixed)
    typings = [operator.typing_for(tensors[signature.input], each) for each in ways]
    return next(filter(operator.is_valid, typings), typings[0])


def launch(name: str, *arguments: Any, out: str | None = None) -> Any:
    """The arguments are the entry point's operands, of which the last may be left out if they are NULL.

    It gives a symbol for the output, or a list of them. `out` is the first output's dtype.
    """
    operator = _entry_point(name, arguments[0])
    signature = operator.signature
    given = dict.fromkeys(signature.operands)
    given |= zip(
        signature.operands,
        (tuple(each) if isinstance(each, list) else each for each in arguments),
        strict=False,
    )
    if signature.in_place and isinstance(first := arguments[0], Symbol) and first is not session().in_place:
        given[signature.input] = replace(first, strides=None)  # torch_npu works on a copy
    typing = _typing(operator, given, out)
    dtypes = dict(zip(signature.typed, typing, strict=True))

    def operand(name: str, value: Any) -> Any:
        kind = signature.kinds[name]
        if value is None or kind in DATA_KINDS:
            return value
        if kind == "scalars":
            return tuple(Scalar.of(dtypes[name], each) for each in value)
        if kind == "scalar":
            return Scalar.of(dtypes[name], value)
        return float(value) if kind in ("float", "double") else value

    operands = tuple(operand(*each) for each in given.items())
    for flaw in operator.shapes.flaws(with_placeholders(operands)):
        raise Unmapped(
            msg(
                "{api} does not take these arguments: {reason}",
                api=operator.api,
                reason=operator.shapes.flaw_texts[flaw],
            )
        )
    launched = Launch(operator, typing, operands, operator.shapes.out_shapes(with_placeholders(operands)))
    session().launches.append(launched)
    names = signature.outputs
    if signature.kinds[names[0]] in LIST_KINDS:
        return [Symbol(typing[1], each) for each in launched.out_shapes]
    results = [
        Symbol(dtypes[key], tuple(shape), source=(launched, key))
        for key, shape in zip(names, launched.out_shapes, strict=True)
    ]
    return results[0] if len(results) == 1 else results


def differentiable(
    result: Symbol,
    inputs: Sequence[Any],
    gradients: Callable[[Symbol, tuple[bool, ...]], Sequence[Symbol | None]],
) -> Symbol:
    if result.kind != "float" or not any(each.needs_gradient for each in symbols_in(inputs)):
        return result
    result = replace(result, needs_gradient=True)
    session().nodes.append(Node(result, inputs, gradients))
    return result


def with_gradients(result: Symbol, *pairs: tuple[Any, Callable[[Symbol], Symbol]]) -> Symbol:
    """Each pair holds an input, and what makes its gradient of the result's."""

    def gradients(gradient: Symbol, wanted: tuple[bool, ...]) -> list[Symbol | None]:
        return [
            make(gradient) if is_wanted else None for (_, make), is_wanted in zip(pairs, wanted, strict=True)
        ]

    return differentiable(result, [each for each, _ in pairs], gradients)


def only_backward(gradient: Symbol, wanted: Sequence[bool], forward: Callable[[], object]) -> None:
    """For a backward operator of torch. The forward call, on `trainable` symbols, says what it launches."""
    count = len(session().launches)
    forward()
    del session().launches[count:]
    node = session().nodes[-1]
    node.gradients(
        gradient.reshape(*node.result.shape), (*wanted, *[False] * len(node.inputs))[: len(node.inputs)]
    )


def trainable(tensor: Symbol) -> Symbol:
    return replace(tensor, needs_gradient=True)
