"""The records of the family data-movement. Each names the source of its elements, and a draw of arguments."""

from __future__ import annotations

import functools

from cases.declaring.domains import Operand
from cases.families.movement import own_checks
from cases.families.movement.record import movement
from cases.families.movement.selection import Selection
from cases.inputs import arrangements as draw
from cases.inputs import model_shapes as models
from cases.inputs import movement_shapes as shapes
from cases.operators import pad
from cases.rules import movement_conditions as rules
from oracles.indexing import borders, joining, rearranging, slicing

_FROM_1, _FROM_2 = range(1, 9), range(2, 9)
_joining = functools.partial(
    movement,
    # A tensor of shape [0] takes no part, and so has no say in the common dtype.
    moved=lambda items: [item for item in items if item.shape != (0,)] or items,
    own_values=own_checks.mixed_items,
    own_calls=own_checks.item_dtypes,
)
RECORDS = [
    _joining(
        "Cat",
        joining.concatenated,
        draw.items_along_dim,
        _FROM_1,
        conditions=[rules.FLAT_EMPTY],
        if_stated=[rules.LONG_LIST],
        examples=shapes.lists_to_concatenate,
        in_models=models.concatenations,
    ),
    _joining(
        "Stack",
        joining.stacked,
        draw.equal_items,
        range(1, 8),
        examples=shapes.lists_to_stack,
        in_models=models.stacks,
    ),
    _joining(
        "ChunkCat",
        joining.chunks_joined,
        draw.items_in_chunks,
        conditions=[rules.NARROWER_OUT],
        examples=shapes.lists_to_chunk,
    ),
    movement(
        "SplitTensor",
        slicing.split_evenly,
        draw.piece_length,
        examples=shapes.even_pieces,
        in_models=models.even_splits,
    ),
    movement(
        "SplitWithSize",
        slicing.split_into,
        draw.piece_sizes,
        _FROM_1,
        if_stated=[rules.MANY_WIDE_OUTPUTS],
        examples=shapes.uneven_pieces,
        in_models=models.uneven_splits,
    ),
    movement("Slice", slicing.sliced, draw.one_slice, _FROM_1, in_models=models.slices_of_one_axis),
    movement("SliceV2", slicing.sliced_on_axes, draw.slices, _FROM_1, in_models=models.slices),
    movement("StridedSlice", slicing.sliced_with_masks, draw.masked_slices, in_models=models.masked_slices),
    movement(
        "StridedSliceAssignV2",
        slicing.slice_assigned,
        draw.assigned_slice,
        _FROM_1,
        options={"optional": (5,)},
    ),
    movement(
        "Copy",
        rearranging.copied,
        draw.smaller_shape,
        conditions=[rules.COMPLEX_VIEW],
        moved=lambda tensors: tensors[1:],
        own_values=own_checks.narrowing_casts,
    ),
    movement(
        "MaskedSelect",
        rearranging.candidates,
        draw.mask_shape,
        conditions=[rules.MASK_VALUES],
        masked=True,
        options={"truths": Selection(), "parameters": {"out": Operand()}},
    ),
    movement("Permute", rearranging.permuted, draw.permutation, in_models=models.permutations),
    movement(
        "ConfusionTranspose",
        rearranging.transposed_and_reshaped,
        draw.permutation_and_shape,
        conditions=[rules.REGROUPED],
        own_calls=own_checks.all_twos,
    ),
    movement(
        "ChannelShuffle",
        rearranging.channels_shuffled,
        draw.groups,
        range(3, 8),
        suited=shapes.with_composite_channels,
    ),
    movement("Flatten", rearranging.flattened, draw.second_axis, _FROM_2, conditions=[rules.OTHER_AXIS]),
    movement("Roll", rearranging.rolled, draw.shifts, in_models=models.rolls),
    movement("Expand", rearranging.expanded, draw.larger_shape, examples=shapes.wide_expansions),
    movement(
        "Repeat",
        rearranging.repeated,
        draw.repeats,
        conditions=rules.MANY_REPEATS,
        if_stated=[rules.ZERO_REPEAT],
        examples=shapes.many_repeats,
        own_calls=own_checks.all_twos,
    ),
    movement("Tril", rearranging.lower_triangle, draw.any_diagonal, _FROM_2),
    movement("Triu", rearranging.upper_triangle, draw.any_diagonal, _FROM_2),
    movement(
        "Diag",
        rearranging.to_or_from_a_diagonal,
        draw.existing_diagonal,
        range(1, 3),
        conditions=[rules.NO_SUCH_DIAGONAL],
        suited=shapes.matrix_or_short_diagonal,
    ),
    movement(
        "DiagFlat", rearranging.on_a_diagonal, draw.offset_diagonal, _FROM_1, suited=shapes.short_diagonal
    ),
    movement(
        "FillDiagonal",
        rearranging.diagonal_filled,
        draw.wrapping,
        _FROM_2,
        conditions=rules.FILLED_DIAGONALS,
        suited=shapes.matrix_or_cube,
        examples=shapes.tall_matrices,
        own_values=own_checks.wide_fills,
        own_calls=own_checks.overflowing_fills,
    ),
    *pad.RECORDS,
    movement(
        "Im2col",
        borders.windows_as_columns,
        draw.window,
        range(3, 5),
        examples=shapes.usual_windows,
        in_models=models.windows,
    ),
]
