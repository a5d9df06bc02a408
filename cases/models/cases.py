"""Makes a case of each different launch of a model, and notes which torch calls each stands for."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from cases.abi.call import LIST_KINDS, Operands, Scalar, Shape, dense_strides
from cases.abi.stored import MAX_ELEMENTS
from cases.errors import UsageError
from cases.importers.attributes import attribute
from cases.importers.recipe import Case, CaseFile, ModelCalls, TensorRecipe, Values
from cases.messages import msg
from cases.models.launching import Launch, with_placeholders
from cases.models.lowering import Lowered, lowered
from cases.models.symbols import Symbol, symbols_in
from cases.models.torch_calls import TorchCall
from cases.operators.registry import Registry

_PLACES = 3
_FEWEST_ROWS = 64
_SCORE_COST = 8  # a score of attention takes as much memory as this many elements of a tensor


def summary_of(call: TorchCall, found: Lowered) -> ModelCalls:
    tensors = symbols_in([(call.forward or call).arguments, (call.forward or call).options, call.results])
    dtype = next((each.dtype for each in sorted(tensors, key=lambda each: each.kind != "float")), "")
    return ModelCalls(
        operator=call.operator, phase=call.phase, dtype=dtype, count=0, apart=found.apart, reason=found.reason
    )


class ModelCases:
    """Layers repeat their calls, so each is followed once."""

    def __init__(self, name: str) -> None:
        self.file = CaseFile(name=name)
        self._calls: dict[str, ModelCalls] = {}
        self._cases: dict[str, str] = {}

    def add(self, call: TorchCall, outline: str, follow: Callable[[], Lowered]) -> None:
        if outline not in self._calls:
            found = follow()
            self._calls[outline] = summary = summary_of(call, found)
            try:
                summary.cases = list(dict.fromkeys(self._name_of(each, call.key) for each in found.launches))
            except UsageError as error:  # one call past a limit must not keep the others from being tested
                summary.reason = error.args[0]
            self.file.model.append(summary)
        summary = self._calls[outline]
        summary.count += call.count
        summary.places = list(dict.fromkeys([*summary.places, call.key]))[:_PLACES]

    def _name_of(self, launch: Launch, place: str) -> str:
        key = f"{launch.operator.api} {launch.typing} {outline_of(launch.operands)}"
        if key not in self._cases:
            launch = _one_of_each_shape(launch) if launch.operator.family == "foreach" else launch
            affordable, name = _affordable(launch), f"{len(self._cases) + 1}-{place}"
            self.file.add(_case(name, affordable))
            self._cases[key] = name
            if affordable is not launch:
                self.file.note(
                    msg(
                        "{api} was tested on a part of the largest calls, to stay within {count:,} elements.",
                        api=launch.operator.api,
                        count=MAX_ELEMENTS,
                    )
                )
        return self._cases[key]


def cases_of(name: str, calls: Sequence[TorchCall], operators: Registry) -> CaseFile:
    cases = ModelCases(name)
    for call in calls:
        given = [
            (
                each.operator,
                each.phase,
                each.unreadable,
                each.arguments,
                [*each.options.items()],
                each.results,
            )
            for each in (call, call.forward)
            if each
        ]
        cases.add(call, outline_of(given), functools.partial(lowered, call, operators))
    return cases.file


def outline_of(value: Any) -> str:
    """Without the values of tensors. An optimizer's factors keep changing, so only their sign counts."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(outline_of, value))}]"
    if isinstance(value, Symbol):
        return (
            f"{value.dtype}{value.shape}{value.strides or dense_strides(value.shape)}{value.needs_gradient}"
        )
    if isinstance(value, Scalar) and isinstance(value.value, float) and value.value % 0.5:
        return f"{value.dtype}{value.value > 0}"
    return repr(value)


def _cost(launch: Launch) -> int:
    tensors = symbols_in(launch.operands)
    cost = sum(each.size for each in tensors) + sum(map(math.prod, launch.out_shapes))
    if launch.operator.family == "attention" and tensors[0].ndim == 4:
        cost += _SCORE_COST * math.prod(tensors[0].shape[:-1]) * tensors[1].shape[2]
    return cost


def _with_operands(launch: Launch, operands: Operands) -> Launch | None:
    shapes, arrays = launch.operator.shapes, with_placeholders(operands)
    return (
        None
        if any(shapes.flaws(arrays))
        else replace(launch, operands=operands, out_shapes=shapes.out_shapes(arrays))
    )


