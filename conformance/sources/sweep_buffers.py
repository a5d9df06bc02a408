"""The storages that all calls of a sweep share with the backend, so that none of them is copied."""

from __future__ import annotations

import numpy as np

from cases.abi.call import Call
from cases.abi.dtypes import Array, raw
from conformance.backends.protocol import Observation, Outcome
from conformance.execution.hosts import LendingHost
from conformance.sources.sweep_inputs import Inputs


class Buffers:
    """They hold until the host is used for another call."""

    def __init__(self, host: LendingHost, inputs: Inputs, first: int, count: int) -> None:
        self._host, self._inputs, self._ramp = host, inputs, np.arange(count, dtype=np.uint32)
        self.call = host.lend(inputs.call(self._ramp + np.uint32(first)))
        self._tensors = [raw(self.call[name].storage)[:count] for name in inputs.names]
        self._guards = [
            (guard := raw(tensor.storage)[count:], guard.tobytes()) for tensor in self.call.tensors.values()
        ]
        self.results: Array = self.call.output.storage[:count]
        self._prefill = raw(self.results)[0]
        self._held: int | None = first
        self._first, self.intact = first, True
        """After a run: the backend wrote nowhere but to the results."""

    def run(self, first: int) -> Outcome:
        """Send the inputs from `first` on. The buffers must be intact."""
        inputs, in_place = self._inputs, self.call.signature.in_place
        if not in_place:  # or the last call's result could pass for one that was never written
            raw(self.results).fill(self._prefill)
        if first != self._held:
            for tensor, values in zip(
                self._tensors, inputs.values(self._ramp + np.uint32(first)), strict=True
            ):
                tensor[:] = raw(values)
        self._first, self._held = first, None
        outcome = self._host.run_lent(self.call)
        if in_place:
            others = zip(self._tensors[1:], inputs.values(self._ramp + np.uint32(first))[1:], strict=True)
            unchanged = all(np.array_equal(tensor, raw(values)) for tensor, values in others)
        elif unchanged := inputs.advance(self._tensors, first):
            self._held = first + self._ramp.size
        self.intact = unchanged and all(guard.tobytes() == before for guard, before in self._guards)
        return outcome

    def as_sent(self, outcome: Outcome) -> tuple[Call, Observation]:
        """The last call, and a copy of what it left."""
        call = self._inputs.call(self._ramp + np.uint32(self._first))
        storages = {key: tensor.storage.copy() for key, tensor in self.call.tensors.items()}
        for name in self._inputs.names if self._held is not None else ():
            # It was found unchanged, and holds the next call's inputs by now.
            raw(storages[name])[: self._ramp.size] = raw(call[name].storage)[: self._ramp.size]
        return call, Observation(outcome, storages)
