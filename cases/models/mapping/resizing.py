"""Resized and sampled images."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from cases.models.launching import Unmapped, differentiable, launch, session, with_gradients
from cases.models.mapping.products import per_axis
from cases.models.mapping.table import MAPPINGS, maps
from cases.models.symbols import Symbol

_ENTRY_POINTS = {
    "upsample_nearest1d": ("Nearest1dV2", "Nearest1dBackward"),
    "upsample_nearest2d": ("Nearest2dV2", "Nearest2dBackward"),
    "upsample_nearest3d": ("Nearest3d", "Nearest3dBackward"),
    **{f"_upsample_nearest_exact{k}d": (f"NearestExact{k}d", f"NearestExact{k}dBackward") for k in "123"},
    "upsample_linear1d": ("Linear1d", "Linear1dBackward"),
    "upsample_bilinear2d": ("Bilinear2d", "Bilinear2dBackwardV2"),
    "upsample_trilinear3d": ("Trilinear3d", "Trilinear3dBackward"),
    "upsample_bicubic2d": ("Bicubic2d", "Bicubic2dBackward"),
    "_upsample_bilinear2d_aa": ("Bilinear2dAA", "Bilinear2dAABackward"),
    "_upsample_bicubic2d_aa": ("Bicubic2dAA", "Bicubic2dAAGrad"),
}
_WITH_NEGATIVE_SCALES = ("Nearest1dV2", "Nearest1dBackward", "Nearest2dV2", "Nearest2dBackward", "Linear1d")
_MODES, _PADDINGS = ("bilinear", "nearest", "bicubic"), ("zeros", "border", "reflection")


def _launch(name: str, x: Symbol, lists: Sequence[Any], more: Sequence[Any]) -> Any:
    """`more` holds align_corners, unless the mode is nearest, and then the scales that are given."""
    flags, absent = int("Nearest" not in name), -1 if name in _WITH_NEGATIVE_SCALES else 0
    scales = [*more[flags:], None, None, None][: x.ndim - 2]
    return launch(f"Upsample{name}", x, *lists, *more[:flags], *(each or absent for each in scales))


def _upsample(function: str, x: Symbol, output_size: Any, *more: Any) -> Symbol:
    """The overload vec takes the scales as one list, and then needs no size."""
    if more and isinstance(more[-1], list | tuple):
        output_size = [int(size * each) for size, each in zip(x.shape[2:], more[-1], strict=True)]
        more = (*more[:-1], *more[-1])
    forward, backward = _ENTRY_POINTS[function]
    result = _launch(forward, x, [output_size], more)
    return with_gradients(result, (x, lambda g: _launch(backward, g, [output_size, x.shape], more)))


def _upsample_backward(name: str, gradient: Symbol, output_size: Any, input_size: Any, *more: Any) -> Any:
    return _launch(name, gradient, [output_size, input_size], more)


for _function, (_, _backward) in _ENTRY_POINTS.items():
    maps(_function)(functools.partial(_upsample, _function))
    maps(f"{_function}_backward")(functools.partial(_upsample_backward, _backward))


@maps("interpolate Functional.upsample")
def _interpolate(
    x: Symbol,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Any:
    axes = x.ndim - 2
    scales = [] if size is not None else per_axis(scale_factor, axes)
    sizes = [int(own * each) for own, each in zip(x.shape[2:], scales, strict=False)] or per_axis(size, axes)
    if mode == "area":
        return MAPPINGS[f"adaptive_avg_pool{axes}d"](x, sizes)
    function = f"upsample_{mode.replace('-', '_')}{axes}d"
    function = f"_{function}_aa" if antialias else f"_{function}" if mode == "nearest-exact" else function
    flags = [] if "nearest" in mode else [bool(align_corners)]
    return _upsample(function, x, sizes, *flags, *([] if recompute_scale_factor else scales))


@maps("grid_sampler_2d_backward grid_sampler_3d_backward")
def _sampling_gradients(gradient: Symbol, x: Symbol, grid: Symbol, *attributes: Any) -> list[Symbol | None]:
    results = launch(f"GridSampler{x.ndim - 2}DBackward", gradient, x, grid, *attributes)
    return [each if is_wanted else None for each, is_wanted in zip(results, attributes[-1], strict=True)]


@maps("grid_sampler grid_sampler_2d grid_sampler_3d")
def _sample(x: Symbol, grid: Symbol, *modes: Any) -> Symbol:
    result = launch(f"GridSampler{x.ndim - 2}D", x, grid, *modes)
    return differentiable(
        result, [x, grid], lambda g, wanted: _sampling_gradients(g, x, grid, *modes, wanted)
    )


@maps("grid_sample")
def _grid_sample(
    x: Symbol, grid: Symbol, mode: str = "bilinear", padding_mode: str = "zeros", align_corners: Any = None
) -> Symbol:
    return _sample(x, grid, _MODES.index(mode), _PADDINGS.index(padding_mode), bool(align_corners))


@maps("affine_grid_generator_backward")
def _affine_gradient(gradient: Symbol, *attributes: Any) -> Any:
    """torch_npu builds the plain grid from other operators, and multiplies it by the gradient."""
    if session().has_values:
        raise Unmapped("the suite does not know which entry points its gradient launches")
    places = gradient.reshape(gradient.shape[0], -1, gradient.shape[-1])
    plain = Symbol(gradient.dtype, (*places.shape[:2], places.shape[2] + 1))
    return MAPPINGS["bmm"](plain.T, places).T


@maps("affine_grid affine_grid_generator")
def _affine_grid(theta: Symbol, size: Any, align_corners: Any = None) -> Symbol:
    return with_gradients(launch("AffineGrid", theta, size, bool(align_corners)), (theta, _affine_gradient))
