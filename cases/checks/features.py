"""The features of a call. A library picks its path by them, so a fault may show only where two meet."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from cases.abi.call import DATA_KINDS, LIST_KINDS, Call, Operands, Scalar, Shape, Tensor, dense_strides
from cases.declaring.attributes import Axis, OneOf
from cases.declaring.operator import Operator

LONG, LARGE = 257, 2**16
"""An axis is long from the first on. A call is large if a tensor has the second's number of elements."""
LIST_LENGTHS = {"one": 1, "few": 2, "many": 17, "thousands": 1025}
"""Where each class of length begins."""


class Feature(NamedTuple):
    name: str
    """Such as dtype or layout."""
    of: str
    """The parameter. Empty for a feature of the whole call."""
    value: object


Pair = frozenset[Feature]
IS_LARGE, IS_EMPTY = Feature("size", "", "large"), Feature("size", "", "empty")


def features_of(operator: Operator, call: Call) -> frozenset[Feature]:
    inputs = [each for each in call.inputs.values() if each]
    largest = max(inputs, key=lambda each: (each.size, len(each.shape)))
    found = list(shape_features(largest.shape, named_axes(operator, call.operands)))
    for name, kind in call.signature.params:
        value = call.args[name]
        if dtype := name in call.signature.typed and call.dtype_of(name):
            found.append(Feature("dtype", name, dtype))
        if kind == "dtype":  # it repeats an output's
            continue
        if kind not in DATA_KINDS:
            found.append(Feature("attribute", name, class_of(operator, name, value)))
        elif not value:
            found.append(Feature("rank", name, None))
        else:
            first = call.tensors_of(name)[0]
            found += [Feature("rank", name, len(first.shape)), Feature("layout", name, layout_of(first))]
        if kind in LIST_KINDS and value:
            found.append(length_feature(len(value)))
    return frozenset(found)


def pairs_in(features: Iterable[Feature]) -> set[Pair]:
    """A call without elements shows nothing of how its other features meet."""
    pairs = {frozenset(each) for each in itertools.combinations(features, 2)}
    return {each for each in pairs if IS_EMPTY in each} or pairs


def may_meet(a: Feature, b: Feature) -> bool:
    """False where a tensor is NULL, or has too few axes for the layout."""
    rank, other = (a, b) if a.name == "rank" else (b, a)
    if rank.name != "rank" or other.of != rank.of or other.name not in ("layout", "dtype"):
        return True
    if other.name == "dtype" or other.value in ("dense", "offset"):
        return rank.value is not None
    return rank.value not in ((None, 0, 1) if other.value == "permuted" else (None, 0))


def named_axes(operator: Operator, operands: Operands) -> tuple[int, ...]:
    """Those that an attribute such as `dim` names."""
    given = zip(operator.signature.operands, operands, strict=True)
    values = [v for name, v in given if isinstance(operator.declared.get(operator.own_name(name)), Axis)]
    return tuple(
        k for each in values for k in (each if isinstance(each, tuple) else [each]) if type(k) is int
    )


@functools.lru_cache(maxsize=4096)
def shape_features(shape: Shape, named: tuple[int, ...]) -> tuple[Feature, ...]:
    return tuple(_shape_features(shape, named))


def _shape_features(shape: Shape, named: tuple[int, ...]) -> Iterator[Feature]:
    """Of the largest input. Its long axis is counted from the end."""
    count = math.prod(shape)
    classes = {"large": LARGE, "medium": LONG, "small": 2, "single": 1, "empty": 0}
    yield Feature("size", "", next(name for name, least in classes.items() if count >= least))
    long = [axis for axis, size in enumerate(shape) if size >= LONG]
    if len(long) > 1:
        yield Feature("long axis", "", "two")
    elif long:
        yield Feature("long axis", "", max(long[0] - len(shape), -4))
        sides = {"before": shape[: long[0]], "after": shape[long[0] + 1 :]}
        beside = " and ".join(side for side in sides if max(sides[side], default=1) > 1)
        is_named = long[0] in named or long[0] - len(shape) in named
        yield Feature("beside", "", f"{beside}, along dim" if is_named else beside)


def length_feature(count: int) -> Feature:
    return Feature("list length", "", [name for name, least in LIST_LENGTHS.items() if count >= least][-1])


def layout_of(tensor: Tensor) -> str:
    moving = [axis for axis, size in enumerate(tensor.shape) if size > 1 and tensor.size]
    strides, dense = (
        [each[axis] for axis in moving] for each in (tensor.strides, dense_strides(tensor.shape))
    )
    if 0 in strides:
        return "repeated"
    if strides != sorted(strides, reverse=True):
        return "permuted"
    if strides != dense:
        return "gapped"
    return "offset" if tensor.offset else "dense"


def class_of(operator: Operator, name: str, value: Any) -> object:
    """A mode is a class of its own. Numbers go by their sign, and lists by their length too."""
    declared = operator.declared.get(operator.own_name(name))
    if isinstance(value, bool | str | None) or (type(declared) is OneOf and isinstance(value, int)):
        return value
    if isinstance(value, tuple):
        numbers = [class_of(operator, name, each) for each in value]
        if all(each == 0 for each in numbers):
            return "zeros" if value else "empty"
        return f"{'one' if len(value) == 1 else 'several'}{', negative' if 'negative' in numbers else ''}"
    number = (value.value if isinstance(value, Scalar) else value).real
    if number in (0, 1):
        return int(number)
    return "negative" if number < 0 else "other"
