"""A library for sign-offs, whose options name its release, its SoC and its faults."""

import numpy as np

from conformance import Description, NumpyBackend, Outcome


class Library(NumpyBackend):
    """The faults are in float32 Expm1, and several can be joined with +."""

    def describe(self):
        return Description("library", soc=self.setup.options.get("soc"), cann=self.setup.options.get("cann"))

    def run(self, call):
        faults = self.setup.options.get("fault", "").split("+")
        is_ours = "Expm1" in call.api and call.dtypes == ("float32", "float32") and not call.stage1_only
        x = call.input.view().copy() if is_ours else None
        outcome = super().run(call)
        if not is_ours or outcome.status:
            return outcome
        if "skips" in faults and x.size > 6:
            return Outcome(skipped="too long for this library")
        if ("crash" in faults and x.size == 259) or ("dies" in faults and x.size > 6):
            return Outcome(run_status=507015, fatal="crash", cause="device-error")
        y = call.output.view()
        with np.errstate(all="ignore"):
            if "naive" in faults:
                y[...] = np.exp(x) - np.float32(1)
            if "garbage" in faults:
                y[...] = np.where((abs(x) > 1e-30) & (abs(x) < 0.01), 777, y)
            if "flushes" in faults:
                y[...] = np.where(abs(y) < 2.0**-126, 0, y)
            if "hole" in faults:
                y[...] = np.where((abs(x) > 1e-9) & (abs(x) < 1e-3), 0, y)
            if "ulp" in faults:
                y[...] = np.where((x > 1e-30) & (x < 10), np.nextafter(y, np.float32("inf")), y)
        if "rows" in faults and x.shape == (4, 37):
            y[-1, -1] = 777
        return outcome


class Twin(Library):
    """Another backend that gives itself the same name."""
