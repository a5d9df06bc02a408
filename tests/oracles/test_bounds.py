"""Values with error bounds, against MPFR and against float32 evaluation in several orders."""

import functools
import math
import operator

import gmpy2
import numpy as np
import pytest

from oracles.bounds import Arithmetic, Value, erf, inverse_deviation, rounded, sigmoid, stored
from oracles.formats import FLOAT16, FLOAT64

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
SINGLE, DOUBLE = Arithmetic(), Arithmetic(FLOAT64, FLOAT64)
ORDERS = {
    "in turn": lambda terms: np.cumsum(terms, -1)[..., -1:],
    "backward": lambda terms: np.cumsum(terms[..., ::-1], -1)[..., -1:],
    "largest first": lambda terms: np.cumsum(-np.sort(-terms), -1)[..., -1:],
    "numpy's": lambda terms: terms.sum(-1, keepdims=True),
}


def each_of(function):
    return np.frompyfunc(function, 1, 1)


class Plain:
    """The steps on arrays of floats, with sums in the given order."""

    exp, log, sqrt, tanh, sin = np.exp, np.log, np.sqrt, np.tanh, np.sin
    erf, sigmoid = staticmethod(erf), staticmethod(sigmoid)

    def __init__(self, order=ORDERS["numpy's"]):
        self.sum = order

    def mean(self, x):
        return self.sum(x) / x.shape[-1]

    def var(self, x):
        return self.mean((x - self.mean(x)) ** 2)

    def gram(self, x, y):
        return self.sum(x[:, None] * y)[..., 0]


class Exact(Plain):
    exp, log, sqrt, tanh, sin = map(each_of, (gmpy2.exp, gmpy2.log, gmpy2.sqrt, gmpy2.tanh, gmpy2.sin))
    erf, sigmoid = each_of(gmpy2.erf), each_of(lambda x: 1 / (1 + gmpy2.exp(-x)))


class Bounded(Plain):
    def mean(self, x):
        return x.mean(-1, keepdims=True)

    def var(self, x):
        return x.var(-1, keepdims=True)

    def gram(self, x, y):
        return x @ y.T


STEPS = [
    *(lambda on, a, b, step=step: step(a, b) for step in (operator.add, operator.sub, operator.mul)),
    lambda on, a, b: a / (abs(b) + 0.1),
    lambda on, a, b: np.maximum(a, b),
    lambda on, a, b: on.exp(-abs(a)),
    lambda on, a, b: on.log(abs(a) + 0.5),
    lambda on, a, b: on.sqrt(a * a + 0.25),
    lambda on, a, b: on.tanh(a) * on.sin(b),
    lambda on, a, b: on.erf(a) + on.sigmoid(b),
    lambda on, a, b: on.sum(a) + b,
    lambda on, a, b: a - on.mean(b),
    lambda on, a, b: a * on.var(b),
    lambda on, a, b: on.gram(a, b)[:, :1] - b,
]


def random_formula(seed):
    """Five steps, each on the last result and on any earlier one."""
    generator = np.random.default_rng(seed)
    plan = [(STEPS[generator.integers(len(STEPS))], generator.integers(k + 2)) for k in range(5)]

    def formula(on, *inputs):
        values = list(inputs)
        for step, other in plan:
            values.append(step(on, values[-1], values[other]))
        return values[-1]

    return formula


def inputs(seed, length, dtype):
    generator = np.random.default_rng(seed)
    scales = 2.0 ** generator.integers(-6, 3, (2, 3, 1))
    return list(((generator.standard_normal((2, 3, length)) + seed % 3) * scales).astype(dtype))


def exactly(values):
    return each_of(lambda x: operator.truediv(*map(gmpy2.mpfr, x.as_integer_ratio())))(
        np.array([*values.flat], object).reshape(values.shape)
    )


def value(*rows, arithmetic=SINGLE):
    return Value.of(np.array(rows, np.float32), arithmetic)


@pytest.mark.parametrize(("dtype", "arithmetic"), [("float32", SINGLE), ("float64", DOUBLE)])
def test_a_centre_is_the_true_value_to_a_small_part_of_its_radius(dtype, arithmetic):
    for seed in range(120):
        formula, arrays = random_formula(seed), inputs(seed, 5, dtype)
        found = formula(Bounded(), *(Value.of(each, arithmetic) for each in arrays))
        with gmpy2.context(precision=200):
            errors = abs(exactly(found.centre) - formula(Exact(), *map(exactly, arrays))).astype(float)
        # math.erf has float64's digits, of the 32 roundoffs that erf is allowed.
        assert (errors <= found.radii * (1e-6 if dtype == "float32" else 0.05)).all(), seed


@pytest.mark.parametrize(("dtype", "arithmetic"), [("float32", SINGLE), ("float64", DOUBLE)])
@pytest.mark.parametrize("length", [1, 2, 7, 300])
def test_an_evaluation_in_any_order_lies_within_a_radius_that_is_small(dtype, arithmetic, length):
    radii = []
    for seed in range(150):
        formula, arrays = random_formula(seed), inputs(seed, length, dtype)
        found = formula(Bounded(), *(Value.of(each, arithmetic) for each in arrays)).settled()
        for name, order in ORDERS.items():
            got = formula(Plain(order), *arrays)
            assert got.dtype == dtype
            assert ((abs(got - found.centre) <= found.radii) | found.unknown).all(), (seed, name)
        radii.append(np.median(found.radii / np.maximum(abs(found.centre), 1)))
    assert np.median(radii) < (30 + 2 * length) * np.finfo(dtype).eps


