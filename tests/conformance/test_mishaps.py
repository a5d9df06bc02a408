"""Users' files and processes: none of these may end in a traceback or change an outcome."""

import json
import os
import shlex
import signal
import subprocess

import numpy as np
import pytest
from support import COMMAND, is_running, lines_in, odd, one_case, spawn, specimen, wait_until

GBK = os.fsdecode("用例".encode("gbk"))


def test_names_in_gbk(cli, tmp_path):
    folder = tmp_path / GBK
    folder.mkdir()
    (folder / f"{GBK}.toml").write_text("[ulp]\nfloat32 = 3")
    case = one_case(folder, f"{GBK}.csv")
    flags = ["--cases", case, "--profile", folder / f"{GBK}.toml", "--backend", specimen("output-unwritten")]
    ended = cli("certify", *flags, "-n", 2, "--out", folder / "run")
    assert ended.code in (0, 1) and ended.run.info.options.cases[0].name == f"{GBK}.csv"
    assert cli("report", folder / "run").code == 0
    np.save(folder / f"{GBK}.npy", np.float32([0.5]))
    assert (
        cli(
            "judge", "--op", "expm1", "--input", folder / f"{GBK}.npy", "--output", folder / f"{GBK}.npy"
        ).code
        == 1
    )


@pytest.mark.parametrize(
    ("what", "named"),
    [
        ("soc", "Description.soc"),
        ("describe", "describe()"),
        ("versions", "Description.versions"),
        ("status", "Outcome.status"),
        ("message", "Outcome.message"),
        ("overruns", "Outcome.overruns"),
    ],
)
def test_a_plug_in_that_returns_the_wrong_type(cli, tmp_path, what, named):
    assert cli("certify", "--cases", one_case(tmp_path), "--backend", odd(f"WrongType:what={what}")).refused(
        named
    )


@pytest.mark.parametrize("redirection", [">&- 2>&-", "2>&1 | true"])
def test_a_closed_stream_changes_no_outcome_and_loses_no_corpus(tmp_path, redirection):
    fuzz = ["fuzz", "--op", "expm1", "--range", "1e-8:1e-6", "--dtype", "float32", "--time", "0.2"]
    command = shlex.join(
        [COMMAND, *fuzz, "--backend", specimen("naive-expm1"), "--corpus", "corpus", "--out", "run"]
    )
    assert subprocess.run(["bash", "-o", "pipefail", "-c", f"{command} {redirection}"]).returncode == 1
    assert json.loads((tmp_path / "run/run.json").read_text())["verdict"] == "failed"
    assert list((tmp_path / "corpus").iterdir())
    passing = shlex.join([COMMAND, "certify", "--cases", str(one_case(tmp_path))])
    assert subprocess.run(["bash", "-o", "pipefail", "-c", f"{passing} {redirection}"]).returncode == 0


def test_full_width_punctuation_is_named(cli, tmp_path):
    comma = "\N{FULLWIDTH COMMA}"
    (tmp_path / "w.toml").write_text(f'[[waiver]]\napi = ["aclnnExpm1"{comma}"aclnnExp2"]', encoding="utf-8")
    for flags in (
        ["--cases", one_case(tmp_path, tensor_view_shapes=f"((3{comma}7),)")],
        ["--waivers", "w.toml"],
        ["--op", f"expm1{comma}exp2"],
    ):
        assert cli("certify", *flags).refused("full-width", "U+FF0C")


@pytest.mark.parametrize(("name", "advice"), [("x.pt", "torch.load"), ("x.npz", "numpy.load")])
def test_other_array_files_get_a_way_to_convert_them(cli, tmp_path, name, advice):
    np.savez("x.npz", np.ones(3))
    (tmp_path / "x.npz").rename(name)
    assert cli("judge", "--op", "expm1", "--input", name, "--output", name).refused(advice)


def test_ttk_columns_are_followed_or_named(cli, tmp_path):
    def run(*flags, **columns):
        return cli("certify", "--cases", one_case(tmp_path, **columns), *flags)

    assert run(input_data_range="((1,2),)").refused("'input_data_range'", "did you mean input_data_ranges")
    [case] = run(input_data_ranges="((5,),)", remark="x", batch_seed="1").run.info.options.cases[0].cases
    assert case.tensors["self"].values.numbers == [5, 5]
    assert "precision_tolerances is not applied" in run(precision_tolerances="((0.1,0.1),)").out
    assert [run(manual_tensor_binaries="('x.bin',)").code, run(output_tensor_indexes="(0,)").code] == [3, 3]
    codes = [
        run("--soc", soc, soc_series=series).code
        for soc in ("Ascend910B3", "TRN")
        for series in ("('Ascend910B',)", "None")
    ]
    assert codes == [0, 0, 3, 0]


def test_a_case_for_an_operator_outside_the_default_run_still_runs(cli, tmp_path):
    columns = {"tensor_view_shapes": "((1,2,2,2),(1,2,2,3))", "attributes": "{'padding': [1,0,0,0,0,0]}"}
    run = cli("certify", "--cases", one_case(tmp_path, api_name="aclnnCircularPad3d", **columns)).run
    assert [(result.verdict, result.judged) for result in run.records] == [("pass", 1)]


def test_what_a_child_prints_takes_no_disk(cli, tmp_path):
    assert cli("certify", "--cases", one_case(tmp_path), "--backend", odd("Loud")).code == 0
    assert (tmp_path / "printed").read_text() == "0"


@pytest.mark.parametrize(("number", "code"), [(signal.SIGHUP, 3), (signal.SIGKILL, -9)])
def test_a_backends_own_processes_end_with_the_run(tmp_path, number, code):
    process = spawn("certify", "--cases", one_case(tmp_path), "--backend", odd("Spawns"))
    wait_until(lambda: lines_in(tmp_path / "helper.pid"))
    process.send_signal(number)
    assert process.wait(60) == code
    wait_until(lambda: not is_running(int((tmp_path / "helper.pid").read_text())), 20)


def test_nohup_still_works(tmp_path):
    flags = ["--cases", one_case(tmp_path), "--backend", odd("Spawns:wait=1")]
    process = spawn("certify", *flags, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    wait_until(lambda: lines_in(tmp_path / "helper.pid"))
    process.send_signal(signal.SIGHUP)
    assert process.wait(60) == 0
