"""What the records need whose output depends on their attributes, and not on what it held before."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from cases.abi.call import Operands, Scalar, Shape, Typing
from cases.abi.dtypes import DTYPES, Array, convert
from cases.declaring.domains import Operand
from cases.declaring.named_inputs import NamedInputs
from cases.declaring.parts import Problems
from cases.declaring.sizes import Known
from cases.inputs.levels import Level, by_level
from cases.inputs.randomness import Stream

_COUNTS = (5, 1, 2, 3, 8, 33, 100, 257, 1000, 2051, 4099, 70001)


class Overwritten(Operand):
    """It starts with values that show an element that is left, or that goes into the result."""

    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        stale = {"bool": [0, 1], "integer": [77, 113]}.get(DTYPES[dtype].kind, [77, math.nan, -math.inf])
        return stream.choices(convert(stale, dtype), math.prod(shape)).reshape(shape)


@dataclass(frozen=True, eq=False)
class Generating(NamedInputs):
    """Many draws of the attributes take the place of the designed rows."""

    along: Callable[[Known], Any] = lambda known: ()
    widens: bool = False
    """A scalar whose dtype cannot hold its value is sent as torch_npu sends it, in 64 bits."""

    def _operands(self, known: Known, fill: Callable[[str, str, Shape], Array], stream: Stream) -> Operands:
        dtypes = dict(known["dtypes"])
        for name in (name for name in self.shapes.attributes if self.widens and name in dtypes):
            if Scalar.of(dtypes[name], known[name]).value != known[name]:
                dtypes[name] = "int64" if isinstance(known[name], int) else "float64"
        return super()._operands(known | {"dtypes": dtypes}, fill, stream)

    def _draws(self, typing: Typing, number: int, stream: Stream) -> Iterator[Operands]:
        for turn in range(number):
            yield self.draw(typing, self.shape_of_size(_COUNTS[turn % len(_COUNTS)]), stream, stream)

    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        return {"arguments": functools.partial(self._draws, typing, by_level(level, 11, 96, 600))}

    def hard_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        return self._draws(typing, 6, stream)
