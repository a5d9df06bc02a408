"""The records of the family comparison."""

from __future__ import annotations

import operator
from functools import partial

from cases.families.elementwise.comparing import closeness, comparison, logical, relation_readings
from cases.families.elementwise.equal_isin import all_equal, membership
from cases.families.elementwise.record import in_family
from oracles.elementwise.comparing import relation

_FLAG = (False, True)
_EQ, _NE = relation("eq", operator.eq, on_complex=True), relation("ne", operator.ne, on_complex=True)
_GE, _GT = relation("ge", operator.ge), relation("gt", operator.gt)
_LE, _LT = relation("le", operator.le), relation("lt", operator.lt)
_wrapping = partial(comparison, readings=partial(relation_readings, wraps_scalar=True))
RECORDS = in_family(
    "comparison",
    comparison("EqTensor", _EQ),
    comparison("NeTensor", _NE),
    comparison("GeTensor", _GE),
    comparison("GtTensor", _GT),
    comparison("LeTensor", _LE),
    comparison("LtTensor", _LT),
    _wrapping("EqScalar", _EQ),
    _wrapping("NeScalar", _NE),
    comparison("GeScalar", _GE),
    comparison("GtScalar", _GT),
    comparison("LeScalar", _LE),
    comparison("LtScalar", _LT),
    _wrapping(
        "IsInTensorScalar",
        lambda _, call: _NE if call.operands[3] else _EQ,
        attributes=(_FLAG, _FLAG),
    ),
    membership("IsInScalarTensor"),
    all_equal("Equal"),
    closeness("IsClose"),
    logical("LogicalAnd", relation("logical_and", operator.and_)),
    logical("LogicalOr", relation("logical_or", operator.or_)),
    logical("LogicalXor", relation("logical_xor", operator.xor)),
    logical("LogicalNot", relation("logical_not", operator.invert)),
)
