"""Compares a gradient's formula with the derivative of its forward formula."""

import numpy as np

from cases.declaring.sizes import by_name, names_taken_by
from oracles.bounds import Arithmetic, Value


def evaluated(record, **arguments):
    """The float64 results of a record's formula. `arguments` holds whatever the formula takes by name."""

    def lifted(each):
        is_tensor = isinstance(each, np.ndarray) and each.dtype.kind == "f"
        return Value.of(each, Arithmetic()) if is_tensor else each

    formula = record.truths.formula
    results = by_name(formula, {name: lifted(arguments[name]) for name in names_taken_by(formula)})
    results = results if isinstance(results, tuple) else (results,)
    return [each.centre if isinstance(each, Value) else each for each in results]


def assert_is_gradient(gradient, forward, x, upstream, step=1e-6):
    """`gradient` must be that of sum(forward(x) * upstream), by central differences in each element of x."""
    expected = np.zeros(x.shape)
    for place in np.ndindex(x.shape):
        nudge = np.zeros(x.shape)
        nudge[place] = step
        expected[place] = np.sum((forward(x + nudge) - forward(x - nudge)) * upstream) / (2 * step)
    assert np.abs(expected).max() > 1e-3, "a gradient of 0 would show nothing"
    np.testing.assert_allclose(np.reshape(gradient, x.shape), expected, rtol=1e-5, atol=1e-7)
