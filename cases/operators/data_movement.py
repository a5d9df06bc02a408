"""The records of the family data-movement. Each names the source of its elements, and a draw of arguments."""

from __future__ import annotations

from cases.declaring.operator import Operator
from cases.families.movement.assign_mask import Assignment, Copying, MaskedSelection
from cases.families.movement.concatenation import Joining
from cases.families.movement.family import Movement
from cases.families.movement.filling import Filling
from cases.inputs import arrangements as draw
from cases.inputs import model_shapes as models
from cases.inputs import movement_shapes as shapes
from cases.rules import movement_conditions as rules
from oracles.indexing import borders, joining, rearranging, slicing

_FROM_1, _FROM_2 = range(1, 9), range(2, 9)
RECORDS: list[Operator] = [
    Joining(
        "Cat",
        joining.concatenated,
        draw.items_along_dim,
        all_ranks=_FROM_1,
        conditions=(rules.FLAT_EMPTY,),
        if_stated=(rules.LONG_LIST,),
        examples=shapes.lists_to_concatenate,
        in_models=models.concatenations,
    ),
    Joining(
        "Stack",
        joining.stacked,
        draw.equal_items,
        all_ranks=range(1, 8),
        examples=shapes.lists_to_stack,
        in_models=models.stacks,
    ),
    Joining(
        "ChunkCat",
        joining.chunks_joined,
        draw.items_in_chunks,
        conditions=(rules.NARROWER_OUT,),
        examples=shapes.lists_to_chunk,
    ),
    Movement(
        "SplitTensor",
        slicing.split_evenly,
        draw.piece_length,
        examples=shapes.even_pieces,
        in_models=models.even_splits,
    ),
    Movement(
        "SplitWithSize",
        slicing.split_into,
        draw.piece_sizes,
        all_ranks=_FROM_1,
        if_stated=(rules.MANY_WIDE_OUTPUTS,),
        examples=shapes.uneven_pieces,
        in_models=models.uneven_splits,
    ),
    Movement("Slice", slicing.sliced, draw.one_slice, all_ranks=_FROM_1, in_models=models.slices_of_one_axis),
    Movement("SliceV2", slicing.sliced_on_axes, draw.slices, all_ranks=_FROM_1, in_models=models.slices),
    Movement("StridedSlice", slicing.sliced_with_masks, draw.masked_slices, in_models=models.masked_slices),
    Assignment(
        "StridedSliceAssignV2", slicing.slice_assigned, draw.assigned_slice, all_ranks=_FROM_1, optional=(5,)
    ),
    Copying("Copy", rearranging.copied, draw.smaller_shape, conditions=(rules.COMPLEX_VIEW,)),
    MaskedSelection("MaskedSelect", rearranging.candidates, draw.mask_shape, conditions=(rules.MASK_VALUES,)),
    Movement("Permute", rearranging.permuted, draw.permutation, in_models=models.permutations),
    Movement(
        "ConfusionTranspose",
        rearranging.transposed_and_reshaped,
        draw.permutation_and_shape,
        conditions=(rules.REGROUPED,),
    ),
    Movement(
        "ChannelShuffle",
        rearranging.channels_shuffled,
        draw.groups,
        all_ranks=range(3, 8),
        suited=shapes.with_composite_channels,
    ),
    Movement(
        "Flatten", rearranging.flattened, draw.second_axis, all_ranks=_FROM_2, conditions=(rules.OTHER_AXIS,)
    ),
    Movement("Roll", rearranging.rolled, draw.shifts, in_models=models.rolls),
    Movement("Expand", rearranging.expanded, draw.larger_shape, examples=shapes.wide_expansions),
    Movement(
        "Repeat",
        rearranging.repeated,
        draw.repeats,
        conditions=rules.MANY_REPEATS,
        if_stated=(rules.ZERO_REPEAT,),
        examples=shapes.many_repeats,
    ),
    Movement("Tril", rearranging.lower_triangle, draw.any_diagonal, all_ranks=_FROM_2),
    Movement("Triu", rearranging.upper_triangle, draw.any_diagonal, all_ranks=_FROM_2),
    Movement(
        "Diag",
        rearranging.to_or_from_a_diagonal,
        draw.existing_diagonal,
        all_ranks=range(1, 3),
        conditions=(rules.NO_SUCH_DIAGONAL,),
        suited=shapes.matrix_or_short_diagonal,
    ),
    Movement(
        "DiagFlat",
        rearranging.on_a_diagonal,
        draw.offset_diagonal,
        all_ranks=_FROM_1,
        suited=shapes.short_diagonal,
    ),
    Filling(
        "FillDiagonal",
        rearranging.diagonal_filled,
        draw.wrapping,
        all_ranks=_FROM_2,
        conditions=rules.FILLED_DIAGONALS,
        suited=shapes.matrix_or_cube,
        examples=shapes.tall_matrices,
    ),
    Filling(
        "ConstantPadNd",
        borders.padded_with_constant,
        draw.constant_pads,
        conditions=rules.CROPS,
        examples=shapes.wide_constant_pads,
    ),
    *(
        Movement(
            f"ReflectionPad{axes}d",
            borders.reflected(axes),
            draw.short_pads(axes),
            all_ranks=range(axes + 1, axes + 3),
            conditions=(*rules.empty_images(axes), rules.TIME_OUT),
            suited=shapes.without_time_out,
            examples=shapes.border_pads(axes),
        )
        for axes in (1, 2, 3)
    ),
    *(
        Movement(
            f"ReplicationPad{axes}d",
            borders.replicated(axes),
            draw.short_pads(axes),
            all_ranks=range(axes + 1, axes + 3),
            conditions=(*rules.empty_images(axes), rules.LONG_PAD),
            examples=shapes.border_pads(axes),
        )
        for axes in (1, 2, 3)
    ),
    Movement(
        "Im2col",
        borders.windows_as_columns,
        draw.window,
        all_ranks=range(3, 5),
        examples=shapes.usual_windows,
        in_models=models.windows,
    ),
]
