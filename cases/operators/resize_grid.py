"""The members of the family resize that sample an image at the places in a grid, and make such a grid."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from cases.abi.call import Shape
from cases.abi.dtypes import Array, convert
from cases.declaring.attributes import AnyNumber, Drawn, OneOf
from cases.declaring.condition_texts import NOT_OFFERED
from cases.declaring.domains import Between, Moderate, Operand
from cases.declaring.few_inputs import FewInputs
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.record import operator
from cases.declaring.shorthands import Dtypes
from cases.declaring.sizes import Known, Size
from cases.declaring.windows import CHANNELS_LAST
from cases.inputs.randomness import Chooser, Stream
from oracles.bounds import Value
from oracles.bounds.interpolation import CUBIC, LINEAR, Stencil, are_moderate, as_images, as_rows, first_rows

_BILINEAR, _NEAREST, _BICUBIC = range(3)
_BASE_ROUNDOFFS = 16  # of a place from -1 to 1, which takes a division, a product and a sum, and again


@dataclass(frozen=True)
class _Grid(Between):
    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        """With few bits, places lie on pixels, ties and borders. Some lie behind several mirrors."""
        places = stream.uniform(math.prod(shape), -1, 1) * stream.pick((1.2, 1.2, 1, 6))
        steps = stream.pick((8, 32, 2**40, 2**40))
        return convert(np.rint(places * steps).reshape(shape) / steps, dtype)


def _stencil(
    input: Any, grid: Any, interpolationMode: int, paddingMode: int, alignCorners: bool
) -> Stencil | None:
    """The grid's coordinates start with the last axis."""
    sizes = input.shape[2:]
    places = [(grid[..., -1 - k] + 1) * ((size - alignCorners) / 2) for k, size in enumerate(sizes)]
    places = places if alignCorners else [each - 0.5 for each in places]
    padding = ("zeros", "border", "reflect" if alignCorners else "symmetric")[paddingMode]
    starts = first_rows(input.shape, grid.ndim - 1)
    return Stencil.around(places, sizes, starts, (LINEAR, None, CUBIC)[interpolationMode], padding)


def _sampled(input: Any, grid: Any, interpolationMode: int, paddingMode: int, alignCorners: bool) -> Any:
    stencil = _stencil(input, grid, interpolationMode, paddingMode, alignCorners)
    if not (stencil and are_moderate(input)):
        return None
    return np.moveaxis((stencil.pixels(as_rows(input)) * stencil.weights()).sum(0), -1, 1)


def _gradients(
    gradOutput: Any, input: Any, grid: Any, interpolationMode: int, paddingMode: int, alignCorners: bool
) -> Any:
    stencil = _stencil(input, grid, interpolationMode, paddingMode, alignCorners)
    if not gradOutput.size:
        return np.zeros(input.shape), np.zeros(grid.shape)
    if not (stencil and are_moderate(input, gradOutput)):
        return None
    rows, dy = as_rows(input), np.moveaxis(gradOutput, 1, -1)
    products = stencil.pixels(rows) * dy
    slopes = [
        (products * stencil.weights(axis)).sum((0, -1)) * ((size - alignCorners) / 2)
        for axis, size in enumerate(input.shape[2:])
    ]
    return as_images(stencil.spread(dy, len(rows)), input.shape), np.stack(slopes[::-1], -1)


def _is_offered(interpolationMode: int, paddingMode: int, c: int, line: str, dtypes: Dtypes) -> bool:
    """Of the forward call in two dimensions. The page's notes and its errors differ on bicubic bfloat16."""
    dtype, is_plain = dtypes["input"], (interpolationMode, paddingMode) == (_BILINEAR, 0)
    if line in ("200I", "INF"):
        return is_plain and (dtype == "float32" if line == "INF" else (dtype, c) == ("float16", 32))
    return interpolationMode != _BICUBIC or (dtype in ("float32", "float16") and line != "TRN")


