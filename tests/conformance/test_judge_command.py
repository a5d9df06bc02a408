"""aclnn-conform judge, on files dumped elsewhere."""

import ml_dtypes
import numpy as np
import pytest
from support import finding_files, specimen

X = np.float32(np.geomspace(1e-8, 0.9, 24)).reshape(2, 3, 4)


@pytest.fixture
def judge(cli):
    def run(op, x, y, *flags, suffix="npy"):
        for name, values in (("x", x), ("y", y)):
            np.save(f"{name}.npy", values) if suffix == "npy" else values.tofile(f"{name}.bin")
        return cli("judge", "--op", op, "--input", f"x.{suffix}", "--output", f"y.{suffix}", *flags)

    return run


@pytest.mark.parametrize(
    ("op", "right", "flags"),
    [
        ("expm1", np.expm1, []),
        ("log1p", np.log1p, []),
        ("exp2", np.exp2, []),
        ("prod", np.prod, []),
        ("circular_pad2d", lambda x: np.pad(x, [(0, 0), (0, 1), (2, 1)], "wrap"), ["--padding", "2,1,0,1"]),
    ],
)
def test_each_operator_passes_when_right_and_fails_on_one_wrong_element(judge, op, right, flags):
    x = X + 1 if op == "prod" else X
    y = np.array(right(x))
    run = judge(op, x, y, *flags).run
    assert (run.verdict, run.accuracy["count"][0]) == ("passed", y.size)
    y.flat[-1] *= 1.0001
    run = judge(op, x, y, *flags).run
    assert (run.verdict, run.findings["count"].tolist()) == ("failed", [1])
    assert (run.path / "report.html").exists()


def test_the_figures_are_those_of_the_files(judge):
    x = np.float32([3, 3, 3, 3, np.inf])
    row = judge("exp2", x, np.float32([8, 8, 8 - 2**-21, 8 - 3 * 2**-21, 1])).run.accuracy.iloc[0]
    expected = {"count": 5, "max_ulp": 3, "mean_ulp": 1, "bias_ulp": -1, "correctly_rounded": 0.4}
    expected |= {"ulp_le_0.5": 2, "ulp_le_1": 1, "ulp_le_4": 1, "special_mismatches": 1, "verdict": "fail"}
    expected |= {"worst_input_hex": "0x40400000", "worst_got_hex": "0x40fffffd", "worst_expected": "8.0"}
    assert row[list(expected)].to_dict() == expected


def test_a_finding_from_files_replays_on_a_backend(cli, judge):
    [path] = finding_files(judge("expm1", X, np.exp(X) - 1).run)
    assert [cli("replay", path, "--backend", each).code for each in (specimen("naive-expm1"), "numpy")] == [
        1,
        0,
    ]


def test_bfloat16_as_records_as_integers_and_raw(judge):
    x = X.astype(ml_dtypes.bfloat16)
    y = np.expm1(x.astype(np.float32)).astype(x.dtype)
    runs = [
        judge("expm1", x, y),
        judge("expm1", x.view(np.uint16), y.view(np.uint16), "--dtype", "bf16"),
        judge("expm1", x, y, "--dtype", "bfloat16", "--shape", "2,3,4", suffix="bin"),
    ]
    for ended in runs:
        assert ended.run.accuracy.iloc[0][["dtype", "out_dtype", "verdict"]].tolist() == ["bfloat16"] * 2 + [
            "pass"
        ]


def test_fortran_order_and_big_endian_files_are_read_as_they_mean(judge):
    assert judge("log1p", np.asfortranarray(X), np.log1p(X).astype(">f4")).code == 0


def test_a_pickle_is_never_loaded(judge, tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    assert judge("expm1", np.array([Trap()]), X).refused("pickled")
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("op", "y", "flags", "suffix", "cause"),
    [
        ("expm1", X.T, "", "npy", "y.npy has shape [4, 3, 2], but expm1 of shape [2, 3, 4] gives [2, 3, 4]"),
        ("expm1", X, "--dtype float16", "npy", "x.npy holds float32, but --dtype says float16"),
        ("expm1", np.int32(X), "", "npy", "has no defined result"),
        ("expm1", X, "", "bin", "x.bin is raw bytes, so it needs --dtype"),
        ("expm1", X[0], "--dtype float32", "bin", "y.bin is truncated"),
        ("expm1", X, "--dtype float32 --shape 5", "bin", "x.bin is too long"),
        ("expm1", X, "--dtype float32 --shape 99999,99999", "bin", "x.bin is truncated"),
        ("expm1", X, "--dtype float32 --shape 0,99999,99999", "bin", "past the limit"),
        ("circular_pad2d", X, "", "npy", "needs --padding"),
        ("circular_pad2d", X, "--dtype float32 --padding 1,1,0,0", "bin", "needs --shape"),
        ("prod_dim", X[0], "--attr dim=7 --attr keepDim=false", "npy", "dim is out of range"),
        ("adds", X, f"--attr other={2**70} --attr alpha=1", "npy", "int64 cannot hold"),
        ("adds", X, "--attr other=float32:1j --attr alpha=1", "npy", "float32 cannot hold 1j"),
        ("circular_pad2d", X, "--padding 0,0", "npy", "padding does not hold 4 values"),
    ],
)
def test_files_that_do_not_fit_name_the_cause(judge, op, y, flags, suffix, cause):
    assert judge(op, X, y, *flags.split(), suffix=suffix).refused(cause)


@pytest.mark.parametrize(
    ("kept", "cause"), [(-3, "is truncated"), (20, "header is damaged"), (0, "not a NumPy")]
)
def test_a_cut_npy_file_names_the_cause(cli, tmp_path, kept, cause):
    np.save("x.npy", X)
    (tmp_path / "y.npy").write_bytes((tmp_path / "x.npy").read_bytes()[:kept])
    assert cli("judge", "--op", "exp2", "--input", "x.npy", "--output", "y.npy").refused("y.npy", cause)
