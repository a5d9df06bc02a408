"""The records of the family generator. An erratum makes each output an input too, which gives its shape."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from cases.abi.call import Shape
from cases.abi.dtypes import DTYPES, Array, numeric
from cases.declaring.attributes import Fill, Follows, Real
from cases.declaring.condition_texts import OUT_OF_REACH, WRONG_OUT_SHAPE
from cases.declaring.domains import Operand
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.record import operator
from cases.declaring.shorthands import Dtypes, allowed
from cases.declaring.sizes import Known
from cases.families.generating import Generating, Overwritten
from cases.inputs.operands import edges
from cases.inputs.randomness import Chooser, Stream
from cases.messages import msg
from oracles.bounds import Arithmetic, Value

_generator = functools.partial(operator, family="generator", options={"inputs": Generating()})
_fill = functools.partial(_generator, self=Overwritten("*s"))
_sequence = functools.partial(_generator, options={"inputs": Generating(widens=True)})
_NO_ELEMENTS = msg("the result has no elements")


class _AnyFill(Fill):
    def draw(self, known: Known, choose: Chooser) -> Any:
        dtype = known["dtypes"]["value"]
        return choose.pick([7, *numeric(edges(dtype)[:40], dtype).tolist()])


class _Edge(Operand):
    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        return stream.choices(edges(dtype), math.prod(shape)).reshape(shape)


def _filled(s: Shape) -> Any:
    return np.full(s, -1)


zero = _fill("Zero", copies=lambda: True)(_filled)
fill_scalar = _fill("FillScalar", value=_AnyFill(), copies=lambda: True)(_filled)


@_fill("One")
def one(s: Shape) -> Any:
    return np.ones(s)


@_fill("FillTensor", value=_Edge(" | 1"), copies=lambda: True)
def fill_tensor(s: Shape, value: Any) -> Any:
    return np.full(s, value.item())


@_generator(
    "Eye",
    n=Follows("r", lambda r: r),
    m=Follows("c", lambda c: c),
    out=Overwritten("r c"),
    conditions=[Condition(WRONG_OUT_SHAPE, lambda n, m, r, c: (n, m) == (r, c), "out")],
)
def eye(n: int, m: int) -> Any:
    return np.eye(n, m)


def _numbers(whole: list[int], fractions: list[float], wide: list[int]) -> Real:
    """`wide` holds numbers that float32 or float64 cannot count from."""

    def values(dtypes: Dtypes) -> list[Any]:
        if not DTYPES[dtypes["out"]].is_whole:
            return [*whole, *fractions]
        return [*whole, *(each for each in wide if each < 256 ** DTYPES[dtypes["out"]].size // 4)]

    return Real(values)


def _fit(dtype: str, *numbers: float) -> bool:
    if DTYPES[dtype].kind != "integer":
        return all(abs(each) < 1e37 for each in numbers)
    limits = np.iinfo(DTYPES[dtype].numpy)
    return all(limits.min <= each <= limits.max and each == int(each) for each in numbers)


def _in_steps(out: Any, start: float, step: Any, count: int) -> Any:
    """A kernel may add a block's start to a table of multiples, which rounds twice as often."""
    values = out.lifted(np.arange(count)) * step + start
    return replace(values, radius=2 * values.radius)


