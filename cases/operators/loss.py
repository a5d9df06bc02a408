"""The records of the family loss."""

from __future__ import annotations

from cases.declaring.operator import Operator
from cases.operators import loss_ctc, loss_labels, loss_parallel, loss_pointwise

RECORDS: list[Operator] = [
    *loss_labels.RECORDS,
    *loss_pointwise.RECORDS,
    *loss_ctc.RECORDS,
    *loss_parallel.RECORDS,
]
