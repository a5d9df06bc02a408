"""The exhaustive sweep's fast paths, against mpmath and against the ordinary judge."""

from dataclasses import replace

import mpmath
import numpy as np
import pytest
from support import CATALOGUE, operator_for, registry

from cases.abi.dtypes import DTYPES, raw
from cases.abi.products import Target
from cases.checks.listing import Check
from cases.inputs.randomness import Stream
from cases.policy.profiles import BUNDLED
from conformance import NumpyBackend, Outcome, Setup
from conformance.backends.registry import parse_backend
from conformance.execution.hosts import InProcess
from conformance.execution.sender import Sender
from conformance.execution.supervisor import Supervisor
from conformance.judging.judge import Judge
from conformance.sources import sweep
from conformance.workers.check_run import CheckRun, KnownFaults
from oracles.casts import widen
from oracles.formats import FLOAT32, FORMATS
from oracles.functions import Function
from oracles.grading.grading import Grade, Yardstick, grade
from oracles.sweep import periodic, segments, segments_scoring
from oracles.sweep.segments import FIT_ERROR, SEGMENT
from oracles.sweep.segments_scoring import COLUMNS, LARGEST, SETTLED, Bounds, Results
from reports.schema.accuracy import combined

CALL = 2**16
COUNT = 2 * CALL


@pytest.fixture(autouse=True)
def short_calls(monkeypatch):
    monkeypatch.setattr(sweep, "CALL_SIZE", CALL)


@pytest.fixture(params=["numpy", "fastest"])
def loops(request, monkeypatch):
    chosen = segments_scoring.NUMPY_LOOPS if request.param == "numpy" else segments_scoring.fastest_loops()
    monkeypatch.setattr(segments_scoring, "fastest_loops", lambda: chosen)
    return chosen


def start_of(value, dtype="float32"):
    """The first number of the run that holds this float32, or the pairs that start with this value."""
    bits = int(raw(np.array(value, DTYPES[dtype].numpy)))
    return (bits if dtype == "float32" else bits << 16) // COUNT * COUNT


def altered(change, line):
    """A host whose backend runs `change(call)` after each call."""

    class Altered(NumpyBackend):
        def run(self, call):
            outcome = super().run(call)
            return change(call) or outcome

    return InProcess(lambda: Altered(Setup(line=line)))


def planting(inputs, number, flip):
    """Flips bits of the result of one input, in whichever call it comes."""
    wanted = [raw(each)[0] for each in inputs.values(np.array([number], np.uint32))]

    def change(call):
        here = [raw(call[name].view()) == bits for name, bits in zip(inputs.names, wanted, strict=True)]
        raw(call.output.view())[np.logical_and.reduce(here)] ^= flip

    return change


def inputs_for(name, dtype="float32", **target):
    return next(
        each for each in sweep.inputs_of(operator_for(f"aclnn{name}", **target)) if dtype in each.typing
    )


def run_on(inputs, host, profile="default", strict=False, investigates=False, operators=None):
    judge = Judge(operators or registry(inputs.operator.target), BUNDLED[profile], strict)
    check = Check(inputs.operator.api, "sweep", "part", inputs.typing, measured=True)
    return CheckRun(check, Sender(host, judge), KnownFaults(investigates=investigates), 0)


def swept(inputs, first, change=lambda call: None, **options):
    check_run = run_on(inputs, altered(change, inputs.operator.target.line), **options)
    sweep.sweep(inputs, [first], check_run, COUNT)
    return check_run.result()


def assert_as_the_ordinary_judge(inputs, first, change=lambda call: None, **options):
    check_run = run_on(inputs, altered(change, inputs.operator.target.line), **options)
    for start in range(first, first + COUNT, CALL):
        check_run.send(inputs.call(range(start, start + CALL)))
    ordinary, fast = check_run.result(), swept(inputs, first, change, **options)
    assert (fast.verdict, fast.deviations, fast.elements) == (ordinary.verdict, ordinary.deviations, COUNT)
    assert [(each.cause, each.count) for each in fast.failures] == [
        (each.cause, each.count) for each in ordinary.failures
    ]
    for ours, theirs in zip(fast.accuracy, ordinary.accuracy, strict=True):
        counts = {"band", "count", "scored", "failed", "special", "flushed", "limit"}
        assert ours.model_dump(include=counts) == theirs.model_dump(include=counts)
        assert ours.max_ulp == pytest.approx(theirs.max_ulp, abs=2 * FIT_ERROR)
        sums = theirs.sum_ulp, theirs.sum_signed
        assert (ours.sum_ulp, ours.sum_signed) == pytest.approx(sums, abs=COUNT * FIT_ERROR)
        assert ours.rounded == pytest.approx(theirs.rounded, abs=COUNT / 1000 + theirs.near_ties)
    return fast


