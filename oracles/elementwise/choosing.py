"""References for the operators whose result is one of their operands: clamping and selection by a mask."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from oracles.formats import Array
from oracles.functions import Function


def _picked(condition: Array, x: Array, y: Array) -> Array:
    return np.where(condition != 0, x, y)


def _filled(x: Array, mask: Array, value: Array) -> Array:
    return _picked(mask, value, x)


WHERE = Function("where", _picked, on_integers=_picked, on_complex=_picked)
MASKED_FILL = Function("masked_fill", _filled, on_integers=_filled)


@dataclass(frozen=True)
class Clamping:
    """Its functions take x and then the bounds that it has, the lower one first."""

    has_lower: bool
    has_upper: bool

    def _clamped(self, *operands: Array, lower_wins: bool = True) -> Array:
        result = operands[0]
        steps: list[tuple[Any, Array]] = [(np.greater, operands[-1])] if self.has_upper else []
        if self.has_lower:
            steps.append((np.less, operands[1]))
        for is_beyond, bound in steps if lower_wins else steps[::-1]:
            result = np.where(is_beyond(result, bound) | np.isnan(bound), bound, result)
        return result

    def _function(self, clamp: Callable[..., Array]) -> Function:
        name = {(True, False): "clamp_min", (False, True): "clamp_max"}.get((self.has_lower, self.has_upper))
        return Function(name or "clamp", clamp, on_integers=clamp)

    @functools.cached_property
    def by_the_page(self) -> Function:
        """max(min(x, upper), lower), in which a NaN in any operand gives NaN."""
        return self._function(self._clamped)

    @functools.cached_property
    def upper_wins(self) -> Function:
        """min(max(x, lower), upper), which differs only where the lower bound is the larger."""
        return self._function(functools.partial(self._clamped, lower_wins=False))

    @functools.cached_property
    def other_zero(self) -> Function:
        """Where two operands are zeros, they compare equal, so the result may have either sign."""

        def clamp(*operands: Array) -> Array:
            result, zeros = self._clamped(*operands), sum((each == 0).astype(np.int8) for each in operands)
            return np.where((result == 0) & (zeros > 1), -result, result)

        return self._function(clamp)

    @functools.cached_property
    def skipping_nan(self) -> list[Function]:
        """Where an operand is NaN, each gives one operand, or the Inf that stands for a missing bound."""
        missing = [end for end, has in ((-math.inf, self.has_lower), (math.inf, self.has_upper)) if not has]

        def clamp(position: int, *operands: Array) -> Array:
            result = self._clamped(*operands)
            others: list[Any] = [*operands, *missing]
            return np.asarray(np.where(np.isnan(result), others[position], result))

        return [self._function(functools.partial(clamp, position)) for position in range(3)]


clamping = functools.cache(Clamping)
