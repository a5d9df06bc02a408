"""The records of the family pooling. An image has the sizes d, h and w, and od, oh and ow windows."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from cases.abi.call import Shape
from cases.abi.dtypes import Array
from cases.declaring import windows as drawn
from cases.declaring.attributes import AnyNumber
from cases.declaring.condition_texts import EMPTY_AXIS, EMPTY_INPUT, LARGE_KERNEL
from cases.declaring.domains import Between, Indices, Operand
from cases.declaring.formula import Alternative
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.record import operator
from cases.declaring.shorthands import Dtypes, exactly
from cases.declaring.sizes import Size
from cases.declaring.sparing import FewerRows, sparing
from cases.declaring.windows import COUNTS, SIZES, Argmax, Comparable, Mask, PerAxis
from cases.operators import cube
from oracles.bounds import products
from oracles.bounds.functions import DIVISION
from oracles.formats import FLOAT16
from oracles.indexing import scattering
from oracles.indexing.moves import FILL
from oracles.indexing.windows import InAMask, InWindows, Slide, Windows, adaptive, packed, unpacked

Parts = dict[str, Any]
_SIZES = {2: lambda h, w: (h, w), 3: lambda d, h, w: (d, h, w)}
_COUNTS = {2: lambda oh, ow: (oh, ow), 3: lambda od, oh, ow: (od, oh, ow)}
_FLAG = (False, True)


def _image(axes: int, names: tuple[str, ...] = SIZES) -> str:
    return " ".join(("*n", *names[-axes:]))


_NO_EMPTY_AXIS = Condition(EMPTY_AXIS, lambda n, s: all((*n[1:], *s)), "self")


def _pool(name: str, axes: int, formula: Callable[..., Any], *parts: Parts) -> Operator:
    """The parts hold the arguments of `operator`, and give the parameters in the page's order."""
    is_backward = name.endswith("Backward")
    lead = (COUNTS if is_backward else SIZES)[-axes:]
    image = Size(affordable=2**17) if is_backward else Size()
    record: Parts = {
        "along": " ".join(lead),
        "rows": drawn.GradientRows() if is_backward else FewerRows(),
        "sizes": {
            "n": Size(ranks=range(1, 3), usual=(3, 64, 512)),
            lead[-2]: image,
            lead[-1]: replace(image, usual=(7, 14, 56, 112)),
        },
        "derived": {"s": _SIZES[axes]} | ({"o": _COUNTS[axes]} if is_backward else {}),
        "conditions": [drawn.CHANNELS_LAST],
    }
    for key, value in (item for part in parts for item in part.items()):
        if key in ("sizes", "derived"):
            value = record[key] | value
        elif key == "conditions":
            value = record[key] + value
        record[key] = value
    return sparing(operator(name, family="pooling", **record)(formula), drawn.ImageInputs)


def _pooled(**options: Any) -> Operand:
    return Operand(lambda n, o: n + o, **options)


def _gradients(axes: int, domain: Callable[..., Operand] = Operand) -> Parts:
    return {"gradOutput": domain(_image(axes, COUNTS)), "self": domain(_image(axes), dtype="gradOutput")}


def _grad_input(axes: int) -> Parts:
    return {"gradInput": Operand(_image(axes), dtype="self")}


# Where the windows lie. `windows` is a function, because most uses of the sizes do not need them.


def _slides(kernelSize: Shape, stride: Shape, padding: Shape, dilation: Shape, ceilMode: int) -> list[Slide]:
    axes = len(kernelSize)
    return list(map(Slide, kernelSize, stride, padding, padding[-axes:], dilation, [bool(ceilMode)] * axes))


def _undilated(kernelSize: Shape, stride: Shape, padding: Shape, ceilMode: int) -> list[Slide]:
    return _slides(kernelSize, stride, padding, (1,) * len(kernelSize), ceilMode)


