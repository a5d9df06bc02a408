"""The references of two operands, against Python's integers and fractions and against MPFR."""

import itertools
import math
import operator
from fractions import Fraction

import gmpy2
import numpy as np
import pytest

from cases.inputs import operands, pairs
from cases.inputs.randomness import Stream
from oracles.elementwise import bivariate, division, integers
from oracles.formats import FLOAT32, FLOAT64


def truncated(x, y):
    return math.trunc(Fraction(x) / Fraction(y))


def floored(x, y):
    return math.floor(Fraction(x) / Fraction(y))


DIVISIONS = [
    (division.FLOORED.exact, floored),
    (division.TRUNCATED.exact, truncated),
    (division.REMAINDER.exact, lambda x, y: Fraction(x) - floored(x, y) * Fraction(y)),
    (division.FMOD.exact, lambda x, y: Fraction(x) - truncated(x, y) * Fraction(y)),
]
ON_INTEGERS = [
    *DIVISIONS,
    (integers.AND, operator.and_),
    (integers.OR, operator.or_),
    (integers.XOR, operator.xor),
    (integers.LEFT_SHIFT, operator.lshift),
    (integers.RIGHT_SHIFT, operator.rshift),
    (integers.GCD, math.gcd),
    (bivariate.POWER, lambda x, y: pow(x, y, 2**64)),
    (bivariate.MAXIMUM, max),
    (bivariate.MINIMUM, min),
]


def name_of(value):
    return getattr(value, "name", "")


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int64", "uint64"])
@pytest.mark.parametrize(("function", "python"), ON_INTEGERS, ids=name_of)
def test_integer_results_are_pythons_modulo_the_width(function, python, dtype):
    x, y = operands.crossed(operands.edges(dtype), operands.edges(dtype))
    if function.defined:
        x, y = x[function.defined(x, y)], y[function.defined(x, y)]
    modulus = 256**x.itemsize
    expected = [int(python(a, b)) % modulus for a, b in zip(x.tolist(), y.tolist(), strict=True)]
    assert len(expected) > 20
    assert [each % modulus for each in function.on_integers(x, y).tolist()] == expected


def test_a_saturated_power_stops_at_the_ends_of_the_dtype():
    x, y = np.array([2, -2, -2, -3, 5], np.int8), np.array([7, 7, 8, 5, 3], np.int8)
    assert integers.saturated_power(x, y).tolist() == [127, -128, 127, -128, 125]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("function", "python"), DIVISIONS, ids=name_of)
def test_float_quotients_and_remainders_are_those_of_fractions(function, python, dtype):
    x, y = (each[:400].astype(np.float64) for each in next(pairs.quotients([dtype] * 2, Stream("test"))))
    x, y = x[abs(x / y) < 2**53], y[abs(x / y) < 2**53]
    expected = [float(python(a, b)) for a, b in zip(x.tolist(), y.tolist(), strict=True)]
    assert function.screen(x, y).tolist() == expected


def test_the_fused_formula_of_a_remainder_rounds_once():
    x, y = (each[:400] for each in next(pairs.quotients(["float64"] * 2, Stream("test"))))
    expected = [float(Fraction(a) - math.floor(a / b) * Fraction(b)) for a, b in zip(x, y, strict=True)]
    assert division.REMAINDER.by_formula[FLOAT64][1].screen(x, y).tolist() == expected


def test_one_of_the_legal_floors_is_numpys():
    x, y = next(pairs.quotients(["float32"] * 2, Stream("test")))
    from_rest = division.FLOORED.by_formula[FLOAT32][1]
    assert from_rest.screen(x.astype(np.float64), y.astype(np.float64)).tolist() == (x // y).tolist()


IN_MPFR = [
    (division.QUOTIENT, operator.truediv, pairs.quotients),
    (bivariate.POWER, operator.pow, pairs.powers),
    (bivariate.ATAN2, gmpy2.atan2, pairs.angles),
    (bivariate.X_TIMES_LOG, lambda x, y: x * gmpy2.log(y), pairs.logarithms),
    (bivariate.XLOG1PY, lambda x, y: x * gmpy2.log1p(y) if x else x, pairs.logarithms),
    (bivariate.LOG_ADD_EXP, lambda x, y: gmpy2.log(gmpy2.exp(x) + gmpy2.exp(y)), pairs.exponentials),
    (bivariate.LOG_ADD_EXP2, lambda x, y: gmpy2.log2(gmpy2.exp2(x) + gmpy2.exp2(y)), pairs.exponentials),
]


@pytest.mark.parametrize(("function", "mpfr", "hard"), IN_MPFR, ids=name_of)
def test_functions_agree_with_mpfr(function, mpfr, hard):
    for columns in hard(["float32"] * 2, Stream("test")):
        x, y = (each[:: len(each) // 60].astype(np.float64) for each in columns)
        function.audit(x, y)
        with gmpy2.context(precision=400):
            expected = [float(mpfr(gmpy2.mpfr(a), gmpy2.mpfr(b))) for a, b in zip(x, y, strict=True)]
        exact = [FLOAT64.round(function.exact(a, b)) for a, b in zip(x, y, strict=True)]
        np.testing.assert_allclose(exact, expected, rtol=2**-50, atol=0)


@pytest.mark.parametrize(
    ("function", "mpfr"), [(bivariate.POWER, operator.pow), (bivariate.ATAN2, gmpy2.atan2)]
)
def test_special_cases_agree_with_mpfr(function, mpfr):
    specials = [0.0, -0.0, 1.0, -1.0, 0.5, -3.0, 2.0, -(2.0**63), math.inf, -math.inf, math.nan]
    for x, y in itertools.product(specials, repeat=2):
        expected = float(mpfr(gmpy2.mpfr(x), gmpy2.mpfr(y)))
        assert repr(FLOAT64.round(function.exact(x, y))) == repr(expected), (x, y)


def test_polar_agrees_with_mpfr():
    size, angle = (
        each[:50].astype(np.float64) for each in next(pairs.quarter_turns(["float32"] * 2, Stream("test")))
    )
    expected = [
        complex(r * gmpy2.cos(t), r * gmpy2.sin(t))
        for r, t in zip(size.tolist(), angle.tolist(), strict=True)
    ]
    np.testing.assert_allclose(bivariate.POLAR.on_complex(size, angle), expected, rtol=2**-48)
