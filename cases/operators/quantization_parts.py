"""What the records of the quantizers share: attributes, operands, rules, and the steps of their formulas."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape, Typing
from cases.abi.dtypes import DTYPES, FLOATS, Array, convert
from cases.declaring.attributes import Null, OneOf
from cases.declaring.domains import Operand
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.row_groups import RowGroups
from cases.declaring.shorthands import without_result
from cases.declaring.sizes import Known, Size, by_name
from cases.declaring.sparing import FewerRows, ShortenedInputs, sparing
from cases.declaring.ways import Declare
from cases.inputs.designed_rows import Batches
from cases.inputs.randomness import Stream
from cases.inputs.rows import planted
from cases.operators.norm_parts import affine, norm
from cases.rules.expectation import Rule, always
from oracles.bounds import Value, quantized
from oracles.formats import FLOAT32

Rounding = Callable[[Array], Array]
INT8, INT4_CODES, FLOAT8_CODES = DTYPES["int8"].code, (3, 29), (34, 35, 36)
"""Values of dstType. With 3, each int32 holds eight 4-bit integers."""
_GAINS = (5, 4, 5, 6)  # as powers of two: they spread normal values over int8, and past its ends
_TIES = np.arange(-400, 401) / 64


class Choice(OneOf):
    """These values are sent. The page allows the `uncovered` ones too, for which no reference exists."""

    def __init__(self, *values: Any, uncovered: Sequence[Any] = (), optional: bool = False) -> None:
        super().__init__(*values)
        self.uncovered, self.optional = uncovered, optional


class DtypeCode(Choice):
    """The number of this output's dtype."""

    def __init__(self, output: str, *codes: int, uncovered: Sequence[int] = ()) -> None:
        super().__init__(*codes or [INT8], uncovered=uncovered)
        self.output = output

    def draw(self, known: Known, choose: Any) -> Any:
        dtype = DTYPES.get(known["dtypes"][self.output])
        return dtype.code if dtype and dtype.code in self.given else self.given[0]


@dataclass(frozen=True)
class Scales(Operand):
    """Half of the calls get powers of two, with which no step rounds, so that a tie stays a tie."""

    power: Callable[..., float] = lambda: 1
    """1 for a factor, -1 for a divisor, and 0.5 for a factor that is applied twice."""

    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        count = math.prod(shape)
        exponents = np.ceil(stream.choices(np.array(_GAINS), count) * by_name(self.power, known))
        mantissas = stream.uniform(count, 0.7, 1.4) if stream.integer(0, 1) else 1.0
        return convert(np.ldexp(mantissas, exponents.astype(np.int32)).reshape(shape), dtype)


def Divisors(shape: str, **options: Any) -> Scales:
    return Scales(shape, lambda: -1, **options)


def by_mode(divMode: bool) -> int:
    return -1 if divMode else 1


class Offsets(Operand):
    """Whole numbers, or quarters. An odd one shows whether it is added before the rounding."""

    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        values = stream.below(41, math.prod(shape)).reshape(shape) - (0 if dtype == "uint8" else 20)
        return convert(values / stream.pick((1, 4) if dtype in FLOATS else (1,)), dtype)


def with_ties(shape: str, **options: Any) -> Operand:
    """Scaled by a power of two, a third of its values lie on a step, halfway to the next, or right beside."""
    return Operand(shape, joints=lambda: _TIES.tolist(), **options)


def int8(shape: Any, **options: Any) -> Operand:
    return Operand(shape, dtype="int8", **options)


def aligned(size: int, block: int) -> int:
    """For `Size.promised_from`."""
    return size + -size % block


def required(name: str, when: Callable[[Call], object]) -> Rule:
    text = "a tensor that this form of the call needs is NULL"
    return without_result("needed-null", text, lambda call: call.args[name] is None and when(call))


# Groups of rows


def row_groups(**options: Any) -> RowGroups:
    return RowGroups("g", **{"rows": lambda rows: math.prod(rows), "cumulative": lambda: True, **options})


def _group_count(choose: Any, rows: Shape, absent: set[str]) -> int:
    count = 1 if "groupIndex" in absent else choose.pick((3, 2, 1, 8, 64))
    return max(min(count, math.prod(rows)), 1)


def grouped_sizes(**rows: Any) -> dict[str, Size]:
    return {"rows": Size(whole=True, **rows), "g": Size(drawn=_group_count, promised=1024, whole=True)}


FEW_GROUPS = Condition("there are more groups than rows", lambda g, rows: 0 < g <= max(math.prod(rows), 1))


