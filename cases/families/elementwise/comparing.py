"""Elementwise operators that give a bool: relations, logic and closeness."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from cases.abi.call import Call, Operands, Scalar, Typing
from cases.abi.dtypes import DTYPES, FLOATS, Array, convert
from cases.declaring.operator import Operator
from cases.declaring.truths import Reading
from cases.families.elementwise.inputs import Columns, Pooled, ValueSet
from cases.families.elementwise.readings import with_rank_0_as_scalar, with_wrapping_marked
from cases.families.elementwise.record import elementwise
from cases.families.elementwise.truths import Elementwise, given
from cases.inputs import numbers, thresholds
from cases.inputs import operands as values_for
from cases.inputs.layouts import place
from cases.inputs.levels import Level, by_level
from cases.inputs.randomness import First, Stream
from cases.rules import deviations
from cases.rules.expectation import Rule
from cases.rules.promotion import can_cast
from cases.rules.status_deviations.comparison import CLOSE_IN_FLOAT32
from oracles.casts import exactly_wide, flushed
from oracles.elementwise import comparing
from oracles.formats import FLOAT32, FORMATS

_RTOLS, _ATOLS = (1e-5, 0.0, 0.25, 1e-2, 3.0), (1e-8, 0.0, 0.5, 2.0, 1e-3)
_COMMON = (2, 3, 2)


def _often(common: tuple[int, ...], position: int, dtype: str, count: int, stream: Stream) -> Array:
    pool = thresholds.pool_with(dtype, *((0, 1) if dtype == "bool" else common))
    return numbers.periodic(pool, count, stream)


_predicate = partial(elementwise, inputs=Pooled, gives_bool=True, column=partial(_often, _COMMON))

# Relations between two operands, after both are cast to their promoted dtype.


def _one_is_empty(call: Call, target: object) -> bool:
    return len({tensor.size == 0 for tensor in call.inputs.values()}) > 1


def compared_in(truths: Elementwise, call: Call) -> list[str]:
    found = truths.usual_dtypes(call)
    scalar = next((each for each in call.args.values() if isinstance(each, Scalar)), None)
    if found and scalar:
        if can_cast(scalar.dtype, call.input.dtype):  # as in torch, the scalar takes the tensor's dtype
            found.append(call.input.dtype)
        if truths.target.through_torch and scalar.dtype in FLOATS and found[0] in FLOATS:
            found.append("float64")  # a Python float arrives as a double
    return list(dict.fromkeys(found))


def relation_readings(truths: Elementwise, call: Call, wraps_scalar: bool = False) -> list[Reading]:
    """On Ascend 950 the source casts an integer scalar to the tensor's dtype. Some do so on every line."""
    arguments, found, function = list(given(call).values()), truths.promoted(call), truths.function_of(call)
    if found and "uint64" in call.typing and {DTYPES[each.dtype].kind for each in arguments} == {"integer"}:
        found.append(Reading(function, "float64", ("", "")))  # no integer dtype holds both operands
    if not truths.target.aclnn:
        return found
    if not truths.facts.of_kind("scalar-table"):
        is_known = wraps_scalar or truths.target.line == "950"
        marked = with_wrapping_marked(found, arguments)
        found = [each for each in marked if is_known or not each.deviation]
    if found:
        found += with_rank_0_as_scalar(function, truths.operator, call)
    return found


def _beside_each(inputs: Pooled, typing: Typing, values: Array, stream: Stream) -> Iterator[Operands]:
    """For each value of the scalar, a tensor with its neighbours and the edges."""
    own, other = inputs.data_dtypes(typing)
    for value, row in zip(values, thresholds.beside(values, other, own), strict=True):
        tensor = np.concatenate([row, values_for.edges(own)[:40]])
        yield inputs.assemble(typing, (tensor, values_for.scalar(other, value)), stream)


def _ties(inputs: Pooled, typing: Typing, level: Level, stream: Stream) -> Iterator[Operands]:
    dtypes = inputs.data_dtypes(typing)
    if inputs.has_scalar:
        random = values_for.spread(dtypes[1], by_level(level, 0, 6, 500), stream)
        scalars = thresholds.awkward(dtypes[1])[: by_level(level, 4, 99, 99)]
        return _beside_each(inputs, typing, np.concatenate([scalars, random]), stream)
    pairs = thresholds.close_pairs(dtypes, by_level(level, 20, 500, 50_000), stream)
    return inputs.problems_from(typing, pairs, 1, stream)


def _few_ties(inputs: Pooled, typing: Typing, stream: Stream) -> Iterator[Operands]:
    dtypes = inputs.data_dtypes(typing)
    if inputs.has_scalar:
        yield from _beside_each(inputs, typing, thresholds.most_awkward(dtypes[1], dtypes[0]), stream)
        return
    parts = [thresholds.close_pairs(dtypes, 8, stream), thresholds.close_pairs(dtypes[::-1], 8, stream)[::-1]]
    yield inputs.assemble(typing, map(np.concatenate, zip(*parts, strict=True)), First())
    if dtypes[0] != dtypes[1]:  # a tensor of rank 0 is promoted like any other
        values = thresholds.most_awkward(dtypes[1], dtypes[0])[:2]
        for k, row in enumerate(thresholds.beside(values, dtypes[1], dtypes[0])):
            yield inputs.assemble(typing, (row, values[k, ...]), First())


