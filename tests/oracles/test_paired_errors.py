import numpy as np
import pytest

from oracles.grading.paired import FALSE_ALARMS, PairedErrors, chance_of


def rises(old, new, calls=128, margin=1, seed=0):
    """`old` and `new` give a call's errors, from a generator and the signs of its results."""
    random, pairs = np.random.default_rng(seed), PairedErrors()
    for _ in range(calls):
        signs = random.choice([-1.0, 1.0], random.choice([1, 3, 100]))
        pairs.add(old(random, signs), new(random, signs), signs)
    return {rise.figure: rise for rise in pairs.rises(margin)}


def rounded(random, signs):
    return random.uniform(-0.5, 0.5, signs.size)


def truncated(random, signs):
    return -signs * random.uniform(0, 1, signs.size)


def noisy(shift=0.0, scale=1.0):
    return lambda random, signs: random.normal(shift, scale, signs.size)


def test_the_sign_test_is_the_binomial_tail():
    assert (chance_of(0, 0), chance_of(3, 0), chance_of(2, 2)) == (1, 1 / 8, 11 / 16)
    assert chance_of(27, 0) <= FALSE_ALARMS < chance_of(26, 0)


def test_truncation_doubles_the_mean_and_leans_toward_zero():
    found = rises(rounded, truncated)
    assert set(found) == {"mean", "outward"}
    assert (found["mean"].old, found["mean"].new) == pytest.approx((0.25, 0.5), abs=0.02)
    assert found["outward"].new == pytest.approx(-0.5, abs=0.02)
    assert not rises(truncated, rounded) and not rises(rounded, truncated, margin=3)


def test_a_bias_shows_where_the_mean_hardly_moves():
    assert set(rises(noisy(), noisy(0.7), calls=400)) == {"bias"}


def test_a_few_calls_prove_nothing():
    assert not rises(rounded, noisy(5), calls=26)


def wild(random, signs):
    """As after a cancellation: one heavy-tailed error for all results of a call."""
    return np.full(signs.size, random.standard_cauchy())


@pytest.mark.parametrize(("old", "new"), [(rounded, rounded), (wild, wild), (noisy(-1), noisy(1))])
def test_equally_good_libraries_pass_even_without_a_margin(old, new):
    assert not any(rises(old, new, margin=0, seed=seed) for seed in range(10))
