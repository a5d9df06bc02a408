import itertools
import json
import math
import re
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import faults, finding_files, long, operator_for, slow, specimen

from cases.inputs.randomness import Stream
from conformance.sources import fuzz_search as search
from conformance.sources.fuzz_calls import CallSource, Drawn


@pytest.fixture(autouse=True)
def _a_second_is_a_hundred_calls(monkeypatch):
    """So that what a search finds does not depend on how fast the machine is."""
    monkeypatch.setattr(search, "time", SimpleNamespace(monotonic=itertools.count(1, 0.01).__next__))


def drawn(api, count, **options):
    operator, calls = operator_for(api), []
    source = CallSource(
        operator, [typing[0] for typing in operator.natural_typings], largest_power=13, **options
    )

    @settings(max_examples=count)
    @given(st.data())
    def draw(data):
        calls.append(source.draw(Drawn(data)))

    with search.without_source_constants():
        draw()
    return calls


def last_input(finding):
    return finding.calls[-1].load().input


@pytest.mark.parametrize("api", ["aclnnExp2", "aclnnInplaceLog1p", "aclnnProd", "aclnnCircularPad2d"])
def test_whole_calls_are_drawn_valid_and_not(api):
    calls = drawn(api, 250)
    expectations = [operator_for(api).expectation(call) for call in calls]
    valid = [call for call, expectation in zip(calls, expectations, strict=True) if expectation.valid]
    assert len(calls) / 3 < len(valid) < len(calls)
    assert len({rule.id for expectation in expectations for rule in expectation.broken}) >= 2
    assert len({call.dtypes for call in valid}) >= 4
    assert (
        {call.input.is_dense for call in valid} == {call.output.is_dense for call in valid} == {True, False}
    )


def test_values_are_weighted_to_small_magnitudes_and_reach_every_range():
    # Hypothesis repeats its examples with small changes, so a few hundred of them are no fair sample.
    source, stream = CallSource(operator_for("aclnnExpm1"), ["float32"], largest_power=13), Stream(0)
    inputs = [source.draw(stream).args["self"] for _ in range(300)]
    sizes = [np.abs(each.view()) for each in inputs if each and each.dtype == "float32" and each.size > 20]
    reached = Counter(
        span
        for values in sizes
        for span in ((0, 1e-30), (1e-7, 1e-2), (1e20, math.inf))
        if ((values > span[0]) & (values < span[1])).any()
    )
    assert len(reached) == 3 and reached[1e-7, 1e-2] > len(sizes) / 2


def test_the_numpy_backend_survives_on_two_workers(cli):
    ended = cli("fuzz", "--time", 2, "--seed", 1, "-n", 2)
    assert ended.code == 0, ended
    assert Counter(result.api for result in ended.run.records).most_common()[-1][1] == 2
    assert len({result.api for result in ended.run.records if result.calls >= 5}) == 8
    assert set(ended.run.accuracy.verdict) == {"pass"}


@pytest.mark.system
def test_range_keeps_the_inputs_inside_it(cli):
    def fuzz(span):
        flags = ["--op", "expm1", "--dtype", "float32", "--range", span, "--time", 1, "--seed", 1]
        return cli("fuzz", "--backend", specimen("naive-expm1"), *flags).run

    assert fuzz("4:80").verdict == "passed"
    [finding] = fuzz("1e-6:1e-4").finding_records
    assert last_input(finding).size == 1 and 1e-6 <= abs(last_input(finding).view().item()) <= 1e-4


@pytest.mark.system
@pytest.mark.parametrize(
    ("fault", "least", "kind"),
    [("segfault", 37, "crash"), ("worse", 1000, "layout"), ("ignore_strides", 0, "layout")],
)
def test_a_fault_shrinks_to_the_smallest_tensor_that_shows_it(cli, make_home, tmp_path, fault, least, kind):
    home = make_home(fault=fault, fault_api="aclnnExp2", fault_min_elements=least)
    (tmp_path / "tight.toml").write_text("[ulp]\nfloat32 = 1")
    flags = ["--op", "exp2", "--dtype", "float32", "--time", 3, "--seed", 1, "--profile", "tight.toml"]
    run = cli("fuzz", "--backend", f"aclnn:home={home}", *flags).run
    smallest = min(last_input(finding).size for finding in run.finding_records if finding.kind == kind)
    assert smallest == least if least else smallest <= 2


def test_the_search_goes_on_past_the_first_fault(cli, tmp_path):
    (tmp_path / "twice.py").write_text("""
import numpy as np
from conformance import NumpyBackend, Outcome
class Wrong(NumpyBackend):
    def run(self, call):
        outcome = super().run(call)
        return Outcome(561103) if outcome.status == 161002 else outcome
    def compute(self, values, call):
        return np.exp(values.astype(np.float32)) - 1
""")
    run = cli("fuzz", "--backend", "twice:Wrong", "--op", "expm1", "--time", 3, "--seed", 2).run
    assert {("value", "inaccurate"), ("status", "gives-561103-for-161002")} <= faults(run)


