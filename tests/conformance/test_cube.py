"""Matrix products, convolutions and pools: their windows, their indices and their gradients."""

import itertools

import numpy as np
import pytest

from cases.abi.products import Target
from cases.declaring.sizes import by_name
from cases.inputs.randomness import Stream
from cases.operators import RECORDS
from cases.pages.releases import bundled
from oracles.indexing.windows import InAMask, InWindows, Slide, Windows, packed
from tests.gradients import assert_is_gradient, evaluated


def bound(name):
    record = next(each for each in RECORDS if each.c_name == name)
    return record.bound(bundled("9.1").promise(f"aclnn{name}"), Target("A2", "9.1"))


def drawn(operator, shape, seed):
    """The sizes, attributes and float64 tensors of a call, by name."""
    stream = Stream(operator.api, seed)
    operands = operator.inputs.draw(operator.plain_typing, shape, stream, stream)
    named = operator.shapes.meanings(operator.shapes.solve(operands))
    for name, each in zip(operator.shapes.operand_names, operands, strict=True):
        if isinstance(each, np.ndarray):
            named[name] = each.astype(np.float64) if each.dtype.kind == "f" else each
    return named


def test_the_sizes_of_a_slide_are_those_with_its_count():
    for kernel, stride, pad, gap, up in itertools.product(
        (1, 2, 3, 5), (1, 2, 4), range(3), (1, 2), (False, True)
    ):
        slide = Slide(kernel, stride, min(pad, kernel // 2), min(pad, kernel // 2), gap, up)
        for count in (1, 2, 5):
            least, most = slide.sizes(count)
            assert [size for size in range(1, 40) if slide.count(size) == count] == [*range(least, most + 1)]


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("AvgPool2d", (2, 2, 3)),
        ("AvgPool3d", (1, 2, 1, 2)),
        ("AdaptiveAvgPool2d", (1, 2, 3)),
        ("AdaptiveAvgPool3d", (1, 2, 1, 2)),
        ("MaxPool2dWithIndices", (2, 2, 3)),
        ("MaxPool2dWithMask", (1, 2, 2, 3)),
        ("MaxPool3dWithArgmax", (1, 2, 1, 2)),
        ("AdaptiveMaxPool2d", (1, 2, 3)),
        ("AdaptiveMaxPool3d", (1, 2, 1, 2)),
    ],
)
def test_a_pools_gradient_is_the_derivative_of_the_pool(name, shape):
    forward, backward = bound(name), bound(f"{name}Backward")
    calls = (drawn(backward, shape, seed) for seed in range(200))
    small = (each for each in calls if 8 < each["self"].size < 64 and each.get("holds_indices", True))
    named = next(small)
    named["self"] = np.random.default_rng(0).normal(size=named["self"].shape)  # without ties
    if "indices" in named:
        named["indices"] = by_name(backward.declared["indices"].saved, named)

    def pooled(x):
        if forward.truths.exact:
            return by_name(forward.truths.formula, named | {"self": x})[0]
        return evaluated(forward, **named | {"self": x})[0]

    assert_is_gradient(evaluated(backward, **named)[0], pooled, named["self"], named["gradOutput"])


@pytest.mark.parametrize("transposed", [False, True])
def test_a_convolutions_gradients_are_its_derivatives(transposed):
    random = np.random.default_rng(1)
    tensors = {
        "input": random.normal(size=(2, 2, 5)),
        "weight": random.normal(size=(2, 1, 3)),
        "bias": np.ones(2),
    }
    result = (11,) if transposed else (2,)
    named = tensors | {
        "stride": (2,),
        "padding": (1,),
        "dilation": (2,),
        "groups": 2,
        "s": (5,),
        "result": result,
    }
    named |= {"transposed": transposed, "cubeMathType": 0, "line": "950", "outputMask": (True,) * 3}
    upstream, forward = random.normal(size=(2, 2, *result)), bound("Convolution")
    named["geometry"] = by_name(forward.shapes.derived["geometry"], named)
    gradients = evaluated(bound("ConvolutionBackward"), gradOutput=upstream, **named)
    for gradient, (name, x) in zip(gradients, tensors.items(), strict=True):
        assert_is_gradient(
            gradient, lambda x, name=name: evaluated(forward, **named | {name: x})[0], x, upstream
        )


def test_the_gradients_of_conv_tbc_are_its_derivatives():
    random = np.random.default_rng(2)
    tensors = {
        "self": random.normal(size=(4, 2, 2)),
        "weight": random.normal(size=(2, 2, 3)),
        "bias": np.ones(3),
    }
    named = tensors | {"pad": 1, "o": 5, "cubeMathType": 0, "line": "950"}
    upstream, forward = random.normal(size=(5, 2, 3)), bound("ConvTbc")
    gradients = evaluated(bound("ConvTbcBackward"), **named | {"self": upstream, "input": tensors["self"]})
    for gradient, (name, x) in zip(gradients, tensors.items(), strict=True):
        assert_is_gradient(
            gradient, lambda x, name=name: evaluated(forward, **named | {name: x})[0], x, upstream
        )


def test_an_index_must_name_a_maximum_of_its_own_window():
    x = np.array([[[5.0, 5.0, 1.0, 5.0]]])
    windows = Windows([Slide(1, 1, 0, 0, 1).spans(1), Slide(2, 2, 0, 0, 1).spans(4)])
    largest, first = windows.maxima(x)
    plain, mask = (kind(x, largest, -2, windows=windows, first=first) for kind in (InWindows, InAMask))
    assert plain.preferred.tolist() == [[[0, 3]]]
    for indices, right in (([1, 3], [True, True]), ([3, 2], [False, False]), ([-1, 7], [False, False])):
        assert plain.accepts(np.array(indices)).ravel().tolist() == right
        assert mask.accepts(packed(np.array(indices), 12)).tolist() == [*np.repeat(right, 4), *[True] * 4]


@pytest.mark.parametrize("name", ["Addmm", "Addbmm", "Baddbmm", "Addmv", "Addr"])
def test_a_beta_of_0_meets_nan_and_ignores_it(name):
    operator = bound(name)
    calls = (drawn(operator, (3,), seed) for seed in range(200))
    named = next(each for each in calls if each.get("beta", each.get("betaOptional")) == 0)
    assert np.isnan(named["self"]).any()
    assert np.isfinite(evaluated(operator, **named)[0]).all()
