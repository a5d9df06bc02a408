"""The storages that all calls of a sweep share with the backend, so that none of them is copied."""

from __future__ import annotations

import functools

import numpy as np

from cases.abi.call import Call
from cases.abi.dtypes import Array, raw
from conformance.backends.protocol import Observation, Outcome
from conformance.execution.hosts import LendingHost
from conformance.sources.sweep_inputs import Inputs, as_array
from oracles.sweep.segments_scoring import Results


@functools.lru_cache(maxsize=1)
def _first_call(inputs: Inputs, count: int) -> Call:
    """A worker takes many shards of one sweep in a row, and copying a call is quicker than building it."""
    return inputs.call(range(count))


class Buffers:
    """They hold until the host is used for another call."""

    def __init__(self, host: LendingHost, inputs: Inputs, count: int) -> None:
        self._host, self._inputs, self._numbers = host, inputs, range(count)
        self.call = host.lend(_first_call(inputs, count))
        self._tensors = [raw(self.call[name].storage)[:count] for name in inputs.names]
        guards = (raw(tensor.storage)[count:] for tensor in self.call.tensors.values())
        self._guards = [(guard, guard.tobytes()) for guard in guards]
        self.results = Results.over(self.call.output.storage[:count])
        self._held: int | None = 0
        """The number of the first input that the tensors hold."""
        self.intact = True
        """The backend wrote nowhere but to the results."""

    def run(self, first: int) -> Outcome:
        """Send the inputs from `first` on. The buffers must be intact."""
        self._numbers, in_place = range(first, first + len(self._numbers)), self.call.signature.in_place
        self.results.reset()  # or the last call's result could pass for one that was never written
        if in_place or first != self._held:
            for tensor, bits in zip(self._tensors, self._bits(), strict=True):
                tensor[:] = bits
        outcome, self._held = self._host.run_lent(self.call), None
        if in_place:
            unchanged = len(self._tensors) == 1 or np.array_equal(self._tensors[1], self._bits()[1])
        elif unchanged := self._inputs.advance(self._tensors, first):
            self._held = self._numbers.stop
        self.intact = unchanged and all(guard.tobytes() == before for guard, before in self._guards)
        return outcome

    def _bits(self) -> list[Array]:
        return list(map(raw, self._inputs.values(as_array(self._numbers))))

    def as_sent(self, outcome: Outcome) -> tuple[Call, Observation]:
        """The last call, and a copy of what it left."""
        storages = {key: tensor.storage.copy() for key, tensor in self.call.tensors.items()}
        output = raw(storages[self.call.signature.output])
        output[: len(self._numbers)] = self.results.bits(slice(None)).reshape(-1)
        if self._held is not None:  # the inputs were found unchanged, and have made way for the next ones
            for name, bits in zip(self._inputs.names, self._bits(), strict=True):
                raw(storages[name])[: bits.size] = bits
        return self._inputs.call(self._numbers), Observation(outcome, storages)
