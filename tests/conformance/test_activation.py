"""The activations: one formula gives the screen, the truth and the allowance, and each gradient fits it."""

import math

import mpmath
import numpy as np
import pytest
from gradients import assert_is_gradient, evaluated

from cases.abi.products import Target
from cases.operators import activation, activation_gradient
from cases.operators.registry import Catalogue, Registry
from cases.pages.releases import NEWEST, bundled
from conformance.sources import sweep
from oracles.bounds import Arithmetic, Value
from oracles.bounds import activations as steps
from oracles.elementwise import activations as truth
from oracles.elementwise.precise import function_of
from oracles.formats import FLOAT32
from oracles.grading.grading import Yardstick, grade

RECORDS = {each.c_name: each for each in (*activation.RECORDS, *activation_gradient.RECORDS)}
OPERATORS = Registry(Catalogue(), bundled(NEWEST), Target(line="A2", docs="9.1"))
X = np.array([[-4.2, -2.6, -0.7, -0.2], [0.3, 0.8, 2.4, 3.7]])
UPSTREAM = np.array([[1.5, -0.4, 0.9, 2.0], [-1.1, 0.6, 1.3, -0.8]])
ELU = {"alpha": 1.7, "scale": 1.1, "inputScale": 0.6}


def graded(formula, x, got, *attributes):
    function = function_of("f", formula, *attributes)
    return grade(function, [np.float32(x)], np.float32(got), Yardstick(FLOAT32, FLOAT32, 0.5))


@pytest.mark.parametrize(
    ("formula", "scalars", "x", "definition"),
    [
        (
            truth.gelu,
            (),
            -9,
            lambda x: x / 2 * (1 + mpmath.tanh(mpmath.sqrt(2 / mpmath.pi) * (x + 0.044715 * x**3))),
        ),
        (lambda x: truth.gelu(x, "none"), (), -9, lambda x: x * mpmath.ncdf(x)),
        (truth.mish, (), -50, lambda x: x * mpmath.tanh(mpmath.log(1 + mpmath.exp(x)))),
        (steps.log_logistic, (), 60, lambda x: mpmath.log(mpmath.sigmoid(x))),
        (truth.celu, (2,), -1e-30, lambda x: 2 * (mpmath.exp(x / 2) - 1)),
        (truth.softplus, (2, 20), -30, lambda x: mpmath.log(1 + mpmath.exp(2 * x)) / 2),
    ],
)
def test_the_truth_keeps_its_digits_where_the_formula_cancels(formula, scalars, x, definition):
    function, operands = function_of("f", formula), [np.float64([each]) for each in (x, *scalars)]
    with mpmath.workprec(400):
        expected = float(definition(mpmath.mpf(x)))
    assert math.isclose(function.screen(*operands)[0], expected, rel_tol=1e-12)
    assert math.isclose(function.exact(x, *scalars), expected, rel_tol=1e-12)


def test_the_screen_of_erfinv_agrees_with_mpmath():
    x = np.array([1e-30, 9e-4, 2e-3, 0.3, 0.49999, 0.5, -0.9, 1 - 2.0**-24, 1 - 2.0**-53])
    expected = [float(truth.ERFINV.exact(each)) for each in x]
    np.testing.assert_allclose(truth.ERFINV.screen(x), expected, rtol=1e-15)
    np.testing.assert_equal(truth.ERFINV.screen(np.array([-1, 1, 1.5])), [-np.inf, np.inf, np.nan])


def test_gelu_may_lose_its_tail_and_the_table_says_so_in_ulp():
    grades = graded(truth.gelu, [-6], [0], "none")
    assert not grades.failed.any() and grades.error[0] > 2**23


@pytest.mark.parametrize(("x", "got"), [(2, 1.9545977), (-1e6, -0.03), (1e20, math.nan)])
def test_gelu_fails_for_the_other_form_and_for_a_gate_that_never_closes(x, got):
    assert graded(truth.gelu, [x], [got], "none").failed.all()


def test_a_product_is_open_only_where_some_order_overflows():
    factors = [Value.of(np.float32(each), Arithmetic()) for each in ([1e30, 3], [1e-30, 5], [1e30, 7])]
    radius = steps.product(*factors).radius
    assert radius[0] == np.inf and radius[1] < 1e-4


@pytest.mark.parametrize(("name", "usual"), [("Elu", [1, 1, 1]), ("Softplus", [1, 20]), ("GeluV2", [0])])
def test_a_sweep_keeps_the_usual_attributes(name, usual):
    (inputs,) = sweep.inputs_of(OPERATORS[f"aclnn{name}"])
    assert [getattr(each, "value", each) for each in inputs.call(range(2)).operands[1:]] == usual


