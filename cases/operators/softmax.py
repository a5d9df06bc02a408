"""The records of the family softmax."""

from __future__ import annotations

from typing import Any

import numpy as np

from cases.declaring.attributes import Axis
from cases.declaring.record import operator


@operator("Softmax", family="softmax", self="*s", dim=Axis("s"), out="*s")
def softmax(self: Any, dim: int) -> Any:
    e = np.exp(self - self.max(dim, keepdims=True))
    return e / e.sum(dim, keepdims=True)


RECORDS = [softmax]
