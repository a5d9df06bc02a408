"""The record of an `array_operator`. Its one named size is the first input's shape."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cases.abi.call import Call, Operands, Scalar, Shape, Signature, Typing
from cases.abi.dtypes import FLOATS, Array, convert
from cases.declaring.attributes import Attribute
from cases.declaring.domains import Between, Operand
from cases.declaring.named_inputs import NamedInputs
from cases.declaring.operator import Operator
from cases.declaring.parts import Problems
from cases.declaring.sizes import Known, Size, Slot
from cases.declaring.truths import Bounded, Estimate, Truth
from cases.errors import UsageError
from cases.inputs import model_shapes, numbers
from cases.inputs.designed_rows import Batches, DesignedRows
from cases.inputs.levels import Level, by_level
from cases.inputs.randomness import Chooser, First, Stream
from conformance.authoring.elementwise import by_dtype
from conformance.authoring.parts import Guard, OwnFormula, OwnShapes, Values, plain_operands, results_of
from oracles.casts import widen
from oracles.formats import FORMATS

_PARTS = {"range": (0, 1), "low": (0, 0.25), "high": (0.75, 1), "middle": (0.49, 0.51)}
_LENGTHS = (1, 2, 7, 33, 257, 1000, 4099, 33000)


@dataclass(frozen=True, eq=False)
class _Shapes(OwnShapes):
    """The reference gives the outputs' shapes."""

    reference: Callable[[Operands], list[Array] | None] = field(kw_only=True)
    """None where an empty input has no result."""

    @functools.cached_property
    def _out_shapes(self) -> dict[object, list[Shape]]:
        return {}

    def out_shapes(self, operands: Operands) -> list[Shape]:
        key = tuple(each.shape if isinstance(each, np.ndarray) else each for each in operands)
        if key not in self._out_shapes:
            declared = tuple(map(self._as_declared, self.operator.signature.operands, operands))
            self._out_shapes[key] = [each.shape for each in self.reference(declared) or ()]
        return self._out_shapes[key]

    def _as_declared(self, name: str, operand: Any) -> Any:
        """A call with wrong dtypes needs shapes too, but the reference need not take those."""
        dtypes = self.operator.facts.dtypes.get(name)
        if not dtypes or operand is None or str(operand.dtype) in dtypes:
            return operand
        if isinstance(operand, Scalar):
            return Scalar.of(dtypes[0], operand.value.real)
        return convert(np.zeros(operand.shape), dtypes[0])

    @functools.cached_property
    def flaw_texts(self) -> Mapping[str, str]:
        return {**super().flaw_texts, "shapes": "the reference has no result for these arguments"}

    def flaws(self, operands: Operands) -> Iterable[str]:
        if found := super().flaws(operands):
            return found
        return [] if self.out_shapes(operands) else ["shapes"]


@dataclass(frozen=True, eq=False)
class _Truths(OwnFormula):
    """The reference in float64, within the stated bound. Where none is stated, it is derived."""

    stated: Mapping[str, Sequence[float]] = field(kw_only=True)
    """By dtype: the ULP, the relative error and the absolute error that are allowed."""

    def natural_output(self, dtype: str) -> str:
        return dtype

    def _returned(self, known: Known, tensors: dict[str, Any]) -> list[Any]:
        returned = self.formula(*map((known | tensors).get, self.shapes.operand_names))
        return list(returned) if isinstance(returned, tuple) else [returned]

    def _truth(self, call: Call) -> Sequence[Truth] | None:
        assert isinstance(self.shapes, _Shapes)
        if not self.shapes.known_of(call) or not self.shapes.out_shapes(call.operands):
            return None
        results = functools.cache(functools.partial(self.shapes.reference, call.operands))
        derived = functools.cache(functools.partial(super()._truth, call))

        def truth(number: int, dtype: str) -> Truth:
            if dtype in FLOATS and dtype not in self.stated:
                return (derived() or ())[number]
            result, radius = (results() or ())[number], np.zeros(())
            if dtype in FLOATS:
                ulp, relative, absolute = self.stated[dtype]
                size = np.nan_to_num(np.abs(result), posinf=0)
                radius = ulp * FORMATS[dtype].ulps(size) + relative * size + absolute
            return Bounded("the reference's value", Estimate(result, radius), terms=call.input.size)

        return [truth(number, tensor.dtype) for number, tensor in enumerate(call.outputs.values())]


@dataclass(frozen=True)
class _EvenRows(DesignedRows):
    """A stated tolerance is meant for evenly spread values, and not for rows that cancel on purpose."""

    low: float
    high: float

    def spread(self, part: tuple[float, float], count: int, stream: Stream) -> Array:
        low, high = (self.low + (self.high - self.low) * share for share in part)
        return np.resize(stream.uniform(min(count, numbers.PERIOD) or 1, low, high), count)

    def rough(self, typing: Typing, count: int, length: int, stream: Stream) -> Array:
        return convert(self.spread((0, 1), count * length, stream), typing[0]).reshape(count, length)

    def exact(self, typing: Typing, places: Array, length: int, stream: Stream) -> Array:
        """Away from 0, or a fault at small values would seem to depend on the size."""
        values = self.spread((0, 1), len(places) * length, stream)
        gap = max(-self.low, self.high) / 8
        moved = np.clip(values + np.copysign(gap, values), self.low, self.high)
        return convert(np.where(np.abs(values) < gap, moved, values), typing[0]).reshape(-1, length)

    def beside(self, name: str, dtype: str, count: int, stream: Stream) -> Array:
        if name == "seams":
            return self.exact((dtype,), np.zeros(1), count, stream).ravel()
        return self.rough((dtype,), 1, count, stream).ravel()

    def of_part(
        self, part: tuple[float, float], typing: Typing, places: Array, length: int, stream: Stream
    ) -> list[Array]:
        return [convert(self.spread(part, len(places) * length, stream), typing[0]).reshape(-1, length)]

    def batches(self, typing: Typing) -> dict[str, Batches]:
        return {name: functools.partial(self.of_part, part) for name, part in _PARTS.items()}

    def edge_rows(self, typing: Typing, most: int, stream: Stream) -> Iterator[Array]:
        yield self.rough(typing, most, 2, stream)


