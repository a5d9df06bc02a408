"""The records of the family matmul."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from cases.abi.call import Call, Operands, Typing
from cases.abi.dtypes import DTYPES, Array
from cases.abi.kinds import ParamKind
from cases.declaring.attributes import AnyNumber, ByForm
from cases.declaring.domains import Between, Operand
from cases.declaring.formula import Alternative
from cases.declaring.named_inputs import NamedInputs
from cases.declaring.named_shapes import Condition, NamedShapes
from cases.declaring.operator import Operator
from cases.declaring.record import operator
from cases.declaring.shorthands import Dtypes, taking
from cases.declaring.sizes import Known, Size, own_run
from cases.declaring.sparing import sparing
from cases.declaring.ways import Declare
from cases.inputs.broadcasting import common_shape
from cases.inputs.randomness import First, Stream
from cases.operators import cube, matmul_fused
from cases.rules.deviations import DEVIATIONS
from cases.rules.expectation import Rule
from oracles.bounds import Value, astype, products, stored
from oracles.formats import FLOAT16

_NO_EFFECT_ON_16_BITS = (cube.USE_FP16, cube.USE_HF32)
_BATCHES = {"first": "b m k | 1 m k | b m k", "second": "b k n | b k n | 1 k n"}


class _WithManySmallMatrices(NamedInputs):
    def shape_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        """A core loads several at once, which must not run across an axis that broadcasts."""
        yield from super().shape_problems(typing, stream)
        for pair in (((128, 1), (128, 3)), ((1, 67), (5, 67)), ((9, 1, 1), (1, 5, 7))):
            for first, second in (pair, pair, pair[::-1], pair[::-1]):
                known = self._around(typing, (*first, 16, 16), First()) | {"n": 16}
                known |= {"batch": common_shape(pair), own_run("batch", "mat2"): second}
                yield self._exact(typing, known, stream, stream)


# The cube unit's reference warns that a NaN operand may stop the device, so the operands stay finite.
@operator(
    "Matmul",
    family="matmul",
    along="k",
    self=Between("#batch m k | k | *rows m k | k"),
    mat2=Between("#batch k n | *rows k n | k | k"),
    out="#batch m n | *rows n | *rows m | ",
    cubeMathType=range(5),
    conditions=[cube.offered("self", "mat2")],
)
def matmul(self: Any, mat2: Any, cubeMathType: int, line: str) -> Any:
    return cube.product(np.matmul, self, mat2, cubeMathType, line)


def _result_dtype(*names: str) -> Condition:
    def holds(dtypes: Dtypes) -> bool:
        allowed = {cube.promoted(*(dtypes[name] for name in names[:2]))}
        if dtypes[names[1]] == dtypes[names[-1]] != "float32":
            allowed.add("float32")
        return dtypes.get("out", dtypes["self"]) in allowed or "out" not in dtypes

    return Condition("out has neither the promoted dtype nor float32 for 16-bit factors", holds)


mm = operator(
    "Mm",
    family="matmul",
    along="k",
    self=Between("m k"),
    mat2=Between("k n"),
    out="m n",
    cubeMathType=range(5),
    conditions=[cube.offered("self", "mat2"), _result_dtype("self", "mat2", "self")],
)(matmul.truths.formula)  # type: ignore[attr-defined]


@sparing
@operator(
    "Mv",
    family="matmul",
    along="k",
    self=Between("m k"),
    vec=Between("k"),
    out="m",
    cubeMathType=range(4),
    conditions=[cube.offered("self")],
)
def mv(self: Any, vec: Any, cubeMathType: int, line: str) -> Any:
    return cube.product(np.matmul, self, vec, cubeMathType, line)


def _for_float32(mode: int, a: Any, b: Any) -> int:
    """The pages of the batched products say that the modes leave 16-bit inputs as they are."""
    return mode if cube.promoted(a.dtype, b.dtype) == "float32" else cube.KEEP_DTYPE


@sparing
@operator(
    "BatchMatMul",
    family="matmul",
    along="k",
    self=Between(_BATCHES["first"]),
    mat2=Between(_BATCHES["second"]),
    out="b m n",
    cubeMathType=range(4),
    conditions=[cube.offered("self", "mat2", ignored=_NO_EFFECT_ON_16_BITS)],
    examples=[((384, 16, 16), {"form": form, "b": 384, "n": 16}) for form in (0, 0, 1, 1, 2, 2)],
)
def batch_mat_mul(self: Any, mat2: Any, cubeMathType: int, line: str) -> Any:
    return cube.product(np.matmul, self, mat2, _for_float32(cubeMathType, self, mat2), line)


@operator("Dot", family="matmul", along="k", self="k", tensor="k", out="")
def dot(self: Any, tensor: Any) -> Any:
    return (self * tensor).sum(dtype=None if isinstance(self, Value) else self.dtype)


def _promoted(*tensors: Any) -> list[Any]:
    """Each in the dtype that torch promotes them to."""
    names = {each.dtype for each in tensors if isinstance(each, Value)} or {
        each.dtype.name for each in tensors
    }
    if len(names) > 1:
        names = {"float32" if each == "bfloat16" else each for each in names}
    dtype = np.result_type(*(DTYPES[each].numpy for each in names))
    return [astype(each, dtype) for each in tensors]


@sparing
@operator("Ger", family="matmul", along="", self="m", vec2="n", out="m n")
def ger(self: Any, vec2: Any) -> Any:
    column, row = _promoted(self, vec2)
    return column[:, None] * row


# beta * self + alpha * product

_FACTOR = AnyNumber(1, 1, 0, 2, 0.5, -1.5)


class _OptionalFactor(AnyNumber):
    optional = True


def _broadcasts(whole: str, each: int = 1, lowest_rank: int = 0) -> str:
    """The forms of a shape that broadcasts to this one, each so many times. The whole one comes first."""
    words = whole.split()
    forms = (
        " ".join(form)
        for start in range(len(words) + 1 - lowest_rank)
        for form in itertools.product(*((word, "1") for word in words[start:]))
    )
    return "|".join(form for form in (whole, *forms) for _ in range(each))


def _unread_at_zero(self: Array, beta: Any) -> Array:
    """With a beta of 0, it may be memory that was never written."""
    return np.resize([np.nan, np.inf, 7], self.shape) if beta == 0 and self.dtype.kind == "f" else self


def _sum(addend: Any, a: Any, b: Any, beta: Any, alpha: Any, through: str = "") -> Any:
    """`through` is a dtype that each step may be stored in."""

    def times(factor: Any, values: Any) -> Any:
        if not isinstance(values, Value):
            return values * np.asarray(factor).astype(values.dtype)
        values = stored(values, through) if through else values
        if factor == 1:
            return values
        return stored(values * factor, through) if through else values * factor

    product = times(alpha, a @ b)
    if isinstance(product, Value):
        product = products.either_way(product, a, b, alpha)
    return product + times(beta, addend) if beta else product


def _on_the_cube(
    addend: Any, a: Any, b: Any, beta: Any, alpha: Any, mode: int, line: str, through: str = ""
) -> Any:
    if cube.narrower(mode, line, cube.promoted(a.dtype, b.dtype)) == FLOAT16:
        through = "float16"
    return cube.product(lambda a, b, c: _sum(c, a, b, beta, alpha, through), a, b, mode, line, addend)


def _narrowly(addend: Any, a: Any, b: Any, beta: Any, alpha: Any, mode: int, line: str) -> Any:
    if mode == cube.USE_FP32_ADD or cube.promoted(a.dtype, b.dtype) == "float32":
        return None
    return _on_the_cube(addend, a, b, beta, alpha, cube.KEEP_DTYPE, line, a.dtype)


def _narrow_product(*factors: str) -> Alternative:
    formula = taking(_narrowly, "self", *factors, "beta", "alpha", "cubeMathType", "line")
    return Alternative(formula, DEVIATIONS["product-rounded-before-the-sum"])


def _raises_precision(whole_forms: int) -> Condition:
    """Mode 4 takes no 16-bit addend that broadcasts. The first so many forms have a whole one."""
    return Condition(
        cube.NOT_OFFERED,
        lambda cubeMathType, form, line, dtypes: (
            cubeMathType != cube.USE_FP32_ADD
            or (line not in cube.WITHOUT_FLOAT32 and (form < whole_forms or dtypes["self"] == "float32"))
        ),
    )


@sparing
@operator(
    "Addmm",
    family="matmul",
    along="k",
    self=Operand(_broadcasts("m n"), saved=_unread_at_zero),
    mat1=Between("m k"),
    mat2=Between("k n"),
    beta=_FACTOR,
    alpha=_FACTOR,
    out="m n",
    cubeMathType=range(5),
    in_place_forms=1,
    conditions=[cube.offered("mat1", "mat2"), _raises_precision(2), _result_dtype("self", "mat2", "mat1")],
    judged={"alternatives": [_narrow_product("mat1", "mat2")]},
    # A linear layer, whose bias goes into the cube unit.
    examples=[((768,), {"form": 5, "m": m, "k": 384, "beta": 1, "alpha": 1}) for m in (1, 1, 130, 130)],
)
def addmm(self: Any, mat1: Any, mat2: Any, beta: Any, alpha: Any, cubeMathType: int, line: str) -> Any:
    return _on_the_cube(self, mat1, mat2, beta, alpha, cubeMathType, line)


def _only_one_is_empty(call: Call, target: object) -> bool:
    first, second = call["batch1"].shape, call["batch2"].shape
    return len(first) == len(second) == 3 and bool(call.input.size) != all((*first[:2], *second[::2]))


def _keeps_bfloat16_apart(dtypes: Dtypes, line: str) -> bool:
    return line not in ("A2", "A3") or (dtypes["batch1"] == "bfloat16") == (dtypes["batch2"] == "bfloat16")


def _batched(name: str, result: str, modes: int, *conditions: Condition, **record: Any) -> Declare:
    return operator(
        name,
        family="matmul",
        self=Operand(_broadcasts(result, 3), saved=_unread_at_zero),
        batch1=Between(_BATCHES["first"]),
        batch2=Between(_BATCHES["second"]),
        beta=_FACTOR,
        alpha=_FACTOR,
        out=Operand(result, dtype="self"),
        cubeMathType=range(modes),
        conditions=[
            cube.offered("batch1", "batch2", ignored=_NO_EFFECT_ON_16_BITS),
            Condition("only one factor is bfloat16", _keeps_bfloat16_apart),
            Rule("one-empty", "only one of self and the product is empty", _only_one_is_empty),
            *conditions,
        ],
        **record,
    )


@sparing
@_batched(
    "Baddbmm",
    "b m n",
    5,
    _raises_precision(6),
    along="k",
    in_place_forms=1,
    judged={"alternatives": [_narrow_product("batch1", "batch2")]},
    examples=[((384, 16, 16), {"form": form, "k": 16, "alpha": 1}) for form in (0, 0, 1, 1, 2, 2)],
)
def baddbmm(self: Any, batch1: Any, batch2: Any, beta: Any, alpha: Any, cubeMathType: int, line: str) -> Any:
    return _on_the_cube(self, batch1, batch2, beta, alpha, _for_float32(cubeMathType, batch1, batch2), line)


@sparing
@_batched("Addbmm", "m n", 4, along="b k", in_place_forms=3)
def addbmm(
    self: Any, batch1: Any, batch2: Any, beta: Any, alpha: Any, cubeMathType: int, line: str, b: int
) -> Any:
    (m, k), n = batch1.shape[1:], batch2.shape[2]
    rows = np.broadcast_to(batch1, (b, m, k)).swapaxes(0, 1).reshape(m, b * k)
    columns = np.broadcast_to(batch2, (b, k, n)).reshape(b * k, n)
    return _on_the_cube(self, rows, columns, beta, alpha, _for_float32(cubeMathType, rows, columns), line)


class _Flag(ByForm):
    """Every number but 0 sets it."""

    def allows(self, value: Any, known: Known) -> bool:
        return bool(value) == bool(self.given[known["form"]])


@sparing
@operator(
    "Gemm",
    family="matmul",
    along="k",
    A=Between("m k | k m"),
    B=Between("k n | k n | n k | n k"),
    C=Between(_broadcasts("m n", 4, lowest_rank=2)),
    alpha=[1.0, 0.0, 2.0, -1.5],
    beta=[1.0, 0.0, 0.5, -1.5],
    transA=_Flag(*[0, 1] * 9, 0, 2),
    transB=_Flag(*[0, 0, 1, 1] * 4, 0, 0, -1, 2),
    out="m n",
    cubeMathType=range(4),
    conditions=[cube.offered("A", "B")],
)
def gemm(
    A: Any, B: Any, C: Any, alpha: float, beta: float, transA: int, transB: int, cubeMathType: int, line: str
) -> Any:
    return _on_the_cube(C, A.T if transA else A, B.T if transB else B, beta, alpha, cubeMathType, line)


def _kinds(call: Call, *kinds: ParamKind) -> set[str]:
    names = call.signature.named(*kinds)
    return {DTYPES[call[name].dtype].kind for name in names if call.args[name] is not None}


_FLOAT_FACTOR = Rule(
    "float-factor",
    "beta or alpha is a float, and no tensor is",
    lambda call, _: "float" in _kinds(call, "scalar") - _kinds(call, "in", "inout"),
    about_dtypes=True,
)
_BOOL_FACTOR = Rule(
    "bool-factor",
    "beta or alpha is a bool, and a tensor is not",
    lambda call, _: "bool" in _kinds(call, "scalar") and _kinds(call, "in", "inout") != {"bool"},
    about_dtypes=True,
)


@sparing
@operator(
    "Addmv",
    family="matmul",
    along="k",
    self=Operand(_broadcasts("m", lowest_rank=1), saved=_unread_at_zero),
    mat=Between("m k"),
    vec=Between("k"),
    alpha=_FACTOR,
    beta=_FACTOR,
    out="m",
    cubeMathType=range(4),
    conditions=[
        cube.offered("mat", "vec"),
        Condition("self broadcasts although alpha is 0", lambda alpha, form: alpha or form < 2),
        _FLOAT_FACTOR,
    ],
)
def addmv(self: Any, mat: Any, vec: Any, alpha: Any, beta: Any, cubeMathType: int, line: str) -> Any:
    self, mat, vec = _promoted(self, mat, vec)
    if isinstance(mat, Value) and mat.dtype != "float64":
        return _on_the_cube(self, mat, vec, beta, alpha, cubeMathType, line)
    return _sum(self, mat, vec, beta, alpha)


@sparing
@operator(
    "Addr",
    family="matmul",
    along="",
    self=Operand(_broadcasts("m n"), saved=lambda self, betaOptional: _unread_at_zero(self, betaOptional)),
    vec1=Operand("m", dtype="self"),
    vec2=Operand("n", dtype="self"),
    betaOptional=_OptionalFactor(*_FACTOR.given),
    alphaOptional=_OptionalFactor(*_FACTOR.given),
    out=Operand("m n", dtype="self"),
    in_place_forms=1,
    conditions=[_FLOAT_FACTOR, _BOOL_FACTOR],
)
def addr(self: Any, vec1: Any, vec2: Any, betaOptional: Any, alphaOptional: Any) -> Any:
    self, vec1, vec2 = _promoted(self, vec1, vec2)
    beta, alpha = (1 if each is None else each for each in (betaOptional, alphaOptional))
    return _sum(self, vec1[:, None], vec2[None], beta, alpha)


def _in_tiles(record: Operator, name: str, *conditions: Condition) -> Operator:
    """The same product with a weight in FRACTAL_NZ, which cannot be a single row or column."""
    shapes, limited = record.shapes, Size(promised_from=lambda: 2)
    assert isinstance(shapes, NamedShapes)
    shapes = replace(shapes, sizes={"k": limited, "n": limited}, conditions=[*shapes.conditions, *conditions])
    return sparing(replace(record, c_name=name, shapes=shapes, shares_kernel=record is not mm))


_WITHOUT_WIDE_TILES = Condition(
    "the page and the library give float32 tiles different widths",
    lambda dtypes: dtypes["mat2"] != "float32",
    "tiles",
)
_FEWER_MODES_ON_950 = Condition(
    cube.NOT_OFFERED, lambda cubeMathType, line: line != "950" or cubeMathType in (0, 2)
)
_NO_MIXED_BFLOAT16 = Condition(
    "only one factor is bfloat16",
    lambda dtypes: (dtypes["mat1"] == "bfloat16") == (dtypes["mat2"] == "bfloat16"),
)
_TILED = [
    _in_tiles(mm, "MatmulWeightNz", _WITHOUT_WIDE_TILES, _FEWER_MODES_ON_950),
    _in_tiles(
        addmm,
        "AddmmWeightNz",
        _NO_MIXED_BFLOAT16,
        Condition(
            cube.NOT_OFFERED, lambda cubeMathType, line: line == "950" or cubeMathType != cube.USE_FP32_ADD
        ),
        Condition("self broadcasts along n", lambda form: form not in (2, 4, 6)),
    ),
    _in_tiles(
        batch_mat_mul,
        "BatchMatMulWeightNz",
        cube.offered("self", "mat2"),
        Condition(cube.NOT_OFFERED, lambda cubeMathType: cubeMathType != 1),
    ),
]

RECORDS = [
    replace(matmul, inputs=_WithManySmallMatrices(matmul.inputs.along)),  # type: ignore[attr-defined]
    *(mm, mv, batch_mat_mul, dot, ger, addmm, baddbmm, addbmm, gemm, addmv, addr),
    *matmul_fused.RECORDS,
    *_TILED,
]
