"""The table from a torch function's name to a function that launches what torch_npu does."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, TypeVar

from cases.models.launching import Random

F = TypeVar("F", bound=Callable[..., Any])
MAPPINGS: dict[str, Callable[..., Any]] = {}
"""By torch's plain name, or by one such as Functional.embedding where the arguments differ."""

_WITHOUT_A_KERNEL = """
    view reshape _unsafe_view _reshape_alias view_as reshape_as t transpose permute swapaxes movedim moveaxis
    expand expand_as broadcast_to broadcast_tensors slice select narrow unsqueeze squeeze flatten
    unflatten ravel detach alias as_strided split split_with_sizes unsafe_split chunk tensor_split unbind
    diagonal unfold view_as_real view_as_complex
    empty empty_like empty_strided new_empty new_empty_strided lift_fresh lift_fresh_copy scalar_tensor resize
    _local_scalar_dense is_nonzero is_same_size stride numpy __bool__ __nonzero__ set
    _record_function_enter_new _record_function_exit _assert_async _assert_tensor_metadata record_stream
"""
_RANDOM = """
    rand rand_like randn randn_like randint randint_like randperm random uniform normal bernoulli multinomial
    exponential native_dropout native_dropout_backward rrelu gumbel_softmax _npu_dropout npu_dropout_backward
"""
_SAME_NAME = "add sub mul div pow eq ne lt le gt ge matmul neg abs"
_OPERATORS = {
    **{name: name for name in _SAME_NAME.split()},
    "truediv": "div",
    "floordiv": "floor_divide",
    "mod": "remainder",
    "invert": "bitwise_not",
    **{name: f"bitwise_{name}" for name in ("and", "or", "xor")},
}


def maps(names: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        MAPPINGS.update(dict.fromkeys(names.split(), function))
        return function

    return register


def unset(*arguments: Any) -> None:
    """For the arguments that would change the result, and that a mapping does not follow."""
    if any(each is not None for each in arguments):
        raise ValueError("an argument is set that the mapping does not follow")


@maps(_WITHOUT_A_KERNEL)
def _no_kernel(*arguments: Any, **options: Any) -> None:
    return None


@maps(_RANDOM)
def _random(*arguments: Any, **options: Any) -> None:
    raise Random


def look_up(operator: str) -> tuple[Callable[..., Any] | None, bool]:
    """For a name such as Tensor.__iadd__ or aten.add_: its function, and whether it works in place."""
    group, _, name = operator.partition(".")
    if group.lower() in ("distributed", "c10d", "_c10d_functional"):  # HCCL runs these, not aclnn
        return _no_kernel, False
    if (found := re.fullmatch(r"__([ir]?)(\w+)__", name)) and (plain := _OPERATORS.get(found[2])):
        function = MAPPINGS.get(plain)
        if found[1] == "r" and function:
            return lambda first, second: function(second, first), False
        return function, found[1] == "i"
    is_in_place = name.endswith("_") and not name.endswith("__")
    plain = name.removesuffix("_") if is_in_place else name
    return MAPPINGS.get(f"{group}.{plain}") or MAPPINGS.get(plain), is_in_place
