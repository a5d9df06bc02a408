"""The truth of a record that has a formula: it is run over values that carry their error bounds."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape, Tensor
from cases.abi.dtypes import DTYPES, UNDEFINED, Array, numeric
from cases.declaring.attributes import Axis, Fill
from cases.declaring.copies import copied
from cases.declaring.domains import Operand
from cases.declaring.named_shapes import ITEMS, NamedShapes
from cases.declaring.parts import Truths
from cases.declaring.pointing import pointing
from cases.declaring.size_drawing import SizeDrawing
from cases.declaring.sizes import Known, Slot, by_name, names_taken_by, set_size, size_at
from cases.declaring.truths import Bounded, Copied, Estimate, Truth, Unjudged
from cases.rules import deviations
from cases.rules.deviations import Deviation
from oracles.bounds import Arithmetic, Value, rounded
from oracles.casts import comparable, flushed, format_of, is_castable
from oracles.formats import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, FORMATS, Format
from oracles.indexing.moves import Contested
from oracles.indexing.places import Places

_BLOCK_ELEMENTS = 2**15  # a step's temporaries then stay in the cache
_TF32 = Format("TF32", 11, -126, 127)
_SUSPECTS = {
    "operands rounded to TF32 or HF32": {"factors": _TF32},
    "operands rounded to HF32": {"factors": Format("HF32", 12, -126, 127)},
    "operands rounded to bfloat16": {"factors": BFLOAT16},
    "a variance that divides by n - 1": {"extra_correction": 1},
    "a variance taken as the mean of squares less the squared mean": {"mean_of_squares": True},
    "a float16 accumulator": {"accumulator": FLOAT16},
    "a bfloat16 accumulator": {"accumulator": BFLOAT16},
    "a float32 accumulator": {"accumulator": FLOAT32},
    "float16 intermediates": {"steps": replace(FLOAT16, emin=-126, emax=127)},
    "bfloat16 intermediates": {"steps": BFLOAT16},
    "float32 intermediates": {"steps": FLOAT32, "accumulator": FLOAT32},
}


@dataclass(frozen=True)
class Alternative:
    """Another formula. It may return None, or None for an output, where it says nothing."""

    formula: Callable[..., Any]
    deviation: Deviation | None = None
    """What its results count as. Without one, they are right too."""
    lines: str = ""
    """If given, it holds only for the vendor's library on these product lines."""


