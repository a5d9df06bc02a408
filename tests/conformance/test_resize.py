"""The formulas of the families resize and vision, against their derivatives and small known cases."""

import numpy as np
import pytest

from cases.operators import RECORDS
from oracles.bounds import Arithmetic, Value
from oracles.bounds.interpolation import CUBIC, LINEAR, Stencil, cubic
from oracles.bounds.resizing import Nearest, Smooth, Stretch, resized
from oracles.indexing.windows import Slide
from tests.gradients import assert_is_gradient, evaluated

NAMED = {record.c_name: record for record in RECORDS}


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def value(values):
    return Value.of(np.asarray(values, float), Arithmetic())


@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize(
    "method", [Nearest(0), Nearest(0.5), Smooth(LINEAR), Smooth(CUBIC), Smooth(cubic(-0.5), True)]
)
def test_a_resized_gradient_is_the_derivative(method, aligned):
    axes = [Stretch(3, 7, 2.4, aligned and isinstance(method, Smooth)), Stretch(5, 2, 0, False)]
    upstream = normal(7, 2)
    gradient = resized(value(upstream), method, axes, True).centre
    assert_is_gradient(
        gradient, lambda x: resized(value(x), method, axes, False).centre, normal(3, 5), upstream
    )


def test_a_nearest_pixel_is_open_only_where_float32_can_miss_a_step():
    def open_places(size, count):
        low, high = Nearest(0).choices(Stretch(size, count, 0, False))
        return np.flatnonzero(low != high).tolist()

    assert [open_places(*each) for each in ((500, 1000), (500, 1500), (1000, 500), (200, 300))] == [[]] * 4
    assert np.float32(41) * np.float32(1 / 41) < 1
    assert open_places(2, 82) == [41]


def test_a_nan_must_reach_the_results_that_it_has_weight_in():
    result = resized(value([[np.nan, 1, 2], [1, 2, 3]]), Smooth(LINEAR), [Stretch(3, 6, 0, False)], False)
    assert np.isnan(result.centre[0, :3]).all() and not result.radius[0, :3].any()
    assert np.isinf(result.radius[0, 3:]).all() and result.radius[1].max() < 1e-5


def test_a_place_beside_a_pixel_leaves_the_slope_open_but_not_the_sample():
    place = Value(np.array([1 + 1e-9, 1.5]), np.array(1e-6), Arithmetic())
    stencil = Stencil.around([place], [3], 0, LINEAR, "zeros")
    pixels = stencil.pixels(value([[0], [1], [5]]))
    samples, slopes = ((pixels * stencil.weights(axis)).sum((0, 2)) for axis in (None, 0))
    assert samples.radius.max() < 1e-4 and slopes.centre.tolist() == [4, 4]
    assert slopes.radius[0] >= 3 and slopes.radius[1] < 1e-4


@pytest.mark.parametrize("paddingMode", range(3))
@pytest.mark.parametrize(("axes", "mode", "aligned"), [(2, 0, True), (2, 2, False), (3, 0, False)])
def test_a_sampled_gradient_is_the_derivative(axes, mode, aligned, paddingMode):
    points = (1, 2, 3)[-axes:]
    tensors = {"input": normal(1, 2, *(2, 2, 3)[-axes:]), "grid": normal(1, *points, axes)}
    modes = {"interpolationMode": mode, "paddingMode": paddingMode, "alignCorners": aligned}
    upstream, name = normal(1, 2, *points), f"GridSampler{axes}D"
    gradients = evaluated(NAMED[f"{name}Backward"], gradOutput=upstream, **tensors, **modes)
    for key, gradient in zip(tensors, gradients, strict=True):
        assert_is_gradient(gradient, forward(name, key, tensors | modes), tensors[key], upstream)


def forward(name, key, arguments):
    return lambda x: evaluated(NAMED[name], **arguments | {key: x})[0]


def test_the_deformable_gradients_are_the_derivatives():
    tensors = {
        "x": normal(1, 2, 2, 3),
        "weight": normal(2, 2, 1, 2),
        "offset": normal(1, 12, 2, 2),
        "biasOptional": normal(2),
    }
    arguments = tensors | {
        "groups": 1,
        "slides": [Slide(k, 1, 0, 0, 1) for k in (1, 2)],
        "k": (1, 2),
        "o": (2, 2),
    }
    upstream, samples = normal(1, 2, 2, 2), evaluated(NAMED["DeformableConv2d"], **arguments)[1]
    gradients = evaluated(
        NAMED["DeformableConv2dBackward"], gradOutput=upstream, offsetOut=samples, **arguments
    )
    for key, gradient in zip(tensors, gradients, strict=True):
        assert_is_gradient(gradient, forward("DeformableConv2d", key, arguments), tensors[key], upstream)


@pytest.mark.parametrize(("samples", "aligned"), [(0, True), (2, False)])
def test_a_regions_gradient_is_the_derivative(samples, aligned):
    x, upstream = normal(2, 1, 3, 4), normal(2, 1, 2, 1)
    arguments = {
        "boxes": np.array([[1, 0.5, 1, 7, 6], [1, 3, 0, 3.5, 2]]),
        "geometry": ((3, 4), (2, 1), 0.5, samples, aligned),
    }
    (gradient,) = evaluated(NAMED["RoiAlignV2Backward"], gradOutput=upstream, inputShape=x.shape, **arguments)
    assert_is_gradient(gradient, forward("RoiAlignV2", "self", arguments), x, upstream)


@pytest.mark.parametrize(
    ("kept", "is_right"),
    [
        ((0, 2), True),
        ((1, 2), True),
        ((0, 1), False),
        ((0, -1), False),
        ((0, 0), False),
        ((0, 3), False),
        ((0, 4), False),
    ],
)
def test_either_of_two_equal_boxes_may_be_selected(kept, is_right):
    (truth,) = evaluated(
        NAMED["NonMaxSuppression"],
        boxes=np.array([[[0.0, 0, 4, 4], [0, 0, 4, 5], [8, 8, 9, 9], [6, 6, 7, 7]]]),
        scores=np.array([[[0.9, 0.9, 0.5, 0.4]]]),
        maxOutputBoxesPerClass=(2,),
        iouThreshold=(0.5,),
        scoreThreshold=(0,),
        centerPointBox=0,
    )
    assert (not any(truth.tests(np.array([[0, 0, each] for each in kept])))) == is_right
