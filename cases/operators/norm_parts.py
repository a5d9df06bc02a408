"""What the records of the norms share: attributes, operands, and the steps of their formulas."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from cases.abi.call import Shape
from cases.abi.dtypes import DTYPES, Array
from cases.declaring.attributes import Attribute, Limited
from cases.declaring.domains import Operand, Optional
from cases.declaring.formula import Alternative
from cases.declaring.operator import Operator
from cases.declaring.record import operator
from cases.declaring.sizes import Known, by_name, names_taken_by
from cases.declaring.ways import Declare, on_tensors, with_headroom
from cases.inputs.designed_rows import DesignedRows
from cases.inputs.levels import Level, by_level
from cases.inputs.randomness import Chooser
from oracles.bounds import Value, inverse_deviation, scaled_sum

Formula = Callable[..., Any]
EPS = [1e-5, 1e-6, 1e-12, 1e-3]
EXPANDED = (False, True)
"""The two ways to take x - mean: first, or multiplied out, as torch's CPU kernels do."""
_BLOCK_BYTES = 32


@dataclass(frozen=True)
class Repeated(Attribute):
    """A number that follows from the sizes, as GroupNorm's HxW does."""

    function: Callable[..., int]
    sizes: tuple[str, ...] = ()

    def uses(self) -> tuple[str, ...]:
        return self.sizes or names_taken_by(self.function)

    def draw(self, known: Known, choose: Chooser) -> Any:
        return by_name(self.function, known)

    def allows(self, value: Any, known: Known) -> bool:
        return bool(value == by_name(self.function, known))

    def edges(self, known: Known, drawn: Any) -> Iterator[Any]:
        yield from (drawn + 1, drawn - 1, -1, drawn + 2**32)


OUTPUT_MASK = Limited(
    *(
        tuple(each == "1" for each in bits)
        for bits in ["111", "111", "111", "100", "011", "110", "101", "010", "001"]
    ),
    legal=lambda mask: len(mask) == 3,
    beyond=[(False,) * 3, (True,) * 2, (True,) * 4],
)


def masked(place: int, shape: str, dtype: str | tuple[str, ...]) -> Operand:
    """An output that this place of outputMask asks for."""
    return Optional(shape, dtype=dtype, wanted=lambda outputMask: outputMask[place])


def one_block(name: str) -> Callable[..., int]:
    """For `Size.promised_from`. Atlas inference needs 32 bytes of this tensor's elements."""
    return lambda line, dtypes: _BLOCK_BYTES // DTYPES[dtypes[name]].size if line == "INF" else 1


class _SharedRows(DesignedRows):
    """Softmax and LayerNorm get every length. These have as many paths, and several times the steps."""

    takes_turns = True

    def lengths(self, name: str, level: Level, is_usual: bool) -> tuple[int, ...]:
        every = super().lengths(name, level, is_usual)
        if name != "seams":
            return by_level(level, (300,), (7, 300, 4099, 2**14) if is_usual else (7, 4099), every)
        standard = (1, 2, 3, 33, 256, 2049, 70001, *([2**16, 2**18 + 77] if is_usual else []))
        return by_level(level, (7, 2049), standard, every)


def norm(
    c_name: str,
    *ways: Any,
    family: str = "norm",
    keeps_infinity: bool = False,
    regrouped: bool = False,
    **parameters: Any,
) -> Declare:
    """As `operator`. With `ways`, the formula takes one of them first, and each gives a right result.

    With `keeps_infinity`, the page promises Inf for an infinite input, where its formula gives NaN.
    With `regrouped`, sound kernels multiply its terms out in many ways. That decides whether an infinite
    input gives Inf or NaN, and whether a step overflows near the end of the range.
    """

    def declare(formula: Formula) -> Operator:
        formulas: list[Formula] = [functools.partial(formula, way) for way in ways]
        first, *others = formulas or [formula]
        if keeps_infinity or regrouped:
            others += [_from_infinities(first, sign * math.inf) for sign in (1, -1)]
        if regrouped:
            others += [_with_nan_for_infinities(first), with_headroom(first)]
        judged = {"alternatives": [Alternative(each) for each in others]}
        return operator(c_name, family=family, judged=judged, **{"rows": _SharedRows(), **parameters})(first)

    return declare


def _from_infinities(formula: Formula, other: float) -> Formula:
    """With `other` in place of the results that only an infinite input makes NaN."""

    def replaced(result: Any, without: Any) -> Any:
        if isinstance(result, tuple):
            return tuple(map(replaced, result, without))
        return None if result is None else np.where(np.isnan(result) & ~np.isnan(without), other, result)

    @functools.wraps(formula)
    def changed(*arguments: Any) -> Any:
        without = on_tensors(lambda x: np.where(np.isinf(x), 1, x), formula, arguments)
        return replaced(formula(*arguments), without)

    return changed


def _with_nan_for_infinities(formula: Formula) -> Formula:
    @functools.wraps(formula)
    def changed(*arguments: Any) -> Any:
        return on_tensors(lambda x: np.where(np.isinf(x), math.nan, x), formula, arguments)

    return changed


# What a forward call leaves to its gradient


def saved_statistics(x: Array, axes: Shape) -> tuple[Array, Array, Array]:
    """The mean, the variance and rstd. For whole numbers they are coarse, so that long sums stay exact."""
    x, count = x.real.astype(np.float64), max(math.prod(x.shape[axis] for axis in axes), 1)
    mean = x.sum(axes, keepdims=True) / count
    variance = np.square(x - mean).sum(axes, keepdims=True) / count
    rstd = 1 / np.sqrt(variance + EPS[0])
    if (x == np.rint(x)).all():
        return np.ceil(mean), np.ceil(variance), np.ldexp(0.5, np.frexp(rstd)[1])
    return mean, variance, rstd


# Steps


def last_axes(n: Shape) -> Shape:
    return tuple(range(-len(n), 0))


def typed_as(name: str, shape: str = "*rows *n", **options: Any) -> Operand:
    return Operand(shape, dtype=name, **options)


def affine(x: Any, weight: Any, bias: Any = None) -> Any:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def normalised(x: Any, axes: Shape, eps: float) -> tuple[Any, Any, Any]:
    """With its mean and rstd, which have no value if there is nothing to average."""
    mean, rstd = x.mean(axes, keepdims=True), inverse_deviation(x, axes, eps)[1]
    return ((x - mean) * rstd, mean, rstd) if x.size else (x, None, None)


def average(x: Any, axes: Shape) -> Any:
    if isinstance(x, Value):
        return scaled_sum(x, axes, keepdims=True)
    return x.sum(axes, keepdims=True) / math.prod(x.shape[axis] for axis in axes)


def input_gradient(expanded: bool, g: Any, x: Any, mean: Any, rstd: Any, axes: Shape) -> Any:
    """`g` is the gradient of the normalised x."""
    if expanded:
        slope = (average(g, axes) * mean - average(g * x, axes)) * rstd**3
        return g * rstd + slope * x - (slope * mean + average(g, axes) * rstd)
    g, unit = g * rstd, (x - mean) * rstd
    return g - average(g, axes) - unit * average(g * unit, axes)


def weight_gradient(expanded: bool, g: Any, x: Any, mean: Any, rstd: Any, axes: Shape) -> Any:
    if expanded:
        return (g * x * rstd).sum(axes) - (g * mean * rstd).sum(axes)
    return (g * (x - mean) * rstd).sum(axes)
