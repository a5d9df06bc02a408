"""The records of the families histogram and codec."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from cases.abi.call import Shape
from cases.abi.dtypes import DTYPES, FLOATS, Array, convert
from cases.declaring.attributes import AnyNumber, OneOf
from cases.declaring.domains import Between, Indices, Operand, Optional
from cases.declaring.named_shapes import Condition
from cases.declaring.record import operator
from cases.declaring.shorthands import Dtypes
from cases.declaring.sizes import Known
from cases.declaring.sparing import sparing
from cases.declaring.truths import Breach, Tested
from cases.declaring.ways import Declare
from cases.families.indexing.record import Few, Moved, computing
from cases.inputs.ordered_rows import OrderedRows
from cases.inputs.randomness import Stream
from cases.messages import msg
from cases.operators.sort import OrderedInputs
from oracles.bounds import Arithmetic, Value, groups
from oracles.casts import comparable
from oracles.formats import FORMATS

_MOST_BINS = 2**18  # the largest vocabulary
_EDGE_ERROR = 4 * 2.0**-24  # a difference, a product and a quotient in float32, of rounded operands


class _Bins(Indices):
    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        end = stream.pick((5, 2, 17, 64, 257, 4099, 70001))
        return Indices(below=lambda: end).draw(dtype, shape, known, stream)


def _counted_shape(self: Array, weights: Array | None, minlength: int) -> Shape | None:
    is_usable = self.dtype.kind in "iu" and self.min(initial=0) >= 0
    end = max(int(self.max()) + 1 if self.size else 0, minlength) if is_usable else math.inf
    return (int(end),) if end <= _MOST_BINS else None


@computing(
    "Bincount",
    far=(),
    along="n",
    rows=Few(),
    self=_Bins("n", below=lambda: _MOST_BINS),
    weights=Optional(
        "n", dtype=("float32", "float16", "float64", "int8", "int16", "int32", "int64", "uint8", "bool")
    ),
    minlength=OneOf(0, 1, 8, 300, up_to=_MOST_BINS),
    out=Operand(lambda minlength: (minlength,), usual_dtype=lambda dtype: "float32"),
    conditions=[
        Condition(
            "weights holds floats, and out holds integers",
            lambda absent, dtypes: absent or dtypes["weights"] not in FLOATS or dtypes["out"] in FLOATS,
        )
    ],
    result=_counted_shape,
    parts={"family": "histogram"},
)
def bincount(self: Array, weights: Any, minlength: int, dtypes: Dtypes) -> Any:
    counts = np.bincount(self, minlength=minlength)
    if weights is None or not self.size:
        return counts
    if not isinstance(weights, Value):
        weights = Value.of(weights, Arithmetic.of(FORMATS.get(dtypes["out"], FORMATS["float64"])))
    elif dtypes["out"] not in FLOATS:
        return None
    return groups.folded(np.sum, weights[:, None], self.astype(np.int64), counts.size)[:, 0]


def _binned(x: Array, bins: int, low: float, high: float, blur: float) -> Tested:
    """Each bin holds its lower edge. An element within rounding of an inner edge may go to either side."""
    places = (x - low) * bins / (high - low)
    error = (_EDGE_ERROR * (np.abs(x) + abs(low) + abs(high)) + 2 * blur) * bins / (high - low)
    if not blur and math.frexp(bins)[0] == math.frexp(high - low)[0] == 0.5:
        error[
            (places % 1 == 0) & (np.abs(places) + abs(low) * bins / (high - low) < 2**22) & (low % 1 == 0)
        ] = 0
    most, least = (
        np.bincount((places + sign * error).clip(0, bins - 1).astype(np.int64), minlength=bins).cumsum()
        for sign in (-1, 1)
    )

    def tests(counts: Array) -> Iterator[Breach | None]:
        totals = counts.astype(np.float64).cumsum()
        if (wrong := ~((least <= totals) & (totals <= most) & (counts >= 0) & (counts % 1 == 0))).any():
            last = int(wrong.argmax())
            span = f"{least[last]}..{most[last]}"
            expected = msg("{count} elements in the bins up to {last}", count=span, last=last)
            yield Breach("wrong-count", expected, f"{totals[last]:g}")

    return Tested(tests)


@operator(
    "Histc",
    family="histogram",
    along="s",
    rows=OrderedRows(without=("close", "bits")),
    self="*s",
    bins=OneOf(4, 1, 3, 16, 100, 256, 2049, up_to=2**63 - 1),
    min=AnyNumber(0, 0, -4, -64, 1),
    max=AnyNumber(4, 0, 0, 1, 64, 100),
    out=Operand(
        "bins",
        usual_dtype=lambda dtype: (
            "float32" if dtype in FLOATS else max(dtype, "int32", key=lambda each: DTYPES[each].size)
        ),
    ),
    conditions=[Condition("min is above max", lambda min, max: not min.real > max.real, "min", "min-max")],
    judged={"exact": True},
)
def histc(self: Array, bins: int, min: Any, max: Any, dtypes: Dtypes) -> Any:
    x, limits = self.reshape(-1).astype(np.float64), np.real([min, max]).astype(np.float64)
    if min == max and x.size:
        limits = np.array([x.min(), x.max()])
    limits += [-1, 1] if limits[0] == limits[1] else 0  # as in torch
    rounded = convert(limits, dtypes["self"]).astype(np.float64) if dtypes["self"] in FLOATS else limits
    inside, also = (x[(low <= x) & (x <= high)] for low, high in (limits, rounded))
    # The page does not say what a count becomes that out cannot hold, or how the limits are rounded.
    counts = np.array([inside.size - 1, inside.size]).clip(0)
    fits = (comparable(convert(counts, dtypes["out"])) == counts).all() and inside.size == also.size
    is_ordinary = np.ptp(limits) > 2.0**-100 and np.abs(limits).max() * bins < 2.0**126
    if not (fits and is_ordinary):
        return None
    return _binned(inside, bins, limits[0], limits[1], np.abs(rounded - limits).max())


def _divisors(count: int) -> list[int]:
    return [each for each in (1, 2, 3, 4, 8, count) if each and not count % each]


def _codec(c_name: str, count: Any, **record: Any) -> Declare:
    """`count` gives the number of elements of out. The pages leave the bits to torch_npu's documents."""
    return operator(
        c_name,
        family="codec",
        size=AnyNumber(lambda n: _divisors(count(n))),
        out=Operand(lambda n, size: (size, count(n) // size), usual_dtype=lambda dtype: "float32"),
        conditions=[
            Condition(
                "size does not divide the length of out",
                lambda n, size: size > 0 and not count(n) % size,
                "size",
            )
        ],
        judged={"exact": True},
        **record,
    )


@_codec(
    "SignBitsPack",
    lambda n: -(-n // 8),
    self=Between("n"),
    rows=OrderedRows(without=("close", "ordered", "specials")),
)
def sign_bits_pack(self: Array, size: int) -> Any:
    """The lowest bit comes first, and it is set for either zero."""
    bits = np.pad(self >= 0, (0, -self.size % 8)).reshape(-1, 8)
    return None if np.isnan(self).any() else (bits << np.arange(8)).sum(1).reshape(size, len(bits) // size)


@_codec("SignBitsUnpack", lambda n: 8 * n, self="n", rows=Moved())
def sign_bits_unpack(self: Array, size: int) -> Any:
    return np.where(self[:, None] >> np.arange(8) & 1, 1.0, -1.0).reshape(size, 8 * self.size // size)


RECORDS = [sparing(each, OrderedInputs) for each in (bincount, histc, sign_bits_pack, sign_bits_unpack)]
