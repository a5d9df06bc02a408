"""What the NumPy backend runs for a user's own operators."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import Array
from cases.abi.promise import Promise
from cases.declaring.operator import Operator
from cases.declaring.truths import Bounded, Mapped
from conformance.authoring.loading import Declared, load
from conformance.authoring.parts import plain_operands
from conformance.backends.numpy.kernel import Kernel, require, widened
from oracles.casts import widen
from oracles.functions import OracleError
from reports.schema.records import OperatorsFile


def reference_results(record: Operator, call: Call) -> list[Array]:
    """One for each output tensor, and a stand-in for a NULL one."""
    results = dict.fromkeys(record.output_keys(call), np.zeros(()))
    for key, truth in zip(call.outputs, record.truths.truth(call) or (), strict=False):
        if isinstance(truth, Mapped):
            wide = np.longdouble if "float64" in call.dtypes else np.float64
            operands = np.broadcast_arrays(*(widen(each, wide) for each in truth.operands))
            # The reference gives either zero, as its table fills, and a backend must repeat its bits.
            results[key] = truth.readings[0].function.screen(*operands) + 0.0
        else:
            assert isinstance(truth, Bounded)
            results[key] = truth.estimate.centre
    return list(results.values())


def results_in_numpy(declared: Declared, call: Call, *operands: Any) -> list[Array]:
    if declared.numpy is None:
        return reference_results(declared.record, call)
    results = declared.numpy(plain_operands(operands, lambda values: widened(values.copy())))
    keys = declared.record.output_keys(call)
    if len(results) != len(keys):
        raise OracleError(f"numpy= of {call.api} gives {len(results)} tensors for {', '.join(keys)}")

    def shaped(key: str, result: Array) -> Array:
        shape = call.outputs[key].shape if key in call.outputs else result.shape
        if result.squeeze().shape != tuple(size for size in shape if size != 1):
            raise OracleError(
                f"numpy= of {call.api} gives {key} the shape {list(result.shape)}, "
                f"and the reference gives it {list(shape)}"
            )
        return result.reshape(shape)

    return list(map(shaped, keys, results))


def _shapes(record: Operator, call: Call, *operands: Any) -> list[Shape]:
    expectation = record.expectation(call)
    require(not expectation.broken and not expectation.unsafe, expectation.reason)
    require(not list(record.shapes.flaws(operands)), "the arguments have no result")
    if any(each.size for each in call.outputs.values()):
        require(all(each.size for each in call.inputs.values()), "an input is empty")
    return list(record.shapes.out_shapes(operands))


def _kernel(declared: Declared) -> Kernel:
    signature, optional = declared.record.signature, declared.record.optional_names
    return Kernel(
        functools.partial(results_in_numpy, declared),
        functools.partial(_shapes, declared.record),
        optional=tuple(k for k, name in enumerate(signature.operands) if name in optional),
        optional_outputs=tuple(name for name in signature.outputs if name in optional),
    )


def numpy_forms(file: OperatorsFile) -> dict[str, tuple[Promise, Kernel]]:
    return {api: (each.record.promise, _kernel(each)) for api, each in load(file).items()}
