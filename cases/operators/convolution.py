"""The records of the family convolution."""

from __future__ import annotations

from typing import Any

import numpy as np

from cases.abi.call import Shape
from cases.declaring.attributes import ByForm, ForEach, OneOf
from cases.declaring.domains import Between, Optional
from cases.declaring.named_shapes import Condition
from cases.declaring.record import operator
from cases.declaring.sizes import Size
from cases.operators import cube
from oracles.bounds import products

_LONGEST = 1_000_000


def _sides(s: Shape, padding: Shape) -> tuple[Shape, Shape]:
    """Before and after each axis."""
    return (padding, padding) if len(padding) == len(s) else (padding[::2], padding[1::2])


def _result(
    s: Shape, k: Shape, stride: Shape, padding: Shape, dilation: Shape, transposed: bool, outputPadding: Shape
) -> Shape:
    span = np.multiply(dilation, np.subtract(k, 1)) + 1 - np.add(*_sides(s, padding))
    sizes = np.subtract(s, 1) * stride + span + outputPadding if transposed else (s - span) // stride + 1
    return tuple(sizes.tolist())


def _is_offered(line: str, s: Shape, transposed: bool, dtypes: dict[str, str]) -> bool:
    if line == "200I":
        return len(s) == 2 and not transposed
    return line != "INF" or (
        max(s) <= 4096 and (len(s) < 3 or (not transposed and dtypes["input"] == "float16"))
    )


@operator(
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
    derived={"result": _result},
    conditions=[
        Condition(
            "the kernel is larger than the padded input", lambda result: min(result) > 0, about="padding"
        ),
        Condition(
            "outputPadding is not below the stride or the dilation",
            lambda transposed, outputPadding, stride, dilation: (
                not transposed or all(outputPadding < np.maximum(stride, dilation))
            ),
            about="outputPadding",
        ),
        Condition("an axis other than the batch is empty", lambda c, f, s, k: all((c, f, *s, *k))),
        Condition(
            "a stride, pad or dilation is above the page's limit",
            lambda stride, padding, dilation: max(stride) < 64 and max(*padding, *dilation) < 256,
        ),
        Condition("this product line does not offer such a convolution", _is_offered),
        cube.offered("input", "weight", without_float32=("A2", "A3", "200I", "INF")),
    ],
)
def convolution(
    input: Any,
    weight: Any,
    bias: Any,
    stride: Shape,
    padding: Shape,
    dilation: Shape,
    transposed: bool,
    groups: int,
    cubeMathType: int,
    s: Shape,
    result: Shape,
    line: str,
) -> Any:
    def convolve(image: Any, kernel: Any, bias: Any) -> Any:
        out = products.convolution(
            image, kernel, stride, _sides(s, padding)[0], dilation, groups, transposed, result
        )
        return out if bias is None else out + bias.reshape(-1, *[1] * len(s))

    return cube.product(convolve, input, weight, cubeMathType, line, bias)


RECORDS = [convolution]
