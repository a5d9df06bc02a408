"""The exhaustive sweep's fast path, against mpmath and against the ordinary judge."""

import numpy as np
import pytest

from cases.abi.products import Target
from cases.checks.listing import Check
from cases.inputs.randomness import Stream
from cases.operators import OPERATORS
from cases.policy.profiles import Profile
from conformance import NumpyBackend, Setup
from conformance.execution.hosts import InProcess
from conformance.execution.sender import Sender
from conformance.judging.judge import Judge
from conformance.sources.sweep import BINADE, Sweeper
from conformance.workers.check_run import CheckRun, KnownFaults
from oracles import segments
from oracles.formats import FLOAT32
from oracles.grading import Yardstick, grade
from reports.schema.accuracy import combined

FUNCTIONS = ["expm1", "log1p", "exp2"]
SCORERS = {"numpy": lambda: segments.score_with_numpy, "fastest": segments.fastest_scorer}


def start_of(value):
    return int(np.float32(value).view(np.uint32)) // BINADE * BINADE


def swept(name, first, planted=None):
    """Sweep one binade. `planted` is an input's bits, and the bits to flip in its result."""
    seen = []

    class Planted(NumpyBackend):
        def compute(self, values, call):
            result = super().compute(values, call)
            seen.append((int(values.view(np.uint32).flat[0]), values.size))
            if planted:
                result.view(np.uint32)[values.view(np.uint32) == planted[0]] ^= np.uint32(planted[1])
            return result

    signature = OPERATORS[name].signatures[0]
    sender = Sender(InProcess(lambda: Planted(Setup())), Judge(Target(), Profile()))
    check_run = CheckRun(Check(signature.api, "sweep", "one", measured=True), sender, KnownFaults(), 0)
    assert Sweeper(signature, check_run).binade(first)
    return check_run.result(), seen


@pytest.mark.parametrize("scorer", SCORERS)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_fast_path_agrees_with_mpmath(name, scorer):
    function, stream, compared = OPERATORS[name].function, Stream(name), 0
    for value in (1e-40, -3e-20, 1e-7, -0.3, 0.9, 7, -20, 80, 1e30):
        first = start_of(value) + segments.SEGMENT * 16 * stream.integer(0, 255)
        model = segments.model(function, first, 16)
        x = np.arange(first, first + 16 * segments.SEGMENT, dtype=np.uint32).view(np.float32).reshape(16, -1)
        with np.errstate(all="ignore"):
            got = function.vectorised(x.astype(np.float64)).astype(np.float32)
        # One result of each segment is made its worst, so that the segment's score is that result's error.
        places = stream.below(segments.SEGMENT, 16)
        got.view(np.uint32)[range(16), places] += 3
        scores = np.zeros((16, 4))
        SCORERS[scorer]()(got, model.smooth, model.scale, model.coefficients, scores)
        for row in np.flatnonzero(model.smooth):
            exact = FLOAT32.error(float(got[row, places[row]]), function.exact(x[row, places[row]]))
            assert scores[row, 0] == pytest.approx(abs(exact), abs=segments.FIT_ERROR)
            compared += 1
    assert compared > 80


@pytest.mark.parametrize(("name", "value"), [("expm1", 0.3), ("expm1", 88), ("log1p", -0.9), ("exp2", -130)])
def test_a_binades_figures_are_the_ordinary_judges(name, value):
    first, function = start_of(value), OPERATORS[name].function
    result, calls = swept(name, first)
    assert calls == [(start, calls[0][1]) for start in range(first, first + BINADE, calls[0][1])]
    sizes = []
    for block in np.arange(first, first + BINADE, dtype=np.uint32).view(np.float32).reshape(64, -1):
        with np.errstate(all="ignore"):
            grades = grade(function, block, function.vectorised(block), Yardstick(FLOAT32, FLOAT32, 4))
        flushed = (grades.got == 0) & (np.abs(grades.error) > 0.5)
        sizes.append(np.where(flushed, np.nan, np.abs(grades.error)))
    sizes, band = np.concatenate(sizes), combined("all", result.accuracy)
    assert (result.verdict, band.count) == ("pass", BINADE)
    assert band.scored == np.count_nonzero(~np.isnan(sizes))
    assert band.max_ulp == pytest.approx(np.nanmax(sizes), abs=2 * segments.FIT_ERROR)
    assert band.sum_ulp / band.scored == pytest.approx(np.nanmean(sizes), abs=segments.FIT_ERROR)


@pytest.mark.parametrize("scorer", SCORERS)
@pytest.mark.parametrize(
    ("name", "value", "flip"),
    [
        ("expm1", 1e-20, 8),
        ("expm1", 0.7, 16),
        ("expm1", -1e20, 8),
        ("expm1", 1e20, 1),
        ("log1p", 3e-39, 8),
        ("log1p", -5, 1 << 30),
        ("log1p", 100, 0x7FC00000 ^ 0x40800000),
        ("exp2", -1e9, 8),
        ("exp2", 1e-9, 1 << 31),
        ("exp2", np.nan, 1 << 30),
    ],
)
def test_one_wrong_value_anywhere_is_found(monkeypatch, scorer, name, value, flip):
    monkeypatch.setattr(segments, "fastest_scorer", SCORERS[scorer])
    stream = Stream(name, value, scorer)
    place = start_of(value) + stream.pick([0, BINADE - 1, *stream.below(BINADE, 4).tolist()])
    result, _ = swept(name, start_of(value), (place, flip))
    [failure] = result.failures
    assert (result.verdict, failure.count) == ("fail", 1)
    assert failure.reproducer.calls[-1].load().input.view().view(np.uint32).tolist() == [place]
    assert combined("all", result.accuracy).count == BINADE


@pytest.mark.full
def test_every_float32_input_is_counted_and_a_hole_of_one_is_found(cli, tmp_path):
    (tmp_path / "holed.py").write_text("""
import numpy as np
from conformance import NumpyBackend
class Holed(NumpyBackend):
    def compute(self, values, call):
        return np.where(values == np.float32(1.2345678e-17), np.float32(1.23458e-17), np.expm1(values))
""")
    flags = ["--backend", "holed:Holed", "--op", "expm1", "--dtype", "float32"]
    assert cli("accuracy", *flags).code == 0
    run = cli("accuracy", "--exhaustive", *flags).run
    swept = run.accuracy.query("out_dtype == 'float32'").iloc[0]
    assert swept[["count", "failed", "worst_input"]].tolist() == [2**32, 1, "1.2345678e-17"]
