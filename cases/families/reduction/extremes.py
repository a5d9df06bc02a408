"""The formula of the operators that give the largest or the smallest element, or its index."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cases.abi.call import Shape
from cases.abi.dtypes import COMPLEX, DTYPES, Array
from cases.declaring.formula import Alternative
from cases.rules import deviations
from cases.rules.status_deviations.reduction import INT64_IN_FLOAT32
from oracles.formats import FORMATS
from oracles.indexing.places import Places

Arrange = Callable[[Callable[..., Any]], Callable[..., Any]]
"""Turns a formula of self, dim and dtypes into one of a record's own parameters."""


def unchanged(formula: Callable[..., Any]) -> Callable[..., Any]:
    return formula


@dataclass(frozen=True)
class Extremes:
    outputs: str
    """For each output in turn: max, min, argmax or argmin."""
    running: bool = False
    """There is a result for each prefix."""

    @property
    def ends(self) -> list[bool]:
        """True stands for the largest."""
        return list(dict.fromkeys(name.endswith("max") for name in self.outputs.split()))

    def _best(self, better: np.ufunc, values: Array, dim: Any) -> Array:
        if self.running:
            return better.accumulate(values, dim)
        return np.asarray(better.reduce(values, dim, keepdims=True))

    def _each(self, result: Callable[[bool, bool], Any]) -> Any:
        """`result` is told whether the largest is wanted, and whether its index is."""
        results = tuple(result(name.endswith("max"), name.startswith("arg")) for name in self.outputs.split())
        return results if len(results) > 1 else results[0]

    def formula(this, self: Array, dim: int | Shape) -> Any:
        """A NaN wins."""
        best = {end: this._best(np.maximum if end else np.minimum, self, dim) for end in this.ends}
        return this._each(
            lambda end, index: Places(self, best[end], dim, this.running) if index else best[end]  # type: ignore[arg-type]
        )

    def _past_nan(this, starts_at_inf: bool, self: Array, dim: Any, dtypes: dict[str, str]) -> Any:
        """Where every element is skipped, a kernel returns the value that it started from."""
        if not (fmt := FORMATS.get(dtypes["self"])):
            return None

        def result(largest: bool, index: bool) -> Any:
            best = this._best(np.fmax if largest else np.fmin, self, dim)
            if index:
                return Places(self, best, dim, this.running, anywhere=np.isnan(best))
            start = math.inf if starts_at_inf else fmt.largest
            return np.where(np.isnan(best), -start if largest else start, best)

        return this._each(result)

    def _in_float32(this, self: Array, dim: Any) -> Any:
        return (
            this.formula(self.astype(np.float32).astype(np.float64), dim) if self.dtype == np.int64 else None
        )

    def judged(self, arrange: Arrange = unchanged, int64_in_float32: str = "") -> dict[str, Any]:
        """The vendor's source casts int64 to float32 on the lines that `int64_in_float32` names."""
        alternatives = [
            Alternative(arrange(functools.partial(self._past_nan, start)), deviations.NAN_LOST)
            for start in (True, False)
        ]
        if int64_in_float32:
            alternatives.append(Alternative(self._in_float32, INT64_IN_FLOAT32, int64_in_float32))
        return {
            "what": tuple(
                "the largest" if name.endswith("max") else "the smallest" for name in self.outputs.split()
            ),
            "exact": True,
            "alternatives": alternatives,
            "defined_for": DTYPES.keys() - COMPLEX,
        }
