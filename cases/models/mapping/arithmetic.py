"""Elementwise functions."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from cases.abi.call import Shape
from cases.abi.dtypes import FLOATS
from cases.models.launching import launch, session, with_gradients
from cases.models.mapping.table import MAPPINGS, maps
from cases.models.symbols import Symbol, constant, symbols_in
from oracles.formats import FORMATS


def _is_tensor(value: Any) -> bool:
    return isinstance(value, Symbol)


def _result_dtype(*operands: Any) -> str | None:
    """As in torch, a float tensor of rank 0 does not widen one with axes."""
    floats = {each.dtype for each in symbols_in(operands) if each.ndim and each.dtype in FLOATS}
    return floats.pop() if len(floats) == 1 else None


def cast(x: Symbol, dtype: str | None) -> Symbol:
    if dtype in (None, x.dtype):
        return x
    return with_gradients(launch("Cast", x, out=dtype), (x, lambda g: cast(g, x.dtype)))


def summed_to(gradient: Symbol, shape: Shape) -> Symbol:
    """The gradient of an input that was broadcast."""
    padded = (*[1] * (gradient.ndim - len(shape)), *shape)
    if axes := [axis for axis, size in enumerate(padded) if size != gradient.shape[axis]]:
        gradient = launch("ReduceSum", gradient, axes, True)
    return gradient.reshape(*shape)


def _broadcast(result: Symbol, *pairs: tuple[Any, Callable[[Symbol], Symbol]]) -> Symbol:
    def fitted(x: Symbol, make: Callable[[Symbol], Symbol], g: Symbol) -> Symbol:
        return cast(summed_to(make(g), x.shape), x.dtype)

    return with_gradients(result, *((x, functools.partial(fitted, x, make)) for x, make in pairs))


def _binary(with_tensor: str, with_scalar: str, x: Symbol, y: Any, *more: Any) -> Any:
    return launch(with_tensor if _is_tensor(y) else with_scalar, x, y, *more, out=_result_dtype(x, y))


@maps("add")
def add(x: Any, other: Any, alpha: Any = 1) -> Symbol:
    x, other = (x, other) if _is_tensor(x) else (other, x)
    return _broadcast(
        _binary("Add", "Adds", x, other, alpha), (x, lambda g: g), (other, lambda g: scaled(g, alpha))
    )


@maps("sub subtract")
def sub(x: Any, other: Any, alpha: Any = 1) -> Symbol:
    if not _is_tensor(x):
        return with_gradients(launch("Rsubs", other, x, alpha), (other, lambda g: scaled(g, -alpha)))
    return _broadcast(
        _binary("Sub", "Subs", x, other, alpha), (x, lambda g: g), (other, lambda g: scaled(g, -alpha))
    )


maps("rsub")(lambda x, other, alpha=1: sub(other, x, alpha))


def scaled(x: Symbol, factor: Any) -> Symbol:
    if factor == -1:
        return neg(x)
    return x if factor == 1 else mul(x, factor)


@maps("mul multiply")
def mul(x: Any, other: Any) -> Symbol:
    x, other = (x, other) if _is_tensor(x) else (other, x)
    return _broadcast(
        _binary("Mul", "Muls", x, other), (x, lambda g: mul(g, other)), (other, lambda g: mul(g, x))
    )


@maps("div divide true_divide")
def div(x: Any, other: Any, rounding_mode: str | None = None) -> Any:
    if not _is_tensor(x):
        return mul(MAPPINGS["reciprocal"](other), x)
    if rounding_mode:
        return _binary("DivMod", "DivMods", x, other, {"trunc": 1, "floor": 2}[rounding_mode])
    return _broadcast(
        _binary("Div", "Divs", x, other),
        (x, lambda g: div(g, other)),
        (other, lambda g: mul(neg(g), div(div(x, other), other))),
    )


@maps("pow")
def power(x: Any, exponent: Any) -> Any:
    if not _is_tensor(x):
        return launch("PowScalarTensor", x, exponent)
    result = _binary("PowTensorTensor", "PowTensorScalar", x, exponent)

    def gradient(g: Symbol) -> Symbol:
        lower = sub(exponent, 1) if _is_tensor(exponent) else exponent - 1
        return mul(g, mul(power(x, lower), exponent))

    return _broadcast(result, (x, gradient))


maps("square")(lambda x: power(x, 2))


@maps("where")
def where(condition: Symbol, x: Any, other: Any) -> Symbol:
    dtype = _result_dtype(x, other) or next((each.dtype for each in symbols_in([x, other])), "float32")
    first, second = (
        cast(each, dtype) if _is_tensor(each) else constant(dtype, (), each) for each in (x, other)
    )
    return _broadcast(
        launch("SWhere", condition, first, second),
        (x, lambda g: where(condition, g, 0)),
        (other, lambda g: where(condition, 0, g)),
    )


@maps("masked_fill")
def masked_fill(x: Symbol, mask: Symbol, value: Any) -> Symbol:
    result = launch("MaskedFillTensor" if _is_tensor(value) else "MaskedFillScalar", x, mask, value)
    return with_gradients(result, (x, lambda g: masked_fill(g, mask, 0)))


@maps("clamp clip")
def clamp(x: Symbol, min: Any = None, max: Any = None) -> Symbol:
    def gradient(g: Symbol) -> Symbol:
        for name, limit in (("ge", min), ("le", max)):
            g = g if limit is None else where(MAPPINGS[name](x, limit), g, 0)
        return g

    return with_gradients(
        launch("ClampTensor" if symbols_in([min, max]) else "Clamp", x, min, max), (x, gradient)
    )


@maps("clamp_min")
def clamp_min(x: Symbol, min: Any) -> Symbol:
    result = _binary("ClampMinTensor", "ClampMin", x, min)
    return with_gradients(result, (x, lambda g: where(MAPPINGS["ge"](x, min), g, 0)))


maps("clamp_max")(lambda x, max: clamp(x, None, max))
maps("addcmul")(lambda x, tensor1, tensor2, value=1: launch("Addcmul", x, tensor1, tensor2, value))
maps("addcdiv")(lambda x, tensor1, tensor2, value=1: launch("Addcdiv", x, tensor1, tensor2, value))
maps("lerp")(lambda x, end, weight: launch("Lerp" if _is_tensor(weight) else "Lerps", x, end, weight))
maps("isnan")(lambda x: launch("NeTensor", x, x))


@maps("nan_to_num")
def _nan_to_num(x: Symbol, nan: Any = None, posinf: Any = None, neginf: Any = None) -> Any:
    largest = FORMATS[x.dtype].largest
    limits = (
        default if each is None else each
        for each, default in ((nan, 0), (posinf, largest), (neginf, -largest))
    )
    return launch("NanToNum", x, *limits)


def _without_gradient(with_tensor: str, with_scalar: str, x: Any, other: Any) -> Any:
    x, other = (x, other) if _is_tensor(x) else (other, x)
    return launch(with_tensor if _is_tensor(other) else with_scalar, x, other)


for _name in ("Eq", "Ne", "Lt", "Le", "Gt", "Ge", "BitwiseAnd", "BitwiseOr", "BitwiseXor"):
    _torch_name = _name.lower().replace("bitwise", "bitwise_")
    maps(_torch_name)(functools.partial(_without_gradient, f"{_name}Tensor", f"{_name}Scalar"))
maps("floor_divide")(functools.partial(_without_gradient, "FloorDivide", "FloorDivides"))
maps("remainder")(functools.partial(_without_gradient, "RemainderTensorTensor", "RemainderTensorScalar"))
maps("fmod")(functools.partial(_without_gradient, "FmodTensor", "FmodScalar"))
_AS_THEY_ARE = """
    Floor Ceil Round Trunc Sign Frac IsFinite IsInf IsPosInf IsNegInf Atan2 Tan Asin Acos Atan Sinh Cosh Log2
    Log10 Exp2 Erfc Erfinv LogAddExp Polar Complex
