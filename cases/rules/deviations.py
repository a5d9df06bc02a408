"""Known departures from the pages or from IEEE 754. They are reported, and fail only under --strict."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Deviation:
    id: str
    summary: str
    evidence: str


DEVIATIONS: dict[str, Deviation] = {}
KNOWN_FAULTS: dict[str, Deviation] = {}
"""Wrong values that the vendor's code is known to give. They fail, with the id as their cause."""


def listed(id: str, summary: str, evidence: str) -> Deviation:
    DEVIATIONS[id] = Deviation(id, summary, evidence)
    return DEVIATIONS[id]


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
FLUSHED = listed(
    "flushed-subnormal",
    "A subnormal input or result is replaced by zero.",
    "The Ascend C reference for Exp, Ln and Div has flush-to-zero on by default.",
)
ZERO_SIGN = listed(
    "zero-sign",
    "A zero result has the wrong sign.",
    "No operator page mentions signed zero, and the vendor's comparison tools ignore it.",
)
COMPUTE_RANGE = listed(
    "compute-range",
    "The result overflows in the compute dtype although out could hold it, as float16 Expm1(12) "
    "into float32 or Log1p(int32 70000) into float16.",
    f"{_UNARY}: the kernel runs in one dtype, between two casts. {_PROD}: on Ascend 950 a 16-bit self "
    "is multiplied in its own dtype before it is widened to float32.",
)
OUTSIDE_RANGE = listed(
    "outside-promised-range",
    "A result is wrong for an input outside the range in which the page promises accuracy.",
    "The operator's page states the range.",
)
ONE_SIDED = listed(
    "one-sided-rounding",
    "Results stay inside the limit but are always rounded the same way, as by a cast that truncates.",
    "IEEE 754 rounds to nearest by default, and so does torch. No operator page gives a rounding rule.",
)
NAN_SKIPPED = listed(
    "nan-skipped",
    "A NaN operand is passed over, where torch returns NaN.",
    "The pages do not mention NaN. torch and NumPy keep it, and the vendor's own fix a585836d1 follows them.",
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
PROD_ROUNDED_EARLY = listed(
    "prod-rounded-to-16-bits",
    "On Ascend 950, a product of 16-bit factors is rounded to 16 bits before it is widened to float32: "
    "bfloat16 [255, 255] gives 65024.",
    f"{_PROD}: on Ascend 950 self is not cast first, and the result is cast afterwards.",
)
PROD_RELABELS_SELF = listed(
    "prod-relabels-self",
    "On Ascend 950, Prod from uint8 to bool changes the dtype of the caller's aclTensor to int8.",
    f"{_PROD}: it calls SetDataType on a tensor that is the caller's own when that is contiguous.",
)
PROD_BOOL_IN_FLOAT = listed(
    "prod-bool-in-float32",
    "Before Ascend 950, a bool product is wrong when the float32 product underflows, or meets both "
    "an overflow and a zero.",
    f"{_PROD}: self is cast to float32, multiplied, and cast to bool.",
)
PROD_BYTES_IN_HALF = listed(
    "prod-8-bit-in-float16",
    "On Atlas inference and Atlas training, an int8 or uint8 product that overflows does not wrap.",
    "CANN 8.1.RC1's ReduceProd kernel multiplies 8-bit integers in float16 on these chips.",
)