def _sampler(axes: int, is_backward: bool) -> Operator:
    image, grid, run = "n c *s", f"n *o {axes}", "o" if is_backward else "s"
    first: dict[str, Any] = {}
    last: dict[str, Any] = {"out": Operand("n c *o", dtype="input")}
    conditions = [Condition("an axis of the image is empty", lambda s: all(s), "image", "empty-image")]
    if is_backward:
        first = {"gradOutput": Moderate("n c *o")}
        last = {
            "outputMask": AnyNumber((True, True), *itertools.product((True, False), repeat=2)),
            "inputGrad": Operand(image, dtype="input", is_scratch=lambda outputMask: not outputMask[0]),
            "gridGrad": Operand(grid, dtype="input", is_scratch=lambda outputMask: not outputMask[1]),
        }
        conditions.append(
            Condition(
                "outputMask does not have two items", lambda outputMask: len(outputMask) == 2, "outputMask"
            )
        )
    elif axes == 2:
        conditions.append(Condition(NOT_OFFERED, _is_offered))
    large = [(1, 32, *(3, 17, 24)[-axes:]), (1, 300, *(2, 3, 5)[-axes:]), (2, 1, *(2, 9, 300)[-axes:])]
    return operator(
        f"GridSampler{axes}D{'Backward' * is_backward}",
        family="resize",
        along=run,
        **first,
        input=Moderate(image, dtype="gradOutput" if is_backward else ()),
        grid=_Grid(grid, dtype="input"),
        interpolationMode=OneOf(_BILINEAR, *range(5 - axes)),
        paddingMode=range(3),
        alignCorners=(False, True),
        **last,
        sizes={
            each: Size(
                ranks=range(axes, axes + 1),
                like="" if each == run else run,
                affordable=2**62 if each == run else 400,
            )
            for each in "so"
        },
        conditions=[CHANNELS_LAST, *conditions],
        options={
            "uncovered_lines": ("200I",),  # it takes only float16 with 32 channels
            "inputs": FewInputs(
                lambda known: [(run, axes - 1)],
                examples=[(shape, {}) for shape in large],
                longest=(3, 9, *(4, 7, 19)[-axes:]),
            ),
        },
    )(_gradients if is_backward else _sampled)


@dataclass(frozen=True)
class _ImageSize(Drawn):
    FOLLOWS_SIZES = True

    def allows(self, value: Any, known: Known) -> bool:
        return bool(len(value) == 4 + known["form"] and value[0] == known["n"] and min(value) >= 0)


def _image_size(n: int, form: int, choose: Chooser) -> Shape:
    sizes = [choose.pick((3, 2, 1, 8, 7, 17)) for _ in range(1 + form)]
    return n, 3, *sizes, choose.pick((4, 1, 2, 33, 300))


@operator(
    "AffineGrid",
    family="resize",
    theta=Moderate("n 2 3 | n 3 4"),
    size=_ImageSize(_image_size),
    alignCorners=(False, True),
    out=Operand(lambda n, size: (n, *size[2:], len(size) - 2), dtype="theta"),
    sizes={"n": Size(affordable=40)},
    conditions=[
        Condition("a size is outside the page's range", lambda size: min(size) > 0 and max(size) <= 100000)
    ],
    options={"inputs": FewInputs(lambda known: (), examples=[((33, 2, 3), {})], longest=(3, 3, 4))},
)
def affine_grid(theta: Any, size: Shape, alignCorners: bool) -> Any:
    sizes, arithmetic = size[2:], theta.arithmetic
    lines = (
        np.arange(1 - each, each, 2, dtype=arithmetic.wide) / max(each - alignCorners, 1) for each in sizes
    )
    places = np.stack([*np.meshgrid(*lines, indexing="ij")[::-1], np.ones(sizes)], -1)
    errors = np.append(np.full(len(sizes), _BASE_ROUNDOFFS * arithmetic.roundoff), 0)
    grid = Value(places.reshape(-1, len(errors)), errors, arithmetic) @ theta.swapaxes(1, 2)
    return grid.reshape(len(theta), *sizes, len(sizes))


RECORDS = [*itertools.starmap(_sampler, itertools.product((2, 3), (False, True))), affine_grid]
