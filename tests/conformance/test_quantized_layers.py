"""The whole layers of a quantized model."""

import numpy as np
import pytest

from cases.inputs.randomness import Stream
from cases.operators.quantized_layers import quant_matmul_dequant, swiglu_group_quant_grad
from tests.gradients import assert_is_gradient, evaluated


@pytest.mark.parametrize("limit", [-1.0, 1.5])
def test_the_gradient_of_a_weighted_and_clamped_swiglu(limit):
    """The forward operator has only 8-bit results, so its steps before the rounding are written out here."""
    x, weight, upstream = (2 * Stream(n).normal(3 * n).reshape(3, n) for n in (8, 1, 4))
    most, is_live = np.inf if limit < 0 else limit, np.array([[1], [1], [0]])

    def swiglu(x):
        gated, other = np.minimum(x[:, :4], most), x[:, 4:].clip(-most, most)
        return gated / (1 + np.exp(-gated)) * other

    given = {"gradY": upstream, "x": x, "weightOptional": weight, "yOriginOptional": swiglu(x)}
    given |= {"groupIndexOptional": np.array([1, 0, 1]), "clampLimit": limit, "rows": (3,)}
    of_x, of_weight = evaluated(swiglu_group_quant_grad, **given)
    assert_is_gradient(of_x, lambda x: swiglu(x) * weight * is_live, x, upstream)
    assert_is_gradient(of_weight, lambda weight: swiglu(x) * weight * is_live, weight, upstream)


def test_a_linear_layer_rounds_and_saturates_its_input():
    given = {
        "x": np.array([[0.7, 1000]]),
        "weight": np.eye(2, dtype=np.int8),
        "weightScale": np.array([1.0, 2]),
    }
    given |= {"xScaleOptional": np.array([0.5]), "smoothScaleOptional": np.array([2.0, 1])}
    assert evaluated(quant_matmul_dequant, **given)[0].tolist() == [[1.5, 127]]
