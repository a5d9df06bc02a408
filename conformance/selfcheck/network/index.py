"""Faults and legal variants of the operators that take indices."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from cases.abi.call import Call
from cases.abi.dtypes import Array
from cases.inputs.layouts import place
from conformance.backends.numpy.kernels.index_rows import sums
from conformance.selfcheck.changes import then, with_args
from conformance.selfcheck.specimen import Altered, Execute, Legal, Specimen


def _with_index(name: str, change: Callable[[Array, Call], Array]) -> Execute:
    def changed(call: Call) -> dict[str, object]:
        index = call[name].view()
        return {name: place(call[name].dtype, np.asarray(change(index, call), index.dtype))}

    return with_args(changed)


def _narrow_bags(table: Array, call: Call) -> list[Array] | None:
    if call["mode"] or call.args["perSampleWeights"] or call["paddingIdx"] >= 0:
        return None
    index, bags = call["indices"].view(), call.output.shape[0]
    owners = np.searchsorted(call["offsets"].view()[:bags], np.arange(index.size), "right") - 1
    sizes = np.bincount(owners, minlength=call["bagSize"].size)
    return [sums(table[index], owners, bags), owners, sizes, sizes[: call["maxIndices"].size]]


def _narrow_gradient(grad: Array, call: Call) -> Array | None:
    if call["scaleGradByFreq"] or call["paddingIdx"] < call["numWeights"]:
        return None
    rows = call["indices"].view().reshape(-1).astype(np.int64)
    return sums(grad.reshape(rows.size, grad.shape[-1]), rows, call["numWeights"])


def _copied_to_the_start(backend: Altered, call: Call) -> None:
    out = call.output
    if out.offset and not out.is_dense:
        places = out.view(np.arange(out.storage.size))
        out.storage[places - 1] = out.view().copy()


def _last_term_wins(x: Array, call: Call) -> Array | None:
    if not x.ndim:
        return None
    out, (_, dim, index, source, alpha) = x.copy(), call.operands
    np.moveaxis(out, dim, 0)[index.reshape(-1)] += np.moveaxis(source, dim, 0) * np.float32(alpha.value.real)
    return out


def _first_wins(x: Array, call: Call) -> Array:
    out = x.copy()
    out.flat[call["index"].view().reshape(-1)[::-1]] = call["source"].view().reshape(-1)[::-1]
    return out


def _wrapped(index: Array, call: Call) -> Array:
    return np.asarray(index % (call.input.shape or (1,))[call["dim"]])


SPECIMENS = [
    Specimen(
        "bag-sums-in-float16", "aclnnEmbeddingBag", "adds a bag's rows in float16", "float16", "long-sums"
    ).computes(_narrow_bags),
    Specimen(
        "table-gradient-in-float16",
        "aclnnEmbeddingDenseBackward",
        "adds the rows of one index in float16",
        "float16",
        "long-sums",
    ).computes(_narrow_gradient),
    Specimen(
        "index-put-copies-its-view",
        "aclnnIndexPutImpl",
        "copies a strided target to a wrong offset afterwards",
        shown_by="views",
    ).executes(then(_copied_to_the_start)),
    Specimen(
        "index-in-16-bits", "aclnnEmbedding", "keeps only 16 bits of an index", shown_by="float32/bits"
    ).executes(_with_index("indices", lambda index, call: index & 0xFFFF)),
    Specimen("index-in-float32", "aclnnTake", "rounds an index to float32", shown_by="far").executes(
        _with_index(
            "index",
            lambda index, call: np.minimum(index.astype(np.float32).astype(np.int64), call.input.size - 1),
        )
    ),
    Specimen(
        "negative-index-clamped", "aclnnGather", "reads a negative index as 0", shown_by="bits"
    ).executes(_with_index("index", lambda index, call: np.maximum(index, 0))),
    Specimen(
        "index-fill-wraps", "aclnnIndexFill", "wraps an index that it must skip", shown_by="value/"
    ).executes(_with_index("index", _wrapped)),
    Specimen(
        "index-add-loses-repeats", "aclnnIndexAdd", "keeps one term of equal indices", "float32", "repeated"
    ).computes(_last_term_wins),
    Legal("put-first-wins", "aclnnInplacePut", "lets the first of equal indices win", "float32").computes(
        lambda x, call: None if call["accumulate"] else _first_wins(x, call)
    ),
]
