"""The records of fused attention. Its versions share their parameters, and each has those of its page."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from cases.abi.call import Call
from cases.declaring.attributes import AnyNumber, ByForm, Null, OneOf
from cases.declaring.condition_texts import NOT_OFFERED
from cases.declaring.domains import Operand, Optional
from cases.declaring.formula import Alternative
from cases.declaring.named_shapes import Condition, NamedShapes
from cases.declaring.operator import Operator
from cases.declaring.record import operator
from cases.declaring.sizes import ITEMS, Known, Size
from cases.families.attention_formula import ADD_THEN_SCALE, LANES, as_statistic, attend, gradients
from cases.families.attention_inputs import AttentionInputs, RopeInputs
from cases.families.attention_plan import (
    BAND,
    DECODE,
    FUSED,
    NO_LIMIT,
    PROMPT,
    TRAINING,
    Mask,
    Plan,
    is_sound,
)
from cases.messages import msg
from cases.rules.expectation import SILENT, Rule

_NAMES = {
    "keyIn": "key",
    "keyInRope": "keyRope",
    "realShift": "pseShift",
    "headNum": "numHeads",
    "attentionOutOut": "attentionOut",
    "actualSeqLengths": "actualSeqQLen",
    "actualSeqLengthsKv": "actualSeqKvLen",
    "softmaxOutLayout": "softmaxLayout",
    "softmaxInLayout": "softmaxLayout",
}
# Reserved parameters, and those of prefixes, split sequences, quantisation, paging, left padding and MLA.
_NULLS = """
    paddingMask softmaxIn prefix qStartIdx kvStartIdx deqScale1 deqScale2 dequantScale1 dequantScale2
    quantScale1 quantScale2 quantOffset2 antiquantScale antiquantOffset keyAntiquantScale keyAntiquantOffset
    valueAntiquantScale valueAntiquantOffset blockTable blocktable queryPaddingSize kvPaddingSize
    keySharedPrefix valueSharedPrefix actualSharedPrefixLen queryRope keyRope keyRopeAntiquantScale
    dequantScaleQuery learnableSink
"""
_IN_DEPTH = ("FlashAttentionScore", "PromptFlashAttentionV3", "IncreFlashAttentionV4")
"""The others have the kernels of these, or cost most for each call."""
_ZEROS = "blockSize antiquantMode keyAntiquantMode valueAntiquantMode queryQuantMode"
_DEFAULTS = {
    **dict.fromkeys(("dropMask", "actualSeqQLen", "actualSeqKvLen", "numKeyValueHeads")),
    **dict.fromkeys(("maskShape", "biasShape", "dropBytes", "queryRope", "keyRope")),
    "keepProb": 1.0,
    "preTokens": NO_LIMIT,
    "nextTokens": NO_LIMIT,
    "sparseMode": 0,
    "softmaxLayout": "",
    "innerPrecise": 1,
    "pseType": 0,
    "narrowValues": False,
    "alignsBias": False,
}


class _Lengths(AnyNumber):
    """A list that AttentionInputs draws to fit the sizes."""

    optional = True

    def edges(self, known: Known, drawn: Any) -> Iterator[Any]:
        yield from (None, (), (-1,), (*(drawn or ()), 1))


def _shape(layouts: Sequence[str], heads: str, length: str, width: str) -> str:
    sizes = {"B": "b", "N": heads, "S": length, "T": length, "D": width, "H": f"{heads}*{width}"}
    return " | ".join(" ".join(sizes[axis] for axis in layout[:4]) for layout in layouts)


def _statistic(layouts: Sequence[str]) -> str:
    return f"sq numHeads {LANES}" if "TND" in layouts else f"b numHeads sq {LANES}"


def _fits(name: str, holds: Callable[..., Any]) -> Condition:
    return Condition(
        msg("the shape of {name} does not fit the other arguments", name=name), holds, about=name
    )


def _heads_fit(numHeads: int, nk: int, numKeyValueHeads: int | None) -> bool:
    is_as_stated = numKeyValueHeads is None or (numKeyValueHeads or numHeads) == nk
    return 0 < nk <= numHeads <= 256 and not numHeads % nk and is_as_stated


def _is_offered(plan: Plan, d: int, dv: int, narrowValues: bool, alignsBias: bool) -> bool:
    """What the pages' lists of constraints ask for, beyond the limits of single sizes."""
    if not (plan.scores and dv) or dv > d or (dv < d and not narrowValues):
        return False
    if plan.stage == TRAINING:
        return 0 < plan.keepProb <= 1 and (plan.keepProb == 1) == (
            plan.is_packed or "dropMask" in plan.absent
        )
    if plan.numHeads > 64 * plan.nk or (plan.sparseMode and "attenMask" in plan.absent):
        return False
    if plan.decodes:
        if alignsBias and d % 16 and "pseShift" not in plan.absent:
            return False
        has_no_window = not plan.sparseMode and min(plan.preTokens, plan.nextTokens) >= plan.sk
        return plan.sq == 1 and has_no_window and plan.innerPrecise < 2 and plan.inputLayout != "BNSD_BSND"
    is_aligned = not d % 16 or (plan.stage == PROMPT and plan.b <= 128)
    return is_aligned and (plan.numHeads * d < 65535 or plan.inputLayout[:4] == "BNSD")


