"""A user's own model: its dump, its trace and its profile."""

import csv
import json
import shutil
import subprocess
import zipfile
from dataclasses import dataclass

import numpy as np
import pytest
from support import ROOT, SHARED, TORCH_PYTHON, needs_torch, registry

from cases.abi.products import Target
from cases.case_files import load_cases
from cases.models.launching import Session, Unmapped
from cases.models.mapping import look_up
from cases.models.symbols import Symbol
from reports.analysis.model import Model

DUMPS = SHARED / "model-dumps"
needs_dumps = pytest.mark.skipif(not DUMPS.exists(), reason="the real dumps are not here")
RANDOM = np.random.default_rng(0)


def save(path, values, rebuild="torch._utils\n_rebuild_tensor_v2"):
    """As torch.save does."""
    numbers = [
        "".join(f"I{each}\n" for each in part)
        for part in (values.shape, np.empty(values.shape, "i1").strides)
    ]
    kind = {"float16": "Half", "float32": "Float", "int64": "Long"}[values.dtype.name]
    storage = f"(Vstorage\nctorch\n{kind}Storage\nV0\nVcpu\nI{values.size}\ntQ"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("x/data.pkl", f"c{rebuild}\n({storage}I0\n({numbers[0]}t({numbers[1]}tI00\n(dtR.")
        archive.writestr("x/data/0", values.tobytes())


@dataclass
class Dump:
    folder: object
    data: dict

    def _described(self, name, value):
        if isinstance(value, tuple):
            return [self._described(name, each) for each in value]
        if not isinstance(value, np.ndarray):
            return {"type": type(value).__name__, "value": value}
        save(self.folder / "dump_tensor_data" / f"{name}.pt", value)
        wide = value.astype(float)
        statistics = {"Max": wide.max(), "Min": wide.min(), "Mean": wide.mean(), "Norm": np.linalg.norm(wide)}
        tensor = {"type": "torch.Tensor", "dtype": f"torch.{value.dtype}", "shape": value.shape}
        return tensor | statistics | {"requires_grad": True, "data_name": f"{name}.pt"}

    def add(self, key, inputs, outputs):
        (self.folder / "dump_tensor_data").mkdir(parents=True, exist_ok=True)
        self.data[key] = {
            side: [self._described(f"{key}.{side}.{k}", each) for k, each in enumerate(values)]
            for side, values in (("input_args" if "forward" in key else "input", inputs), ("output", outputs))
        }
        content = {"task": "tensor", "framework": "pytorch", "dump_data_dir": "/elsewhere", "data": self.data}
        self.path.write_text(json.dumps(content))
        return self

    @property
    def path(self):
        return self.folder / "dump.json"


def softmax(x):
    exponentials = np.exp(x.astype(float) - x.max(-1, keepdims=True))
    return exponentials / exponentials.sum(-1, keepdims=True)


def small_model(folder, layers=1, spoil=lambda layer, y: y):
    """Linear layers of widths 48 and 40, each with a softmax, and the gradient of the last softmax."""
    dump = Dump(folder, {})
    for layer in range(layers):
        x, weight = (RANDOM.normal(size=each).astype("float16") / 3 for each in ((3, 48), (40, 48)))
        h = (x.astype(float) @ weight.T).astype("float16")
        y = softmax(h).astype("float16")
        dump.add(f"Functional.linear.{layer}.forward", [x, weight], [h])
        dump.add(f"Tensor.view.{layer}.forward", [h, -1], [h.ravel()])
        dump.add(f"Functional.softmax.{layer}.forward", [h, -1], [spoil(layer, y.copy())])
    g, y = RANDOM.normal(size=y.shape).astype("float16"), spoil(layer, y).astype(float)
    gradient = y * (g - (g * y).sum(-1, keepdims=True))
    return dump.add(f"Functional.softmax.{layer}.backward", [g], [gradient.astype("float16")])


def two_percent_off(layer, y):
    y[1, 7] *= 1.02 if layer else 1
    return y


def words(ended):
    return {row.operator: row.word for row in Model(ended.run).rows}


ALL_RIGHT = dict.fromkeys(["Functional.linear", "Functional.softmax", "Functional.softmax.backward"], "right")


def test_a_right_dump_passes_after_it_was_copied(cli, tmp_path):
    small_model(tmp_path / "step0/rank0")
    ended = cli("judge", "--dump", shutil.move(tmp_path / "step0", tmp_path / "copy"))
    assert ended.code == 0 and words(ended) == ALL_RIGHT
    assert "3 of the model's 3 calls were judged" in ended.out and Model(ended.run).apart == {"no kernel": 1}


