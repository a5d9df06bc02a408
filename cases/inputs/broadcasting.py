"""Shapes that broadcast together, and ones that just fail to."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from cases.abi.call import Shape
from cases.inputs.randomness import Chooser, Stream

# The vendor's page on broadcasting limits these to five merged axes.
LIMITED_DTYPES = frozenset({"float64", "complex64", "complex128", "int16", "uint16", "uint64"})


def _aligned(shapes: Sequence[Shape]) -> list[tuple[int, ...]]:
    """The sizes on each axis, from the last axis on."""
    return list(itertools.zip_longest(*(shape[::-1] for shape in shapes), fillvalue=1))


def common_shape(shapes: Sequence[Shape]) -> Shape | None:
    if len(set(shapes)) == 1:
        return shapes[0]
    sizes = [set(axis) - {1} or {1} for axis in _aligned(shapes)]
    return None if any(len(each) > 1 for each in sizes) else tuple(each.pop() for each in sizes[::-1])


def merged_rank(shapes: Sequence[Shape]) -> int:
    """The rank after neighbouring axes that broadcast in the same way are merged."""
    return sum(
        1 for _ in itertools.groupby(tuple(size == max(axis) for size in axis) for axis in _aligned(shapes))
    )


def reduced(shape: Shape, lowest_rank: int, choose: Chooser) -> Shape:
    """Mostly the shape itself, and otherwise one that broadcasts to it."""
    style = choose.integer(0, 5)
    if style < 4 or not shape:
        return shape
    axis = choose.integer(0, len(shape) - 1)
    return (
        (*shape[:axis], 1, *shape[axis + 1 :])
        if style == 4
        else shape[min(axis + 1, len(shape) - lowest_rank) :]
    )


def misfits(shape: Shape) -> list[Shape]:
    """Shapes beside this one: most do not broadcast with it, and the others make the result larger."""
    longer = [(*shape[:axis], size + 1, *shape[axis + 1 :]) for axis, size in enumerate(shape)]
    return list(dict.fromkeys([*longer, shape[::-1], shape[:-1], (2, *shape), (0,), (*[1] * 9, *shape)[-9:]]))


def combinations(count: int, written: int | None, stream: Stream) -> Iterator[list[Shape]]:
    """Each of `count` tensors, broadcast along each axis at each rank. The `written` one stays whole."""
    narrow = [k for k in range(count) if k != written] if count > 1 else []

    def with_ones(shape: Shape, axes: Sequence[int]) -> Shape:
        return tuple(1 if axis in axes else size for axis, size in enumerate(shape))

    for tensor in narrow:
        for rank in range(1, 9):
            whole = (2, 3, 2, 2, 3, 2, 2, 3)[:rank]
            others = [with_ones(whole, [axis]) for axis in range(rank)]
            others += [
                whole[stream.integer(1, rank) :],
                with_ones(whole, range(stream.integer(0, 1), rank, 2)),
            ]
            # The trailing axes are 1 in all tensors, so the broadcast axis lies beyond the last five.
            yield [(2, 1 if k == tensor else 3, *[1] * (rank - 2)) for k in range(count)]
            for other in dict.fromkeys(others):
                yield [other if k == tensor else whole for k in range(count)]
        for whole, other in (
            ((5, 67), ()),
            ((5, 67), (1,)),
            ((131, 259), (259,)),
            ((259, 131), (259, 1)),
            ((9001, 3), (3,)),
            ((3, 9001), (3, 1)),
            ((0, 3), (1, 3)),
            ((), ()),
        ):
            yield [other if k == tensor else whole for k in range(count)]
    if len(narrow) > 1:
        for whole in ((4, 5), (67, 33), (3, 4, 5), (2, 3, 2, 3), (2, 3, 1, 2, 3)):
            owners = [narrow[(axis + stream.integer(0, 1)) % len(narrow)] for axis in range(len(whole))]
            yield [
                with_ones(whole, [axis for axis, owner in enumerate(owners) if owner == k])
                for k in range(count)
            ]
        yield [
            whole if k == written else ((5, 1), (1, 7), (7,))[narrow.index(k) % 3]
            for whole in [(5, 7)]
            for k in range(count)
        ]
