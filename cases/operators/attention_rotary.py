"""The records of what comes before attention: rotary position embeddings, and the split into heads."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cases.declaring.attributes import OneOf
from cases.declaring.condition_texts import NOT_OFFERED
from cases.declaring.domains import Operand, Optional
from cases.declaring.few_inputs import FewInputs
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.record import operator
from cases.declaring.sizes import Size
from oracles.bounds import stored

_MODES = ("half", "interleave", "quarter", "interleave-half")
_X = "p q r 2*half"
# The first three are for one axis of positions, and the last is for Ascend 950.
_TABLES = ("1 q 1", "1 1 r", "p 1 1", "p q 1", "p 1 r", "p q r", "1 1 1")
_POSITION_AXES = (1, 2, 0, 1, 2, 1)
_TABLE = " | ".join(f"{each} 2*half" for each in _TABLES)
_WIDTHS = (16, 32, 64, 80, 96, 128, 256, 512, 894)
_LARGE = [
    *(((2, 3, 2, width), {"mode": mode, "form": 0}) for width in _WIDTHS for mode in (0, 1)),
    *(((2, 257, 4, 64), {"mode": mode, "form": 0}) for mode in (0, 1)),
    *(((1, 4, 259, 64), {"mode": mode, "form": 1}) for mode in (0, 1)),
    *(((33, 2, 30, 16), {"mode": mode, "form": 0}) for mode in (0, 1)),
    ((999, 1, 3, 16), {"mode": 0, "form": 1}),
    ((4099, 1, 2, 8), {"mode": 1, "form": 2}),
]


def _rotated(x: Any, mode: str) -> Any:
    """Each pair (a, b) becomes (-b, a). The mode says how far apart a and b lie."""
    apart = {"half": x.shape[-1] // 2, "quarter": x.shape[-1] // 4, "interleave": 1}[mode]
    pairs = x.reshape(-1, 2, max(apart, 1))
    return np.stack([-pairs[:, 1], pairs[:, 0]], 1).reshape(x.shape)


def _is_offered(form: int, mode: int, p: int, q: int, r: int) -> bool:
    if form >= len(_POSITION_AXES) or mode > 1 or (mode and form > 2):
        return False
    others = [size for axis, size in enumerate((p, q, r)) if axis != _POSITION_AXES[form]]
    return math.prod(others) < 1000


_ROTARY: dict[str, Any] = {
    "family": "attention",
    "mode": OneOf(0, 1, up_to=3),
    "sizes": {"half": Size(promised=447)},
    "options": {"inputs": FewInputs(lambda known: [("half", None)], examples=_LARGE, longest=(3, 9, 4, 140))},
    "conditions": [Condition(NOT_OFFERED, _is_offered)],
}


@operator(
    "RotaryPositionEmbedding",
    along="half",
    x=_X,
    cos=Operand(_TABLE, dtype="x"),
    sin=Operand(_TABLE, dtype="x"),
    out=Operand(_X, dtype="x"),
    **_ROTARY,
)
def rotary(x: Any, cos: Any, sin: Any, mode: int) -> Any:
    return x * cos + _rotated(x, _MODES[mode]) * sin if mode < 2 else None


_TABLE_GRADIENT = Operand(_TABLE, dtype="dy", is_scratch=lambda absent: "xOptional" in absent)


@operator(
    "RotaryPositionEmbeddingGrad",
    along="p q r half",
    dy=_X,
    cos=Operand(_TABLE, dtype="dy"),
    sin=Operand(_TABLE, dtype="dy"),
    xOptional=Optional(_X, dtype="dy"),
    dxOut=Operand(_X, dtype="dy"),
    dcosOut=_TABLE_GRADIENT,
    dsinOut=_TABLE_GRADIENT,
    **_ROTARY,
)
def rotary_gradient(dy: Any, cos: Any, sin: Any, xOptional: Any, mode: int) -> Any:
    if mode > 1:
        return None
    dx = dy * cos - _rotated(dy * sin, _MODES[mode])
    if xOptional is None:
        return dx, None, None
    axes = tuple(axis for axis in range(3) if cos.shape[axis] == 1)
    factors = xOptional, _rotated(xOptional, _MODES[mode])
    return dx, *((dy * each).sum(axes, keepdims=True) for each in factors)


def _in_place(name: str) -> Operator:
    @operator(
        name,
        family="attention",
        along="",
        queryRef="b s nq 128",
        keyRef=Operand("b s nk 128", dtype="queryRef"),
        cos=Operand("b s 1 128", dtype="queryRef"),
        sin=Operand("b s 1 128", dtype="queryRef"),
        layout=OneOf(1, up_to=3),
        rotaryMode=_MODES[:3],
        defaults={"rotaryMode": "half"},
        sizes={"nk": Size(drawn=lambda choose: choose.pick((2, 1, 3, 8)))},
        options={
            "inputs": FewInputs(
                lambda known: (),
                examples=[
                    ((1, 3, 32, 128), {"nk": 32}),
                    ((2, 131, 1, 128), {"nk": 1}),
                    ((67, 1, 4, 128), {}),
                ],
                longest=(2, 3, 4, 128),
            )
        },
        # More heads overflow the 192 KiB of the unified buffer, by the page's sum.
        conditions=[
            Condition(
                NOT_OFFERED,
                lambda layout, nq, nk: layout == 1 and nq + nk <= 74,
            )
        ],
    )
    def apply(queryRef: Any, keyRef: Any, cos: Any, sin: Any, rotaryMode: str, dtypes: Any) -> Any:
        def product(a: Any, b: Any) -> Any:
            """The page says that only bfloat16 is widened."""
            return stored(a * b, "float16") if dtypes["queryRef"] == "float16" else a * b

        return tuple(product(x, cos) + product(_rotated(x, rotaryMode), sin) for x in (queryRef, keyRef))

    return apply


_HEADS = Operand("b numHeads t d", dtype="qkv")


@operator(
    "TransformBiasRescaleQkv",
    family="attention",
    along="d",
    qkv="b t 3*numHeads*d",
    qkvBias=Operand("3*numHeads*d", dtype="qkv"),
    numHeads=OneOf(2, 1, 3, 12, up_to=2**31),
    qOut=_HEADS,
    kOut=_HEADS,
    vOut=_HEADS,
    options={
        "inputs": FewInputs(
            lambda known: [("d", None)],
            examples=[
                ((b, t, 3 * heads * d), {"numHeads": heads})
                for b, t, heads, d in (
                    (1, 33, 12, 64),
                    (2, 5, 32, 128),
                    (1, 4099, 1, 8),
                    (67, 3, 2, 17),
                    (1, 2, 1, 8195),
                )
            ],
            longest=(3, 9, 400),
        )
    },
)
def split_into_heads(qkv: Any, qkvBias: Any, numHeads: int, d: int) -> Any:
    parts = (qkv + qkvBias).reshape(*qkv.shape[:2], 3, numHeads, d).transpose(2, 0, 3, 1, 4)
    return parts[0] / np.sqrt(parts.lifted(max(d, 1))), parts[1], parts[2]


RECORDS = [
    rotary,
    rotary_gradient,
    *map(_in_place, ("ApplyRotaryPosEmb", "ApplyRotaryPosEmbV2")),
    split_into_heads,
]