def _sliding(axes: int, is_backward: bool = False, dilates_on: tuple[str, ...] | None = None) -> Parts:
    """Without `dilates_on`, the entry point takes no dilation."""

    def fitting(axis: int) -> Size:
        return Size(
            at_least=lambda slides, o: slides[axis].sizes(o[axis])[0],
            at_most=lambda slides, o: slides[axis].sizes(o[axis])[1],
            follows=True,
        )

    parts: Parts = {
        "kernelSize": PerAxis(drawn.kernel, axes),
        "stride": PerAxis(drawn.stride, axes, also=(0, 1), default="kernelSize"),
        "padding": PerAxis(drawn.padding, axes, least=0),
    }
    if dilates_on is not None:
        parts["dilation"] = PerAxis(
            drawn.dilation, axes, most=lambda line: math.inf if line in dilates_on else 1
        )
    derived: Parts = {
        "slides": _undilated if dilates_on is None else _slides,
        "windows": lambda slides, s: functools.cache(lambda: Windows(list(map(Slide.spans, slides, s)))),
    }
    if is_backward:
        parts["sizes"] = {name: fitting(axis) for axis, name in enumerate(SIZES[-axes:])}
    else:
        derived["o"] = lambda slides, s: tuple(map(Slide.count, slides, s))
    conditions = [
        Condition(
            "the padding is more than half of the kernel",
            lambda slides: all(each.before + each.after <= each.kernel for each in slides),
            about="padding",
        ),
        Condition(LARGE_KERNEL, lambda o: min(o) > 0, "self", "no-window"),
    ]
    resnet = {"kernelSize": (3,) * axes, "stride": (2,) * axes, "padding": (1,) * axes}
    large = {"kernelSize": (9, 33, 33)[-axes:], "stride": (), "padding": (0,) * axes}
    examples = [
        *(((2, 5, *(4, 28, 56)[-axes:]), resnet | {"ceilMode": each}) for each in _FLAG),
        ((1, 2, *((1, 2, 2) if is_backward else (9, 33, 70))[-axes:]), large),
    ]
    return parts | {"ceilMode": _FLAG, "derived": derived, "conditions": conditions, "examples": examples * 2}


def _adaptive(axes: int, is_backward: bool = False) -> Parts:
    windows = {"windows": lambda s, o: functools.cache(lambda: adaptive(s, o))}
    if is_backward:
        large = dict(zip(SIZES[::-1], (33, 33, 9), strict=True))
        examples = [((1, 2, *[each] * axes), large) for each in (1, 1, 2, 7)]
        return {"along": " ".join(SIZES[-axes:] + COUNTS[-axes:]), "derived": windows, "examples": examples}
    return {
        "outputSize": PerAxis(drawn.counts, axes, also=()),
        "derived": {"o": lambda outputSize: outputSize} | windows,
        "conditions": [_NO_EMPTY_AXIS],
        "examples": [((1, 2, *(9, 33, 33)[-axes:]), {"outputSize": (each,) * axes}) for each in (1, 1, 2, 7)],
    }


# Averages


def _averaged(x: Any, windows: Windows, divisors: Any, is_backward: bool, keep: Callable[[Any], Any]) -> Any:
    """A kernel may divide the sum or each term, and it may do so for each axis in turn."""
    if not windows.are_filled:
        return None
    x, shares, divisions = keep(x), keep(x.lifted(1 / divisors)), DIVISION * len(windows.axes)
    if is_backward:
        return keep(products.added(keep(x * shares), windows.transposed().sums, divisions))
    return keep(products.added(x, windows.sums, divisions) * shares)


def _divisors(
    slides: list[Slide], s: Shape, windows: Any, countIncludePad: bool, divisorOverride: int
) -> Any:
    counted = (lambda: Windows(list(map(Slide.padded, slides, s)))) if countIncludePad else windows
    return lambda: np.asarray(divisorOverride or counted().volumes)


def _average(self: Any, windows: Any, divisors: Any, keep: Any) -> Any:
    return _averaged(self, windows(), divisors(), False, keep)


def _average_gradient(gradOutput: Any, windows: Any, divisors: Any, keep: Any) -> Any:
    return _averaged(gradOutput, windows(), divisors(), True, keep)


def _as_it_is() -> Callable[[Any], Any]:
    return lambda values: values


