"""The references of one operand against MPFR and Python's exact arithmetic."""

import math
from fractions import Fraction

import gmpy2
import mpmath
import numpy as np
import pytest

from oracles.elementwise import transcendental, unary_exact
from oracles.formats import FLOAT32, FLOAT64, exactly
from oracles.functions import SCREEN_ERROR

NAMES = "exp log log2 log10 sqrt sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc digamma"
MPFR = {
    **{name.upper(): getattr(gmpy2, name) for name in NAMES.split()},
    "RSQRT": lambda x: 1 / gmpy2.sqrt(x),
    "RECIPROCAL": lambda x: 1 / x,
    "LGAMMA": lambda x: gmpy2.lgamma(x)[0],
    "SINC": lambda x: gmpy2.sin(gmpy2.const_pi() * gmpy2.fmod(x, 2)) / (gmpy2.const_pi() * x),
}
SIZES = [0, 5e-324, 1e-8, 0.3, 0.5, 1 - 2**-53, 1, 1 + 2**-52, 2, 2.5, 7.7, 9.99, 10.4, 26.1, 709.9, 9999.5]
POINTS = [sign * size for size in [*SIZES, math.inf, math.nan] for sign in (1.0, -1.0)]


@pytest.mark.parametrize("name", MPFR)
def test_the_truth_is_that_of_mpfr(name):
    for x in POINTS:
        if name == "SINC" and x.is_integer():
            continue  # this formula has no exact zeros
        with gmpy2.context(precision=300):
            ours, theirs = getattr(transcendental, name).exact(x), MPFR[name](gmpy2.mpfr(x))
        if isinstance(ours, float):
            assert repr(ours) == repr(float(theirs)), x
        else:
            with mpmath.workprec(300):
                mantissa, exponent = map(int, theirs.as_mantissa_exp())
                assert abs(ours - mpmath.ldexp(mantissa, exponent)) <= abs(ours) * 2.0**-140, x


@pytest.mark.parametrize("wide", [np.float64, np.longdouble])
@pytest.mark.parametrize("name", MPFR)
def test_the_screen_agrees_with_the_truth(name, wide):
    getattr(transcendental, name).audit(np.array([*POINTS, 1.7e308, -1.7e308], wide))


@pytest.mark.parametrize("wide", [np.float64, np.longdouble])
@pytest.mark.parametrize(
    ("name", "low", "high"),
    [("ERF", -6, 6), ("ERFC", -3, 26), ("SINC", -9, 9), ("LGAMMA", 0, 25), ("DIGAMMA", 2, 25)],
)
def test_the_written_screens_need_no_slack(name, low, high, wide):
    function = getattr(transcendental, name)
    x = np.random.default_rng(1).uniform(low, high, 120).astype(wide)
    with mpmath.workprec(200):
        errors = [
            abs(exactly(y) / function.exact(each) - 1) for each, y in zip(x, function.screen(x), strict=True)
        ]
    assert max(errors) < SCREEN_ERROR * float(np.finfo(wide).eps)


@pytest.mark.parametrize(
    ("function", "z", "expected"),
    [
        (transcendental.SQRT, complex(-4, -0.0), -2j),
        (transcendental.RSQRT, complex(-4, 0.0), -0.5j),
        (transcendental.LOG, complex(-1, -0.0), -math.pi * 1j),
        (transcendental.ACOSH, complex(0, -0.0), -math.pi / 2 * 1j),
        (transcendental.ASINH, complex(-0.0, 2), complex(-math.acosh(2), math.pi / 2)),
        (transcendental.ATANH, complex(2, -0.0), complex(math.atanh(0.5), -math.pi / 2)),
        (unary_exact.ARGUMENT, complex(-1, -0.0), -math.pi),
        (unary_exact.DIRECTION, complex(3e300, -4e300), 0.6 - 0.8j),
    ],
)
def test_complex_forms_take_the_branch_cuts_of_c99(function, z, expected):
    assert complex(function.on_complex(np.array([z], np.clongdouble))[0]) == pytest.approx(expected)


def test_rounding_is_that_of_python():
    x = [0.5, 1.5, -2.5, 0.49999999999999994, -7.25, 2.0**52 - 0.5]
    for name, rounded in {
        "CEIL": math.ceil,
        "FLOOR": math.floor,
        "TRUNC": math.trunc,
        "ROUND": round,
    }.items():
        assert getattr(unary_exact, name).screen(np.array(x)).tolist() == list(map(rounded, x))


@pytest.mark.parametrize("working", [FLOAT32, FLOAT64])
@pytest.mark.parametrize("decimals", [-2, 1, 3])
def test_round_decimals_is_that_of_fractions(decimals, working):
    function = unary_exact.round_decimals(decimals, working)
    x = np.array([0.25, 0.0625, 2.675, -0.35, 150, -250, 1234.5678], working.name).astype(np.longdouble)
    expected = [float(round(Fraction(float(each)), decimals)) for each in x]
    assert function.screen(x).astype(float).tolist() == pytest.approx(expected, rel=1e-15)
    assert [float(function.exact(each)) for each in x] == expected


def test_round_decimals_of_integers_is_exact_or_undefined():
    function, x = unary_exact.round_decimals(-1, FLOAT32), np.array([25, -35, 2**62 + 2, 2**63 - 1])
    assert function.on_integers(x)[:3].tolist() == [20, -40, 2**62 + 6]
    assert function.defined(x).tolist() == [True, True, True, False]