def _of_rank_0(operator: Operator) -> dict[str, Callable[[], Call]]:
    def call(first: str, second: str) -> Call:
        other = {operator.signature.operands[1]: place(second, numbers.harmless(second, ()))}
        return operator.plain_call(operator.typing_for(first)).with_args(**other)

    if operator.signature.named("scalar"):
        return {}
    pairs = (("uint32", "int8"), ("float32", "uint16"), ("float16", "complex64"))
    return {f"items/{first}-{second}-of-rank-0": partial(call, first, second) for first, second in pairs}


comparison = partial(
    _predicate,
    if_stated=[Rule("one-empty", "one input is empty and the other is not", _one_is_empty)],
    computes=compared_in,
    readings=relation_readings,
    scalars=lambda _, dtype: [Scalar.of(dtype, each) for each in ((1, 0) if dtype == "bool" else _COMMON)],
    more_sets=[ValueSet("ties", _ties)],
    briefly=_few_ties,
    statuses=_of_rank_0,
)

# Functions of bools. Each operand is compared with 0 in its own dtype, so nothing is promoted.


def _complex_at_rank_8(call: Call, target: object) -> bool:
    return any(DTYPES[each.dtype].kind == "complex" and len(each.shape) > 7 for each in call.inputs.values())


def _complex_ranks(operator: Operator) -> dict[str, Callable[[], Call]]:
    if not operator.facts.has_condition("complex-rank"):
        return {}
    typing = operator.typing_for("complex64")
    return {f"rank/complex-{rank}": partial(operator.plain_call, typing, (1,) * rank) for rank in (7, 8)}


def _logic_readings(truths: Elementwise, call: Call) -> Iterator[Reading]:
    function, count = truths.function_of(call), len(truths.data_names)
    yield Reading(function, "bool", ("bool",) * count)
    if truths.target.saturating:
        yield Reading(comparing.logic_after(function, comparing.saturated), "bool", ("",) * count)
    flushing = comparing.logic_after(function, flushed)
    yield Reading(flushing, "bool", ("",) * count, deviation=deviations.SUBNORMAL_LOST)


def _single_bits(inputs: Pooled, typing: Typing, *_: object) -> list[Operands]:
    columns = [thresholds.one_bit_set(dtype) for dtype in inputs.data_dtypes(typing)]
    return [inputs.assemble(typing, values_for.crossed(*columns), First())]


logical = partial(
    _predicate,
    if_stated=[Rule("complex-rank", "a complex input has more than 7 dimensions", _complex_at_rank_8)],
    computes=lambda truths, call: ["bool"],
    readings=_logic_readings,
    column=partial(_often, (0, 0, 0, 1)),
    more_sets=[ValueSet("bits", _single_bits)],
    briefly=lambda inputs, typing, stream: inputs.mixed_edges(typing, stream) + _single_bits(inputs, typing),
    statuses=_complex_ranks,
)

# IsClose. Where the rounding of a step can decide the answer, both answers pass.


def _tolerance(call: Call) -> comparing.Tolerance:
    rtol, atol, equal_nan = call.operands[2:]
    return comparing.Tolerance(rtol, atol, bool(equal_nan))


def _closeness_readings(truths: Elementwise, call: Call) -> Iterator[Reading]:
    tolerance = _tolerance(call)
    for compute in (each for each in truths.compute_dtypes(call) if DTYPES[each].kind != "complex"):
        for function in tolerance.functions(FORMATS.get(compute, FLOAT32)):
            yield Reading(function, compute, (compute, compute))
        if compute in ("int32", "int64"):
            for function in tolerance.functions(FLOAT32)[1:]:
                yield Reading(function, "float32", ("float32", "float32"), deviation=CLOSE_IN_FLOAT32)


def _at_the_threshold(dtype: str, rtol: float, atol: float, count: int, stream: Stream) -> Columns:
    """x at, just inside, just outside and well away from the distance that y allows."""
    whole = convert(np.arange(-16, 17) * 4, dtype)
    y = np.concatenate([whole, values_for.edges(dtype), values_for.spread(dtype, count, stream)])
    shares = np.array([1, -1, 0.9, -0.9, 1.1, -1.1, 0.5, -2, 1.001, -0.999])
    with np.errstate(all="ignore"):
        wide = exactly_wide(y).astype(np.float64)[:, None]
        x = np.nan_to_num(wide + shares * (atol + rtol * np.abs(wide)))
    rows = thresholds.beside(x.ravel(), "float64", dtype)[:, :3]
    return rows.ravel(), np.repeat(y, rows.size // y.size)


def _thresholds(inputs: Pooled, typing: Typing, level: Level, stream: Stream) -> Iterator[Operands]:
    pairs = list(itertools.product(_RTOLS, _ATOLS))[:: by_level(level, 4, 1, 1)]
    for turn, (rtol, atol) in enumerate(pairs):
        x, y = _at_the_threshold(typing[0], rtol, atol, by_level(level, 4, 40, 4000), stream)
        yield x, y, rtol, atol, bool(turn % 2)


closeness = partial(
    _predicate,
    function=lambda truths, call: comparing.relation("isclose", _tolerance(call).holds),
    readings=_closeness_readings,
    attributes=(_RTOLS, _ATOLS, (False, True)),
    more_sets=[ValueSet("threshold", _thresholds, lambda _, typing: typing[0] == typing[2])],
)
