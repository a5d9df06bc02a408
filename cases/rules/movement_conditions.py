"""Calls of the operators that move data which have a result, but which a page forbids or does not promise."""

from __future__ import annotations

import cmath
import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from cases.abi.call import Call, Scalar
from cases.abi.dtypes import DTYPES
from cases.inputs.boundaries import pad_width_limit
from cases.inputs.movement_shapes import is_narrow
from cases.rules.expectation import Predicate, Rule, always, never
from oracles.formats import FORMATS
from oracles.indexing.borders import left_after_crop, sides


def _rule(id: str, text: str, applies: Callable[[Call], object], unsafe: Predicate = never) -> Rule:
    return Rule(id, text, lambda call, _: bool(applies(call)), unsafe=unsafe)


def holds(dtype: str, scalar: Scalar) -> bool:
    """The value is in the dtype's range, though it may be rounded."""
    value, kind = scalar.value, DTYPES[dtype].kind
    if value.imag and kind != "complex":
        return False
    if kind == "integer":
        limits = np.iinfo(DTYPES[dtype].numpy)
        return bool(limits.min <= value.real <= limits.max)
    return kind == "bool" or not any(
        FORMATS[DTYPES[dtype].component].largest < abs(part) < math.inf for part in (value.real, value.imag)
    )


def fillable(dtype: str, scalars: Iterable[Scalar]) -> list[Scalar]:
    """Those that the dtype holds. Libraries differ on the other part of a complex NaN or Inf."""
    is_real = DTYPES[dtype].kind != "complex"
    return [each for each in scalars if holds(dtype, each) and (is_real or cmath.isfinite(each.value))]


def _is_barely_outside(call: Call) -> bool:
    """Such a value has a usual result: -1 wraps in uint8, 127.5 is cut to 127, and 65505 rounds to 65504."""
    dtype, value = call.input.dtype, call["fillValue"].value.real
    if DTYPES[dtype].kind == "integer":
        limits = np.iinfo(DTYPES[dtype].numpy)
        return bool((limits.min or -limits.max) - 1 < value < limits.max + 1)
    fmt = FORMATS.get(DTYPES[dtype].component)
    return fmt is None or abs(value) / (1 + 2.0**-fmt.precision) <= fmt.largest


def _is_outside(call: Call) -> bool:
    return not holds(call.input.dtype, call["fillValue"])


def _has_flat_empty_item(call: Call) -> bool:
    shapes = {tensor.shape for tensor in call.inputs.values()}
    return (0,) in shapes and any(len(shape) != 1 for shape in shapes)


def _regroups(call: Call) -> bool:
    """The two shapes cannot both be made by merging the axes of a third."""
    shape, order = call.input.shape, call["perm"]
    if call["transposeFirst"] and sorted(order) == list(range(len(shape))):
        shape = tuple(shape[axis] for axis in order)
    cuts = sorted(cut for each in (shape, call["shape"]) for cut in itertools.accumulate(each, operator.mul))
    return all(cuts) and any(later % earlier for earlier, later in itertools.pairwise(cuts))


def _misses_the_matrix(call: Call) -> bool:
    shape = call.input.shape
    return len(shape) == 2 and not -shape[0] < call["diagonal"] < shape[1]


def repeated_axes(call: Call) -> int:
    return sum(times != 1 for times in call["repeats"])


def _pad_sides(call: Call) -> list[tuple[int, int, int]]:
    return sides(call.input.shape, call[call.signature.operands[1]])


def _widest_pad(call: Call) -> float:
    """How much longer than its dimension it is."""
    return max((max(pads) - size for size, *pads in _pad_sides(call)), default=-math.inf)


def circular_pads(axes: int) -> tuple[Rule, ...]:
    """They are no flaws: out gets the padded shape all the same, since the vendor's source goes on to it."""

    def has_wrong_sides(call: Call) -> bool:
        return call.output.shape[-axes:] != tuple(map(sum, _pad_sides(call)))[::-1]

    unsafe = functools.partial(_rule, unsafe=always)
    return (
        unsafe(
            "same-rank",
            "self and out differ in rank",
            lambda call: len(call.input.shape) != len(call.output.shape),
        ),
        unsafe(
            "padding-length",
            f"padding does not hold {2 * axes} values",
            lambda call: len(call["padding"]) != 2 * axes,
        ),
        unsafe(
            "empty",
            "self is empty in a dimension other than the batch",
            lambda call: 0 in call.input.shape[-axes - 1 :],
        ),
        unsafe("out-shape", "out's padded dimensions are not self's plus the pads", has_wrong_sides),
        replace(LONG_PAD, unsafe=lambda call, _: _widest_pad(call) > 0),
        unsafe(
            "leading-dims",
            "self and out differ in the dimensions that are not padded",
            lambda call: call.input.shape[:-axes] != call.output.shape[:-axes],
        ),
        _rule(
            "negative-pad",
            "a pad is negative",
            lambda call: min(call["padding"], default=0) < 0,
            lambda call, _: any(left_after_crop(*axis) <= 0 for axis in _pad_sides(call)),
        ),
        Rule(
            "width",
            "out's last dimension reaches the limit",
            lambda call, _: call.output.shape[-1:] >= (pad_width_limit(call.output.dtype),),
            unsafe=always,
            source="the constraints give the limit, and no status",
        ),
    )