def leaves_rows_out(ends: Array | None, rows: Shape) -> bool:
    return ends is not None and ends[-1:].sum() < math.prod(rows)


def per_row(table: Any, ends: Array | None, rows: Shape) -> Any:
    """Each row gets its group's line of the table."""
    if table is None or ends is None:
        return table
    lines = table[np.searchsorted(ends, np.arange(math.prod(rows)), side="right")]
    return lines.reshape(*rows, math.prod(table.shape[1:]))


# The record


class _PeakedRows(FewerRows):
    def exact(self, typing: Typing, places: Array, length: int, stream: Stream) -> Array:
        """The element at each place alone decides a dynamic scale."""
        rows = super().exact(typing, places, length, stream)
        if typing[0] not in FLOATS:
            return rows
        peaks = (np.abs(rows.astype(np.float32)).max(-1) + 2) * stream.signs(len(rows))
        return planted(rows, places, convert(peaks, typing[0]))

    def own_batches(self, typing: Typing) -> dict[str, Batches]:
        """The others show errors that are far smaller than a step."""
        return {name: each for name, each in super().own_batches(typing).items() if name == "scales"}


def _rules(record: Operator) -> Iterator[Rule]:
    declared = {name: record.declared.get(record.own_name(name)) for name in record.signature.kinds}

    def is_uncovered(name: str, value: Any) -> bool:
        if isinstance(each := declared[name], Operand) and value and each.dtype == "int8":
            return value.dtype in {*record.facts.dtypes[name]} - {"int8"}
        return value in each.uncovered if isinstance(each, Choice) else isinstance(each, Null) and bool(value)

    def asks_for_more(call: Call, target: object) -> bool:
        return any(itertools.starmap(is_uncovered, call.args.items()))

    def names_another_dtype(call: Call, target: object) -> bool:
        codes = ((call[name], each) for name, each in declared.items() if isinstance(each, DtypeCode))
        return any(code in {*each.given} - {DTYPES[call[each.output].dtype].code} for code, each in codes)

    yield Rule(
        "uncovered", "the call asks for a dtype or a mode that is not covered", asks_for_more, overrides=True
    )
    text = "the dtype that is asked for is not that of the output"
    yield Rule("dtype-code", text, names_another_dtype, unsafe=always, about_dtypes=True)


def quantizer(name: str, *ways: Any, **parameters: Any) -> Declare:
    """As `norm`. Names go without Optional, and the versions of an operator may share one set of them."""
    parameters.setdefault("options", {})["renamed"] = lambda name: name.removesuffix("Optional")
    declare = norm(name, *ways, family="quantization", rows=_PeakedRows(), rules=_rules, **parameters)
    return lambda formula: sparing(declare(formula), ShortenedInputs)


def twin(record: Operator, name: str = "") -> Operator:
    """A version that has the kernel of another. With a name, it has the other's record too."""
    return replace(record, c_name=name or record.c_name, shares_kernel=True)


def forms(*shapes: Sequence[str]) -> list[str]:
    """Each tensor has any of its shapes, whichever the others have."""
    return [" | ".join(each) for each in zip(*itertools.product(*shapes), strict=True)]


# Steps


def half_away(x: Array) -> Array:
    return np.asarray(np.trunc(x + np.copysign(0.5, x)))


def scaled(x: Value, scale: Any, divides: bool = True) -> Any:
    """A division by a power of two is exact, whether or not a kernel goes by the reciprocal."""
    scale = x.lifted(scale)
    if not divides:
        return x * scale
    if (is_tiny := np.abs(scale.centre) < 1 / FLOAT32.largest).any():  # the reciprocal overflows
        scale = Value(scale.centre, np.where(is_tiny, np.inf, scale.radius), scale.arithmetic)
    is_exact = not scale.has_error and (np.abs(np.frexp(scale.centre)[0]) == 0.5).all()
    return x * (1 / scale.centre) if is_exact else x / scale


def steps(x: Any, offset: Any = None, rounding: Rounding = np.rint, dtype: str = "int8") -> Any:
    limits = np.iinfo(dtype)
    return quantized(affine(x, None, offset), limits.min, limits.max, rounding)


def dynamic(x: Any, axes: Shape = (-1,), rounding: Rounding = np.rint) -> tuple[Any, Any]:
    """The integers, and the scale that takes the largest magnitude to 127."""
    if not x.size:
        return x, None
    scale = abs(x).max(axes, keepdims=True) / 127
    return steps(x / scale, rounding=rounding), scale
