"""The truth of a record that has a formula."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape, Tensor
from cases.abi.dtypes import DTYPES, UNDEFINED, Array
from cases.declaring.attributes import Fill
from cases.declaring.building import arrays_in
from cases.declaring.copies import copied
from cases.declaring.domains import Operand
from cases.declaring.evaluation import Evaluation
from cases.declaring.pointing import pointing
from cases.declaring.sizes import ITEMS, Known, by_name, names_taken_by
from cases.declaring.truths import Bounded, Copied, Estimate, Tested, Truth, Unjudged
from cases.rules import deviations
from cases.rules.deviations import Deviation
from oracles.bounds import Arithmetic, Value, kept_in_range, overflowed
from oracles.casts import flushed, is_castable
from oracles.formats import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, FORMATS, Format
from oracles.indexing.moves import Contested
from oracles.indexing.places import Places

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


@dataclass(frozen=True)
class Alternative:
    """Another formula. It may return None, or None for an output, where it says nothing."""

    formula: Callable[..., Any]
    deviation: Deviation | None = None
    """What its results count as. Without one, they are right too."""
    lines: str = ""
    """If given, it holds only for the vendor's library on these product lines."""


@dataclass(frozen=True, eq=False)
class Formula(Evaluation):
    """It adds what a result is held against where it misses the formula's."""

    copies: Callable[..., bool] = lambda: False
    """Whether it only moves elements. It then runs on their positions, and the bits must be the same."""
    _: KW_ONLY
    what: str | tuple[str, ...] = "the formula's value"
    """For messages: one text, or one for each output."""
    alternatives: Sequence[Alternative] = ()
    reach: Callable[..., Array] | None = None
    """Given `marks` on the first input, the results that a marked element goes into."""
    orders: bool = False
    """Any element may move any result, as in a sort. Where one has no value, no result has."""
    defined_for: Collection[str] = frozenset(DTYPES) - {"complex32"}
    """Dtypes of the first input."""

    def natural_output(self, dtype: str) -> str:
        return self.shapes.tensors[self.operator.own_name(self.operator.signature.output)].usual_dtype(dtype)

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

    def bounded(self, call: Call, unsure: Mapping[str, Value]) -> dict[str, Any]:
        """Each output's result, where these operands are known only within bounds. Empty for a sure copy."""
        known = self.shapes.known_of(call)
        assert known
        known["dtype"] = call.output.storage.dtype
        if not unsure and by_name(self.copies, self.shapes.meanings(known)):
            return {}
        tensors = self._arguments(call, functools.partial(self._lifted, Arithmetic()))
        tensors |= {self.operator.own_name(name): each for name, each in unsure.items()}
        return dict(zip(self.operator.output_keys(call), self.results(known, tensors), strict=True))

    def _has_mixed_items(self, call: Call) -> bool:
        lists = call.signature.input_lists
        return any(len({each.dtype for each in call.args[name] or ()}) > 1 for name in lists)

    def _computed(self, call: Call, known: Known, shapes: dict[str, Shape]) -> list[Truth]:
        is_double = {DTYPES[each].component for each in call.typing if each} & {*FORMATS} == {"float64"}
        arithmetic = Arithmetic.of(FLOAT64 if is_double else None)
        results, terms = self._evaluated(call, known, arithmetic, shapes), self._terms(known)
        is_joint = self.orders or any(isinstance(each, Tested) for each in results.values())
        if is_joint and self.operator.target.saturating and not _are_finite(call):
            results = dict.fromkeys(results)  # such a device has no Inf and no NaN
        others = functools.cache(lambda: list(self._others(call, known, arithmetic, shapes)))
        suspects = functools.cache(lambda: list(self._suspects(call, known, arithmetic, shapes)))
        undefined, unpromised = self._open_results(call, known)

        def truth(key: str, what: str) -> Truth:
            declared = self.shapes.tensors.get(self.operator.own_name(key.partition("[")[0]))
            if declared and by_name(declared.is_scratch, self.shapes.meanings(known)):
                return Copied((call.outputs[key].storage[:0],))
            if (first := results[key]) is None:
                return Unjudged("the formula gives these calls no value")
            if isinstance(first, Tested | Copied):
                return first
            if isinstance(first, Places):
                return pointing(first, call, key, others, undefined, unpromised)
            return Bounded(
                what,
                first,
                lambda: (replace(found[key], deviation=each) for each, found in others() if found[key]),
                terms,
                undefined,
                unpromised=unpromised,
                suspects=suspects,
            )

        whats = dict(zip(shapes, itertools.cycle([self.what] if isinstance(self.what, str) else self.what)))
        return [truth(key, whats[key]) for key in call.outputs]

    def _lifted(self, arithmetic: Arithmetic, values: Array) -> Any:
        value = super()._lifted(arithmetic, values)
        if self.operator.target.saturating and not self.reach and isinstance(value, Value):
            # Such a device has no Inf and no NaN, so anything may come of one.
            special = ~np.isfinite(value.centre)
            return replace(value, radius=np.where(special, np.inf, 0), grain=None) if special.any() else value
        return value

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
            ways += [
                (each, replace(way, passes_through=store))
                for each, way in [(None, self), *ways]
                for store in (kept_in_range, overflowed)
            ]
        with np.errstate(all="ignore"):
            if any(((x != 0) & (_without_subnormals(x) == 0)).any() for x in arrays_in(call.operands)):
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

    def _suspects(
        self, call: Call, known: Known, sound: Arithmetic, shapes: dict[str, Shape]
    ) -> Iterator[tuple[str, dict[str, Estimate | None]]]:
        """The results of kernels with one of the usual faults."""
        if call.elements > 2**22 or self.exact:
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


def _are_finite(call: Call) -> bool:
    return all(np.isfinite(each).all() for each in arrays_in(call.operands))


def _without_subnormals(values: Array) -> Array:
    return flushed(values, FORMATS[values.dtype.name]) if values.dtype.name in FORMATS else values
