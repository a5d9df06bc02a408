"""The records of the family tensor-scalar. The signature says which operand is the scalar."""

from __future__ import annotations

from cases.families.elementwise.arithmetic import product, scaled_sum
from cases.families.elementwise.binary import on_integers, shift
from cases.families.elementwise.division import division_by_mode, true_division, whole_division
from cases.families.elementwise.power import power
from cases.families.elementwise.record import in_family
from cases.operators.binary import xlogy
from oracles.elementwise import division, integers

RECORDS = in_family(
    "tensor-scalar",
    scaled_sum("Adds", lambda x, y, alpha: x + alpha * y),
    scaled_sum("AddV3", lambda x, y, alpha: x + alpha * y),
    scaled_sum("Subs", lambda x, y, alpha: x - alpha * y),
    scaled_sum("Rsubs", lambda x, y, alpha: y - alpha * x),
    product("Muls"),
    true_division("Divs"),
    division_by_mode("DivMods"),
    whole_division("FloorDivides", division.FLOORED),
    whole_division("RemainderTensorScalar", division.REMAINDER),
    whole_division("RemainderScalarTensor", division.REMAINDER),
    whole_division("FmodScalar", division.FMOD),
    power("PowTensorScalar"),
    power("PowScalarTensor"),
    xlogy("XLogYScalarOther"),
    xlogy("XLogYScalarSelf"),
    on_integers("BitwiseAndScalar", integers.AND),
    on_integers("BitwiseOrScalar", integers.OR),
    on_integers("BitwiseXorScalar", integers.XOR),
    shift("LeftShifts", integers.LEFT_SHIFT),
)
