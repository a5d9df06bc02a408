"""The truths that are no single value."""

import math

import numpy as np
import pytest

from cases.declaring.predicates import distributed, everywhere, near
from oracles.bounds import Arithmetic, Value, erf, quantized

SOURCE = np.random.default_rng(3)
CUTS = [0, -4, -3, 3, 4]


def normal(values):
    return (0.5 + erf(values / math.sqrt(2)) / 2,) * 2


def cause(draws):
    return getattr(distributed(draws, normal, CUTS), "cause", None)


@pytest.mark.parametrize("count", [0, 1, 2, 130, 70001])
def test_sound_draws_pass(count):
    assert cause(SOURCE.standard_normal(count)) is None


def test_each_fault_of_a_generator_has_its_cause():
    draws = SOURCE.standard_normal(2**17)
    assert (
        cause(draws * 1.1) == cause(draws + 0.05) == cause(np.round(draws * 4) / 4) == "random-distribution"
    )
    assert cause(np.clip(draws, -2.99, 2.99)) == "random-share"
    assert cause(np.tile(draws[: 2**16], 2)) == "random-pairs"
    assert cause(np.append(draws[:-128], np.full(128, 0.5))) == "random-block"


def test_a_residual_fails_past_its_limit_and_as_nan_but_not_where_the_input_is_nan():
    wanted, limit = np.array([1.0, 2.0, math.nan]), np.array(0.1)
    assert near("residual", "Q R", np.array([1.05, 2.0, 7.0]), wanted, limit) is None
    assert near("residual", "Q R", np.array([1.2, 2.5, 7.0]), wanted, limit)[1:] == (
        "Q R at [1] = 2 within 0.1",
        "2.5",
        2,
    )
    assert near("residual", "Q R", np.array([math.nan, 2.0, 7.0]), wanted, limit).elements == 1


def test_a_breach_names_the_first_wrong_element():
    indices = np.array([[0, 1], [5, 9]])
    assert everywhere("wrong-index", "an index", indices < 10, indices) is None
    assert everywhere("wrong-index", "an index", indices < 2, indices)[1:] == ("an index at [1, 0]", "5", 2)


def test_a_quantized_value_has_two_right_steps_only_where_its_bound_reaches_both():
    x = Value(np.array([2.4, 2.5, 127.4, 300, -math.inf]), np.array([0.01, 0.01, 0.5, 1, 0]), Arithmetic())
    found = quantized(x, -128, 127)
    assert (found.centre - found.radius).tolist() == [2, 2, 127, 127, -128]
    assert (found.centre + found.radius).tolist() == [2, 3, 127, 127, -128]
    tie = quantized(Value.of(np.float32([5, 7]), Arithmetic()) * 0.5, -128, 127)
    assert (tie.centre.tolist(), tie.radius.tolist()) == ([2, 4], [0, 0])
