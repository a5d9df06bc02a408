"""Departures from the pages or from IEEE 754 that the suite can name.

A listed one is reported, and fails only under --strict. Any other fails, with its id as the cause.
"""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Deviation:
    id: str
    summary: str
    evidence: str = ""

    @property
    def fails(self) -> bool:
        return self.id not in DEVIATIONS


DEVIATIONS: dict[str, Deviation] = {}
KNOWN_FAULTS: dict[str, Deviation] = {}
"""Wrong values that the vendor's code is known to give. They fail, with the id as their cause."""


def listed(id: str, summary: str, evidence: str) -> Deviation:
    DEVIATIONS[id] = Deviation(id, summary, evidence)
    return DEVIATIONS[id]


def known_fault(id: str, summary: str, evidence: str) -> Deviation:
    KNOWN_FAULTS[id] = Deviation(id, summary, evidence)
    return KNOWN_FAULTS[id]


def leniency(deviation: Deviation | None) -> int:
    """Sorts the readings of a call, so that a result is explained by the most lenient one that fits."""
    return 0 if deviation is None else 1 + deviation.fails


_UNARY = "hicann/ops-math v8.5.0 to v9.1.0, aclnn_expm1.cpp, aclnn_log1p.cpp and aclnn_exp2.cpp"
_PROD = "hicann/ops-math v8.5.0 to v9.1.0, math/reduce_prod/op_api/aclnn_prod.cpp"
_PAD = "hicann/ops-math v8.5.0 to v9.1.0, conversion/circular_pad"

UNLISTED_OUT = listed(
    "unlisted-out-dtype",
    "An out dtype that the page does not list is accepted. complex32 mostly gives 561103 instead.",
    f"{_UNARY}; {_PROD}: Expm1 and Exp2 test only castability, and Prod has no list for out.",
)
FORMAT_UNCHECKED = listed(
    "format-unchecked",
    "A format other than ND is accepted, where the page gives 161002.",
    f"{_UNARY}: Log1p has no format check. {_PAD}: any plain format passes if self and out agree.",
)
PROD_CAST_UNCHECKED = listed(
    "prod-cast-unchecked",
    "Prod accepts a self that cannot be cast to dtype, such as float to integer.",
    f"{_PROD}: it casts self without asking CanCast.",
)
PROD_OUT_SHAPE = listed(
    "prod-out-shape",
    "Prod accepts any out of one element, and any out at all when self is empty.",
    f"{_PROD}: it compares element counts, and not even those for an empty self.",
)
PAD_SIZE = listed(
    "pad-size",
    "A pad equal to its dimension is accepted. A larger one gives 561103, or is accepted when the "
    "batch is empty or, up to 9.1, when the opposite pad is 0. The page gives 161002 for all of these.",
    f"{_PAD}: stage 1 leaves pad sizes to circular_pad_tiling.cpp, which an empty batch never reaches.",
)
SUBNORMAL_LOST = Deviation("subnormal-lost", "A subnormal input or result is replaced by zero.")
FLUSHED = listed(
    "flushed-subnormal",
    "On Ascend 950, an operator that needs Exp, Ln, Sqrt or Div replaces a float32 subnormal by zero.",
    "The Ascend C precision table for Ascend 950 says that these instructions do not support subnormals.",
)
FLUSHED_BEFORE_950 = known_fault(
    "flushed-before-950",
    "Before Ascend 950, an operator that needs Exp, Ln, Sqrt or Div replaces a float32 subnormal by zero.",
    "The Ascend C precision table says this of the four instructions, but speaks of Ascend 950 alone.",
)
ZERO_SIGN = Deviation("zero-sign", "A zero result has the wrong sign.")
OTHER_ZERO = listed(
    "other-zero",
    "A result that is near zero is inside its limit, but is the zero of the other sign.",
    "IEEE 754 gives an underflow the sign of the true result. The limit allows a larger error than this.",
)
COMPUTE_RANGE = known_fault(
    "compute-range",
    "The result overflows in the compute dtype although out could hold it, as float16 Expm1(12) "
    "into float32 or Log1p(int32 70000) into float16.",
    f"{_UNARY}: the kernel runs in one dtype, between two casts. {_PROD}: on Ascend 950 a 16-bit self "
    "is multiplied in its own dtype before it is widened to float32.",
)
PROMOTED_RANGE = listed(
    "promoted-range",
    "A value overflows in the dtype that the operands are promoted to, although out could hold the result.",
    "The pages on promotion and torch both compute in the promoted dtype, and cast to out's afterwards.",
)
OUTSIDE_RANGE = listed(
    "outside-promised-range",
    "A result is wrong for an input outside the range in which the page promises accuracy.",
    "The operator's page states the range, and promises no accuracy outside it.",
)
ONE_SIDED = listed(
    "one-sided-rounding",
    "Results stay inside the limit but are always rounded the same way, as by a cast that truncates.",
    "IEEE 754 rounds to nearest by default, and so does torch. No operator page gives a rounding rule.",
)
NAN_LOST = Deviation("nan-lost", "A NaN operand is passed over, where the result must be NaN.")
NAN_SKIPPED = listed(
    "nan-skipped",
    "In saturation mode, a NaN operand is passed over.",
    "The runtime's reference says that this mode keeps neither Inf nor NaN.",
)
CUMMIN_SKIPS_NAN = known_fault(
    "cummin-skips-nan",
    "On Ascend 950, Cummin passes over NaN.",
    "hicann/ops-math up to v9.1.0, math/cummin: the vendor mended it afterwards, in a585836d1.",
)
OTHER_INDEX = listed(
    "other-index",
    "An index points at a right value, but among equal values or NaNs it is not the one that torch gives.",
    "No page says which of several equal elements wins.",
)
NAN_PAYLOAD = listed(
    "nan-payload",
    "A library that is not aclnn moves a NaN, and changes its payload or its sign.",
    "IEEE 754 only recommends that a payload is kept, and a copy through a float register may quiet it.",
)
INTEGER_SATURATES = listed(
    "integer-saturates",
    "In a library that is not aclnn, an integer result that overflows stops at the end of its range.",
    "C++ leaves signed overflow undefined. torch and NumPy wrap, and some compilers of arrays saturate.",
)
PROD_ROUNDED_EARLY = known_fault(
    "prod-rounded-to-16-bits",
    "On Ascend 950, a product of 16-bit factors is rounded to 16 bits before it is widened to float32: "
    "bfloat16 [255, 255] gives 65024.",
    f"{_PROD}: on Ascend 950 self is not cast first, and the result is cast afterwards.",
)
PROD_RELABELS_SELF = known_fault(
    "prod-relabels-self",
    "On Ascend 950, Prod from uint8 to bool changes the dtype of the caller's aclTensor to int8.",
    f"{_PROD}: it calls SetDataType on a tensor that is the caller's own when that is contiguous.",
)
PROD_BOOL_IN_FLOAT = known_fault(
    "prod-bool-in-float32",
    "Before Ascend 950, a bool product is wrong when the float32 product underflows, or meets both "
    "an overflow and a zero.",
    f"{_PROD}: self is cast to float32, multiplied, and cast to bool.",
)
PROD_BYTES_IN_HALF = known_fault(
    "prod-8-bit-in-float16",
    "On Atlas inference and Atlas training, an int8 or uint8 product that overflows does not wrap.",
    "CANN 8.1.RC1's ReduceProd kernel multiplies 8-bit integers in float16 on these chips.",
)
