"""The bundled backend: the pages, implemented with NumPy's arithmetic."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from cases.abi.call import INNER_NULLPTR, PARAM_INVALID, Call, Shape
from cases.abi.dtypes import Array, convert, raw
from cases.abi.promise import Promise
from cases.messages import msg
from cases.pages.releases import NEWEST, bundled, pages_for
from conformance.backends.numpy.kernel import Kernel, Refusal, as_dtype
from conformance.backends.numpy.kernels import KERNELS
from conformance.backends.numpy.kernels.unary import InFloat32
from conformance.backends.numpy.validation import Validator
from conformance.backends.protocol import Backend, Description, Outcome

T = TypeVar("T")
_TAKE_RANK_0 = ("Stack", "Clamp", "ClampTensor", "ClampMin", "ClampMinTensor", "ClampMax", "ClampMaxTensor")
_PATTERNS = 2**16


def operator_name(call: Call) -> str:
    return call.api.removeprefix("aclnn").removeprefix("Inplace")


def _for_present_outputs(call: Call, items: Sequence[T]) -> list[T]:
    """A kernel gives no items for a list that is NULL."""
    single = call.signature.named("out", "inout")
    absent = [
        k for k, name in enumerate(call.signature.outputs) if name in single and call.args[name] is None
    ]
    return [item for k, item in enumerate(items) if k not in absent]


class NumpyBackend(Backend):
    kernels: Mapping[str, Kernel] = KERNELS
    _table: tuple[tuple[str, ...], Array] = ((), np.empty(0))
    _reported: Mapping[str, Shape] = {}

    def describe(self) -> Description:
        name = "numpy" if type(self) is NumpyBackend else type(self).__name__
        return Description(name, versions={"numpy": np.__version__})

    def run(self, call: Call) -> Outcome:
        if operator_name(call) not in self.kernels and call.api not in self._own:
            return Outcome(skipped=msg("the NumPy backend has no kernel for {api}", api=call.api))
        try:
            self.validate(call)
        except Refusal as refusal:
            return Outcome(refusal.status, message=str(refusal))
        self._reported = {}
        if not call.stage1_only and any(tensor.size for tensor in call.outputs.values()):
            with np.errstate(all="ignore"):
                self.execute(call)
        return Outcome(shapes=self._reported)

    @functools.cached_property
    def _own(self) -> Mapping[str, tuple[Promise, Kernel]]:
        return self.setup.own_operators()

    def promise(self, api: str) -> Promise:
        if api in self._own:
            return self._own[api][0]
        promise = pages_for(self.setup.docs, self.setup.pages).promise(api) or bundled(NEWEST).promise(api)
        assert promise
        return promise

    def kernel_for(self, call: Call) -> Kernel:
        kernel = self._own[call.api][1] if call.api in self._own else self.kernels[operator_name(call)]
        return kernel.on_lines.get(self.setup.line, kernel)

    @functools.cached_property
    def _validators(self) -> dict[str, Validator]:
        return {}

    def validate(self, call: Call) -> None:
        promise, kernel = self.promise(call.api), self.kernel_for(call)
        if call.api not in self._validators:
            optional = [call.signature.operands[position] for position in kernel.optional]
            optional += [name for name in call.signature.kinds if name.endswith("Optional")]
            optional += kernel.optional_outputs
            takes_rank_0 = kernel.pointwise or call.api.endswith(_TAKE_RANK_0)
            self._validators[call.api] = Validator(promise.on(self.setup.line), optional, takes_rank_0)
        self._validators[call.api].check(call)
        try:
            shapes = [tuple(shape) for shape in kernel.shapes(call, *call.operands)]
            if [tensor.shape for tensor in call.outputs.values()] != _for_present_outputs(call, shapes):
                raise Refusal(PARAM_INVALID, f"the output must have shape {shapes}")
        except Refusal as refusal:
            if refusal.status == PARAM_INVALID:
                refusal.status = kernel.misfit
            raise
        support = promise.support(self.setup.line)
        if support == "no" or (support == "silent" and self.setup.line in kernel.absent_on):
            raise Refusal(INNER_NULLPTR, "this product line has no kernel for the operator")

    def execute(self, call: Call) -> None:
        kernel = self.kernel_for(call).compute
        # A sweep would spend as long on copying the result as on judging it. A subclass gets to see it.
        if (
            isinstance(kernel, InFloat32)
            and getattr(self.compute, "__func__", None) is _OWN_COMPUTE
            and all(each.dtype == "float32" and each.is_dense for each in (call.input, call.output))
        ):
            kernel.ufunc(call.input.view(), out=call.output.view())
            return
        x = np.asarray(call.input.view(), order="C")
        result = self._looked_up(x, call) if self._has_a_table(x, call) else self.compute(x, call)
        results = result if isinstance(result, list | tuple) else [result]
        for (key, tensor), values in zip(
            call.outputs.items(), _for_present_outputs(call, results), strict=True
        ):
            values = np.asarray(values)
            if values.dtype != tensor.storage.dtype:
                values = as_dtype(values, tensor.dtype)
            values = values if values.dtype == tensor.storage.dtype else convert(values, tensor.dtype)
            if self.kernel_for(call).packed:
                tensor.view().flat[: values.size] = values.reshape(-1)
                self._reported = {**self._reported, key: values.shape}
            else:
                tensor.view()[...] = values

    def _has_a_table(self, x: Array, call: Call) -> bool:
        """A subclass, or a user's own kernel, must see the whole tensor."""
        is_ours = type(self) is NumpyBackend and call.api not in self._own
        is_long = x.itemsize == 2 and x.size > _PATTERNS and len(call.operands) == 1
        return is_long and is_ours and self.kernel_for(call).pointwise and call.output.dtype != "complex32"

    def _looked_up(self, x: Array, call: Call) -> Array:
        """NumPy converts float16 one element at a time, so each value's result is worked out once."""
        if self._table[0] != (key := (call.api, *call.dtypes)):
            results = self.compute(np.arange(_PATTERNS, dtype=np.uint16).view(x.dtype), call)
            self._table = key, as_dtype(np.asarray(results), call.output.dtype)
        table, patterns = self._table[1], raw(x).reshape(-1)
        # In pieces, since NumPy first widens all indices to 64 bits.
        pieces = np.split(patterns, range(_PATTERNS, x.size, _PATTERNS))
        return np.concatenate([table.take(each, mode="wrap") for each in pieces]).reshape(x.shape)

    def compute(self, values: Array, call: Call) -> Array | Sequence[Array]:
        """The result, or one for each output, with `values` as the first input's contiguous elements."""
        operands: list[Any] = list(call.operands)
        lead = call.signature.operands.index(call.signature.input)
        operands[lead] = (values, *operands[lead][1:]) if isinstance(operands[lead], tuple) else values
        return self.kernel_for(call).compute(call, *operands)


_OWN_COMPUTE = NumpyBackend.compute