_CONDITIONS = [
    _fits("key", _heads_fit),
    Condition(
        "the lengths of the sequences do not fit the tensors",
        lambda plan: plan.has_legal_lengths,
        "actualSeqKvLen",
    ),
    Condition(NOT_OFFERED, _is_offered),
    Condition("the operands are quantised", lambda dtypes: dtypes["query"] != "int8"),
    Condition("the window leaves a query no key", lambda plan: plan.leaves_each_query_a_key),
]


def _mask_rule(bound: Operator) -> Iterator[Rule]:
    def is_unsound(call: Call, target: object) -> bool:
        assert isinstance(bound.shapes, NamedShapes)
        known, mask = (
            bound.shapes.known_of(call),
            call.operands[bound.shapes.operand_names.index("attenMask")],
        )
        return (
            bool(known)
            and mask is not None
            and not is_sound(mask, bound.shapes.meanings(known or {})["plan"])
        )

    yield Rule(
        "mask", "the mask does not fit the window, or hides a whole row", is_unsound, SILENT, by_values=True
    )


def attention_record(
    name: str,
    stage: str,
    layouts: Sequence[str],
    formula: Callable[..., Any],
    *,
    widest: int = 512,
    defaults: Mapping[str, Any] | None = None,
    alternatives: Sequence[Callable[..., Any]] = (),
    inputs: type[AttentionInputs] = AttentionInputs,
    conditions: Sequence[Condition] = (),
    names: Mapping[str, str] | None = None,
    uncovered_lines: tuple[str, ...] = (),
    **own: Any,
) -> Operator:
    """`names` gives the record's name for those of the page's parameters that have another."""
    usual = {**_NAMES, **({"actualSeqLengths": "actualSeqKvLen"} if stage == DECODE else {}), **(names or {})}
    is_packed = "TND" in layouts

    def renamed(parameter: str) -> str:
        return usual.get(bare := parameter.removesuffix("Optional"), bare)

    parameters: dict[str, Any] = {
        "query": _shape(layouts, "numHeads", "sq", "d"),
        "key": Operand(_shape(layouts, "nk", "sk", "d"), dtype="query"),
        "value": Operand(_shape(layouts, "nk", "sk", "dv"), dtype="query"),
        "pseShift": Null() if is_packed else Optional("*biasShape", dtype="query"),
        "dropMask": Null() if is_packed else Optional("dropBytes"),
        "attenMask": Optional(Mask("*maskShape")),
        **dict.fromkeys(("actualSeqQLen", "actualSeqKvLen"), _Lengths(None)),
        "scaleValue": [0.125, 128**-0.5, 1.0, 0.3],
        "keepProb": OneOf(lambda absent: [1.0] if is_packed or "dropMask" in absent else [0.5, 0.9]),
        "preTokens": AnyNumber(NO_LIMIT, NO_LIMIT, 65536, 3, 0),
        "nextTokens": AnyNumber(NO_LIMIT, 0, 0, 2),
        "numHeads": AnyNumber(2, 1, 4, 3),
        "numKeyValueHeads": AnyNumber(0),
        "inputLayout": ByForm(*layouts),
        "innerPrecise": {TRAINING: [0, 1, 2], DECODE: [0, 1]}.get(stage, [0, 2, 0, 1, 3]),
        "sparseMode": OneOf(0, 0, 0, 1, up_to=BAND),
        "pseType": [ADD_THEN_SCALE, 0],
        "softmaxLayout": ["", "same_as_input"],
        "softmaxLseFlag": [True, False],
        "attentionOut": Operand(
            _shape([each[-4:] for each in layouts], "numHeads", "sq", "dv"), dtype="query"
        ),
        **dict.fromkeys(_NULLS.split(), Null()),
        **dict.fromkeys(_ZEROS.split(), (0,)),
    }
    return operator(
        name,
        family="attention",
        along="sk",
        # A mask's shape has no named sizes, so the formula cannot run on a part of the others.
        sizes={
            **{each: Size(whole=True) for each in ("nk", "dv")},
            **dict.fromkeys(_optional_sizes(parameters | own), Size(follows=True)),
            **({} if is_packed else {"b": Size(whole=True, promised=2**21 if stage == TRAINING else 2**16)}),
            **{each: Size(whole=True, promised=2**20) for each in ("sq", "sk")},
            "d": Size(whole=True, promised=widest),
            **({ITEMS: Size(promised=1)} if stage in (DECODE, FUSED) else {}),
        },
        derived={"plan": Plan},
        defaults={**_DEFAULTS, "stage": stage, **({"b": 1} if is_packed else {}), **(defaults or {})},
        conditions=[
            *_CONDITIONS[:2],
            *_optional_shapes(stage, parameters | own),
            *_CONDITIONS[2:],
            *conditions,
        ],
        rules=_mask_rule,
        judged={"alternatives": [Alternative(each) for each in alternatives]},
        options={
            "renamed": renamed,
            "uncovered_lines": uncovered_lines,
            "shares_kernel": name not in _IN_DEPTH,
            "inputs": inputs(lambda known: [("sk", None)]),
        },
        **parameters | own,
    )(formula)


