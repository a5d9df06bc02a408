"""The truth of a record that has a formula: it is run over values that carry their error bounds."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import DTYPES, Array, raw
from cases.declaring.attributes import Axis
from cases.declaring.named_shapes import NamedShapes
from cases.declaring.parts import Truths
from cases.declaring.size_drawing import SizeDrawing
from cases.declaring.sizes import Known, Slot, by_name, set_size, size_at
from cases.declaring.truths import Bounded, Copied, Estimate, Truth, Unjudged
from oracles.bounds import Arithmetic, Value, stored
from oracles.formats import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, FORMATS, Format
from oracles.indexing.moves import Contested

_BLOCK_ELEMENTS = 2**15  # a step's temporaries then stay in the cache
_TF32 = Format("TF32", 11, -126, 127)
_SUSPECTS: dict[str, dict[str, Any]] = {
    "operands rounded to TF32 or HF32": {"factors": _TF32},
    "operands rounded to HF32": {"factors": Format("HF32", 12, -126, 127)},
    "operands rounded to bfloat16": {"factors": BFLOAT16},
    "a variance that divides by n - 1": {"extra_correction": 1},
    "a variance taken as the mean of squares less the squared mean": {"mean_of_squares": True},
    "a float16 accumulator": {"accumulator": FLOAT16},
    "a bfloat16 accumulator": {"accumulator": BFLOAT16},
    "a float32 accumulator": {"accumulator": FLOAT32},
    "float16 intermediates": {"intermediates": FLOAT16},
    "bfloat16 intermediates": {"intermediates": BFLOAT16},
    "float32 intermediates": {"steps": FLOAT32, "accumulator": FLOAT32},
}


@dataclass(frozen=True, eq=False)
class Formula(Truths):
    formula: Callable[..., Any]
    """It takes operands, sizes, `line` and `dtypes` by name, and returns one result for each output."""
    along: Callable[[Known], Iterable[Slot]] | None = None
    """The sizes along which it combines elements. Where they are known, it runs on blocks of the others."""
    copies: Callable[..., bool] = lambda: False
    """Whether it only moves elements. It then runs on their positions, and the bits must be the same."""

    @functools.cached_property
    def shapes(self) -> NamedShapes:
        assert isinstance(self.operator.shapes, NamedShapes)
        return self.operator.shapes

    def truth(self, call: Call) -> Sequence[Truth] | None:
        known = self.shapes.known_of(call)
        keys = self.operator.output_keys(call)
        if known is None or "complex32" in call.typing:
            return None
        shapes = dict(zip(keys, self.shapes.out_shapes(call.operands), strict=False))
        if any(tensor.shape != shapes.get(key) for key, tensor in call.outputs.items()):
            return None
        with np.errstate(all="ignore"):
            if by_name(self.copies, self.shapes.meanings(known)):
                return self._copies(call, known, shapes)
            is_double = {DTYPES[each].component for each in call.typing if each} & {*FORMATS} == {"float64"}
            arithmetic = Arithmetic(FLOAT64, FLOAT64) if is_double else Arithmetic()
            results = self._evaluated(call, known, arithmetic, shapes)
        terms = self.shapes.terms(self._along(known), known)
        suspects = functools.cache(lambda: list(self._suspects(call, known, arithmetic, shapes)))

        def truth(key: str) -> Truth:
            if (estimate := results[key]) is None:
                return Unjudged("the formula gives these calls no value")
            return Bounded("the formula's value", estimate, terms=terms, suspects=suspects)

        return [truth(key) for key in call.outputs]

    def _along(self, known: Known) -> list[Slot]:
        return list(self.along(self.shapes.meanings(known))) if self.along else []

    def _arguments(self, call: Call, convert: Callable[[Array], Any]) -> dict[str, Any]:
        def converted(operand: Any) -> Any:
            if isinstance(operand, tuple):
                return [convert(item) for item in operand]
            return None if operand is None else convert(operand)

        named = zip(self.shapes.operand_names, call.operands, strict=True)
        return {name: converted(operand) for name, operand in named if name in self.shapes.tensors}

    @functools.cached_property
    def _has_an_axis(self) -> bool:
        return not self.shapes.lists and any(
            isinstance(each, Axis) for each in self.shapes.attributes.values()
        )

    def results(self, known: Known, tensors: dict[str, Any]) -> list[Any]:
        """What the formula returns, with one item for each output tensor."""
        if self._has_an_axis and not tensors[self.shapes.lead].ndim:  # as in torch, it counts as of rank 1
            tensors = {name: each if each is None else each[None] for name, each in tensors.items()}
        returned = by_name(self.formula, self.shapes.meanings(known) | tensors)
        outputs = self.shapes.outputs
        results = list(returned) if len(outputs) > 1 and isinstance(returned, tuple) else [returned]
        if len(results) != len(outputs):
            raise TypeError(f"the formula must return a result for each of {', '.join(outputs)}")
        return [
            item
            for name, each in zip(outputs, results, strict=True)
            for item in (each if name in self.shapes.lists else [each])
        ]

    def _evaluated(
        self, call: Call, known: Known, arithmetic: Arithmetic, shapes: dict[str, Shape]
    ) -> dict[str, Estimate | None]:
        def lifted(values: Array) -> Any:
            return values if values.dtype.kind in "iub" else Value.of(values, arithmetic)

        slot, axes, step = self._blocks(call, known)
        if slot is None:
            results = self.results(known, self._arguments(call, lifted))
            return {
                key: self._estimate(call, key, each, shapes[key])
                for key, each in zip(shapes, results, strict=True)
            }
        arrays = self._arguments(call, np.asarray)
        shared = {
            name: each if each is None else lifted(each) for name, each in arrays.items() if name not in axes
        }
        whole: dict[str, Any] = dict.fromkeys(shapes)
        for start in range(0, size_at(known, slot), step):
            part, own = (
                dict(known),
                {name: (*[slice(None)] * axis, slice(start, start + step)) for name, axis in axes.items()},
            )
            set_size(part, slot, min(step, size_at(known, slot) - start))
            cut = {
                name: each if each is None else lifted(each[own[name]])
                for name, each in arrays.items()
                if name in axes
            }
            for key, name, result in zip(
                shapes, self.shapes.outputs, self.results(part, shared | cut), strict=True
            ):
                if estimate := self._estimate(call, key, result, self.shapes.shapes_of(name, part)[0]):
                    whole[key] = whole[key] or Estimate(
                        np.empty(shapes[key], estimate.centre.dtype), np.empty(shapes[key])
                    )
                    whole[key].centre[own[name]], whole[key].radius[own[name]] = (
                        estimate.centre,
                        estimate.radius,
                    )
        return whole

    def _blocks(self, call: Call, known: Known) -> tuple[Slot | None, dict[str, int], int]:
        """The longest size whose results are independent, its axis in each tensor, and a block's length."""
        if not self.along or self.shapes.lists or call.elements < 4 * _BLOCK_ELEMENTS:
            return None, {}, 0
        drawing, combined = SizeDrawing(self.shapes), self._along(known)
        for slot in sorted(drawing.slots(known), key=lambda slot: -size_at(known, slot)):
            axes, length = drawing.axes_of(slot, known), size_at(known, slot)
            shapes = {name: self.shapes.shapes_of(name, known)[0] for name in self.shapes.tensors}
            is_plain = all(axis >= 0 and shapes[name][axis] == length for name, axis in axes.items())
            if slot not in combined and length > 1 and is_plain and {*self.shapes.outputs} <= {*axes}:
                cut = max(math.prod(shapes[name]) for name in axes)
                # Each block reads the tensors that are not cut, so it must not be much smaller than those.
                shared = sum(math.prod(shape) for name, shape in shapes.items() if name not in axes)
                return slot, axes, max(length * max(_BLOCK_ELEMENTS, shared // 8) // max(cut, 1), 1)
        return None, {}, 0

    def _estimate(self, call: Call, key: str, result: Any, shape: Shape) -> Estimate | None:
        if result is None:
            return None
        if not isinstance(result, Value):
            return Estimate(_shaped(np.asarray(result), shape, key))
        if key in call.outputs and (fmt := self._passes_through(call, key)):
            result = stored(result, fmt)
        result = result.settled()
        return Estimate(_shaped(result.centre, shape, key), _shaped(result.radii, shape, key))

    def _passes_through(self, call: Call, key: str) -> Format | None:
        """Where a page leaves an output's dtype free, the result may be cast to it from the inputs'."""
        formats = {FORMATS[each.dtype] for each in call.inputs.values() if each.dtype in FORMATS}
        is_free = not self.shapes.tensors[self.operator.own_name(key.partition("[")[0])].dtypes
        if is_free and len(formats) == 1 and FORMATS.get(call.outputs[key].dtype) not in formats:
            return formats.pop()
        return None

    def _suspects(
        self, call: Call, known: Known, sound: Arithmetic, shapes: dict[str, Shape]
    ) -> Iterator[tuple[str, dict[str, Estimate | None]]]:
        """The results of kernels with one of the usual faults."""
        if call.elements > 2**22:
            return
        # A kernel for one 16-bit format does not compute in the other.
        unlikely = {"float16": BFLOAT16, "bfloat16": FLOAT16}.get(call.input.dtype)
        with np.errstate(all="ignore"):
            for text, changes in _SUSPECTS.items():
                arithmetic = replace(sound, **changes)
                if arithmetic != sound and unlikely not in changes.values():
                    yield text, self._evaluated(call, known, arithmetic, shapes)
            for name in (name for name in self.shapes.attributes if isinstance(known[name], float)):
                yield f"{name} = 0", self._evaluated(call, known | {name: 0.0}, sound, shapes)

    def _copies(self, call: Call, known: Known, shapes: dict[str, Shape]) -> list[Truth] | None:
        """Position -1 stands for 0."""
        named = zip(self.shapes.operand_names, call.operands, strict=True)
        given = {name: each for name, each in named if name in self.shapes.tensors}
        moved: list[Array] = []

        def positions(values: Array) -> Array:
            start = sum(each.size for each in moved)
            moved.append(values)
            return np.arange(start, start + values.size).reshape(values.shape)

        for name, operand in given.items():
            if operand is not None and not self.shapes.tensors[name].GUARDS_MEMORY:
                given[name] = (
                    list(map(positions, operand)) if isinstance(operand, tuple) else positions(operand)
                )
        if len({each.dtype for each in moved} | {each.storage.dtype for each in call.outputs.values()}) > 1:
            return None
        elements = np.concatenate(
            [*(raw(each).reshape(-1) for each in moved), raw(np.zeros(1, moved[0].dtype))]
        )

        def truth(result: Any, shape: Shape) -> Copied:
            if not isinstance(result, Contested):
                return Copied((elements[result].reshape(shape),))
            return Copied(
                (elements[result.positions].reshape(shape),), rivals=(result.places, elements[result.rivals])
            )

        results = dict(zip(shapes, self.results(known, given), strict=True))
        return [truth(results[key], shapes[key]) for key in call.outputs]


def _shaped(values: Array, shape: Shape, name: str) -> Array:
    if values.shape != shape and [size for size in values.shape if size != 1] != [
        size for size in shape if size != 1
    ]:
        raise TypeError(
            f"the formula gives {name} the shape {list(values.shape)}, and its sizes say {list(shape)}"
        )
    return values.reshape(shape)
