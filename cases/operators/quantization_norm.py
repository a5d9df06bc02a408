"""A norm, and the quantization of its result."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.declaring.attributes import ByForm, OneOf
from cases.declaring.condition_texts import UNLISTED_FORM, UNLISTED_MIX
from cases.declaring.domains import Operand, Optional
from cases.declaring.dtype_tables import dtype_table
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.shorthands import Dtypes, ones_like, without_result
from cases.declaring.sizes import Size
from cases.operators.norm_group import GROUP_EPS, group_normalised
from cases.operators.norm_layer import (
    ROUNDS_THE_SUM,
    ada_normalised,
    as_output,
    layer_normalised,
    rms_gradients,
    rms_normalised,
    saved_rms,
)
from cases.operators.norm_parts import EPS, EXPANDED, affine, one_block, typed_as
from cases.operators.quantization_parts import (
    Choice,
    Divisors,
    Offsets,
    Scales,
    by_mode,
    dynamic,
    forms,
    int8,
    quantizer,
    scaled,
    steps,
    twin,
)
from oracles.bounds import stored

_X = "*rows *n"
_SOME, _ONE_AXIS = range(1, 9), range(1, 2)
_MIXES = [f"{x} {x} {x}" for x in ("float16", "bfloat16", "float32")]
_MIXES += [f"{x} float32 {offset}" for x in ("float16", "bfloat16") for offset in ("int32", "float32")]


def _has_one_output(absent: set[str]) -> bool:
    return "scales2" in absent


def _either_on_950(elsewhere: bool) -> OneOf:
    return OneOf(lambda line: [True, False] if line == "950" else [elsewhere])


def _static(y: Any, scale: Any, offset: Any, divides: bool = True) -> Any:
    return None if scale is None else steps(scaled(y, scale, divides), offset)


# LayerNorm and GroupNorm


def _widths_differ(call: Call) -> bool:
    return bool(call["gamma"].shape[-1:] != call["x"].shape[-1:])


@quantizer(
    "LayerNormQuant",
    along="n",
    x=_X,
    gamma=typed_as("x", "1 *n"),
    beta=typed_as("x", "1 *n"),
    scale=Divisors("1", dtype="x"),
    zeroPoints=Offsets("1", optional=True),
    quantMode=[0],
    epsilon=EPS,
    res=int8(_X),
    scaleOut=Operand("*rows", is_scratch=lambda: True),
    sizes={"n": Size(ranks=_ONE_AXIS, promised_from=one_block("x"))},
    conditions=[without_result("gamma-width", "gamma and x differ in their last axis", _widths_differ)],
)
def layer_norm_quant(
    x: Any, gamma: Any, beta: Any, scale: Any, zeroPoints: Any, epsilon: float, n: Shape
) -> Any:
    return _static(layer_normalised(x, n, gamma[0], beta[0], epsilon)[0], scale, zeroPoints), None


_SEQUENCES = "*b s *n"
_SCALE, _SHIFT = forms(*[["*b 1 *n", "*b *n"]] * 2)


@quantizer(
    "AdaLayerNormQuant",
    along="n",
    x=_SEQUENCES,
    scale=typed_as("x", _SCALE),
    shift=typed_as("x", _SHIFT),
    **dict.fromkeys(("weight", "bias", "smoothScales"), Optional("*n", dtype="x")),
    epsilon=EPS,
    quantMode=["dynamic"],
    out=int8(_SEQUENCES),
    quantScale="*b s",
    quantOffset=Optional("*b s", wanted=lambda: False),
    sizes={"n": Size(ranks=_ONE_AXIS)},
)
def ada_layer_norm_quant(
    x: Any, scale: Any, shift: Any, weight: Any, bias: Any, smoothScales: Any, epsilon: float
) -> Any:
    y = ada_normalised(x, scale, shift, weight, bias, epsilon)[0]
    return *dynamic(affine(y, smoothScales)), None


def _has_listed_scales(quantMode: str, absent: set[str]) -> bool:
    first, second, first_zero, second_zero = (
        f"{name}{k}" not in absent for name in ("scales", "zeroPoints") for k in (1, 2)
    )
    if quantMode == "static":
        return first and second_zero == (second and first_zero)
    return first >= second and not (first_zero or second_zero)


def _has_a_listed_mix(quantMode: str, line: str, dtypes: Dtypes) -> bool:
    is_alike = dtypes["scales1"] in (dtypes["x1"], "")
    return is_alike or line == "950" if quantMode == "static" else is_alike and dtypes["x1"] != "float32"


def _add_layer_norm_quant(
    name: str, gamma: str, bias: str, scales: str, *conditions: Condition, **more: Any
) -> Operator:
    def beside(domain: type[Operand], left_out: Any, **options: Any) -> Operand:
        return domain(scales, dtype="scales1", optional=True, left_out=left_out, **options)

    def is_single(line: str) -> bool | None:
        return None if line == "950" else True

    def is_dynamic(form: int) -> bool | None:
        return True if form > 2 else None

    def row_scales(is_scratch: Any) -> Operand:
        return Operand(lambda rows, n: (*rows, *n)[:-1], is_scratch=is_scratch)

    @quantizer(
        name,
        *ROUNDS_THE_SUM,
        along="n",
        x1=_X,
        x2=typed_as("x1"),
        gamma=typed_as("x1", gamma),
        beta=typed_as("x1", gamma),
        bias=Optional(bias, dtype="x1"),
        scales1=Scales(scales, by_mode, dtype=("x1", "float32"), optional=True),
        scales2=beside(Scales, is_single, power=by_mode),
        zeroPoints1=beside(Offsets, is_dynamic),
        zeroPoints2=beside(Offsets, lambda form, line: is_dynamic(form) or is_single(line)),
        epsilon=EPS,
        **dict.fromkeys(("additionalOutput", "divMode"), _either_on_950(False)),
        y1Out=int8(_X),
        y2Out=int8(_X, is_scratch=_has_one_output),
        xOut=typed_as("x1", is_scratch=lambda additionalOutput: not additionalOutput),
        layernormRes=typed_as("x1"),
        outScales1Out=row_scales(lambda quantMode: quantMode == "static"),
        outScales2Out=row_scales(lambda quantMode, absent: quantMode == "static" or _has_one_output(absent)),
        sizes={"n": Size(ranks=_SOME, promised_from=one_block("x1"))},
        conditions=[
            Condition("the page forbids this set of scales and zero points", _has_listed_scales, "scales1"),
            Condition(UNLISTED_MIX, _has_a_listed_mix),
            *conditions,
        ],
        **more,
    )
    def add_layer_norm_quant(
        rounds: bool,
        x1: Any,
        x2: Any,
        gamma: Any,
        beta: Any,
        bias: Any,
        scales1: Any,
        scales2: Any,
        zeroPoints1: Any,
        zeroPoints2: Any,
        quantMode: str,
        epsilon: float,
        divMode: bool,
        n: Shape,
        dtypes: Dtypes,
    ) -> Any:
        x = affine(x1 + x2, None, bias)
        summed = as_output(x, dtypes["x1"]) if rounds else x
        y = layer_normalised(summed, n, gamma.reshape(n), beta.reshape(n), epsilon)[0]
        results = {"xOut": x, "layernormRes": y}
        y = stored(y, dtypes["x1"]) if "layernormRes" in dtypes else y  # the page calls that output y
        for k, scale, offset in ((1, scales1, zeroPoints1), (2, scales2, zeroPoints2)):
            if quantMode == "static":
                results[f"y{k}Out"] = _static(y, scale, offset, divMode)
            else:
                results[f"y{k}Out"], results[f"outScales{k}Out"] = dynamic(affine(y, scale))
        return results

    return add_layer_norm_quant


add_layer_norm_quant = _add_layer_norm_quant(
    "AddLayerNormQuant",
    "*n",
    f"*n | {_X} | *n | {_X} | *n",
    "*n",
    Condition(
        UNLISTED_FORM, lambda quantMode, rows, n: quantMode == "static" or (rows and len(n) == 1), "gamma"
    ),
    quantMode=ByForm(*["static"] * 3, *["dynamic"] * 2),
)
# In the dynamic mode, its page wants a gamma of several axes, and also a scale for each last axis of x.
add_layer_norm_quant_v2 = _add_layer_norm_quant(
    "AddLayerNormQuantV2",
    "1 *n | *n | *n",
    f"{_X} | {_X} | *n",
    "1 | *n | *n",
    Condition("gamma has too many axes", lambda form, n: form or len(n) == 1, about="gamma"),
    Condition(
        UNLISTED_FORM, lambda line, form, absent: line == "950" or (not form and _has_one_output(absent))
    ),
    quantMode=Choice("static", uncovered=["dynamic"]),
)


@quantizer(
    "GroupNormSiluQuant",
    regrouped=True,
    along="c s",
    self="b group*c *s",
    gamma=Optional("group*c", dtype="self"),
    beta=typed_as("self", "group*c"),  # the page says that NULL stands for ones, and not for zeros
    quantScale=Divisors("group*c | 1"),
    group=OneOf(2, 1, 3, 32, up_to=2**31 - 1),
    eps=GROUP_EPS,
    activateSilu=[True],
    out=int8("b group*c *s"),
    meanOut=typed_as("self", "b group"),
    rstdOut=typed_as("self", "b group"),
)
def group_norm_silu_quant(
    self: Any, gamma: Any, beta: Any, quantScale: Any, group: int, eps: float, s: Shape
) -> Any:
    y, mean, rstd = group_normalised(self, gamma, beta, group, eps, 1)
    return _static(y, quantScale.reshape(quantScale.size, *[1] * len(s)), None), mean, rstd


# RmsNorm


def _rms_norm_quant(name: str, scale: str, is_optional: bool, **more: Any) -> Operator:
    gamma, beta, scale = forms(["*n", "1 *n"], ["1 *n", "*n"], scale.split("|"))
    table = dtype_table("x | scale | offset", "float16 float16 int8", "bfloat16 bfloat16 int8", *_MIXES)

    @quantizer(
        name,
        along="n",
        x=_X,
        gamma=typed_as("x", gamma),
        beta=typed_as("x", beta, optional=is_optional),
        scale=Scales(scale, by_mode),
        offset=Offsets(scale, optional=is_optional),
        epsilon=EPS,
        y=int8(_X),
        sizes={"n": Size(ranks=_ONE_AXIS, promised_from=one_block("x"))},
        defaults={"divMode": True},
        options={"mixes": lambda line: table},
        **more,
    )
    def rms_norm_quant(
        x: Any, gamma: Any, beta: Any, scale: Any, offset: Any, epsilon: float, divMode: bool, n: Shape
    ) -> Any:
        y, rstd = rms_normalised(x, gamma.reshape(n), epsilon, n)
        y = affine(scaled(affine(y, None, beta), scale, divMode), None, offset)
        # Only the first version's page gives NaN a result.
        return {"y": steps(y if is_optional else np.where(np.isnan(y) & ~y.unknown, 0, y)), "rstd": rstd}

    return rms_norm_quant


@quantizer(
    "RmsNormGradQuant",
    *EXPANDED,
    regrouped=True,
    along="n",
    dy=_X,
    x=typed_as("dy"),
    rstd=Operand("*rows | *rows *ones", saved=saved_rms),
    gamma=Operand("*n", dtype=("dy", "float32")),
    scalesX=Scales("1", by_mode, dtype=("dy", "float32")),
    offsetX=Offsets("1", optional=True),
    quantMode=["static"],
    divMode=[True, False],
    dxOut=int8(_X),
    dgammaOut="*n",
    sizes={"rows": Size(ranks=_SOME), "n": Size(ranks=_SOME), "ones": ones_like("n")},
)
def rms_norm_grad_quant(
    expanded: bool, dy: Any, x: Any, rstd: Any, gamma: Any, scalesX: Any, offsetX: Any, divMode: bool
) -> Any:
    dx, dgamma = rms_gradients(expanded, dy, x, rstd, gamma)
    return _static(dx, scalesX, offsetX, divMode), dgamma


def _add_rms(rounds: bool, x1: Any, x2: Any, gamma: Any, epsilon: float, n: Shape) -> tuple[Any, Any]:
    x = x1 + x2
    return x, rms_normalised(as_output(x, x1.dtype) if rounds else x, gamma.reshape(n), epsilon, n)[0]


def _add_rms_mixes(line: str) -> list[Mapping[str, str]]:
    rows = ["float16 float32 int32", "bfloat16 bfloat16 bfloat16", *_MIXES]
    columns = "x1 | scales1 scales2 | zeroPoints1 zeroPoints2"
    return dtype_table(columns, *rows[: {"950": None, "INF": 1}.get(line, 2)])


def _add_rms_norm_quant(name: str, gamma: str, scales: str, *conditions: Condition, **more: Any) -> Operator:
    """The forms after the first have one scale and one zero point for the whole tensor."""

    def second(domain: type[Operand], **options: Any) -> Operand:
        return domain(scales, optional=True, left_out=lambda form: True if form else None, **options)

    @quantizer(
        name,
        *ROUNDS_THE_SUM,
        along="n",
        x1=_X,
        x2=typed_as("x1"),
        gamma=typed_as("x1", gamma),
        scales1=Scales(scales, by_mode),
        scales2=second(Scales, power=by_mode),
        zeroPoints1=Offsets(scales, optional=True, left_out=lambda form: False if form else None),
        zeroPoints2=second(Offsets),
        beta=Optional(gamma, dtype="x1"),
        axis=[-1],
        epsilon=EPS,
        y1Out=int8(_X),
        y2Out=int8(_X, is_scratch=_has_one_output),
        defaults={"beta": None},
        conditions=[
            Condition(UNLISTED_FORM, lambda absent: "zeroPoints2" in absent or not _has_one_output(absent)),
            *conditions,
        ],
        options={"mixes": _add_rms_mixes},
        **more,
    )
    def add_rms_norm_quant(
        rounds: bool,
        x1: Any,
        x2: Any,
        gamma: Any,
        scales1: Any,
        scales2: Any,
        zeroPoints1: Any,
        zeroPoints2: Any,
        beta: Any,
        epsilon: float,
        divMode: bool,
        n: Shape,
        dtypes: Dtypes,
    ) -> Any:
        x, normed = _add_rms(rounds, x1, x2, gamma, epsilon, n)
        y = affine(stored(normed, x1.dtype) if dtypes.get("rmsNormOut") else normed, None, beta)
        first = _static(y, scales1, zeroPoints1, divMode)
        second = _static(y, scales2, zeroPoints2, divMode)
        return {"y1Out": first, "y2Out": second, "xOut": x, "rmsNormOut": normed}

    return add_rms_norm_quant


def _gives_the_norm(form: int, absent: set[str]) -> bool:
    return bool(form) and "beta" in absent


def _is_listed_per_tensor(form: int, line: str, absent: set[str], divMode: bool, n: Shape) -> bool:
    inputs = absent - {"beta"} == {"scales2", "zeroPoints2"}
    return not form or (line != "INF" and inputs and divMode and len(n) == 1)


add_rms_norm_quant = _add_rms_norm_quant(
    "AddRmsNormQuant",
    "*n",
    "*n",
    divMode=_either_on_950(True),
    xOut=typed_as("x1"),
    sizes={"n": Size(ranks=_SOME, promised_from=one_block("x1"))},
)
add_rms_norm_quant_v2 = _add_rms_norm_quant(
    "AddRmsNormQuantV2",
    "*n | *n | 1 *n",
    "*n | 1 | 1",
    Condition(UNLISTED_FORM, _is_listed_per_tensor),
    divMode=[True, True, False],
    xOut=Optional(typed_as("x1"), wanted=lambda form, absent: not _gives_the_norm(form, absent)),
    rmsNormOut=Optional(typed_as("x1"), wanted=_gives_the_norm),
    # With one element in a row, nothing tells the forms apart.
    sizes={"n": Size(ranks=_SOME, promised_from=lambda line: 32 if line == "INF" else 2)},
)


def _asked(outputMask: tuple[bool, ...] | None, absent: set[str]) -> tuple[bool, ...]:
    return outputMask or (True, "smoothScale2" not in absent)


def _uses_each_smoothing(asked: tuple[bool, ...], absent: set[str]) -> bool:
    return all(is_asked or f"smoothScale{k}" in absent for k, is_asked in enumerate(asked, 1))


def _has_the_first_smoothing(outputMask: Any, absent: set[str]) -> bool:
    return bool(outputMask) or "smoothScale1" not in absent or "smoothScale2" in absent


_MASKS = (None, (True, True), None, (True, False), (False, True))


@quantizer(
    "AddRmsNormDynamicQuantV2",
    *ROUNDS_THE_SUM,
    along="n",
    x1=_X,
    x2=typed_as("x1"),
    gamma=typed_as("x1", "*n"),
    **dict.fromkeys(("smoothScale1", "smoothScale2", "beta"), Optional("*n", dtype="x1")),
    epsilon=EPS,
    outputMask=Choice(lambda line: _MASKS[:1] if line == "950" else _MASKS, optional=True),
    y1Out=int8(_X, is_scratch=lambda asked: not asked[0]),
    y2Out=int8(
        lambda asked, rows, n: (*rows, *n) if asked[1] else (1,), is_scratch=lambda asked: not asked[1]
    ),
    xOut=typed_as("x1"),
    scale1Out=Operand("*rows", is_scratch=lambda asked: not asked[0]),
    scale2Out=Operand("*rows", is_scratch=lambda asked: not asked[1]),
    sizes={"n": Size(ranks=_ONE_AXIS)},
    defaults={"beta": None, "outputMask": None},
    derived={"asked": _asked},
    conditions=[
        Condition("only the second smoothing scale is given", _has_the_first_smoothing, "smoothScale1"),
        Condition(UNLISTED_FORM, _uses_each_smoothing),
    ],
)
def add_rms_norm_dynamic_quant(
    rounds: bool,
    x1: Any,
    x2: Any,
    gamma: Any,
    smoothScale1: Any,
    smoothScale2: Any,
    beta: Any,
    epsilon: float,
    asked: tuple[bool, ...],
    n: Shape,
) -> Any:
    x, y = _add_rms(rounds, x1, x2, gamma, epsilon, n)
    y, results = affine(y, None, beta), {"xOut": x}
    for k, smooth in enumerate((smoothScale1, smoothScale2), 1):
        if asked[k - 1]:
            results[f"y{k}Out"], results[f"scale{k}Out"] = dynamic(affine(y, smooth))
    return results


RECORDS = [
    *(layer_norm_quant, ada_layer_norm_quant, add_layer_norm_quant, add_layer_norm_quant_v2),
    group_norm_silu_quant,
    _rms_norm_quant("RmsNormQuant", "1", False),
    _rms_norm_quant(
        "RmsNormQuantV3",
        "*n | 1",
        True,
        divMode=[True, False],
        outputRstd=[True, False],
        rstd=Optional("*rows 1", wanted=lambda outputRstd: outputRstd),
    ),
    *(rms_norm_grad_quant, add_rms_norm_quant, add_rms_norm_quant_v2),
    *(twin(add_rms_norm_dynamic_quant, "AddRmsNormDynamicQuant"), add_rms_norm_dynamic_quant),
]
