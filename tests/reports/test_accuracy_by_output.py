"""Each output of a call has accuracy figures of its own."""

import pandas as pd
import pytest

from reports.analysis.comparison import compare
from reports.content.comparison_page import accuracy_rows

OPERATORS = """
import numpy as np
from conformance import array_operator

def kernel(x):
    total = x.astype(np.float64).sum(-1, keepdims=True)
    return -x, (total * (1 + 2.0**-18)).astype(np.float32)

@array_operator(
    "aclnnNegAndSum(const aclTensor *x, aclTensor *negOut, aclTensor *sumOut)",
    dtypes={"x": ["float16"], "negOut": ["float16"], "sumOut": ["float32"]},
    rtol=1e-3,
    numpy=kernel,
)
def neg_and_sum(x):
    return -x, x.sum(-1, keepdims=True)
"""


@pytest.fixture(scope="module")
def ended(cli, tmp_path_factory):
    path = tmp_path_factory.mktemp("outputs") / "operators.py"
    path.write_text(OPERATORS)
    return cli("accuracy", "--backend", "numpy", "--level", "tiny", "--operators", path)


def test_the_error_of_a_later_output_is_not_the_first_one_s(ended):
    table = pd.read_csv(ended.folder / "accuracy.csv", keep_default_na=False)
    assert table.columns[-1] == "output"
    first, second = table[table["band"] == "all"].to_dict("records")
    assert (first["output"], first["out_dtype"], float(first["max_ulp"])) == ("", "float16", 0)
    assert (second["output"], second["dtype"], second["out_dtype"]) == ("sumOut", "float16", "float32")
    assert 32 <= float(second["max_ulp"]) <= 65
    assert "aclnnNegAndSum (sumOut)" in ended.out
    assert "aclnnNegAndSum (sumOut)" in (ended.folder / "report.md").read_text()


def test_a_comparison_sets_each_output_beside_itself(ended):
    def with_one_dtype(worse_by):
        run = ended.run
        run.info.entry_points["aclnnNegAndSum"].elementwise = True  # the others are left to their bound
        for output in (each for result in run.records for each in result.accuracy_by_output):
            output.out_dtype = "float16"
            for band in output.bands:
                band.max_ulp += worse_by
        return run

    assert compare(with_one_dtype(0), with_one_dtype(0)).worse.empty
    change = compare(with_one_dtype(0), with_one_dtype(5))
    assert set(change.worse["output"]) == {"sumOut"}
    assert accuracy_rows(change.worse, change.new).rows[0][0].text.endswith(" (sumOut)")
