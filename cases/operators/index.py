"""The records of the family index."""

from __future__ import annotations

from typing import Any

import numpy as np

from cases.declaring.attributes import Axis
from cases.declaring.domains import Indices, Operand
from cases.declaring.record import operator
from cases.declaring.sizes import Size
from oracles.indexing import scattering

REPLACE, ADD, MULTIPLY = range(3)


def _one_source_each(reduce: int, dim: int, line: str) -> int | None:
    """No page names a winner among equal indices, and on Ascend 950 their product has no fixed order."""
    return dim if reduce == REPLACE or (reduce, line) == (MULTIPLY, "950") else None


@operator(
    "Scatter",
    family="index",
    along="s i j",
    self="*s",
    dim=Axis("s"),
    index=Indices("*i", below=lambda s, dim: s[dim] if s else 1, distinct_along=_one_source_each),
    src=Operand("*j", dtype="self"),
    reduce=[ADD, REPLACE, MULTIPLY],
    out=Operand("*s", dtype="self"),
    sizes={
        "i": Size(
            like="s", at_most=lambda s, dim: [np.inf if k == dim else size for k, size in enumerate(s)]
        ),
        "j": Size(like="s", at_least=lambda i: i),
    },
    copies=lambda reduce: reduce == REPLACE,
)
def scatter(self: Any, dim: int, index: Any, src: Any, reduce: int) -> Any:
    places, updates = scattering.pairs(self.shape, dim, index, src)
    if reduce == REPLACE:
        return scattering.replaced(self, places, updates)
    return scattering.combined(self, places, updates, np.add if reduce == ADD else np.multiply)


RECORDS = [scatter]