def _range(name: str, length: Callable[[Any], Any], last: int) -> Operator:
    """`length` takes (end - start) / step. `last` is 1 if end itself is included."""

    def lengths(start: Any, end: Any, step: Any) -> set[float]:
        """In float64, and in float32 as the page advises."""
        if all(isinstance(each, int) for each in (start, end, step)) and step:
            return {(end - start) // step + 1 if last else -((start - end) // step)}
        with np.errstate(all="ignore"):
            return {float(length((to(end) - to(start)) / to(step))) for to in (np.float64, np.float32)}

    def drawn_end(choose: Chooser, start: Any, step: Any, n: int) -> Any:
        spare = choose.pick((0, step // 2 if isinstance(step, int) and abs(step) > 1 else 0, step / 2))
        return start + (n - last) * step + (spare if last else -spare)

    @_sequence(
        name,
        start=_numbers([0, 1, -5, 1000], [0.5, -0.3, 1e-3], [2**24 + 1, 2**53 + 1]),
        end=Follows("n", drawn_end),
        step=_numbers([1, 2, -1, 7, -3], [0.25, 0.1, -0.7], [2**32 + 1]),
        out=Overwritten("n"),
        conditions=[
            Condition(
                msg("step does not lead from start to end"),
                lambda start, end, step: (step > 0 and start <= end) or (step < 0 and start >= end),
                "step",
            ),
            Condition(WRONG_OUT_SHAPE, lambda start, end, step, n: n in lengths(start, end, step), "out"),
            Condition(msg("start equals end"), lambda start, end: start != end),
            Condition(
                msg("the length of the result depends on rounding"),
                lambda start, end, step: len(lengths(start, end, step)) == 1,
            ),
            Condition(OUT_OF_REACH, lambda dtypes, start, end, step: _fit(dtypes["out"], start, end, step)),
        ],
    )
    def values(start: Any, end: Any, step: Any, out: Any, dtypes: Dtypes) -> Any:
        if not _fit(dtypes["out"], start, end, step):
            return None
        if isinstance(out, Value):
            return _in_steps(out, start, step, out.size)
        return int(start) + np.arange(out.size) * int(step)

    return values


def _evenly(out: Any, start: float, end: float, steps: int) -> Any:
    """A kernel may count from either end."""
    model = out if isinstance(out, Value) else Value.of(np.zeros(()), Arithmetic())
    step = (model.lifted(end) - start) / max(steps - 1, 1)
    values, backward = _in_steps(model, start, step, steps), _in_steps(model, end, -step, steps)[::-1]
    if steps > 1:
        values = Value(values.centre, np.maximum(values.radii, backward.radii), model.arithmetic)
    return values


_STEPS = [
    allowed("steps", lambda steps: steps >= 0),
    Condition(WRONG_OUT_SHAPE, lambda steps, s: steps == math.prod(s), "out"),
    Condition(_NO_ELEMENTS, lambda steps: steps > 0),
]


@_sequence(
    "Linspace",
    start=_numbers([0, 1, 100, -5], [0.5, -0.3, 1e4], []),
    end=_numbers([10, 1, 127, -100], [0.1, -2.5, 1e-3], [30000]),
    steps=Follows("s", lambda s: math.prod(s)),
    out=Overwritten("*s"),
    conditions=[
        *_STEPS,
        Condition(OUT_OF_REACH, lambda dtypes, start, end: _fit(dtypes["out"], start, end)),
    ],
)
def linspace(start: float, end: float, steps: int, out: Any, dtypes: Dtypes) -> Any:
    return _evenly(out, start, end, steps).reshape(out.shape) if _fit(dtypes["out"], start, end) else None


@_sequence(
    "LogSpace",
    start=Real(0, 1, -3, 0.5, -0.3),
    end=Real(2, 1, 4, -2.5, 0.1),
    steps=Follows("s", lambda s: math.prod(s)),
    base=[10.0, 2.0, math.e, 0.5, 1.0],
    out=Overwritten("*s"),
    conditions=[*_STEPS, Condition(msg("base is not positive"), lambda base: base > 0)],
    options={"inputs": Generating(widens=True), "all_ranks": range(1, 2)},
)
def log_space(start: float, end: float, steps: int, base: float, out: Any) -> Any:
    if base <= 0:
        return None
    return np.exp(_evenly(out, start, end, steps) * np.log(out.lifted(base))).reshape(out.shape)


RECORDS: list[Operator] = [
    *(zero, one, fill_scalar, fill_tensor, eye),
    _range("Arange", np.ceil, 0),
    _range("Range", lambda ratio: np.floor(ratio) + 1, 1),
    *(linspace, log_space),
]
