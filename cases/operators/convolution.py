"""The records of the family convolution."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from cases.abi.call import Shape
from cases.declaring.attributes import AnyNumber, ByForm, Drawn, ForEach, OneOf, SizesOf
from cases.declaring.condition_texts import EMPTY_AXIS, LARGE_KERNEL
from cases.declaring.domains import Between, Operand, Optional
from cases.declaring.named_shapes import Condition
from cases.declaring.record import operator
from cases.declaring.shorthands import Dtypes, exactly, taking
from cases.declaring.sizes import Known, Size
from cases.declaring.sparing import sparing
from cases.inputs.randomness import Chooser
from cases.operators import convolution_sampling as sampling
from cases.operators import cube
from oracles.bounds import products

_LONGEST = 1_000_000


def _sides(s: Shape, padding: Shape) -> tuple[Shape, Shape]:
    """Before and after each axis."""
    return (padding, padding) if len(padding) == len(s) else (padding[::2], padding[1::2])


def _spans(k: Shape, padding: Shape, dilation: Shape) -> list[int]:
    """The reach of the kernel, less the padding."""
    axes = zip(k, dilation, *_sides(k, padding), strict=True)
    return [gap * (size - 1) + 1 - before - after for size, gap, before, after in axes]


def _result(
    s: Shape, k: Shape, stride: Shape, padding: Shape, dilation: Shape, transposed: bool, outputPadding: Shape
) -> Shape:
    axes = enumerate(zip(s, _spans(k, padding, dilation), stride, strict=True))
    if transposed:
        return tuple((size - 1) * step + span + outputPadding[axis] for axis, (size, span, step) in axes)
    return tuple((size - span) // step + 1 for _, (size, span, step) in axes)


def _is_offered(line: str, s: Shape, transposed: bool, dtypes: Dtypes) -> bool:
    if line == "200I":
        return len(s) == 2 and not transposed
    return line != "INF" or (
        max(s) <= 4096 and (len(s) < 3 or (not transposed and dtypes["input"] == "float16"))
    )


Geometry = tuple[Shape, Shape, Shape, int, bool]
"""The stride, the padding before each axis, the dilation, the groups, and whether it is transposed."""


def _geometry(stride: Shape, padding: Shape, dilation: Shape, groups: int, transposed: bool) -> Geometry:
    return stride, _sides(stride, padding)[0], dilation, groups, transposed


def _convolved(
    input: Any, weight: Any, bias: Any, geometry: Geometry, result: Shape, cubeMathType: int, line: str
) -> Any:
    def convolve(image: Any, kernel: Any, bias: Any) -> Any:
        out = products.convolution(image, kernel, *geometry, result)
        return out if bias is None else out + bias.reshape(-1, *[1] * (out.ndim - 2))

    return cube.product(convolve, input, weight, cubeMathType, line, bias)


_NOT_OFFERED = "this product line does not offer such a convolution"
_FILLED = Condition(EMPTY_AXIS, lambda c, f, s, k: all((c, f, *s, *k)))
_WITHIN_LIMITS = Condition(
    "a stride, pad or dilation is above the page's limit",
    lambda stride, padding, dilation: max(stride) < 64 and max(*padding, *dilation) < 256,
)


convolution = operator(
    "Convolution",
    family="convolution",
    along="c s k",
    input=Between("n groups*c *s"),
    weight=Between("groups*f c *k | groups*c f *k"),
    bias=Optional(Between("groups*f")),
    stride=ForEach("s", (1, 2, 1, 3)),
    padding=ForEach(
        "s", (0, 1, 3), or_twice=lambda s, transposed: len(s) == 2 or (len(s), transposed) == (1, False)
    ),
    dilation=ForEach("s", (1, 1, 2, 3)),
    transposed=ByForm(False, True),
    outputPadding=ForEach("s", (0, 0, 1), matters=lambda transposed: transposed),
    groups=OneOf(1, 1, 2, 3, up_to=65535),
    output=lambda n, groups, f, result: (n, groups * f, *result),
    cubeMathType=range(4),
    sizes={
        **dict.fromkeys(("n", "c", "f"), Size(promised=_LONGEST // 3)),
        "s": Size(ranks=range(1, 4), promised=_LONGEST, usual=(7, 14, 28, 56)),
        "k": Size(like="s", promised=255, affordable=128, usual=(1, 3, 3, 7)),
    },
    derived={"result": _result, "geometry": _geometry},
    conditions=[
        Condition(LARGE_KERNEL, lambda result: min(result) > 0, about="padding"),
        Condition(
            "outputPadding is not below the stride or the dilation",
            lambda transposed, outputPadding, stride, dilation: (
                not transposed or all(outputPadding < np.maximum(stride, dilation))
            ),
            about="outputPadding",
        ),
        _FILLED,
        _WITHIN_LIMITS,
        Condition(_NOT_OFFERED, _is_offered),
        cube.offered("input", "weight", without_float32=("A2", "A3", "200I", "INF")),
    ],
)(_convolved)


class _BelowTheStride(ForEach):
    def draw(self, known: Known, choose: Chooser) -> Any:
        return tuple(choose.integer(0, each - 1) if known["transposed"] else 0 for each in known["stride"])


class _BiasSizes(Drawn):
    """Without the bias's gradient, torch_npu passes NULL or [0]."""

    FOLLOWS_SIZES = True
    optional = True