"""
for _name in _AS_THEY_ARE.split():
    maps(_name.lower())(functools.partial(launch, _name))
for _name in ("Not", "And", "Or", "Xor"):
    maps(f"logical_{_name.lower()}")(functools.partial(launch, f"Logical{_name}"))
maps("sgn")(functools.partial(launch, "Sign"))
maps("xlogy")(functools.partial(launch, "XLogYTensor"))
maps("bitwise_not")(functools.partial(launch, "BitwiseNot"))


def _extreme(name: str, loses: str, x: Symbol, other: Symbol) -> Symbol:
    def gradient(own: Symbol, rival: Symbol, g: Symbol) -> Symbol:
        return masked_fill(where(launch("EqTensor", own, rival), div(g, 2), g), launch(loses, own, rival), 0)

    pairs = ((own, functools.partial(gradient, own, rival)) for own, rival in ((x, other), (other, x)))
    return _broadcast(launch(name, x, other), *pairs)


maps("maximum")(functools.partial(_extreme, "Maximum", "LtTensor"))
maps("minimum")(functools.partial(_extreme, "Minimum", "GtTensor"))


def unary(name: str, gradient: Callable[[Symbol, Symbol, Symbol], Symbol]) -> Callable[..., Symbol]:
    """`gradient` takes the result's gradient, the input and the result."""

    def function(x: Symbol, inplace: bool = False) -> Symbol:
        session().in_place = x if inplace else session().in_place
        y = launch(name, x)
        return with_gradients(y, (x, lambda g: gradient(g, x, y)))

    return maps(name.lower())(function)


neg: Callable[..., Symbol] = unary("Neg", lambda g, x, y: neg(g))
exp = unary("Exp", lambda g, x, y: mul(g, y))
unary("Expm1", lambda g, x, y: mul(g, add(y, 1)))
unary("Log", lambda g, x, y: div(g, x))
unary("Log1p", lambda g, x, y: div(g, add(x, 1)))
unary("Sqrt", lambda g, x, y: div(g, mul(y, 2)))
unary("Rsqrt", lambda g, x, y: mul(mul(g, -0.5), power(y, 3)))
unary("Reciprocal", lambda g, x, y: mul(neg(g), mul(y, y)))
unary("Abs", lambda g, x, y: mul(g, launch("Sign", x)))
unary("Sin", lambda g, x, y: mul(g, launch("Cos", x)))
unary("Cos", lambda g, x, y: mul(g, neg(launch("Sin", x))))
unary("Erf", lambda g, x, y: mul(mul(exp(neg(power(x, 2))), 2 / math.sqrt(math.pi)), g))
