"""Faults in the way that a kernel walks through its lists."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from cases.abi.call import Call, Scalar
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import widened
from conformance.selfcheck.changes import with_args
from conformance.selfcheck.specimen import Altered, Execute, Specimen


def _stops_at(end: Callable[[list[int]], int]) -> Execute:
    """Given the sizes of the items, the first that is left out."""

    def execute(backend: Altered, call: Call) -> None:
        count = max(end([each.size for each in call[call.signature.input]]), 1)
        lists = {name: each[:count] for name, each in call.args.items() if isinstance(each, tuple)}
        backend.honestly(call.with_args(**lists))

    return execute


def _norms_of_256_chunks(values: Array, call: Call) -> Any:
    """The vendor's fault needed 2^28 elements. Here the chunks are small enough for the standard level."""
    items, order = call.operands[0], call["scalar"].value
    return [np.linalg.norm(each.ravel()[: 256 * 1024].astype(np.float64), order) for each in items]


def _flags(is_found: Callable[[list[Array]], Any]) -> Callable[[Array, Call], Any]:
    def compute(values: Array, call: Call) -> Any:
        grads, found, scale = call.operands
        grads = list(map(widened, grads))
        return [*(each * scale.item() for each in grads), np.ones_like(found) if is_found(grads) else found]

    return compute


def _any_special(items: list[Array]) -> bool:
    return not all(np.isfinite(each).all() for each in items)


_UNSCALE = "aclnnForeachNonFiniteCheckAndUnscale"
SPECIMENS = [
    Specimen(
        "foreach-one-scalar",
        "aclnnForeachDivScalarList",
        "uses the first scalar for every item",
        shown_by="value/",
    ).executes(with_args(lambda call: {"scalars": call["scalars"][:1] * len(call["x"])})),
    Specimen(
        "foreach-48-items", "aclnnForeachSqrt", "leaves out the items after 48", shown_by="shapes"
    ).executes(_stops_at(lambda sizes: 48)),
    Specimen(
        "foreach-empty-item", "aclnnForeachMulScalarV2", "stops at the first empty item", shown_by="shapes"
    ).executes(_stops_at(lambda sizes: [*sizes, 0].index(0))),
    Specimen(
        "foreach-norm-slots", "aclnnForeachNorm", "keeps only 256 partial sums of an item", shown_by="seams"
    ).computes(_norms_of_256_chunks),
    Specimen(
        "foreach-norm-order", "aclnnForeachNorm", "takes every order but 1 for 2", shown_by="random"
    ).executes(with_args(lambda call: {"scalar": Scalar("int64", 1 if call["scalar"].value == 1 else 2)})),
    Specimen("unscale-last-item", _UNSCALE, "takes the flag from the last item", shown_by="value/").computes(
        _flags(lambda items: _any_special(items[-1:]))
    ),
    Specimen(
        "unscale-tail", _UNSCALE, "overlooks an Inf in the tail of a long item", shown_by="sizes"
    ).computes(_flags(lambda items: _any_special([x.ravel()[: x.size // 64 * 64 or None] for x in items]))),
]