def _optional_sizes(parameters: Mapping[str, Any]) -> list[str]:
    tensors = (parameters[name] for name in ("attenMask", "pseShift", "dropMask"))
    return [str(each.shape).lstrip("*") for each in tensors if isinstance(each, Operand)]


def _optional_shapes(stage: str, parameters: Mapping[str, Any]) -> Iterator[Condition]:
    yield _fits("attenMask", lambda plan, maskShape: maskShape in (None, *plan.mask_shapes))
    if isinstance(parameters["pseShift"], Operand):
        yield _fits("pseShift", lambda plan, biasShape: biasShape in (None, *plan.bias_shapes))
    if stage == TRAINING and isinstance(parameters["dropMask"], Operand):
        yield _fits("dropMask", lambda plan, dropBytes: dropBytes is None or 8 * dropBytes >= plan.scores)


def has_result(plan: Plan, mask: Any, *operands: Any) -> bool:
    """No page says whether Inf or NaN in a hidden place reaches the result."""
    are_finite = all(each.size and np.isfinite(each).all() for each in operands)
    return are_finite and plan.keepProb > 0 and is_sound(mask, plan)


# Training


def _joined(x: Any, rope: Any) -> Any:
    return x if rope is None else np.concatenate([x, rope], -1)


def _forward(
    plan: Plan,
    query: Any,
    key: Any,
    value: Any,
    pseShift: Any,
    queryRope: Any,
    keyRope: Any,
    dropMask: Any,
    attenMask: Any,
    dtypes: Any,
) -> Any:
    query, key = _joined(query, queryRope), _joined(key, keyRope)
    if not has_result(plan, attenMask, query, key, value):
        return None
    result, *statistics = attend(plan, query, key, value, pseShift, dropMask, attenMask, dtypes["query"])
    return *(as_statistic(each, plan) for each in statistics), None, result


