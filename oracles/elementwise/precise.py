"""Lets one formula in NumPy give a function's screen, its value through mpmath, and its error bound."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import mpmath
import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from oracles.bounds import Arithmetic, Value
from oracles.elementwise.transcendental import ERFC
from oracles.formats import Array, Format, Real
from oracles.functions import Function

_STEPS: dict[Any, Callable[..., Any]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.negative: operator.neg,
    np.absolute: abs,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.maximum: max,
    np.minimum: min,
    np.where: lambda condition, a, b: a if condition else b,
    np.exp: mpmath.exp,
    np.expm1: mpmath.expm1,
    np.log: mpmath.log,
    np.log1p: mpmath.log1p,
    np.tanh: mpmath.tanh,
}


@dataclass(frozen=True, eq=False)
class _Precise(NDArrayOperatorsMixin):
    """An mpmath number on which NumPy's functions work."""

    number: Real

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any) -> _Precise:
        return _Precise(_STEPS[ufunc](*(getattr(each, "number", each) for each in operands)))

    def __array_function__(self, function: Any, types: Any, operands: Any, options: Any) -> _Precise:
        return self.__array_ufunc__(function, "__call__", *operands)


def erfc(x: Any) -> Any:
    assert ERFC.regular
    return _Precise(ERFC.regular(x.number)) if isinstance(x, _Precise) else ERFC.vectorised(x)


@functools.cache
def function_of(name: str, formula: Callable[..., Any], *attributes: Any) -> Function:
    """`formula` takes the tensors and scalars, and then the attributes."""

    def regular(*x: Real) -> Real:
        return formula(*map(_Precise, x), *attributes).number

    def slack(fmt: Format, *x: Array) -> Array:
        # It is Inf, which allows nothing, only where a huge x overflows a step. The result is x or 0 there.
        result: Value = formula(*(Value.of(each, Arithmetic.of(fmt)) for each in x), *attributes)
        return result.radii

    return Function(
        name, lambda *x: formula(*x, *attributes), regular, slack=slack, plain_ulp=True, signed_zeros=False
    )
