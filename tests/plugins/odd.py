"""Plug-ins that skip, refuse, misbehave or return the wrong types."""

import os
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from conformance import Backend, Description, NumpyBackend, Outcome
from conformance.selfcheck.changes import moved


class Idle(NumpyBackend):
    def run(self, call):
        return Outcome(skipped="no kernels yet")


class ValidatesOnly(NumpyBackend):
    answer = Outcome(skipped="stage 2 is a stub")

    def execute(self, call):
        pass

    def run(self, call):
        outcome = super().run(call)
        return outcome if outcome.status else self.answer


class Refuses(ValidatesOnly):
    answer = Outcome(161002)


class DenseOnly(NumpyBackend):
    def run(self, call):
        dense = all(tensor.is_dense for tensor in call.tensors.values())
        return super().run(call) if dense else Outcome(skipped="views are not wired up")


class WrongType(NumpyBackend):
    def describe(self):
        odd = {
            "soc": Description("odd", soc=910),
            "describe": "odd",
            "versions": Description("odd", versions={"a": 1}),
        }
        return odd.get(self.setup.options["what"], super().describe())

    def run(self, call):
        odd = {
            "status": Outcome(None),
            "message": Outcome(1, message=b"no"),
            "overruns": Outcome(overruns="out"),
        }
        return odd.get(self.setup.options["what"]) or super().run(call)


class Raises(NumpyBackend):
    def execute(self, call):
        if call.input.size == 21:
            self.descend(12)
        super().execute(call)

    def descend(self, depth):
        if depth:
            return self.deeper(depth - 1)
        raise ValueError("the kernel table is empty")

    def deeper(self, depth):
        return self.descend(depth)


class Loud(NumpyBackend):
    def execute(self, call):
        os.write(1, b"x" * 2**25)
        Path("printed").write_text(str(os.fstat(1).st_size))
        super().execute(call)


class Spawns(NumpyBackend):
    def execute(self, call):
        if call.input.size == 21:
            Path("helper.pid").write_text(f"{subprocess.Popen(['sleep', '600']).pid}\n")
            time.sleep(float(self.setup.options.get("wait", 600)))
        super().execute(call)


class Truncates(NumpyBackend):
    """Casts its float64 result toward zero."""

    def compute(self, values, call):
        exact = (
            super().compute(values, call)
            if call.output.dtype == "float64"
            else np.expm1(values.astype(np.float64))
        )
        rounded = exact.astype(call.output.storage.dtype)
        bits = rounded.view(f"u{rounded.itemsize}")
        too_far = np.isfinite(rounded.astype(np.float64)) & (
            np.abs(rounded.astype(np.float64)) > np.abs(exact)
        )
        return np.asarray(bits - too_far.astype(bits.dtype)).view(rounded.dtype)


class WritesThePrefill(NumpyBackend):
    def compute(self, values, call):
        return np.where(values == 2, -1232, super().compute(values, call))


class RemembersRefusals(NumpyBackend):
    refused = False

    def run(self, call):
        outcome = super().run(call)
        if self.refused and not outcome.status and not call.stage1_only:
            call.output.view()[...] = 7
        self.refused = self.refused or call.args.get("out", 1) is None
        return outcome


class WrongWhenLong(NumpyBackend):
    def execute(self, call):
        super().execute(call)
        if call.input.size > 500:
            call.output.view().flat[-1] = 77


class OtherLibrary(Backend):
    def describe(self):
        return Description("other", aclnn=False, dtypes=("float16", "float64"), versions={"other": "1.2.3"})

    def run(self, call):
        with np.errstate(all="ignore"):
            call.output.view()[...] = np.expm1(call.input.view().astype(np.float64))
        return Outcome()


class Release(NumpyBackend):
    """Expm1 on the SoC and in the release that its options name, with the fault that they name."""

    def describe(self):
        return Description("release", soc=self.setup.options["soc"], cann=self.setup.options["cann"])

    def compute(self, values, call):
        hole, size = (0.001, 0.002, 40), np.abs(values)
        faults = {
            "hole": [hole],
            "wide-hole": [(0.001, 0.1, 40)],
            "worse": [(0.001, 0.1, 2)],
            "hole-and-worse": [hole, (9.8, 10.3, 2)],
            "two-holes": [hole, (9.8, 10.3, 40)],
            "one-long-hole": [(0.001, 10.3, 40)],
            "view-and-worse": [(0.001, 0.1, 2)],
        }
        results = np.expm1(values.astype(np.float64)).astype(np.float32)
        for low, high, steps in faults.get(self.setup.options["fault"], ()):
            results = np.where((low < size) & (size < high), moved(results, steps), results)
        if "view" in self.setup.options["fault"] and values.size > 1 and not call.input.is_dense:
            return results + 1
        return results


class AddWithHole(NumpyBackend):
    """It is wrong where the second input's magnitude lies from 1 to the option `high`."""

    def compute(self, values, call):
        results, size = np.asarray(super().compute(values, call)), np.abs(call.args["other"].view())
        if {*call.typing[:3]} != {"float32"}:
            return results
        return np.where((size >= 1) & (size < float(self.setup.options["high"])), moved(results, 40), results)


class RefusesRanks(NumpyBackend):
    """From the rank in the option `lowest` to 8."""

    def run(self, call):
        ranks = {len(tensor.shape) for tensor in call.inputs.values()}
        if ranks & {*range(int(self.setup.options["lowest"]), 9)}:
            outcome = super().run(replace(call, stage1_only=True))
            return outcome if outcome.status else Outcome(561103)
        return super().run(call)


class WrongPast300(NumpyBackend):
    def execute(self, call):
        super().execute(call)
        if call.output.size > 300:
            last = call.output.view()[(-1,) * len(call.output.shape) + (...,)]
            last[...] = 77 if last != 77 else 0


class SkipsOutOfPlace(NumpyBackend):
    def run(self, call):
        return super().run(call) if call.signature.in_place else Outcome(skipped="gone")
