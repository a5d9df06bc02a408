"""Attention: the calls that models make, the meaning of each window, and the gradients."""

import numpy as np
import pytest

from cases.abi.products import Target
from cases.declaring.sizes import by_name
from cases.families.attention_plan import NO_LIMIT
from cases.inputs.randomness import Stream
from cases.operators.registry import Catalogue, Registry
from cases.pages.releases import NEWEST, bundled
from tests.gradients import assert_is_gradient, evaluated

REGISTRY = Registry(Catalogue(), bundled(NEWEST), Target(line="A2"))
FORWARD, BACKWARD = REGISTRY["aclnnFlashAttentionScore"], REGISTRY["aclnnFlashAttentionScoreGrad"]


def normal(*shape, dtype=np.float32):
    return Stream(shape).normal(int(np.prod(shape))).reshape(shape).astype(dtype)


def model_operands(mask, next_tokens=NO_LIMIT, before=NO_LIMIT, mode=0):
    """Four query heads share two key heads, and 3 queries meet 5 keys."""
    q, k = normal(2, 4, 3, 8), normal(2, 2, 5, 8)
    return (q, k, -k, None, None, None, mask, None, 0.3, 1.0, before, next_tokens, 4, "BNSD", 0, mode)


def is_valid(operator, operands):
    typing = operator.typing_for("float32", {"attenMaskOptional": "bool"})
    return operator.expectation(operator.build(typing, operands)).valid


def plan_of(operands):
    return FORWARD.shapes.meanings(FORWARD.shapes.solve(operands))["plan"]


@pytest.mark.parametrize(
    ("mask", "next_tokens"),
    [
        (None, NO_LIMIT),
        (~np.tri(3, 5, dtype=bool), 0),
        (np.zeros((2, 1, 3, 5), bool), NO_LIMIT),
        (np.zeros((2, 4, 3, 5), bool), NO_LIMIT),
    ],
)
def test_the_calls_of_models_are_valid(mask, next_tokens):
    assert is_valid(FORWARD, model_operands(mask, next_tokens))


@pytest.mark.parametrize(("hides", "next_tokens"), [(True, NO_LIMIT), (False, 0)])
def test_a_mask_that_hides_a_row_or_leaves_the_window_is_repaired(hides, next_tokens):
    operands = model_operands(np.full((2, 1, 3, 5), hides), next_tokens)
    assert not is_valid(FORWARD, operands)
    assert is_valid(FORWARD, FORWARD.inputs.without_undefined((), operands))


def test_saved_operands_are_repaired():
    q, k, v, *others = model_operands(None)
    wrong = np.zeros((2, 4, 3, 8), np.float32)
    operands = (q, k, v, q, *others[:4], wrong, wrong, None, wrong, *others[4:])
    repaired = BACKWARD.inputs.without_undefined((), operands)
    scores = q @ k.repeat(2, 1).swapaxes(2, 3) * 0.3
    e = np.exp(scores - scores.max(-1, keepdims=True))
    assert is_valid(BACKWARD, repaired)
    np.testing.assert_allclose(repaired[8][..., 7], scores.max(-1), atol=1e-5)
    np.testing.assert_allclose(repaired[9][..., 7], e.sum(-1), atol=1e-5)
    np.testing.assert_allclose(repaired[11], e / e.sum(-1, keepdims=True) @ v.repeat(2, 1), atol=1e-5)


@pytest.mark.parametrize(
    ("mode", "rows"), [(2, "x.... xx... xxx.."), (3, "xxx.. xxxx. xxxxx"), (4, ".xx.. ..xx. ...xx")]
)
def test_the_keys_that_each_sparse_mode_leaves(mode, rows):
    mask = ~np.tri(2048, dtype=bool)
    hidden = plan_of(model_operands(mask, 0, 1, mode)).hidden(mask)[0, 0]
    assert " ".join("".join(".x"[not each] for each in row) for row in hidden) == rows


def arguments_of(operator, operands):
    given = dict(zip(operator.shapes.operand_names, operands, strict=True))
    wide = {
        name: each.astype(float) for name, each in given.items() if getattr(each, "dtype", "") == "float32"
    }
    return operator.shapes.meanings(operator.shapes.solve(operands)) | given | wide


@pytest.mark.parametrize(
    ("forward", "backward", "shape"),
    [
        ("FlashAttentionScoreV2", "FlashAttentionScoreGradV2", (2, 1, 4)),
        ("FlashAttentionVarLenScore", "FlashAttentionUnpaddingScoreGrad", (4, 2, 2)),
    ],
)
def test_attentions_gradient(forward, backward, shape):
    forward, backward = REGISTRY[f"aclnn{forward}"], REGISTRY[f"aclnn{backward}"]
    wish = {"form": 0, "b": 1, "numHeads": 2, "nk": 1, "sq": 3, "sk": 4, "d": 2, "absent": set()}
    operands = next(backward.inputs._each(backward.plain_typing, [wish], "random", Stream(shape)))
    given = arguments_of(backward, operands)
    for name, gradient in zip(("query", "key", "value"), evaluated(backward, **given), strict=False):
        assert_is_gradient(
            gradient,
            lambda x, name=name: by_name(forward.truths.formula, given | {name: x})[3],
            given[name],
            given["dy"],
        )


