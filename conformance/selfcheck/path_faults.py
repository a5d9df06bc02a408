"""Faults on one path of a library: each shows only where two conditions meet."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable

import numpy as np

from cases.abi.call import PARAM_NULLPTR, Call, Tensor
from cases.abi.dtypes import Array
from conformance.selfcheck.algorithms import cut
from conformance.selfcheck.changes import accepts, in_tail, off_at, wide, wrong_at, wrong_when
from conformance.selfcheck.operator_faults import product
from conformance.selfcheck.specimen import Altered, Specimen

_LONG = 2**16
_PATHS = "models mixed views"


def _is_mixed_and_long(call: Call) -> bool:
    return call.typing[1:3] == ("float32",) * 2 and call["alpha"].value == 1 and call.output.size > _LONG


def _in_short_tail(x: Array) -> Array:
    """After at least one whole block, in a tensor too short for a sweep."""
    return in_tail(x) & (16 < x.size < 1000)


def _has_many_large_planes(call: Call) -> bool:
    shape = call.input.shape
    return (
        len(shape) == 4 and shape[0] > 1 and math.prod(shape[-2:]) * call.input.storage.itemsize > 96 * 1024
    )


def _overlaps(tensor: Tensor) -> bool:
    return all(tensor.strides) and tensor.position(tensor.size - 1) - tensor.offset + 1 < tensor.size


def _by_halves(combine: Callable[[Array, Array], Array]) -> Callable[[Array], Array]:
    """Two cores share a long product, and `combine` joins their results."""

    def arrange(factors: Array) -> Array:
        if factors.size < 4000:
            return factors
        first, second = (np.prod(half, keepdims=True) for half in np.array_split(factors, 2))
        return combine(first, second)

    return arrange


def _racing_product(backend: Altered, call: Call) -> None:
    late = call.input.size > 2**19 and next(backend.memory.setdefault("calls", itertools.count())) % 2
    arrange = (lambda factors: factors[::-1].copy()) if late else np.asarray
    call.output.view()[...] = product(arrange)(call.input.view(), call)


def _is_tall_pad(call: Call) -> bool:
    shape, padding = call.input.shape, call["padding"]
    return len(shape) == 4 and shape[0] > 0 and len(padding) == 4 and min(padding[2:]) > shape[-2] > 0


FAULTS = [
    Specimen("tail-clamps-input", "expm1", "the tail's code clamps its input at 10", "float16").stores(
        wrong_at(lambda x: _in_short_tail(x) & (x > 10) & (x < 11), math.expm1(10))
    ),
    Specimen(
        "tail-inaccurate-below-minus-8", "exp2", "the tail's code is 9 ULP off below -8", "float32"
    ).stores(off_at(lambda x: _in_short_tail(x) & (x < -8) & (x > -16), 9)),
    Specimen("tail-zero-extends", "exp2", "the tail's code reads int8 as unsigned", "int8").stores(
        wrong_at(lambda x: _in_short_tail(x) & (x < 0), lambda x, y: np.exp2(x + 256))
    ),
    Specimen(
        "large-tensor-short-reduction",
        "exp2",
        "past a million elements, is 9 ULP off between 32 and 64",
        "float32",
    ).stores(off_at(lambda x: (x.size > 10**6) & (x > 32) & (x < 64), 9)),
    Specimen("view-reads-low-word", "log1p", "reads only the low word of a strided int64", "int64").computes(
        lambda x, call: np.log1p(wide(x if call.input.is_dense else x.astype(np.int32)))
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
    ).executes(wrong_when(_has_many_large_planes)),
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
        product(
            _by_halves(lambda a, b: cut(a, 8, "zero") * cut(b, 8, "zero") if a.dtype == np.float32 else a * b)
        )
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
    # Fast paths, which only one usual combination of dtypes, shapes and arguments takes.
    Specimen(
        "add-mixed-long", "aclnnAdd", "is wrong for long inputs of mixed precision", "float16", _PATHS
    ).executes(wrong_when(_is_mixed_and_long)),
    Specimen(
        "cube-long", "aclnnInplacePowTensorScalar", "is wrong for the cube of a long input", "float32", _PATHS
    ).executes(wrong_when(lambda call: call["exponent"].value == 3 and call.input.size > _LONG)),
    Specimen(
        "outer-product-long", "aclnnMul", "is wrong for a large outer product", "float16", _PATHS
    ).executes(
        wrong_when(lambda call: call.output.size > _LONG > max(each.size for each in call.inputs.values()))
    ),
    Specimen(
        "second-output-as-the-first",
        "aclnnVarMean",
        "is wrong if only the second output is a view",
        "float32",
        _PATHS,
    ).executes(wrong_when(lambda call: [each.is_dense for each in call.outputs.values()] == [True, False])),
    Specimen(
        "many-long-rows", "aclnnMean", "is wrong for rows that are both many and long", "float16", _PATHS
    ).executes(
        wrong_when(lambda call: call.output.size > 255 and call.input.size >= 2048 * call.output.size)
    ),
    Specimen("step-in-a-byte", "aclnnSlice", "keeps the step in a byte", "float32", _PATHS).executes(
        wrong_when(lambda call: call["step"] > 255 and call.output.shape[call["dim"]] > 1)
    ),
]
