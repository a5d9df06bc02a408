"""One record for each operator, in one module for each family."""

from __future__ import annotations

from cases.declaring.operator import Operator
from cases.operators import (
    activation,
    activation_gradient,
    attention,
    binary,
    comparison,
    convolution,
    data_movement,
    foreach,
    generator,
    index,
    loss,
    math_gradient,
    matmul,
    norm,
    optimizer,
    pooling,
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
    activation,
    activation_gradient,
    softmax,
    norm,
    matmul,
    convolution,
    pooling,
    loss,
    index,
    foreach,
    optimizer,
    attention,
    generator,
    math_gradient,
)
RECORDS: tuple[Operator, ...] = tuple(record for module in _MODULES for record in module.RECORDS)
