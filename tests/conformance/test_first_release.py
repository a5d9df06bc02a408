"""What programs written against the first release rely on."""

import json
import lzma
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, quick

import conformance
from cases.abi.call import Call, Tensor
from cases.abi.dtypes import DTYPES
from cases.abi.products import DOCS, LINES, Target
from cases.operators.registry import Catalogue, Registry
from cases.pages.releases import bundled
from conformance.run.plan import plan
from conformance.run.survey import survey
from reports.schema.records import Options

SEVEN = ["expm1", "log1p", "exp2", "prod", "circular_pad2d", "prod_dim", "circular_pad3d"]


@pytest.mark.parametrize(("soc", "docs"), [("A2", "seed"), ("950", "9.1"), ("INF", "9.0"), ("A3", "8.5")])
def test_every_check_id_still_exists(soc, docs):
    """The file lists the standard level of commit b1e2788."""
    with lzma.open(Path(__file__).with_name("first_release_ids.txt.xz"), "rt") as file:
        old = {id for *target, id in map(str.split, file) if target == [soc, docs]}
    options = Options(soc=soc, docs=docs, op=SEVEN)
    assert len(old) > 1000
    assert old - {task.check.id for task in plan(options, survey(options, "numpy"))} == set()


def stored_argument(value):
    if not isinstance(value, dict):
        return tuple(value) if isinstance(value, list) else value
    storage = np.zeros(value["storage"], DTYPES[value["dtype"]].numpy)
    shape, strides = tuple(value["shape"]), tuple(value["strides"])
    return Tensor(value["dtype"], shape, strides, value["offset"], storage, value["format"])


def has_a_large_pad_with_0_opposite(call):
    pads = call.args.get("padding") or ()
    axes = zip(call.input.shape[::-1], pads[::2], pads[1::2], strict=False) if pads else ()
    return any(0 in (a, b) and max(a, b) > size for size, a, b in axes)


@pytest.mark.parametrize("docs", DOCS)
def test_the_promises_read_from_the_pages_give_the_verdicts_of_the_written_ones(docs):
    """The file holds the status calls of commit b1e2788, with the initials of its verdicts on `statuses`."""
    statuses = (0, 161001, 161002, 561103)
    registries = {line: Registry(Catalogue(), bundled(docs), Target(line, docs)) for line in LINES}
    with lzma.open(Path(__file__).with_name("first_release_statuses.jsonl.xz"), "rt") as file:
        rows = [json.loads(text) for text in file]
    assert len(rows) > 4000
    for row in rows:
        old = {target: initials for initials, targets in row["verdicts"].items() for target in targets}
        args = {name: stored_argument(value) for name, value in row["args"].items()}
        for line, operators in registries.items():
            expected = old.get(f"{docs}/{line}")
            assert bool(operators.reason_not_to_test(row["api"])) == (expected is None)
            if expected is None:
                continue
            operator = operators[row["api"]]
            call = Call(operator.signature, args, tuple(row["null_outputs"]))
            expectation = operator.expectation(call)
            got = "".join(expectation.verdict(status)[0] for status in statuses)
            # Releases after 9.1 refuse such a pad with 561103, and that repair must not fail.
            repaired = got == expected[:3] + "d" and has_a_large_pad_with_0_opposite(call)
            assert got == expected or repaired, f"{line}: {call}"


def test_every_export_still_exists():
    names = (
        "Backend BackendError Call Description NumpyBackend Outcome Setup Tensor UsageError certify load_run"
    )
    assert all(hasattr(conformance, name) for name in [*names.split(), "__version__"])


def test_a_plug_in_that_uses_input_and_output_still_works(cli, monkeypatch):
    monkeypatch.chdir(ROOT / "examples")
    run = cli("certify", "--backend", "math_backend:MathBackend", *quick(dtype="float16")).run
    assert run.verdict == "passed" and run.accuracy.max_ulp.max() <= 0.51
