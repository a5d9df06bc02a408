"""The records of the family linear-algebra that factor, invert or solve. Many results are right for most."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import DTYPES, Array
from cases.declaring.domains import Operand
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.predicates import everywhere, near
from cases.declaring.record import operator
from cases.declaring.shorthands import Dtypes, without_result
from cases.declaring.sizes import Size, names_taken_by
from cases.declaring.sparing import sparing
from cases.declaring.truths import Breach, Tested
from cases.families.matrices import (
    BY_CONDITION,
    FULL_RANK,
    INEXACT,
    Designs,
    Matrices,
    MatrixInputs,
    Triangles,
    wide,
)
from cases.messages import msg
from cases.rules.expectation import Rule, always
from oracles import factorizations
from oracles.bounds import Value
from oracles.factorizations import transposed
from oracles.formats import FORMATS, Format

Breaches = Iterator[Breach | None]
_SIDE = Size(affordable=130)
_SHAPES = ((130, 130), (53, 7, 7), (3, 64, 64), (129, 5), (5, 129))


def _on_matrices(
    c_name: str, rows: Designs, conditions: Sequence[Condition | Rule] = (), **parameters: Any
) -> Callable[[Callable[..., Any]], Operator]:
    """The formula gets wide arrays, and `fmt` for the format that all tensors share."""
    name, domain = next((name, each) for name, each in parameters.items() if isinstance(each, Matrices))
    first = next(iter(parameters))

    def is_outside(call: Call, target: object) -> bool:
        return not domain.holds(call[name].view(), {})

    def shared_format(dtypes: Dtypes) -> Format | None:
        return FORMATS.get(DTYPES[dtypes[first]].component) if len({*dtypes.values()}) == 1 else None

    def declare(formula: Callable[..., Any]) -> Operator:
        @functools.wraps(formula)
        def judged(*arguments: Any) -> Any:
            is_judged = all(each is not None and np.size(each) for each in arguments)
            widened = (wide(each) if isinstance(each, np.ndarray) else each for each in arguments)
            matrix = arguments[names_taken_by(formula).index(name)]
            return formula(*widened) if is_judged and domain.holds(matrix, {}) else None

        text = "a matrix is not finite, is huge, or lacks the inverse or the factor that is asked for"
        record = operator(
            c_name,
            family="linear-algebra",
            rows=rows,
            sizes={"b": Size(affordable=300), "n": _SIDE}
            | ({"m": _SIDE} if "m" in str(domain.shape) else {}),
            derived={"fmt": shared_format},
            conditions=[*conditions, Rule("matrix", text, is_outside, unsafe=always, by_values=True)],
            examples=[(shape, {}) for shape in _SHAPES],
            judged={"exact": True, "defined_for": INEXACT},
            **parameters,
        )
        return sparing(record(judged), MatrixInputs)

    return declare


def _tested(tests: Callable[..., Breaches]) -> Tested:
    return Tested(lambda *outputs: tests(*map(wide, outputs)))


def _small(cause: str, what: str, residual: factorizations.Residual) -> Breach | None:
    """The inputs are finite, so only a wrong output can leave the limit open."""
    return near(cause, what, residual.size, np.zeros(()), np.nan_to_num(residual.limit, nan=0, posinf=0))


def _orthogonal(q: Array, a: Array, fmt: Format, of_svd: bool = False) -> Breaches:
    residual = factorizations.orthogonality(q, a, fmt, of_svd)
    yield _small("not-orthogonal", "the norm of a column of Q^H Q - I", residual)


def _triangular(factor: Array, upper: bool) -> Breach | None:
    holds = np.isfinite(factor) & (factor == (np.triu if upper else np.tril)(factor))
    return everywhere("not-triangular", "a finite value inside the triangle, and 0 outside", holds, factor)


def _qr(a: Array, fmt: Format, with_q: bool) -> Any:
    def of_r(q: Array, r: Array) -> Breaches:
        yield _triangular(r, upper=True)
        if with_q:
            yield _small("residual", "the norm of a column of Q R - A", factorizations.qr(q, r, a, fmt))
        else:
            yield _small("residual", "R^H R - A^H A", factorizations.gram(r, a, fmt))
            yield _small("residual", "the error of a singular value", factorizations.spectrum_of_r(r, a, fmt))

    return _tested(lambda q, r: _orthogonal(q, a, fmt)) if with_q else np.zeros(0), _tested(of_r)


@_on_matrices(
    "LinalgQr",
    Designs(),
    self=Matrices("*b m n"),
    mode=[0, 1, 2],
    Q=Operand(lambda b, m, n, mode: (0,) if mode == 2 else (*b, m, m if mode else min(m, n)), dtype="self"),
    R=Operand(lambda b, m, n, mode: (*b, m if mode == 1 else min(m, n), n), dtype="self"),
)
def linalg_qr(self: Array, mode: int, fmt: Format) -> Any:
    return _qr(self, fmt, with_q=mode != 2)


@_on_matrices(
    "Qr",
    Designs(),
    self=Matrices("*b m n"),
    some=[True, False],
    Q=Operand(lambda b, m, n, some: (*b, m, min(m, n) if some else m), dtype="self"),
    R=Operand(lambda b, m, n, some: (*b, min(m, n) if some else m, n), dtype="self"),
    options={"shares_kernel": True},
)
def qr(self: Array, fmt: Format) -> Any:
    return _qr(self, fmt, with_q=True)


def _svd_shapes(b: Shape, m: int, n: int, fullMatrices: bool) -> dict[str, Shape]:
    k = min(m, n)
    return {"sigma": (*b, k), "u": (*b, m, m if fullMatrices else k), "v": (*b, n, n if fullMatrices else k)}


def _svd_output(name: str) -> Operand:
    return Operand(
        lambda b, m, n, fullMatrices: _svd_shapes(b, m, n, fullMatrices)[name],
        dtype="input",
        is_scratch=lambda computeUV: name != "sigma" and not computeUV,
    )


def _misshapen(computed: bool, call: Call) -> bool:
    """The page promises to check the shapes of u and v only if it computes them."""
    if len(shape := call["input"].shape) < 2:
        return False
    shapes = _svd_shapes(shape[:-2], shape[-2], shape[-1], call["fullMatrices"])
    names = [name for name in shapes if (name == "sigma" or call["computeUV"]) == computed]
    return any(call[name].shape != shapes[name] for name in names)


@_on_matrices(
    "Svd",
    Designs(),
    [
        without_result(id, msg("{output} does not have the result's shape", output=name), applies)
        for id, name, applies in (
            ("out-shape", "sigma", functools.partial(_misshapen, True)),
            ("unused-shape", "u", functools.partial(_misshapen, False)),
        )
    ],
    input=Matrices("*b m n"),
    fullMatrices=[False, True],
    computeUV=[True, True, False],
    sigma=_svd_output("sigma"),
    u=_svd_output("u"),
    v=_svd_output("v"),
)
def svd(input: Array, fmt: Format) -> Any:
    def of_sigma(sigma: Array, u: Array, v: Array) -> Breaches:
        falls = (np.diff(sigma.real, append=0) <= 0) & (sigma.imag == 0)
        yield everywhere("not-sorted", "a real value that is at least the next one, and 0", falls, sigma)
        yield _small(
            "residual", "the error of a singular value", factorizations.singular_values(sigma, input, fmt)
        )

    def of_v(sigma: Array, u: Array, v: Array) -> Breaches:
        yield from _orthogonal(v, input, fmt, of_svd=True)
        # The page transposes V, and torch conjugates it too.
        ways = (factorizations.svd(u, sigma, each, input, fmt) for each in (v, v.conj()))
        best = min(ways, key=lambda each: (each.size / each.limit).max())
        yield _small("residual", "the norm of a column of U diag(sigma) V^H - A", best)

    return _tested(of_sigma), _tested(lambda sigma, u, v: _orthogonal(u, input, fmt, True)), _tested(of_v)


@_on_matrices(
    "LinalgCholesky",
    FULL_RANK,
    [Condition("the last axis is longer than 8192", lambda n: n <= 8192, "self")],
    self=Matrices("*b n n", definite=True),
    upper=[False, True],
    out=Operand("*b n n", dtype="self"),
)
def linalg_cholesky(self: Array, upper: bool, fmt: Format) -> Tested:
    def tests(out: Array) -> Breaches:
        yield _triangular(out, upper)
        diagonal = np.diagonal(out, 0, -2, -1)
        yield everywhere("not-positive", "a positive diagonal", diagonal > 0, diagonal)
        yield _small(
            "residual", "L L^T - A", factorizations.cholesky(transposed(out) if upper else out, self, fmt)
        )

    return _tested(tests)


@_on_matrices(
    "Inverse", FULL_RANK, self=Matrices("*b n n", invertible=True), out=Operand("*b n n", dtype="self")
)
def inverse(self: Array, fmt: Format) -> Tested:
    def tests(out: Array) -> Breaches:
        what = "the norm of a column of A X - I, or of a row of X A - I"
        yield _small("residual", what, factorizations.inverse(out, self, fmt))

    return _tested(tests)


@_on_matrices(
    "TriangularSolve",
    BY_CONDITION,
    [
        Condition(
            "unitriangular is set, and the dtype is not float32",
            lambda unitriangular, dtypes: not unitriangular or dtypes["self"] == "float32",
        )
    ],
    self="#b n k",
    A=Triangles("#b n n", dtype="self"),
    upper=[True, False],
    transpose=[False, True],
    unitriangular=[False, True],
    xOut=Operand("*b n k", dtype="self"),
    mOut=Operand("*b n n", dtype="self"),
)
def triangular_solve(
    self: Array, A: Array, upper: bool, transpose: bool, unitriangular: bool, n: int, fmt: Format
) -> Any:
    inside = np.tri(n, dtype=np.bool_).T if upper else np.tri(n, dtype=np.bool_)
    t = np.where(np.eye(n) * unitriangular, 1, A * inside)
    t = transposed(t) if transpose else t

    def of_x(x: Array, copy: Array) -> Breaches:
        yield _small(
            "residual", "the norm of a column of A X - B", factorizations.substitution(x, t, self, fmt)
        )

    def of_copy(x: Array, copy: Array) -> Breaches:
        """The page copies the triangle, and torch all of A."""
        yield everywhere("wrong-copy", "the element of A", (copy == A) | (~inside & (copy == 0)), copy)

    is_solvable = np.diagonal(t, 0, -2, -1).all() and Matrices().holds(np.linalg.solve(t, self), {})
    return _tested(of_x) if is_solvable else None, _tested(of_copy)


@_on_matrices(
    "Slogdet",
    Designs(),
    self=Matrices("*b n n"),
    signOut=Operand("*b", dtype="self"),
    logOut=Operand("*b", dtype="self"),
)
def slogdet(self: Array, fmt: Format) -> Any:
    return factorizations.determinant(self, fmt)


@_on_matrices("Logdet", Designs(), self=Matrices("*b n n"), out=Operand("*b", dtype="self"))
def logdet(self: Array, fmt: Format) -> Value:
    sign, log = factorizations.determinant(self, fmt)
    may_wrap = (self.dtype.kind == "c") & (np.abs(np.angle(sign.centre)) + log.radius > math.pi)
    return Value(log.centre + np.log(sign.centre), np.where(may_wrap, np.inf, log.radius), log.arithmetic)


RECORDS = [linalg_qr, qr, svd, linalg_cholesky, inverse, triangular_solve, slogdet, logdet]
