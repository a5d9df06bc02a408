"""The families norm and softmax: their gradients, their worked examples, and what their calls promise."""

import numpy as np
import pytest

from cases.checks.listing import checks_of
from cases.inputs.randomness import Stream
from cases.operators import norm, softmax
from tests.gradients import assert_is_gradient, evaluated
from tests.support import operator_for

RECORDS = {record.c_name: record for record in (*norm.RECORDS, *softmax.RECORDS)}
RANDOM = np.random.default_rng(5)
X, OTHER, G = RANDOM.normal(size=(3, 2, 4, 3))
ROW, SHIFT = RANDOM.normal(size=(2, 3))
CHANNEL, OFFSET = RANDOM.normal(size=(2, 4))
SEQUENCE = RANDOM.normal(size=(2, 3))
EVERY = {
    "rows": (2, 4),
    "n": (3,),
    "b": (2,),
    "s": 4,
    "dim": 1,
    "line": "A2",
    "aclnn": True,
    "eps": 0.01,
    "epsilon": 0.01,
    "alpha": 0.3,
    "dtypes": {"x1": "float32", "xOut": "float32"},
    **dict.fromkeys(("gradOut", "gradOutput", "dy"), G),
}


def run(name, **arguments):
    return evaluated(RECORDS[name], **EVERY | arguments)


LAYER = {"input": X, "x": X, "weightOptional": ROW, "biasOptional": SHIFT}
ADA = LAYER | {"scale": SEQUENCE, "shift": SEQUENCE / 2}
SUM = {"x": X, "x1": X, "x2": OTHER, "gx": OTHER, "gamma": ROW, "beta": SHIFT, "biasOptional": None}
SUM |= {"additionalOutput": True, "dsumOptional": None}
BATCH = {"input": X, "weight": CHANNEL, "bias": OFFSET, "runningMean": OFFSET, "runningVar": CHANNEL**2}
BATCH |= {"b": 2, "s": (3,), "momentum": 0.1, "training": True}
SAVED = "_ _ _ saveMean saveInvstd"
GROUP = {"self": X, "input": X, "x": X, "gamma": CHANNEL, "beta": OFFSET, "group": 2, "numGroups": 2}
GROUP |= {"swishScale": 2.0, "activateSwish": True, "dgammaIsRequire": True, "dbetaIsRequire": True}
MASKED = {"x": X, "mask": OTHER > 0.8, "scale": 0.3}


@pytest.mark.parametrize(
    ("forward", "operands", "backward", "saved", "names", "result"),
    [
        ("LayerNorm", LAYER, "LayerNormBackward", "_ mean rstd", "input weightOptional biasOptional", 0),
        (
            "AdaLayerNormV2",
            ADA,
            "AdaLayerNormBackward",
            "_ mean rstd",
            "x scale shift weightOptional biasOptional",
            0,
        ),
        ("AddLayerNorm", SUM, "AddLayerNormGrad", "_ mean rstd", "x1 gamma beta", 0),
        ("DeepNorm", SUM, "DeepNormGrad", "mean rstd", "x gx beta gamma", 2),
        ("RmsNorm", SUM, "RmsNormGrad", "_ rstd", "x gamma", 0),
        ("BatchNorm", BATCH, "BatchNormBackward", SAVED, "input weight bias", 2),
        ("BatchNorm", BATCH | {"line": "950"}, "BatchNormBackward", SAVED, "input weight bias", 2),
        ("BatchNorm", BATCH | {"training": False}, "FastBatchNormBackward", SAVED, "input weight bias", 2),
        ("GroupNorm", GROUP, "GroupNormBackward", "_ mean rstd", "self gamma beta", 0),
        ("GroupNormSwish", GROUP, "GroupNormSwishGrad", "_ mean rstd", "x gamma beta", 0),
        ("Softmax", {"self": X}, "SoftmaxBackward", "output", "self", 0),
        ("LogSoftmax", {"self": X}, "LogSoftmaxBackward", "output", "self", 0),
        ("ScaledMaskedSoftmax", MASKED, "ScaledMaskedSoftmaxBackward", "y", "x", 0),
    ],
)
def test_a_gradient_is_the_derivative_of_its_forward_formula(
    forward, operands, backward, saved, names, result
):
    """`saved` names the forward results, and `names` the operands that the gradients belong to."""
    results = dict(zip(saved.split(), run(forward, **operands), strict=False))
    if forward.startswith("Group"):
        results |= {name: results[name].reshape(2, 2) for name in ("mean", "rstd")}
    for name, gradient in zip(names.split(), run(backward, **operands | results), strict=True):

        def changed(values, name=name):
            return run(forward, **operands | {name: values})[result]

        assert_is_gradient(gradient, changed, operands[name], G)


