"""The rules of each release's pages, against statuses that the vendor's own source returned."""

import csv
import functools
import json
import lzma
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import pytest
from support import CATALOGUE, ROOT, SHARED, long, operator_for, registry

from cases.abi.call import OUT_PARAMETERS, PARAM_INVALID, SUCCESS, Call
from cases.abi.products import Target
from cases.inputs.layouts import place_output

TABLE = SHARED / "vendor-status/first-stage-status.csv"
pytestmark = pytest.mark.skipif(not TABLE.exists(), reason="the table of vendor statuses is not here")
LINE_OF_FAMILY = {
    "Ascend950": "950",
    "Ascend910_93": "A3",
    "Ascend910B": "A2",
    "Ascend310B": "200I",
    "Ascend310P": "INF",
    "Ascend910": "TRN",
}


@functools.cache
def tensor(dtype, shape, format):
    return replace(place_output(dtype, tuple(json.loads(shape))), format=format)


def call_in(row):
    signature, nulls = CATALOGUE.signature(row["api"]), row["null_arg"].split("+")
    args = {}
    for name, kind in signature.params:
        column = name.removesuffix("Ref")
        if column in nulls:
            args[name] = None
        elif kind == "dtype":
            args[name] = row["dtype_arg"]
        elif kind == "ints":
            args[name] = tuple(json.loads(row["padding"]))
        else:
            args[name] = tensor(*(row[f"{column}_{part}"] for part in ("dtype", "shape", "format")))
    return Call(signature, args, tuple(name for name in OUT_PARAMETERS if name in nulls))


def rows_of(release, has_kernel=True):
    with TABLE.open() as file:
        table = list(csv.DictReader(file))
    rows = {}
    for wanted in ("v9.0.0", release):  # other releases list only the rows that differ
        rows |= {tuple(row.values())[1:-2]: row for row in table if row["release"] == wanted}
    return [row for row in rows.values() if ("?nokernel" not in row["chain"]) == has_kernel]


@pytest.mark.parametrize(
    ("release", "docs"), [("v8.5.0", "8.5"), ("v9.0.0", "9.0"), ("v9.1.0", "9.1"), ("v9.0.0", "seed")]
)
def test_the_vendors_source_never_fails_and_a_change_to_it_never_passes(release, docs):
    verdicts = Counter()
    for row in rows_of(release):
        status, target = int(row["status"]), Target(LINE_OF_FAMILY[row["soc"]], docs)
        expectation = registry(target)[row["api"]].expectation(call_in(row))
        verdict = expectation.verdict(status)
        verdicts[verdict] += 1
        assert verdict != "fail", row
        if verdict == "pass":
            assert expectation.verdict(PARAM_INVALID if status == SUCCESS else SUCCESS) != "pass", row
        if verdict == "deviation":
            assert {expectation.verdict(each) for each in expectation.documented} == {"pass"}, row
    assert verdicts["pass"] > 8000 and verdicts["deviation"] > 1000 and verdicts["unspecified"] < 1200


def test_a_line_on_which_the_page_is_silent_may_lack_the_kernel():
    verdicts = {
        operator_for(row["api"], line=LINE_OF_FAMILY[row["soc"]], docs="8.5")
        .expectation(call_in(row))
        .verdict(561103)
        for row in rows_of("v8.5.0", has_kernel=False)
    }
    assert "unspecified" in verdicts and not verdicts & {"pass", "fail"}


@pytest.mark.parametrize(
    ("table", "step", "definite_for_each_open"),
    [("v9.1.0-families", 23, 3), long("v9.1.0-families", 1, 3), ("ops-nn-unit-tests", 1, 2)],
)
def test_no_status_of_the_vendors_tables_fails(tmp_path, table, step, definite_for_each_open):
    with lzma.open(SHARED / f"vendor-status/{table}.jsonl.xz", "rt") as file:
        (tmp_path / "rows.jsonl").write_text("".join(file.readlines()[::step]))
    command = [sys.executable, ROOT / "benchmarks/vendor_statuses.py", tmp_path / "rows.jsonl"]
    printed = subprocess.run(command, capture_output=True, text=True).stdout
    counts = json.loads(printed.splitlines()[-1])
    assert counts["fail"] == 0, printed[:3000]
    assert counts["pass"] + counts["deviation"] > definite_for_each_open * counts["unspecified"]