@dataclass(frozen=True, eq=False)
class _Inputs(NamedInputs):
    even: _EvenRows = field(kw_only=True)

    def _near(self, typing: Typing, shape: Shape) -> Shape:
        """Where `arguments` leaves a shape without a valid call, an even or an aligned one may have some."""
        for block in (1, 2, 16, 128):
            near = (*shape[:-1], *(size + -size % block for size in shape[-1:]))
            if len(near) not in self.operator.ranks or self.drawing.has_result(
                self._around(typing, near, First())
            ):
                return near
        return shape

    def draw(self, typing: Typing, shape: Shape, choose: Chooser, stream: Stream) -> Operands:
        return super().draw(typing, self._near(typing, shape), choose, stream)

    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        ranks = [rank for rank in self.operator.ranks if rank <= max(3, self.operator.ranks[0])]

        def around(shape: Shape, batches: Batches, stream: Stream) -> Operands:
            def make(typing: Typing, count: int, length: int) -> Array:
                return next(iter(batches(typing, np.zeros(count), length, stream)))

            known, whole = self._around(typing, self._near(typing, shape), stream), tuple(range(len(shape)))
            return self._filled(typing, known, "random", make, (self.shapes.lead, whole), stream)

        def problems(batches: Batches, stream: Stream) -> Iterator[Operands]:
            for length in _LENGTHS[: by_level(level, 5, 8, 8)] * by_level(level, 1, 2, 20):
                rank = stream.pick(ranks)
                shape = self.long_shape(rank, stream.integer(0, max(rank - 1, 0)), length, typing[0])
                yield around(shape, batches, stream)

        def widths(stream: Stream) -> Iterator[Operands]:
            for width in model_shapes.WIDTHS:
                rank = stream.pick(ranks[-2:])
                shape = self.long_shape(rank, rank - 1, width, typing[0])
                yield self._exact_or_rough(typing, self._around(typing, shape, stream), stream)

        sets = {} if self.rows is self.even else super().value_sets(typing, level)
        sets |= {name: functools.partial(problems, each) for name, each in self.even.batches(typing).items()}
        if level != "smoke" and typing[0] in FLOATS:
            sets["widths"] = widths
        return sets


def _wide(values: Array) -> Array:
    return widen(values, np.float64) if values.dtype.name in FLOATS else values.copy()


def _last_axis(known: Known) -> list[Slot]:
    return [("_first", len(known["_first"]) - 1)] if known["_first"] else []


def array_record(
    options: dict[str, Any],
    function: Callable[..., Any],
    signature: Signature,
    guard: Guard,
    ranks: range,
    **fields: Any,
) -> Operator:
    """`fields` are those of the Operator."""
    bounds = [by_dtype(name, options[name], dict.fromkeys(FLOATS, 0)) for name in ("ulp", "rtol", "atol")]
    stated = {dtype: each for dtype in FLOATS if any(each := [bound[dtype] for bound in bounds])}
    low, high = map(float, options["values"])
    if not -math.inf < low < high < math.inf:
        raise UsageError("values takes the lowest and the highest input, such as (-8, 8)")

    def parameter(name: str) -> Operand | Attribute:
        given, kind = (options["arguments"] or {}).get(name), signature.kinds[name]
        if name not in signature.inputs and callable(given):
            return Values(name, kind, lambda _first: given(_first) if len(_first) in ranks else [], guard)
        if name not in signature.inputs:
            return Values(name, kind, given, guard)
        if given is None:
            return Between("*_first", low, high)
        if not callable(given):
            raise UsageError(
                f"arguments: {name} is a tensor, so give a function from the first input's shape to its own"
            )
        return Between(guard(lambda _first: [max(size, 0) for size in given(_first)]), low, high)

    def reference(operands: Operands) -> list[Array] | None:
        try:
            return results_of(signature, function, plain_operands(operands, _wide))
        except ValueError:
            if all(np.size(each) for each in operands):
                raise
            return None

    even, views = _EvenRows(low, high), bool(options["views"])
    return Operator(
        signature.api.removeprefix("aclnn"),
        parameters={name: parameter(name) for name in signature.operands},
        shapes=_Shapes({"_first": Size(ranks=ranks)}, views=views, reference=guard(reference)),
        truths=_Truths(guard(function), _last_axis, guard=guard, stated=stated),
        inputs=_Inputs(_last_axis, even if stated else DesignedRows(), even=even),
        **fields,
    )
