"""The truth of outputs that only hold elements of the inputs, zeros or a fill value."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from cases.abi.call import Call, Scalar, Tensor
from cases.abi.dtypes import DTYPES, Array, numeric, raw
from cases.declaring.operator import Operator
from cases.declaring.truths import Bounded, Copied, Estimate, Truth, Unjudged
from cases.rules.promotion import combined
from oracles.casts import cast, is_castable
from oracles.formats import FORMATS


def copied(
    operator: Operator,
    call: Call,
    inputs: Sequence[Tensor],
    positions: Sequence[Copied],
    fill: Scalar | None = None,
) -> list[Truth] | None:
    """For each output, `positions` count through the inputs, laid flat and end to end.

    Position -1 stands for the fill value, or for 0 without one. An output of another dtype holds a cast.
    """
    dtypes, outs = {each.dtype for each in inputs}, [each.dtype for each in call.outputs.values()]
    carrier: str | None = inputs[0].dtype
    if len(dtypes) > 1:
        is_list = bool(call.signature.input_lists)
        carrier = combined(operator.promise, [each.dtype for each in inputs]) if is_list else None
    if carrier is None:
        return None
    fills = [np.zeros((), DTYPES[carrier].numpy)]
    if fill is not None:
        if dtypes != {*outs} or carrier == "complex32":
            return None
        value = numeric(fill.array, fill.dtype)
        if not is_castable(value, DTYPES[carrier].numpy):
            return [Unjudged("the tensor's dtype cannot hold the fill value")] * len(outs)
        fills = _fills(value, carrier, operator.target.saturating)

    @functools.cache
    def bits() -> list[Array]:
        parts = [raw(each.view()).reshape(-1) for each in inputs]
        return [np.concatenate([*parts, raw(each).reshape(1)]) for each in fills]

    def through(dtype: str, places: Array) -> Estimate:
        held_as = DTYPES["complex64" if dtype == "complex32" else dtype].numpy
        parts = [cast(numeric(each.view(), each.dtype), held_as).reshape(-1) for each in inputs]
        return Estimate(_at(np.concatenate([*parts, np.zeros(1, held_as)]), places))

    def truth(moved: Copied, out: str) -> Truth:
        if dtypes == {out}:
            readings = tuple(_at(elements, places) for places in moved.readings for elements in bits())
            rivals = (moved.rivals[0], bits()[0][moved.rivals[1]]) if moved.rivals else None
            return Copied(readings, moved.binding, rivals)
        if len(moved.readings) > 1 or moved.rivals:
            return Unjudged("the formula gives these calls no value")
        (places,) = moved.readings
        direct = [out] if len(dtypes) > 1 else []
        return Bounded(
            "the cast of the input",
            through(carrier, places),
            lambda: (through(dtype, places) for dtype in direct),
            signed_zeros=True,
        )

    return list(map(truth, positions, outs))


def _at(elements: Array, places: Array) -> Array:
    return elements.take(places.reshape(-1)).reshape(places.shape)


def _fills(value: Array, dtype: str, saturating: bool) -> list[Array]:
    """The scalar is converted, so it may pass through float32, and a NaN may change its bits."""
    held_as = DTYPES[dtype].numpy
    fills = [cast(value, held_as)]
    if fmt := FORMATS.get(dtype):
        if held_as.itemsize == 2:
            fills.append(cast(cast(value, np.dtype(np.float32)), held_as))
        wide = cast(fills[0], np.dtype(np.float64))
        if saturating:
            fills.append(cast(np.asarray(np.clip(wide, -fmt.largest, fmt.largest)), held_as))
        if np.isnan(wide):
            ones, sign = 256**held_as.itemsize - 1, 256**held_as.itemsize // 2
            patterns = (ones, ones - sign, int(raw(fills[0])) ^ sign)
            fills += [np.array(bits, raw(fills[0]).dtype) for bits in patterns]
    return list({fill.tobytes(): fill for fill in fills}.values())
