"""What becomes of a scalar that the dtype of the arithmetic cannot hold."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from cases.abi.call import Call, Scalar, Tensor
from cases.abi.dtypes import DTYPES, numeric
from cases.declaring.operator import Family
from cases.declaring.truths import Reading, Unjudged
from cases.rules.departures.comparison import SCALAR_WRAPS
from oracles.casts import is_castable

UNDEFINED_CAST = Unjudged("a value is cast to a dtype in which C gives it no value")
_REMEMBERED = 4000


def wraps(reading: Reading, arguments: Sequence[Tensor | Scalar]) -> bool:
    """Whether the reading casts an integer scalar to an integer dtype that does not hold it."""
    return any(
        isinstance(each, Scalar)
        and dtype
        and DTYPES[dtype].kind == DTYPES[each.dtype].kind == "integer"
        and not np.iinfo(DTYPES[dtype].numpy).min <= each.value.real <= np.iinfo(DTYPES[dtype].numpy).max
        for each, dtype in zip(arguments, reading.casts, strict=True)
    )


def casts_key(call: Call) -> tuple[object, ...]:
    """All that readings depend on: the dtypes, the ranks of 0 and the sizes of integer scalars."""

    def kind(argument: object) -> object:
        if isinstance(argument, Scalar) and isinstance(value := argument.value, int):
            return value < 0, max(value, ~value).bit_length()
        return isinstance(argument, Tensor) and not argument.shape

    return (*call.typing, *map(kind, call.args.values()))


def with_wrapping_marked(readings: Iterable[Reading], arguments: Sequence[Tensor | Scalar]) -> list[Reading]:
    """For a page whose promotion keeps an integer scalar whole: a reading that wraps it is a deviation."""
    return [
        replace(each, deviation=SCALAR_WRAPS) if not each.deviation and wraps(each, arguments) else each
        for each in readings
    ]


def has_no_value_in(argument: Tensor | Scalar, dtype: str) -> bool:
    """True for a float outside an integer dtype's range, and for a complex number in a real dtype."""
    source, target = DTYPES[argument.dtype].kind, DTYPES[dtype].kind
    if (source, target) != ("float", "integer"):
        return source == "complex" and target != "complex"
    values = argument.array if isinstance(argument, Scalar) else argument.view()
    return not is_castable(numeric(values, argument.dtype), DTYPES[dtype].numpy).all()


def remembered(
    find: Callable[[Family, Call], Iterable[Reading]],
) -> Callable[[Family, Call], Iterable[Reading]]:
    """For a family's `readings`, where they are costly to list and depend only on `casts_key`."""
    known: dict[object, list[Reading]] = {}

    def readings(operator: Family, call: Call) -> list[Reading]:
        if (key := (operator, casts_key(call))) not in known:
            if len(known) > _REMEMBERED:
                known.clear()
            known[key] = list(find(operator, call))
        return known[key]

    return readings
