"""The three ways in which an operator record says what a call must produce."""

from __future__ import annotations

from dataclasses import dataclass

from cases.abi.dtypes import Array
from oracles.formats import Format
from oracles.functions import Function


@dataclass(frozen=True)
class Mapped:
    """Each output element is a function of the input element at its place."""

    function: Function
    compute: Format
    rounds_input: bool
    """The cast of the input to the compute format can be inexact."""


@dataclass(frozen=True)
class Multiplied:
    """Each output element is the product of one row, cast to out's dtype first."""

    rows: Array
    rounded_to: str
    """The dtype that the kernel's result has before it is cast to out's."""
    bool_in_float32: bool
    bytes_in_float16: bool


@dataclass(frozen=True)
class Copied:
    """The output equals one of the readings, bit for bit."""

    readings: tuple[Array, ...]
    binding: bool = True
    """False where no reading is the only reasonable one; every element must still be written."""


Truth = Mapped | Multiplied | Copied