def test_a_dump_of_linear_algebra_is_judged(cli, tmp_path):
    dump, (a, b) = Dump(tmp_path, {}), np.random.default_rng(1).normal(size=(2, 4, 4)).astype("float32")
    (q, r), (u, sigma, vh) = np.linalg.qr(a), np.linalg.svd(a)
    units = [each / np.linalg.norm(each, axis=1, keepdims=True) for each in (a, b)]
    calls = {
        "Torch.inverse": ([a], [np.linalg.inv(a)]),
        "Torch.svd": ([a], [u, sigma, vh.T.copy()]),
        "Torch.qr": ([a], [q, r * np.float32(1.001)]),
        "Torch.cdist": ([a, b], [np.linalg.norm(a[:, None] - b, axis=2)]),
        "Torch.trace": ([a], [np.array(a.trace())]),
        "Functional.cosine_similarity": ([a, b], [(units[0] * units[1]).sum(1)]),
    }
    for name, tensors in calls.items():
        dump.add(f"{name}.0.forward", *tensors)
    ended = cli("judge", "--dump", tmp_path)
    assert words(ended) == dict.fromkeys(calls, "right") | {"Torch.qr": "wrong"}, ended


def test_the_first_wrong_call_is_named_with_its_element(cli, tmp_path):
    ended = cli("judge", "--dump", small_model(tmp_path, 3, two_percent_off).folder)
    wrong = [each for each in Model(ended.run).answers if each.word == "wrong"]
    assert ended.code == 1 and "the first wrong call is Functional.softmax.1" in ended.out
    assert [each.calls.places for each in wrong] == [["Functional.softmax.1"], ["Functional.softmax.2"]]
    assert "[1, 7]" in wrong[0].reason and "within" in wrong[0].reason
    assert "All other elements are right" in wrong[0].reason


def sorting_model(folder, spoiled):
    def floats(*values):
        return np.array(values, np.float32)

    def ints(*values):
        return np.array(values, np.int64)

    x, labels, dump = floats([3, 1, 3, 2]), ints(2, 0, 2), Dump(folder, {})
    calls = {
        "topk": ([x, 2], [floats([3, 3]), ints([2, 0])]),
        "sort": ([x], [floats([1, 2, 3, 3]), ints([1, 3, 2, 0])]),
        "argsort": ([x], [ints([1, 3, 0, 2])]),
        "kthvalue": ([x, 2], [floats(2), ints(3)]),
        "median": ([x, 1], [floats(2), ints(3)]),
        "searchsorted": ([floats(1, 3), x], [ints([1, 0, 1, 1])]),
        "unique": ([x, True, False, True], [floats(1, 2, 3), ints(1, 1, 2)]),
        "bincount": ([labels], [ints(1, 0, 2)]),
        "histc": ([x, 2], [floats(1, 3)]),
        "nonzero": ([labels], [ints([0], [2])]),
    }
    for name, (inputs, outputs) in calls.items():
        dump.add(f"Torch.{name}.0.forward", inputs, [*outputs[:-1], outputs[-1] + spoiled])
    return dump


@pytest.mark.parametrize(("spoiled", "word"), [(0, "right"), (1, "wrong")])
def test_sorts_and_counts_in_a_dump_are_judged(cli, tmp_path, spoiled, word):
    found = words(cli("judge", "--dump", sorting_model(tmp_path, spoiled).path))
    assert len(found) == 10 and {*found.values()} == {word}, found


def test_the_sorts_and_counts_of_a_model_are_sent(cli, tmp_path):
    dump = sorting_model(tmp_path, 0).add(
        "Torch.topk.0.backward", [np.ones((1, 2), "float32")], [np.ones((1, 4), "float32")]
    )
    found = words(cli("certify", "--cases", dump.path))
    assert len(found) == 11 and {*found.values()} == {"right"}, found


def test_a_wrong_gradient_fails(cli, tmp_path):
    dump = small_model(tmp_path)
    save(
        tmp_path / "dump_tensor_data/Functional.softmax.0.backward.output.0.pt", np.zeros((3, 40), "float16")
    )
    assert words(cli("judge", "--dump", dump.path)) == ALL_RIGHT | {"Functional.softmax.backward": "wrong"}


@pytest.mark.parametrize(("shift", "word"), [(0, "right"), (1, "wrong")])
def test_resized_and_sampled_images_are_judged_with_their_gradients(cli, tmp_path, shift, word):
    x, g = (RANDOM.normal(size=(1, 2, size, size)).astype("float32") for size in (2, 4))
    corners, dump = np.float32([[[[-1, -1], [1, -1]], [[-1, 1], [1, 1]]]]), Dump(tmp_path, {})
    identity, larger = np.eye(2, 3, dtype="float32")[None], x.repeat(2, 2).repeat(2, 3)
    dump.add("Functional.interpolate.0.forward", [x, 4], [np.roll(larger, shift)])
    dump.add("Functional.affine_grid.0.forward", [identity, x.shape, True], [corners + shift])
    dump.add("Functional.grid_sample.0.forward", [x, corners, "bicubic", "border", True], [x + shift])
    dump.add("Functional.grid_sample.1.forward", [x, corners, "nearest", "zeros", True], [x + shift])
    dump.add("Functional.grid_sample.1.backward", [x], [x + shift, 0 * corners])
    dump.add("Functional.interpolate.0.backward", [g], [g.reshape(1, 2, 2, 2, 2, 2).sum((3, 5)) + shift])
    found = words(cli("judge", "--dump", tmp_path))
    assert len(found) == 5 and set(found.values()) == {word}


