"""What the NumPy backend runs for a user's own operators."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from cases.abi.call import Call, Scalar, Shape
from cases.abi.dtypes import Array
from cases.abi.promise import Promise
from cases.declaring.operator import Operator
from cases.declaring.truths import Bounded, Mapped
from conformance.authoring.loading import Declared, load
from conformance.authoring.records import results_of
from conformance.backends.numpy.kernel import Kernel, require, widened
from oracles.casts import widen
from oracles.functions import OracleError
from reports.schema.records import OperatorsFile


def reference_results(record: Operator, call: Call) -> list[Array]:
    results = []
    for truth in record.truths.truth(call) or ():
        if isinstance(truth, Mapped):
            wide = np.longdouble if "float64" in call.dtypes else np.float64
            operands = np.broadcast_arrays(*(widen(each, wide) for each in truth.operands))
            # The reference gives either zero, as its table fills, and a backend must repeat its bits.
            results.append(truth.readings[0].function.screen(*operands) + 0.0)
        else:
            assert isinstance(truth, Bounded)
            results.append(truth.estimate.centre)
    return results


def results_in_numpy(declared: Declared, call: Call, *operands: Any) -> list[Array]:
    if declared.numpy is None:
        return reference_results(declared.record, call)
    plain = [
        widened(each) if isinstance(each, np.ndarray) else each.value if isinstance(each, Scalar) else each
        for each in operands
    ]
    results = results_of(call.signature, declared.numpy, tuple(plain))
    for (name, tensor), result in zip(call.outputs.items(), results, strict=True):
        if result.shape != tensor.shape and not result.size == tensor.size == 1:
            raise OracleError(
                f"numpy= of {call.api} gives {name} the shape {list(result.shape)}, "
                f"and the reference gives it {list(tensor.shape)}"
            )
    return results


def _shapes(record: Operator, call: Call, *operands: Any) -> list[Shape]:
    require(not list(record.shapes.flaws(operands)), "the arguments have no result")
    require(not record.expectation(call).broken, "the dtypes were not declared together")
    return list(record.shapes.out_shapes(operands))


def numpy_forms(file: OperatorsFile) -> dict[str, tuple[Promise, Kernel]]:
    return {
        api: (
            each.record.promise,
            Kernel(functools.partial(results_in_numpy, each), functools.partial(_shapes, each.record)),
        )
        for api, each in load(file).items()
    }
