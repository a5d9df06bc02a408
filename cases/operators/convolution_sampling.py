"""The members of the family convolution that move each tap of each window: col2im and the deformable one."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from cases.abi.call import Shape
from cases.abi.dtypes import Array
from cases.declaring.attributes import OneOf, SizesOf
from cases.declaring.domains import Between, Operand, Optional
from cases.declaring.formula import Alternative
from cases.declaring.named_shapes import Condition
from cases.declaring.record import operator
from cases.declaring.sizes import Size
from cases.declaring.sparing import SmallInputs, sparing
from cases.declaring.windows import Image, PerAxis
from cases.inputs.randomness import Chooser
from oracles.bounds import products, stored
from oracles.indexing.windows import Slide


def _listed(*values: int, axes: int = 2, start: Shape = ()) -> PerAxis:
    def draw(image: Image, choose: Chooser) -> Shape:
        return (*start, *image.each(choose, values)[len(start) :])

    return PerAxis(draw, axes, least=min(values), also=())


def _slides(kernelSize: Shape, stride: Shape, padding: Shape, dilation: Shape) -> list[Slide]:
    sides = (padding, padding) if len(padding) == 2 else (padding[::2], padding[1::2])
    return list(
        map(functools.partial(Slide, may_start_behind=True), kernelSize, stride[-2:], *sides, dilation[-2:])
    )


_FITS_INT32 = Condition(
    "a stride, pad or dilation does not fit int32",
    lambda stride, padding, dilation: max(*stride, *padding, *dilation) < 2**31,
)


def _divisor(number: int, choose: Chooser) -> int:
    return choose.pick([each for each in (3, 2, 3, 7, 5, 1) if not number % each])


def _kernel(image: Image, choose: Chooser) -> Shape:
    height = _divisor(image.known["r"], choose)
    return height, _divisor(image.known["r"] // height, choose)


def _input_size(image: Image, choose: Chooser) -> Shape:
    columns = max(image.known["q"], 1)
    few = choose.pick([each for each in range(min(columns, 64), 0, -1) if not columns % each])
    slides = _slides(*(image.known[name] for name in ("kernelSize", "stride", "padding", "dilation")))
    limits = map(Slide.sizes, slides, (few, columns // few))
    return tuple(choose.integer(least, max(least, most)) for least, most in limits)


@dataclass(frozen=True)
class _DrawnLast(PerAxis):
    def uses(self) -> tuple[str, ...]:
        return ("q",)


@sparing
@operator(
    "Im2colBackward",
    family="convolution",
    along="r q",
    gradOutput="*n r q",
    inputSize=_DrawnLast(_input_size, 2, also=()),
    kernelSize=PerAxis(_kernel, 2, also=()),
    dilation=_listed(1, 1, 2, 3),
    padding=_listed(0, 1, 0, 2),
    stride=_listed(1, 2, 1, 3),
    out=Operand(
        lambda n, r, kernelSize, inputSize: (*n, r // math.prod(kernelSize), *inputSize),
        dtype="gradOutput",
    ),
    sizes={
        "n": Size(ranks=range(2)),
        "r": Size(usual=(4, 9, 27, 49, 576)),
        "q": Size(usual=(49, 196)),
    },
    derived={"slides": _slides, "o": lambda slides, inputSize: tuple(map(Slide.count, slides, inputSize))},
    conditions=[
        Condition(
            "gradOutput does not have a row for each tap and a column for each window",
            lambda r, q, kernelSize, o: not r % math.prod(kernelSize) and min(o) > 0 and q == math.prod(o),
            about="gradOutput",
        ),
        _FITS_INT32,
    ],
    examples=[((2, 18, 196), {"kernelSize": (3, 3), "stride": (step, step)}) for step in (1, 1, 2, 2)],
)
def im2col_backward(
    gradOutput: Any,
    inputSize: Shape,
    kernelSize: Shape,
    dilation: Shape,
    padding: Shape,
    stride: Shape,
    n: Shape,
    o: Shape,
) -> Any:
    return products.folded(gradOutput.reshape(*n, -1, *kernelSize, *o), stride, padding, dilation, inputSize)


def _deformed(x: Any, parts: Any, slides: list[Slide]) -> Any:
    """`parts` has the axes batch, (shift in x, shift in y, mask), group, kernel and windows."""
    (batch, channels, *sizes), groups = x.shape, parts.shape[2]
    taps_h, taps_w, rows, columns = np.indices(parts.shape[3:], sparse=True)
    neighbours = []
    for slide, size, taps, windows, part in zip(
        slides, sizes, (taps_h, taps_w), (rows, columns), (1, 0), strict=True
    ):
        place = (parts[:, part] + (windows * slide.stride - slide.before + taps * slide.dilation)).settled()
        low = np.floor(place.centre)
        share = place - low
        # The image gets a border of zeros, which stands for everything outside it.
        neighbours.append(
            [(np.clip(low + k, -1, size).astype(int) + 1, each) for k, each in enumerate((1 - share, share))]
        )
    images = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]).reshape(batch, groups, channels // groups, -1)

    def at(row: Array, column: Array) -> Any:
        places = (row * (sizes[1] + 2) + column).reshape(batch, groups, 1, -1)
        return np.take_along_axis(images, places, -1).reshape(batch, groups, -1, *parts.shape[3:])

    terms = [at(row, column) * (a * b)[:, :, None] for row, a in neighbours[0] for column, b in neighbours[1]]
    samples = sum(terms[1:], terms[0]) * parts[:, 2, :, None]
    return samples.transpose(0, 1, 2, 5, 3, 6, 4).reshape(batch, channels, rows.size * taps_h.size, -1)


def _deformable(by_group: bool) -> Any:
    """The page does not give the order of offset's channels. The vendor's references differ on its groups."""

    def formula(
        x: Any,
        weight: Any,
        offset: Any,
        biasOptional: Any,
        groups: int,
        deformableGroups: int,
        slides: list[Slide],
        k: Shape,
        o: Shape,
    ) -> Any:
        if not (x.size and weight.size):
            return None
        if by_group:
            parts = offset.reshape(len(x), deformableGroups, 3, *k, *o).swapaxes(1, 2)
        else:
            parts = offset.reshape(len(x), 3, deformableGroups, *k, *o)
        samples = _deformed(x, parts, slides)
        # The page convolves deformOut, which has the dtype of x.
        out = products.convolution(stored(samples, x.dtype), weight, k, (0, 0), (1, 1), groups, False, o)
        return out if biasOptional is None else out + biasOptional.reshape(-1, 1, 1), samples

    return formula


def _follows(function: Any, **options: Any) -> Size:
    return Size(at_least=function, at_most=function, follows=True, **options)


deformable_conv2d = operator(
    "DeformableConv2d",
    family="convolution",
    along="c s k",
    x=Between("n groups*c *s"),
    weight=Between("groups*f c *k", dtype="x"),
    # Eighths keep each place exact, so that every kernel picks the same neighbours.
    offset=Between("n shifts *o", dtype="x", saved=lambda offset: np.rint(np.clip(offset, -9, 9) * 5) / 8),
    biasOptional=Optional(Between("groups*f"), dtype="x"),
    kernelSize=SizesOf("k"),
    stride=_listed(1, 2, 1, 3, axes=4, start=(1, 1)),
    padding=PerAxis(_listed(1, 0, 1, 2, axes=4).function, 4, -(2**31), also=()),
    dilation=_listed(1, 1, 1, 2, axes=4, start=(1, 1)),
    groups=OneOf(1, 1, 2, 3, up_to=2**31),
    deformableGroups=OneOf(1, 1, 1, 2, 3, up_to=2**31),
    modulated=[True],
    out=Operand("n groups*f *o", dtype="x"),
    deformOutOptional=Optional(
        lambda n, groups, c, o, k: (n, groups * c, o[0] * k[0], o[1] * k[1]), dtype="x"
    ),
    sizes={
        "s": Size(ranks=range(2, 3), usual=(7, 14, 28), affordable=2**11),
        "k": Size(ranks=range(2, 3), usual=(3, 3), affordable=15),
        "shifts": _follows(lambda deformableGroups, k: 3 * deformableGroups * math.prod(k)),
        "o": _follows(lambda counts: [max(each, 0) for each in counts], like="s"),
        **dict.fromkeys("ncf", Size(affordable=300)),
    },
    derived={
        "slides": lambda k, stride, padding, dilation: _slides(k, stride, padding, dilation),
        "counts": lambda slides, s: list(map(Slide.count, slides, s)),
    },
    conditions=[
        Condition("the kernel is larger than the padded input", lambda o: min(o) > 0, "offset"),
        Condition(
            "deformableGroups does not divide the channels",
            lambda groups, c, deformableGroups: not groups * c % deformableGroups,
            "deformableGroups",
        ),
        Condition(
            "the kernel has more elements than the page allows",
            lambda k, c: math.prod(k) <= min(2048, 65535 // max(c, 1)),
            "groups",
        ),
        Condition(
            "a stride, pad or dilation is outside the page's limits",
            lambda stride, dilation, padding: (
                (*stride[:2], *dilation[:2]) == (1, 1, 1, 1) and min(padding) >= 0
            ),
        ),
        _FITS_INT32,
    ],
    judged={"alternatives": [Alternative(_deformable(by_group=True))]},
    examples=[
        ((2, 8, 14, 14), {"k": (3, 3), "deformableGroups": each, "groups": 2}) for each in (1, 1, 4, 4)
    ],
)(_deformable(by_group=False))

RECORDS = [im2col_backward, sparing(deformable_conv2d, SmallInputs)]
