"""A specimen is the NumPy backend with one thing changed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cases.abi.call import Call
from cases.abi.dtypes import Array, raw
from conformance.backends.numpy.backend import NumpyBackend, operator_name
from conformance.backends.numpy.kernel import Refusal
from conformance.backends.protocol import Description, Outcome, Setup
from oracles.formats import FORMATS


@dataclass(frozen=True)
class Specimen:
    name: str
    operators: str
    """Their names, between spaces."""
    summary: str
    dtype: str | None = None
    """The only input dtype that is affected."""
    in_place_only: bool = False
    values: Callable[[Array, Array], Array] | None = None
    """Given the inputs and the honest results, both flat and in the compute dtype, the results to store."""
    compute: Callable[[Array, Call], Array | Sequence[Array]] | None = None
    execute: Callable[[Altered, Call], object] | None = None
    status: Callable[[Call, int], int] | None = None
    """Given the honest status, the one to return."""
    legal: bool = False
    saturating: bool = False
    line: str | None = None
    """The only product line on which it is examined."""
    kills_process: bool = False
    api: str | None = None
    """The only entry point that is affected."""
    shown_by: tuple[str, ...] = ()
    """Parts of the ids of the checks to try first, which only saves time."""

    def affects(self, call: Call) -> bool:
        named = operator_name(call).lower() in self.operators.replace("_", "").split()
        ours = (self.api == call.api if self.api else named) and self.dtype in (None, call.dtypes[0])
        return ours and (call.signature.in_place or not self.in_place_only)


class Altered(NumpyBackend):
    def __init__(self, setup: Setup, specimen: Specimen) -> None:
        super().__init__(replace(setup, options={}))
        self.specimen = specimen
        self.memory: dict[Any, Any] = {}
        """What a specimen keeps between calls."""

    def describe(self) -> Description:
        return Description(f"specimen {self.specimen.name}", saturating=self.specimen.saturating)

    def run(self, call: Call) -> Outcome:
        if self.specimen.status and self.specimen.affects(call):
            try:
                self.validate(call)
                honest = 0
            except Refusal as refusal:
                honest = refusal.status
            if (status := self.specimen.status(call, honest)) != honest:
                return Outcome(status)
        outcome = super().run(call)
        self.memory["last status"] = outcome.status
        return outcome

    def execute(self, call: Call) -> None:
        if self.specimen.execute and self.specimen.affects(call):
            self.specimen.execute(self, call)
        else:
            self.honestly(call)

    def honestly(self, call: Call) -> None:
        super().execute(call)

    def compute(self, values: Array, call: Call) -> Array | Sequence[Array]:
        specimen = self.specimen
        if specimen.compute and specimen.affects(call):
            return specimen.compute(values, call)
        result = super().compute(values, call)
        if specimen.values and specimen.affects(call):
            result = np.asarray(result)
            return specimen.values(values.astype(result.dtype).reshape(-1), result.reshape(-1)).reshape(
                result.shape
            )
        return result


def moved(results: Array, steps: Any) -> Array:
    """Each ordinary result, a number of representable values further from zero."""
    ordinary = np.isfinite(results * 2) & (np.abs(results) > FORMATS[results.dtype.name].smallest_normal)
    bits = results.view(f"i{results.dtype.itemsize}")
    return np.asarray(bits + np.where(ordinary, steps, 0).astype(bits.dtype)).view(results.dtype)


def changed(call: Call, side: str, **descriptor: Any) -> Call:
    """The call as a kernel sees it that gets one tensor's descriptor wrong."""
    name = getattr(call.signature, side)
    return call.with_args(**{name: replace(call[name], **descriptor)})


def flat_output(call: Call) -> np.flatiter[Any]:
    return call.output.view(raw(call.output.storage)).flat