def _halved(value: Any, size: int) -> Any:
    if isinstance(value, tuple):
        return tuple(_halved(each, size) for each in value)
    if isinstance(value, Symbol):
        shape = _halved(value.shape, size)
        return value if shape == value.shape else replace(value, shape=shape, strides=_repacked(value, shape))
    return (size + 1) // 2 if type(value) is int and value == size else value


def _repacked(tensor: Symbol, shape: Shape) -> Shape | None:
    """The axes keep their order in memory."""
    if not tensor.strides:
        return None
    order = sorted(range(tensor.ndim), key=lambda axis: -(tensor.strides or ())[axis])
    packed = dict(zip(order, dense_strides(tuple(shape[axis] for axis in order)), strict=True))
    return tuple(packed[axis] if stride else 0 for axis, stride in enumerate(tensor.strides))


def _sizes_to_halve(launch: Launch) -> Iterator[int]:
    """The batch or the tokens come first, since a library's paths depend less on those than on the widths."""
    tensors = symbols_in(launch.operands)
    first = tensors[0]
    axes = zip(first.strides or dense_strides(first.shape), first.shape, strict=True)
    yield from (
        size for _, size in sorted(axes, reverse=True)[:-1] if size > (_FEWEST_ROWS if first.ndim < 3 else 3)
    )
    shapes = [*(each.shape for each in tensors), *launch.out_shapes]
    yield from sorted({size for shape in shapes for size in shape if size > 3}, reverse=True)


def _one_of_each_shape(launch: Launch) -> Launch:
    """An optimizer's lists repeat the shapes of the layers."""
    first = launch.operands[0]
    kept = list({each.shape: k for k, each in enumerate(first)}.values())[: launch.operator.shapes.most_items]

    def picked(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(value[k] for k in kept)
        has_one_each = isinstance(value, Symbol) and value.shape == (len(first),)
        return replace(value, shape=(len(kept),)) if has_one_each else value

    return _with_operands(launch, tuple(map(picked, launch.operands))) or launch


def _affordable(launch: Launch) -> Launch:
    while _cost(launch) > MAX_ELEMENTS:
        smaller = (_with_operands(launch, _halved(launch.operands, size)) for size in _sizes_to_halve(launch))
        if not (
            found := next((each for each in smaller if each and _cost(each) < 0.9 * _cost(launch)), None)
        ):
            break
        launch = found
    return launch


def _recipe(value: Symbol | Scalar) -> TensorRecipe:
    if isinstance(value, Scalar):
        return TensorRecipe(
            dtype=value.dtype, shape=(), values=Values(kind="listed", numbers=[value.value.real])
        )
    # A slice of a larger tensor keeps its gaps, unless those would take most of the memory.
    reach = 1 + sum(
        (size - 1) * stride for size, stride in zip(value.shape, value.strides or (), strict=False)
    )
    strides = value.strides if reach <= min(4 * value.size, MAX_ELEMENTS) else _repacked(value, value.shape)
    return TensorRecipe(
        dtype=value.dtype,
        shape=value.shape,
        strides=strides,
        storage_size=max(value.size, reach if strides == value.strides else 0),
        values=value.values or Values(kind="designed"),
    )


def _case(name: str, launch: Launch) -> Case:
    signature = launch.operator.signature
    case = Case(name=name, api=signature.api, params=signature.params, of_a_model=True)
    for param, value in zip(signature.operands, launch.operands, strict=True):
        if param not in signature.typed:
            case.attributes[param] = (
                None if value is None else attribute(param, signature.kinds[param], value)
            )
        elif isinstance(value, tuple):
            case.tensors |= {f"{param}[{k}]": _recipe(each) for k, each in enumerate(value)}
        else:
            case.tensors[param] = value and _recipe(value)
    dtypes = dict(zip(signature.typed, launch.typing, strict=True))
    for param in signature.named("out", "list_out"):  # the operator gives their shapes when the case runs
        case.tensors[f"{param}[0]" if signature.kinds[param] in LIST_KINDS else param] = TensorRecipe(
            dtype=dtypes[param], shape=()
        )
    case.attributes |= dict.fromkeys(signature.named("dtype"), launch.typing[1])
    return case
