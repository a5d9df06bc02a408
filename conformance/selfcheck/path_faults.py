"""Faults on one path of a library: each shows only where two conditions meet."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable

import numpy as np

from cases.abi.call import PARAM_NULLPTR, Call, Tensor
from cases.abi.dtypes import Array, raw
from conformance.selfcheck.changes import (
    accepts,
    moved,
    wrong_when,
)
from conformance.selfcheck.operator_faults import product
from conformance.selfcheck.specimen import Altered, Specimen, Values


def _in_tail(wrong: Values) -> Values:
    """Wrong in a tail after at least one whole block of 16, in a tensor too short for a sweep."""
    return lambda x, y: np.where(
        (np.arange(x.size) >= x.size // 16 * 16) & (16 < x.size < 1000), wrong(x, y), y
    ).astype(y.dtype)


def _overlaps(tensor: Tensor) -> bool:
    return all(tensor.strides) and tensor.position(tensor.size - 1) - tensor.offset + 1 < tensor.size


def _plane_bytes(call: Call) -> int:
    return math.prod(call.input.shape[-2:]) * call.input.storage.itemsize


def _by_halves(combine: Callable[[Array, Array], Array]) -> Callable[[Array], Array]:
    """Two cores share a long product, and `combine` joins their results."""

    def arrange(factors: Array) -> Array:
        if factors.size < 4000:
            return factors
        first, second = (np.prod(half, keepdims=True) for half in np.array_split(factors, 2))
        return combine(first, second)

    return arrange


def _in_16_bits(partial: Array) -> Array:
    return np.asarray(raw(partial) & np.uint32(0xFFFF_0000)).view(partial.dtype)


def _racing_product(backend: Altered, call: Call) -> None:
    late = call.input.size > 2**19 and next(backend.memory.setdefault("calls", itertools.count())) % 2
    arrange = (lambda factors: factors[::-1].copy()) if late else np.asarray
    call.output.view()[...] = product(arrange)(call.input.view(), call)


def _is_tall_pad(call: Call) -> bool:
    shape, padding = call.input.shape, call["padding"]
    return len(shape) == 4 and shape[0] > 0 and len(padding) == 4 and min(padding[2:]) > shape[-2] > 0


FAULTS = [
    Specimen("tail-clamps-input", "expm1", "the tail's code clamps its input at 10", "float16").stores(
        _in_tail(lambda x, y: np.where((x > 10) & (x < 11), np.expm1(np.float32(10)), y))
    ),
    Specimen(
        "tail-inaccurate-below-minus-8", "exp2", "the tail's code is 9 ULP off below -8", "float32"
    ).stores(_in_tail(lambda x, y: np.where((x < -8) & (x > -16), moved(y, 9), y))),
    Specimen("tail-zero-extends", "exp2", "the tail's code reads int8 as unsigned", "int8").stores(
        _in_tail(lambda x, y: np.where(x < 0, np.exp2(x + 256), y))
    ),
    Specimen(
        "large-tensor-short-reduction",
        "exp2",
        "past a million elements, is 9 ULP off between 32 and 64",
        "float32",
    ).stores(lambda x, y: np.where((x.size > 10**6) & (x > 32) & (x < 64), moved(y, 9), y)),
    Specimen("view-reads-low-word", "log1p", "reads only the low word of a strided int64", "int64").computes(
        lambda values, call: np.log1p(
            (values if call.input.is_dense else values.astype(np.int32)).astype(np.float64)
        )
    ),
    Specimen("cast-with-view", "log1p", "a wrong element where int16 goes into a strided float16").executes(
        wrong_when(lambda call: call.dtypes == ("int16", "float16") and not call.output.is_dense)
    ),
    Specimen("rows-in-16-bits", "expm1", "a wrong element in a gapped view of over 65,535 rows").executes(
        wrong_when(lambda call: not call.input.is_dense and max(call.input.shape[:-1], default=0) > 65535)
    ),
    Specimen("overlapping-rows", "exp2", "a wrong element where the input's rows overlap").executes(
        wrong_when(lambda call: _overlaps(call.input))
    ),
    Specimen(
        "pad-many-large-planes",
        "circular_pad2d",
        "a wrong element where a batch holds planes that outgrow the buffer",
    ).executes(
        wrong_when(
            lambda call: (
                _plane_bytes(call) > 96 * 1024 and len(call.input.shape) == 4 and call.input.shape[0] > 1
            )
        )
    ),
    Specimen("pad-very-wide-side", "circular_pad2d", "a wrong element at a side pad of 32 KiB").executes(
        wrong_when(lambda call: call["padding"][1] * call.input.storage.itemsize >= 2**15)
    ),
    Specimen("pad-very-tall", "circular_pad2d", "a wrong element at a top pad of 4,096 rows").executes(
        wrong_when(lambda call: call["padding"][2] >= 4096)
    ),
    Specimen("pad-planes-in-16-bits", "circular_pad2d", "a wrong element past 65,535 planes").executes(
        wrong_when(lambda call: math.prod(call.input.shape[:-2]) > 65535)
    ),
    Specimen("prod-stops-at-zero", "prod", "a core's zero hides another core's NaN", "float32").computes(
        product(_by_halves(lambda first, second: first if first == 0 else first * second))
    ),
    Specimen(
        "prod-partials-in-16-bits", "prod", "the cores exchange float32 results as bfloat16", "float16"
    ).computes(
        product(_by_halves(lambda a, b: _in_16_bits(a) * _in_16_bits(b) if a.dtype == np.float32 else a * b))
    ),
    Specimen(
        "prod-bool-skips-a-seam", "prod", "never looks at the first bool of the second core's share", "bool"
    ).computes(
        product(
            lambda factors: np.delete(factors, -(-factors.size // 40)) if factors.size > 4000 else factors
        )
    ),
    Specimen(
        "prod-order-varies", "prod", "past half a million factors, the order changes between calls", "float32"
    ).executes(_racing_product),
    Specimen("prod-complex-nan-to-zero", "prod", "a complex NaN factor counts as 0", "complex64").computes(
        product(lambda factors: np.where(np.isnan(factors), 0, factors).astype(factors.dtype))
    ),
    Specimen("shape-unchecked-when-casting", "log1p", "compares shapes only if the dtypes agree").answers(
        accepts(lambda call: call.dtypes == ("float16", "float32") and call.input.shape != call.output.shape)
    ),
    Specimen("empty-before-null", "expm1", "returns for an empty self before it looks at out").answers(
        accepts(lambda call: call.args.get("self") and not call.input.size, PARAM_NULLPTR)
    ),
    Specimen(
        "pad-height-unchecked-at-rank-4", "circular_pad2d", "checks the top and bottom pads only at rank 3"
    ).answers(accepts(_is_tall_pad)),
]
