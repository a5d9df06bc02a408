"""The records of the family scan."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from cases.abi.dtypes import COMPLEX, DTYPES, Array
from cases.declaring.operator import Operator
from cases.declaring.record import operator
from cases.declaring.ways import Declare
from cases.families.reduction.extremes import Extremes
from cases.families.reduction.folding import DIM, FLAG, dim_at_rank_0, examples_for, stated_rules
from cases.inputs.compared_rows import RunningExtremeRows
from cases.inputs.designed_rows import DesignedRows
from cases.inputs.summed_rows import RunningProductRows, RunningSumRows
from cases.rules.expectation import Rule
from oracles.bounds import astype
from oracles.bounds.scans import so_far


def _scan(
    c_name: str,
    rows: DesignedRows,
    after_dim: dict[str, Any] | None = None,
    rules: Callable[[Operator], Iterator[Rule]] = stated_rules,
    **judged: Any,
) -> Declare:
    return operator(
        c_name,
        family="scan",
        rules=rules,
        rows=rows,
        examples=examples_for(DIM),
        judged={"reach": lambda marks, dim: so_far(marks, dim), **judged},
        self="*s",
        dim=DIM,
        **(after_dim or {"out": "*s"}),
    )


@_scan("Cumsum", RunningSumRows(), what="the running sum", defined_for=DTYPES)
def cumsum(self: Any, dim: int, dtype: np.dtype[Any]) -> Any:
    return astype(self, dtype).cumsum(dim, dtype=dtype)


def _in_order(scan: Callable[[Any], Any], x: Any, dim: int, exclusive: bool, reverse: bool) -> Any:
    x = np.flip(x, dim) if reverse else x
    if exclusive and x.size:
        earlier, last = np.split(x, [-1], dim)
        x = np.concatenate([np.zeros_like(last), earlier], dim)
    return np.flip(scan(x), dim) if reverse else scan(x)


def _reached(marks: Array, dim: int, exclusive: bool, reverse: bool) -> Any:
    return _in_order(lambda each: so_far(each, dim), marks, dim, exclusive, reverse)


@_scan(
    "CumsumV2",
    RunningSumRows(),
    {"exclusive": FLAG, "reverse": FLAG, "out": "*s"},
    what="the running sum",
    defined_for=DTYPES,
    reach=_reached,
)
def cumsum_v2(self: Any, dim: int, exclusive: bool, reverse: bool, dtype: np.dtype[Any]) -> Any:
    return _in_order(lambda x: x.cumsum(dim, dtype=dtype), astype(self, dtype), dim, exclusive, reverse)


@_scan(
    "Cumprod",
    RunningProductRows(),
    rules=lambda operator: iter([dim_at_rank_0("dim"), *stated_rules(operator)]),
    what="the running product",
    defined_for=DTYPES.keys() - COMPLEX,
)
def cumprod(self: Any, dim: int, dtype: np.dtype[Any]) -> Any:
    return None if dtype.kind == "c" else astype(self, dtype).cumprod(dim, dtype=dtype)


def _running(c_name: str, outputs: str) -> Operator:
    extremes = Extremes(outputs, running=True)
    rows = RunningExtremeRows(extremes.ends, ties=True)
    return _scan(c_name, rows, {"out": "*s", "indices": "*s"}, **extremes.judged())(extremes.formula)


RECORDS = [cumsum, cumsum_v2, cumprod, _running("Cummax", "max argmax"), _running("Cummin", "min argmin")]
