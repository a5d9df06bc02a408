"""The records of the family unary-exact."""

from __future__ import annotations

import functools

from cases.families.elementwise.record import in_family
from cases.families.elementwise.shapes import fixed_output
from cases.families.elementwise.truths import or_else
from cases.families.elementwise.unary import contiguous_only, unary
from cases.families.elementwise.unary_exact import cast, nan_to_num, round_decimals
from cases.inputs import unary_places as places
from cases.rules.deviations import listed
from oracles.elementwise import unary_exact as truth
from oracles.limits import DECIMALS, exact_but_complex

SIGN_OF_NAN = listed(
    "sign-of-nan",
    "Sign gives NaN for NaN, where torch gives 0.",
    "The page's formula has no case for NaN. NumPy and TensorFlow give NaN.",
)
SIGNBIT_OF_NAN = listed(
    "signbit-of-nan",
    "Signbit gives False for a NaN whose sign bit is set, where torch gives True.",
    "The page's text asks for the sign bit, but its formula is self < 0 with one exception for -0.",
)
ANGLE_OF_MINUS_ZERO = listed(
    "angle-of-minus-zero",
    "The angle of a real -0 is pi, where torch gives 0.",
    "The page does not mention signed zero. C99 and NumPy give pi.",
)

_rounding = functools.partial(unary, places=places.whole_and_half)
RECORDS = in_family(
    "unary-exact",
    unary("Abs", truth.ABS, of_complex=truth.MODULUS, rules=fixed_output),
    unary("Neg", truth.NEG),
    unary("Square", truth.SQUARE, edges=places.square_edges),
    unary("BitwiseNot", truth.BITWISE_NOT),
    unary("Real", truth.REAL, rules=fixed_output),
    unary(
        "Sign",
        truth.SIGN,
        of_complex=truth.DIRECTION,
        limits=exact_but_complex(8, "hypot and a division"),
        variants=or_else(truth.SIGN_KEEPING_NAN, SIGN_OF_NAN),
    ),
    unary(
        "AngleV2",
        truth.ANGLE,
        of_complex=truth.ARGUMENT,
        rules=fixed_output,
        limits=exact_but_complex(6, "atan2"),
        variants=or_else(truth.ANGLE_BY_SIGN_BIT, ANGLE_OF_MINUS_ZERO),
    ),
    _rounding("Ceil", truth.CEIL),
    _rounding("Floor", truth.FLOOR, rules=functools.partial(contiguous_only, ("uint16", "uint32", "uint64"))),
    _rounding("Trunc", truth.TRUNC),
    _rounding("Frac", truth.FRAC),
    _rounding("Round", truth.ROUND, variants=or_else(truth.ROUND_TO_PLUS_ZERO)),
    round_decimals("RoundDecimals", limits=DECIMALS, places=places.decimal_ties),
    unary("IsFinite", truth.IS_FINITE),
    unary("IsInf", truth.IS_INF),
    unary("IsPosInf", truth.IS_POS_INF),
    unary("IsNegInf", truth.IS_NEG_INF),
    unary("Signbit", truth.SIGNBIT, variants=or_else(truth.SIGNBIT_OF_NUMBERS, SIGNBIT_OF_NAN)),
    nan_to_num("NanToNum"),
    cast("Cast"),
)
