"""Faults that only a product or a pad can have."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from cases.abi.call import Call
from cases.abi.dtypes import DTYPES, Array, raw
from conformance.backends.numpy.kernels.prod import accumulable
from conformance.selfcheck.changes import accepts, ignores_offset, leaves_in, refuses
from conformance.selfcheck.specimen import Compute, Specimen


def product(arrange: Callable[[Array], Array]) -> Compute:
    """An honest product of the factors as `arrange` leaves them."""

    def compute(values: Array, call: Call) -> Array:
        factors = arrange(accumulable(values, call).reshape(-1))
        return np.asarray(np.prod(factors, dtype=factors.dtype))

    return compute


def _through_logarithms(factors: Array) -> Array:
    return np.exp(np.log(factors).sum(keepdims=True)) if factors.dtype.kind == "f" else factors


def _in_own_dtype(values: Array, call: Call) -> Array:
    """One factor at a time, as a kernel without a wide accumulator would."""
    factors = values.reshape(-1).astype(DTYPES[call.output.dtype].numpy)
    return np.asarray(np.multiply.accumulate(factors, dtype=factors.dtype)[-1] if factors.size else 1)


def _integers_in(floats: type[np.floating[Any]]) -> Compute:
    def compute(values: Array, call: Call) -> Array:
        if DTYPES[call.output.dtype].kind == "integer" and values.size <= 2:
            return np.asarray(np.prod(values.astype(floats)).astype(np.int64))
        return np.asarray(product(np.asarray)(values, call))

    return compute


def _wrapped(values: Array, padding: tuple[int, ...], mode: Any = "wrap") -> Array:
    widths = [(0, 0)] * (values.ndim - 2) + [padding[2:], padding[:2]]
    return np.asarray(np.pad(raw(values), widths, mode=mode)).view(values.dtype)


def _zeroed(region: Callable[[Array, tuple[int, ...]], Any]) -> Compute:
    def compute(values: Array, call: Call) -> Array:
        result = _wrapped(values, call["padding"])
        raw(result)[region(result, call["padding"])] = 0
        return result

    return compute


def _one_sided_pad(call: Call) -> Any:
    left, right = call["padding"][:2]
    return np.s_[..., : 0 if right else left]


FAULTS = [
    Specimen("prod-by-logarithms", "prod", "exp of a sum of logarithms: NaN for a negative factor").computes(
        product(_through_logarithms)
    ),
    Specimen("prod-zero-is-skipped", "prod", "a zero factor is left out").computes(
        product(lambda factors: factors[factors != 0])
    ),
    Specimen("prod-nan-is-skipped", "prod", "a NaN factor is left out").computes(
        product(lambda factors: factors[factors == factors])
    ),
    Specimen("prod-casts-last", "prod", "multiplies int8 as int8, and widens afterwards", "int8").computes(
        lambda values, call: np.asarray(np.prod(values, dtype=np.int8))
    ),
    Specimen("prod-int32-in-float32", "prod", "multiplies int32 as float32", "int32").computes(
        _integers_in(np.float32)
    ),
    Specimen("prod-int64-in-float64", "prod", "multiplies int64 as float64", "int64").computes(
        _integers_in(np.float64)
    ),
    Specimen("prod-bfloat16-accumulator", "prod", "accumulates bfloat16 in bfloat16", "bfloat16").computes(
        _in_own_dtype
    ),
    Specimen("prod-float16-accumulator", "prod", "accumulates float16 in float16", "float16").computes(
        _in_own_dtype
    ),
    Specimen("prod-float64-in-float32", "prod", "rounds float64 factors to float32", "float64").computes(
        lambda values, call: product(np.asarray)(values.astype(np.float32), call)
    ),
    Specimen(
        "prod-bool-skips-tail", "prod", "never looks at the bools after the last whole block", "bool"
    ).computes(product(lambda factors: factors[: factors.size // 32 * 32 or None])),
    Specimen("prod-conjugates", "prod", "conjugates complex factors past the 64th", "complex64").computes(
        product(lambda factors: np.append(factors[:64], factors[64:].conj()))
    ),
    Specimen("prod-tail-padded-with-zero", "prod", "a tail of one is padded with zeros").computes(
        product(lambda factors: factors * 0 if factors.size % 16 == 1 and factors.size > 16 else factors)
    ),
    Specimen(
        "prod-drops-a-block", "prod", "drops 8 factors in the middle of a long product", "float32"
    ).computes(product(lambda factors: np.delete(factors, slice(131072, 131080)))),
    Specimen(
        "prod-repeats-a-factor", "prod", "counts one factor twice where two cores meet", "float16"
    ).computes(product(lambda factors: np.append(factors, factors[4096:4097]))),
    Specimen("prod-offset-ignored", "prod", "reads from the start of the storage").executes(ignores_offset),
    Specimen("prod-empty-unwritten", "prod", "an empty product is never written").executes(
        lambda backend, call: backend.honestly(call) if call.input.size else None
    ),
    Specimen("prod-empty-refused", "prod", "an empty product is refused").answers(
        refuses(lambda call: not call.input.size)
    ),
    Specimen("pad-reflects", "circular_pad2d", "reflects in place of wrapping").computes(
        lambda x, call: _wrapped(x, call["padding"], "symmetric")
    ),
    Specimen("pad-sides-swapped", "circular_pad2d", "swaps left and right").computes(
        lambda x, call: _wrapped(x, (*call["padding"][1::-1], *call["padding"][2:]))
    ),
    Specimen("pad-corner-zero", "circular_pad2d", "leaves one corner zero").computes(
        _zeroed(lambda result, pads: (..., slice(pads[2]), slice(pads[0])))
    ),
    Specimen("pad-planes-past-cores", "circular_pad2d", "loses the plane after the 48th").computes(
        _zeroed(lambda result, pads: slice(48, 49))
    ),
    Specimen("pad-wide-side", "circular_pad2d", "a side pad over 32 bytes is cut short").computes(
        _zeroed(lambda result, pads: (..., slice(32 // result.itemsize, pads[0])))
    ),
    Specimen(
        "pad-near-width-limit", "circular_pad2d", "loses the last column at the widest legal row"
    ).computes(_zeroed(lambda result, pads: (..., slice(98176 // result.itemsize - 2, None)))),
    Specimen("pad-one-sided-unwritten", "circular_pad2d", "a pad opposite a 0 is never written").executes(
        leaves_in(lambda call: call.output.view(), _one_sided_pad)
    ),
    Specimen(
        "pad-through-arithmetic", "circular_pad2d", "adds 0, which loses -0 and quiets NaN", "float32"
    ).computes(lambda x, call: _wrapped(x + x.dtype.type(0), call["padding"])),
    Specimen("pad-accepts-oversized", "circular_pad2d", "wraps more than once, where it must refuse").answers(
        accepts(lambda call: call["padding"][:2] == (5, 3))
    ),
    Specimen(
        "pad-crop-unwritten", "circular_pad2d", "accepts a pad opposite a crop, and leaves cells unwritten"
    ).answers(accepts(lambda call: call["padding"][:2] == (3, -3))),
]
