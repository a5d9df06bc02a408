"""Runs a record's formula on one call, over values that carry their error bounds."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import DTYPES, Array, numeric
from cases.declaring.named_shapes import NamedShapes
from cases.declaring.parts import Truths
from cases.declaring.size_drawing import SizeDrawing
from cases.declaring.sizes import Known, Slot, by_name, names_taken_by, set_size, size_at
from cases.declaring.truths import Copied, Estimate, Tested
from oracles.bounds import Arithmetic, Value
from oracles.casts import comparable, format_of
from oracles.formats import FORMATS, Format
from oracles.indexing.places import Places

_SAMPLES = 5  # the first and the last block, and those evenly between
_BLOCK_ELEMENTS = 2**15  # a step's temporaries then stay in the cache


@dataclass(frozen=True, eq=False)
class Evaluation(Truths):
    formula: Callable[..., Any]
    """It takes operands, sizes, `line` and `dtypes` by name, and returns one result for each output."""
    along: Callable[[Known], Iterable[Slot]] | None = None
    """The sizes along which it combines elements. Where they are known, it runs on blocks of the others."""
    _: KW_ONLY
    exact: bool = False
    """No step rounds, so the formula runs on plain arrays."""
    read: Callable[[Array], Array] = np.asarray
    """What a kernel makes of the values of an input."""
    passes_through: Callable[[Value, Format], Value] | None = None
    """What becomes of a result that is stored in another dtype on its way to the output."""
    follows: str = ""
    """A random output. The formula gets what the library wrote there as `drawn`, or else None."""
    drawn: Array | None = None

    def after(self, result: Callable[[str], Array]) -> Truths:
        return replace(self, drawn=result(self.follows)) if self.follows else self

    @functools.cached_property
    def shapes(self) -> NamedShapes:
        assert isinstance(self.operator.shapes, NamedShapes)
        return self.operator.shapes

    def _along(self, known: Known) -> list[Slot]:
        return list(self.along(self.shapes.meanings(known))) if self.along else []

    def _arguments(self, call: Call, convert: Callable[[Array], Any]) -> dict[str, Any]:
        def converted(operand: Any) -> Any:
            if operand is None:
                return None
            is_pair = "complex32" in call.typing and operand.dtype == DTYPES["complex32"].numpy
            return convert(self.read(numeric(operand, "complex32") if is_pair else operand))

        named = zip(self.shapes.operand_names, call.operands, strict=True)
        return {
            name: list(map(converted, operand)) if isinstance(operand, tuple) else converted(operand)
            for name, operand in named
            if name in self.shapes.tensors
        }

    def results(self, known: Known, tensors: dict[str, Any]) -> list[Any]:
        """What the formula returns, with one item for each output tensor."""
        # As in torch, a tensor of rank 0 has one axis.
        if self.shapes.has_an_axis and not self.shapes.lists and not tensors[self.shapes.lead].ndim:
            tensors = {name: each if each is None else each[None] for name, each in tensors.items()}
        returned = by_name(self.formula, self.shapes.meanings(known) | tensors | {"drawn": self.drawn})
        outputs = self.shapes.outputs
        if returned is None or isinstance(returned, dict):  # by name, where versions differ in their outputs
            returned = tuple((returned or {}).get(name) for name in outputs)
            returned = returned if len(outputs) > 1 else returned[0]
        results = list(returned) if len(outputs) > 1 and isinstance(returned, tuple) else [returned]
        if len(results) != len(outputs):
            raise TypeError(f"the formula must return a result for each of {', '.join(outputs)}")
        return [
            item
            for name, each in zip(outputs, results, strict=True)
            for item in (each if name in self.shapes.lists else [each])
        ]

    def _lifted(self, arithmetic: Arithmetic, values: Array) -> Any:
        if self.exact or values.dtype.kind in "iub":
            return comparable(values)
        return Value.of(values, arithmetic)

    def _evaluated(
        self, call: Call, known: Known, arithmetic: Arithmetic, shapes: dict[str, Shape]
    ) -> dict[str, Any]:
        """An Estimate, Places or None for each output."""
        lifted = functools.partial(self._lifted, arithmetic)
        slot, axes, step = self._blocks(call, known)
        if slot is None:
            results = self.results(known, self._arguments(call, lifted))
            return {
                key: self._estimate(call, key, each, shapes[key], known)
                for key, each in zip(shapes, results, strict=True)
            }
        arrays = self._arguments(call, np.asarray)
        shared = {
            name: each if each is None else lifted(each) for name, each in arrays.items() if name not in axes
        }
        whole: dict[str, Any] = dict.fromkeys(shapes)
        for start in range(0, size_at(known, slot), step):
            part = dict(known)
            own = {name: (*[slice(None)] * axis, slice(start, start + step)) for name, axis in axes.items()}
            set_size(part, slot, min(step, size_at(known, slot) - start))
            cut = {
                name: each if each is None else lifted(each[own[name]])
                for name, each in arrays.items()
                if name in axes
            }
            for key, name, result in zip(
                shapes, self.shapes.outputs, self.results(part, shared | cut), strict=True
            ):
                if estimate := self._estimate(call, key, result, self.shapes.shapes_of(name, part)[0], known):
                    whole[key] = whole[key] or Estimate(
                        np.empty(shapes[key], estimate.centre.dtype), np.empty(shapes[key])
                    )
                    whole[key].centre[own[name]] = estimate.centre
                    whole[key].radius[own[name]] = estimate.radius
        return whole

    def samples(self, call: Call) -> Sequence[Call]:
        known = self.shapes.known_of(call)
        slot, axes, step = self._blocks(call, known) if known else (None, {}, 0)
        if not known or slot is None or any(each.tiled for each in call.inputs.values()):
            return ()
        length = size_at(known, slot)
        step = max(min(step, length // 32), 1)

        def part(start: int) -> Call:
            changes = {}
            for key, tensor in call.tensors.items():
                if (axis := axes.get(self.operator.own_name(key))) is not None:
                    shape = (*tensor.shape[:axis], step, *tensor.shape[axis + 1 :])
                    changes[key] = replace(
                        tensor, shape=shape, offset=tensor.offset + start * tensor.strides[axis]
                    )
            return call.with_tensors(changes)

        parts = [part((length - step) * k // (_SAMPLES - 1)) for k in range(_SAMPLES)]
        return parts if length > 2 * _SAMPLES and self.shapes.known_of(parts[0]) else ()

    def _blocks(self, call: Call, known: Known) -> tuple[Slot | None, dict[str, int], int]:
        """The longest size whose results are independent, its axis in each tensor, and a block's length."""
        if not self.along or self.exact or self.shapes.lists or call.elements < 4 * _BLOCK_ELEMENTS:
            return None, {}, 0
        drawing, combined = SizeDrawing(self.shapes), self._along(known)
        slots = (slot for slot in drawing.slots(known) if not self.shapes.size(slot[0]).whole)
        for slot in sorted(slots, key=lambda slot: -size_at(known, slot)):
            axes, length = drawing.axes_of(slot, known), size_at(known, slot)
            shapes = {name: self.shapes.shapes_of(name, known)[0] for name in self.shapes.tensors}
            is_plain = all(axis >= 0 and shapes[name][axis] == length for name, axis in axes.items())
            if slot not in combined and length > 1 and is_plain and {*self.shapes.outputs} <= {*axes}:
                cut = max(math.prod(shapes[name]) for name in axes)
                # Each block reads the tensors that are not cut, so it must not be much smaller than those.
                shared = sum(math.prod(shape) for name, shape in shapes.items() if name not in axes)
                return slot, axes, max(length * max(_BLOCK_ELEMENTS, shared // 8) // max(cut, 1), 1)
        return None, {}, 0

    def _estimate(self, call: Call, key: str, result: Any, shape: Shape, known: Known) -> Any:
        if result is None or isinstance(result, Places | Tested | Copied):
            return result
        if not isinstance(result, Value):
            return Estimate(_shaped(np.asarray(result), shape, key))
        if self.passes_through and key in call.outputs and (fmt := self._intermediate(call, key, known)):
            result = self.passes_through(result, fmt)
        result = result.settled()
        return Estimate(_shaped(result.centre, shape, key), _shaped(result.radii, shape, key))

    def _intermediate(self, call: Call, key: str, known: Known) -> Format | None:
        """Where a page leaves an output's dtype free, the result may be cast to it from that of the work."""
        formats = {FORMATS[each.dtype] for each in call.inputs.values() if each.dtype in FORMATS}
        if "dtype" in names_taken_by(self.formula):
            formats = {fmt} if (fmt := format_of(known["dtype"])) else set()
        is_free = not self.shapes.tensors[self.operator.own_name(key.partition("[")[0])].dtypes
        if (
            is_free
            and len(formats) == 1
            and FORMATS.get(DTYPES[call.outputs[key].dtype].component) not in formats
        ):
            return formats.pop()
        return None


def _shaped(values: Array, shape: Shape, name: str) -> Array:
    if values.shape != shape and [size for size in values.shape if size != 1] != [
        size for size in shape if size != 1
    ]:
        raise TypeError(
            f"the formula gives {name} the shape {list(values.shape)}, and its sizes say {list(shape)}"
        )
    return values.reshape(shape)
