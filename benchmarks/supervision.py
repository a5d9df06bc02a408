"""What the child process costs: per small call, and per byte against memcpy."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable

import numpy as np
from measure import show

from cases.abi.products import Target
from conformance import Backend, Call, Description, Outcome, Setup
from conformance.backends.registry import parse_backend
from conformance.execution.hosts import host_for
from conformance.lookup import registry_of
from reports.schema.records import Options


class Idle(Backend):
    def describe(self) -> Description:
        return Description("idle")

    def run(self, call: Call) -> Outcome:
        return Outcome()


def median_seconds(action: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def main() -> None:
    operator = registry_of(Options(), Target())["aclnnExpm1"]
    host = host_for(parse_backend("supervision:Idle"), Setup(), 60)
    small = operator.plain_call(operator.signatures[0])
    show("a small call", 1000 * median_seconds(lambda: host.run(small), 5000), "ms", at_most=1)
    for power in (20, 24):
        call = operator.build(("float32", "float32"), (np.ones(2**power, np.float32),))
        # Both storages go to the child and come back.
        moved = np.ones(2 * sum(tensor.storage.nbytes for tensor in call.tensors.values()), np.uint8)
        copy = moved.copy()
        memcpy = median_seconds(lambda copy=copy, moved=moved: np.copyto(copy, moved), 15)
        show(
            f"2^{power} float32: speed as a share of memcpy's",
            memcpy / median_seconds(lambda call=call: host.run(call), 15),
            "",
            at_least=1 / 3,
        )
    host.close()


if __name__ == "__main__":
    main()
