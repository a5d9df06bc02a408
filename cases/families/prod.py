"""The product of all elements."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from cases.abi.call import INNER_NULLPTR, SUCCESS, Call, Shape, Signature
from cases.abi.dtypes import COMPLEX, DTYPES, FLOATS, INTEGERS, UNDEFINED, Array
from cases.abi.products import Target
from cases.families.base import Attributes, Operator, Pair, Problem, Problems, on_line
from cases.families.truth import Multiplied
from cases.inputs import factors
from cases.inputs.layouts import place_output
from cases.inputs.levels import Level, by_level
from cases.inputs.numbers import Span
from cases.inputs.randomness import Chooser, Stream
from cases.rules import deviations
from cases.rules.deviations import Deviation
from cases.rules.expectation import NULL_RULES, RANK_RULE, SILENT, SILENT_FORMAT_RULE, Rule, always

LISTED = (*FLOATS, *INTEGERS, "bool", *COMPLEX)
_CAST_ORDER = ("bool", "integer", "float", "complex")


def _cannot_cast(call: Call, target: Target) -> bool:
    if call["dtype"] == UNDEFINED:
        return False
    return _CAST_ORDER.index(DTYPES[call.input.dtype].kind) > _CAST_ORDER.index(DTYPES[call["dtype"]].kind)


def _status_of_unlisted_out(call: Call, target: Target) -> Collection[int]:
    source, out = call.dtypes
    if not call.input.size:
        return (SUCCESS,) if out == "bfloat16" else ()
    if out != "complex32" or (target.line == "950" and source == "float16"):
        return (SUCCESS,)
    # Ascend 950 has had a cast from complex64 since 9.0.
    return (SUCCESS, INNER_NULLPTR) if target.line == "950" and source == "complex64" else (INNER_NULLPTR,)


def _status_of_out_shape(call: Call, target: Target) -> Collection[int]:
    if call.output.size == 1 or not call.input.size:
        return (SUCCESS,)
    # The shape is checked after the cast, so a missing cast is reported first.
    return set(_status_of_unlisted_out(call, target)) - {SUCCESS}


SHARED_RULES = (
    *NULL_RULES,
    Rule(
        "self-dtype",
        "self's dtype is unsupported",
        "error list",
        lambda call, target: call.input.dtype not in on_line(LISTED, target),
    ),
    Rule(
        "out-dtype",
        "out's dtype is unsupported",
        "parameter list",
        lambda call, target: call.output.dtype not in on_line(LISTED, target),
        deviation=deviations.UNLISTED_OUT,
        instead=_status_of_unlisted_out,
    ),
    Rule(
        "cast",
        "self cannot be cast to dtype",
        "error list",
        _cannot_cast,
        deviation=deviations.PROD_CAST_UNCHECKED,
    ),
    Rule(
        "dtype",
        "dtype differs from out's",
        "error list",
        lambda call, _: call["dtype"] not in (call.output.dtype, UNDEFINED),
        unsafe=always,
    ),
    Rule(
        "dtype-omitted",
        "dtype is ACL_DT_UNDEFINED",
        "the parameter list speaks of omitting dtype, which C cannot do; the source gives 161002",
        lambda call, _: call["dtype"] == UNDEFINED,
        SILENT,
        unsafe=lambda call, _: call.input.dtype != call.output.dtype,
    ),
    Rule(
        "empty-complex",
        "self is empty and out is complex",
        "the parameter list forbids it, and gives no status",
        lambda call, _: not call.input.size and call.output.dtype in COMPLEX,
        SILENT,
    ),
    RANK_RULE,
    SILENT_FORMAT_RULE,
)
_OUT_SHAPE_RULE = Rule(
    "out-shape",
    "out's shape is not [1]",
    "parameter list and error list",
    lambda call, _: call.output.shape != (1,),
    unsafe=lambda call, _: call.output.size != 1 and call.input.size > 0,
    deviation=deviations.PROD_OUT_SHAPE,
    instead=_status_of_out_shape,
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Prod(Operator):
    def rules(self, signature: Signature) -> tuple[Rule, ...]:
        return (*SHARED_RULES, _OUT_SHAPE_RULE)

    def out_shape(self, shape: Shape, attributes: Attributes) -> Shape:
        return (1,)

    def rows(self, call: Call) -> Array:
        """The factors of each output element."""
        return call.input.view().reshape(call.output.size, -1 if call.input.size else 0)

    def truth(self, call: Call, target: Target) -> Multiplied | None:
        source, out = call.dtypes
        if "complex32" in call.dtypes:
            return None
        line = target.line if target.aclnn else None
        widened_late = line == "950" and source in ("float16", "bfloat16") and out == "float32"
        return Multiplied(
            self.rows(call),
            rounded_to=source if widened_late else out,
            bool_in_float32=line not in ("950", None),
            bytes_in_float16=line in ("INF", "TRN"),
        )

    def excuse_for_descriptor(self, call: Call, change: str, target: Target) -> Deviation | None:
        known = (target.line, call.dtypes, change) == ("950", ("uint8", "bool"), "self: dtype int8")
        return deviations.PROD_RELABELS_SELF if known else None

    def hard_problems(self, pair: Pair, stream: Stream) -> Iterator[Problem]:
        for values in factors.hard_cases(pair, stream):
            yield Problem(values, self.plain_attributes(values.shape))

    def telling(self, pair: Pair, count: int, stream: Stream) -> Array:
        return factors.exact(pair, count, stream)

    def sample(self, pair: Pair, count: int, stream: Stream) -> Array:
        return factors.revealing(pair, count, stream)

    def order_sensitive(self, pair: Pair, count: int, stream: Stream) -> Array:
        longest = 2**13 if pair[0] in COMPLEX else 2**21 if pair[0] == "float32" else 2**17
        rounds = all(map(factors.is_inexact, pair)) and count <= longest
        return (factors.inexact if rounds else factors.exact)(pair, count, stream)

    def draw_values(
        self, pair: Pair, count: int, choose: Chooser, stream: Stream, span: Span | None
    ) -> Array:
        recipe = choose.integer(0, 3)
        if recipe == 0 and 0 < count <= 2**12:
            return self.order_sensitive(pair, count, stream)
        values = factors.revealing(pair, count, stream)
        if recipe == 1 and count:
            hard = stream.pick(list(factors.hard_cases(pair, stream)))[:count]
            values[:] = 1
            start = stream.integer(0, count - hard.size)
            values[start : start + hard.size] = hard
        return values

    def edge_calls(self, signature: Signature) -> dict[str, Callable[[], Call]]:
        def with_out(shape: Shape, out: Shape) -> Call:
            return self.plain_call(signature, shape=shape).with_args(out=place_output("float32", out))

        def with_dtype(dtype: str) -> Call:
            return self.plain_call(signature).with_args(dtype=dtype)

        calls: dict[str, Callable[[], Call]] = {}
        for shape in ((2, 3), (1,), (0,)):
            for out in ((), (1, 1), (2,), (2, 3), (0,), (1,) * 8, (1,) * 9):
                calls[f"out-shape/{list(shape)}-{list(out)}"] = functools.partial(with_out, shape, out)
        for dtype in (*DTYPES, UNDEFINED):
            calls[f"dtype-argument/{dtype}"] = functools.partial(with_dtype, dtype)
            if dtype != UNDEFINED:
                calls[f"empty/{dtype}"] = functools.partial(self.plain_call, signature, ("bool", dtype), (0,))
        return calls

    def value_sets(self, signature: Signature, pair: Pair, level: Level) -> dict[str, Problems]:
        def problems(make: Callable[[Stream], Iterator[Array]]) -> Problems:
            return lambda stream: (
                Problem(values, self.plain_attributes(values.shape)) for values in make(stream)
            )

        main = pair[0] == pair[1]
        repeats = by_level(level, 1, 8 if main else 1, 32)
        longest = by_level(level, 8, 16 if main else 12, 20)

        def lengths(stream: Stream) -> Iterator[Array]:
            for power in range(0, longest + 1, 1 if main else 3):
                for _ in range(repeats if power < 12 else 1):
                    count = stream.integer(2**power // 2 + 1, 2**power)
                    yield factors.exact(pair, count, stream)
                    if all(map(factors.is_inexact, pair)) and power <= (12 if pair[0] in COMPLEX else 17):
                        yield factors.inexact(pair, count, stream)

        def one_zero(stream: Stream) -> Iterator[Array]:
            for count in (1, 7, 33, 257, 4099, 2**longest + 1):
                yield factors.with_one_zero(factors.exact(pair, count, stream), stream)

        def far_apart(stream: Stream) -> Iterator[Array]:
            make = factors.zero_at_each_seam if pair[0] == "bool" else factors.with_specials
            for count in (301, 4099, 2**longest + 77):
                yield from make(pair, count, stream)

        sets = {"lengths": lengths}
        if main and level != "smoke" and DTYPES[pair[0]].kind != "integer":
            sets["far-apart"] = far_apart
        if main or level != "smoke":
            sets |= {"edges": functools.partial(factors.hard_cases, pair), "zeros": one_zero}
        return {name: problems(make) for name, make in sets.items()}
