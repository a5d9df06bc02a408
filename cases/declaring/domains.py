"""What a record says about a tensor: its shape, its dtype, and the values that it may hold."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar

import numpy as np

from cases.abi.call import Shape
from cases.abi.dtypes import FLOATS, Array, convert, raw
from cases.declaring.sizes import Known, by_name
from cases.inputs.randomness import Stream
from oracles.bounds.interpolation import MODERATE
from oracles.casts import exactly_wide

_COUNTS_TO = {"bool": 2, "int8": 2**7, "uint8": 2**8, "int16": 2**15, "float16": 2**11, "float32": 2**24}


@dataclass(frozen=True)
class Operand:
    """A tensor or a list of tensors, with any values."""

    shape: str | Callable[..., Sequence[Any]] = ""
    """Named sizes, with | between the forms of a call. All but the first input may be a function."""
    _: KW_ONLY
    dtype: str | tuple[str, ...] = ()
    """A dtype, or the parameter whose dtype it shares. Of several, the first is the usual one."""
    optional: bool = False
    left_out: Callable[..., bool | None] | None = None
    """Given the `form`, whether the checks send NULL for an optional input. With None, chance decides."""
    any_of: bool | str = False
    """The function gives a list of legal shapes. Or it names such a tensor, whose shape this one has."""
    varying: str = ""
    """For a list, the sizes that each item has for itself."""
    items: Callable[..., Sequence[Shape]] | None = None
    """Their shapes, for a list whose length follows from the attributes. `shape` may name the first one."""
    wanted: Callable[..., bool] | None = None
    """For an optional output: whether the call asks for it, as outputMask does. If not, it is NULL."""
    misfit: str = ""
    """The id of the rule that another shape breaks, where errata name it."""
    usual_dtype: Callable[[str], str] = lambda first: first
    """Of an output, given the first input's. The page may allow others."""
    joints: Callable[..., Sequence[float]] | None = None
    """Given the attributes, where the formula changes its branch. Values lie on each, and right beside it."""
    is_scratch: Callable[..., bool] = lambda: False
    """Given the attributes, whether an output must be passed although the page gives it no content."""
    packed: bool = False
    """The output has room for any result. That fills its start, and the aclTensor gets the result's shape."""
    saved: Callable[..., Any] | None = None
    """For what a forward call leaves to its gradient. It computes that from the other operands, or None."""

    GUARDS_MEMORY: ClassVar[bool] = False
    """A value outside the domain could make a device touch other memory."""

    @property
    def dtypes(self) -> tuple[str, ...]:
        return (self.dtype,) if isinstance(self.dtype, str) else tuple(self.dtype)

    def suits(self, shape: Shape, known: Known) -> bool:
        """Whether values can be drawn for this shape."""
        return True

    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array | None:
        """None leaves it to the designed rows."""
        return None

    def with_joints(self, values: Array, known: Known, stream: Stream) -> Array:
        """In a third of the places. Only some calls get their neighbours and NaN, which blur a sum."""
        if not self.joints or values.dtype.name not in FLOATS:
            return values
        joints = convert(list(by_name(self.joints, known)), values.dtype.name)
        further, nearer = (raw(joints) + 1).view(joints.dtype), (raw(joints) - 1).view(joints.dtype)
        neighbours = [further, np.where(joints == 0, -further, nearer)]
        nan = convert([math.nan], values.dtype.name)  # it is neither above nor below a joint
        mixes = [joints], [joints], [joints, joints, *neighbours], [joints, *neighbours, nan]
        near = np.concatenate(stream.pick(mixes))
        planted = stream.choices(near, values.size).reshape(values.shape)
        return np.where(stream.below(3, values.size).reshape(values.shape), values, planted)

    def holds(self, values: Array, known: Known) -> bool:
        return True

    def fitted(self, values: Array, known: Known) -> Array:
        """With each value outside the domain replaced by one inside."""
        return values


def Optional(shape: Any, **options: Any) -> Operand:
    """A tensor that may be NULL."""
    return replace(shape if isinstance(shape, Operand) else Operand(shape), optional=True, **options)


@dataclass(frozen=True)
class Between(Operand):
    """Finite values from `low` to `high`."""

    low: float = -math.inf
    high: float = math.inf

    def holds(self, values: Array, known: Known) -> bool:
        wide = exactly_wide(values.real)
        return bool((np.isfinite(wide) & (wide >= self.low) & (wide <= self.high)).all())

    def fitted(self, values: Array, known: Known) -> Array:
        if self.holds(values, known):
            return values
        wide = np.nan_to_num(exactly_wide(values.real), nan=1, posinf=2, neginf=-2)
        if math.isfinite(self.high - self.low):
            # Whole numbers must not all land on one end.
            moved = self.low + (self.high - self.low) * (0.01 + 0.98 * (wide * 0.618 % 1))
        else:
            moved = self.low + np.abs(wide) if math.isfinite(self.low) else min(self.high, 0) - np.abs(wide)
        return convert(np.where((wide >= self.low) & (wide <= self.high), wide, moved), values.dtype.name)


