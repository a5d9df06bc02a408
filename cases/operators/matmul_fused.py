"""The members of the family matmul that serve one step of a model: each has only a few forms."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.declaring.attributes import AnyNumber, ByForm, OneOf
from cases.declaring.domains import Between, Indices, Operand, Optional
from cases.declaring.few_inputs import FewInputs
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.record import operator
from cases.declaring.shorthands import Dtypes, without_result
from cases.declaring.size_drawing import SizeDrawing
from cases.declaring.sizes import ITEMS, Known, Size
from cases.declaring.sparing import SparingInputs, sparing
from cases.inputs.randomness import Chooser
from cases.operators import cube
from cases.rules.expectation import Rule
from oracles.bounds import erf, stored


class _SecondHasOneMoreAxis(SizeDrawing):
    def _with_first_input(
        self, shape: Shape, dtypes: Mapping[str, str], choose: Chooser, wish: Known
    ) -> Known | None:
        known = super()._with_first_input(
            shape, dtypes, choose, wish | {ITEMS: 2, "form": int(len(shape) < 4)}
        )
        if known:
            first, last = known["e"][0], choose.pick((3, 1, 2, 17) if math.prod(shape) < 2**14 else (2,))
            known["e"] = first, (last,) if known["form"] else (*first, last)
        return known


class _EinsumInputs(SparingInputs):
    @functools.cached_property
    def drawing(self) -> SizeDrawing:
        return _SecondHasOneMoreAxis(self.shapes)


_EQUATIONS = "abcd,abced->abce", "a,b->ab"


def _relettered(equation: str) -> str:
    letters = dict.fromkeys(filter(str.isalpha, equation))
    return equation.translate({ord(each): ord("a") + k for k, each in enumerate(letters)})


class _Equation(ByForm):
    """Other letters give the same result, although the page refuses them."""

    def allows(self, value: Any, known: Known) -> bool:
        return super().allows(_relettered(value or ""), known)


@operator(
    "Einsum",
    family="matmul",
    along="d",
    tensors=Between("*e d | *e", varying="e"),
    equation=_Equation(*_EQUATIONS),
    output=Operand(lambda form, e: e[0] + e[1] if form else e[1], dtype="tensors"),
    conditions=[
        Condition(
            "the tensors do not have the shapes of the equation",
            lambda form, e: tuple(map(len, e)) == ((1, 1) if form else (3, 4)) and (form or e[0] == e[1][:3]),
            about="tensors",
        ),
        Rule(
            "equation",
            "equation is not written as the page writes it",
            lambda call, _: call["equation"] != _relettered(call["equation"]) in _EQUATIONS,
        ),
    ],
    options={"all_ranks": range(1, 5, 3)},
)
def einsum(tensors: Any, form: int) -> Any:
    first, second = tensors
    return first[:, None] * second if form else (second @ first[..., None])[..., 0]


FUSIONS = {
    "": lambda y, x3: y,
    "relu": lambda y, x3: np.maximum(y, 0),
    "add": lambda y, x3: y + x3,
    "mul": lambda y, x3: y * x3,
    "gelu_erf": lambda y, x3: y * (1 + erf(y * math.sqrt(0.5))) * 0.5,
    "gelu_tanh": lambda y, x3: y * (1 + np.tanh((y + y * y * y * 0.044715) * math.sqrt(2 / math.pi))) * 0.5,
}
_FUSED_FORMS = [("", "n"), ("relu", "n"), *((each, "1 n") for each in FUSIONS), ("add", "n"), ("mul", "n")]


def _by_fusion(matrix: str) -> str:
    """Only the first two fusions take batches."""
    return "|".join(f"*b {matrix}" if fusion in ("", "relu") else matrix for fusion, _ in _FUSED_FORMS)


def _has_wrong_nulls(call: Call) -> bool:
    fusion = call["fusedOpType"]
    return (fusion in ("add", "mul") and call.args["x3"] is None) or (
        "gelu" in fusion and call.args["bias"] is not None
    )


def _is_offered(fusedOpType: str, cubeMathType: int, dtypes: Dtypes) -> bool:
    return dtypes["x1"] != "float32" or (cubeMathType == cube.USE_HF32 and "gelu" not in fusedOpType)


@sparing
@operator(
    "FusedMatmul",
    family="matmul",
    along="k",
    x1=Between(_by_fusion("m k")),
    x2=Between(_by_fusion("k n"), dtype="x1"),
    bias=Optional(
        Between("|".join(shape for _, shape in _FUSED_FORMS)),
        dtype=("x1", "float32"),
        left_out=lambda form: form in (2, 4) or "gelu" in _FUSED_FORMS[form][0],
    ),
    x3=Optional("m n", dtype="x1", left_out=lambda form: _FUSED_FORMS[form][0] not in ("add", "mul")),
    fusedOpType=ByForm(*(fusion for fusion, _ in _FUSED_FORMS)),
    cubeMathType=OneOf(lambda dtypes: (3, 3, 3, 0, 1, 2, 4) if dtypes["x1"] == "float32" else range(5)),
    y=Operand(_by_fusion("m n"), dtype="x1"),
    sizes={"b": Size(ranks=range(5))},
    conditions=[
        cube.offered("x1"),
        Condition(cube.NOT_OFFERED, _is_offered),
        Condition(
            "x3 is given to a fusion that has no use for it",
            lambda fusedOpType, absent: "x3" in absent or fusedOpType in ("add", "mul"),
        ),
        without_result("fusion-null", "x3 or bias is NULL or not NULL against the fusion", _has_wrong_nulls),
    ],
)
def fused_matmul(x1: Any, x2: Any, bias: Any, x3: Any, fusedOpType: str, cubeMathType: int, line: str) -> Any:
    def affine(a: Any, b: Any, c: Any) -> Any:
        return a @ b if c is None else a @ b + c

    return FUSIONS[fusedOpType](cube.product(affine, x1, x2, cubeMathType, line, bias), x3)


_AS_IT_IS, _BATCH_SECOND, _TRANSPOSED = (0, 1, 2), (1, 0, 2), (0, 2, 1)


def _transposed_product(
    x1: Any,
    x2: Any,
    permX1: Shape,
    permX2: Shape,
    cubeMathType: int,
    batchSplitFactor: int,
    absent: set[str],
    m: int,
    line: str,
) -> Any:
    if len(absent) < 2:
        return None
    out = cube.product(np.matmul, x1.transpose(permX1), x2.transpose(permX2), cubeMathType, line).swapaxes(
        0, 1
    )
    return out if batchSplitFactor == 1 else out.reshape(m, batchSplitFactor, -1).swapaxes(0, 1)


def _transposing(name: str, tile: int, **sizes: Size) -> Operator:
    """k and n count tiles, of which FRACTAL_NZ takes only whole ones here."""

    def is_within_limits(line: str, form: int, batchSplitFactor: int, b: int, k: int, n: int) -> bool:
        is_plain = form in (1, 2) and batchSplitFactor == 1 and tile == 1
        fits = max(b, tile * n) < 2**16 and (is_plain or (form < 2 and (b * k if form else k) * tile < 2**16))
        return fits or line == "950"

    k, n = f"{tile}*k", f"{tile}*n"
    declare = operator(
        name,
        family="matmul",
        along="k",
        x1=Between(f"b m {k} | m b {k} | m b {k} | b m {k}"),
        x2=Between(f"b {k} {n} | b {k} {n} | b {n} {k} | b {n} {k}", dtype="x1"),
        bias=Optional(n, dtype="x1", left_out=lambda: True),
        scale=Optional(f"b*{n}", dtype="int64", left_out=lambda: True),
        permX1=ByForm(_AS_IT_IS, _BATCH_SECOND, _BATCH_SECOND, _AS_IT_IS),
        permX2=ByForm(_AS_IT_IS, _AS_IT_IS, _TRANSPOSED, _TRANSPOSED),
        permY=[_BATCH_SECOND],
        cubeMathType=range(4),
        batchSplitFactor=OneOf(1, 1, 2, 3, up_to=2**31 - 1),
        out=lambda b, m, n, batchSplitFactor: (
            (m, b, tile * n)
            if batchSplitFactor == 1
            else (batchSplitFactor, m, b * tile * n // batchSplitFactor)
        ),
        sizes=sizes,
        conditions=[
            Condition(
                "batchSplitFactor does not divide the batch",
                lambda b, batchSplitFactor: not b % batchSplitFactor,
                "batchSplitFactor",
            ),
            Condition("a bias or a scale is given", lambda absent: len(absent) == 2),
            Condition("this product line does not offer such a product", is_within_limits),
            cube.offered("x1"),
        ],
        examples=[
            ((16, 32, 512), {"form": 0, "n": 128 // tile, "batchSplitFactor": each}) for each in (1, 1, 4, 4)
        ],
    )
    return sparing(declare(_transposed_product))


transpose_batch_mat_mul = _transposing("TransposeBatchMatMul", 1)
_in_tiles = _transposing("TransposeBatchMatMulWeightNz", 16, n=Size(affordable=8))
_in_tiles = replace(_in_tiles, inputs=FewInputs(**vars(_in_tiles.inputs), longest=(9, 40, 300)))


class _AfterTheSizes(AnyNumber):
    FOLLOWS_SIZES = True

    def uses(self) -> tuple[str, ...]:
        return ("layers", "part")


@sparing
@operator(
    "AddLora",
    family="matmul",
    along="h r",
    y=Between("b 16*whole"),
    x=Between("b 16*h | b 16*r"),
    weightB=Between("w layers 16*part 16*r"),
    indices=Indices("b", below="w"),
    weightAOptional=Optional(
        Between("w layers 16*r 16*h | w layers 16*r 16*r"), left_out=lambda form: form == 1
    ),
    layerIdx=_AfterTheSizes(lambda layers: (layers - 1, 0)),
    scale=[1.0, 2.0, 0.25, -1.5],
    yOffset=_AfterTheSizes(lambda whole, part: (0, 16 * (whole - part), 16 * ((whole - part) // 2))),
    ySliceSize=_AfterTheSizes(lambda part: (16 * part,)),
    out="b 16*whole",
    sizes={
        "whole": Size(promised=8192, affordable=65),
        "part": Size(at_most=lambda whole: whole, follows=True, affordable=17),
        "h": Size(affordable=33),
        "r": Size(promised=8, affordable=8),
        "w": Size(promised=32, affordable=3),
        "layers": Size(promised=32, affordable=2),
        "b": Size(affordable=130),
    },
    conditions=[
        Condition(
            "x does not have the width of weightB's rows", lambda form, absent: form or not absent, "x"
        ),
        Condition(
            "layerIdx, yOffset or ySliceSize does not fit the tensors",
            lambda layerIdx, layers, yOffset, ySliceSize, whole, part: (
                0 <= layerIdx < layers and 0 <= yOffset <= 16 * (whole - part) and ySliceSize == 16 * part
            ),
            about="yOffset",
        ),
    ],
)
def add_lora(
    y: Any,
    x: Any,
    weightB: Any,
    indices: Any,
    weightAOptional: Any,
    layerIdx: int,
    scale: float,
    yOffset: int,
    ySliceSize: int,
) -> Any:
    out = y.copy()
    for group in np.unique(indices):
        rows = indices == group
        # The second product takes the first as a float16 operand of the cube unit.
        low = (
            x[rows]
            if weightAOptional is None
            else stored(x[rows] @ weightAOptional[group, layerIdx].T, "float16")
        )
        place = rows, slice(yOffset, yOffset + ySliceSize)
        out[place] = (y[place] + low @ weightB[group, layerIdx].T * scale).settled()
    return out


RECORDS = [sparing(einsum, _EinsumInputs), fused_matmul, transpose_batch_mat_mul, _in_tiles, add_lora]
