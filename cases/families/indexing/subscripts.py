"""x[a, b, ...] with a list of index tensors or masks, as Index and IndexPutImpl take it."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from cases.abi.call import Call, Operands, Shape, Typing
from cases.abi.dtypes import Array, convert
from cases.declaring.building import HUGE
from cases.declaring.domains import Indices
from cases.declaring.parts import Inputs, Problems
from cases.families.indexing.record import FAR, AlsoMoved, gets_far_indices, index_shape
from cases.inputs import broadcasting, distinct, numbers
from cases.inputs.levels import Level, by_level
from cases.inputs.randomness import Chooser, First, Stream
from oracles.indexing.scattering import subscript

_SHAPES = ((7,), (5, 4), (3, 4, 5), (2, 3, 2, 33), (67, 9), (3, 300), (4099, 3), (70001,))


def selected(x: Array, items: Sequence[Array]) -> Shape | None:
    """The shape of x[items]. None if that has none, or if an index is negative, which no page allows."""
    rest = x.shape
    for item in items:
        is_mask = item.dtype.kind == "b"
        axes = item.ndim if is_mask and item.size else 1
        if axes > len(rest) or item.dtype.kind not in "ib":
            return None
        if item.size and not is_mask and not 0 <= item.min() <= item.max() < rest[0]:
            return None
        rest = rest[axes:]
    try:  # with an empty axis at its end, the result takes no memory
        return tuple(np.empty((*x.shape, 0))[subscript(items)].shape[:-1])
    except IndexError:
        return None


def assigned(x: Array, items: Sequence[Array], values: Array, *flags: bool) -> Shape | None:
    shape = selected(x, items)
    return (
        x.shape if shape is not None and broadcasting.common_shape([shape, values.shape]) == shape else None
    )


def has_misfit_mask(call: Call) -> bool:
    shape = call.input.shape
    for item in call["indices"]:
        is_mask = item.dtype == "bool" and item.size
        if is_mask and item.shape != shape[: len(item.shape)]:
            return True
        shape = shape[len(item.shape) if is_mask else 1 :]
    return False


def _masks(shape: Shape, choose: Chooser, stream: Stream) -> list[Array]:
    """One over several axes, or one for each of two axes with as many marks."""
    if len(shape) > 1 and choose.integer(0, 1):
        marks = (min(shape[:2]) + 1) // 2
        return [stream.shuffled(np.arange(size) < marks) for size in shape[:2]]
    mask = np.array(distinct.mask(shape, stream))
    mask.flat[-1:] = True
    return [mask]


def _indices(
    dtype: str, ends: Shape, shape: Shape, is_distinct: bool, choose: Chooser, stream: Stream
) -> list[Array]:
    """All have one shape, or each has an axis of its own."""

    def tuples(ends: Shape, own: Shape) -> Array:
        if not math.prod(own):
            return convert(np.zeros((*own, len(ends))), dtype)
        domain = Indices(below=lambda: ends, distinct=lambda: is_distinct)
        return domain.draw(dtype, (*own, len(ends)), {}, stream)

    if len(ends) > 1 and choose.integer(0, 2) == 2:
        return [
            tuples((end,), (min(end, choose.pick((3, 2, 1, 17))), *[1] * (len(ends) - 1 - k)))[..., 0]
            for k, end in enumerate(ends)
        ]
    ranks = range(1, min(9 - len(shape) + len(ends), 9))
    own = index_shape(choose, math.prod(ends), math.prod(shape), ranks, is_distinct)
    return [each.copy() for each in np.moveaxis(tuples(ends, own), -1, 0)]


class SubscriptInputs(Inputs):
    def _problem(
        self,
        typing: Typing,
        shape: Shape,
        choose: Chooser,
        stream: Stream,
        batch: str = "seams",
        style: str = "",
    ) -> Operands:
        """`batch` names the values to add. `style` is a dtype for the indices, "repeated" or "whole-axes"."""
        dtypes, assigns = self.operator.dtypes_by_name(typing), self.operator.signature.in_place
        adds = assigns and not choose.integer(0, 1)

        def filled(dtype: str, shape: Shape) -> Array:
            if batch == "plain" or not math.prod(shape):
                return numbers.harmless(dtype, shape)
            return (
                AlsoMoved().beside(batch if adds else "bits", dtype, math.prod(shape), stream).reshape(shape)
            )

        dtype = style if style in ("bool", "int32") else dtypes["indices"]
        ends = shape[: choose.pick((1, len(shape), 2, choose.integer(1, len(shape) or 1)))] or (1,)
        skipped = [k for k in range(len(ends) - 1) if style == "whole-axes" and choose.integer(0, 2)]
        if dtype == "bool":
            items = _masks(ends, choose, stream)
        else:
            ends = tuple(end for k, end in enumerate(ends) if k not in skipped)
            items = _indices(dtype, ends, shape, assigns and not adds, choose, stream)
        for k in skipped:
            items.insert(k, convert([], dtype))
        if style == "repeated":
            items = [item // stream.pick((2, 1500)) for item in items]
        x = filled(typing[0], shape)
        if not assigns:
            return x, tuple(items)
        values = filled(dtypes["values"], broadcasting.reduced(selected(x, items) or (1,), 0, choose))
        return x, tuple(items), values, adds, bool(choose.integer(0, 1))

    def draw(self, typing: Typing, shape: Shape, choose: Chooser, stream: Stream) -> Operands:
        return self._problem(typing, shape, choose, stream)

    def plain(self, typing: Typing, shape: Shape) -> Operands:
        return self._problem(typing, shape, First(), Stream("plain"), "plain")

    def order_sensitive(self, typing: Typing, shape: Shape, stream: Stream) -> Operands:
        return self._problem(typing, shape, First(), stream, "random")

    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        def problems(style: str, stream: Stream) -> Iterator[Operands]:
            batches = by_level(level, ["random"], ["seams", "random"], ["seams", "random", "one-sign"] * 4)
            for shape, batch in itertools.product(_SHAPES[: by_level(level, 5, 8, 8)], batches):
                yield self._problem(
                    typing, shape, stream, stream, "bits" if style == "bits" else batch, style
                )

        def far(stream: Stream) -> Iterator[Operands]:
            yield self._problem(typing, (FAR,), First(), stream, "bits")

        styles = ("random", "bits", "repeated", "int32", "bool", "whole-axes")
        sets: dict[str, Problems] = {style: functools.partial(problems, style) for style in styles}
        return sets | ({"far": far} if gets_far_indices(self.operator, typing, level) else {})

    def shape_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        """With equal sizes, only the values show a wrong axis."""
        for rank in [*self.operator.ranks] * 8:
            yield self._problem(typing, (3 if rank < 6 else 2,) * rank, stream, stream)

    def edge_problems(self, typing: Typing, shape: Shape, stream: Stream) -> Iterator[Operands]:
        """As many items as axes, one more, and masks that fit or do not."""
        x, items, *rest = self.plain(typing, shape)
        rest[:1] = [numbers.harmless(typing[0], (1,))][: len(rest)]
        for count in (len(shape), len(shape) + 1):
            yield x, tuple(np.zeros(2, items[0].dtype) for _ in range(count)), *rest
        for own in (shape[:1], shape, *broadcasting.misfits(shape[:2])):
            yield x, (np.ones(own, np.bool_),), *rest

    def fit(self, operands: Operands) -> Operands:
        x, items, *rest = operands
        if selected(x, items) is None:
            items = (
                tuple(
                    np.asarray(item % max(size, 1)) if item.dtype.name in ("int32", "int64") else item
                    for item, size in zip(items, x.shape, strict=False)
                )
                or items
            )
        shape = selected(x, items)
        if rest and shape is not None and math.prod(shape) > max(x.size, HUGE):
            rest[0] = np.resize(rest[0], 0)  # too much work, so it is left without a result
        elif rest and shape is not None and assigned(x, items, *rest) is None:
            rest[0] = np.resize(rest[0], shape)
        return x, items, *rest

    def without_undefined(self, typing: Typing, operands: Operands) -> Operands:
        return self.fit(operands)
