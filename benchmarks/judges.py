"""Three judges side by side, on selfcheck's sound and faulty kernels, and what our judge costs.

A case is one fault, operator, dtype and row length at which the fault changes some result. A judge catches
it if it fails the faulty kernel on an input on which it passes the correct one.
"""

from __future__ import annotations

import argparse
import itertools
import resource
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from measure import show

from cases.abi.call import Call
from cases.abi.dtypes import Array, convert
from cases.abi.products import Target
from cases.inputs.designed_rows import DesignedRows
from cases.inputs.randomness import Stream
from cases.inputs.rows import seams
from cases.operators.cube import KEEP_DTYPE, USE_FP16, USE_HF32
from cases.operators.registry import Catalogue, Registry
from cases.pages.releases import bundled
from cases.policy.profiles import BUNDLED
from conformance.backends.numpy.kernels import KERNELS
from conformance.execution.hosts import keep_freed_memory
from conformance.execution.recorded import Recorded
from conformance.judging.judge import Judge
from conformance.selfcheck.network.kernels import DTYPES, Method
from conformance.selfcheck.network.variants import SOUND, faults_in
from oracles.formats import FORMATS
from oracles.grading.vendor import passes_mixed, vendor_errors

OPERATORS = ("Softmax", "LayerNorm", "Matmul", "SiluBackward", "Convolution", "Scatter")
LENGTHS = (8, 67, 515, 5120, 16387)
JUDGES = ("close", "vendor", "bound")
# The documented defaults of torch.testing.assert_close.
RTOL, ATOL = {"float16": 1e-3, "bfloat16": 1.6e-2, "float32": 1.3e-6}, 1e-5
# Only Ascend 950 promises a float32 convolution that keeps every bit.
REGISTRY = Registry(Catalogue(), bundled("9.1"), Target("950", "9.1"))
ROWS = DesignedRows()


def call_of(name: str, dtype: str, *operands: Any) -> Call:
    operator = REGISTRY[f"aclnn{name}"]
    call = operator.build(operator.typing_for(dtype), operands)
    assert operator.expectation(call).valid, call
    return call