def test_which_entry_points_are_swept():
    def ids(name):
        return [check.id for check, _ in sweep.shards_of(operator_for(f"aclnn{name}"))]

    assert ids("Expm1") == [f"aclnnExpm1/sweep/float32/{shard << 25:08x}" for shard in range(128)]
    assert ids("Add")[::128] == ["aclnnAdd/sweep/float16/00000000", "aclnnAdd/sweep/bfloat16/00000000"]
    assert [len(ids(name)) for name in ("IsFinite", "Cast", "Adds", "Prod", "Gcd")] == [128, 384, 0, 0, 0]
    for api, record in CATALOGUE.record_of.items():
        if record.family.startswith("unary") and not registry().reason_not_to_test(api):
            operator = operator_for(api)
            assert bool(sweep.inputs_of(operator)) == operator.is_valid(operator.typing_for("float32")), api


@pytest.mark.parametrize("name", ["Expm1", "Log1p", "Exp2"])
def test_the_model_agrees_with_mpmath(name, loops):
    function, stream, compared, rows = (
        operator_for(f"aclnn{name}").truths.function,
        Stream(name),
        0,
        segments.SPAN,
    )

    def screen(bits):
        return function.screen(widen(bits.view(np.float32), np.float64))

    for value in (1e-40, -3e-20, 1e-7, -0.3, 0.9, 7, -20, 80, 1e30):
        model = segments.model(screen, start_of(value), rows, False, True)
        bits = start_of(value) + np.arange(rows * SEGMENT, dtype=np.uint32).reshape(rows, -1)
        with np.errstate(all="ignore"):
            got = screen(bits).astype(np.float32)
        # One result of each segment is made its worst, so that the segment's score is that result's error.
        places, scores = stream.below(SEGMENT, rows), np.zeros((rows, COLUMNS))
        got.view(np.uint32)[range(rows), places] += 3
        loops.by_model(Results.over(got), model.kind, model.quartic, model.right_bits, 8.0, scores)
        for row in np.flatnonzero(model.kind == segments.SMOOTH)[::4]:
            true = function.exact(bits.view(np.float32)[row, places[row]])
            exact = FLOAT32.error(float(got[row, places[row]]), true)
            assert scores[row, LARGEST] == pytest.approx(abs(exact), abs=FIT_ERROR)
            compared += 1
    assert compared > 35


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
@pytest.mark.parametrize(
    ("exact", "saturating"), [(False, False), (True, False), (False, True), (True, True)]
)
def test_only_what_the_grader_passes_is_settled(dtype, exact, saturating, loops):
    fmt, kind = FORMATS[dtype], DTYPES[dtype].numpy
    function = Function("identity", np.positive, mpmath.mpf, correctly_rounded=exact)
    yardstick = Yardstick(fmt, fmt, 0.5 if exact else 2, saturating)
    places = np.array([0, fmt.smallest, fmt.smallest_normal, 1, 1.5, 3, fmt.largest, np.inf, np.nan])
    offsets = np.array([0, 0.25, 0.5, 0.75, 1, 1.5, 2.25])
    with np.errstate(all="ignore"):
        truths = places[:, None] + np.nan_to_num(fmt.ulps(places), posinf=0)[:, None] * [*offsets, *-offsets]
        near = (raw(places.astype(kind))[:, None] + np.arange(-3, 4)).astype(f"u{kind.itemsize}").view(kind)
        results = widen(near, np.float32)
        true, got = (each.ravel() for each in np.meshgrid([truths, -truths], [results, -results]))
        grades = grade(function, [true], got, yardstick)
    right = (grades.grade == Grade.OK) & ~((got == 0) & (np.abs(grades.error) > 0.5))
    # Each pair also lies alone among plain results, where another loop takes it.
    lone = np.concatenate(
        [np.flatnonzero(~right & (np.abs(grades.error) < 3))[::3], np.flatnonzero(right)[::9]]
    )
    rows = -(-true.size // SEGMENT)
    true_rows, got_rows = (
        np.vstack([np.resize(each, (rows, SEGMENT)), np.ones((lone.size, SEGMENT), each.dtype)])
        for each in (true, got)
    )
    true_rows[rows:, 7], got_rows[rows:, 7] = true[lone], got[lone]
    settled, scores = np.empty(got_rows.shape, np.bool_), np.zeros((len(got_rows), COLUMNS))
    loops.by_truth(got_rows, true_rows, Bounds.of(function, yardstick), settled, scores)
    together = settled.ravel()[: true.size]
    assert not (together & ~right).any() and together.sum() > 0.4 * right.sum()
    assert (settled[rows:, 7] == together[lone]).all() and (scores[:, SETTLED] == settled.sum(axis=1)).all()


@pytest.mark.parametrize(
    ("name", "dtype", "value", "flip"),
    [
        ("Expm1", "float32", 1e-20, 8),
        ("Expm1", "float32", 88.72, 16),
        ("Expm1", "float32", 1e20, 1),
        ("Log1p", "float32", 0, 8),
        ("Log1p", "float32", -5, 1 << 30),
        ("Exp2", "float32", -1e9, 1 << 31),
        ("Exp2", "float32", np.inf, 1 << 30),
        ("Sin", "float32", 1e6, 16),
        ("Floor", "float32", 5e6, 1),
        ("Square", "float32", 1.1, 1),
        ("IsFinite", "float32", np.inf, 1),
        ("Cast", "bfloat16", 1.3, 1),
        ("Add", "float16", 0, 1 << 14),
        ("Mul", "bfloat16", 3, 1 << 14),
    ],
)
def test_one_wrong_value_is_found_and_the_figures_are_the_ordinary_judges(name, dtype, value, flip, loops):
    inputs = inputs_for(name, dtype, line="950")
    first, stream = (
        start_of(value, inputs.typing[0]),
        Stream(name, value, loops is segments_scoring.NUMPY_LOOPS),
    )
    place = first + stream.pick([0, COUNT - 1, *stream.below(COUNT, 4).tolist()])
    result = assert_as_the_ordinary_judge(inputs, first, planting(inputs, place, flip))
    assert sum(failure.count for failure in result.failures) + sum(result.deviations.values()) == 1


@pytest.mark.parametrize("function", periodic.FUNCTIONS, ids=lambda function: function.name)
def test_the_angle_sums_agree_with_the_screen_and_with_mpmath(function):
    for value in (1, np.pi / 2, -np.pi, 52516.4, -3e9, 1e20, 3.4e38):
        bits = start_of(value) + np.arange(COUNT, dtype=np.uint32)
        x = bits.view(np.float32)
        ours, theirs = periodic.screen(function, x[::SEGMENT]).reshape(-1), function.screen(np.float64(x))
        assert np.array_equal(FLOAT32.ulps(ours), FLOAT32.ulps(theirs))
        errors = np.abs(ours - theirs) / FLOAT32.ulps(theirs)
        worst = errors.argmax()
        assert max(errors[worst], abs(FLOAT32.error(ours[worst], function.exact(x[worst])))) < FIT_ERROR / 4


@pytest.mark.parametrize(("name", "value"), [("Cos", -3e30), ("Tan", 7e4)])
def test_a_wrong_value_is_found_where_the_function_oscillates(name, value):
    inputs, first = inputs_for(name), start_of(value)
    result = assert_as_the_ordinary_judge(inputs, first, planting(inputs, first + CALL + 4321, 32))
    assert sum(failure.count for failure in result.failures) + sum(result.deviations.values()) == 1


def test_a_subclass_that_computes_for_itself_is_not_passed_over():
    class Negating(NumpyBackend):
        def compute(self, values, call):
            return -super().compute(values, call)

    calls = [inputs_for("Exp2").call(np.float32([1, 3]).view(np.uint32)) for _ in range(2)]
    for backend, call in zip((NumpyBackend, Negating), calls, strict=True):
        backend(Setup()).run(call)
    assert [call.output.view().tolist() for call in calls] == [[2, 8], [-2, -8]]


def test_a_finding_has_the_wrong_input_alone():
    inputs, place = inputs_for("Expm1"), start_of(0.7) + CALL + 77
    [failure] = swept(inputs, start_of(0.7), planting(inputs, place, 16), investigates=True).failures
    assert raw(failure.reproducer.calls[-1].load().input.view()).tolist() == [place]


@pytest.mark.parametrize(("offset", "verdict"), [(3, "pass"), (5, "fail")])
def test_evenly_spaced_results_share_one_error(offset, verdict, loops):
    def shift(call):
        raw(call.output.view())[...] = raw(call.input.view()) + offset

    assert assert_as_the_ordinary_judge(inputs_for("Expm1"), start_of(-1e-20), shift).verdict == verdict


def flush(call):
    results = call.output.view()
    results[np.abs(results) < 2.0**-126] = 0


def saturate(call):
    np.nan_to_num(call.output.view(), copy=False)


def spoil(call):
    raw(call.output.view())[::2] ^= 1 << 12


@pytest.mark.parametrize(
    ("name", "value", "change", "target", "options", "verdict"),
    [
        ("Expm1", 1e-39, flush, {}, {}, "fail"),
        ("Expm1", 1e-39, flush, {"line": "950"}, {}, "deviation"),
        ("Expm1", 1e-39, flush, {"line": "950"}, {"strict": True}, "deviation"),
        ("Expm1", 88.72, saturate, {"saturating": True}, {}, "pass"),
        ("Log1p", -5, saturate, {"saturating": True}, {}, "pass"),
        ("Log1p", -5, saturate, {}, {}, "fail"),
        ("Sin", 1e20, spoil, {}, {}, "deviation"),  # the page promises no accuracy there
        ("Sin", 3, spoil, {}, {}, "fail"),
        ("Expm1", 1e-9, spoil, {}, {"profile": "vendor"}, "pass"),
    ],
)
def test_the_ordinary_judge_rules_on_the_rest(name, value, change, target, options, verdict):
    result = assert_as_the_ordinary_judge(inputs_for(name, **target), start_of(value), change, **options)
    assert result.verdict == verdict


@pytest.mark.parametrize(
    ("name", "dtype", "tensor", "index", "cause"),
    [
        ("Expm1", "float32", "self", CALL - 1, "input-changed"),
        ("Expm1", "float32", "self", CALL, "input-changed"),
        ("Expm1", "float32", "out", CALL + 63, "stray-write"),
        ("InplaceExpm1", "float32", "selfRef", CALL, "stray-write"),
        ("Add", "float16", "self", 5, "input-changed"),
        ("Add", "float16", "other", 5, "input-changed"),
        ("InplaceAdd", "float16", "other", 5, "input-changed"),
    ],
)
@pytest.mark.parametrize("turn", [0, 1])
def test_a_write_outside_the_results_is_found(name, dtype, tensor, index, cause, turn, loops):
    inputs, calls = inputs_for(name, dtype), []

    def change(call):
        calls.append(int(raw(call.input.storage)[0]))
        if len(calls) > turn and calls[-1] == calls[turn]:
            raw(call[tensor].storage)[index] ^= 1

    result = swept(inputs, start_of(1, dtype), change)
    assert {failure.cause for failure in result.failures} == {cause}
    assert combined("all", result.accuracy).count == COUNT


@pytest.mark.parametrize("value", [-1e20, 1e20, 0.7])  # at the first two, every result is the same
def test_an_unwritten_result_does_not_pass_for_the_one_before(value, loops):
    first = start_of(value)

    class Lazy(NumpyBackend):
        def execute(self, call):
            if raw(call.input.storage)[0] == first:
                super().execute(call)

    check_run = run_on(inputs_for("Expm1"), InProcess(lambda: Lazy(Setup())))
    sweep.sweep(inputs_for("Expm1"), [first], check_run, COUNT)
    assert [(each.cause, each.count) for each in check_run.result().failures] == [("unwritten", CALL)]


@pytest.mark.parametrize(
    "outcome", [Outcome(561103), Outcome(fatal="crash", cause="lost"), Outcome(overruns=("workspace",))]
)
def test_a_later_call_that_ends_badly_is_found(outcome):
    first = start_of(1)
    result = swept(inputs_for("Exp2"), first, lambda call: raw(call.input.storage)[0] != first and outcome)
    assert result.verdict == "fail"


def test_a_child_process_gets_every_input_through_the_shared_memory():
    host = Supervisor(parse_backend("numpy"), Setup(), 60)
    try:
        for inputs in (inputs_for("Exp2"), inputs_for("Add", "bfloat16")):
            check_run, first = run_on(inputs, host), start_of(3, inputs.typing[0])
            sweep.sweep(inputs, [first], check_run, COUNT)
            assert check_run.result() == swept(inputs, first) and check_run.result().verdict == "pass"
    finally:
        host.close()


def test_a_function_with_only_mpmath_is_swept_with_few_calls_of_it():
    asked = []

    def one(x):
        asked.append(x)
        return float(mpmath.sin(x))

    function = Function("sine", np.vectorize(one, otypes=[np.float64]), mpmath.sin)
    sine = operator_for("aclnnSin")
    operator = replace(sine, truths=replace(sine.truths, function=function))

    class Own(dict):
        target = Target()

    result = swept(sweep.inputs_of(operator)[0], start_of(0.7), operators=Own({operator.api: operator}))
    assert (result.verdict, combined("all", result.accuracy).count) == ("pass", COUNT)
    assert len(asked) < 2 * SEGMENT


@pytest.mark.full
def test_every_float32_input_is_counted_and_a_hole_of_one_is_found(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(sweep, "CALL_SIZE", 2**20)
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
