"""The records of the family resize. An image has the sizes s, and its resized form the sizes o."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from cases.abi.call import Shape
from cases.declaring.attributes import Attribute, Drawn, SizesOf
from cases.declaring.condition_texts import EMPTY_AXIS
from cases.declaring.domains import Operand
from cases.declaring.formula import Alternative
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.record import operator
from cases.declaring.shorthands import not_empty
from cases.declaring.sizes import Known, Size, names_taken_by
from cases.declaring.sparing import SmallInputs, sparing
from cases.declaring.windows import CHANNELS_LAST
from cases.inputs.randomness import Chooser
from cases.operators import resize_grid
from oracles.bounds.interpolation import CUBIC, LINEAR, cubic
from oracles.bounds.resizing import Nearest, Smooth, Stretch, resized

_FACTORS: dict[int, Callable[..., Any]] = {
    1: lambda scales: (scales,),
    2: lambda scalesH, scalesW: (scalesH, scalesW),
    3: lambda scalesD, scalesH, scalesW: (scalesD, scalesH, scalesW),
}
_RATIOS = (2, 2, 0.5, 3, 1.5, 1, 0.3, 4, 2.3, 0.77, 1.1, 0.05, 23)
_NEAREST, _NEAREST_EXACT, _LINEAR = Nearest(0), Nearest(0.5), Smooth(LINEAR)
_TWINS = ("Nearest2d", "Bilinear2dBackward")  # the 1-D forms too run a kernel of more axes
_FILLED = Condition(EMPTY_AXIS, lambda c, s: all((c, *s)), "image", "empty-image")
_DTYPE_LIMITS: dict[str, Callable[..., bool]] = {
    "Bilinear2d": lambda dtypes: dtypes["self"] != "float64",
    "Linear1dBackward": lambda dtypes, line: dtypes["gradOut"] != "bfloat16" or line not in ("A2", "A3"),
}


class _Inputs(SmallInputs):
    MOST_ELEMENTS = 2**17


def _other_sizes(sizes: Shape, images: int, power: int, choose: Chooser) -> Shape:
    """Models mostly stretch all axes alike, and libraries have paths for that."""
    room = max(2**15 / max(images * math.prod(sizes), 1), 2)
    shared, differs, others = choose.pick(_RATIOS), choose.integer(0, 2) == 2, []
    for size in sizes[::-1]:
        ratio = min((choose.pick(_RATIOS) if differs else shared) ** power, room)
        others.append(max(int(size * ratio), 1))
        room /= max(ratio, 1)
    return tuple(others[::-1])


@dataclass(frozen=True)
class _OtherSizes(Drawn):
    """outputSize of a forward call, or inputSize of a gradient, which starts with n and c."""

    FOLLOWS_SIZES: ClassVar[bool] = True
    axes: int
    is_whole: bool = False

    def allows(self, value: Any, known: Known) -> bool:
        start = (known["n"], known["c"]) if self.is_whole else ()
        return (
            value[: len(start)] == start
            and len(value) == len(start) + self.axes
            and min(value[len(start) :]) > 0
        )


def _scale_between(size: int, count: int, choose: Chooser) -> float:
    """Mostly one that is not their ratio, so that a kernel that ignores it fails. float32 holds it."""
    spare = 0 if count in (size, 2 * size) else choose.pick((0, 0.5, 0.75))
    scale = float(np.float32((count + spare) / max(size, 1)))
    return scale if size * scale >= count else float(np.float32((count + 0.25) / max(size, 1)))


@dataclass(frozen=True)
class _Scale(Attribute):
    """Times the input's size, it must give the output's. `absent` is what torch_npu passes without one."""

    FOLLOWS_SIZES: ClassVar[bool] = True
    axis: int
    first: str
    absent: float

    def uses(self) -> tuple[str, ...]:
        return ("n",)

    def _sizes(self, known: Known) -> tuple[int, int]:
        sizes = known["inputSize"][2:] if "inputSize" in known else known["s"]
        return sizes[self.axis], known["outputSize"][self.axis]

    def draw(self, known: Known, choose: Chooser) -> Any:
        is_given = known[self.first] > 0 if self.axis else choose.integer(0, 2)
        return _scale_between(*self._sizes(known), choose) if is_given else self.absent

    def allows(self, value: Any, known: Known) -> bool:
        if "s" in known and len(known["s"]) != len(known["outputSize"]):
            return True  # the first input's shape is to blame
        size, count = self._sizes(known)
        return bool(value <= 0 or count * (1 - 1e-6) <= size * value < count + 1)

    def edges(self, known: Known, drawn: Any) -> Iterator[Any]:
        size, count = self._sizes(known)
        yield from (0.0, -1.0, (count + 1.5) / max(size, 1))


def _stretches(s: Shape, o: Shape, factors: Shape, alignCorners: bool) -> list[Stretch]:
    return [Stretch(*each, alignCorners) for each in zip(s, o, factors, strict=False)]


def _formula(
    method: Nearest | Smooth, is_backward: bool, ignores_scale: Callable[[Stretch], bool] = lambda axis: False
) -> Callable[..., Any]:
    def result(x: Any, stretches: list[Stretch]) -> Any:
        axes = [axis._replace(scale=0) if ignores_scale(axis) else axis for axis in stretches]
        if isinstance(method, Nearest) and isinstance(x, np.ndarray):
            return method.moved(x, axes)
        return resized(x, method, axes, is_backward) if x.size else None

    if is_backward:
        return lambda gradOut, stretches: result(gradOut, stretches)
    return lambda self, stretches: result(self, stretches)


def _record(
    name: str, axes: int, formula: Callable[..., Any], conditions: list[Condition], **parts: Any
) -> Operator:
    first, run, other = ("gradOut", "o", "s") if "gradOut" in parts else ("self", "s", "o")
    out = {"s": lambda n, c, s: (n, c, *s), "o": lambda n, c, o: (n, c, *o)}[other]
    record = operator(
        name,
        family="resize",
        along=run,
        sizes={
            "n": Size(affordable=300),
            "c": Size(usual=(3, 64, 512), affordable=4100),
            run: Size(ranks=range(axes, axes + 1), usual=(7, 14, 56), affordable=2**17),
        },
        derived=parts.pop("derived") | {"stretches": _stretches},
        defaults={"alignCorners": False},
        conditions=[CHANNELS_LAST, _FILLED, *conditions],
        examples=[((2, c, *(4, 14, 28)[-axes:]), {}) for c in (3, 3, 3, 16, 16, 16)],
        **parts,
        out=Operand(out, dtype=first),
    )
    return sparing(record(formula), _Inputs)


def _upsample(
    name: str,
    method: Nearest | Smooth,
    absent: float | None = 0,
    most: float = math.inf,
    ignores_scales_on: tuple[str, ...] | None = None,
) -> Operator:
    """`absent` is None without scales, and `most` is the page's limit for the ratio of two sizes.

    `ignores_scales_on` holds the product lines on which a page allows that. An empty one stands for all.
    """
    axes, is_backward = int(next(filter(str.isdigit, name))), "Backward" in name or "Grad" in name
    parts: dict[str, Any]
    if is_backward:
        sizes = _OtherSizes(lambda n, c, o, choose: (n, c, *_other_sizes(o, n * c, -1, choose)), axes, True)
        parts = {"gradOut": "n c *o", "outputSize": SizesOf("o"), "inputSize": sizes}
        parts["derived"] = {"s": lambda inputSize: inputSize[2:]}
    else:
        sizes = _OtherSizes(lambda n, c, s, choose: _other_sizes(s, n * c, 1, choose), axes)
        parts = {"self": "n c *s", "outputSize": sizes, "derived": {"o": lambda outputSize: outputSize}}
    # torch copies an axis that keeps its size, where the page's formula takes the scale.
    others = [Alternative(_formula(method, is_backward, lambda axis: axis.size == axis.results))]
    if ignores_scales_on is not None:
        others.append(
            Alternative(_formula(method, is_backward, lambda axis: True), lines=" ".join(ignores_scales_on))
        )
    if isinstance(method, Smooth):
        parts["alignCorners"] = (False, False, True)
    parts["derived"]["factors"] = (lambda: (0,) * axes) if absent is None else _FACTORS[axes]
    scales = names_taken_by(parts["derived"]["factors"])
    parts |= {each: _Scale(axis, scales[0], absent or 0.0) for axis, each in enumerate(scales)}
    conditions = [
        Condition(
            "a scale that is not given has another value than torch_npu passes",
            lambda factors: all(each > 0 or (each < 0) == bool(absent) for each in factors),
            "scale",
            "absent-scale",
        ),
        Condition(
            "an axis is stretched or shrunk more than the page allows",
            lambda s, o: all(max(pair) <= most * max(min(pair), 1) for pair in zip(s, o, strict=True)),
        ),
    ]
    if is_backward:
        conditions.append(not_empty("o"))
    if name in _DTYPE_LIMITS:
        conditions.append(
            Condition("the page does not offer this dtype for these sizes and formats", _DTYPE_LIMITS[name])
        )
    return _record(
        f"Upsample{name}",
        axes,
        _formula(method, is_backward),
        conditions,
        copies=lambda: isinstance(method, Nearest) and not is_backward,
        judged={"alternatives": others},
        options={
            "prefers_named_axes": True,
            "shares_kernel": name in _TWINS or (axes == 1 and name != "Linear1d"),
        },
        **parts,
    )


def _resize(ignores_scales: bool) -> Callable[..., Any]:
    """The page has no formula. The vendor tests against torch's interpolate, but drops the scales."""
    return lambda self, stretches, mode: _formula(_MODES[mode], False, lambda axis: ignores_scales)(
        self, stretches
    )