def test_a_saved_tensor_runs_no_code_and_the_other_calls_are_judged(cli, tmp_path):
    dump = small_model(tmp_path)
    save(
        tmp_path / "dump_tensor_data/Functional.linear.0.forward.output.0.pt",
        np.ones(1, "float16"),
        "os\nmkdir",
    )
    ended = cli("judge", "--dump", dump.folder)
    assert ended.code == 3 and words(ended) == ALL_RIGHT | {"Functional.linear": "not tested"}
    assert "would run os.mkdir" in ended.out


def test_a_fault_at_one_of_the_models_widths_is_found_and_compared(cli, tmp_path):
    flags = ["--cases", small_model(tmp_path).path]
    old, new = cli("certify", *flags), cli("certify", *flags, "--backend", "plugins.models:WrongAtWidth40")
    assert (old.code, new.code) == (0, 1) and words(old) == ALL_RIGHT
    assert words(new) == ALL_RIGHT | {"Functional.softmax": "wrong"}
    for arguments in (["compare", old.folder, new.folder], ["signoff", new.folder, "--against", old.folder]):
        ended = cli(*arguments)
        pages = "".join(path.read_text() for path in ended.folder.glob("*.md"))
        assert ended.code == 1 and "The new release is worse for this model" in pages
    assert "No operator of the model has a worse" in cli("compare", old.folder, old.folder).out


def test_the_fuzzer_starts_from_the_models_calls(cli, tmp_path):
    flags = ["--cases", small_model(tmp_path).path, "--time", 1, "--seed", 1, "--op", "aclnnSoftmax"]
    run = cli("fuzz", *flags, "--backend", "plugins.models:WrongAtWidth40").run
    assert {each.calls[-1].load().input.shape[-1] for each in run.finding_records} == {40}


def test_layers_that_repeat_add_no_case(tmp_path):
    operators = registry(Target("A2", "9.1"))
    one, ten = (load_cases(small_model(tmp_path / str(n), n).path, operators) for n in (1, 10))
    assert len(one.cases) == len(ten.cases) == 4 and sum(each.count for each in ten.model) == 31


def test_an_unknown_call_is_listed_and_a_random_one_counted_apart(cli, tmp_path):
    x = np.ones(4, "float32")
    dump = small_model(tmp_path).add("Torch.lgamma_of_mine.0.forward", [x], [x])
    ended = cli("certify", "--cases", dump.add("Functional.dropout.0.forward", [x, 0.1], [x]).path)
    assert ended.code == 3 and words(ended) == ALL_RIGHT | {"Torch.lgamma_of_mine": "not tested"}
    assert Model(ended.run).apart == {"no kernel": 1, "random": 1}
    assert cli("certify", "--cases", dump.path, "--op", "aclnnSoftmax").code == 0