def Positive(shape: str, **options: Any) -> Between:
    """From the smallest normal float16 up."""
    return Between(shape, 2.0**-14, **options)


def Moderate(shape: Any, **options: Any) -> Between:
    """No product of a few of them overflows."""
    return Between(shape, -MODERATE, MODERATE, **options)


@dataclass(frozen=True)
class Among(Operand):
    """A setting, such as a learning rate. It holds one of these values, which a function may give."""

    values: Sequence[float] | Callable[..., Sequence[float]] = ()

    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        values = by_name(self.values, known) if callable(self.values) else self.values
        return convert(np.full(shape, stream.pick(values)), dtype)


@dataclass(frozen=True, kw_only=True)
class Indices(Operand):
    below: str | Callable[..., int | Shape]
    """A named size, or a function of sizes and attributes. A tuple goes along the last axis."""
    distinct_along: Callable[..., int | None] = lambda: None
    """A function that gives the axis along which no drawn index may repeat."""
    distinct: Callable[..., bool] = lambda: False
    """Whether no drawn index, or tuple of them, may repeat anywhere."""
    negative: Callable[..., bool] = lambda: False
    """Whether an index may count from the end."""

    GUARDS_MEMORY: ClassVar[bool] = True

    def _ends(self, known: Known) -> Array:
        return np.array(known[self.below] if isinstance(self.below, str) else by_name(self.below, known))

    def last(self, known: Known) -> int:
        """The largest index that is in range wherever it stands."""
        return max(int(self._ends(known).min(initial=2**62)), 1) - 1

    def suits(self, shape: Shape, known: Known) -> bool:
        ends, axis = self._ends(known), by_name(self.distinct_along, known)
        needed = 1 if axis is None or not shape else shape[axis]
        if by_name(self.distinct, known):
            needed = math.prod(shape) // max(ends.size, 1)
        return not math.prod(shape) or needed <= math.prod(ends.reshape(-1).tolist())

    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        ends = np.clip(self._ends(known), 1, _COUNTS_TO.get(dtype, 2**31 - 1))
        count, end = math.prod(shape) // ends.size, int(ends.prod())
        indices = stream.below(end, count)
        indices[stream.below(count, min(count, 2))] = (end - 1, 0)[: min(count, 2)]
        if by_name(self.distinct, known):
            # Where it can, the first of a tuple differs too, since a slice may reach over the later ones.
            rest = end // ends.flat[0] if count <= ends.flat[0] else 1
            indices = _distinct(end // rest, count, stream) * rest + indices % rest
        if ends.ndim:
            indices = np.stack(np.unravel_index(indices, ends), -1)
        indices = indices.reshape(shape)
        if shape and (axis := by_name(self.distinct_along, known)) is not None:
            # Each row starts anywhere in one shuffled order, and goes on from there.
            starts = np.moveaxis(indices, axis, -1)[..., :1]
            rows = stream.shuffled(np.arange(end))[(starts + np.arange(shape[axis])) % end]
            indices = np.moveaxis(rows, -1, axis)
        if by_name(self.negative, known) and stream.integer(0, 2):
            indices = indices - ends * stream.below(2, indices.size).reshape(shape)
        return convert(indices, dtype)

    def holds(self, values: Array, known: Known) -> bool:
        if not values.size:
            return True
        if values.dtype.kind not in "iubf" or (
            values.dtype.kind == "f" and (values != np.trunc(values)).any()
        ):
            return False
        ends = self._ends(known)
        lowest = -ends if by_name(self.negative, known) else 0
        return bool(((values >= lowest) & (values < ends)).all())

    def fitted(self, values: Array, known: Known) -> Array:
        if values.dtype.kind not in "iubf" or self.holds(values, known):
            return values
        whole = convert(np.nan_to_num(values), "int64")
        return convert(whole % np.maximum(self._ends(known), 1), values.dtype.name)


def _distinct(end: int, count: int, stream: Stream) -> Array:
    """One from each of `count` equal parts of the range, with both of its ends among them, in any order."""
    starts = np.arange(count + 1) * end // count
    indices = starts[:-1] + (stream.uniform(count) * np.diff(starts)).astype(np.int64)
    indices[0], indices[-1] = 0, end - 1
    return stream.shuffled(indices)
