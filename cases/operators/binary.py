"""The records of the family binary."""

from __future__ import annotations

from functools import partial

from cases.families.elementwise.arithmetic import of_two, product, scaled_sum
from cases.families.elementwise.binary import (
    binary,
    extremum,
    from_parts,
    gcd,
    in_output_dtype,
    on_integers,
    shift,
)
from cases.families.elementwise.division import division_by_mode, true_division, whole_division
from cases.families.elementwise.power import power
from cases.families.elementwise.record import in_family
from cases.families.elementwise.truths import or_else
from cases.inputs import pairs
from cases.rules.deviations import NAN_LOST, Deviation
from oracles.elementwise import bivariate, division, integers
from oracles.limits import Limits, opencl

_XLOGY = Limits(4.5, 6.5, 6.5, "OpenCL's limit for log, as a relative error, and one rounded product")
_XLOG1PY = Limits(4.5, 4.5, 4.5, "OpenCL's limit for log1p, as a relative error, and one rounded product")
_LOG_ADD_EXP = Limits(
    1, 1, 1, "one rounded sum, besides OpenCL's limits for exp and log1p in its smaller term"
)
_POLAR = Limits(9, 9, 9, "OpenCL's limit for sin and cos, as a relative error, and one product", complex=9)
_ZERO_TIMES_LOG = Deviation("zero-times-log", "Where x is 0 and y is not NaN, XLogY must give 0.")

xlogy = partial(
    binary,
    function=bivariate.XLOGY,
    limits=_XLOGY,
    hard=pairs.logarithms,
    variants=or_else(bivariate.X_TIMES_LOG, _ZERO_TIMES_LOG),
)
_log_add_exp = partial(binary, limits=_LOG_ADD_EXP, computes=in_output_dtype, hard=pairs.exponentials)
RECORDS = in_family(
    "binary",
    scaled_sum("Add", lambda x, y, alpha: x + alpha * y),
    scaled_sum("Sub", lambda x, y, alpha: x - alpha * y),
    scaled_sum("Rsub", lambda x, y, alpha: y - alpha * x),
    product("Mul"),
    of_two("TanhBackward", lambda g, y: g * (1 - y * y), any_order=True, hard=pairs.tanh_outputs),
    true_division("Div"),
    division_by_mode("DivMod"),
    whole_division("FloorDivide", division.FLOORED),
    whole_division("RemainderTensorTensor", division.REMAINDER),
    whole_division("FmodTensor", division.FMOD),
    power("PowTensorTensor"),
    binary("Atan2", bivariate.ATAN2, limits=opencl(2, 6), hard=pairs.angles),
    extremum("Maximum", bivariate.MAXIMUM, variants=or_else(bivariate.MAXIMUM_OF_NUMBERS, NAN_LOST)),
    extremum("Minimum", bivariate.MINIMUM, variants=or_else(bivariate.MINIMUM_OF_NUMBERS, NAN_LOST)),
    xlogy("XLogYTensor"),
    binary("Xlog1py", bivariate.XLOG1PY, limits=_XLOG1PY, hard=pairs.logarithms),
    _log_add_exp("LogAddExp", bivariate.LOG_ADD_EXP),
    _log_add_exp("LogAddExp2", bivariate.LOG_ADD_EXP2),
    from_parts("Complex", bivariate.COMPLEX),
    from_parts("Polar", bivariate.POLAR, limits=_POLAR, hard=pairs.quarter_turns),
    on_integers("BitwiseAndTensor", integers.AND),
    on_integers("BitwiseAndTensorOut", integers.AND),
    on_integers("BitwiseOrTensor", integers.OR),
    on_integers("BitwiseXorTensor", integers.XOR),
    shift("LeftShift", integers.LEFT_SHIFT),
    shift("RightShift", integers.RIGHT_SHIFT),
    gcd("Gcd", integers.GCD),
)
