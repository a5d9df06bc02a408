"""The value checks and status cases that only some of the operators that move data have."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from typing import Any

from cases.abi.call import Call, Operands, Scalar, Typing
from cases.abi.dtypes import DTYPES
from cases.declaring.operator import Operator
from cases.declaring.parts import Problems
from cases.families.movement.inputs import Calls
from cases.inputs import distinct, numbers
from cases.inputs.layouts import place
from cases.inputs.levels import Level
from cases.inputs.randomness import First, Stream
from cases.rules.movement_conditions import fillable
from cases.rules.promotion import can_cast, combined

_PAST_A_RANGE = {"int8": 128, "uint8": 256, "int16": -(2**15) - 1, "int32": 2**31, "float16": 70000}
_PAST_THE_OTHER_END = {"int8": -200, "uint8": -300, "int16": 2**15 + 9, "int32": -(2**32), "float16": -70000}


def all_twos(operator: Operator) -> Calls:
    """A page's own limits can need many axes at once, which the edge problems change one by one."""

    def with_twos(name: str) -> Call:
        typing, shape = operator.plain_typing, (2,) * min(operator.ranks, key=lambda rank: abs(rank - 5))
        # Not through plain_call's keywords, since an operand may be called shape.
        operands = dict(zip(operator.signature.operands, operator.inputs.plain(typing, shape), strict=True))
        operands[name] = (2,) * len(operands[name])
        return operator.build(typing, tuple(operands.values()))

    return {f"twos/{name}": functools.partial(with_twos, name) for name in operator.signature.named("ints")}


def mixed_items(operator: Operator, typing: Typing, level: Level) -> dict[str, Problems]:
    dtype = typing[0]
    listed = (each for each in operator.facts.dtypes.get(operator.signature.input, ()) if each in DTYPES)
    narrower = [each for each in listed if each != dtype == combined(operator.promise, [dtype, each])]

    def mixed(stream: Stream) -> Iterator[Operands]:
        """The narrower item comes second, and then first."""
        for other in narrower:
            items = tuple(distinct.castable(each, dtype, 70, stream) for each in (dtype, other, other))
            yield from ((items, 0), (items[::-1], -1))
            # A long list is joined in groups, and here only the last group has the wider dtype.
            yield (*(distinct.castable(other, dtype, 3, stream) for _ in range(33)), items[0]), 0

    return {"mixed-items": mixed} if narrower and operator.facts.of_kind("promotable") else {}


def item_dtypes(operator: Operator) -> Calls:
    def with_second(first: str, second: str) -> Call:
        call = operator.plain_call(operator.typing_for(first))
        item = place(second, numbers.harmless(second, call.input.shape))
        return call.with_tensors({f"{operator.signature.input}[1]": item})

    return {
        f"items/{first}-{second}": functools.partial(with_second, first, second)
        for first in ("float32", "int8", "bool", "uint32")
        for second in DTYPES
    }


def narrowing_casts(operator: Operator, typing: Typing, level: Level) -> dict[str, Problems]:
    """The page forbids these casts. torch makes them, and the vendor's source accepts them."""

    def narrowing(stream: Stream) -> Iterator[Operands]:
        for dtype in ("float32", "float16", "int32"):
            if not can_cast(dtype, typing[0]):
                yield operator.inputs.draw((*typing[:2], dtype), (6, 21), stream, stream)

    return {} if can_cast("float32", typing[0]) else {"if-accepted": narrowing}


def wide_fills(operator: Operator, typing: Typing, level: Level) -> dict[str, Problems]:
    """torch passes every scalar in one of these dtypes."""

    def scalars(stream: Stream) -> Iterator[Operands]:
        model = operator.inputs.draw(typing, (3, 5), First(), stream)
        if DTYPES[typing[0]].kind in ("float", "complex"):
            wide = [Scalar("float64", value) for value in (0.1, -0.0, 1 / 3, -math.inf, math.nan)]
        else:
            wide = [Scalar("int64", value) for value in (-1, 1, 100, 2**24 + 1, 2**53 + 1)]
        for scalar in fillable(typing[0], wide):
            yield tuple(scalar if isinstance(each, Scalar) else each for each in model)

    return {} if level == "smoke" else {"scalars": scalars}


def overflowing_fills(operator: Operator) -> Calls:
    def with_value(dtype: str, scalar: Scalar) -> Call:
        (name,) = operator.signature.named("scalar")
        return operator.plain_call(operator.typing_for(dtype)).with_args(**{name: scalar})

    scalars = [(dtype, Scalar("int64", value)) for dtype, value in _PAST_A_RANGE.items()]
    scalars += [(dtype, Scalar("float64", 1e300)) for dtype in ("float32", "bfloat16", "int64")]
    others = [(dtype, Scalar("int64", value)) for dtype, value in _PAST_THE_OTHER_END.items()]
    others += [("float32", Scalar("float64", -1e300))]
    return {
        f"fill/{dtype}{end}": functools.partial(with_value, dtype, scalar)
        for end, pairs in (("", scalars), ("/other-end", others))
        for dtype, scalar in pairs
    }


FILLS: dict[str, Any] = {"own_values": wide_fills, "own_calls": overflowing_fills}
