"""The records of the family norm."""

from __future__ import annotations

from typing import Any

import numpy as np

from cases.abi.call import Shape
from cases.declaring.attributes import SizesOf
from cases.declaring.domains import Operand, Optional
from cases.declaring.record import operator


def _one_for_each_row(rows: Shape, n: Shape) -> Shape:
    return (*rows, *[1] * len(n))


@operator(
    "LayerNorm",
    family="norm",
    along="n",
    input="*rows *n",
    normalizedShape=SizesOf("n"),
    weightOptional=Optional("*n", dtype=("input", "float32")),
    biasOptional=Optional("*n", dtype="weightOptional"),
    eps=[1e-5, 1e-6, 1e-12, 1e-3],
    out=Operand("*rows *n", dtype="input"),
    meanOutOptional=Optional(_one_for_each_row, dtype="input"),
    rstdOutOptional=Optional(_one_for_each_row, dtype="input"),
)
def layer_norm(input: Any, n: Shape, weightOptional: Any, biasOptional: Any, eps: float) -> Any:
    axes = tuple(range(-len(n), 0))
    mean, rstd = input.mean(axes, keepdims=True), 1 / np.sqrt(input.var(axes, keepdims=True) + eps)
    out = (input - mean) * rstd
    out = out if weightOptional is None else out * weightOptional
    out = out if biasOptional is None else out + biasOptional
    return (out, mean, rstd) if input.size else (out, None, None)


RECORDS = [layer_norm]
