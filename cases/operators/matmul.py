"""The records of the family matmul."""

from __future__ import annotations

from typing import Any

import numpy as np

from cases.declaring.domains import Between
from cases.declaring.record import operator
from cases.operators import cube


# The cube unit's reference warns that a NaN operand may stop the device, so the operands stay finite.
@operator(
    "Matmul",
    family="matmul",
    along="k",
    self=Between("#batch m k | k | *rows m k | k"),
    mat2=Between("#batch k n | *rows k n | k | k"),
    out="#batch m n | *rows n | *rows m | ",
    cubeMathType=range(5),
    conditions=[cube.offered("self", "mat2")],
)
def matmul(self: Any, mat2: Any, cubeMathType: int, line: str) -> Any:
    return cube.product(np.matmul, self, mat2, cubeMathType, line)


RECORDS = [matmul]