def _all_scales(n: int, c: int, s: Shape, choose: Chooser) -> tuple[Any, ...]:
    counts = _other_sizes(s, n * c, 1, choose)
    return 1.0, 1.0, *(_scale_between(size, count, choose) for size, count in zip(s, counts, strict=True))


@dataclass(frozen=True)
class _AllScales(Drawn):
    FOLLOWS_SIZES: ClassVar[bool] = True

    def allows(self, value: Any, known: Known) -> bool:
        return len(value) == 4 and all(0 < each < math.inf for each in value)


_MODES: dict[str, Nearest | Smooth] = {"nearest": _NEAREST, "bilinear": _LINEAR}
_RESIZE = _record(
    "Resize",
    2,
    _resize(ignores_scales=False),
    [
        Condition("the scale of the batch or the channels is not 1", lambda scales: scales[:2] == (1, 1)),
        Condition("the result is empty", lambda o: all(o)),
    ],
    self="n c *s",
    scales=_AllScales(_all_scales),
    mode=list(_MODES),
    derived={
        "factors": lambda scales: scales[2:],
        "o": lambda s, factors: tuple(int(size * each) for size, each in zip(s, factors, strict=False)),
    },
    judged={"alternatives": [Alternative(_resize(ignores_scales=True))]},
)
_CUBIC, _LINEAR_AA, _CUBIC_AA = Smooth(CUBIC), Smooth(LINEAR, True), Smooth(cubic(-0.5), True)
RECORDS = [
    *(_upsample(f"Nearest{each}", _NEAREST, None) for each in ("1d", "2d")),
    *(_upsample(f"Nearest{each}", _NEAREST, -1.0) for each in ("1dV2", "2dV2", "1dBackward", "2dBackward")),
    *(_upsample(f"Nearest{each}", _NEAREST) for each in ("3d", "3dBackward")),
    *(_upsample(f"NearestExact{axes}d", _NEAREST_EXACT) for axes in "123"),
    *(_upsample(f"NearestExact{axes}dBackward", _NEAREST_EXACT, most=50) for axes in "123"),
    _upsample("Linear1d", _LINEAR, -1.0),
    _upsample("Linear1dBackward", _LINEAR, most=500),
    _upsample("Bilinear2d", _LINEAR),
    # The page of V2 says that it adds the use of the scales, and on which product lines it does not.
    _upsample("Bilinear2dBackward", _LINEAR, ignores_scales_on=()),
    _upsample("Bilinear2dBackwardV2", _LINEAR, ignores_scales_on=("INF", "TRN")),
    _upsample("Trilinear3d", _LINEAR, most=50),
    _upsample("Trilinear3dBackward", _LINEAR),
    *(_upsample(f"Bicubic2d{each}", _CUBIC) for each in ("", "Backward")),
    *(_upsample(f"Bilinear2dAA{each}", _LINEAR_AA, most=50) for each in ("", "Backward")),
    *(_upsample(f"Bicubic2dAA{each}", _CUBIC_AA, most=50) for each in ("", "Grad")),
    _RESIZE,
    *resize_grid.RECORDS,
]
