"""What programs written against the first release rely on."""

import lzma
from pathlib import Path

import pytest
from support import ROOT, quick

import conformance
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


def test_every_export_still_exists():
    names = (
        "Backend BackendError Call Description NumpyBackend Outcome Setup Tensor UsageError certify load_run"
    )
    assert all(hasattr(conformance, name) for name in [*names.split(), "__version__"])


def test_a_plug_in_that_uses_input_and_output_still_works(cli, monkeypatch):
    monkeypatch.chdir(ROOT / "examples")
    run = cli("certify", "--backend", "math_backend:MathBackend", *quick(dtype="float16")).run
    assert run.verdict == "passed" and run.accuracy.max_ulp.max() <= 0.51
