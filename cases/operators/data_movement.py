"""The records of the family data-movement. Each formula runs on the positions of the elements."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from cases.abi.call import Shape
from cases.abi.dtypes import Array
from cases.declaring.domains import Operand
from cases.declaring.named_shapes import Misfit
from cases.declaring.operator import Operator
from cases.families.movement import own_checks
from cases.families.movement.inputs import MovementInputs as Inputs
from cases.families.movement.record import Later, movement, need
from cases.families.movement.selection import Selection
from cases.inputs import arrangements as draw
from cases.inputs import model_shapes as models
from cases.inputs import movement_shapes as examples
from cases.inputs.broadcasting import common_shape
from cases.operators import pad
from cases.rules import movement_conditions as rules
from oracles.indexing.borders import filled_around
from oracles.indexing.moves import BAD_RANK, FILL, with_item
from oracles.indexing.slicing import Index, diag_shape, on_axes, with_masks

_FROM_1, _FROM_2 = range(1, 9), range(2, 9)
_BAD_DIM, _BAD_STEP, _TWICE = "dim is out of range", "a step is not positive", "an axis is named twice"
_BAD_LENGTHS, _BAD_ORDER = "the arrays differ in length", "the new order does not name each axis once"
_BAD_BROADCAST = "the input cannot be broadcast to the result's shape"
_items = functools.partial(Inputs, own_values=own_checks.mixed_items, own_calls=own_checks.item_dtypes)


def _axis(dim: int, rank: int) -> int:
    need(-rank <= dim < rank, "dim")
    return dim % rank


def _taking_part(items: list[Any]) -> list[Any]:
    """As in torch, a tensor of shape [0] fits any list, and has no say in the common dtype."""
    return [item for item in items if item.shape != (0,)] or items


@movement(
    "Cat",
    _items(draw.items_along_dim, examples.lists_to_concatenate, models.concatenations),
    _FROM_1,
    [rules.FLAT_EMPTY],
    if_stated=[rules.LONG_LIST],
    moved=_taking_part,
    dim=_BAD_DIM,
    other_dims="the tensors differ in a dimension other than dim",
)
def cat(items: list[Array], dim: int) -> Any:
    items = _taking_part(items)
    axis = _axis(dim, items[0].ndim)
    need(len({(len(each), with_item(each, axis, 0)) for each in {x.shape for x in items}}) == 1, "other-dims")
    return np.concatenate(items, axis)


@movement(
    "Stack",
    _items(draw.equal_items, examples.lists_to_stack, models.stacks),
    range(1, 8),
    dim=_BAD_DIM,
    other_dims="the tensors differ in shape",
)
def stack(items: list[Array], dim: int) -> Any:
    shape, axis = items[0].shape, _axis(dim, items[0].ndim + 1)
    need(len({x.shape for x in items}) == 1, "other-dims")
    return Later((*shape[:axis], len(items), *shape[axis:]), lambda: np.stack(items, axis))


@movement(
    "ChunkCat",
    _items(draw.items_in_chunks, examples.lists_to_chunk),
    conditions=[rules.NARROWER_OUT],
    moved=_taking_part,
    dim="dim is not 0",
    rank=BAD_RANK,
    chunks="numChunks is not positive",
)
def chunk_cat(items: list[Array], dim: int, chunks: int) -> Any:
    """Row k holds the kth chunk of each tensor. Zeros fill up a tensor that does not divide evenly."""
    need(dim == 0, "dim")
    need(all(x.ndim for x in items), "rank")
    need(chunks > 0, "chunks")
    width = sum(-(-len(x) // chunks) * math.prod(x.shape[1:]) for x in items)
    filled = (np.append(x, np.full((-len(x) % chunks, *x.shape[1:]), FILL)) for x in items)
    return Later((chunks, width), lambda: np.hstack([x.reshape(chunks, -1) for x in filled]))


@movement(
    "SplitTensor",
    Inputs(draw.piece_length, examples.even_pieces, models.even_splits),
    rank=BAD_RANK,
    dim=_BAD_DIM,
    sections="just one of splitSections and the dimension is 0",
)
def split_tensor(x: Array, length: int, dim: int) -> Any:
    need(x.ndim, "rank")
    size = x.shape[_axis(dim, x.ndim)]
    need((length == 0) == (size == 0), "sections")
    return np.split(x, range(length, size, length or 1), dim)


@movement(
    "SplitWithSize",
    Inputs(draw.piece_sizes, examples.uneven_pieces, models.uneven_splits),
    _FROM_1,
    if_stated=[rules.MANY_WIDE_OUTPUTS],
    rank=BAD_RANK,
    dim=_BAD_DIM,
    sections="the sizes do not add up to the dimension",
    sign="a size is negative",
)
def split_with_size(x: Array, sizes: Shape, dim: int) -> Any:
    need(x.ndim, "rank")
    need(sum(sizes) == x.shape[_axis(dim, x.ndim)], "sections")
    need(min(sizes, default=0) >= 0, "sign")
    return np.split(x, [*itertools.accumulate(sizes)], dim)[:-1]


def _slices(x: Array, starts: Shape, ends: Shape, dims: Sequence[int], steps: Shape) -> Index:
    need(len({_axis(dim, x.ndim) for dim in dims}) == len(dims), "dim-repeated")
    need(min(steps, default=1) > 0, "step")
    need(len(starts) == len(ends) == len(dims) == len(steps), "lengths")
    return on_axes(x.ndim, starts, ends, dims, steps)


@movement(
    "Slice",
    Inputs(draw.one_slice, in_models=models.slices_of_one_axis),
    _FROM_1,
    dim=_BAD_DIM,
    step=_BAD_STEP,
)
def one_slice(x: Array, dim: int, start: int, end: int, step: int) -> Any:
    return x[_slices(x, (start,), (end,), (dim,), (step,))]


@movement(
    "SliceV2",
    Inputs(draw.slices, in_models=models.slices),
    _FROM_1,
    dim=_BAD_DIM,
    dim_repeated=_TWICE,
    step=_BAD_STEP,
    lengths=_BAD_LENGTHS,
)
def slices(x: Array, starts: Shape, ends: Shape, dims: Shape, steps: Shape) -> Any:
    return x[_slices(x, starts, ends, dims, steps)]


@movement(
    "StridedSlice",
    Inputs(draw.masked_slices, in_models=models.masked_slices),
    lengths=_BAD_LENGTHS,
    step="a stride is 0, or is negative on an axis that shrinks",
    ellipsis="ellipsisMask has more than one bit",
    masks="a mask has a bit past the last index, or two masks contradict each other",
    index="there are more indices than axes, or an axis shrinks to an element that it does not have",
)
def strided_slice(x: Array, starts: Shape, ends: Shape, steps: Shape, *masks: int) -> Any:
    open_start, _, ellipsis, new, shrink = masks
    need(len(starts) == len(ends) == len(steps), "lengths")
    need(all(step > 0 or (step < 0 and not shrink >> k & 1) for k, step in enumerate(steps)), "step")
    need(not ellipsis & (ellipsis - 1), "ellipsis")
    need(all(0 <= mask < 2 ** len(steps) for mask in masks), "masks")
    need(not (ellipsis & new or shrink & (ellipsis | new | open_start)), "masks")
    try:
        return x[with_masks(starts, ends, steps, *masks)]
    except IndexError:
        raise Misfit("index") from None


@movement(
    "StridedSliceAssignV2",
    Inputs(draw.assigned_slice),
    _FROM_1,
    options={"optional": (5,)},
    dim="an axis is negative or out of range",
    dim_repeated=_TWICE,
    step="a stride is not positive, or that of the last axis is not 1",
    lengths="the arrays do not hold one value for each axis that is sliced",
    value_shape="inputValue does not have the shape of the slice",
)
def assign(x: Array, value: Array, starts: Shape, ends: Shape, steps: Shape, dims: Shape | None) -> Any:
    axes = range(x.ndim) if dims is None else dims
    need(axes, "lengths")
    need(min(axes) >= 0, "dim")
    index = _slices(x, starts, ends, axes, steps)
    need(index[-1].step == 1, "step")
    need(value.shape == x[index].shape, "value-shape")
    x[index] = value
    return x


@movement(
    "Copy",
    Inputs(draw.smaller_shape, own_values=own_checks.narrowing_casts),
    conditions=[rules.COMPLEX_VIEW],
    moved=lambda tensors: tensors[1:],
    broadcast=_BAD_BROADCAST,
)
def copy(x: Array, source: Array) -> Any:
    need(common_shape([x.shape, source.shape]) == x.shape, "broadcast")
    return Later(x.shape, lambda: np.broadcast_to(source - x.size, x.shape))


@movement(
    "MaskedSelect",
    Inputs(draw.mask_shape, masked=True),
    conditions=[rules.MASK_VALUES],
    options={"truths": Selection(), "parameters": {"out": Operand(packed=True)}},
    broadcast="self and mask cannot be broadcast together",
)
def masked_select(x: Array, mask: Array) -> Any:
    """What a mask that is true everywhere selects."""
    need(common_shape([x.shape, mask.shape]) is not None, "broadcast")
    return np.broadcast_arrays(x, mask)[0].reshape(-1)


def _need_each_axis(axes: Sequence[int], rank: int) -> None:
    need(sorted(axes) == [*range(rank)], "permutation")


@movement(
    "Permute", Inputs(draw.permutation, in_models=models.permutations), dim=_BAD_DIM, permutation=_BAD_ORDER
)
def permute(x: Array, dims: Shape) -> Any:
    _need_each_axis([_axis(dim, x.ndim) for dim in dims], x.ndim)
    return x.transpose(dims)


@movement(
    "ConfusionTranspose",
    Inputs(draw.permutation_and_shape, own_calls=own_checks.all_twos),
    conditions=[rules.REGROUPED],
    permutation=_BAD_ORDER,
    element_count="shape does not have as many elements as x",
)
def confusion_transpose(x: Array, axes: Shape, shape: Shape, transpose_first: bool) -> Any:
    need(min(shape, default=0) >= 0 and math.prod(shape) == x.size, "element-count")
    _need_each_axis(axes, x.ndim if transpose_first else len(shape))
    if transpose_first:
        return Later(shape, lambda: x.transpose(axes))
    return Later(tuple(shape[axis] for axis in axes), lambda: x.reshape(shape).transpose(axes))


@movement(
    "ChannelShuffle",
    Inputs(draw.groups, suited=examples.with_composite_channels),
    range(3, 8),
    rank=BAD_RANK,
    groups="groups is not a positive divisor of the number of channels",
)
def channel_shuffle(x: Array, groups: int) -> Any:
    need(x.ndim > 1, "rank")
    need(groups > 0 and x.shape[1] % groups == 0, "groups")
    return Later(x.shape, lambda: x.reshape(len(x), groups, -1, *x.shape[2:]).swapaxes(1, 2))


@movement("Flatten", Inputs(draw.second_axis), _FROM_2, [rules.OTHER_AXIS], dim=_BAD_DIM)
def flatten(x: Array, dim: int) -> Any:
    axis = _axis(dim, max(x.ndim, 1))
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


@movement(
    "Roll",
    Inputs(draw.shifts, in_models=models.rolls),
    dim=_BAD_DIM,
    lengths="shifts does not hold one value for each of dims, or just one without dims",
)
def roll(x: Array, shifts: Shape, dims: Shape) -> Any:
    need(len(shifts) == max(len(dims), 1), "lengths")
    axes = [_axis(dim, x.ndim) for dim in dims]
    # The sum of an axis's shifts must not overflow.
    return Later(x.shape, lambda: np.roll(x, [shift % x.size for shift in shifts], axes or None))


@movement("Expand", Inputs(draw.larger_shape, examples.wide_expansions), broadcast=_BAD_BROADCAST)
def expand(x: Array, size: Shape) -> Any:
    need(min(size, default=0) >= 0 and common_shape([x.shape, size]) == size, "broadcast")
    return Later(size, lambda: np.broadcast_to(x, size))


@movement(
    "Repeat",
    Inputs(draw.repeats, examples.many_repeats, own_calls=own_checks.all_twos),
    conditions=rules.MANY_REPEATS,
    if_stated=[rules.ZERO_REPEAT],
    lengths="repeats holds fewer values than self's rank, or more than 8",
    sign="a repeat is negative",
)
def repeat(x: Array, repeats: Shape) -> Any:
    need(x.ndim <= len(repeats) <= 8, "lengths")
    need(min(repeats, default=0) >= 0, "sign")
    sizes = (1,) * (len(repeats) - x.ndim) + x.shape
    return Later(tuple(map(operator.mul, sizes, repeats)), lambda: np.tile(x, repeats))


def _triangle(is_kept: np.ufunc, x: Array, diagonal: int) -> Later:
    need(x.ndim > 1, "rank")
    rows, columns = x.shape[-2:]
    return Later(
        x.shape, lambda: np.where(is_kept(np.arange(columns) - np.arange(rows)[:, None], diagonal), x, FILL)
    )


_matrices = functools.partial(movement, inputs=Inputs(draw.any_diagonal), ranks=_FROM_2, rank=BAD_RANK)
tril = _matrices("Tril")(functools.partial(_triangle, np.less_equal))
triu = _matrices("Triu")(functools.partial(_triangle, np.greater_equal))


@movement(
    "Diag",
    Inputs(draw.existing_diagonal, suited=examples.matrix_or_short_diagonal),
    range(1, 3),
    [rules.NO_SUCH_DIAGONAL],
    rank=BAD_RANK,
)
def diag(x: Array, diagonal: int) -> Any:
    need(x.ndim <= 2, "rank")
    return Later(diag_shape(x.shape, diagonal), lambda: np.diag(np.atleast_1d(x) - FILL, diagonal) + FILL)


@movement("DiagFlat", Inputs(draw.offset_diagonal, suited=examples.short_diagonal), _FROM_1)
def diag_flat(x: Array, diagonal: int) -> Any:
    return Later(diag_shape((x.size,), diagonal), lambda: np.diagflat(x - FILL, diagonal) + FILL)


@movement(
    "FillDiagonal",
    Inputs(draw.wrapping, examples.tall_matrices, suited=examples.matrix_or_cube, **own_checks.FILLS),
    _FROM_2,
    rules.FILLED_DIAGONALS,
    rank=BAD_RANK,
    cube="selfRef has more than two dimensions, and they differ in length",
)
def fill_diagonal(x: Array, value: object, wrap: bool) -> Any:
    need(x.ndim > 1, "rank")
    need(x.ndim == 2 or len(set(x.shape)) == 1, "cube")
    if x.itemsize:  # an element of no bytes cannot hold FILL
        np.fill_diagonal(x, FILL, wrap)
    return x


@movement(
    "Im2col",
    Inputs(draw.window, examples.usual_windows, models.windows),
    range(3, 5),
    rank=BAD_RANK,
    lengths="an array does not hold 2 values",
    sign="a padding is negative, or a kernel size, dilation or stride is not positive",
    window="the window is larger than the padded image",
)
def im2col(x: Array, kernel: Shape, dilation: Shape, padding: Shape, stride: Shape) -> Any:
    need(x.ndim in (3, 4), "rank")
    need(len(kernel) == len(dilation) == len(padding) == len(stride) == 2, "lengths")
    need(min(*kernel, *dilation, *stride) > 0 and min(padding) >= 0, "sign")
    spare = [x.shape[k - 2] + 2 * padding[k] - dilation[k] * (kernel[k] - 1) - 1 for k in (0, 1)]
    need(min(spare) >= 0, "window")
    windows = [spare[k] // stride[k] + 1 for k in (0, 1)]

    def pixels(k: int) -> Array:
        """By tap and window. Outside the image it is -1 or the size, which both index an added border."""
        taps = np.arange(kernel[k]) * dilation[k] - padding[k]
        return np.asarray(np.add.outer(taps, np.arange(windows[k]) * stride[k]).clip(-1, x.shape[k - 2]))

    return Later(
        (*x.shape[:-3], x.shape[-3] * math.prod(kernel), math.prod(windows)),
        lambda: filled_around(x, (0, 1, 0, 1))[..., pixels(0)[:, None, :, None], pixels(1)[:, None]],
    )


RECORDS: list[Operator] = [
    *(cat, stack, chunk_cat, split_tensor, split_with_size, one_slice, slices, strided_slice, assign, copy),
    *(masked_select, permute, confusion_transpose, channel_shuffle, flatten, roll, expand, repeat),
    *(tril, triu, diag, diag_flat, fill_diagonal, *pad.RECORDS, im2col),
]
