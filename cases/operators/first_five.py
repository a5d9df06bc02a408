"""Prod and CircularPad2d of the default run, and the two that share their pages, all tested in depth."""

from __future__ import annotations

from cases.declaring.operator import Operator
from cases.families.movement.circular_pad import CircularPad
from cases.families.reduction.prod import Prod
from cases.families.reduction.prod_dim import ProdDim

RECORDS: list[Operator] = [
    Prod("Prod", family="reduction", by_default=True, deep=True),
    CircularPad(
        "CircularPad2d", family="data-movement", by_default=True, deep=True, all_ranks=range(3, 5), axes=2
    ),
    ProdDim("ProdDim", family="reduction", deep=True),
    CircularPad("CircularPad3d", family="data-movement", deep=True, all_ranks=range(4, 6), axes=3),
]