def test_whole_numbers_that_fit_the_mantissa_have_no_radius():
    rows = np.random.default_rng(0).integers(-3, 4, (4, 20000)).astype(np.float32)
    x = Value.of(rows, SINGLE)
    for found in (x.sum(1), (x * x + x).sum(1), x @ x.T, (x / 4).sum(1)):
        assert not found.settled().radii.any()
    assert ((x @ x.T).centre == rows.astype(int) @ rows.T.astype(int)).all()


@pytest.mark.parametrize("row", [(2**24, 1, -(2**24)), (1, 2**-24, 2**-24)])
def test_a_sum_that_rounds_in_some_order_keeps_its_radius(row):
    for found in (value(*row).sum().settled(), (value(*row) @ value(1, 1, 1)).settled()):
        for order in ORDERS.values():
            assert 0 < found.radius >= abs(order(np.array(row, np.float32)) - found.centre)


@pytest.mark.parametrize(
    ("formula", "row", "result"),
    [
        (np.sum, (1, math.inf, 2), math.inf),
        (np.sum, (1, math.nan, 2), math.nan),
        (np.sum, (math.inf, -math.inf, 2), math.nan),
        (np.max, (1, math.nan), math.nan),
        (lambda x: x[0] * x[1], (math.inf, 0), math.nan),
        (lambda x: x[0] / x[1], (1, 0), math.inf),
        (lambda x: x @ x, (1, -math.inf), math.inf),
        (lambda x: np.exp(x[0]), (-math.inf,), 0),
        (lambda x: np.log(x[0]), (-1,), math.nan),
        (lambda x: sigmoid(x[0]), (-200,), 0),
    ],
)
def test_inf_and_nan_give_what_ieee_754_says(formula, row, result):
    found = formula(value(*row))
    assert np.isclose(found.centre, result, 0, 1e-37, equal_nan=True) and found.radius < 1e-37


@pytest.mark.parametrize(
    ("formula", "row"),
    [
        (lambda x: x[0] * x[0] / x[0], (1e30,)),
        (lambda x: x[0] / (1 + np.exp(-x[0])), (-95,)),
        (np.sum, (3e38, 3e38, -3e38)),
        (lambda x: x @ abs(x), (2e19, -2e19)),
        (lambda x: 1 / (x[0] * x[1] - x[2]), (0.1, 3, 0.3)),
    ],
)
def test_after_an_overflow_on_the_way_or_a_divisor_that_may_be_0_nothing_is_demanded(formula, row):
    assert np.isinf(formula(value(*row)).radius)
    assert np.isfinite(formula(value(*row, arithmetic=DOUBLE)).radius)


def test_a_float64_sum_keeps_what_float64_would_lose():
    found = Value.of(np.array([1, 2.0**-60, -1]), DOUBLE).sum()
    assert found.centre == 2.0**-60 and found.radius < 2.0**-50


@pytest.mark.parametrize("power", [-20, 0, 10])
def test_a_declared_rounding_is_admitted_and_not_demanded(power):
    x = (np.random.default_rng(0).standard_normal(500) * 2.0**power).astype(np.float32)
    found, plain = (
        step(Value.of(x, SINGLE) * 3) for step in (functools.partial(stored, dtype="float16"), abs)
    )
    for got in (x * 3, (x * 3).astype(np.float16)):
        assert (abs(got - found.centre) <= found.radii).all()
    assert (found.radii <= np.maximum(plain.centre * 2.0**-10, 2.0**-24)).all()


def test_a_step_without_a_rule_is_refused():
    for formula in (np.arctan, np.asarray, bool):
        with pytest.raises(TypeError):
            formula(value(1))


def test_a_rounding_that_may_or_may_not_overflow_is_open():
    x = Value(np.array([65000.0, 65519.999, 65520.001, 66000.0]), np.full(4, 0.01), SINGLE)
    result = rounded(x, FLOAT16)
    assert result.radius.tolist() == [0, math.inf, math.inf, 0]
    assert result.centre[[0, 3]].tolist() == [64992, math.inf]


def _about(rows, mean, corrected=False):
    apart, count = rows - mean, np.float32(rows.shape[1])
    shift = ORDERS["in turn"](apart) / count if corrected else np.float32(0)
    return ORDERS["in turn"](apart * apart) / count - shift * shift


def _welford(rows):
    mean, squares = np.zeros((2, len(rows)), np.float32)
    for count, x in enumerate(rows.T, 1):
        step = x - mean
        mean += step / np.float32(count)
        squares += step * (x - mean)
    return squares[:, None] / np.float32(rows.shape[1])


def test_a_long_row_with_a_large_mean_bounds_rstd_from_above():
    random, length = np.random.default_rng(0), 8192
    shapes = [random.normal(size=length), np.linspace(-4, 4, length), 6.0 * (np.arange(length) < length // 8)]
    rows = np.array([each + mean for each in shapes for mean in (4099.3, 6003, 10003, 12345.6)], np.float32)
    rstd = inverse_deviation(Value.of(rows, SINGLE), (1,), 1e-5)[1]
    count = np.float32(length)
    means = [order(rows) / count for order in ORDERS.values()] + [ORDERS["in turn"](rows * (1 / count))]
    sound = [
        _welford(rows),
        *(_about(rows, mean, corrected) for mean in means for corrected in (False, True)),
    ]
    for variance in sound:
        assert (np.abs(1 / np.sqrt(variance + np.float32(1e-5)) - rstd.centre) <= rstd.radius).all()
    assert (rstd.centre + rstd.radius < 10).all()  # a variance of 0 would give 316