def assert_are_gradients(forward, backward, given, names, upstream, place=0):
    forward, backward = REGISTRY[f"aclnn{forward}"], REGISTRY[f"aclnn{backward}"]
    for name, gradient in zip(names.split(), evaluated(backward, **given), strict=False):
        assert_is_gradient(
            gradient,
            lambda x, name=name: evaluated(forward, **given | {name: x})[place],
            given[name],
            given[upstream],
        )


def narrow_arguments(api, wish, *names):
    """With these tensors cut to two columns, and without the saved ones, which would no longer fit."""
    operator = REGISTRY[api]
    operands = next(operator.inputs._each(operator.plain_typing, [wish], "random", Stream(api)))
    given = arguments_of(operator, operands)
    given |= {name: given[name][..., :2].astype(float) for name in names}
    return (
        given
        | {"dtypes": {"query": "float32"}}
        | dict.fromkeys(("softmaxMax", "softmaxSum", "attentionIn", "attentionOut"))
    )


def test_the_gradient_of_attention_with_ropes():
    names, backward = "query queryRope key keyRope value", "FlashAttentionUnpaddingScoreGradV3"
    wish = {"numHeads": 2, "nk": 1, "sq": 3, "sk": 6, "scaleValue": 1.0, "sparseMode": 1, "style": "open"}
    given = narrow_arguments(f"aclnn{backward}", wish | {"nextTokens": NO_LIMIT}, "dy", *names.split())
    assert_are_gradients("FlashAttentionVarLenScoreV3", backward, given, names, "dy", 3)


def test_the_gradient_of_selected_attention():
    wish = {"numHeads": 2, "nk": 1, "sq": 2, "sk": 48, "scaleValue": 1.0, "selectedBlockSize": 16}
    given = narrow_arguments("aclnnNsaSelectedAttentionGrad", wish, "query", "key", "value", "dy")
    assert_are_gradients(
        "NsaSelectedAttention", "NsaSelectedAttentionGrad", given, "query key value", "dy", 2
    )


def test_a_query_sees_the_selected_blocks_of_its_own_sequence():
    operator = REGISTRY["aclnnNsaSelectedAttention"]
    query, key = np.zeros((2, 1, 192), np.float32), np.zeros((80, 1, 192), np.float32)
    value = np.broadcast_to(np.arange(80, dtype=np.float32)[:, None, None] // 16, (80, 1, 128))
    indices = np.array([[[1]], [[2]]], np.int32)
    operands = (query, key, value, indices, None, (1, 2), (32, 80), 1.0, 1, "TND", 0, 16, 1)
    assert evaluated(operator, **arguments_of(operator, operands))[2][:, 0, 0].tolist() == [1, 4]


def test_a_window_stays_in_its_sequence_and_has_the_right_gradient():
    given = {"actSeqLen": (6, 8, 12), "block": 3, "compressStride": 2}
    places = {"input": np.arange(12.0).reshape(12, 1, 1), "weight": np.array([[1.0], [0], [0]])}
    assert evaluated(REGISTRY["aclnnNsaCompress"], **given, **places)[0].ravel().tolist() == [0, 2, 8]
    given |= {"input": normal(12, 2, 2, dtype=float), "weight": normal(3, 2, dtype=float)}
    given |= {"outputGrad": normal(3, 2, 2, dtype=float)}
    assert_are_gradients("NsaCompress", "NsaCompressGrad", given, "input weight", "outputGrad")


def test_an_erratum_gives_v4_the_parameter_that_its_page_omits():
    names = list(REGISTRY["aclnnFusedInferAttentionScoreV4"].signature.kinds)
    assert names[27:30] == ["dequantScaleQueryOptional", "learnableSinkOptional", "numHeads"]


@pytest.mark.parametrize("mode", [0, 1])
def test_the_gradient_of_a_rotation(mode):
    given = {"x": normal(2, 2, 2, 4, dtype=float), "cos": normal(1, 2, 1, 4, dtype=float), "mode": mode}
    given |= {"sin": given["cos"][..., ::-1] + 1, "dy": given["x"][::-1] + 1}
    forward, backward = (REGISTRY[f"aclnnRotaryPositionEmbedding{each}"] for each in ("", "Grad"))
    gradients = evaluated(backward, xOptional=given["x"], **given)
    for name, gradient in zip(("x", "cos", "sin"), gradients, strict=True):
        assert_is_gradient(
            gradient,
            lambda x, name=name: evaluated(forward, **given | {name: x})[0],
            given[name],
            given["dy"],
        )


def test_the_gradient_of_deformable_attention():
    given = {
        "value": normal(1, 8, 1, 2, dtype=float),
        "spatialShape": np.array([[2, 3], [2, 1]]),
        "levelStartIndex": np.array([0, 6]),
        "location": Stream("places").uniform(8).reshape(1, 1, 1, 2, 2, 2),
        "attnWeight": normal(1, 1, 1, 2, 2, dtype=float),
        "gradOutput": normal(1, 1, 2, dtype=float),
    }
    forward = REGISTRY["aclnnMultiScaleDeformableAttnFunction"]
    gradients = evaluated(REGISTRY["aclnnMultiScaleDeformableAttentionGrad"], **given)
    for name, gradient in zip(("value", "location", "attnWeight"), gradients, strict=True):
        assert_is_gradient(
            gradient,
            lambda x, name=name: evaluated(forward, **given | {name: x})[0],
            given[name],
            given["gradOutput"],
        )
