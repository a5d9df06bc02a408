"""Prod and CircularPad2d of the default run, and the two that share their pages, all tested in depth."""

from __future__ import annotations

import functools

from cases.declaring.operator import Operator
from cases.families.movement.circular_pad import CircularPad
from cases.families.reduction.prod import Factors, OneProduct, Products
from cases.families.reduction.prod_dim import FactorsAlongDim, ProductsAlongDim

_product = functools.partial(Operator, family="reduction", truths=Products(), deep=True)
RECORDS: list[Operator] = [
    _product("Prod", shapes=OneProduct(), inputs=Factors(), by_default=True),
    CircularPad(
        "CircularPad2d", family="data-movement", by_default=True, deep=True, all_ranks=range(3, 5), axes=2
    ),
    _product("ProdDim", shapes=ProductsAlongDim(), inputs=FactorsAlongDim()),
    CircularPad("CircularPad3d", family="data-movement", deep=True, all_ranks=range(4, 6), axes=3),
]