@pytest.mark.parametrize(
    ("name", "forward", "arguments"),
    [
        ("SiluBackward", truth.swish, {}),
        ("SwishBackward", lambda x: truth.swish(x, 2), {"betaOptional": 2}),
        ("FastGeluBackward", truth.fast_gelu, {}),
        ("GeluBackward", truth.gelu, {}),
        ("GeluBackwardV2", lambda x: truth.gelu(x, 0), {"approximate": "none"}),
        ("GeluBackwardV2", lambda x: truth.gelu(x, 1), {"approximate": "tanh"}),
        ("MishBackward", truth.mish, {}),
        ("SigmoidBackward", steps.logistic, {"output": steps.logistic(X)}),
        ("LogSigmoidBackward", steps.log_logistic, {}),
        ("SoftplusBackward", lambda x: truth.softplus(x, 2, 3), {"beta": 2, "threshold": 3}),
        ("EluBackward", lambda x: truth.elu(x, *ELU.values()), {**ELU, "isResult": False, "selfOrResult": X}),
        (
            "EluBackward",
            lambda x: truth.elu(x, *ELU.values()),
            {**ELU, "isResult": True, "selfOrResult": truth.elu(X, *ELU.values())},
        ),
        ("SeluBackward", truth.selu, {"result": truth.selu(X)}),
        ("LeakyReluBackward", lambda x: truth.leaky_relu(x, 0.2), {"negativeSlope": 0.2}),
        ("ThresholdBackward", lambda x: truth.threshold(x, 0.5, 9), {"threshold": 0.5}),
        ("HardshrinkBackward", lambda x: truth.hardshrink(x, 0.5), {"lambd": 0.5}),
        ("SoftshrinkBackward", lambda x: truth.softshrink(x, 0.5), {"lambd": 0.5}),
        ("HardtanhBackward", lambda x: np.clip(x, -1, 2), {"min": -1, "max": 2}),
        ("HardsigmoidBackward", truth.hardsigmoid, {}),
        ("HardswishBackward", truth.hardswish, {}),
        ("HardswishBackwardV2", truth.hardswish, {}),
    ],
)
def test_a_gradient_is_the_derivative_of_its_activation(name, forward, arguments):
    (gradient,) = evaluated(RECORDS[name], gradOutput=UPSTREAM, self=X, **arguments)
    assert_is_gradient(gradient, forward, X, UPSTREAM)


@pytest.mark.parametrize("eps", [-1.0, 0.25])
def test_the_gradient_of_logit(eps):
    x = steps.logistic(X)
    (gradient,) = evaluated(RECORDS["LogitGrad"], x=x, dy=UPSTREAM, eps=eps)
    assert_is_gradient(gradient, lambda x: truth.logit(x, eps), x, UPSTREAM)


@pytest.mark.parametrize(
    ("forward", "backward", "approximate", "left"),
    [
        ("Glu", "GluBackward", 0, False),
        ("SwiGlu", "SwiGluGrad", 0, False),
        ("GeGlu", "GeGluBackward", 1, False),
        ("GeGluV3", "GeGluV3Backward", 0, True),
    ],
)
def test_the_gradient_of_a_gated_activation(forward, backward, approximate, left):
    named = {"dim": 1, "approximate": approximate, "activateLeft": left, "dtypes": {"self": "float32"}}

    def results(x):
        return evaluated(RECORDS[forward], self=x, x=x, **named)

    upstream = dict.fromkeys(("gradOut", "yGrad", "gradOutput"), UPSTREAM[:, :2])
    (gradient,) = evaluated(RECORDS[backward], self=X, x=X, gelu=results(X)[-1], **upstream, **named)
    assert_is_gradient(gradient, lambda x: results(x)[0], X, UPSTREAM[:, :2])


@pytest.mark.parametrize("weight", [np.array([0.25]), np.array([0.1, -0.5, 2.0, 0.3])])
def test_both_gradients_of_prelu(weight):
    def forward(x, weight):
        return evaluated(RECORDS["Prelu"], self=x, weight=weight)[0]

    of_x, of_weight = evaluated(RECORDS["PreluBackward"], gradOutput=UPSTREAM, self=X, weight=weight)
    assert_is_gradient(of_x, lambda x: forward(x, weight), X, UPSTREAM)
    assert_is_gradient(of_weight, lambda weight: forward(X, weight), weight, UPSTREAM)
