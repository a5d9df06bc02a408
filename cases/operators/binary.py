"""The records of the family binary."""

from __future__ import annotations

from cases.declaring.operator import Operator
from cases.families.elementwise.arithmetic import Arithmetic, Multiplication, ScaledSum
from cases.families.elementwise.binary import (
    Binary,
    Extremum,
    FromParts,
    Gcd,
    InOutputDtype,
    OnIntegers,
    Shift,
)
from cases.families.elementwise.division import DIVISION, Division, DivisionByMode
from cases.families.elementwise.power import Power
from cases.inputs import pairs
from cases.rules.deviations import NAN_LOST, Deviation
from oracles.elementwise import bivariate, division, integers
from oracles.limits import Limits, opencl

POW = opencl(4, 16)
XLOGY = Limits(4.5, 6.5, 6.5, "OpenCL's limit for log, as a relative error, and one rounded product")
_XLOG1PY = Limits(4.5, 4.5, 4.5, "OpenCL's limit for log1p, as a relative error, and one rounded product")
_LOG_ADD_EXP = Limits(
    1, 1, 1, "one rounded sum, besides OpenCL's limits for exp and log1p in its smaller term"
)
_POLAR = Limits(9, 9, 9, "OpenCL's limit for sin and cos, as a relative error, and one product", complex=9)
_ZERO_TIMES_LOG = Deviation("zero-times-log", "Where x is 0 and y is not NaN, XLogY must give 0.")
BARE_PRODUCT = bivariate.X_TIMES_LOG, _ZERO_TIMES_LOG

_FAMILY = "binary"
RECORDS: list[Operator] = [
    ScaledSum("Add", lambda x, y, alpha: x + alpha * y, family=_FAMILY),
    ScaledSum("Sub", lambda x, y, alpha: x - alpha * y, family=_FAMILY),
    ScaledSum("Rsub", lambda x, y, alpha: y - alpha * x, family=_FAMILY),
    Multiplication("Mul", family=_FAMILY),
    Arithmetic(
        "TanhBackward", lambda g, y: g * (1 - y * y), family=_FAMILY, any_order=True, hard=pairs.tanh_outputs
    ),
    Division("Div", family=_FAMILY, limits=DIVISION),
    DivisionByMode("DivMod", family=_FAMILY, limits=DIVISION, attributes=[(0, 1, 2)]),
    Division("FloorDivide", division.FLOORED, family=_FAMILY),
    Division("RemainderTensorTensor", division.REMAINDER, family=_FAMILY),
    Division("FmodTensor", division.FMOD, family=_FAMILY),
    Power("PowTensorTensor", bivariate.POWER, family=_FAMILY, limits=POW, hard=pairs.powers),
    Binary("Atan2", bivariate.ATAN2, family=_FAMILY, limits=opencl(2, 6), hard=pairs.angles),
    Extremum(
        "Maximum", bivariate.MAXIMUM, family=_FAMILY, otherwise=(bivariate.MAXIMUM_OF_NUMBERS, NAN_LOST)
    ),
    Extremum(
        "Minimum", bivariate.MINIMUM, family=_FAMILY, otherwise=(bivariate.MINIMUM_OF_NUMBERS, NAN_LOST)
    ),
    Binary(
        "XLogYTensor",
        bivariate.XLOGY,
        family=_FAMILY,
        limits=XLOGY,
        hard=pairs.logarithms,
        otherwise=BARE_PRODUCT,
    ),
    Binary("Xlog1py", bivariate.XLOG1PY, family=_FAMILY, limits=_XLOG1PY, hard=pairs.logarithms),
    InOutputDtype(
        "LogAddExp", bivariate.LOG_ADD_EXP, family=_FAMILY, limits=_LOG_ADD_EXP, hard=pairs.exponentials
    ),
    InOutputDtype(
        "LogAddExp2", bivariate.LOG_ADD_EXP2, family=_FAMILY, limits=_LOG_ADD_EXP, hard=pairs.exponentials
    ),
    FromParts("Complex", bivariate.COMPLEX, family=_FAMILY),
    FromParts("Polar", bivariate.POLAR, family=_FAMILY, limits=_POLAR, hard=pairs.quarter_turns),
    OnIntegers("BitwiseAndTensor", integers.AND, family=_FAMILY),
    OnIntegers("BitwiseAndTensorOut", integers.AND, family=_FAMILY),
    OnIntegers("BitwiseOrTensor", integers.OR, family=_FAMILY),
    OnIntegers("BitwiseXorTensor", integers.XOR, family=_FAMILY),
    Shift("LeftShift", integers.LEFT_SHIFT, family=_FAMILY, hard=pairs.shifts),
    Shift("RightShift", integers.RIGHT_SHIFT, family=_FAMILY, hard=pairs.shifts),
    Gcd("Gcd", integers.GCD, family=_FAMILY, hard=pairs.common_factors),
]
