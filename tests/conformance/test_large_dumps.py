"""judge reads large files in pieces, and must say what it would say of the whole."""

import numpy as np
import pytest

from cases.errors import UsageError
from cases.policy.profiles import BUNDLED
from conformance.run.plan import plan
from conformance.run.survey import survey
from conformance.sources import dump_pieces, golden
from conformance.sources.array_files import open_array
from conformance.workers.worker import Worker
from reports.schema.records import Dump, Options

X = np.float16(np.geomspace(2**-9, 8, 1200)).reshape(2, 3, 200)
TRUE = np.expm1(np.float64(X))
Y = np.float16(TRUE)
FIGURES = ("band", "count", "scored", "failed", "special", "flushed", "max_ulp", "worst", "histogram")


def spoiled(values, places, factors):
    values = values.copy()
    values.reshape(-1)[places] *= np.asarray(factors, values.dtype)
    return values


@pytest.fixture
def judged(tmp_path, monkeypatch):
    """The result in pieces, once it is seen to be that of the whole."""

    def run(api, inputs, result, expected=None, attributes=None, more=(), **settings):
        def saved(name, values):
            np.save(tmp_path / name, values)
            return str(tmp_path / f"{name}.npy")

        first, *others = [saved(f"x{k}", each) for k, each in enumerate(inputs)] or [""]
        dump = Dump(api=api, input=first, more_inputs=others, output=saved("y", result))
        dump.more_outputs = [saved(f"y{k}", each) for k, each in enumerate(more)]
        dump.attributes, dump.expected = attributes or {}, [saved("golden", each) for each in expected or ()]
        options, results = Options(command="judge", docs="9.1", dump=dump, **settings), []
        environment = survey(options, "numpy")
        for piece in (2**20, 150):
            monkeypatch.setattr(dump_pieces, "PIECE", piece)
            monkeypatch.setattr(golden, "_PIECE", piece)
            results += map(Worker(options, environment).run, plan(options, environment))
        whole, pieces = results
        figures = [[band.model_dump(include=FIGURES) for band in each.accuracy] for each in results]
        assert figures[0] == figures[1]
        # Only an elementwise call's finding is one element; the others hold a piece in place of the whole.
        fields = {"bands", "parts", *(["reproducer"] if attributes is not None else [])}
        apart = {"seconds": True, "accuracy": True, "failures": {"__all__": fields}}
        assert pieces.model_dump(exclude=apart) == whole.model_dump(exclude=apart)
        assert [{*each.bands} for each in pieces.failures] == [{*each.bands} for each in whole.failures]
        for ours, theirs in zip(pieces.failures, whole.failures, strict=True):
            assert ours.parts == [pytest.approx(part) for part in theirs.parts]
        return pieces

    return run


@pytest.mark.parametrize("order", ["C", "F"])
def test_the_worst_element_and_the_totals_are_those_of_the_whole(judged, order):
    wrong = np.asarray(spoiled(Y, [3, 777, 1100], [1.05, 1.5, 1.1]), order=order)
    [failure] = judged("aclnnExpm1", [np.asarray(X, order=order)], wrong).failures
    assert failure.count == 3 and "It is element 777" in failure.message and "[2, 3, 200]" in failure.message
    [failure] = judged("output", [], wrong, [TRUE]).failures
    assert failure.count == 3 and "at [1, 0, 177]" in failure.message


def test_each_kind_of_fault_is_counted_apart(judged):
    result = judged("aclnnExpm1", [X], spoiled(Y, [200, 500, 900], [np.nan, 2, np.nan]))
    assert {each.cause: each.count for each in result.failures} == {"special-value": 2, "inaccurate": 1}


@pytest.mark.parametrize("shape", [(), (1,), (200,), (3, 1), (2, 1, 200), (4, 1, 1, 1)])
def test_operands_broadcast_across_pieces(judged, shape):
    other = np.float16(np.arange(1, 1 + np.prod(shape))).reshape(shape)
    [failure] = judged("aclnnMul", [X, other], spoiled(X * other, [1001], [2])).failures
    assert failure.count == 1 and "It is element 1001" in failure.message


@pytest.mark.parametrize(("misses", "verdict"), [(12, "pass"), (13, "fail")])
def test_the_vendors_share_is_one_of_the_whole_file(judged, misses, verdict):
    result, vendor = spoiled(Y, range(900, 900 + misses), [1.01]), BUNDLED["vendor"]
    assert judged("aclnnExpm1", [X], result, profile=vendor).verdict == verdict
    assert judged("output", [], result, [TRUE], profile=vendor).verdict == verdict


def test_one_sided_rounding_is_seen_where_no_piece_has_enough_binades(judged):
    truncated = np.where(Y > TRUE, np.nextafter(Y, np.float16(0)), Y)
    assert list(judged("aclnnExpm1", [X], truncated).deviations) == ["one-sided-rounding"]


def test_deviations_add_up_and_fail_under_strict(judged):
    zeros = np.zeros_like(X)
    result = judged("aclnnExpm1", [-zeros], zeros, strict=True)
    assert [each.count for each in result.failures] == [X.size]


def rows_and_results(api):
    x = np.float64(np.float16(np.sin(np.arange(1200)))).reshape(4, 5, 6, 10)
    if api == "aclnnSoftmax":
        return [x], {"dim": "-2"}, [np.exp(x) / np.exp(x).sum(-2, keepdims=True)]
    if api == "aclnnCircularPad2d":
        return [x], {"padding": "1,2,0,3"}, [np.pad(x, [(0, 0), (0, 0), (0, 3), (1, 2)], "wrap")]
    if api == "aclnnSiluBackward":
        s = 1 / (1 + np.exp(-x))
        return [x[::-1], x], {}, [x[::-1] * s * (1 + x - x * s)]
    mean, rstd, weight = x.mean(-1, keepdims=True), (x.var(-1, keepdims=True) + 1e-5) ** -0.5, x[0, 0, 0]
    attributes = {"normalizedShape": "10", "eps": "1e-5", "biasOptional": None}
    return [x, weight], attributes, [(x - mean) * rstd * weight, mean, rstd]


@pytest.mark.parametrize("name", ["Softmax", "CircularPad2d", "SiluBackward", "LayerNorm"])
def test_independent_rows_are_judged_in_pieces(judged, name):
    inputs, attributes, results = rows_and_results(api := f"aclnn{name}")
    inputs, results = ([np.float16(each) for each in arrays] for arrays in (inputs, results))
    assert judged(api, inputs, results[0], None, attributes, results[1:]).verdict == "pass"
    results[-1][1, 2, 3, 0] += np.float16(0.25)
    results[-1][3, 1, 4, 0] += np.float16(0.25)
    [failure] = judged(api, inputs, results[0], None, attributes, results[1:]).failures
    assert failure.count == 2 and ("[1, 2, 3, 0]" in failure.message or "[3, 1, 4, 0]" in failure.message)
    assert failure.reproducer.calls[0].load().input.size <= 150


def test_a_file_that_shrinks_while_it_is_read_is_named(tmp_path):
    X.tofile(path := tmp_path / "x.bin")
    file = open_array(str(path), "float16", None, "--dtype")
    path.write_bytes(b"")
    with pytest.raises(UsageError, match="cut short"):
        file.whole()