_DIVIDING: Parts = {
    "countIncludePad": (True, False),
    "divisorOverride": AnyNumber(0, 0, 0, 0, 3, 8, -2),
    "derived": {"divisors": _divisors, "keep": _as_it_is},
}
_ADAPTIVE_DIVIDING = {"derived": {"divisors": lambda windows: lambda: windows().volumes, "keep": _as_it_is}}


def _on_the_cube(modes: int, condition: Condition) -> Parts:
    keep = {"keep": lambda cubeMathType, line, dtypes: cube.keeping(cubeMathType, line, dtypes["self"])}
    return {"cubeMathType": range(modes), "derived": keep, "conditions": [cube.offered("self"), condition]}


def _has_no_hf32(cubeMathType: int, line: str, dtypes: Dtypes) -> bool:
    return (cubeMathType, dtypes["self"]) != (cube.ALLOW_FP32_DOWN_PRECISION, "float32") or line not in (
        "A2",
        "A3",
    )


_OUT = {"out": _pooled(dtype="self")}
_AVERAGES = [
    _pool(
        "AvgPool2d",
        2,
        _average,
        {"self": Between(_image(2))},
        _sliding(2),
        _DIVIDING,
        _on_the_cube(3, Condition(cube.NOT_OFFERED, _has_no_hf32)),
        _OUT,
    ),
    _pool(
        "AvgPool2dBackward",
        2,
        _average_gradient,
        _gradients(2, Between),
        _sliding(2, is_backward=True),
        _DIVIDING,
        _on_the_cube(
            4,
            Condition(
                "divisorOverride is outside the page's range",
                lambda divisorOverride, line: abs(divisorOverride) < 256 or line == "950",
            ),
        ),
        _grad_input(2),
    ),
    _pool(
        "AvgPool3d",
        3,
        _average,
        {"self": _image(3)},
        _sliding(3),
        _DIVIDING,
        {
            "conditions": [
                Condition(
                    "the kernel is larger than the input",
                    lambda kernelSize, s: all(np.less_equal(kernelSize, s)),
                    "kernelSize",
                )
            ]
        },
        _OUT,
    ),
    _pool(
        "AvgPool3dBackward", 3, _average_gradient, _gradients(3), _sliding(3, True), _DIVIDING, _grad_input(3)
    ),
]


def _adaptive_averages(axes: int) -> list[Operator]:
    name, backward = f"AdaptiveAvgPool{axes}d", _adaptive(axes, is_backward=True)
    filled = Condition(EMPTY_INPUT, lambda n, s, o, line: all((*n[line == "950" :], *s, *o)), "self")
    return [
        _pool(name, axes, _average, {"self": _image(axes)}, _adaptive(axes), _ADAPTIVE_DIVIDING, _OUT),
        _pool(
            f"{name}Backward",
            axes,
            _average_gradient,
            _gradients(axes),
            backward | {"conditions": [filled]},
            _ADAPTIVE_DIVIDING,
            _grad_input(axes),
        ),
    ]


# Maxima


def _maximum(self: Array, windows: Any, kind: type[InWindows] = InWindows) -> Any:
    if not windows().are_filled:
        return None
    largest, first = windows().maxima(self)
    return largest, kind(self, largest, -len(windows().axes), windows=windows(), first=first)


def _with_indices(self: Array, windows: Any) -> Any:
    return _maximum(self, windows)


def _with_mask(self: Array, windows: Any, holds_indices: bool) -> Any:
    results = _maximum(self, windows, InAMask)
    return results if holds_indices or not results else (results[0], None)


def _without_indices(self: Array, windows: Any) -> Any:
    return (_maximum(self, windows) or [None])[0]


def _argmax(self: Array, windows: Any) -> Array:
    return np.asarray(windows().maxima(self)[1])


def _flat_places(indices: Array, n: Shape, image: Shape) -> Array:
    starts = math.prod(image) * np.arange(math.prod(n)).reshape(*n, *[1] * len(image))
    return np.ravel(indices + starts)


