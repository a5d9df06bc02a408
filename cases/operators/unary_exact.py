"""The records of the family unary-exact."""

from __future__ import annotations

import functools
import math

from cases.declaring.operator import Operator
from cases.families.elementwise.unary import Unary
from cases.families.elementwise.unary_exact import Cast, NanToNum, RoundDecimals
from cases.inputs import unary_places as places
from cases.rules.deviations import listed
from oracles.elementwise import unary_exact as truth
from oracles.formats import FLOAT32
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

_FAMILY = "unary-exact"
_unary = functools.partial(Unary, family=_FAMILY)
_rounding = functools.partial(_unary, places=places.whole_and_half)
RECORDS: list[Operator] = [
    _unary("Abs", truth.ABS, of_complex=truth.MODULUS, fixed_output=True),
    _unary("Neg", truth.NEG),
    _unary("Square", truth.SQUARE, edges=places.square_edges),
    _unary("BitwiseNot", truth.BITWISE_NOT),
    _unary("Real", truth.REAL, fixed_output=True),
    _unary(
        "Sign",
        truth.SIGN,
        of_complex=truth.DIRECTION,
        limits=exact_but_complex(8, "hypot and a division"),
        others=[(truth.SIGN_KEEPING_NAN, SIGN_OF_NAN)],
    ),
    _unary(
        "AngleV2",
        truth.ANGLE,
        of_complex=truth.ARGUMENT,
        fixed_output=True,
        limits=exact_but_complex(6, "atan2"),
        others=[(truth.ANGLE_BY_SIGN_BIT, ANGLE_OF_MINUS_ZERO)],
    ),
    _rounding("Ceil", truth.CEIL),
    _rounding("Floor", truth.FLOOR, contiguous_only=("uint16", "uint32", "uint64")),
    _rounding("Trunc", truth.TRUNC),
    _rounding("Frac", truth.FRAC),
    _rounding("Round", truth.ROUND, others=[(truth.ROUND_TO_PLUS_ZERO, None)]),
    RoundDecimals(
        "RoundDecimals",
        truth.ROUND,
        family=_FAMILY,
        limits=DECIMALS,
        attributes=[(2, 0, -1, 1, 5, -3)],
        places=places.decimal_ties,
    ),
    _unary("IsFinite", truth.IS_FINITE),
    _unary("IsInf", truth.IS_INF),
    _unary("IsPosInf", truth.IS_POS_INF),
    _unary("IsNegInf", truth.IS_NEG_INF),
    _unary("Signbit", truth.SIGNBIT, others=[(truth.SIGNBIT_OF_NUMBERS, SIGNBIT_OF_NAN)]),
    NanToNum(
        "NanToNum",
        lambda values, *replacements: truth.nan_to_num(*replacements),
        family=_FAMILY,
        attributes=[
            (0.0, FLOAT32.round(0.1), math.inf, -7.0),
            (65504.0, FLOAT32.largest, FLOAT32.round(-2.7), math.nan),
            (-65504.0, -FLOAT32.largest, math.nan, 1027.0),
        ],
    ),
    Cast(
        "Cast", truth.CAST, family=_FAMILY, contiguous_only=("bool", "complex32", "complex64", "complex128")
    ),
]
