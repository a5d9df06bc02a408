"""Findings replay by themselves, and as stand-alone programs."""

import json
import re
import signal

import pytest
import standin
from support import TORCH_PYTHON, compiled, exit_code, finding_files, needs_torch, quick, slow, specimen


def finding_on(cli, home, op, dtype="float32"):
    return finding_files(cli("certify", "--backend", f"aclnn:home={home}", *quick(op, dtype)).run)[0]


@pytest.mark.system
@pytest.mark.parametrize(
    ("op", "dtype", "settings", "code"),
    [
        ("expm1", "bfloat16", {"fault": "naive"}, 1),
        ("prod", "float32", {"fault": "wrong_status", "error_text": "*/ ??/ \\\n#error injected"}, 1),
        ("circular_pad2d", "float32", {"fault": "ignore_strides"}, 1),
        ("exp2", "float16", {"fault": "worse", "layout": "8.1"}, 1),
        ("log1p", "int8", {"fault": "workspace_overrun"}, 1),
        ("log1p", "float32", {"fault": "stale_cache"}, 1),
        (
            "exp2",
            "int16",
            {"fault": "segfault", "fault_dtype": "int16", "fault_min_elements": 9},
            -signal.SIGSEGV,
        ),
    ],
    ids=lambda value: value["fault"] if isinstance(value, dict) else None,
)
def test_the_cpp_program_fails_only_on_the_faulty_library(cli, make_home, op, dtype, settings, code):
    faulty, sound = make_home(**settings), make_home(layout=settings.get("layout", "8.5"))
    program = compiled(cli, finding_on(cli, faulty, op, dtype), sound)
    assert (exit_code(program, faulty), exit_code(program, sound)) == (code, 0)
    assert standin.ledger(sound)[-1]["violations"] == []


@pytest.mark.system
@needs_torch
def test_the_torch_program_fails_only_on_the_faulty_library(cli, make_home, tmp_path):
    library = standin.find_torch_library(TORCH_PYTHON)
    faulty, sound = make_home(fault="naive", torch_library=library), make_home(torch_library=library)
    (tmp_path / "ticket.py").write_text(
        cli("replay", finding_on(cli, faulty, "expm1"), "--emit", "torch").out
    )
    assert [exit_code([TORCH_PYTHON, "ticket.py"], home) for home in (faulty, sound)] == [1, 0]
    assert standin.ledger(faulty)[-1]["stage2"].keys() & {"aclnnExpm1", "aclnnInplaceExpm1"}


def test_torch_says_what_it_cannot_express(cli):
    run = cli("certify", "--backend", specimen("null-is-invalid"), *quick()).run
    assert cli("replay", *finding_files(run), "--emit", "torch").refused("NULL", "--emit cpp")


@pytest.mark.system
@pytest.mark.parametrize(("name", "op"), [("state-after-refusal", "expm1"), slow("rare-bit-flip", "exp2")])
def test_a_fault_that_needs_earlier_calls_or_repeats_replays(cli, name, op):
    run = cli("certify", "--backend", specimen(name), "--op", op, "--dtype", "float32").run
    for finding, path in zip(run.finding_records, finding_files(run), strict=True):
        assert finding.kind == "determinism" and finding.confirmed
        assert len(finding.calls) > 1 or finding.repeat > 1
        assert [cli("replay", path, "--backend", each).code for each in (specimen(name), "numpy")] == [1, 0]
    assert run.finding_records


@pytest.fixture(scope="module")
def finding(cli):
    [path] = finding_files(cli("accuracy", "--backend", specimen("naive-expm1"), *quick()).run)
    return path.read_text()


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("bits", "not base64!", "bits are damaged"),
        ("storage_size", 3, "do not hold 3 elements"),
        ("storage_size", 2**40, "past the limit"),
        ("offset", 9999, "leaves its storage"),
        ("dtype", "float8", "unknown dtype"),
    ],
)
def test_a_damaged_tensor_is_refused(cli, finding, tmp_path, key, value, cause):
    content = json.loads(finding)
    next(iter(content["calls"][0]["args"].values()))[key] = value
    (tmp_path / "finding.json").write_text(json.dumps(content))
    assert cli("replay", "finding.json").refused("finding.json", cause)


def test_a_file_that_is_no_finding_is_refused(cli, finding, tmp_path):
    for text, cause in (
        (finding[:200], "not valid JSON"),
        ("[]", "no format number"),
        (re.sub(r'"format": \d+', '"format": 99', finding, count=1), "upgrade"),
    ):
        (tmp_path / "finding.json").write_text(text)
        assert cli("replay", "finding.json").refused(cause)
