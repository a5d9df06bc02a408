"""The elementwise references, against truth that we did not write."""

import csv
import math
from dataclasses import replace
from pathlib import Path

import gmpy2
import numpy as np
import pytest
from mpfr import mpfr_format

from cases.inputs import numbers
from cases.inputs.randomness import Stream
from oracles.elementwise.transcendental import EXP2, EXPM1, LOG1P
from oracles.formats import FLOAT32, FLOAT64, FORMATS
from oracles.functions import OracleError
from oracles.grading.grading import Yardstick, grade

each_function = pytest.mark.parametrize("function", [EXPM1, LOG1P, EXP2], ids=lambda each: each.name)


def inputs(dtype, count):
    stream = Stream("oracles", dtype)
    anywhere = numbers.between(dtype, 0, numbers.pattern(dtype, math.inf), count, stream)
    active = numbers.between(
        dtype, numbers.pattern(dtype, 2**-14), numbers.pattern(dtype, 1100), count, stream
    )
    return np.concatenate([numbers.specials(dtype), anywhere, active])


def by_mpfr(function, x, fmt):
    with np.errstate(invalid="ignore"):
        points = [gmpy2.mpfr(value) for value in x.astype(np.float64).tolist()]
    with mpfr_format(fmt):
        return [float(getattr(gmpy2, function.name)(point)) for point in points]


@each_function
@pytest.mark.parametrize("dtype", FORMATS)
def test_the_rounded_truth_is_mpfrs(function, dtype):
    x, fmt = inputs(dtype, 300), FORMATS[dtype]
    with np.errstate(invalid="ignore"):
        assert [repr(fmt.round(function.exact(value))) for value in x] == list(
            map(repr, by_mpfr(function, x, fmt))
        )


@each_function
@pytest.mark.parametrize("dtype", FORMATS)
def test_correctly_rounded_results_pass_a_limit_of_half_an_ulp(function, dtype):
    x, fmt = numbers.every_value(dtype) if "16" in dtype else inputs(dtype, 3000), FORMATS[dtype]
    grades = grade(function, [x], np.array(by_mpfr(function, x, fmt)), Yardstick(fmt, fmt, 0.5))
    assert not grades.grade.any()
    assert 0.49 < np.nanmax(np.abs(grades.error)) <= 0.5


@each_function
def test_numpys_validation_sets_agree(function):
    name = f"*core/tests/data/umath-validation-set-{function.name}.csv"
    [path] = Path(np.__file__).parent.glob(name)
    rows = [row for row in csv.reader(path.read_text().splitlines()) if row and row[0].startswith("np.")]
    assert len(rows) > 1000
    for kind, fmt, bits in (("np.float32", FLOAT32, "u4"), ("np.float64", FLOAT64, "u8")):
        x, y = np.array([[int(cell, 16) for cell in row[1:3]] for row in rows if row[0] == kind], bits).T
        x, y = (np.ascontiguousarray(column).view(fmt.name) for column in (x, y))
        assert not grade(function, [x], y, Yardstick(fmt, fmt, 1)).failed.any()


@each_function
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_screen_stays_inside_its_bound(function, dtype):
    fmt, x = FORMATS[dtype], inputs(dtype, 150)
    yardstick = Yardstick(fmt, fmt, 4)
    got = np.array(by_mpfr(function, x, fmt))
    errors = grade(function, [x], got, yardstick).error
    for index in np.flatnonzero(~np.isnan(errors)):
        exact = float(yardstick.exact_error(got[index], function.exact(x[index])))
        assert abs(errors[index] - exact) <= yardstick.screen_error


@pytest.mark.parametrize(
    ("function", "x", "expected"),
    [
        (EXPM1, -0.0, "-0.0"),
        (LOG1P, -0.0, "-0.0"),
        (LOG1P, -2, "nan"),
        (LOG1P, -1, "-inf"),
        (LOG1P, 1e-100, "1e-100"),
        (EXPM1, -math.inf, "-1.0"),
        (EXP2, np.float32(-0.5), "0.7071067811865476"),
        (EXP2, np.int8(20), "1048576.0"),
        (EXP2, -1070, repr(2.0**-1070)),
    ],
)
def test_where_mpmath_or_numpy_alone_would_be_wrong(function, x, expected):
    assert repr(FLOAT64.round(function.exact(x))) == expected


def test_the_audit_notices_a_bad_screen():
    points = np.array([1e-9, 0.5, -1070.0])
    EXPM1.audit(points)
    with pytest.raises(OracleError, match="expm1"):
        replace(EXPM1, vectorised=lambda x: np.exp(x) - 1).audit(points)
    with pytest.raises(OracleError, match="exp2"):
        replace(EXP2, vectorised=lambda x: np.where(x < -1022, 0, np.exp2(x))).audit(points)
