"""One record for each operator, in one module for each family."""

from __future__ import annotations

from cases.declaring.operator import Operator
from cases.operators import (
    activation_gradient,
    binary,
    comparison,
    convolution,
    data_movement,
    index,
    matmul,
    norm,
    prod,
    reduction,
    scan,
    softmax,
    tensor_scalar,
    ternary,
    unary_exact,
    unary_transcendental,
)

_MODULES = (
    unary_transcendental,
    prod,
    unary_exact,
    binary,
    tensor_scalar,
    comparison,
    ternary,
    reduction,
    scan,
    data_movement,
    activation_gradient,
    softmax,
    norm,
    matmul,
    convolution,
    index,
)
RECORDS: tuple[Operator, ...] = tuple(record for module in _MODULES for record in module.RECORDS)
