"""What many test files share."""

import functools
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import standin

from cases.abi.dtypes import convert
from cases.abi.products import Target
from cases.operators.registry import Catalogue, Registry
from cases.pages.releases import bundled
from cases.policy.profiles import BUNDLED
from conformance.execution.recorded import Recorded
from conformance.judging.judge import Judge
from conformance.selfcheck.catalogue import backend_name as specimen

__all__ = ["specimen"]

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
COMMAND = str(Path(sys.executable).with_name("aclnn-conform"))
TORCH_PYTHON = os.environ.get("ACLNN_TEST_TORCH_PYTHON")
needs_torch = pytest.mark.skipif(not TORCH_PYTHON, reason="ACLNN_TEST_TORCH_PYTHON names no interpreter")


OWN_EXPM1 = """
import mpmath
from conformance import elementwise_operator

@elementwise_operator("aclnnMyExpm1(const aclTensor *x, aclTensor *out)", dtypes=["float32"])
def expm1(x):
    return mpmath.expm1(x)
"""


def quick(op="expm1", dtype="float32"):
    """The flags of a run that takes about a second."""
    return ["--level", "smoke", "--op", op, "--dtype", dtype]


def odd(name):
    """A plug-in of tests/plugins/odd.py, as --backend takes it."""
    return f"plugins.odd:{name}"


def one_case(folder, name="case.csv", **columns):
    """A TTK file with one Expm1 case of 21 elements."""
    row = {
        "api_name": "aclnnExpm1",
        "tensor_view_shapes": "((3,7),(3,7))",
        "tensor_dtypes": "('float32',)",
    } | columns
    path = folder / name
    path.write_text(
        ",".join(row) + "\n" + ",".join(f'"{cell}"' for cell in row.values()) + "\n", encoding="utf-8"
    )
    return path


def long(*values):
    """Parameters that `make test-system` runs, and `make test` does not."""
    return pytest.param(*values, marks=pytest.mark.system)


def slow(*values):
    """Parameters that only `make test-full` runs."""
    return pytest.param(*values, marks=pytest.mark.full)


CATALOGUE = Catalogue()
MATH_FAMILIES = CATALOGUE.families[:9]
FIRST_TEN = [api for api, record in CATALOGUE.record_of.items() if record.deep]


@functools.cache
def registry(target=None):
    target = target or Target()
    return Registry(CATALOGUE, bundled(target.docs), target)


def operator_for(api, **target):
    """The record, bound to the entry point's promise for Target(**target)."""
    return registry(Target(**target))[api]


def call_of(api, values, dtype, out=None, **attributes):
    """For the operators with one input tensor."""
    values, operator = values if isinstance(values, np.ndarray) else convert(values, dtype), operator_for(api)
    return operator.build(
        (dtype, out or dtype), (values, *map(attributes.get, operator.signature.operands[1:]))
    )


def judged(call, *results, target=None, profile="default", strict=False):
    """The judgement of a library that accepts the call and gives these results, one for each output."""
    if isinstance(results[-1], Target):
        *results, target = results
    judge = Judge(registry(target), BUNDLED[profile], strict)
    outputs = zip(results, call.outputs.values(), strict=True)
    arrays = [each if isinstance(each, np.ndarray) else convert(each, out.dtype) for each, out in outputs]
    return judge.judge(call, judge.expect(call), Recorded.with_result(call, *arrays).run(call))


def faults(run):
    return {(finding.kind, finding.cause) for finding in run.finding_records}


def finding_files(run):
    return sorted((run.path / "findings").glob("*.json"))


def outcomes(run):
    """All that must be the same in two runs of one library with one seed."""
    checks = {
        result.id: (result.verdict, result.status, result.calls, result.elements)
        for result in run.records
        if result.kind != "fuzz"
    }
    return run.verdict, checks, (run.path / "accuracy.csv").read_text()


def _heed_signals():
    """nohup, or a shell's background job, would have the command ignore these."""
    for number in (signal.SIGHUP, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)


def spawn(*arguments, **options):
    """The command in a process of its own, for a test that signals it."""
    return subprocess.Popen(
        [COMMAND, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=options.pop("env", os.environ) | {"PYTHONPATH": f"{ROOT}:{ROOT / 'tests'}"},
        **{"preexec_fn": _heed_signals} | options,
    )


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def lines_in(path):
    return path.read_bytes().count(b"\n") if path.exists() else 0


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def _environment_of(home):
    return {**standin.environment(home), "PATH": os.environ["PATH"]}


def exit_code(program, home):
    return subprocess.run(program, env=_environment_of(home), capture_output=True, timeout=200).returncode


def compiled(cli, finding, home):
    """Built with the libraries that the program's own header names for the home's layout."""
    source = home / "ticket.cpp"
    source.write_text(cli("replay", finding, "--emit", "cpp").out)
    newer, older = re.findall(r"-l\w+ -lnnopbase -l\w+", source.read_text())
    libraries = newer if (home / "lib64/libopapi_math.so").exists() else older
    for folder in re.findall(r"-L(/\S+)[\s/]+-lcust_opapi", source.read_text()):
        libraries = f"-L{folder} -Wl,-rpath,{folder} -lcust_opapi {libraries}"
    command = ["g++", "-std=c++17", "-Wall", "-Werror", source, f"-L{home}/lib64", *libraries.split()]
    subprocess.run([*command, "-o", home / "ticket"], env=_environment_of(home), check=True)
    return [home / "ticket"]
