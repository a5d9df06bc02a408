"""What the NumPy backend runs for a user's own operators."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from cases.abi.call import Call, Scalar, Shape
from cases.abi.dtypes import Array
from cases.abi.promise import Promise
from cases.families.own import Own
from cases.families.truth import Bounded, Mapped
from conformance.authoring.loading import Declared, load
from conformance.authoring.records import results_of
from conformance.backends.numpy.kernel import Kernel, require, widened
from oracles.casts import widen
from reports.schema.records import OperatorsFile


def reference_results(record: Own, call: Call) -> list[Array]:
    results = []
    for truth in record.truth(call) or ():
        if isinstance(truth, Mapped):
            wide = np.longdouble if "float64" in call.dtypes else np.float64
            operands = np.broadcast_arrays(*(widen(each, wide) for each in truth.operands))
            results.append(truth.readings[0].function.screen(*operands))
        else:
            assert isinstance(truth, Bounded)
            results.append(truth.estimate.centre)
    return results


def _compute(declared: Declared, call: Call, *operands: Any) -> list[Array]:
    if declared.numpy is None:
        return reference_results(declared.record, call)
    plain = [
        widened(each) if isinstance(each, np.ndarray) else each.value if isinstance(each, Scalar) else each
        for each in operands
    ]
    return results_of(call.signature, declared.numpy, tuple(plain))


def _shapes(record: Own, call: Call, *operands: Any) -> list[Shape]:
    require(not list(record.flaws(operands)), "the arguments have no result")
    require(not record.expectation(call).broken, "the dtypes were not declared together")
    return list(record.out_shapes(operands))


def numpy_forms(file: OperatorsFile) -> dict[str, tuple[Promise, Kernel]]:
    return {
        api: (
            each.record.promise,
            Kernel(functools.partial(_compute, each), functools.partial(_shapes, each.record)),
        )
        for api, each in load(file).items()
    }
