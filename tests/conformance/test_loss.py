"""The losses, the generators, dropout and the gradients of the math library."""

import numpy as np
import pytest

from cases.operators import RECORDS
from oracles.sampling import unlikely_counts
from tests.gradients import assert_is_gradient, evaluated

pytestmark = pytest.mark.filterwarnings("ignore:invalid value")  # some formulas hold -Inf
BY_NAME = {record.c_name: record for record in RECORDS}
SHAPE = (3, 4)


def result(name, **arguments):
    return evaluated(BY_NAME[name], **arguments)[0]


def chances(seed, shape=SHAPE):
    return np.random.default_rng(seed).uniform(0.1, 0.9, shape)


@pytest.mark.parametrize("reduction", [0, 1, 2])
@pytest.mark.parametrize(
    ("name", "of", "more"),
    [
        ("L1Loss", "self", {}),
        ("MseLoss", "self", {}),
        ("SmoothL1Loss", "self", {}),
        ("SoftMarginLoss", "self", {}),
        ("BinaryCrossEntropy", "self", {}),
        ("BinaryCrossEntropyWithLogits", "self", {}),
        ("BinaryCrossEntropyWithLogits", "target", {}),
        *(("KlDiv", of, {"logTarget": flag}) for of in ("self", "target") for flag in (False, True)),
    ],
)
def test_a_pointwise_gradient_is_the_derivative(name, of, more, reduction):
    given = {"self": chances(1), "target": chances(2), "weight": chances(3), "posWeightOptional": chances(4)}
    given |= {
        "weightOptional": given["weight"],
        "reduction": reduction,
        "beta": 0.3,
        "s": SHAPE,
        "t": SHAPE,
    } | more
    upstream = chances(5, () if reduction else SHAPE) * np.ones(1)
    gradient = result(f"{name}{'Target' if of == 'target' else ''}Backward", gradOutput=upstream, **given)
    assert_is_gradient(gradient, lambda x: result(name, **given | {of: x}), given[of], upstream)


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
@pytest.mark.parametrize("ignored", [-100, 1])
def test_the_gradients_over_labels_are_the_derivatives(reduction, ignored):
    x, upstream = chances(1), chances(2, 3 if reduction == "none" else 1)
    given = {"target": np.array([3, ignored, 0]), "weight": chances(3, 4), "ignoreIndex": ignored}
    given |= {"weightOptional": given["weight"], "reductionOptional": reduction, "labelSmoothing": 0.0}
    given["reduction"] = ["none", "mean", "sum"].index(reduction)
    total = evaluated(BY_NAME["NLLLoss"], self=x, **given)[1].reshape(1)
    gradient = result("NLLLossBackward", gradOutput=upstream, self=x, totalWeight=total, **given)
    assert_is_gradient(gradient, lambda x: result("NLLLoss", self=x, **given), x, upstream)
    logs = evaluated(BY_NAME["CrossEntropyLoss"], input=x, **given)[1]
    gradient = result("CrossEntropyLossGrad", gradLoss=upstream, logProb=logs, **given)
    assert_is_gradient(gradient, lambda x: result("CrossEntropyLoss", input=x, **given), x, upstream)


def test_the_ctc_gradient_is_that_of_the_scores():
    given = {
        "targets": np.array([[1, 1], [2, 1]]),
        "inputLengths": (5, 4),
        "targetLengths": (2, 1),
        "blank": 0,
    }
    given |= {"zeroInfinity": False, "n": (2,), "t": 5, "line": "A2"}
    x, upstream = chances(1, (5, 2, 3)), chances(2, 2)

    def logs(x):
        return x - np.log(np.exp(x).sum(2, keepdims=True))

    total, alpha = evaluated(BY_NAME["CtcLoss"], logProbs=logs(x), **given)
    saved = {"negLogLikelihood": total, "logAlpha": alpha}
    gradient = result("CtcLossBackward", gradOut=upstream, logProbs=logs(x), **saved, **given)
    assert_is_gradient(gradient, lambda x: result("CtcLoss", logProbs=logs(x), **given), x, upstream)


@pytest.mark.parametrize(
    ("kind", "mode"), [("Reflection", "reflect"), ("Replication", "edge"), ("Circular", "wrap")]
)
def test_the_gradient_of_a_pad_is_the_derivative(kind, mode):
    x, upstream = chances(1, (2, 3, 4)), chances(2, (2, 5, 8))
    gradient = result(f"{kind}Pad2dBackward", gradOutput=upstream, s=x.shape, padding=(3, 1, 0, 2))
    assert_is_gradient(gradient, lambda x: np.pad(x, ((0, 0), (0, 2), (3, 1)), mode), x, upstream)


def test_the_gradient_of_exp_segsum_is_the_derivative():
    def forward(x):
        return np.tril(np.exp(x.cumsum()[:, None] - x.cumsum()))

    x, upstream = chances(1, 4), chances(2, (4, 4))
    assert_is_gradient(
        result("ExpSegsumBackward", gradOutput=upstream, gradSelf=forward(x), n=4), forward, x, upstream
    )


def failed(bits, chance):
    return {tally.kind for tally, _ in unlikely_counts(bits, chance, chance)}


@pytest.mark.parametrize("chance", [0.0, 1e-4, 0.1, 0.5, 0.999, 1.0])
def test_sound_bits_pass(chance):
    source = np.random.default_rng(7)
    for count in (1, 2, 127, 129, 4099, 2**17 + 5):
        assert not failed(source.random(count) < chance, chance)


def test_each_tally_shows_its_fault():
    bits = np.random.default_rng(7).random(2**18) < 0.5
    places = np.arange(bits.size)
    assert "share" in failed(bits, 0.51)
    assert failed(bits & (places < bits.size - 128), 0.5) == {"block"}
    assert "lane" in failed(bits ^ (bits & (places % 128 == 5)), 0.5)
    assert failed(np.tile(bits[: 2**17], 2), 0.5) == {"pairs"}
    assert failed(places != 77, 1.0)
