"""The positions that the operators which move data read, against plain loops and Python's own slices."""

import itertools
import math

import numpy as np
import pytest

from oracles.indexing import borders, joining, rearranging, slicing
from oracles.indexing.moves import FILL, Flaw


def moved(source, *arguments):
    """Each output as nested lists, for inputs whose elements are their own positions."""
    return [move.positions().tolist() for move in source(*arguments)]


def table(shape, element, at=()):
    if len(at) == len(shape):
        return element(*at)
    return [table(shape, element, (*at, k)) for k in range(shape[len(at)])]


def counting(shape, start=0):
    numbers = itertools.count(start)
    return table(shape, lambda *at: next(numbers))


def test_a_slice_is_pythons():
    bounds = (*range(-6, 7), 2**63 - 1, -(2**63))
    for size, start, end, step in itertools.product(range(5), bounds, bounds, (1, 2, 2**40, 2**63 - 1)):
        assert moved(slicing.sliced, (size,), 0, start, end, step) == [[*range(size)][start:end:step]]


def test_slices_and_splits():
    x = counting((4, 6))
    assert moved(slicing.sliced, (4, 6), -1, -5, 99, 2) == [[row[-5:99:2] for row in x]]
    assert moved(slicing.sliced_on_axes, (4, 6), (1, 0), (5, -1), (1, -2), (3, 2)) == [
        [row[1:5:3] for row in x[0:-1:2]]
    ]
    assert moved(slicing.split_evenly, (4, 6), 3, 0) == [x[:3], x[3:]]
    assert moved(slicing.split_into, (4, 6), (1, 0, 5), 1) == [
        [row[part] for row in x] for part in (slice(1), slice(0), slice(1, 6))
    ]


@pytest.mark.parametrize(
    ("masks", "expected"),
    [
        ((0, 0, 0, 0, 0), lambda x: [[row[:] for row in plane[2:0:-1]] for plane in x[1:2]]),
        ((1, 2, 0, 0, 0), lambda x: [plane[2::-1] for plane in x[:2]]),
        ((0, 0, 1, 0, 0), lambda x: [[row[2:0:-1] for row in plane] for plane in x]),
        ((0, 0, 0, 1, 0), lambda x: [x[2:0:-1]]),
        ((0, 0, 0, 0, 1), lambda x: x[1][2:0:-1]),
    ],
)
def test_each_mask_of_a_strided_slice(masks, expected):
    result = moved(slicing.sliced_with_masks, (3, 3, 4), (1, 2), (2, 0), (1, -1), *masks)
    assert result == [expected(counting((3, 3, 4)))]


def test_an_assignment_leaves_the_rest():
    x, value = counting((5, 4)), counting((2, 2), 20)
    for row, new in zip(x[1::2], value, strict=True):
        row[1:-1] = new
    assert moved(slicing.slice_assigned, (5, 4), (2, 2), (1, 1), (-1, 9), (1, 2), (1, 0)) == [x]


def test_joining():
    a, b = counting((2, 3)), counting((2, 1), 6)
    assert moved(joining.concatenated, [(2, 3), (0,), (2, 0), (2, 1)], -1) == [
        [p + q for p, q in zip(a, b, strict=True)]
    ]
    assert moved(joining.stacked, [(3,), (3,)], 1) == [[[k, 3 + k] for k in range(3)]]
    assert moved(joining.chunks_joined, [(3, 2), (1,)], 0, 2) == [[[0, 1, 2, 3, 6], [4, 5, FILL, FILL, FILL]]]


def test_transposes():
    x = counting((2, 3, 4))
    turned = table((4, 2, 3), lambda k, i, j: x[i][j][k])
    assert moved(rearranging.permuted, (2, 3, 4), (-1, 0, 1)) == [turned]
    assert moved(rearranging.transposed_and_reshaped, (6, 4), (2, 0, 1), (2, 3, 4), False) == [turned]
    merged = [[*first, *second] for first, second in turned]
    assert moved(rearranging.transposed_and_reshaped, (2, 3, 4), (2, 0, 1), (4, 6), True) == [merged]
    assert moved(rearranging.flattened, (2, 3, 4), -1) == [counting((6, 4))]
    assert moved(rearranging.channels_shuffled, (1, 6, 1), 2) == [[[[0], [3], [1], [4], [2], [5]]]]


