"""The oracles of reductions and scans, against fractions, MPFR and plain loops."""

import itertools
import math
import operator
from fractions import Fraction

import gmpy2
import numpy as np
import pytest

from cases.families.reduction.extremes import Extremes
from cases.families.reduction.sums import integer_mean, total
from cases.inputs.randomness import Stream
from cases.operators.scan import cumprod, cumsum
from oracles.bounds import Arithmetic, Value, logsumexp, scaled_sum
from oracles.formats import FLOAT32, FLOAT64

WIDTHS = pytest.mark.parametrize(("dtype", "fmt"), [(np.float32, FLOAT32), (np.float64, FLOAT64)])


def exact(value):
    return Fraction(*np.longdouble(value).as_integer_ratio())


def random_rows(dtype, length, offset=0.0):
    return (Stream("rows", length).uniform(6 * length, -1, 1) + offset).astype(dtype).reshape(6, length)


def bounded(rows, fmt=FLOAT32):
    return Value.of(rows, Arithmetic.of(fmt))


def assert_encloses(enclosure, index, true, *computed):
    """The centre is far nearer to the true value than the radius, and each computed value lies inside."""
    centre, radius = exact(enclosure.centre[index]), exact(enclosure.radii[index])
    assert abs(centre - true) <= radius / 100
    assert all(abs(exact(each) - centre) <= radius for each in computed)


@WIDTHS
@pytest.mark.parametrize("length", [1, 2, 7, 200])
def test_sums_and_means_hold_in_every_order(dtype, fmt, length):
    rows = random_rows(dtype, length, 0.3)
    summed, mean = bounded(rows, fmt).sum(1), scaled_sum(bounded(rows, fmt), 1)
    for index, row in enumerate(rows):
        true = sum(map(exact, row))
        orders = [row.sum(), *(each.cumsum()[-1] for each in (row, row[::-1], np.sort(row)))]
        assert_encloses(summed, index, true, *orders)
        scaled_first = (row * dtype(1 / length)).cumsum()[-1]
        assert_encloses(mean, index, true / length, scaled_first, *(each / dtype(length) for each in orders))


def test_the_bound_is_zero_only_where_no_order_rounds():
    rows = np.array([[2**23, 2**23 - 2, 1], [2**24, 1, -(2**24)], [0.75, -0.5, 2**-20], [1e30, 1e-40, -1e30]])
    assert (bounded(rows).sum(1).settled().radius == 0).tolist() == [True, False, True, False]


def test_an_overflow_that_the_order_decides_is_undefined():
    big = FLOAT32.largest
    rows = np.array([[big, big, -big], [big, big, 1], [big, -big, math.nan]])
    assert np.isinf(bounded(rows).sum(1).radius).tolist() == [True, False, False]
    factors = np.array([[1e30, 1e30, 1e-30], [1e30, 1e30, 2], [1e30, 1e30, 0]])
    assert np.isinf(bounded(factors).cumprod(1).radius)[:, 2].tolist() == [True, False, True]


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int64])
def test_integers_wrap_as_python_says(dtype):
    rows, bits = Stream("whole").bits(45).astype(dtype).reshape(5, 9) | dtype(1), np.iinfo(dtype).bits
    floors, rests = integer_mean(rows, (1,))
    for index, row in enumerate(rows.tolist()):
        assert (int(total(rows, (1,), rows.dtype)[index]) - sum(row)) % 2**bits == 0
        assert (floors[index], rests[index]) == divmod(sum(row), 9)
        for record, python in ((cumsum, operator.add), (cumprod, operator.mul)):
            results = record.truths.formula(rows, 1, rows.dtype)
            pairs = zip(results[index].tolist(), itertools.accumulate(row, python), strict=True)
            assert all((ours - true) % 2**bits == 0 for ours, true in pairs)


@WIDTHS
def test_each_prefix_of_a_scan_is_enclosed(dtype, fmt):
    rows = random_rows(dtype, 24, 1.1)
    for scan, python, ufunc in (
        (np.cumsum, operator.add, np.add),
        (np.cumprod, operator.mul, np.multiply),
    ):
        enclosure = scan(bounded(rows, fmt), 1)
        for index, row in enumerate(rows):
            for place, true in enumerate(itertools.accumulate(map(exact, row), python)):
                orders = (ufunc.accumulate(each)[-1] for each in (row[: place + 1], row[place::-1]))
                assert_encloses(enclosure, (index, place), true, *orders)


@pytest.mark.parametrize("offset", [0, 5, 20000])
@pytest.mark.parametrize("length", [2, 9, 100])
def test_a_variance_holds_for_two_passes_and_for_welford(offset, length):
    rows = random_rows(np.float32, length, offset)
    means, variances = bounded(rows).mean(1), bounded(rows).var(1, ddof=1)
    for index, row in enumerate(rows):
        true_mean = sum(map(exact, row)) / length
        true = sum((exact(each) - true_mean) ** 2 for each in row) / (length - 1)
        mean = squares = np.float32(0)
        for count, term in enumerate(row, 1):
            step = term - mean
            mean += step / np.float32(count)
            squares += step * (term - mean)
        assert_encloses(means, index, true_mean, mean, row.mean())
        assert_encloses(variances, index, true, squares / (length - 1), row.var(ddof=1))
        assert_encloses(np.sqrt(variances), index, exact(math.sqrt(true)), row.std(ddof=1))


@pytest.mark.parametrize("offset", [1, 100, 30000, -800])
def test_logarithms_agree_with_mpfr(offset):
    rows = random_rows(np.float32, 40, offset)
    of_exps = logsumexp(bounded(rows), 1)
    of_sums = np.log(bounded(np.abs(rows)).sum(1))
    with gmpy2.context(precision=200):
        for index, row in enumerate(rows):
            true = gmpy2.log(gmpy2.fsum(map(gmpy2.exp, row.tolist())))
            assert_encloses(of_exps, index, exact(float(true)), np.logaddexp.reduce(row))
            true = gmpy2.log(gmpy2.fsum(np.abs(row).tolist()))
            assert_encloses(of_sums, index, exact(float(true)), np.log(np.abs(row).sum()))


@pytest.mark.parametrize("largest", [True, False])
def test_extremes_agree_with_a_loop(largest):
    rows = np.array(list(itertools.product([1.0, 2.0, math.nan], repeat=4)))
    name = "max" if largest else "min"
    running, places = Extremes(f"{name} arg{name}", running=True).formula(rows, 1)
    latest, first = places.preferred, Extremes(f"arg{name}").formula(rows, 1).preferred
    for index, row in enumerate(rows.tolist()):
        merits = [math.inf if each != each else each if largest else -each for each in row]
        assert first[index, 0] == merits.index(max(merits))
        for end in range(4):
            place = max(range(end + 1), key=lambda k: (merits[k], k))
            assert (latest[index, end], str(running[index, end])) == (place, str(row[place]))
