"""Operators that a user declares by named shapes and a formula, and that get derived bounds."""

import numpy as np
import pytest
from support import ROOT, faults

import conformance
from conformance.authoring.loading import load, read_operators
from oracles.bounds import Arithmetic, Value

IMPORTS = """import numpy as np
from conformance import array_operator, operator, sigmoid, stored
from conformance.declare import *
"""
RMS_NORM = """
def kernel(x, gamma, eps):
    n = x.shape[-1]
    squares = (x * x)[..., : n - n % 16 if FAULT == "tail" and n > 16 else n].sum(-1, keepdims=True) / n
    if FAULT == n:
        squares *= 2
    rstd = 1 / np.sqrt(squares + (0 if FAULT == "no eps" else eps))
    if FAULT == "eps outside":
        rstd = 1 / (np.sqrt(squares) + eps)
    return x * rstd * gamma, rstd.astype(np.float16) if FAULT == "16 bits" else rstd

@operator(
    "aclnnMine(const aclTensor *x, const aclTensor *gamma, double eps, aclTensor *yOut, aclTensor *rstdOut)",
    dtypes=["float16"], along="n", sizes={"n": [1234]}, numpy=kernel,
    x="*rows n", gamma="n", eps=[1e-6], yOut="*rows n", rstdOut=Operand("*rows 1", dtype="float32"),
)
def rms_norm(x, gamma, eps):
    rstd = 1 / np.sqrt(np.mean(x**2, axis=-1, keepdims=True) + eps)
    return x * rstd * gamma, rstd
"""
SWIGLU = """
def kernel(x, dim):
    a, b = np.split(x, 2, dim)
    out, width = a / (1 + np.exp(-a)) * b, x.shape[dim]
    if FAULT == "tail" and width > 32:
        np.moveaxis(out, dim, 0)[width // 32 * 16 :] = 0
    if FAULT == "16 bits":
        out = (a / (1 + np.exp(-a))).astype(np.float16) * b
    return out * 2 if FAULT == width else out

@operator(
    "aclnnMine(const aclTensor *x, int64_t dim, aclTensor *out)", dtypes=["float32"], numpy=kernel,
    x="*a 2*h *b", dim=Axis("h"), out="*a h *b", sizes={"h": [617]},
)
def swiglu(x, dim):
    a, b = np.split(x, 2, dim)
    return a * sigmoid(a) * b
"""
PRODUCT = """
def kernel(a, b):
    return np.add.accumulate(a[..., None] * b, 1, np.float16)[:, -1] if FAULT else a @ b

@operator(
    "aclnnMine(const aclTensor *a, const aclTensor *b, aclTensor *out)", dtypes=["float32"], numpy=kernel,
    a="m k", b="k n", out="m n", along="k",
)
def product(a, b):
    return np.dot(a, b)
"""
SUM_THEN_RSTD = """
def kernel(x1, x2):
    squares = np.square((x1 + x2).astype(np.float16), dtype=np.float32)
    total = np.add.accumulate(squares, -1, np.float16 if FAULT else np.float32)[..., -1:]
    return (total.astype(np.float32) / x1.shape[-1] + 1e-6) ** -0.5

@operator(
    "aclnnMine(const aclTensor *x1, const aclTensor *x2, aclTensor *out)", numpy=kernel,
    dtypes={"x1": ["float16"], "out": ["float32"]}, x1="*rows n", x2="*rows n", out="*rows 1", along="n",
)
def sum_then_rstd(x1, x2):
    return (np.square(stored(x1 + x2, "float16")).mean(-1, keepdims=True) + 1e-6) ** -0.5
"""
STRING = """
def kernel(x, mode, axes):
    return x.sum(axes) if mode == "sum" or FAULT else x.mean(axes)

@operator(
    "aclnnMine(const aclTensor *x, char *mode, const aclIntArray *axes, aclTensor *out)", numpy=kernel,
    dtypes=["float32"], x="m *rest n", mode=["sum", "mean"], axes=[[0, -1], [-1, 0]], out="*rest",
)
def folded(x, mode, axes):
    return {"sum": np.sum, "mean": np.mean}[mode](x, axes)
"""
OPTIONAL = """
def kernel(x, bias):
    return x + (bool(FAULT) if bias is None else bias), x.max(-1)

@operator(
    "aclnnMine(const aclTensor *x, const aclTensor *biasOptional, aclTensor *y, aclTensor *top)",
    dtypes=["float32"], x="*rows n", biasOptional="n", y="*rows n", top=Optional("*rows"), numpy=kernel,
)
def biased(x, biasOptional):
    return x if biasOptional is None else x + biasOptional, x.max(-1)
"""
LISTS = """
def kernel(xs, scale):
    return [x * (1 if FAULT and k == 2 else scale) for k, x in enumerate(xs)]

@operator(
    "aclnnMine(const aclTensorList *xs, double scale, const aclTensorList *out)", dtypes=["float32"],
    xs=Operand("*s", varying="s"), scale=[0.3], out=Operand("*s", varying="s"), numpy=kernel,
)
def scaled(xs, scale):
    return [x * scale for x in xs]
"""
IN_PLACE = """
def kernel(w, v, g, rate):
    moment = v + g * g
    return w - rate * g / np.sqrt(v if FAULT else moment), moment

@operator(
    "aclnnMine(aclTensor *wRef, aclTensor *vRef, const aclTensor *g, float lambda)", dtypes=["float32"],
    wRef="*s", vRef=Positive("*s"), g=Between("*s", -9, 9), lambda_=[0.1], numpy=kernel,
)
def step(wRef, vRef, g, lambda_):
    vRef += g * g
    return wRef - lambda_ * g / np.sqrt(vRef), vRef
"""
QUANTISED_ROWS = """
def kernel(table, ids):
    return np.clip((np.floor if FAULT else np.rint)(table[ids] / 0.3), -128, 127)

@operator(
    "aclnnMine(const aclTensor *table, const aclTensor *ids, aclTensor *out)", dtypes=["float32"],
    table="v d", ids=Indices("*s", below="v", dtype=("int64", "int32")), out=Operand("*s d", dtype="int8"),
    numpy=kernel,
)
def rows(table, ids):
    return np.round(table[ids] / 0.3).clip(-128, 127).astype(np.int8)
"""
WITHOUT_TOLERANCE = """
def kernel(x, dim):
    a, b = np.split(x, 2, dim)
    return np.add.accumulate(a * b, dim, np.float16 if FAULT else np.float32).take(-1, dim)

@array_operator(
    "aclnnMine(const aclTensor *x, int64_t dim, aclTensor *out)", dtypes=["float32"], numpy=kernel,
    arguments={"dim": lambda shape: [k for k, size in enumerate(shape) if size % 2 == 0]},
)
def halves(x, dim):
    a, b = np.split(x, 2, dim)
    return (a * b).sum(dim)
"""
WITH_TOLERANCE = (
    RMS_NORM.partition("@operator")[0]
    + """
array_operator(
    "aclnnMine(const aclTensor *x, const aclTensor *gamma, double eps, aclTensor *yOut, aclTensor *rstdOut)",
    dtypes=["float32"], rtol=1e-5, arguments={"gamma": lambda shape: shape[-1:], "eps": [1e-6]}, numpy=kernel,
)(lambda x, gamma, eps: (x * (rstd := ((x * x).mean(-1, keepdims=True) + eps) ** -0.5) * gamma, rstd))
"""
)
LEADING = """
def kernel(x, k, scale):
    return x[..., :k].astype(np.float16 if FAULT else np.float32) / 7 * scale

@operator(
    "aclnnMine(const aclTensor *x, int64_t k, const aclScalar *scale, aclTensor *out)", numpy=kernel,
    dtypes={"x": ["int8"], "out": ["float32"]}, x="*rows n", k=lambda n: range(1, min(n, 4) + 1),
    scale=[2], out="*rows k",
)
def leading(x, k, scale):
    return x[..., :k] / (7 / scale)
"""
FILES = {name: text for name, text in dict(globals()).items() if name.isupper() and "FAULT" in str(text)}


