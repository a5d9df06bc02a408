import math
import re
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SHARED

from cases.abi.dtypes import convert
from cases.inputs import factors
from cases.inputs.randomness import Stream
from oracles.formats import FLOAT16, FLOAT32, FLOAT64
from oracles.indexing.borders import padded
from oracles.product import bool_product, float_product, integer_product, with_units_folded

moderate = st.floats(2**-6, 2**6, width=32) | st.floats(-(2**6), -(2**-6), width=32)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "int32", "int64"])
@given(data=st.data())
def test_an_integer_product_is_pythons_wrapped(dtype, data):
    limits = np.iinfo(dtype)
    values = data.draw(st.lists(st.integers(limits.min, limits.max), max_size=8))
    wrapped = (math.prod(values) - limits.min) % 2**limits.bits + limits.min
    assert integer_product(np.array(values, dtype)) == wrapped


def test_a_bool_product_asks_only_whether_a_factor_is_zero():
    assert [bool_product(np.array(row)) for row in ([], [256, 0.25], [1, -0.0])] == [True, True, False]


@given(st.lists(moderate, min_size=1, max_size=18).flatmap(st.permutations))
def test_a_float_product_is_exact_and_its_bound_holds_in_any_order(values):
    product = float_product(np.array(values), FLOAT32)
    exact = math.prod(map(Fraction, values))
    with mpmath.workprec(600):
        assert abs(product.value * exact.denominator / exact.numerator - 1) < 2**-200
        assert (
            abs(float(math.prod(np.float32(values), start=np.float32(1))) - product.value)
            <= product.tolerance
        )
    assert product.tolerance <= abs(product.value) * len(values) * 2.0**-24


@given(st.lists(st.builds(complex, moderate, moderate | st.just(0)), min_size=1, max_size=12))
def test_a_complex_product_is_exact_and_its_bound_holds(values):
    product = float_product(np.array(values), FLOAT32)
    with mpmath.workprec(900):
        assert abs(product.value / mpmath.fprod(map(mpmath.mpc, values)) - 1) < 2**-200
        assert abs(complex(np.prod(np.complex64(values))) - product.value) <= product.tolerance


@pytest.mark.parametrize("values", [[1e30, 1e30, 1e-30, 1e-30], [1e10, 1e-10] * 128, [1e30, 1e30, 0]])
def test_order_decides_where_a_sub_product_can_leave_the_range(values):
    assert float_product(np.array(values), FLOAT32).order_decides
    assert float_product(np.array(values), FLOAT64).order_decides == (len(values) > 100)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64", "complex64"])
@pytest.mark.parametrize("count", [1, 5, 128, 100_000])
def test_the_suites_long_products_are_exact_in_any_order_and_never_zero(dtype, count):
    values = factors.exact((dtype, dtype), count, Stream(count))
    product = float_product(values.astype(np.complex128 if "complex" in dtype else np.float64), FLOAT32)
    assert (product.order_decides, product.tolerance) == (False, 0)
    assert FLOAT16.smallest_normal < abs(product.value) < FLOAT16.largest


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64", "complex64"])
@given(data=st.data())
def test_folding_the_units_changes_nothing_about_a_product(dtype, data):
    units = [1, -1, 1j, -1j] if "complex" in dtype else [1, -1]
    others = st.sampled_from([0.0, -0.0, math.inf, math.nan, 1e-30, 1e30]) | moderate
    values = convert(data.draw(st.lists(st.sampled_from(units) | others, min_size=1, max_size=12)), dtype)
    wide = np.complex128 if "complex" in dtype else np.float64
    folded = with_units_folded(values).astype(wide)
    assert np.isin(folded, units).sum() == 1
    whole = float_product(values.astype(wide), FLOAT32)
    assert repr(float_product(folded, FLOAT32, values.size)) == repr(whole)


def test_the_suites_integer_products_never_wrap_to_zero():
    assert integer_product(factors.exact(("int64", "int64"), 10_000, Stream())) % 2 == 1


def circular_pad(values, padding):
    return padded(values, tuple(padding), np.mod)


def test_a_pad_wraps_each_side_from_the_other():
    assert circular_pad(np.array([[1, 2, 3], [4, 5, 6]]), (2, 1, 0, 1)).tolist() == [
        [2, 3, 1, 2, 3, 1],
        [5, 6, 4, 5, 6, 4],
        [2, 3, 1, 2, 3, 1],
    ]


@given(st.tuples(*[st.integers(1, 5)] * 3), st.tuples(*[st.integers(0, 5)] * 4))
def test_a_pad_is_numpys_wrap(shape, padding):
    values = np.arange(math.prod(shape)).reshape(shape)
    # NumPy 1.24 wraps wrongly when a pad is wider than its axis, so it gets five copies to pad.
    copies = np.pad(np.tile(values, (1, 5, 5)), [(0, 0), padding[2:], padding[:2]], mode="wrap")
    expected = copies[:, : shape[1] + sum(padding[2:]), : shape[2] + sum(padding[:2])]
    assert np.array_equal(circular_pad(values, padding), expected)


@pytest.mark.skipif(not (SHARED / "seeds").exists(), reason="the vendor's pages are not here")
def test_the_worked_example_on_the_vendors_page():
    [page] = (text for path in (SHARED / "seeds").iterdir() if "padding([" in (text := path.read_text()))
    source, padding, result = (
        np.array(re.findall(r"\d+", part), int) for part in re.findall(r"\((\[[\d\[\], ]+\])\)", page)[:3]
    )
    assert circular_pad(source.reshape(3, 3), padding).ravel().tolist() == result.tolist()