def test_an_operator_that_the_soc_lacks_is_not_supported(cli, tmp_path):
    x = np.ones((2, 8), "float32")
    dump = Dump(tmp_path, {}).add("Functional.rms_norm.0.forward", [x, 8], [x])
    ended = cli("certify", "--cases", dump.add("Functional.mish.0.forward", [x], [x]).path, "--soc", "200I")
    assert ended.code == 3 and words(ended)["Functional.mish"] == "not supported on this SoC"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"task": "tensor", "data": {"Torch.abs.0.forward": {"input_ar', "line 1"),
        ('{"model_type": "llama"}', "neither msprobe's dump.json"),
        ('{"framework": "mindspore", "data": {}}', "a dump of mindspore"),
        ('{"data": {"Module.fc.Linear.forward.0": {}}}', "level L1"),
        ('{"trace_format": 2, "calls": []}', "newer release"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(cli, tmp_path, content, cause):
    (tmp_path / "dump.json").write_text(content)
    assert cli("certify", "--cases", "dump.json").refused(cause)
    assert cli("judge", "--dump", tmp_path).refused(cause)


PROFILE = '''\
Step Id,{name},{kind},Input Shapes,Input Data Types,Output Shapes,Output Data Types
1,aclnnAdd_AddAiCore_Add,Add,"""12,70;12,70""",DT_BF16;DT_BF16,"""12,70""",DT_BF16
1,aclnnAddmm_MatMulCommon_MatMulV2,MatMulV2,"""12,70;40,70;40""",FLOAT16;FLOAT16;FLOAT16,"""12,40""",FLOAT16
1,aclnnSoftmax_SoftmaxAiCore_SoftmaxV2,SoftmaxV2,"""12,40""",FLOAT,"""12,40""",FLOAT
1,hcom_allReduce__1_0_1,hcom_allReduce_,N/A,N/A,N/A,N/A
'''


@pytest.mark.parametrize(("name", "kind"), [("Name", "Type"), ("Op Name", "OP Type")])
def test_a_profile_is_tested_at_its_shapes_and_its_limits_are_stated(cli, tmp_path, name, kind):
    (tmp_path / "kernels.csv").write_text(PROFILE.format(name=name, kind=kind))
    ended = cli("certify", "--cases", "kernels.csv", "--backend", "plugins.models:WrongAtWidth40")
    assert words(ended) == {"aclnnAdd": "right", "aclnnAddmm": "right", "aclnnSoftmax": "wrong"}
    assert "A profile has no attributes" in (ended.folder / "summary.md").read_text()


def test_a_profile_is_read_as_a_spreadsheet_saves_it(tmp_path):
    rows = [["Kernels"], *csv.reader(PROFILE.format(name="NAME", kind="type").splitlines()), [" "]]
    with (tmp_path / "kernels.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows(rows)
    found = load_cases(tmp_path / "kernels.csv", registry(Target("A2", "9.1")))
    assert [each.places for each in found.model] == [[f"line {number}"] for number in (3, 4, 5, 6)]
    assert found.cases[0].tensors["self"].shape == (12, 70)


@pytest.mark.system
@needs_torch
def test_a_training_script_is_traced_and_its_trace_runs_without_torch(cli, tmp_path):
    script = ROOT / "tests/standin/training.py"
    environment = {"TORCH_DEVICE_BACKEND_AUTOLOAD": "0", "PYTHONPATH": str(ROOT)}
    command = [TORCH_PYTHON, "-m", "conformance", "trace", "--out", "trace.json", script, "--out", "7"]
    assert subprocess.run(command, env=environment).returncode == 7
    calls = json.loads((tmp_path / "trace.json").read_text())["calls"]
    assert {each["phase"] for each in calls} == {"forward", "backward", "optimizer"}
    ended = cli("certify", "--cases", "trace.json")
    assert ended.code == 0, ended
    reached = {"aclnnConvolutionBackward", "aclnnFlashAttentionScoreGrad", "aclnnForeachLerpScalar"}
    assert reached <= ended.run.by_api.keys()


@needs_dumps
def test_a_real_dump_with_tensors_is_right(cli):
    ended = cli("judge", "--dump", DUMPS / "small-with-tensors")
    assert ended.code == 0 and Model(ended.run).count("right") == 6


@needs_dumps
@pytest.mark.system
@pytest.mark.parametrize("name", ["smollm2-training", "resnet18-training"])
def test_a_real_model_runs_whole(cli, name):
    ended = cli("certify", "--cases", DUMPS / name / "dump.json")
    assert ended.code == 0 and set(words(ended).values()) == {"right"}, ended


@needs_dumps
def test_every_entry_point_of_three_real_models_is_covered():
    models = json.loads((DUMPS / "entry-points.json").read_text())
    apis = {api for model in models.values() for phase in model.values() for api in phase}
    operators = registry(Target("A2", "9.1"))
    assert len(apis) == 67 and not any(map(operators.reason_not_to_test, apis))


def test_a_pool_along_one_axis_takes_its_flags_by_name():
    with Session(registry(Target("A2", "9.1"))).active() as session:
        result = look_up("Functional.avg_pool1d")[0](Symbol("float32", (2, 3, 10)), 3, ceil_mode=True)
    (launched,) = session.launches
    assert (launched.operator.api, result.shape) == ("aclnnAvgPool2d", (2, 3, 4))
    assert launched.operands[1:5] == ((1, 3), (1, 3), (0, 0), True)


@pytest.mark.parametrize(
    ("operator", "options"),
    [("mse_loss", {"size_average": False}), ("l1_loss", {"reduce": False}), ("kl_div", {"reduce": False})],
)
def test_an_argument_that_a_mapping_does_not_follow_leaves_the_call_untested(operator, options):
    function, x = look_up(f"Functional.{operator}")[0], Symbol("float32", (2, 3))
    with Session(registry(Target("A2", "9.1"))).active() as session:
        function(x, x, **dict.fromkeys(options))
    assert session.launches
    with pytest.raises(Unmapped, match="this form"), Session(registry(Target("A2", "9.1"))).active():
        function(x, x, **options)