@pytest.fixture
def written(tmp_path):
    def write(text, fault=None):
        (tmp_path / "mine.py").write_text(f"{IMPORTS}FAULT = {fault!r}\n{text}", "utf-8")
        return tmp_path / "mine.py"

    return write


@pytest.mark.parametrize("name", FILES)
def test_a_sound_kernel_passes_every_kind_of_check(written, name):
    run = conformance.certify(operators=written(FILES[name]), level="smoke")
    assert run.verdict == "passed", [each.message for each in run.records if each.verdict == "fail"]
    passed = {each.kind for each in run.records if each.verdict == "pass"}
    assert passed == {"status", "value", "layout", "memory", "determinism", "cache"}


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        *(("RMS_NORM", fault) for fault in ("no eps", "eps outside", "tail", "16 bits", 1234)),
        *(("SWIGLU", fault) for fault in ("tail", "16 bits", 1234)),
        *((name, True) for name in FILES if name not in ("RMS_NORM", "SWIGLU", "WITH_TOLERANCE")),
    ],
)
def test_a_faulty_kernel_fails_a_value_check(cli, written, name, fault):
    ended = cli("accuracy", "--operators", written(FILES[name], fault), "--level", "smoke")
    assert ended.code == 1 and all(each.confirmed for each in ended.run.finding_records), ended


@pytest.mark.parametrize("name", ["RMS_NORM", "SWIGLU", "WITH_TOLERANCE"])
def test_the_widths_of_models_are_sent(cli, written, name):
    run = cli("accuracy", "--operators", written(FILES[name], 5120)).run
    assert [each.id.rpartition("/")[2] for each in run.records if each.verdict == "fail"] == ["widths"]


def test_a_missing_eps_is_one_fault_of_an_array_operator(written):
    run = conformance.certify(operators=written(WITH_TOLERANCE, "no eps"), level="smoke")
    assert faults(run) == {("value", "wrong-float-result")}
    assert {f"aclnnMine/value/float32/{name}" for name in ("range", "low", "high", "middle")} == {
        each.id for each in run.records if each.kind == "value"
    }


