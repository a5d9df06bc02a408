"""A plug-in that tests Python's own math module: --backend math_backend:MathBackend"""

import math
import platform

import numpy as np

from conformance import Backend, Call, Description, Outcome

FUNCTIONS = {"Expm1": math.expm1, "Log1p": math.log1p, "Exp2": lambda x: 2.0**x}


def ieee(function, x: float) -> float:
    """The math module raises where IEEE 754 returns Inf or NaN."""
    try:
        return function(x)
    except OverflowError:
        return math.inf
    except ValueError:
        return -math.inf if x == -1 else math.nan


class MathBackend(Backend):
    def describe(self) -> Description:
        # aclnn=False: there are no status codes here, so only valid calls are sent.
        return Description("math", aclnn=False, versions={"python": platform.python_version()})

    def run(self, call: Call) -> Outcome:
        function = FUNCTIONS.get(call.api.removeprefix("aclnn").removeprefix("Inplace"))
        if function is None:
            return Outcome(skipped="the math module has no such operator")
        with np.errstate(all="ignore"):
            inputs = call.input.view().astype(np.float64)
            results = np.array([ieee(function, x) for x in inputs.ravel().tolist()])
            call.output.view()[...] = results.reshape(inputs.shape)
        return Outcome()
