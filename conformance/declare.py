"""The words with which an --operators file describes parameters. See docs/own-operator.md."""

from cases.declaring.attributes import Axis, ForEach, OneOf, SizesOf
from cases.declaring.domains import Between, Indices, Operand, Optional, Positive
from cases.declaring.named_shapes import Condition
from cases.declaring.sizes import Size

__all__ = [
    "Axis",
    "Between",
    "Condition",
    "ForEach",
    "Indices",
    "OneOf",
    "Operand",
    "Optional",
    "Positive",
    "Size",
    "SizesOf",
]
