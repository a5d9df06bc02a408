from dataclasses import replace

import pytest

from conformance.selfcheck.catalogue import SPECIMENS

SAMPLE = (
    "expm1-dropped-term",
    "hole-float32",
    "empty-skips-checks",
    "prod-float16-accumulator",
    "pad-near-width-limit",
    "calls-exit",
    "repeats-wrap-copy",
    "round-decimals-at-most-9",
    "nan-to-num-zero-means-default",
    "equal-to-itself",
    "add-mixed-long",
    "cube-long",
    "outer-product-long",
    "second-output-as-the-first",
    "many-long-rows",
    "step-in-a-byte",
)
MARKS = {**dict.fromkeys(SAMPLE, ()), "prod-pairwise": pytest.mark.system}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=MARKS.get(name, pytest.mark.full)) for name in SPECIMENS]
)
def test_the_standard_level_catches_each_fault_and_passes_each_legal_backend(cli, name):
    ended = cli("selfcheck", "--specimens", name)
    [result] = ended.run.records
    assert (ended.code, result.verdict) == (0, "pass"), result.message
    assert SPECIMENS[name].legal or result.details["caught by"].startswith("aclnn")


def test_the_table_sets_the_vendors_test_beside_ours(cli):
    ended = cli("selfcheck", "--specimens", "pad-reflects,null-is-invalid")
    assert [result.details["vendor's test"] for result in ended.run.records] == ["catches", "misses"]
    assert "The suite catches 2 of 2; the vendor's test catches 1." in ended.out


@pytest.mark.system
def test_selfcheck_itself_can_fail(cli, monkeypatch):
    faulty = SPECIMENS["pad-reflects"]
    monkeypatch.setitem(SPECIMENS, "harmless", replace(faulty, name="harmless", compute=None))
    monkeypatch.setitem(SPECIMENS, "mislabelled", replace(faulty, name="mislabelled", legal=True))
    ended = cli("selfcheck", "--specimens", "harmless,mislabelled")
    assert ended.code == 1
    assert [result.message[:18] for result in ended.run.records] == [
        "no check caught it",
        "a legal backend fa",
    ]
