"""What the records of random operators share: their seeds and offsets, their inputs, and their checks."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cases.abi.call import OFFSETS, SEEDS, Call, Operands, Shape, Typing, stream_of
from cases.abi.dtypes import Array, convert
from cases.declaring.attributes import AnyNumber
from cases.declaring.condition_texts import EMPTY_INPUT, not_allowed_text
from cases.declaring.domains import Among, Between, Operand
from cases.declaring.named_inputs import Example
from cases.declaring.named_shapes import Condition, NamedShapes
from cases.declaring.operator import Operator
from cases.declaring.parts import Problems
from cases.declaring.record import operator
from cases.declaring.sizes import Known
from cases.families.generating import Generating
from cases.inputs.levels import Level, by_level
from cases.inputs.operands import edges
from cases.inputs.randomness import Chooser, First, Stream
from cases.messages import msg
from cases.rules.expectation import SILENT, Rule
from cases.rules.status_deviations.conditions import has_empty_input

_SEEDS = (1234, 0, 1, 2**32 + 5, 2**63 - 1)
_OFFSETS = (0, 12, 4096, 2**33)
_STEPS = dict.fromkeys(SEEDS, (1, 2**16, 2**31)) | dict.fromkeys(OFFSETS, (4, 2**16, 2**31))
_OWN_NAMES = {"from": "low", "to": "high", "lambda": "rate", "input": "self", "p": "prob"}
_PERIOD = 4093  # of an input's values, a prime


def allowed(name: str, holds: Callable[..., bool], id: str = "") -> Condition:
    return Condition(not_allowed_text(name), holds, _OWN_NAMES.get(name, name), id)


def _mostly(usual: tuple[float, float], rare: Array, shape: Shape, stream: Stream) -> Array:
    count = min(math.prod(shape), _PERIOD)
    values = convert(stream.uniform(count, *usual), rare.dtype.name)
    return np.resize(np.where(stream.below(8, count), values, stream.choices(rare, count)), shape)


class Activations(Operand):
    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        return _mostly((-4, 4), edges(dtype), shape, stream)


@dataclass(frozen=True, kw_only=True)
class Parameters(Between):
    """Of each element's own distribution. Values of one magnitude keep rounding from hiding a fault."""

    usual: tuple[float, float]
    rare: Sequence[float] = (0,)

    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        return _mostly(self.usual, convert(self.rare, dtype), shape, stream)


@dataclass(frozen=True, eq=False)
class Seeded(Generating):
    """Its examples are the large calls that show a small bias. The first gets other seeds and offsets too."""

    MOST_LARGE_CALLS = 3

    longest: Callable[[str], float] = lambda dtype: math.inf
    """Given the first input's dtype, the length of its longest axis."""

    def _around(self, typing: Typing, shape: Shape, choose: Chooser) -> Known:
        return super()._around(typing, self._fitting(typing, shape), choose)

    def _fitting(self, typing: Typing, shape: Shape) -> Shape:
        return tuple(int(min(size, self.longest(typing[0]))) for size in shape)

    def _example(self, typing: Typing, example: Example, shorter: int, stream: Stream) -> Operands:
        (first, *others), wish = example
        shape = self._fitting(typing, (max(first // shorter, 1), *others))
        known = self.drawing.around(shape, self.operator.dtypes_by_name(typing), First(), wish)
        assert known
        return self._exact(typing, known, First(), stream)

    def _streams(self, typing: Typing, shortenings: Sequence[int], stream: Stream) -> Iterator[Operands]:
        """Calls that differ in nothing but one seed or offset, so that their draws are compared."""
        names = self.shapes.operand_names
        for shorter in shortenings:
            base = dict(zip(names, self._example(typing, self.examples[0], shorter, stream), strict=True))
            base |= {name: base[name] * 0 + 8 for name in _STEPS if name in base}
            yield tuple(base.values())
            for name in (name for name in _STEPS if name in base):
                for step in _STEPS[name] if shorter == shortenings[0] else _STEPS[name][:1]:
                    yield tuple((base | {name: base[name] + step}).values())

    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        def large(stream: Stream) -> Iterator[Operands]:
            for example in self.examples:
                yield self._example(typing, example, 64 if level == "smoke" else 1, stream)

        return {
            "arguments": functools.partial(self._draws, typing, by_level(level, 11, 36, 600)),
            "distribution": large,
            "streams": functools.partial(self._streams, typing, (512,) if level == "smoke" else (512, 8)),
        }

    def shape_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        return Generating(operator=self.operator).shape_problems(typing, stream)

    def model_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        return iter(())


def _rules(operator: Operator) -> Iterator[Rule]:
    def is_outside(name: str, domain: Parameters, call: Call, target: object) -> bool:
        assert isinstance(operator.shapes, NamedShapes)
        known = operator.shapes.known_of(call)
        return known is not None and not domain.holds(call[name].view(), known)

    for name, domain in operator.declared.items():
        if isinstance(domain, Parameters):
            applies = functools.partial(is_outside, name, domain)
            yield Rule("domain", not_allowed_text(name), applies, SILENT, by_values=True)
    if operator.facts.has_condition("empty-std"):
        yield Rule("empty-std", EMPTY_INPUT, has_empty_input)
    if operator.facts.has_condition("offset-in-fours"):
        text = msg("the offset is no multiple of 4")
        yield Rule("offset", text, lambda call, _: stream_of(call)[1] % 4 > 0, SILENT, by_values=True)


def seeded(
    names: str,
    formula: Callable[..., Any],
    inputs: Seeded | None = None,
    shares_kernel: bool = False,
    **record: Any,
) -> list[Operator]:
    """A record for each name. All but the first share its kernel. Each takes the seeds that its page has."""
    usual: dict[str, Any] = {
        "seed": AnyNumber(*_SEEDS),
        "offset": AnyNumber(*_OFFSETS),
        "seedTensor": Among("1", _SEEDS),
        "offsetTensor": Among("1", _OFFSETS),
        "rules": _rules,
        "judged": {"exact": True},
    }
    record = usual | record
    options = {
        "inputs": inputs or Seeded(examples=[((2**19,), {})]),
        "renamed": lambda name: _OWN_NAMES.get(name, name),
    }
    return [
        operator(
            name, family="random", options=options | {"shares_kernel": shares_kernel or k > 0}, **record
        )(formula)
        for k, name in enumerate(names.split())
    ]