def _maximum_gradient(gradOutput: Any, indices: Array, n: Shape, s: Shape) -> Any:
    places = _flat_places(indices, n, s)

    def sums(terms: Array) -> Array:
        """np.bincount takes no long doubles, which the truth of a float64 call has."""
        out = np.zeros(math.prod(n + s), np.promote_types(terms.dtype, np.float64))
        np.add.at(out, places, terms.reshape(-1))
        return out.reshape(n + s)

    return products.added(gradOutput, sums)


def _mask_gradient(gradOutput: Any, indices: Array, n: Shape, s: Shape, holds_indices: bool) -> Any:
    return _maximum_gradient(gradOutput, unpacked(indices, gradOutput.shape), n, s) if holds_indices else None


def _saved_mask(self: Array, windows: Any, mask: Shape, holds_indices: bool) -> Array:
    return packed(_argmax(self, windows), math.prod(mask)) if holds_indices else np.zeros(mask)


_PEAKS: Parts = {"rows": drawn.PeakRows(), "judged": {"exact": True, "what": "the maximum"}}
_COUNTABLE = Condition(
    "an image has more elements than int32 can count",
    lambda s, line: math.prod(s) < 2**31 or line == "950",
    "indices",
    "image-size",
)
_MASK: Parts = {
    "mask": lambda n, kernelSize, o: (*n, math.prod(kernelSize), (-(-math.prod(o) // 16) + 1) * 32),
    # Only there does the vendor's source run the kernel that has plain indices.
    "holds_indices": lambda kernelSize, line: line in ("A2", "A3") and math.prod(kernelSize) > 1,
}
# A mask has at least 64 bytes for each tap of each image.
_FEW_IMAGES = {"n": Size(ranks=range(1, 3), usual=(3, 64, 512), affordable=1100)}
_IN_FLOAT16 = Alternative(
    lambda self, windows: (_without_indices(FLOAT16.rounded(self), windows), None), lines="TRN"
)


def _with_argmax(name: str, axes: int, geometry: Parts, domain: Operand) -> Operator:
    indices = {"indices": _pooled(), "conditions": [_COUNTABLE]}
    return _pool(name, axes, _with_indices, {"self": domain}, geometry, _OUT, indices, _PEAKS)


def _of_argmax(name: str, axes: int, geometry: Parts, domain: Callable[..., Operand] = Operand) -> Operator:
    indices = {"indices": Argmax(_image(axes, COUNTS), saved=_argmax), "conditions": [_COUNTABLE]}
    parts = _gradients(axes, domain), indices, geometry, _grad_input(axes)
    return _pool(f"{name}Backward", axes, _maximum_gradient, *parts)


_OF_THE_MASK = _pool(
    "MaxPool2dWithMaskBackward",
    2,
    _mask_gradient,
    _gradients(2, Comparable),
    {"indices": Mask("*n taps bits", saved=_saved_mask), "derived": _MASK},
    _sliding(2, True, ()),
    _grad_input(2),
    {"sizes": _FEW_IMAGES | {"taps": exactly(lambda mask: mask[-2]), "bits": exactly(lambda mask: mask[-1])}},
)
_ONNX_SLIDING = _sliding(2, dilates_on=())
_MAXIMA = [
    _pool(
        "MaxPool",
        2,
        _without_indices,
        {
            "self": _image(2),
            "kernelSize": _ONNX_SLIDING["kernelSize"],
            "stride": PerAxis(drawn.stride, 2, also=(0, 1)),
            "autoPad": [0],
            "padding": PerAxis(drawn.padding_of_each_side, 2, least=0, also=(0, 1, 4), default=0),
            "dilation": replace(_ONNX_SLIDING["dilation"], also=(0, 1, 4)),
            "ceilMode": AnyNumber(0, 1, 0, 2, -1),
        },
        {key: _ONNX_SLIDING[key] for key in ("derived", "conditions")},
        {"examples": [((1, 2, 33, 70), {"kernelSize": (33, 33), "stride": (20, 20)})] * 2},
        _OUT,
        _PEAKS,
    ),
    _with_argmax(
        "MaxPool2dWithIndices", 2, _sliding(2, False, ("950",)), Comparable(_image(2), except_on=("950",))
    ),
    _of_argmax("MaxPool2dWithIndices", 2, _sliding(2, True, ("950",)), Comparable),
    _with_argmax("MaxPool3dWithArgmax", 3, _sliding(3, False, ("950",)), Operand(_image(3))),
    _of_argmax("MaxPool3dWithArgmax", 3, _sliding(3, True, ())),
    _pool(
        "MaxPool2dWithMask",
        2,
        _with_mask,
        {"self": Comparable(_image(2))},
        _sliding(2, dilates_on=()),
        _OUT,
        {
            "indices": Operand(lambda mask: mask),
            "derived": _MASK,
            "sizes": _FEW_IMAGES,
            "conditions": [_NO_EMPTY_AXIS],
        },
        _PEAKS | {"judged": _PEAKS["judged"] | {"alternatives": [_IN_FLOAT16]}},
    ),
    # Its formula cannot run on blocks of the batch, because the indices fill the mask from its start.
    replace(_OF_THE_MASK, truths=replace(_OF_THE_MASK.truths, along=None)),  # type: ignore[call-arg]
]


def _adaptive_maxima(axes: int) -> list[Operator]:
    name = f"AdaptiveMaxPool{axes}d"
    return [
        _with_argmax(name, axes, _adaptive(axes), Operand(_image(axes))),
        _of_argmax(name, axes, _adaptive(axes, is_backward=True)),
    ]


# The inverse of a maximum pool. Its small image has the sizes d, h and w.


def _unpooled(self: Array, indices: Array, n: Shape, o: Shape) -> Any:
    return scattering.updated(np.full(n + o, FILL), _flat_places(indices, n, o), self.reshape(-1), None)


def _unpooled_gradient(gradOutput: Array, indices: Array, n: Shape, o: Shape) -> Array:
    return np.asarray(gradOutput.reshape(-1)[_flat_places(indices, n, o)])


def _larger(image: drawn.Image, choose: Any) -> Shape:
    factors = image.each(choose, (2, 1, 3) if image.elements < 2**14 else (1,))
    return tuple(
        size * each + choose.integer(0, size > 2) for size, each in zip(image.sizes, factors, strict=True)
    )


def _unpools(axes: int) -> list[Operator]:
    name, image = f"MaxUnpool{axes}d", _image(axes)
    fits = Condition(
        "outputSize has fewer elements than an image", lambda s, o: math.prod(s) <= math.prod(o), "outputSize"
    )
    unused: Parts = {}
    if axes == 3:
        unused = {
            "stride": PerAxis(lambda image, choose: (choose.integer(1, 2),) * 3, 3, also=()),
            "padding": PerAxis(lambda image, choose: (choose.integer(0, 1),) * 3, 3, -(2**63), also=()),
            "conditions": [_NO_EMPTY_AXIS, fits],
        }
    copying = {"copies": lambda: True, "rows": drawn.PeakRows()}
    forward = {
        "self": image,
        "indices": drawn.InAnImage(image, below=lambda o: math.prod(o), distinct_along=lambda: 1),
        "outputSize": PerAxis(_larger, axes, least=0, also=()),
        "derived": {"o": lambda outputSize: outputSize},
        "conditions": [fits],
    }
    backward = {
        "indices": Indices(image, below=lambda o: math.prod(o)),
        "outputSize": PerAxis(lambda image, choose: image.counts, axes, least=axes - 2, also=()),
        "conditions": [
            Condition(
                "outputSize is not the size of gradOutput",
                lambda outputSize, o: outputSize == o,
                "outputSize",
                "other-size",
            )
        ],
    }
    out = {"out": Operand(image, dtype="self" if axes == 3 else ())}
    return [
        _pool(name, axes, _unpooled, forward, unused, _OUT, copying),
        _pool(f"{name}Backward", axes, _unpooled_gradient, _gradients(axes), backward, unused, out, copying),
    ]


RECORDS = [
    *_AVERAGES,
    *_MAXIMA,
    *(
        each
        for make in (_adaptive_averages, _adaptive_maxima, _unpools)
        for axes in (2, 3)
        for each in make(axes)
    ),
]
