"""The positions that the operators which move data read, against plain loops and Python's own slices."""

import itertools
import math

import numpy as np
import pytest
from support import operator_for, registry

from cases.abi.call import Scalar
from oracles.indexing import borders
from oracles.indexing.moves import FILL


def operator_named(name):
    return operator_for(registry().catalogue.apis_of([name])[0])


def moved(name, *arguments):
    """Each output as nested lists. A shape stands for a tensor whose elements are their own positions."""
    operator, numbers = operator_named(name), itertools.count()

    def tensor(shape):
        return np.array([next(numbers) + 1 for _ in range(math.prod(shape))], np.float32).reshape(shape)

    def operand(name, given):
        kind = operator.signature.kinds[name]
        if kind == "list":
            return tuple(map(tensor, given))
        return tensor(given) if kind in ("in", "inout") else given

    operands = tuple(map(operand, operator.signature.operands, arguments))
    truths = operator.truths.truth(operator.build(("float32",) * len(operator.signature.typed), operands))
    return [(each.readings[0].view(np.float32) + FILL).tolist() for each in truths]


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
        assert moved("slice", (size,), 0, start, end, step) == [[*range(size)][start:end:step]]


def test_slices_and_splits():
    x = counting((4, 6))
    assert moved("slice", (4, 6), -1, -5, 99, 2) == [[row[-5:99:2] for row in x]]
    assert moved("slice_v2", (4, 6), (1, 0), (5, -1), (1, -2), (3, 2)) == [[row[1:5:3] for row in x[0:-1:2]]]
    assert moved("split_tensor", (4, 6), 3, 0) == [x[:3], x[3:]]
    assert moved("split_with_size", (4, 6), (1, 0, 5), 1) == [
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
    result = moved("strided_slice", (3, 3, 4), (1, 2), (2, 0), (1, -1), *masks)
    assert result == [expected(counting((3, 3, 4)))]


def test_an_assignment_leaves_the_rest():
    x, value = counting((5, 4)), counting((2, 2), 20)
    for row, new in zip(x[1::2], value, strict=True):
        row[1:-1] = new
    assert moved("strided_slice_assign_v2", (5, 4), (2, 2), (1, 1), (-1, 9), (1, 2), (1, 0)) == [x]


def test_joining():
    a, b = counting((2, 3)), counting((2, 1), 6)
    assert moved("cat", [(2, 3), (0,), (2, 0), (2, 1)], -1) == [[p + q for p, q in zip(a, b, strict=True)]]
    assert moved("stack", [(3,), (3,)], 1) == [[[k, 3 + k] for k in range(3)]]
    assert moved("chunk_cat", [(3, 2), (1,)], 0, 2) == [[[0, 1, 2, 3, 6], [4, 5, FILL, FILL, FILL]]]


def test_transposes():
    x = counting((2, 3, 4))
    turned = table((4, 2, 3), lambda k, i, j: x[i][j][k])
    assert moved("permute", (2, 3, 4), (-1, 0, 1)) == [turned]
    assert moved("confusion_transpose", (6, 4), (2, 0, 1), (2, 3, 4), False) == [turned]
    merged = [[*first, *second] for first, second in turned]
    assert moved("confusion_transpose", (2, 3, 4), (2, 0, 1), (4, 6), True) == [merged]
    assert moved("flatten", (2, 3, 4), -1) == [counting((6, 4))]
    assert moved("channel_shuffle", (1, 6, 1), 2) == [[[[0], [3], [1], [4], [2], [5]]]]


def test_rolls_and_repeats():
    x = counting((2, 5))
    assert moved("roll", (2, 5), (-7, 1, 5 * 2**60), (1, 0, -1)) == [[row[2:] + row[:2] for row in x[::-1]]]
    assert moved("roll", (2, 2), (1,), ()) == [[[3, 0], [1, 2]]]
    assert moved("repeat", (2, 5), (1, 2, 3)) == [[[row * 3 for row in x] * 2]]
    assert moved("expand", (2, 1), (2, 2, 3)) == [[[[0] * 3, [1] * 3]] * 2]


@pytest.mark.parametrize("k", range(-4, 5))
def test_triangles_and_diagonals(k):
    x = counting((3, 4))
    assert moved("tril", (3, 4), k) == [table((3, 4), lambda i, j: x[i][j] if i + k >= j else FILL)]
    assert moved("triu", (3, 4), k) == [table((3, 4), lambda i, j: x[i][j] if i + k <= j else FILL)]
    assert moved("diag", (3, 4), k) == [[x[i][i + k] for i in range(3) if 0 <= i + k < 4]]
    square = table((4 + abs(k),) * 2, lambda i, j: FILL)
    for n in range(4):
        square[n + max(-k, 0)][n + max(k, 0)] = n
    assert moved("diag_flat", (2, 2), k) == [square]


@pytest.mark.parametrize(
    ("shape", "wrap"), [((7, 2), False), ((7, 2), True), ((2, 5), True), ((3, 3, 3), True)]
)
def test_a_filled_diagonal_is_a_constant_step_through_memory(shape, wrap):
    step = sum(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    filled = range(0, math.prod(shape) if wrap else step * min(shape), step)
    (result,) = moved("fill_diagonal", shape, Scalar("float32", 0.0), wrap)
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
    assert moved("im2col", (2, 4, 5), (2, 3), (2, 1), (1, 2), (1, 2)) == [rows]


def test_a_shape_needs_no_array_and_a_flaw_has_its_id():
    shapes = operator_named("repeat").shapes
    assert shapes.out_shapes((np.zeros(2**10), (2**40, 2**50))) == [(2**40, 2**60)]
    assert shapes.flaws((np.zeros(3), (-1,))) == ["sign"]


@pytest.mark.parametrize("far", [2**63 - 1, -(2**63)])
def test_the_ends_of_int64(far):
    x, shift = counting((2, 5)), 2 * far % 5
    assert moved("roll", (2, 5), (far, far), (1, -1)) == [[row[-shift:] + row[:-shift] for row in x]]
    kept, cleared = ("tril", "triu") if far > 0 else ("triu", "tril")
    assert moved(kept, (2, 5), far) == [x]
    assert moved(cleared, (2, 5), far) == [[[FILL] * 5] * 2]
    assert moved("strided_slice", (5,), (2,), (far,), (far,), 0, 0, 0, 0, 0) == [[2]]


def test_a_huge_stride_steps_over_a_huge_padding():
    far = 2**63 - 1
    assert moved("im2col", (1, 2, 1), (2, 1), (1, 1), (far, 0), (far, 1)) == [
        [[FILL, 0, FILL], [FILL, 1, FILL]]
    ]


def test_an_empty_result_may_be_wider_than_any_array():
    operands = (np.zeros((0, 3), np.float32), (1, 0), (3, 2**63 - 1, 0), True)
    operator = operator_named("confusion_transpose")
    assert operator.expectation(operator.build(operator.plain_typing, operands)).unsafe