def empty_images(axes: int) -> tuple[Rule, Rule]:
    def no_channel(rank: int) -> Callable[[Call], bool]:
        return lambda call: len(call.input.shape) == rank and not call.input.shape[-axes - 1]

    return (
        _rule("empty-channels", "self is a batch without channels", no_channel(axes + 2)),
        _rule("empty-unbatched", "self is not a batch, and has no channels", no_channel(axes + 1)),
    )


FLAT_EMPTY = _rule("flat-empty", "an empty tensor has another rank than the rest", _has_flat_empty_item)
LONG_LIST = _rule("list-length", "the list holds more than 32 tensors", lambda call: len(call.inputs) > 32)
MANY_WIDE_OUTPUTS = _rule(
    "many-outputs",
    "there are more than 32 outputs of float64 or a complex dtype",
    lambda call: len(call.outputs) > 32 and {*call.dtypes} & {"float64", "complex64", "complex128"},
)
NARROWER_OUT = _rule(
    "narrower-out",
    "out's dtype is narrower than the inputs'",
    lambda call: call.input.dtype == "float32" and DTYPES[call.output.dtype].size < 4,
)
REGROUPED = _rule("regrouped", "the reshape does more than split and merge axes", _regroups, always)
OTHER_AXIS = _rule(
    "other-axis", "axis is not 1", lambda call: len(call.input.shape) > 1 and call["axis"] != 1
)
NO_SUCH_DIAGONAL = _rule("diagonal", "the matrix has no such diagonal", _misses_the_matrix, always)
COMPLEX_VIEW = _rule(
    "complex-view",
    "a complex selfRef is not contiguous",
    lambda call: DTYPES[call.input.dtype].kind == "complex" and not call.input.is_dense,
    lambda call, target: target.aclnn,
)
MASK_VALUES = Rule(
    "mask-values",
    "a uint8 mask holds a value other than 0 and 1",
    lambda call, _: call["mask"].dtype == "uint8" and call["mask"].view().max(initial=0) > 1,
    unsafe=always,
    by_values=True,
)
FILLED_DIAGONALS = (
    _rule("high-rank", "selfRef's rank is above 8", lambda call: len(call.input.shape) > 8),
    _rule(
        "overflow",
        "fillValue overflows selfRef's dtype",
        lambda call: _is_outside(call) and not _is_barely_outside(call),
    ),
    _rule(
        "near-overflow",
        "fillValue is just outside the range of selfRef's dtype",
        lambda call: _is_outside(call) and _is_barely_outside(call),
    ),
)
CROPS = (
    _rule(
        "padded-to-nothing",
        "a pad is positive, and a padded dimension of out is 0",
        lambda call: max(call["pad"], default=0) > 0 and any(sum(axis) == 0 for axis in _pad_sides(call)),
    ),
    _rule(
        "crop-one-side",
        "a negative pad removes more than there is, and the opposite pad makes up for it",
        lambda call: any(size + min(pads) < 0 <= size + sum(pads) for size, *pads in _pad_sides(call)),
    ),
    _rule(
        "out-format",
        "self's format is not ND, and out has another",
        lambda call: call.input.format not in ("ND", call.output.format),
    ),
)
LONG_PAD = _rule("pad-size", "a pad is not less than its dimension", lambda call: _widest_pad(call) >= 0)
TIME_OUT = _rule(
    "narrow-and-huge",
    "self has very many small planes, which may time out",
    lambda call: is_narrow(call.input.shape, 2**16),
    always,
)
MANY_REPEATS = (
    _rule("repeated-axes", "more than 4 axes are repeated", lambda call: repeated_axes(call) > 4),
    _rule(
        "repeated-inner-axes",
        "4 axes are repeated, and the first is not among them",
        lambda call: repeated_axes(call) == 4 and call["repeats"][0] == 1,
    ),
)
ZERO_REPEAT = _rule("zero-repeat", "a repeat is 0", lambda call: 0 in call["repeats"])
