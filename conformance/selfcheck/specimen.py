"""A specimen is the NumPy backend with one thing changed."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cases.abi.call import Call, Scalar
from cases.abi.dtypes import Array
from cases.messages import msg
from conformance.backends.numpy.backend import NumpyBackend, operator_name
from conformance.backends.numpy.kernel import Refusal
from conformance.backends.protocol import Description, Outcome, Setup

Values = Callable[[Array, Array], Array]
Compute = Callable[[Array, Call], Any]
Execute = Callable[["Altered", Call], object]
Status = Callable[[Call, int], int]
Formula = Callable[..., Any]


@dataclass(frozen=True)
class Specimen:
    """The arguments say what it is, and one of the methods then says how it works."""

    name: str
    operators: str
    """Their names, between spaces, or one entry point."""
    summary: str
    dtype: str | None = None
    """The only input dtype that is affected."""
    shown_by: str = ""
    """Parts of the ids of the checks to try first, which only saves time."""
    legal: bool = False
    in_place_only: bool = False
    saturating: bool = False
    line: str | None = None
    """The only product line on which it is examined."""
    kills_process: bool = False
    values: Values | None = None
    compute: Compute | None = None
    execute: Execute | None = None
    status: Status | None = None

    def stores(self, values: Values) -> Specimen:
        """Given the inputs and the honest results, both flat and in the compute dtype, what to store."""
        return replace(self, values=values)

    def computes(self, compute: Compute) -> Specimen:
        """Given the first input's elements and the call, the results. None leaves them honest."""
        return replace(self, compute=compute)

    def follows(self, formula: Formula) -> Specimen:
        """Given operands of its dtype, the results. A fault also takes scalars and outputs of any other."""

        def compute(values: Array, call: Call) -> Any:
            dtypes = call.typing if self.legal else [each.dtype for each in call.inputs.values()]
            if "" in call.typing or not {*dtypes} <= {self.dtype, "bool"}:
                return None
            return formula(*(each.array if isinstance(each, Scalar) else each for each in call.operands))

        return self.computes(compute)

    def executes(self, execute: Execute) -> Specimen:
        """It takes the place of stage 2."""
        return replace(self, execute=execute)

    def answers(self, status: Status) -> Specimen:
        """Given the call and the honest status, the one to return."""
        return replace(self, status=status)

    def affects(self, call: Call) -> bool:
        named = operator_name(call).lower() in self.operators.replace("_", "").split()
        ours = (named or call.api == self.operators) and self.dtype in (None, call.dtypes[0])
        return ours and (call.signature.in_place or not self.in_place_only)


Legal = functools.partial(Specimen, legal=True)


def named_after(operator: str, name: str, summary: str, *more: Any, **options: Any) -> Specimen:
    """Of one entry point, given without aclnn. The specimen's name starts with it."""
    return Specimen(f"{operator.lower()}-{name}", f"aclnn{operator}", summary, *more, **options)


class Altered(NumpyBackend):
    def __init__(self, setup: Setup, specimen: Specimen) -> None:
        super().__init__(replace(setup, options={}))
        self.specimen = specimen
        self.memory: dict[Any, Any] = {}
        """What a specimen keeps between calls."""

    def describe(self) -> Description:
        return Description(
            msg("specimen {name}", name=self.specimen.name), saturating=self.specimen.saturating
        )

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
        result = specimen.compute(values, call) if specimen.compute and specimen.affects(call) else None
        if result is None:
            result = super().compute(values, call)
        if specimen.values and specimen.affects(call):
            result = np.asarray(result)
            return specimen.values(values.astype(result.dtype).reshape(-1), result.reshape(-1)).reshape(
                result.shape
            )
        return result