def test_rolls_and_repeats():
    x = counting((2, 5))
    assert moved(rearranging.rolled, (2, 5), (-7, 1, 5 * 2**60), (1, 0, -1)) == [
        [row[2:] + row[:2] for row in x[::-1]]
    ]
    assert moved(rearranging.rolled, (2, 2), (1,), ()) == [[[3, 0], [1, 2]]]
    assert moved(rearranging.repeated, (2, 5), (1, 2, 3)) == [[[row * 3 for row in x] * 2]]
    assert moved(rearranging.expanded, (2, 1), (2, 2, 3)) == [[[[0] * 3, [1] * 3]] * 2]
    assert moved(rearranging.candidates, (2, 1), (3,)) == [[0, 0, 0, 1, 1, 1]]


@pytest.mark.parametrize("k", range(-4, 5))
def test_triangles_and_diagonals(k):
    x = counting((3, 4))
    assert moved(rearranging.lower_triangle, (3, 4), k) == [
        table((3, 4), lambda i, j: x[i][j] if i + k >= j else FILL)
    ]
    assert moved(rearranging.upper_triangle, (3, 4), k) == [
        table((3, 4), lambda i, j: x[i][j] if i + k <= j else FILL)
    ]
    assert moved(rearranging.to_or_from_a_diagonal, (3, 4), k) == [
        [x[i][i + k] for i in range(3) if 0 <= i + k < 4]
    ]
    square = table((4 + abs(k),) * 2, lambda i, j: FILL)
    for n in range(4):
        square[n + max(-k, 0)][n + max(k, 0)] = n
    assert moved(rearranging.on_a_diagonal, (2, 2), k) == [square]


@pytest.mark.parametrize(
    ("shape", "wrap"), [((7, 2), False), ((7, 2), True), ((2, 5), True), ((3, 3, 3), True)]
)
def test_a_filled_diagonal_is_a_constant_step_through_memory(shape, wrap):
    step = sum(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    filled = range(0, math.prod(shape) if wrap else step * min(shape), step)
    (result,) = moved(rearranging.diagonal_filled, shape, None, wrap)
    assert np.ravel(result).tolist() == [FILL if k in filled else k for k in range(math.prod(shape))]


@pytest.mark.parametrize("before", range(-5, 5))
@pytest.mark.parametrize("after", [-4, -3, -1, 0, 3])
def test_a_constant_pad_crops_and_fills(before, after):
    row = [k if 0 <= k < 3 else FILL for k in range(-before, 3 + after)]
    padded = borders.filled_around(np.arange(6).reshape(2, 3), (before, after, 1, -1))
    assert padded.tolist() == [[FILL] * len(row), row]


def test_a_pad_of_an_empty_batch_needs_no_array():
    assert borders.padded(np.empty((0, 3)), (2**40, 0), np.mod).shape == (0, 2**40 + 3)


def test_windows():
    x, rows = counting((2, 4, 5)), []
    for channel, down, across in itertools.product(range(2), (0, 2), (0, 1, 2)):
        places = itertools.product(range(down - 1, down + 3), range(across - 2, across + 5, 2))
        rows.append([x[channel][i][j] if 0 <= i < 4 and 0 <= j < 5 else FILL for i, j in places])
    assert moved(borders.windows_as_columns, (2, 4, 5), (2, 3), (2, 1), (1, 2), (1, 2)) == [rows]


def test_a_shape_needs_no_array_and_a_flaw_has_its_id():
    assert rearranging.repeated((2**20,), (2**40, 2**40))[0].shape == (2**40, 2**60)
    with pytest.raises(Flaw, match="sign"):
        rearranging.repeated((3,), (-1,))
