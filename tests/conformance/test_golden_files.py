"""judge --expected"""

import numpy as np
import pytest

GOLDEN = np.linspace(0.5, 3, 24).reshape(4, 6)


@pytest.fixture
def judge(cli):
    def run(got, expected, *flags):
        np.save("got.npy", got)
        np.save("golden.npy", expected)
        return cli("judge", "--output", "got.npy", "--expected", "golden.npy", *flags)

    return run


def test_a_rounded_golden_file_passes_and_no_oracle_is_claimed(judge):
    ended = judge(GOLDEN.astype(np.float16), GOLDEN, "--op", "aclnnFlashAttention")
    assert ended.code == 0 and "no oracle was used" in ended.out
    assert 0.4 < ended.run.accuracy.max_ulp.max() <= 0.5


def test_the_error_is_in_the_ulp_of_the_output(judge):
    expected = GOLDEN.astype(np.float32)
    got = expected.copy()
    got.view(np.int32)[2, 3] += 9
    ended = judge(got, expected)
    assert (ended.code, ended.run.accuracy.max_ulp.max()) == (1, 9) and "at [2, 3]" in ended.out


@pytest.mark.parametrize(
    ("got", "expected", "code"),
    [
        (np.float32([np.nan, np.inf]), np.float64([np.nan, 1e300]), 0),
        (np.float32([np.nan, 1]), np.float32([1, 1]), 1),
        (np.float32([np.inf]), np.float32([-np.inf]), 1),
        (np.int64([2**53 + 1]), np.int64([2**53]), 1),
        (np.complex64([1 + 1j]), np.complex128([1 - 1j]), 1),
    ],
)
def test_special_values_and_integers(judge, got, expected, code):
    assert judge(got, expected).code == code


def test_files_of_different_shapes_are_refused(judge):
    assert judge(GOLDEN, GOLDEN.T).refused("[4, 6]", "[6, 4]")


def test_zeros_fail_against_a_softmax_whose_values_are_subnormal(judge):
    ended = judge(np.zeros(20_000, np.float16), np.full(20_000, 5e-5, np.float16))
    assert ended.code == 1 and ended.run.accuracy.failed.max() == 20_000
