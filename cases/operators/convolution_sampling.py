"""The members of the family convolution that move each tap of each window: col2im and the deformable one."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cases.abi.call import Shape
from cases.declaring.attributes import OneOf, SizesOf
from cases.declaring.condition_texts import LARGE_KERNEL
from cases.declaring.domains import Between, Moderate, Operand, Optional
from cases.declaring.few_inputs import FewInputs
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.record import operator
from cases.declaring.shorthands import exactly
from cases.declaring.sizes import Size
from cases.declaring.sparing import SmallInputs, sparing
from cases.declaring.ways import with_ways
from cases.declaring.windows import Image, PerAxis
from cases.inputs.randomness import Chooser
from oracles.bounds import Value, products, stored
from oracles.bounds.interpolation import LINEAR, Stencil, are_moderate, as_images, as_rows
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


class _Deformed:
    """The samples of x. Its arrays have the axes batch, group, row, tap, column, tap and channel."""

    def __init__(self, x: Any, offset: Any, slides: list[Slide], by_group: bool) -> None:
        """No page gives the order of offset's channels. The vendor's references differ on its groups."""
        kernel, counts = [each.kernel for each in slides], offset.shape[2:]
        self.layout = (len(x), *((-1, 3) if by_group else (3, -1)), *kernel, *counts)
        self.order = (1 + by_group, 0, 2 - by_group, 5, 3, 6, 4)
        across, down, self.mask = (offset.reshape(self.layout).transpose(self.order)[k] for k in range(3))
        batch, group, row, i, column, j = np.indices(self.mask.shape, sparse=True)
        self.places = [
            shift + (window * slide.stride - slide.before + tap * slide.dilation)
            for shift, slide, window, tap in zip((down, across), slides, (row, column), (i, j), strict=True)
        ]
        self.images = x.reshape(batch.size * group.size, -1, *x.shape[2:])
        self.starts = (batch * group.size + group) * math.prod(x.shape[2:])
        self.shape = (*x.shape[:2], row.size * i.size, column.size * j.size)

    def stencil(self, places: list[Any]) -> Stencil | None:
        return Stencil.around(places, self.images.shape[2:], self.starts, LINEAR, "zeros")

    def samples(self) -> Any:
        if not (stencil := self.stencil(self.places)):
            return None
        samples = (stencil.pixels(as_rows(self.images)) * stencil.weights()).sum(0) * self.mask[..., None]
        return np.moveaxis(samples, -1, 2).reshape(self.shape)

    def gradients(self, of_samples: Any) -> tuple[Any, Any]:
        """Those of x and of offset. The page does not say which slope holds right on a pixel."""
        exact = (each.settled() for each in self.places)
        places = [
            each + Value(np.zeros(()), (each.centre % 1 == 0) * each.arithmetic.roundoff, each.arithmetic)
            for each in exact
        ]
        if not (stencil := self.stencil(places)):
            return None, None
        rows, (batch, groups, *points) = as_rows(self.images), self.mask.shape
        dy = np.moveaxis(of_samples.reshape(batch, groups, -1, *points), 2, -1)
        products = stencil.pixels(rows) * dy
        across, down, of_mask = ((products * stencil.weights(axis)).sum((0, -1)) for axis in (1, 0, None))
        of_offset = np.stack([across * self.mask, down * self.mask, of_mask]).transpose(
            np.argsort(self.order)
        )
        of_x = as_images(stencil.spread(dy * self.mask[..., None], len(rows)), self.images.shape)
        return of_x.reshape(*self.shape[:2], *of_x.shape[2:]), of_offset.reshape(batch, -1, *points[::2])


def _deformable(
    by_group: bool, x: Any, weight: Any, offset: Any, biasOptional: Any, groups: int, slides: list[Slide]
) -> Any:
    if not (x.size and weight.size) or (samples := _Deformed(x, offset, slides, by_group).samples()) is None:
        return None
    # The page convolves deformOut, which has the dtype of x.
    geometry = weight.shape[2:], (0, 0), (1, 1), groups
    out = products.convolution(stored(samples, x.dtype), weight, *geometry, False, offset.shape[2:])
    return out if biasOptional is None else out + biasOptional.reshape(-1, 1, 1), samples


def _deformable_gradients(
    by_group: bool,
    x: Any,
    gradOutput: Any,
    offsetOut: Any,
    weight: Any,
    offset: Any,
    groups: int,
    slides: list[Slide],
) -> Any:
    if not are_moderate(x, gradOutput, weight, offset):
        return None
    geometry = weight.shape[2:], (0, 0), (1, 1), groups
    of_samples = products.convolution(gradOutput, weight, *geometry, True, offsetOut.shape[2:])
    of_x, of_offset = _Deformed(x, offset, slides, by_group).gradients(stored(of_samples, x.dtype))
    of_weight = products.correlation(offsetOut, gradOutput, *geometry, weight.shape[2:])
    return of_x, of_weight, of_offset, gradOutput.sum((0, 2, 3))


def _deformable_record(
    name: str, formula: Any, saved: dict[str, Any], outputs: dict[str, Any], **bias: Any
) -> Operator:
    """`saved` holds the further inputs of the gradient."""
    domain = Moderate if saved else Between
    record = with_ways(
        name,
        *(False, True),
        family="convolution",
        along="c s k",
        options={"renamed": lambda name: "x" if name == "input" else name},
        x=domain("n groups*c *s"),
        **saved,
        weight=domain("groups*f c *k", dtype="x"),
        # Eighths keep each place exact, so that every kernel picks the same neighbours.
        offset=Between(
            "n shifts *o", dtype="x", saved=lambda offset: np.rint(np.clip(offset, -9, 9) * 5) / 8
        ),
        **bias,
        kernelSize=SizesOf("k"),
        stride=_listed(1, 2, 1, 3, axes=4, start=(1, 1)),
        padding=PerAxis(_listed(1, 0, 1, 2, axes=4).function, 4, -(2**31), also=()),
        dilation=_listed(1, 1, 1, 2, axes=4, start=(1, 1)),
        groups=OneOf(1, 1, 2, 3, up_to=2**31),
        deformableGroups=OneOf(1, 1, 1, 2, 3, up_to=2**31),
        modulated=[True],
        **outputs,
        sizes={
            "s": Size(ranks=range(2, 3), usual=(7, 14, 28), affordable=2**11),
            "k": Size(ranks=range(2, 3), usual=(3, 3), affordable=15),
            "shifts": exactly(lambda deformableGroups, k: 3 * deformableGroups * math.prod(k)),
            "o": exactly(lambda counts: [max(each, 0) for each in counts], like="s"),
            **dict.fromkeys("ncf", Size(affordable=17 if saved else 300)),
        },
        derived={
            "slides": lambda k, stride, padding, dilation: _slides(k, stride, padding, dilation),
            "counts": lambda slides, s: list(map(Slide.count, slides, s)),
        },
        conditions=[
            Condition(LARGE_KERNEL, lambda o: min(o) > 0, "offset"),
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
        examples=[
            ((2, 8, 14, 14), {"k": (3, 3), "deformableGroups": each, "groups": 2}) for each in (1, 1, 4, 4)
        ],
    )
    declared = record(formula)
    few = FewInputs(lambda known: (), examples=[((1, 8, 9, 14), {"k": (3, 3), "f": 4})], longest=(2, 6, 5, 7))
    return replace(declared, inputs=few) if saved else sparing(declared, SmallInputs)


def _samples_shape(n: int, groups: int, c: int, o: Shape, k: Shape) -> Shape:
    return n, groups * c, o[0] * k[0], o[1] * k[1]


RECORDS = [
    im2col_backward,
    _deformable_record(
        "DeformableConv2d",
        _deformable,
        {},
        {
            "out": Operand("n groups*f *o", dtype="x"),
            "deformOutOptional": Optional(_samples_shape, dtype="x"),
        },
        biasOptional=Optional(Between("groups*f"), dtype="x"),
    ),
    _deformable_record(
        "DeformableConv2dBackward",
        _deformable_gradients,
        {
            "gradOutput": Moderate(lambda n, groups, f, o: (n, groups * f, *o), dtype="x"),
            "offsetOut": Moderate(_samples_shape, dtype="x"),
        },
        {
            "gradInput": Operand("n groups*c *s", dtype="x"),
            "gradWeight": Operand("groups*f c *k", dtype="x"),
            "gradOffset": Operand("n shifts *o", dtype="x"),
            "gradBias": Operand("groups*f", dtype="x"),
        },
    ),
]
