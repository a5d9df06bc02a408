"""A mistake in a user's reference is reported with its line. Only a pole is a place without a value."""

import pytest

from conformance.authoring.signatures import read_signature

FILE = """
import mpmath
from conformance import elementwise_operator

@elementwise_operator("aclnnMine(const aclTensor *x, aclTensor *out)", dtypes=["float32"])
def mine(x):
    return {}
"""


def certified(cli, tmp_path, formula):
    (tmp_path / "mine.py").write_text(FILE.format(formula))
    return cli("certify", "--operators", tmp_path / "mine.py", "--level", "tiny")


@pytest.mark.parametrize("mistake", ['mpmath.mpf("0,01")', 'float("0,5")', "x / 0"])
def test_an_error_on_one_branch_is_no_pole(cli, tmp_path, mistake):
    ended = certified(cli, tmp_path, f"x if x >= 0 else {mistake}")
    assert ended.code in (2, 3) and "mine.py, line 7" in ended.out + ended.err


@pytest.mark.parametrize("formula", ["1 / x", "1 / (x - 1)", "mpmath.digamma(x)"])
def test_a_pole_is_no_mistake(cli, tmp_path, formula):
    assert certified(cli, tmp_path, formula).code == 0


@pytest.mark.parametrize(
    ("parameters", "outputs"),
    [
        ("const aclTensor* gradOut, const aclTensor* self, aclTensor* gradInput", ["gradInput"]),
        ("const aclTensor* xRef, const aclTensor* out, aclTensor* y", ["y"]),
        ("const aclTensor* gradOut, const aclTensor* x, const aclTensor* dxOut", ["dxOut"]),
        ("const aclTensor* x, const aclTensor* yOut, const aclTensor* rstdOut", ["yOut", "rstdOut"]),
    ],
)
def test_a_const_tensor_is_an_input_unless_the_header_has_no_other(parameters, outputs):
    assert read_signature(f"aclnnMine({parameters})").outputs == outputs
