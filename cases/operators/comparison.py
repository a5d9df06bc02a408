"""The records of the family comparison."""

from __future__ import annotations

import operator
from typing import Any

from cases.declaring.operator import Operator
from cases.families.elementwise.comparing import Closeness, Comparison, Logical, closeness
from cases.families.elementwise.equal_isin import AllEqual, Membership
from oracles.elementwise.comparing import relation
from oracles.functions import Function

_FAMILY = "comparison"
_FLAG = (False, True)
_EQ, _NE = relation("eq", operator.eq, on_complex=True), relation("ne", operator.ne, on_complex=True)
_GE, _GT = relation("ge", operator.ge), relation("gt", operator.gt)
_LE, _LT = relation("le", operator.le), relation("lt", operator.lt)


def _is_in(element: Any, test_element: Any, assume_unique: bool, invert: bool) -> Function:
    return _NE if invert else _EQ


RECORDS: list[Operator] = [
    Comparison("EqTensor", _EQ, family=_FAMILY),
    Comparison("NeTensor", _NE, family=_FAMILY),
    Comparison("GeTensor", _GE, family=_FAMILY),
    Comparison("GtTensor", _GT, family=_FAMILY),
    Comparison("LeTensor", _LE, family=_FAMILY),
    Comparison("LtTensor", _LT, family=_FAMILY),
    Comparison("EqScalar", _EQ, family=_FAMILY, wraps_scalar=True),
    Comparison("NeScalar", _NE, family=_FAMILY, wraps_scalar=True),
    Comparison("GeScalar", _GE, family=_FAMILY),
    Comparison("GtScalar", _GT, family=_FAMILY),
    Comparison("LeScalar", _LE, family=_FAMILY),
    Comparison("LtScalar", _LT, family=_FAMILY),
    Comparison("IsInTensorScalar", _is_in, family=_FAMILY, attributes=(_FLAG, _FLAG), wraps_scalar=True),
    Membership("IsInScalarTensor", family=_FAMILY),
    AllEqual("Equal", family=_FAMILY),
    Closeness(
        "IsClose",
        closeness,
        family=_FAMILY,
        attributes=((1e-5, 0.0, 0.25, 1e-2, 3.0), (1e-8, 0.0, 0.5, 2.0, 1e-3), _FLAG),
    ),
    Logical("LogicalAnd", relation("logical_and", operator.and_), family=_FAMILY),
    Logical("LogicalOr", relation("logical_or", operator.or_), family=_FAMILY),
    Logical("LogicalXor", relation("logical_xor", operator.xor), family=_FAMILY),
    Logical("LogicalNot", relation("logical_not", operator.invert), family=_FAMILY),
]