def operands_around(name: str, rows: Array, beside: Callable[..., Array], stream: Stream) -> tuple[Any, ...]:
    count, length = rows.shape
    match name:
        case "Softmax":
            return rows, -1
        case "LayerNorm":
            return rows, (length,), beside(length), beside(length), 1e-5
        case "Matmul":
            return rows, beside(length, 2), KEEP_DTYPE
        case "SiluBackward":
            return beside(count, length), rows
        case "Convolution":
            attributes = (1,), (0,), (1,), False, (0,), 1, KEEP_DTYPE
            return rows[..., None], beside(2, length, 1), beside(2), *attributes
    width = max(length // 4, 1)
    return beside(count, width), 1, stream.below(width, rows.size).reshape(rows.shape), rows, 1


def calls_of(name: str, dtype: str, length: int) -> Iterator[Call]:
    """The vendor's style of input, and then the suite's designed rows."""
    stream = Stream("judges", f"{name} {dtype} {length}")
    places = stream.shuffled(seams(length, dtype))[: max(2**16 // length, 8)]
    batches = [("vendor", convert(stream.uniform(4 * length, -5, 5).reshape(4, length), dtype))]
    for batch, make in ROWS.batches((dtype,)).items():
        made = list(make((dtype,), places if batch == "seams" else places[:4], length, stream))
        if batch == "specials":  # only the masked rows, which only Softmax is given in a model
            made = made[-1:] if name == "Softmax" else []
        batches += [(batch, rows) for rows in made]
    for batch, rows in batches:

        def beside(*shape: int, batch: str = batch) -> Array:
            return ROWS.beside(batch, dtype, int(np.prod(shape)), stream).reshape(shape)

        yield call_of(name, dtype, *operands_around(name, rows, beside, stream))


def results_of(method: Method, call: Call) -> list[Array]:
    return [convert(each, call.output.dtype) for each in method.compute(call.input.view(), call)]


def bound_fails(call: Call, results: list[Array]) -> bool:
    """With --strict, under which a truncating cast fails too."""
    judge = Judge(REGISTRY, BUNDLED["default"], strict=True)
    return bool(judge.judge(call, judge.expect(call), Recorded.with_result(call, *results).run(call)).faults)


def failing_judges(call: Call, truths: Any, results: list[Array]) -> set[str]:
    failing, dtype = {"bound"} if bound_fails(call, results) else set(), call.output.dtype
    for truth, result in zip(truths, results, strict=True):
        true, got = truth.estimate.centre.reshape(-1), result.astype(np.float64).reshape(-1)
        golden = FORMATS[dtype].rounded(true)
        if not np.isclose(got, golden, RTOL[dtype], ATOL, equal_nan=True).all():
            failing.add("close")
        finite = np.isfinite(got) & np.isfinite(golden)
        errors = vendor_errors(got[finite], true[finite], FORMATS[dtype], truth.terms)
        special = not np.array_equal(got[~finite], golden[~finite], equal_nan=True)
        if not passes_mixed(got.size, errors.missed.sum(), errors.over_cap.sum(), special):
            failing.add("vendor")
    return failing


def compare() -> None:
    alarms: dict[str, Counter[str]] = defaultdict(Counter)
    catches: dict[str, Counter[str]] = defaultdict(Counter)
    missed = []
    for name, dtype, length in itertools.product(OPERATORS, DTYPES, LENGTHS):
        sound = [each for each in SOUND if name in each.operators.split()]
        faults = [each for each in faults_in(dtype) if name in each.operators.split()]
        caught: dict[str, set[str]] = {}
        for call in calls_of(name, dtype, length):
            truth = REGISTRY[call.api].truths.truth
            truths, correct = truth(call), results_of(Method(), call)
            for each in sound:
                if each.method.factors is Method.factors:
                    failing = failing_judges(call, truths, results_of(each.method, call))
                    alarms["in float32"].update(["all", *failing])
                elif dtype == "float32":
                    for other in (call.with_args(cubeMathType=mode) for mode in (USE_FP16, USE_HF32)):
                        failing = failing_judges(other, truth(other), results_of(each.method, other))
                        alarms["as cubeMathType allows"].update(["all", *failing])
            wrong_anyway = failing_judges(call, truths, correct)
            for each in (each for each in faults if caught.get(each.name) != {*JUDGES}):
                results = results_of(each.method, call)
                if any(a.tobytes() != b.tobytes() for a, b in zip(results, correct, strict=True)):
                    failing = failing_judges(call, truths, results) - wrong_anyway
                    caught.setdefault(each.name, set()).update(failing)
        for fault, judges in caught.items():
            catches[fault].update(["all", *judges])
            if "bound" not in judges:
                missed.append(f"{name} {dtype} {length} {fault}")
    show("false alarms of the bound", table("Correct kernels", "runs", alarms)["bound"], "", at_most=0)
    total = table("Faults", "cases", catches)
    show("cases that the bound catches", 100 * total["bound"] / total["all"], "%", at_least=95)
    print("It misses:", *missed, sep="\n  ")


def table(title: str, unit: str, rows: dict[str, Counter[str]]) -> Counter[str]:
    total = sum(rows.values(), Counter[str]())
    print(f"\n{title:26}", *(f"{each:>7}" for each in (unit, *JUDGES)))
    for name, counts in (*rows.items(), ("total", total)):
        print(f"{name:26}", *(f"{counts[each]:7}" for each in ("all", *JUDGES)))
    return total


def normal(*shape: int) -> Array:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def cpu_seconds(action: Callable[..., object], *arguments: Any) -> float:
    started = time.process_time()
    action(*arguments)
    return time.process_time() - started


def cost(name: str, *operands: Any) -> None:
    """Beside the NumPy backend's kernel, given float64 copies of the inputs."""
    call, kernel = call_of(name, "float32", *operands), KERNELS[name].compute
    results = kernel(call, *operands)
    results = results if isinstance(results, list) else [results]
    wide = [each.astype(np.float64) if isinstance(each, np.ndarray) else each for each in operands]
    plain = min(cpu_seconds(kernel, call, *wide) for _ in range(3))
    judging = min(cpu_seconds(bound_fails, call, results) for _ in range(2))
    show(f"judging {name} of {list(call.input.shape)}", judging / plain, "x float64", at_most=20)


def memory() -> None:
    a, b = normal(4096, 4096), normal(4096, 4096).T.copy()
    assert not bound_fails(call_of("Matmul", "float32", a, b, KEEP_DTYPE), [a @ b])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    show("peak memory, judging a 4096 x 4096 x 4096 product", peak, "GiB", at_most=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("catches", "cost", "memory"), help="memory is run only so")
    only = parser.parse_args().only
    keep_freed_memory()  # as a run does
    np.seterr(all="ignore")
    if only == "memory":
        memory()
    if only in (None, "catches"):
        compare()
    if only in (None, "cost"):
        cost("Softmax", normal(512, 32768), -1)
        cost("LayerNorm", normal(1024, 4096), (4096,), normal(4096), normal(4096), 1e-5)
        cost("Matmul", normal(1024, 4096), normal(4096, 1024), KEEP_DTYPE)
        cost("SiluBackward", normal(1024, 4096), normal(4096, 1024).T.copy())


if __name__ == "__main__":
    main()
