"""The operators of lists. Most run the kernel of one tensor on each item."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from cases.abi.call import PARAM_INVALID, Call, Scalar, Shape, Signature, Tensor
from cases.abi.dtypes import DTYPES, Array
from cases.abi.kinds import item_kind
from cases.modules import one_name_each
from conformance.backends.numpy.kernel import TILING_ERROR, Kernel, computed, elementwise, require, widened
from conformance.backends.numpy.kernels import activation, binary, comparison, unary

_CASTS = (("float32", "float16"), ("float32", "bfloat16"), ("float16", "float32"))


def require_tiling(call: Call, condition: object, reason: str) -> None:
    """Only the V2 entry points find these mistakes before the tiling does."""
    require(condition, reason, PARAM_INVALID if call.api.endswith("V2") else TILING_ERROR)


def _item_shapes(call: Call, longest: int) -> list[Shape]:
    signature = call.signature
    shapes = [each.shape for each in call[signature.input]]
    require_tiling(call, len(shapes) <= longest, "a list is too long")
    for name in signature.input_lists:
        require_tiling(call, [each.shape for each in call[name]] == shapes, f"{name} has other shapes")
    for name in signature.named("list", "list_inout", "list_out"):
        require_tiling(call, len({each.dtype for each in call[name]}) == 1, f"{name} has several dtypes")
    for name in signature.named("in", "inout", "scalars"):
        count = len(call[name]) if isinstance(call[name], tuple) else call[name].size
        require_tiling(call, count == (len(shapes) if name == "scalars" else 1), f"{name} has the wrong size")
    return shapes


def _shapes(call: Call, *operands: Any) -> list[Shape]:
    shapes, dtype = _item_shapes(call, 50), call.input.dtype
    require_tiling(call, [each.shape for each in call.outputs.values()] == shapes, "out has other shapes")
    require(call.output.dtype == dtype or call.dtypes in _CASTS, "out has another dtype")
    for name in {"scalar", "alpha"} & {*call.args} if call.api.endswith("V2") else ():
        allowed = ["int32", "int64"] if DTYPES[dtype].is_whole else ["float64", "float32"]
        allowed += ["float16"] if dtype == "float16" else []
        require(call[name].dtype in allowed, f"{name}'s dtype does not go with the lists'")
    return shapes


@functools.cache
def _item_signature(signature: Signature) -> Signature:
    kinds = {name: "scalar" if kind == "in" else item_kind(kind) for name, kind in signature.params}
    return Signature(signature.api, tuple(kinds.items()))


def _items(call: Call) -> Iterator[Call]:
    """A tensor beside the lists holds one scalar, or one for each item."""

    def share(argument: Any, k: int) -> Any:
        if isinstance(argument, Tensor):
            return Scalar.of(argument.dtype, argument.view().flat[k % argument.size])
        return argument[k] if isinstance(argument, tuple) else argument

    for k in range(len(call[call.signature.input])):
        yield Call(
            _item_signature(call.signature), {name: share(each, k) for name, each in call.args.items()}
        )


def _each(kernel: Kernel) -> Kernel:
    def compute(call: Call, *operands: Any) -> list[Any]:
        return [kernel.compute(item, *item.operands) for item in _items(call)]

    return Kernel(compute, _shapes)


def _to_odd(x: Array) -> Array:
    return np.where(np.floor(x) % 2 == 0, np.ceil(x), np.floor(x))


_ROUNDINGS: dict[int, Callable[[Array], Array]] = {
    1: np.rint,
    2: np.floor,
    3: np.ceil,
    4: lambda x: np.where(np.abs(x) % 1 == 0.5, x + np.copysign(0.5, x), np.rint(x)),
    5: np.trunc,
    6: _to_odd,
    7: lambda x: x - np.trunc(x),
}


def _norm(x: Array, order: float) -> Array:
    sizes = np.abs(x).ravel()
    if order == np.inf:
        return np.asarray(sizes.max(initial=0))
    return np.asarray((sizes**order).sum() ** np.reciprocal(np.float32(order)))


def _norm_shapes(call: Call, *operands: Any) -> list[Shape]:
    shapes = [each.shape for each in call["out"] if each.size == 1]
    require_tiling(call, len(shapes) == len(call["out"]) == len(_item_shapes(call, 256)), "out does not fit")
    return shapes


def _unscale(grads: tuple[Array, ...], found: Array, scale: Array) -> list[Array]:
    is_finite = all(np.isfinite(each).all() for each in grads)
    return [*(each * scale.reshape(()) for each in grads), found if is_finite else np.ones_like(found)]


_OF = one_name_each(activation.KERNELS | unary.KERNELS | binary.KERNELS | comparison.KERNELS)
_UNARY = (
    "Abs Acos Asin Atan Cos Cosh Erf Erfc Exp Expm1 Log Log10 Log1p Log2 Neg Reciprocal Sigmoid Sign Sin "
    "Sinh Sqrt Tan Tanh"
)
_WITH_A_SCALAR = {
    **{name: _OF[name] for name in ("Mul", "Div", "Maximum", "Minimum", "Addcmul", "Addcdiv")},
    "Add": elementwise(np.add),
    "Sub": elementwise(np.subtract),
    "Pow": _OF["PowTensorScalar"],
}
_BY_MODE = computed(lambda x, mode: _ROUNDINGS.get(mode, np.asarray)(x), _shapes)
_ITEM_KERNELS = {
    **{name: _OF[name] for name in _UNARY.split()},
    **{f"{name}{end}": each for name, each in _WITH_A_SCALAR.items() for end in ("Scalar", "ScalarV2")},
    **{f"{name}{end}": each for name, each in _WITH_A_SCALAR.items() for end in ("List", "ScalarList")},
    **{f"{name}{end}": _OF[name] for name in ("Add", "Sub") for end in ("List", "ListV2")},
    "PowScalarAndTensor": _OF["PowScalarTensor"],
    "LerpList": _OF["Lerp"],
    "LerpScalar": _OF["Lerps"],
    "Copy": Kernel(lambda call, x: widened(x), _shapes),
    "ZeroInplace": elementwise(np.zeros_like),
    "RoundOffNumber": _BY_MODE,
    "RoundOffNumberV2": _BY_MODE,
}
KERNELS = {
    **{f"Foreach{name}": _each(kernel) for name, kernel in _ITEM_KERNELS.items()},
    "ForeachNorm": computed(lambda items, order: [_norm(x, order) for x in items], _norm_shapes),
    "ForeachNonFiniteCheckAndUnscale": computed(
        _unscale, lambda call, grads, found, scale: [*_item_shapes(call, 256), found.shape]
    ),
}