def _taking_those_of(model: Callable[..., Any], function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` gets the arguments that `model` takes by name."""
    return functools.wraps(model)(function)


def _heads_outermost(plan: Plan, *others: Any) -> Any:
    """The pages call the order of a packed call's statistics NTD. The kernels have it in each sequence."""
    if plan.softmaxLayout or not (results := _forward(plan, *others)):
        return None
    back = np.argsort(plan.statistics_order())
    return *(each.reshape(-1, LANES)[back].reshape(each.shape) for each in results[:2]), None, None


def saved_by(forward: Callable[..., Any], position: int, floats: int = 3) -> Callable[..., Any]:
    """One of the results of `forward`, which takes the plan and then so many tensors of floats."""

    def saved(plan: Plan, *others: Any) -> Any:
        is_real = all(each is None or each.dtype == np.float64 for each in others[:floats])
        results = forward(plan, *others) if is_real else None
        return results[position] if results else None

    return _taking_those_of(forward, saved)


def _backward(
    softmaxMax: Any,
    softmaxSum: Any,
    attentionIn: Any,
    plan: Plan,
    query: Any,
    key: Any,
    value: Any,
    dy: Any,
    pseShift: Any,
    queryRope: Any,
    keyRope: Any,
    dropMask: Any,
    attenMask: Any,
    dtypes: Any,
) -> Any:
    d, query, key = query.shape[-1], _joined(query, queryRope), _joined(key, keyRope)
    if not has_result(plan, attenMask, query, key, value, dy):
        return None
    operands = query, key, value, dy, pseShift, dropMask, attenMask
    dq, dk, dv = gradients(plan, operands, softmaxMax, softmaxSum, attentionIn, dtypes["query"])
    if queryRope is None:
        return dq, dk, dv, None
    return dq[..., :d], dq[..., d:], dk[..., :d], dk[..., d:], dv, None


def without_saved(backward: Callable[..., Any]) -> list[Callable[..., Any]]:
    """A kernel may work the saved tensors out again. `backward` takes them first."""
    return [
        _taking_those_of(
            backward, lambda largest, total, _, *others: backward(largest, total, None, *others)
        ),
        _taking_those_of(backward, lambda *arguments: backward(None, None, None, *arguments[3:])),
    ]


_UNUSED = Optional(lambda: (0,), wanted=lambda: False)


def _training(
    forward: str,
    backward: str,
    layouts: Sequence[str],
    widest: int = 768,
    narrow_gradients: bool = True,
    **own: Any,
) -> list[Operator]:
    defaults = {"pseType": ADD_THEN_SCALE, "narrowValues": True}
    statistic, result = _statistic(layouts), _shape(layouts, "numHeads", "sq", "dv")
    return [
        attention_record(
            forward,
            TRAINING,
            layouts,
            _forward,
            widest=widest,
            defaults=defaults,
            alternatives=[_taking_those_of(_forward, lambda *each: _heads_outermost(*each))]
            if "TND" in layouts
            else [],
            softmaxMaxOut=Operand(statistic, dtype="float32", usual_dtype=lambda first: "float32"),
            softmaxSumOut=Operand(statistic, dtype="float32"),
            softmaxOutOut=_UNUSED,
            **own,
        ),
        attention_record(
            backward,
            TRAINING,
            layouts,
            _backward,
            widest=widest,
            defaults=defaults | {"narrowValues": narrow_gradients},
            alternatives=without_saved(_backward),
            dy=Operand(result, dtype="query"),
            softmaxMax=Operand(statistic, dtype="float32", saved=saved_by(_forward, 0, 6)),
            softmaxSum=Operand(statistic, dtype="float32", saved=saved_by(_forward, 1, 6)),
            attentionIn=Operand(result, dtype="query", saved=saved_by(_forward, 3, 6)),
            dqOut=Operand(_shape(layouts, "numHeads", "sq", "d"), dtype="query"),
            dkOut=Operand(_shape(layouts, "nk", "sk", "d"), dtype="query"),
            dvOut=Operand(_shape(layouts, "nk", "sk", "dv"), dtype="query"),
            dpseOut=_UNUSED,
            **own,
        ),
    ]


# Inference


def _prompt(plan: Plan, query: Any, key: Any, value: Any, pseShift: Any, attenMask: Any, dtypes: Any) -> Any:
    if not has_result(plan, attenMask, query, key, value):
        return None
    return attend(plan, query, key, value, pseShift, None, attenMask, dtypes["query"])[0]


def _decode(plan: Plan, query: Any, key: Any, value: Any, pseShift: Any, attenMask: Any, dtypes: Any) -> Any:
    return _prompt(plan, query, key[0], value[0], pseShift, attenMask, dtypes) if len(key) == 1 else None


def _fused(plan: Plan, query: Any, key: Any, value: Any, pseShift: Any, attenMask: Any, dtypes: Any) -> Any:
    if not (len(key) == 1 and has_result(plan, attenMask, query, *key, *value)):
        return None
    result, largest, total = attend(plan, query, key[0], value[0], pseShift, None, attenMask, dtypes["query"])
    return result, largest + np.log(total)


_PADDED, _INFERRED = ("BNSD", "BSND", "BSH", "SBH"), ("BNSD", "BSND", "BSH", "BNSD_BSND")
_LSE = Optional("b numHeads sq 1", dtype="float32", wanted=lambda softmaxLseFlag: softmaxLseFlag)
_QUERY_ROPE, _KEY_ROPE = Operand("sq numHeads dr", dtype="query"), Operand("sk nk dr", dtype="query")
_ROPE: dict[str, Any] = {
    "inputs": RopeInputs,
    "uncovered_lines": ("200I", "INF", "TRN"),  # they lack bfloat16
    "conditions": [
        Condition(NOT_OFFERED, lambda d, dv, dr: 0 < dr <= dv and not (d % 8 or dv % 8 or dr % 8))
    ],
    "queryRope": _QUERY_ROPE,
    "dqRopeOut": _QUERY_ROPE,
    "keyRope": _KEY_ROPE,
    "dkRopeOut": _KEY_ROPE,
    "attenMask": Mask("*maskShape"),
    "pseType": [ADD_THEN_SCALE],
}

RECORDS = [
    *_training("FlashAttentionScore", "FlashAttentionScoreGrad", _PADDED),
    *_training("FlashAttentionScoreV2", "FlashAttentionScoreGradV2", _PADDED, widest=512),
    *_training("FlashAttentionVarLenScore", "FlashAttentionUnpaddingScoreGrad", ["TND"], widest=512),
    *_training("FlashAttentionVarLenScoreV2", "FlashAttentionUnpaddingScoreGradV2", ["TND"], widest=512),
    *_training("FlashAttentionVarLenScoreV3", "FlashAttentionUnpaddingScoreGradV3", ["TND"], 512, **_ROPE),
    *_training("FlashAttentionVarLenScoreV4", "FlashAttentionUnpaddingScoreGradV4", ["TND"], 512, False),
    *(
        attention_record(f"PromptFlashAttention{v}", PROMPT, _INFERRED, _prompt, pseShift=Null())
        for v in ("", "V2")
    ),
    attention_record("PromptFlashAttentionV3", PROMPT, _INFERRED, _prompt),
    *(
        attention_record(f"IncreFlashAttention{v}", DECODE, _INFERRED[:3], _decode, pseShift=Null())
        for v in ("", "V2")
    ),
    *(attention_record(f"IncreFlashAttention{v}", DECODE, _INFERRED[:3], _decode) for v in ("V3", "V4")),
    *(
        attention_record(f"FusedInferAttentionScore{v}", FUSED, _INFERRED, _fused, softmaxLse=_LSE)
        for v in ("", "V2", "V3")
    ),
    attention_record(
        "FusedInferAttentionScoreV4", FUSED, _INFERRED, _fused, defaults={"alignsBias": True}, softmaxLse=_LSE
    ),
]