def test_a_wrong_shape_or_attribute_stops_after_stage_1(written):
    record = load(read_operators(written(SWIGLU)))["aclnnMine"].record
    x, typing = np.ones((4, 3), np.float32), record.plain_typing
    unsafe = [record.expectation(record.build(typing, (x, dim))).unsafe for dim in (0, -2, 1, 2)]
    assert unsafe == [False, False, True, True]


def test_the_examples_softmax_passes_in_float32(cli):
    example = ["--operators", ROOT / "examples/custom_operator.py", "--op", "aclnnMySoftmax"]
    assert cli("accuracy", *example, "--dtype", "float32", "--level", "smoke").code == 0


def test_without_a_kernel_the_report_says_that_the_formula_was_echoed(cli, written):
    ended = cli("certify", "--operators", written(OPTIONAL.replace("numpy=kernel,", "")), "--level", "tiny")
    assert ended.code == 0 and "tests the file and no kernel" in " ".join(ended.out.split()), ended


@pytest.mark.parametrize(
    ("record", "formula", "line", "cause"),
    [
        ('x="m n", out="m nn"', "x", 5, "the size nn, which no input has"),
        ('x="m n"', "x", 5, "out= is missing"),
        ('x="m n", out="m n", y="n"', "x", 5, "y= is none of the parameters"),
        ('x="m, n", out="m n"', "x", 5, "the shape of x"),
        ('x=[1], out="n"', "x", 5, "needs a shape"),
        ('x="m n", out="m n", along="k"', "x", 5, "the size k"),
        ('x="m n", out="m n", sizes={"n": 5}', "x", 5, "needs a list"),
        ('x="m n", out=Operand("m n", dtype="float33")', "x", 5, "float33"),
        ('x=Indices("n", below="v"), out="n"', "x", 5, "holds indices"),
        ('x="m n", out="m n"', "x.T", 5, "the formula gives out the shape"),
        ('x="m n", out="m n"', "None", 5, "must return an array"),
        ('x="m n", out="m n"', "np.sort(x)", 7, "no error bound is known for sort"),
        ('x="m n", out="m n"', "x.softmax()", 7, "softmax"),
        ('x="m n", out="m n"', "x if x.max() > 0 else -x", 7, "cannot branch"),
        ('x="m n", out="m n"', "x if (x > 0).any() else -x", 7, "cannot branch"),
        ('x="m n", out="m n"', "x * scale", 7, "NameError"),
        ('x="m n", out=lambda m, n: (m, n // 0)', "x", 5, "ZeroDivisionError"),
    ],
)
def test_a_mistake_is_one_line_when_the_file_is_loaded(written, record, formula, line, cause):
    start = '@operator("aclnnMine(const aclTensor *x, aclTensor *out)", dtypes=["float32"], '
    with pytest.raises(conformance.UsageError, match=rf"\A.*mine.py, line {line}: .*{cause}.*\Z"):
        read_operators(written(f"{start}{record})\ndef f(x):\n    return {formula}\n"))


def rotated(x):
    out = np.zeros_like(x)
    out[:, ::2], out[:, 1::2] = -x[:, 1::2] * 0.3, x[:, ::2]
    return out


@pytest.mark.parametrize(
    "formula",
    [
        rotated,
        lambda x: (x * x).astype(np.float16).astype(x.dtype),
        lambda x: x.sum(-1, dtype=np.float32) / len(x),
        lambda x: np.einsum("ik,jk->ij", x, x) + np.einsum("ik->i", x),
        lambda x: x.dot(x.T) + np.outer(x[:, 0], x[:, 1]) + np.tensordot(x, x, (1, 1)),
        lambda x: np.linalg.norm(x, axis=-1) + np.linalg.norm(x, 1, 1) + np.linalg.norm(x),
        lambda x: (
            np.pad(x / 3, ((1, 0), (2, 1)), constant_values=0.1) + np.pad(x, ((0, 1), (1, 2)), "reflect")
        ),
        lambda x: (x / 3).flatten() + x.copy().ravel()[None].squeeze(0),
        lambda x: np.logaddexp(0, x) + np.log10(np.hypot(x, 1)) + x**10 + x**0,
        lambda x: np.sign(x) * np.floor(x * 3) + x.clip(min=0) + (x > 0) * x,
        lambda x: np.stack([row * 0.1 for row in x]),
    ],
)
def test_everyday_numpy_has_a_bound_that_holds_float32_and_not_a_small_error(formula):
    x = np.random.default_rng(1).normal(size=(5, 64)).astype(np.float32)
    with np.errstate(all="ignore"):
        bound, got = formula(Value.of(x, Arithmetic())), formula(x)
    assert (np.abs(got - bound.centre) <= bound.radii + np.spacing(np.abs(got)) / 2).all()
    assert (np.abs(got * 1.002 - bound.centre) > bound.radii).any()
