"""The records of Prod, which the default run has, and of ProdDim. They are tested in the most depth."""

from __future__ import annotations

import functools

from cases.declaring.operator import Operator
from cases.families.reduction.prod import Factors, OneProduct, Products
from cases.families.reduction.prod_dim import FactorsAlongDim, ProductsAlongDim

_product = functools.partial(Operator, family="reduction", truths=Products(), deep=True)
RECORDS: list[Operator] = [
    _product("Prod", shapes=OneProduct(), inputs=Factors(), by_default=True),
    _product("ProdDim", shapes=ProductsAlongDim(), inputs=FactorsAlongDim()),
]
