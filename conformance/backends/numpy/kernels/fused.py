"""Short chains of steps that models run in one kernel."""

from __future__ import annotations

from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import computed, require
from conformance.backends.numpy.shapes import shaped, sizes_of


def _exp_segsum(x: Array) -> Any:
    sums = np.tril(np.repeat(x[..., None], x.shape[-1], -1), -1).cumsum(-2)
    return np.tril(np.exp(sums))


def _modulate(x: Array, scale: Any, shift: Any) -> Array:
    x = x if scale is None else x * (1 + scale.reshape(len(x), 1, -1))
    return x if shift is None else x + shift.reshape(len(x), 1, -1)


def _modulate_shapes(call: Call, x: Array, *others: Any) -> list[Shape]:
    b, _, d = sizes_of("b t d", x).values()
    for each in (each for each in others if each is not None):
        require(
            each.shape in ((b, d), (b, 1, d)) and (x.size or not each.size), "scale or shift does not fit"
        )
    return [x.shape]


def _modulate_backward(g: Array, x: Array, scale: Any, shift: Any) -> Any:
    return g if scale is None else g * scale[:, None], (g * x).sum(1), g.sum(1)


def _modulate_backward_shapes(call: Call, g: Array, *others: Any) -> list[Shape]:
    sizes = sizes_of("b t d, b t d, b d, b d", g, *others)
    for name in ("scale", "shift"):
        require(call.args[name] is None or call.args[f"grad_{name}"], f"grad_{name} is NULL")
    return [*_modulate_shapes(call, g, *others[1:]), *[(sizes["b"], sizes["d"])] * 2]


def _scale(x: Array, scale: Array, bias: Any, axis: int, count: int, from_blob: bool) -> Array:
    later = (..., *[None] * (x.ndim - axis % x.ndim - scale.ndim))
    return x * scale[later] if bias is None else x * scale[later] + bias[later]


def _scale_shapes(
    call: Call, x: Array, scale: Array, bias: Any, axis: int, count: int, from_blob: bool
) -> list[Shape]:
    require(-x.ndim <= axis < x.ndim and count >= -1, "axis or numAxes is out of range")
    rest = x.shape[axis:]
    count = scale.ndim if not from_blob else len(rest) if count == -1 else count
    require(count <= len(rest) and scale.shape == (rest[:count] or (1,)), "scale does not fit")
    return [x.shape]


KERNELS = {
    "ExpSegsum": computed(_exp_segsum, shaped("*b n -> *b n n")),
    "MaskedScale": computed(lambda x, mask, scale: x * mask * np.float32(scale), shaped("*s, *s -> *s")),
    "Modulate": computed(_modulate, _modulate_shapes),
    "ModulateBackward": computed(
        _modulate_backward,
        _modulate_backward_shapes,
        optional=(2, 3),
        optional_outputs=("grad_scale", "grad_shift"),
    ),
    "Scale": computed(_scale, _scale_shapes, optional=(2,)),
}
