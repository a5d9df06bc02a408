"""The references of the comparisons, clamps and quotient sums, against fractions and plain loops."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

from oracles.elementwise import choosing, comparing, quotient_sums
from oracles.formats import FLOAT16, FLOAT32


@pytest.mark.parametrize(("rtol", "atol"), [(1e-5, 1e-8), (0.25, 0.5), (0.01, 0.0), (3.0, 1e-3)])
@pytest.mark.parametrize(("dtype", "fmt"), [(np.float16, FLOAT16), (np.float32, FLOAT32)])
def test_closeness_brackets_both_the_fractions_and_native_arithmetic(rtol, atol, dtype, fmt):
    random = np.random.default_rng(1)
    y = random.uniform(-50, 50, 400).astype(dtype)
    shares = random.choice([1, -1, 0.5, 2, 1 + 2.0**-fmt.precision], 400)
    x = (y + shares * (atol + rtol * np.abs(y.astype(float)))).astype(dtype)
    exact = np.array(
        [
            abs(Fraction(a) - Fraction(b)) <= Fraction(atol) + Fraction(rtol) * abs(Fraction(b))
            for a, b in zip(x.tolist(), y.tolist(), strict=True)
        ]
    )
    native = np.abs(x - y) <= dtype(atol) + dtype(rtol) * np.abs(y)
    _, always, sometimes = (
        each.screen(x, y) for each in comparing.Tolerance(rtol, atol, False).functions(fmt)
    )
    for answer in (exact, native):
        assert (always <= answer).all() and (answer <= sometimes).all()
    assert always[shares == 0.5].all()
    assert not sometimes[(shares == 2) & (x != y)].any()


def test_clamping_agrees_with_python():
    values = [-math.inf, -1.5, 0.0, 2.0, math.inf, math.nan]
    triples = list(itertools.product(values, repeat=3))
    clamping, columns = choosing.clamping(True, True), np.array(triples).T
    for function, formula in (
        (clamping.by_the_page, lambda x, low, high: max(min(x, high), low)),
        (clamping.upper_wins, lambda x, low, high: min(max(x, low), high)),
    ):
        expected = [math.nan if any(map(math.isnan, each)) else formula(*each) for each in triples]
        np.testing.assert_array_equal(function.screen(*columns), expected)


def test_an_integer_quotient_sum_is_defined_only_without_a_remainder():
    rows = list(itertools.product([-5, 9], [-12, 0, 7], [-4, 0, 1, 5], [-2, 3]))
    function, columns = quotient_sums.WHOLE_QUOTIENT_SUM, np.array(rows).T
    results = zip(rows, function.defined(*columns), function.on_integers(*columns), strict=True)
    for (x, dividend, divisor, value), is_defined, result in results:
        assert is_defined == (divisor != 0 and Fraction(dividend, divisor).denominator == 1)
        assert not is_defined or int(result) == x + value * Fraction(dividend, divisor)
