"""Backends that take a secret as an option."""

import numpy as np

from conformance import NumpyBackend, Outcome


class Naive(NumpyBackend):
    def compute(self, values, call):
        is_faulty = "Expm1" in call.api and values.dtype == np.float32
        return np.exp(values) - 1 if is_faulty else super().compute(values, call)


class Talkative(NumpyBackend):
    def run(self, call):
        assert self.setup.options["token"] == "hunter22"
        return Outcome(skipped=str(self.setup.options)) if "Inplace" in call.api else super().run(call)
