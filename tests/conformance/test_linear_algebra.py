"""Factorizations have many right answers. The gradients of these families follow their forward formulas."""

import numpy as np
import pytest
from gradients import assert_is_gradient, evaluated
from support import CATALOGUE, judged, operator_for

from cases.abi.products import Target
from cases.declaring.sizes import names_taken_by
from oracles.bounds import Arithmetic, Value

A2 = Target("A2", "9.1")
RANDOM = np.random.default_rng(0)
A = RANDOM.normal(size=(4, 4)).astype("float32")
Q, R = np.linalg.qr(A)
U, SIGMA, VH = np.linalg.svd(A)
SIGNS = np.float32([1, -1, -1, 1])
SPD = A @ A.T + np.eye(4, dtype="float32")
L = np.linalg.cholesky(SPD)


def call(name, *operands):
    operator = operator_for(f"aclnn{name}", line="A2", docs="9.1")
    return operator.build(operator.typing_for(operands[0].dtype.name), operands)


def causes(call, *results):
    return [fault.cause for fault in judged(call, *map(np.ascontiguousarray, results), target=A2).faults]


def nudged(values, by=1e-3):
    return values + np.float32(by) * (np.arange(values.size) == 1).reshape(values.shape).astype("float32")


@pytest.mark.parametrize(
    ("q", "r", "found"),
    [
        (Q * SIGNS, SIGNS[:, None] * R, []),
        (Q * 2, R / 2, ["not-orthogonal"]),
        (np.eye(4, dtype="float32"), A, ["not-triangular"]),
        (Q, nudged(R), ["residual"]),
        (nudged(Q, np.nan), R, ["not-orthogonal", "residual"]),
    ],
)
def test_any_qr_passes_and_nothing_else(q, r, found):
    assert causes(call("Qr", A, True), q, r) == found


def test_an_r_without_its_q_must_not_come_from_the_normal_equations():
    a = (U * np.float32([1, 0.1, 0.01, 1e-5])) @ VH
    gram = a.astype(float).T @ a + 1e-7 * np.eye(4)
    ours, no_q = call("LinalgQr", a, 2), np.zeros(0, "float32")
    assert causes(ours, no_q, np.linalg.qr(a, "r")) == []
    assert causes(ours, no_q, np.linalg.cholesky(gram).T.astype("float32")) == ["residual"]


def test_a_repeated_singular_value_may_have_any_basis():
    assert causes(call("Svd", Q, False, True), np.ones(4, "float32"), Q @ U, U) == []


def test_singular_values_must_fall():
    assert causes(call("Svd", A, False, True), SIGMA[::-1], U[:, ::-1], VH.T[:, ::-1]) == ["not-sorted"]


@pytest.mark.parametrize(
    ("factor", "upper", "found"),
    [(L, False, []), (L.T, True, []), (L, True, ["not-triangular"]), (L * SIGNS, False, ["not-positive"])],
)
def test_a_cholesky_factor_is_the_one_that_is_asked_for(factor, upper, found):
    assert causes(call("LinalgCholesky", SPD, upper), factor) == found


@pytest.mark.parametrize(
    ("name", "operands"),
    [("Inverse", [0 * A]), ("LinalgCholesky", [-SPD, False]), ("Qr", [A * np.inf, True])],
)
def test_a_matrix_without_a_result_never_reaches_a_device(name, operands):
    operator = operator_for(f"aclnn{name}", line="A2", docs="9.1")
    assert operator.expectation(call(name, *operands)).unsafe


def test_a_determinant_has_its_sign_and_may_be_zero():
    swapped, singular = np.float32([[0, 2], [1, 0]]), np.float32([[0, 2], [0, 1]])
    both = call("Slogdet", np.stack([swapped, singular]))
    logs = np.float32([np.log(2), -np.inf])
    assert causes(both, np.float32([-1, 0]), logs) == []
    assert causes(both, np.float32([1, 0]), logs) and causes(
        both, np.float32([-1, 0]), np.float32([logs[0], -80])
    )


