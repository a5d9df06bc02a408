"""Stands in for a backend whose answer to one call is already known."""

from __future__ import annotations

from dataclasses import dataclass

from cases.abi.call import Call
from cases.abi.dtypes import Array, raw
from conformance.backends.protocol import Description, Observation, Outcome


@dataclass
class Recorded:
    call: Call
    status: int = 0
    output: Array | None = None

    @staticmethod
    def with_result(call: Call, values: Array) -> Recorded:
        storage = call.output.storage.copy()
        call.output.view(raw(storage))[...] = raw(values).reshape(call.output.shape)
        return Recorded(call, output=storage)

    def describe(self) -> Description:
        return Description("recorded")

    def run(self, call: Call) -> Observation:
        if call.args is not self.call.args:
            return Observation(Outcome(skipped="this call was not recorded"))
        storages = {name: tensor.storage for name, tensor in call.tensors.items()}
        if self.output is not None:
            storages[call.signature.output] = self.output
        return Observation(Outcome(self.status), storages)

    def close(self) -> None:
        """Nothing runs."""
