"""The ways in which a record says what one output of a call must hold."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cases.abi.call import Shape
from cases.abi.dtypes import Array
from cases.rules.deviations import Deviation
from oracles.functions import Function


@dataclass(frozen=True)
class Reading:
    """One legal way to compute an elementwise result."""

    function: Function
    compute: str
    """The dtype of the arithmetic."""
    casts: tuple[str, ...]
    """The dtype that each operand is cast to first; empty to take it as it is."""
    rounds_input: bool = False
    """An operand that is taken as it is may have been rounded to the compute dtype."""
    deviation: Deviation | None = None


@dataclass(frozen=True)
class Mapped:
    """Each output element is a function of the operands' elements at its place, by any of the readings."""

    operands: tuple[Array, ...]
    """They broadcast to the output's shape."""
    names: tuple[str, ...]
    """The parameter of each."""
    readings: tuple[Reading, ...]
    lead: int = 0
    """The operand by whose magnitude the accuracy figures are banded."""
    unpromised: Callable[..., Array] | None = None
    """Given flat operands, where the page promises no accuracy. A wrong result there is a deviation."""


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
    """The output starts with one of the readings, bit for bit. Most readings fill all of it."""

    readings: tuple[Array, ...]
    binding: bool = True
    """False where no reading is the only reasonable one; every element must still be written."""
    rivals: tuple[Array, Array] | None = None
    """Flat places in the output, and bits that are right there too, as where two indices are equal."""
    shapes: Sequence[Shape] = ()
    """For a `packed` output, those that the library may report."""


@dataclass(frozen=True)
class Estimate:
    centre: Array
    """With the output's shape. Floats are float64 or wider, and integers have wrapped already."""
    radius: Array | float = 0
    """The largest error before the rounding to the output's dtype. Inf where no value is the right one."""
    deviation: Deviation | None = None


@dataclass(frozen=True)
class Bounded:
    """Each output element lies within one of the estimates. A NaN centre asks for any NaN."""

    what: str
    """For messages, such as "the sum"."""
    estimate: Estimate
    others: Callable[[], Iterable[Estimate]] = tuple
    """They are worked out only when an element misses the first."""
    terms: int = 1
    """How many input elements go into one result."""
    undefined: Array | None = None
    """The elements that have no single right value."""
    signed_zeros: bool = False
    """The sign of a zero result is defined."""
    unpromised: Array | None = None
    """The elements for which the page promises no accuracy. A wrong one is a deviation."""
    suspects: Callable[[], Iterable[tuple[str, Mapping[str, Estimate | None]]]] = tuple
    """What kernels with the usual faults would give for each output. They explain, and excuse nothing."""


Accepts = Callable[[Sequence[Array]], Array]
"""Given all of a call's outputs, which of the indices in one of them are valid."""


@dataclass(frozen=True)
class Indexed:
    """Each output element is an index that points at a right value."""

    preferred: Array
    """torch's answer. Another valid one is a deviation. It may fill only the start of the output."""
    accepts: Accepts
    mistakes: Callable[[], Iterable[tuple[Deviation, Accepts]]] = tuple
    """The indices that each of these would explain."""


class Breach(NamedTuple):
    cause: str
    expected: str
    actual: str
    elements: int = 1


@dataclass(frozen=True)
class Tested:
    """Many results are right, as for a sort with ties, a factorisation or a random draw."""

    tests: Callable[..., Iterable[Breach | None]]
    """It gets all outputs of the call, with None for NULL. `predicates` has its parts."""
    filled: int | None = None
    """Where the result's size depends on the data: how many elements at the output's start it fills."""
    fingerprints: Sequence[slice] = ()
    """Of a random output: runs that never agree by chance with those of another seed or offset."""
    shapes: Sequence[Shape] = ()
    """For a `packed` output, those that the library may report."""


@dataclass(frozen=True)
class Unjudged:
    reason: str


Truth = Mapped | Multiplied | Copied | Bounded | Indexed | Tested | Unjudged