@dataclass(frozen=True, eq=False)
class Formula(Truths):
    formula: Callable[..., Any]
    """It takes operands, sizes, `line` and `dtypes` by name, and returns one result for each output."""
    along: Callable[[Known], Iterable[Slot]] | None = None
    """The sizes along which it combines elements. Where they are known, it runs on blocks of the others."""
    copies: Callable[..., bool] = lambda: False
    """Whether it only moves elements. It then runs on their positions, and the bits must be the same."""
    _: KW_ONLY
    what: str = "the formula's value"
    """For messages. With several outputs, a comma follows each."""
    alternatives: Sequence[Alternative] = ()
    reach: Callable[..., Array] | None = None
    """Given `marks` on the first input, the results that a marked element goes into."""
    exact: bool = False
    """No step rounds, so the formula runs on plain arrays."""
    defined_for: Collection[str] = frozenset(DTYPES) - {"complex32"}
    """Dtypes of the first input."""
    read: Callable[[Array], Array] = np.asarray
    """What a kernel makes of the values of an input."""
    passes_through: bool = False

    def natural_output(self, dtype: str) -> str:
        return self.shapes.tensors[self.shapes.outputs[0]].usual_dtype(dtype)

    @functools.cached_property
    def shapes(self) -> NamedShapes:
        assert isinstance(self.operator.shapes, NamedShapes)
        return self.operator.shapes

    def truth(self, call: Call) -> Sequence[Truth] | None:
        known = self.shapes.known_of(call)
        keys = self.operator.output_keys(call)
        if known is None:
            return None
        shapes = dict(zip(keys, self.shapes.out_shapes(call.operands), strict=False))
        if any(tensor.shape != shapes.get(key) for key, tensor in call.outputs.items()):
            return None
        asked = [call[name] for name in call.signature.named("dtype") if call[name] != UNDEFINED]
        dtype = (*asked, *(tensor.dtype for tensor in call.outputs.values()), call.input.dtype)[0]
        known.setdefault("dtype", DTYPES["complex64" if dtype == "complex32" else dtype].numpy)
        with np.errstate(all="ignore"):
            if by_name(self.copies, self.shapes.meanings(known)):
                return self._copies(call, known, shapes)
            if call.input.dtype not in self.defined_for or self._has_mixed_items(call):
                return None
            return self._computed(call, known, shapes)

    def _has_mixed_items(self, call: Call) -> bool:
        lists = call.signature.named("list")
        return any(len({each.dtype for each in call.tensors_of(name)}) > 1 for name in lists)

    def _computed(self, call: Call, known: Known, shapes: dict[str, Shape]) -> list[Truth]:
        is_double = {DTYPES[each].component for each in call.typing if each} & {*FORMATS} == {"float64"}
        arithmetic = Arithmetic.of(FLOAT64 if is_double else None)
        results, terms = self._evaluated(call, known, arithmetic, shapes), self._terms(known)
        others = functools.cache(lambda: list(self._others(call, known, arithmetic, shapes)))
        suspects = functools.cache(lambda: list(self._suspects(call, known, arithmetic, shapes)))
        undefined, unpromised = self._open_results(call, known)

        def truth(key: str, what: str) -> Truth:
            if (first := results[key]) is None:
                return Unjudged("the formula gives these calls no value")
            if isinstance(first, Places):
                mistakes = lambda: [(each, found[key]) for each, found in others() if each and found[key]]  # noqa: E731
                return pointing(first, call, key, mistakes, undefined, unpromised)
            return Bounded(
                what,
                first,
                lambda: (replace(found[key], deviation=each) for each, found in others() if found[key]),
                terms,
                undefined,
                unpromised=unpromised,
                suspects=lambda: ((text, found) for text, each in suspects() if (found := each[key])),
            )

        whats = dict(zip(shapes, itertools.cycle(self.what.split(", "))))
        return [truth(key, whats[key]) for key in call.outputs]

    def _terms(self, known: Known) -> int:
        along = self._along(known)
        return known[ITEMS] if (ITEMS, None) in along else self.shapes.terms(along, known)

    def _others(
        self, call: Call, known: Known, arithmetic: Arithmetic, shapes: dict[str, Shape]
    ) -> Iterator[tuple[Deviation | None, dict[str, Any]]]:
        target = self.operator.target
        ways: list[tuple[Deviation | None, Formula]] = [
            (each.deviation, replace(self, formula=each.formula))
            for each in self.alternatives
            if not each.lines or (target.aclnn and target.line in each.lines.split())
        ]
        if any(self._intermediate(call, key, known) for key in call.outputs) and not self.exact:
            ways += [(each, replace(way, passes_through=True)) for each, way in [(None, self), *ways]]
        with np.errstate(all="ignore"):
            ways.append((deviations.SUBNORMAL_LOST, replace(self, read=_without_subnormals)))
            for deviation, way in ways:
                yield deviation, way._evaluated(call, known, arithmetic, shapes)

    def _open_results(self, call: Call, known: Known) -> tuple[Array | None, Array | None]:
        """Those without a single right value, and those for which the page promises no accuracy."""
        if not self.reach:
            return None, None
        may_not_fit = "dtype" in names_taken_by(self.formula) and known["dtype"].kind in "iu"
        limits = self.operator.accurate_range(call.input.dtype)
        is_float = DTYPES[call.input.dtype].kind in ("float", "complex")
        if not (limits or (is_float and (may_not_fit or self.operator.target.saturating))):
            return None, None
        tensors = self._arguments(call, np.asarray)
        values = tensors[self.shapes.lead]
        values = np.stack(np.broadcast_arrays(*values)) if self.shapes.lists else values

        def reached(marks: Array) -> Array | None:
            assert self.reach
            named = self.shapes.meanings(known) | {self.shapes.lead: np.atleast_1d(values)}
            return by_name(self.reach, named | {"marks": np.atleast_1d(marks)}) if marks.any() else None

        undefined = ~np.isfinite(values) & self.operator.target.saturating
        if may_not_fit:
            undefined |= ~is_castable(values, known["dtype"])
        return reached(undefined), reached((values < limits[0]) | (values > limits[1])) if limits else None

    def _along(self, known: Known) -> list[Slot]:
        return list(self.along(self.shapes.meanings(known))) if self.along else []

    def _arguments(self, call: Call, convert: Callable[[Array], Any]) -> dict[str, Any]:
        def converted(operand: Any) -> Any:
            if isinstance(operand, tuple):
                return [converted(item) for item in operand]
            return (
                None
                if operand is None
                else convert(
                    self.read(
                        numeric(
                            operand,
                            "complex32"
                            if operand.dtype == DTYPES["complex32"].numpy and "complex32" in call.typing
                            else "",
                        )
                    )
                )
            )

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
        if returned is None:
            returned = (None,) * len(outputs) if len(outputs) > 1 else None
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
    ) -> dict[str, Any]:
        """An Estimate, Places or None for each output."""

        def lifted(values: Array) -> Any:
            if self.exact or values.dtype.kind in "iub":
                return comparable(values)
            return Value.of(values, arithmetic)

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
                if estimate := self._estimate(call, key, result, self.shapes.shapes_of(name, part)[0], known):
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
        if not self.along or self.exact or self.shapes.lists or call.elements < 4 * _BLOCK_ELEMENTS:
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

    def _estimate(self, call: Call, key: str, result: Any, shape: Shape, known: Known) -> Any:
        if result is None or isinstance(result, Places):
            return result
        if not isinstance(result, Value):
            return Estimate(_shaped(np.asarray(result), shape, key))
        if self.passes_through and key in call.outputs and (fmt := self._intermediate(call, key, known)):
            result = rounded(result, fmt)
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

    def _suspects(
        self, call: Call, known: Known, sound: Arithmetic, shapes: dict[str, Shape]
    ) -> Iterator[tuple[str, dict[str, Estimate | None]]]:
        """The results of kernels with one of the usual faults."""
        if call.elements > 2**22 or self.exact:
            return
        with np.errstate(all="ignore"):
            for text, changes in _SUSPECTS.items():
                if (arithmetic := replace(sound, **changes)) != sound:  # type: ignore[arg-type]
                    yield text, self._evaluated(call, known, arithmetic, shapes)
            for name in (name for name in self.shapes.attributes if isinstance(known[name], float)):
                yield f"{name} = 0", self._evaluated(call, known | {name: 0.0}, sound, shapes)

    def _copies(self, call: Call, known: Known, shapes: dict[str, Shape]) -> list[Truth] | None:
        """A result is an array of positions, or a Copied of them where there are several readings."""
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

        def readings(result: Any, shape: Shape) -> Copied:
            if isinstance(result, Contested):
                return Copied((result.positions.reshape(shape),), rivals=(result.places, result.rivals))
            return result if isinstance(result, Copied) else Copied((np.reshape(result, shape),))

        results = dict(zip(shapes, self.results(known, given), strict=True))
        found = [readings(results[key], shapes[key]) for key in call.outputs]
        inputs, fill = list[Tensor](), None
        for name in call.signature.operands:
            declared = self.operator.declared[self.operator.own_name(name)]
            if isinstance(declared, Fill):
                fill = call[name]
            elif isinstance(declared, Operand) and not declared.GUARDS_MEMORY and call.args[name] is not None:
                inputs += call.tensors_of(name)
        return copied(self.operator, call, inputs, found, fill)


def _without_subnormals(values: Array) -> Array:
    return flushed(values, FORMATS[values.dtype.name]) if values.dtype.name in FORMATS else values


def _shaped(values: Array, shape: Shape, name: str) -> Array:
    if values.shape != shape and [size for size in values.shape if size != 1] != [
        size for size in shape if size != 1
    ]:
        raise TypeError(
            f"the formula gives {name} the shape {list(values.shape)}, and its sizes say {list(shape)}"
        )
    return values.reshape(shape)