def _fitting(
    n: int,
    o: Shape,
    k: Shape,
    stride: Shape,
    padding: Shape,
    dilation: Shape,
    transposed: bool,
    outputPadding: Shape,
) -> tuple[Shape, ...]:
    """The least and the largest input that has a result of these sizes."""
    limits = []
    for axis, (size, span, step) in enumerate(zip(o, _spans(k, padding, dilation), stride, strict=True)):
        if transposed:
            room = size - span - outputPadding[axis]
            least, most = -(-room // step) + 1, room // step + 1
        else:
            least, most = (size - 1) * step + span, size * step + span - 1
        limits.append((max(least, min(n, 1)), most))
    return tuple(zip(*limits, strict=True))


def _gradients(
    gradOutput: Any,
    input: Any,
    weight: Any,
    geometry: Geometry,
    outputMask: Shape,
    cubeMathType: int,
    line: str,
) -> Any:
    steps, transposed = geometry[:4], geometry[4]

    def of_input(gradient: Any, weight: Any) -> Any:
        return products.convolution(gradient, weight, *steps, not transposed, input.shape[2:])

    def of_weight(image: Any, gradient: Any) -> Any:
        large, small = (gradient, image) if transposed else (image, gradient)
        return products.correlation(large, small, *steps, weight.shape[2:])

    def of_bias(gradient: Any, weight: Any) -> Any:
        return gradient.sum((0, *range(2, gradient.ndim)))

    ways = (of_input, gradOutput, weight), (of_weight, input, gradOutput), (of_bias, gradOutput, weight)
    asked = zip(ways, outputMask, strict=True)
    return tuple(cube.product(*way, cubeMathType, line) if wanted else None for way, wanted in asked)


_ALL = (True, True, True)
_MASKS = [_ALL] * 8 + [each for each in itertools.product((True, False), repeat=3) if any(each)]
_UNSTRETCHED = {"padding": (1, 1), "dilation": (1, 1), "outputMask": _ALL}


convolution_backward = operator(
    "ConvolutionBackward",
    family="convolution",
    along="n f o s k",
    gradOutput=Between("n groups*f *o"),
    input=Between("n groups*c *s"),
    weight=Between("groups*f c *k | groups*c f *k"),
    biasSizes=_BiasSizes(lambda groups, f: (groups * f,)),
    stride=ForEach("o", (1, 2, 1, 3)),
    padding=ForEach("o", (0, 1, 0, 3), or_twice=lambda o: len(o) == 2),
    dilation=ForEach("o", (1, 1, 1, 2, 3)),
    transposed=ByForm(False, True),
    outputPadding=_BelowTheStride("o", (0, 1), matters=lambda transposed: transposed),
    groups=OneOf(1, 1, 2, 3, up_to=65535),
    outputMask=AnyNumber(*_MASKS),
    cubeMathType=range(4),
    gradInput=Optional("n groups*c *s", dtype="input", wanted=lambda outputMask: outputMask[0]),
    gradWeight=Optional(
        "groups*f c *k | groups*c f *k", dtype="weight", wanted=lambda outputMask: outputMask[1]
    ),
    gradBias=Optional("groups*f", dtype="gradOutput", wanted=lambda outputMask: outputMask[2]),
    sizes={
        "o": Size(ranks=range(1, 4), usual=(7, 14, 28, 56), affordable=70001),
        "k": Size(like="o", promised=255, affordable=27, usual=(1, 3, 3, 7)),
        "s": Size(
            like="o",
            at_least=lambda fitting_sizes: fitting_sizes[0],
            at_most=lambda fitting_sizes: fitting_sizes[1],
            follows=True,
            after="k",
            affordable=2**18,
        ),
    },
    derived={"fitting_sizes": _fitting, "geometry": _geometry},
    conditions=[
        Condition(
            "outputMask does not have three items", lambda outputMask: len(outputMask) == 3, "outputMask"
        ),
        Condition(
            "outputPadding is not below the stride, or not 0 without transposed",
            lambda transposed, outputPadding, stride: (
                len(outputPadding) == len(stride)
                and all(
                    0 <= each < (step if transposed else 1)
                    for each, step in zip(outputPadding, stride, strict=True)
                )
            ),
        ),
        Condition(
            "biasSizes is not the shape of the bias",
            lambda biasSizes, outputMask, groups, f: (
                biasSizes == (groups * f,) or (biasSizes is not None and not outputMask[2])
            ),
        ),
        Condition(EMPTY_AXIS, lambda c, f, s, k, o: all((c, f, *s, *k, *o))),
        _WITHIN_LIMITS,
        Condition(
            _NOT_OFFERED,
            lambda line, n, o: line not in cube.WITHOUT_FLOAT32 or (n and len(o) < 3),
        ),
        cube.offered("gradOutput", "input", "weight", ignored=(cube.USE_HF32,)),
    ],
    examples=[
        (shape, _UNSTRETCHED | wish)
        for shape, wish in (
            ((2, 16, 28, 28), {"form": 0, "groups": 1, "c": 16, "k": (3, 3), "stride": (2, 2)}),
            ((1, 8, 14, 14), {"form": 0, "groups": 1, "c": 3, "k": (5, 5), "stride": (2, 2)}),
            ((2, 16, 14, 14), {"form": 0, "groups": 16, "c": 1, "k": (3, 3), "stride": (1, 1)}),
            (
                (2, 8, 14, 14),
                {"form": 1, "groups": 2, "k": (3, 3), "stride": (2, 2), "outputPadding": (1, 1)},
            ),
            (
                (2, 3, 10, 13),
                {"form": 1, "groups": 1, "k": (3, 3), "stride": (3, 3), "outputPadding": (0, 0)},
            ),
        )
        for _ in range(2)
    ],
)(_gradients)


conv_depthwise2d = operator(
    "ConvDepthwise2d",
    family="convolution",
    along="s k",
    self=Between("n c *s"),
    weight=Between("c*f 1 *k"),
    kernelSize=SizesOf("k"),
    bias=Optional(Between("c*f"), dtype="self"),
    stride=ForEach("s", (1, 2, 1, 3)),
    padding=ForEach("s", (0, 1, 3)),
    dilation=ForEach("s", (1, 1, 1, 2, 3)),
    out=Operand(lambda n, c, f, result: (n, c * f, *result), dtype="self"),
    cubeMathType=range(4),
    sizes={
        "n": Size(promised=_LONGEST),
        "c": Size(promised=65535, usual=(32, 144)),
        "f": Size(affordable=5),
        "s": Size(ranks=range(2, 3), promised=_LONGEST, usual=(7, 14, 28, 56)),
        "k": Size(like="s", ranks=range(2, 3), promised=255, affordable=64, usual=(3, 3, 5, 7)),
    },
    derived={
        "result": lambda s, k, stride, padding, dilation: _result(s, k, stride, padding, dilation, False, ()),
        "geometry": lambda stride, padding, dilation, c: (stride, padding, dilation, max(c, 1), False),
    },
    conditions=[
        Condition(LARGE_KERNEL, lambda result: min(result) > 0, "padding"),
        Condition("the kernel is larger than the input", lambda s, k: all(np.less_equal(k, s))),
        _FILLED,
        _WITHIN_LIMITS,
        cube.offered("self"),
    ],
    examples=[
        ((2, 8, 14, 14), {"k": (k, k), "stride": (step, step)}) for k in (3, 7) for step in (1, 1, 2, 2)
    ],
)(taking(_convolved, "self", "weight", "bias", "geometry", "result", "cubeMathType", "line"))


# The pages' tables list the axes as for Convolution. Their formulas, torch and the source have this order.
_PAD = OneOf(0, 1, 3, up_to=255)
_TBC_SIZES = {"k": Size(promised=255, affordable=65), **dict.fromkeys("ncf", Size(promised=_LONGEST))}
_TBC_FILLED = Condition(EMPTY_AXIS, lambda c, f, t, k, o: all((c, f, t, k, o)))


def _along_time(pad: int) -> Geometry:
    return (1,), (pad,), (1,), 1, False


def _channels_first(x: Any) -> Any:
    return x.transpose(1, 2, 0)


@sparing
@operator(
    "ConvTbc",
    family="convolution",
    along="c t k",
    self=Between("t n c"),
    weight=Between("k c f"),
    bias=Between("f"),
    pad=_PAD,
    out=lambda o, n, f: (o, n, f),
    cubeMathType=range(4),
    sizes=_TBC_SIZES | {"t": Size(promised=_LONGEST)},
    derived={"o": lambda t, k, pad: t + 2 * pad - k + 1},
    conditions=[
        Condition(LARGE_KERNEL, lambda o: o >= 0, "weight"),
        _TBC_FILLED,
        cube.offered("self", without_float32=("A2", "A3")),
    ],
)
def conv_tbc(self: Any, weight: Any, bias: Any, pad: int, cubeMathType: int, o: int, line: str) -> Any:
    out = _convolved(_channels_first(self), weight.T, bias, _along_time(pad), (o,), cubeMathType, line)
    return out.transpose(2, 0, 1)


@sparing
@operator(
    "ConvTbcBackward",
    family="convolution",
    along="o n f k",
    self=Between("o n f"),
    input=Between("t n c"),
    weight=Between("k c f"),
    bias="f",
    pad=_PAD,
    cubeMathType=range(4),
    gradInput="t n c",
    gradWeight="k c f",
    gradBias="f",
    sizes=_TBC_SIZES | {"t": exactly(lambda o, k, pad: max(o + k - 1 - 2 * pad, 0), after="k")},
    conditions=[
        _TBC_FILLED,
        cube.offered("self", without_float32=("A2", "A3", "TRN"), ignored=(cube.USE_HF32,)),
        Condition(
            cube.NOT_OFFERED,
            lambda cubeMathType, line, dtypes: (
                (cubeMathType, dtypes["self"]) != (cube.USE_HF32, "float32") or line == "950"
            ),
        ),
    ],
)
def conv_tbc_backward(self: Any, input: Any, weight: Any, pad: int, cubeMathType: int, line: str) -> Any:
    tensors = _channels_first(self), _channels_first(input), weight.T
    of_input, of_weight, of_bias = _gradients(*tensors, _along_time(pad), _ALL, cubeMathType, line)
    return of_input.transpose(2, 0, 1), of_weight.T, of_bias


RECORDS = [
    *(convolution, sparing(convolution_backward), sparing(conv_depthwise2d), conv_tbc, conv_tbc_backward),
    *sampling.RECORDS,
]