def test_the_steps_for_several_cards_add_up_to_one_batch_norm():
    *running, out, mean, invstd = run("BatchNorm", **BATCH | {"line": "950"})
    means, invstds = np.stack([run("BatchNormStats", input=each[None], s=(3,)) for each in X], 1)
    cards = BATCH | {"mean": means, "invstd": invstds, "counts": np.array([3.0, 3.0])}
    sums = {"totalSum": X.sum(2), "totalSquareSum": (X * X).sum(2), "sampleCount": np.array([3, 3])}
    sums |= {"mean": OFFSET, "variance": CHANNEL**2, "momentum": 0.1}
    for gathered in (run("BatchNormGatherStatsWithCounts", **cards), run("SyncBatchNormGatherStats", **sums)):
        np.testing.assert_allclose(gathered, [*running, mean, invstd])
    known = BATCH | {"mean": mean, "invstd": invstd}
    np.testing.assert_allclose(run("BatchNormElemt", **known)[0], out)
    total, moment, *weights = run("BatchNormReduceBackward", **known)
    (dx,) = run("BatchNormElemtBackward", **known, sumDy=total, sumDyXmu=moment, counter=np.array([3, 3]))
    whole = run("BatchNormBackward", **BATCH | {"line": "950"}, saveMean=mean, saveInvstd=invstd)
    for step, expected in zip((dx, *weights), whole, strict=True):
        np.testing.assert_allclose(step, expected)


@pytest.mark.parametrize(("line", "saved"), [("A2", 1.25), ("950", 1.25**-0.5)])
def test_batch_norm_runs_the_unbiased_variance_and_saves_by_line(line, saved):
    one = np.ones(1)
    operands = {"input": np.arange(1.0, 5)[:, None], "runningMean": one, "runningVar": one, "b": 4, "s": ()}
    results = run("BatchNorm", **BATCH | operands | {"weight": None, "bias": None, "eps": 0, "line": line})
    np.testing.assert_allclose([results[1], results[4]], [[16 / 15], [saved]])


def test_a_mask_decides_which_outputs_must_be_there():
    operator = operator_for("aclnnLayerNormBackward", docs="9.1")
    whole, part = operator.plain_call(), operator.plain_call(outputMask=(False, True, False))
    assert [*part.outputs] == ["gradWeightOut"]
    assert operator.expectation(part).valid
    assert operator.expectation(whole.with_args(gradBiasOut=None)).documented == [161001]
    # A library need not look at an output that is not asked for.
    spare = operator.expectation(
        part.with_args(gradBiasOut=operator.plain_call(("int32",) * 9)["gradBiasOut"])
    )
    assert [spare.verdict(status) for status in (0, 161002)] == ["unspecified"] * 2


def test_batch_norm_is_sent_in_each_format():
    operator = operator_for("aclnnBatchNorm", docs="9.1")
    check = next(each for each in checks_of(operator, "smoke") if each.id.endswith("float32/formats"))
    sent = {(len(call.input.shape), call.input.format) for call in check.calls(Stream("formats"))}
    assert sent == {(2, "NC"), (3, "NCL"), (4, "NCHW"), (5, "NCDHW"), (2, "ND"), (3, "ND"), (4, "ND")}


def test_gamma_says_which_axes_rms_norm_takes():
    operator = operator_for("aclnnRmsNorm", docs="9.1")
    x = np.ones((2, 3, 4), np.float32)
    assert operator.shapes.out_shapes((x, x[0], 1e-6)) == [(2, 3, 4), (2, 1, 1)]
    wrong = operator.build(operator.plain_typing, (x, x[:, 0], 1e-6))
    assert operator.expectation(wrong).documented == [561002]


def test_atlas_inference_gets_rows_of_a_whole_block():
    operator = operator_for("aclnnRmsNorm", docs="9.1", line="INF")
    assert operator.plain_call(operator.typing_for("float16")).input.shape == (16,)


@pytest.mark.parametrize("name", RECORDS)
def test_no_error_line_is_left_unread(name):
    operator = operator_for(f"aclnn{name}", docs="9.1", line="INF" if name == "InstanceNorm" else "A2")
    assert not [fact for fact in operator.unread if fact.status]