@pytest.mark.system
def test_against_finds_a_regression_inside_the_limit_and_knows_which_side_is_wrong(cli, make_home, tmp_path):
    good, worse = (
        f"aclnn:home={home}" for home in (make_home(), make_home(fault="worse", fault_dtype="float32"))
    )
    flags = ["--op", "log1p", "--dtype", "float32", "--range", "1e-6:1e-3", "--time", 1, "--seed", 1]
    # The fault is 3 steps in any out, and a step past a power of two is 2 ULP.
    (tmp_path / "eight.toml").write_text("[ulp]\nfloat16 = 8\nbfloat16 = 8\nfloat32 = 8")
    flags += ["--profile", "eight.toml"]
    run = cli("fuzz", "--backend", worse, "--against", good, *flags).run
    assert {each.cause for each in run.faults} == {"less-accurate", "mean-error"}
    assert last_input(run.finding_records[0]).size == 1 and 2 < run.finding_records[0].ulp <= 8
    assert [cli("replay", *finding_files(run), "--backend", each).code for each in (worse, good)] == [1, 0]
    assert cli("fuzz", "--backend", good, "--against", worse, *flags).code == 0
    assert cli("fuzz", "--backend", worse, "--against", good, "--margin", 20, *flags).code == 0


@pytest.mark.system
def test_truncation_is_a_regression_of_the_mean_though_no_single_result_is_one(cli):
    flags = ["--backend", "plugins.rounding:TowardZero", "--against", "plugins.rounding:Nearest"]
    flags += ["--op", "log1p", "--dtype", "float32", "--range", "1e-9:inf", "--time", 0.5, "--seed", 1]
    ended = cli("fuzz", *flags)
    assert (ended.code, [each.cause for each in ended.run.faults]) == (1, ["mean-error"])
    assert re.search(
        r"aclnnLog1p float32: the mean error of out went from 0\.2\d+ .* to 0\.5\d+ ULP", ended.out
    )
    assert faults(cli("fuzz", *flags, "--margin", 0.5).run) == {("regression", "less-accurate")}


@pytest.mark.parametrize(
    ("op", "new", "old", "code"),
    [
        long("aclnnSoftmax", "TowardZero", "Nearest", 1),
        slow("aclnnSoftmax", "Nearest", "TowardZero", 0),
        long("aclnnReduceSum", "Forward", "Backward", 0),
        slow("aclnnReduceSum", "Backward", "Forward", 0),
        slow("aclnnReduceSum", "TowardZero", "Nearest", 1),
        slow("log1p", "Nearest", "Nearest", 0),
    ],
)
def test_the_means_of_bounded_results_are_compared_too(cli, op, new, old, code):
    flags = ["--backend", f"plugins.rounding:{new}", "--against", f"plugins.rounding:{old}", "--docs", "9.1"]
    ended = cli("fuzz", *flags, "--op", op, "--dtype", "float32", "--time", 0.1, "--seed", 1)
    assert (ended.code, [each.cause for each in ended.run.faults]) == (code, ["mean-error"] * code), ended


@pytest.mark.system
def test_against_reports_a_status_that_differs(cli, make_home):
    """The stand-in accepts calls that the page forbids, and the NumPy backend refuses them."""
    flags = ["--op", "prod", "--dtype", "float32", "--time", 6, "--seed", 1, "--docs", "8.5"]
    run = cli("fuzz", "--backend", f"aclnn:home={make_home()}", "--against", "numpy", *flags).run
    assert ("regression", "status-161002-to-0") in faults(run)


@pytest.mark.system
def test_the_corpus_keeps_findings_and_tries_them_first(cli, tmp_path):
    def fuzz(backend, span):
        flags = [
            "--op",
            "expm1",
            "--dtype",
            "float32",
            "--time",
            0.5,
            "--seed",
            1,
            "--corpus",
            tmp_path / "corpus",
        ]
        return cli("fuzz", "--backend", backend, "--range", span, *flags)

    assert fuzz(specimen("naive-expm1"), "1e-6:1e-4").code == 1
    [kept] = (tmp_path / "corpus").iterdir()
    again = fuzz(specimen("naive-expm1"), "4:80")
    first = json.loads((again.folder / "results.jsonl").read_text().splitlines()[0])
    assert (again.code, first["kind"], first["verdict"]) == (1, "replay", "fail")
    assert fuzz("numpy", "4:80").code == 0
    assert list((tmp_path / "corpus").iterdir()) == [kept]
