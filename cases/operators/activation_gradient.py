"""The records of the family activation-gradient."""

from __future__ import annotations

from typing import Any

from cases.declaring.record import operator
from oracles.bounds import sigmoid


@operator("SiluBackward", family="activation-gradient", along="", gradOutput="*s", self="*s", gradInput="*s")
def silu_backward(gradOutput: Any, self: Any) -> Any:
    s = sigmoid(self)
    return gradOutput * (s * (1 + self - self * s))


RECORDS = [silu_backward]