def test_a_cell_in_the_pages_order_of_gates_is_a_deviation():
    gates, c = np.float32([[1, 2, -1, 0.5]]), np.float32([[3]])

    def verdict(forget, candidate):
        active = 1 / (1 + np.exp(-gates))
        active[0, candidate] = np.tanh(gates[0, candidate])
        cy = active[:, forget] * c + active[:, 0] * active[:, candidate]
        results = active[:, 3] * np.tanh(cy), cy, active
        return judged(call("ThnnFusedLstmCell", gates, 0 * gates, c, None, None), *results, target=A2).verdict

    assert [verdict(1, 2), verdict(2, 1), verdict(0, 2)] == ["pass", "deviation", "fail"]


def formula(name, **arguments):
    return evaluated(CATALOGUE.record_of[f"aclnn{name}"], **arguments)


@pytest.mark.parametrize("p", [0.5, 1.0, 2.0, 3.0])
def test_the_gradient_of_cdist(p):
    x1, x2, g = (RANDOM.normal(size=each) for each in ((2, 3), (4, 3), (2, 4)))

    def forward(x):
        return formula("Cdist", x1=x, x2=x2, p=p, compute_mode=2)[0][..., 0]

    assert_is_gradient(
        formula("CdistBackward", grad=g, x1=x1, x2=x2, cdist=forward(x1), p=p)[0], forward, x1, g
    )


@pytest.mark.parametrize("place", range(3))
def test_the_gradient_of_modulate_takes_the_scale_plus_one(place):
    *inputs, g = (RANDOM.normal(size=each) for each in ((2, 3, 4), (2, 4), (2, 4), (2, 3, 4)))

    def forward(changed):
        x, scale, shift = (changed if k == place else each for k, each in enumerate(inputs))
        return formula("Modulate", self=x, scaleOptional=scale, shiftOptional=shift, b=2, d=4)[0]

    gradients = formula("ModulateBackward", grad_output=g, input=inputs[0], scale=1 + inputs[1])
    assert_is_gradient(gradients[place], forward, inputs[place], g)


def test_the_gradient_of_the_cell():
    gates, c, g = (RANDOM.normal(size=each) for each in ((2, 8), (2, 2), (2, 2, 2)))

    def cell(gates, c):
        biases = {"inputBiasOptional": None, "hiddenBiasOptional": None}
        return formula("ThnnFusedLstmCell", inputGates=gates, hiddenGates=0 * gates, cx=c, **biases)

    _, cy, storage = cell(gates, c)
    found = formula(
        "ThnnFusedLstmCellBackward", gradHyOptional=g[0], gradCOptional=g[1], cx=c, cy=cy, storage=storage
    )
    assert_is_gradient(found[0], lambda x: np.stack(cell(x, c)[:2]), gates, g)
    assert_is_gradient(found[1], lambda x: np.stack(cell(gates, x)[:2]), c, g)


@pytest.mark.parametrize("place", [0, 1, 2, 3, 8, 9, 11, 16])
def test_the_gradient_of_two_layers_in_both_directions(place):
    """The tensors are the input, the two states, and then the parameters."""
    shapes = [(1, 3, 2), (4, 1, 1), (4, 1, 1), *[(4, 2), (4, 1), (4,), (4,)] * 4]
    tensors, upstream = ([RANDOM.normal(size=each) for each in shapes[:count]] for count in (None, 3))
    settings = {
        "batchFirst": True,
        "directions": 2,
        "states": 4,
        "b": 1,
        "n": 1,
        "dtypes": {"input": "float32"},
    }

    def run(name, x, h0, c0, *params, **others):
        function = CATALOGUE.record_of[f"aclnn{name}"].truths.formula
        arguments = {"input": x, "hx": [h0, c0], "params": params, **settings, **others}
        return function(*map(arguments.get, names_taken_by(function)))

    def forward(changed):
        return np.concatenate(run("LSTM", *tensors[:place], changed, *tensors[place + 1 :])[:3], None)

    names = ("i", "j", "f", "o", "h", "c", "tanhc")
    saved = dict(zip(names, run("LSTM", *tensors)[3:], strict=True))
    saved = {name: [Value.of(each, Arithmetic()) for each in items] for name, items in saved.items()}
    lifted = (Value.of(each, Arithmetic()) for each in upstream)
    *found, dparams = run(
        "LstmBackward", *tensors, **dict(zip(("dy", "dh", "dc"), lifted, strict=True)), **saved
    )
    assert_is_gradient(
        [*found, *dparams][place].centre, forward, tensors[place], np.concatenate(upstream, None)
    )
