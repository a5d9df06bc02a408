"""The records of the family quantization, but for its matrix products."""

from cases.operators import (
    quantization_activation,
    quantization_dynamic,
    quantization_norm,
    quantization_static,
)

RECORDS = [
    *quantization_static.RECORDS,
    *quantization_dynamic.RECORDS,
    *quantization_activation.RECORDS,
    *quantization_norm.RECORDS,
]
