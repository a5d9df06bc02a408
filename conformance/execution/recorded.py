"""Stands in for a backend whose answer to one call is already known."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from cases.abi.call import Call
from cases.abi.dtypes import Array, raw
from conformance.backends.protocol import Description, Observation, Outcome


@dataclass
class Recorded:
    call: Call
    status: int = 0
    outputs: Mapping[str, Array] = field(default_factory=dict)
    """The storages that the call wrote."""

    @staticmethod
    def with_result(call: Call, *results: Array) -> Recorded:
        """With the elements of each output."""
        storages = {key: tensor.storage.copy() for key, tensor in call.outputs.items()}
        for (key, tensor), values in zip(call.outputs.items(), results, strict=True):
            tensor.view(raw(storages[key]))[...] = raw(values).reshape(tensor.shape)
        return Recorded(call, outputs=storages)

    def describe(self) -> Description:
        return Description("recorded")

    def run(self, call: Call) -> Observation:
        if call.args is not self.call.args:
            return Observation(Outcome(skipped="this call was not recorded"))
        written = {call.owners[key]: storage for key, storage in self.outputs.items()}
        storages = {
            key: written.get(call.owners[key], tensor.storage) for key, tensor in call.tensors.items()
        }
        return Observation(Outcome(self.status), storages)

    def close(self) -> None:
        """Nothing runs."""
