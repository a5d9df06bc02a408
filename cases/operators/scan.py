"""The records of the family scan."""

from __future__ import annotations

import functools

from cases.declaring.operator import Operator
from cases.families.reduction.min_max import Extreme
from cases.families.reduction.scan import Scan
from cases.families.reduction.summing import RunningProduct, RunningSum

_scan = functools.partial(Scan, family="scan", dim_at_rank_0=True)
RECORDS: list[Operator] = [
    _scan("Cumsum", RunningSum()),
    _scan("CumsumV2", RunningSum(), "dim exclusive reverse"),
    _scan("Cumprod", RunningProduct(), dim_at_rank_0=False),
    _scan("Cummax", Extreme("max argmax")),
    _scan("Cummin", Extreme("min argmin")),
]
