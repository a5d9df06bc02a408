"""The functions that optimizers and gradient scalers call, which take lists of tensors."""

from __future__ import annotations

import functools
from typing import Any

from cases.models.launching import launch, session
from cases.models.mapping.table import MAPPINGS, maps
from cases.models.symbols import Symbol, constant, symbols_in


def _foreach(name: str, first: list[Symbol], *more: Any, alpha: Any = 1, **options: Any) -> Any:
    """The last argument chooses the entry point: a list of tensors, one scalar, or a list of scalars."""
    more = (*more, *options.values())
    if name in ("Addcmul", "Addcdiv") and len(more) == 2:
        more = (*more, 1)
    if not more or name in ("Norm", "Copy"):
        return launch(f"Foreach{name}", first, *(more[:1] or [2.0] if name == "Norm" else ()))
    if isinstance(more[-1], Symbol):  # one tensor for all items, as in the clipping of gradients
        return [MAPPINGS[name.lower()](each, *more) for each in first]
    ending = "Scalar"
    if isinstance(more[-1], list):
        ending = "List" if symbols_in(more[-1]) else "ScalarList"
    if ending == "ScalarList" and name in ("Addcmul", "Addcdiv"):  # the page takes these as a tensor
        more = (*more[:-1], Symbol(first[0].dtype, (len(first),)))
    if ending == "List" and name in ("Add", "Sub"):
        more = (*more, alpha)
    has_v2 = f"aclnnForeach{name}{ending}V2" in session().operators.catalogue.record_of
    return launch(f"Foreach{name}{ending}{'V2' if has_v2 else ''}", first, *more)


_NAMES = "Add Sub Mul Div Addcmul Addcdiv Lerp Pow Maximum Minimum Sqrt Neg Abs Reciprocal Sign Norm Copy"
for _name in _NAMES.split():
    maps(f"_foreach_{_name.lower()}")(functools.partial(_foreach, _name))
maps("_foreach_zero")(functools.partial(launch, "ForeachZeroInplace"))
maps("_amp_foreach_non_finite_check_and_unscale")(
    lambda grads, found, scale: launch(
        "ForeachNonFiniteCheckAndUnscale", grads, found.reshape(1), scale.reshape(1)
    )
)


@maps("_fused_adamw")
def _fused_adamw(*lists: list[Symbol], **options: Any) -> None:
    weights, grads, means, squares, largest, _ = lists
    settings = [
        options[name] for name in ("lr", "beta1", "beta2", "weight_decay", "eps", "amsgrad", "maximize")
    ]
    for k, weight in enumerate(weights):
        state = weight, means[k], squares[k], largest[k] if largest else None
        launch("ApplyAdamWV2", *state, grads[k], constant("float32", (1,), 1), *settings)


@maps("_amp_update_scale")
def _update_scale(scale: Symbol, tracker: Symbol, found: Symbol, *factors: Any) -> Any:
    return launch("AmpUpdateScale", *(each.reshape(1) for each in (scale, tracker, found)), *factors)
