"""The bundled backend: the pages, implemented with NumPy's arithmetic."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cases.abi.call import INNER_NULLPTR, Call
from cases.abi.dtypes import DTYPES, Array, raw
from conformance.backends.numpy import validation as checks
from conformance.backends.protocol import Backend, Description, Outcome


@dataclass(frozen=True)
class Implementation:
    validate: checks.Validator
    kernel: Callable[[Array, Call], Array]
    absent_on: tuple[str, ...] = ()


def _elementwise(function: Callable[[Array], Array]) -> Callable[[Array, Call], Array]:
    def kernel(values: Array, call: Call) -> Array:
        wide = any(DTYPES[dtype].component == "float64" for dtype in call.dtypes)
        return function(values.astype(np.float64 if wide else np.float32, copy=False))

    return kernel


def accumulable(values: Array, call: Call) -> Array:
    """Factors cast to the result's dtype, and then widened if that has only 16 bits."""
    factors = values.astype(DTYPES[call.output.dtype].numpy)
    return factors.astype(np.float32) if call.output.dtype in ("float16", "bfloat16") else factors


def _prod(values: Array, call: Call) -> Array:
    factors = accumulable(values, call)
    return np.asarray(np.prod(factors, dtype=factors.dtype))


def _prod_dim(values: Array, call: Call) -> Array:
    factors = np.atleast_1d(accumulable(values, call))
    return np.asarray(np.prod(factors, call["dim"], factors.dtype)).reshape(call.output.shape)


def _circular_pad(values: Array, call: Call) -> Array:
    pads = list(zip(call["padding"][::2], call["padding"][1::2], strict=True))
    return np.pad(raw(values), [(0, 0)] * (values.ndim - len(pads)) + pads[::-1], mode="wrap").view(
        values.dtype
    )


_NO_PAD_KERNEL = ("950", "200I", "INF", "TRN")
IMPLEMENTATIONS = {
    "Expm1": Implementation(
        checks.unary({"float16", "bfloat16", "float32", "int64", "bool"}), _elementwise(np.expm1), ("200I",)
    ),
    "Log1p": Implementation(checks.unary(checks.REALS), _elementwise(np.log1p), ("200I",)),
    "Exp2": Implementation(
        checks.unary(checks.REALS, checks.FLOATS | checks.COMPLEX), _elementwise(np.exp2), ("INF",)
    ),
    "Prod": Implementation(checks.check_prod, _prod, ("200I",)),
    "CircularPad2d": Implementation(checks.circular_pad(2), _circular_pad, _NO_PAD_KERNEL),
    "ProdDim": Implementation(checks.check_prod_dim, _prod_dim, ("200I",)),
    "CircularPad3d": Implementation(checks.circular_pad(3), _circular_pad, _NO_PAD_KERNEL),
}


def operator_name(call: Call) -> str:
    return call.api.removeprefix("aclnn").removeprefix("Inplace")


class NumpyBackend(Backend):
    def describe(self) -> Description:
        name = "numpy" if type(self) is NumpyBackend else type(self).__name__
        return Description(name, versions={"numpy": np.__version__})

    def run(self, call: Call) -> Outcome:
        try:
            self.validate(call)
        except checks.Refusal as refusal:
            return Outcome(refusal.status, message=str(refusal))
        if not call.stage1_only and call.output.size:
            with np.errstate(all="ignore"):
                self.execute(call)
        return Outcome()

    def validate(self, call: Call) -> None:
        implementation = IMPLEMENTATIONS[operator_name(call)]
        checks.check_common(call, self.setup)
        implementation.validate(call, self.setup)
        if self.setup.line in implementation.absent_on:
            raise checks.Refusal(INNER_NULLPTR, "this product line has no kernel for the operator")

    def execute(self, call: Call) -> None:
        call.output.view()[...] = self.compute(np.asarray(call.input.view(), order="C"), call)

    def compute(self, values: Array, call: Call) -> Array:
        """The result for contiguous values, in the dtype that it was computed in."""
        return IMPLEMENTATIONS[operator_name(call)].kernel(values, call)
