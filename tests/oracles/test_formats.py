"""Rounding and ULP sizes, against MPFR and against the ways in which testers get them wrong."""

import math

import gmpy2
import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mpfr import mpfr_format

from oracles.elementwise.transcendental import EXP2, EXPM1, LOG1P
from oracles.formats import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, FORMATS, exactly


@st.composite
def near_the_range(draw, fmt, bits):
    """A mantissa and a power of two. Short mantissas make ties."""
    length = draw(st.sampled_from([fmt.precision + 1, fmt.precision + 2, bits]))
    mantissa = draw(st.integers(2 ** (length - 1), 2**length - 1)) * draw(st.sampled_from([1, -1]))
    subnormal = st.integers(fmt.emin - fmt.precision - 2, fmt.emin + 1)
    binade = draw(subnormal | st.integers(fmt.emin, fmt.emax + 1) | st.just(fmt.emax))
    return mantissa, binade - length + 1


@pytest.mark.parametrize("fmt", FORMATS.values(), ids=FORMATS)
@given(data=st.data())
def test_rounding_agrees_with_mpfr(fmt, data):
    mantissa, power = data.draw(near_the_range(fmt, 120))
    with mpfr_format(fmt):
        expected = float(gmpy2.mpfr(gmpy2.mpq(mantissa) * gmpy2.mpq(2) ** power))
    with mpmath.workprec(200):
        assert repr(fmt.round(mpmath.ldexp(mantissa, power))) == repr(expected)


@pytest.mark.parametrize("fmt", [FLOAT16, BFLOAT16, FLOAT32], ids=lambda fmt: fmt.name)
@given(data=st.data())
def test_arrays_round_and_measure_as_single_values_do(fmt, data):
    value = math.ldexp(*data.draw(near_the_range(fmt, 53)))
    for wide in (np.float64, np.longdouble):
        assert repr(float(fmt.rounded(np.array([value], wide))[0])) == repr(fmt.round(exactly(value)))
        assert fmt.ulps(np.array([value], wide))[0] == float(fmt.ulp(value))


def test_bfloat16_is_not_rounded_through_float32():
    value = 1 + 2**-8 + 2**-30
    assert BFLOAT16.round(exactly(value)) == BFLOAT16.rounded(np.array([value]))[0] == 1.0078125


@pytest.mark.parametrize(
    ("function", "bits"), [(EXPM1, 0x11A8), (LOG1P, 0x1E03), (LOG1P, 0x9DFD), (EXP2, 0x11C5)]
)
def test_float16_is_not_rounded_through_float32(function, bits):
    true = function.exact(np.uint16(bits).view(np.float16))
    twice = FLOAT16.round(exactly(FLOAT32.round(true)))
    assert abs(FLOAT16.error(FLOAT16.round(true), true)) < 0.5 < abs(FLOAT16.error(twice, true))


def test_a_float64_subnormal_is_rounded_once():
    with mpmath.workprec(200):
        just_over_a_tie = mpmath.ldexp(2.5, -1074) + mpmath.ldexp(1, -1150)
    assert FLOAT64.round(just_over_a_tie) == 3 * FLOAT64.smallest


def test_overflow_starts_at_the_midpoint():
    assert [FLOAT16.round(exactly(value)) for value in (65519.99, 65520, -65520)] == [
        65504,
        math.inf,
        -math.inf,
    ]
    last, first = np.array([0x42B17217, 0x42B17218], np.uint32).view(np.float32)
    assert math.isfinite(FLOAT32.round(EXPM1.exact(last)))
    assert FLOAT32.round(EXPM1.exact(first)) == math.inf


def test_a_huge_or_tiny_exponent_needs_no_exact_fraction():
    assert FLOAT64.round(EXPM1.exact(1e308)) == math.inf
    assert FLOAT64.round(EXP2.exact(-1e308)) == 0


def test_an_ulp_is_finite_at_the_largest_value_and_positive_below_zero():
    values = np.array([FLOAT32.largest, -FLOAT32.largest, -1.5, 0])
    assert FLOAT32.ulps(values).tolist() == [2.0**104, 2.0**104, 2.0**-23, 2.0**-149]


def test_at_a_power_of_two_the_smaller_gap_counts():
    assert FLOAT32.error(2 - 2 * 2.0**-23, mpmath.mpf(2)) == -2
    assert FLOAT32.error(2 + 2.0**-22, mpmath.mpf(2)) == 2


def test_a_complex_error_is_normwise():
    assert FLOAT32.error(complex(3, 4 + 2.0**-20), mpmath.mpc(3, 4)) == 2


def test_numpy_scalars_convert_without_rounding():
    assert exactly(np.int64(2**63 - 1)) == 2**63 - 1
    assert exactly(np.float32(0.1)) == 13421773 / 2**27
    assert repr(exactly(np.float16(-0.0))) == "-0.0"
