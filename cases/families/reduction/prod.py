"""The product of all elements."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from cases.abi.call import Call, Operands, Shape, Typing
from cases.abi.dtypes import COMPLEX, DTYPES, UNDEFINED, Array
from cases.declaring.parts import AroundTheFirstInput, Problems, Shapes, Truths
from cases.declaring.truths import Multiplied, Truth
from cases.families.reduction.folding import EMPTY_COMPLEX
from cases.inputs import factors
from cases.inputs.layouts import place_output
from cases.inputs.levels import Level, by_level
from cases.inputs.numbers import Span
from cases.inputs.randomness import Chooser, First, Stream
from cases.rules import deviations
from cases.rules.deviations import Deviation
from cases.rules.expectation import Rule

DTYPE_RULES = (
    Rule(
        "dtype-omitted",
        "dtype is ACL_DT_UNDEFINED",
        lambda call, _: call["dtype"] == UNDEFINED,
        unsafe=lambda call, _: call.input.dtype != call.output.dtype,
    ),
    EMPTY_COMPLEX,
)


class OneProduct(Shapes):
    def own_rules(self) -> Iterable[Rule]:
        yield from DTYPE_RULES
        yield Rule(
            "out-shape",
            "out's shape is not [1]",
            lambda call, _: call.output.shape != (1,),
            unsafe=lambda call, _: call.output.size != 1 and call.input.size > 0,
        )

    def out_shapes(self, operands: Operands) -> list[Shape]:
        return [(1,)]


class Products(Truths):
    def _rows(self, call: Call) -> Array:
        """The factors of each output element."""
        if "dim" not in call.args:
            return call.input.view().reshape(call.output.size, -1 if call.input.size else 0)
        values = np.moveaxis(np.atleast_1d(call.input.view()), call["dim"], -1)
        return values.reshape(call.output.size, values.shape[-1])

    def truth(self, call: Call) -> list[Truth] | None:
        source, out = call.dtypes
        if "complex32" in call.dtypes:
            return None
        line = self.operator.target.line if self.operator.target.aclnn else None
        widened_late = line == "950" and source in ("float16", "bfloat16") and out == "float32"
        return [
            Multiplied(
                self._rows(call),
                rounded_to=source if widened_late else out,
                bool_in_float32=line not in ("950", None),
                bytes_in_float16=line in ("INF", "TRN"),
            )
        ]

    def excuse_for_descriptor(self, call: Call, change: str) -> Deviation | None:
        is_relabelled = call.dtypes == ("uint8", "bool") and change == "self: dtype int8"
        return deviations.PROD_RELABELS_SELF if is_relabelled and self.operator.target.line == "950" else None


class Factors(AroundTheFirstInput):
    def _whole(self, typing: Typing, values: Array, stream: Stream) -> Operands:
        return self.complete(typing, values, First(), stream)

    def hard_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        return (self._whole(typing, values, stream) for values in factors.hard_cases(typing, stream))

    def exact_inputs(self, typing: Typing, shape: Shape, stream: Stream) -> Operands:
        return self.complete(typing, self._shaped(factors.exact, typing, shape, stream), stream, stream)

    def sample(self, typing: Typing, count: int, stream: Stream) -> Array:
        return factors.revealing(typing, count, stream)

    def order_sensitive(self, typing: Typing, shape: Shape, stream: Stream) -> Operands:
        longest = 2**13 if typing[0] in COMPLEX else {"float32": 2**21}.get(typing[0], 2**17)
        rounds = all(map(factors.is_inexact, typing)) and math.prod(shape) <= longest
        return self._whole(
            typing, self._shaped(factors.inexact if rounds else factors.exact, typing, shape, stream), stream
        )

    def fuzzed(
        self, typing: Typing, shape: Shape, choose: Chooser, stream: Stream, span: Span | None
    ) -> Operands:
        recipe, count = choose.integer(0, 3), math.prod(shape)
        if recipe == 0 and 0 < count <= 2**12:
            return self.complete(typing, self.order_sensitive(typing, shape, stream)[0], choose, stream)
        values = factors.revealing(typing, count, stream)
        if recipe == 1 and count:
            hard = stream.pick(list(factors.hard_cases(typing, stream)))[:count]
            values[:] = 1
            start = stream.integer(0, count - hard.size)
            values[start : start + hard.size] = hard
        return self.complete(typing, values.reshape(shape), choose, stream)

    def with_out(self, shape: Shape, out: Shape) -> Call:
        return self.operator.plain_call(shape=shape).with_args(out=place_output("float32", out))

    def edge_calls(self) -> dict[str, Callable[[], Call]]:
        def with_dtype(dtype: str) -> Call:
            return self.operator.plain_call().with_args(dtype=dtype)

        calls: dict[str, Callable[[], Call]] = {}
        for shape in ((2, 3), (1,), (0,)):
            for out in ((), (1, 1), (2,), (2, 3), (0,), (1,) * 8, (1,) * 9):
                calls[f"out-shape/{list(shape)}-{list(out)}"] = functools.partial(self.with_out, shape, out)
        for dtype in (*DTYPES, UNDEFINED):
            calls[f"dtype-argument/{dtype}"] = functools.partial(with_dtype, dtype)
            if dtype != UNDEFINED:
                calls[f"empty/{dtype}"] = functools.partial(self.operator.plain_call, ("bool", dtype), (0,))
        return calls

    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        def problems(make: Callable[[Stream], Iterator[Array]]) -> Problems:
            return lambda stream: (self._whole(typing, values, stream) for values in make(stream))

        main = typing[0] == typing[1]
        repeats = by_level(level, 1, 8 if main else 1, 32)
        longest = by_level(level, 8, 16 if main else 12, 20)

        def lengths(stream: Stream) -> Iterator[Array]:
            for power in range(0, longest + 1, 1 if main else 3):
                for _ in range(repeats if power < 12 else 1):
                    count = stream.integer(2**power // 2 + 1, 2**power)
                    yield factors.exact(typing, count, stream)
                    if all(map(factors.is_inexact, typing)) and power <= (12 if typing[0] in COMPLEX else 17):
                        yield factors.inexact(typing, count, stream)

        def one_zero(stream: Stream) -> Iterator[Array]:
            for count in (1, 7, 33, 257, 4099, 2**longest + 1):
                yield factors.with_one_zero(factors.exact(typing, count, stream), stream)

        def far_apart(stream: Stream) -> Iterator[Array]:
            make = factors.zero_at_each_seam if typing[0] == "bool" else factors.with_specials
            for count in (301, 4099, 2**longest + 77):
                yield from make(typing, count, stream)

        sets = {"lengths": lengths}
        if main and level != "smoke" and DTYPES[typing[0]].kind != "integer":
            sets["far-apart"] = far_apart
        if main or level != "smoke":
            sets |= {"edges": functools.partial(factors.hard_cases, typing), "zeros": one_zero}
        return {name: problems(make) for name, make in sets.items()}
