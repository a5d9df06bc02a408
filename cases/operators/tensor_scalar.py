"""The records of the family tensor-scalar. The signature says which operand is the scalar."""

from __future__ import annotations

from cases.declaring.operator import Operator
from cases.families.elementwise.arithmetic import Multiplication, ScaledSum
from cases.families.elementwise.binary import Binary, OnIntegers, Shift
from cases.families.elementwise.division import DIVISION, Division, DivisionByMode
from cases.families.elementwise.power import Power
from cases.inputs import pairs
from cases.operators.binary import BARE_PRODUCT, POW, XLOGY
from oracles.elementwise import bivariate, division, integers

_FAMILY = "tensor-scalar"
RECORDS: list[Operator] = [
    ScaledSum("Adds", lambda x, y, alpha: x + alpha * y, family=_FAMILY),
    ScaledSum("AddV3", lambda x, y, alpha: x + alpha * y, family=_FAMILY),
    ScaledSum("Subs", lambda x, y, alpha: x - alpha * y, family=_FAMILY),
    ScaledSum("Rsubs", lambda x, y, alpha: y - alpha * x, family=_FAMILY),
    Multiplication("Muls", family=_FAMILY),
    Division("Divs", family=_FAMILY, limits=DIVISION),
    DivisionByMode("DivMods", family=_FAMILY, limits=DIVISION, attributes=[(0, 1, 2)]),
    Division("FloorDivides", division.FLOORED, family=_FAMILY),
    Division("RemainderTensorScalar", division.REMAINDER, family=_FAMILY),
    Division("RemainderScalarTensor", division.REMAINDER, family=_FAMILY),
    Division("FmodScalar", division.FMOD, family=_FAMILY),
    Power("PowTensorScalar", bivariate.POWER, family=_FAMILY, limits=POW, hard=pairs.powers),
    Power("PowScalarTensor", bivariate.POWER, family=_FAMILY, limits=POW, hard=pairs.powers),
    *(
        Binary(
            name, bivariate.XLOGY, family=_FAMILY, limits=XLOGY, hard=pairs.logarithms, otherwise=BARE_PRODUCT
        )
        for name in ("XLogYScalarOther", "XLogYScalarSelf")
    ),
    OnIntegers("BitwiseAndScalar", integers.AND, family=_FAMILY),
    OnIntegers("BitwiseOrScalar", integers.OR, family=_FAMILY),
    OnIntegers("BitwiseXorScalar", integers.XOR, family=_FAMILY),
    Shift("LeftShifts", integers.LEFT_SHIFT, family=_FAMILY, hard=pairs.shifts),
]
