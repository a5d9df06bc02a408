"""Operators of each kind of signature, through every backend and every command."""

import numpy as np
import pytest
import standin
from support import compiled, exit_code, faults, finding_files, long, quick, specimen

PILOTS = ["aclnnSin", "aclnnAdd", "aclnnAdds", "aclnnGtTensor", "aclnnMaxDim", "aclnnCat"]
# These add a list of outputs, an int array, a dtype, doubles, and a NULL that is allowed.
OTHERS = ["aclnnSplitWithSize", "aclnnReduceSum", "aclnnIsClose", "aclnnClamp"]


def on(home):
    return ["--backend", f"aclnn:home={home}"]


@pytest.mark.parametrize("api", ["aclnnAdds", *(long(api) for api in PILOTS + OTHERS if api != "aclnnAdds")])
def test_a_sound_library_passes_every_kind_of_check_through_ctypes(cli, make_home, api):
    home = make_home(version="9.1.0")
    ended = cli("certify", *on(home), *quick(api))
    assert ended.code == 0, ended
    passed = {result.kind for result in ended.run.records if result.api == api and result.verdict == "pass"}
    assert passed == {"status", "value", "layout", "memory", "determinism", "cache"}
    for entry in standin.ledger(home):
        assert not entry["violations"] and not any(count for key, count in entry.items() if "live_" in key)


@pytest.mark.system
@pytest.mark.parametrize("api", PILOTS + OTHERS[:2])
def test_the_fuzzer_finds_a_wrong_value_that_replays_through_ctypes_and_as_cpp(cli, make_home, api):
    mutant = f"{api}-wrong-value"
    run = cli(
        "fuzz", "--op", api, "--docs", "9.1", "--time", 1, "--seed", 1, "--backend", specimen(mutant)
    ).run
    assert run.verdict == "failed" and all(finding.confirmed for finding in run.finding_records)
    finding = finding_files(run)[0]
    faulty, sound = make_home(version="9.1.0", specimen=mutant), make_home(version="9.1.0")
    assert [cli("replay", finding, *on(home)).code for home in (faulty, sound)] == [1, 0]
    program = compiled(cli, finding, sound)
    assert [exit_code(program, home) for home in (faulty, sound)] == [1, 0]


@pytest.mark.parametrize(
    ("mutant", "kind"),
    [
        ("aclnnAdd-wrong-broadcast", "layout"),
        long("aclnnAdds-ignored-alpha", "value"),
        long("aclnnCat-stray-write", "memory"),
        long("aclnnMaxDim-unchecked-dim", "status"),
    ],
)
def test_a_fault_gets_its_own_kind(cli, mutant, kind):
    run = cli("certify", "--backend", specimen(mutant), *quick(mutant.partition("-")[0])).run
    assert {kind for kind, _ in faults(run)} == {kind}


X, Y = np.float32([[1, 5, 2], [7, 0, 3]]), np.float32([4, 1, 2])


@pytest.mark.parametrize(
    ("api", "inputs", "attributes", "outputs"),
    [
        ("aclnnSin", [X], [], [np.sin(X)]),
        ("aclnnAdd", [X, Y], ["alpha=2"], [X + 2 * Y]),
        ("aclnnAdds", [X], ["other=float32:0.5", "alpha=3"], [X + 1.5]),
        ("aclnnGtTensor", [X, Y], [], [X > Y]),
        ("aclnnMaxDim", [X], ["dim=1", "keepdim=false"], [X.max(1), X.argmax(1)]),
        ("aclnnCat", [X, -X, X[:1]], ["dim=0"], [np.concatenate([X, -X, X[:1]])]),
    ],
    ids=PILOTS,
)
def test_judge_takes_one_file_for_each_tensor(cli, api, inputs, attributes, outputs):
    def code(results):
        flags = [f"--attr={each}" for each in attributes]
        for side, arrays in (("input", inputs), ("output", results)):
            for number, values in enumerate(arrays):
                np.save(f"{side}{number}.npy", values)
                flags += [f"--{side}", f"{side}{number}.npy"]
        return cli("judge", "--op", api, *flags).code

    assert [code(outputs), code([*outputs[:-1], outputs[-1][::-1]])] == [0, 1]


def test_selectors(cli):
    def selected(name):
        return {
            line.split()[0]
            for line in cli("matrix", "--op", name, "--docs", "9.1").out.splitlines()
            if "9.1 " in line
        }

    assert {"cumsum", "cummax"} <= selected("scan") and "adds" not in selected("scan")
    assert cli("certify", "--op", "aclnnAddz").refused("aclnnAdds", "--operators FILE.py")
    assert cli("certify", "--op", "reductions").refused("nearest are reduction")
