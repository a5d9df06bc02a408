"""The rules about shapes and arguments. The record says when each applies, and the page gives its status."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from cases.abi.call import DATA_KINDS, Call
from cases.abi.promise import Fact
from cases.declaring.condition_texts import UNLISTED_MIX
from cases.messages import join_names, msg
from cases.rules.expectation import SILENT, Predicate, Rule, always
from cases.rules.page_rules import source_of

if TYPE_CHECKING:
    from cases.declaring.operator import Operator


def shape_rules(operator: Operator) -> list[Rule]:
    promise, signature, shapes = operator.facts, operator.signature, operator.shapes
    optional = (*operator.optional_names, *shapes.shapeless)
    may_be_null = {*optional, *(name for fact in promise.of_kind("all-null") for name in fact.params)}
    required = [name for name in signature.operands if name not in may_be_null]
    lists = signature.input_lists
    inputs = signature.inputs
    same_shapes = [
        replace(fact, params=tuple(name for name in fact.params if signature.kinds[name] in DATA_KINDS))
        for fact in promise.of_kind("same-shape")
    ]
    about_out = [fact for fact in same_shapes if not {*fact.params}.isdisjoint(signature.named("out"))]
    statuses = {fact.values[0]: fact for fact in promise.of_kind("condition") if fact.status}

    errors = [fact for fact in promise.of_kind("unread") if fact.status]
    for id, claim in shapes.claims().items():
        for fact in (fact for fact in errors if operator.is_claimed(fact, *claim)):
            statuses.setdefault(id, fact)
    # Several rules ask about one call. A strong reference would keep its storages alive.
    known: WeakKeyDictionary[Call, frozenset[str]] = WeakKeyDictionary()

    def flaws(call: Call) -> frozenset[str] | None:
        if any(call.args[name] is None for name in required) or any(call.args[name] == () for name in lists):
            return None
        if call not in known:
            known[call] = frozenset(shapes.flaws(call.operands))
        return known[call]

    def has(id: str) -> Predicate:
        return lambda call, _: id in (flaws(call) or ())

    def wrong_out(call: Call, target: object) -> bool:
        missing = (name for name in signature.outputs if call.args[name] is None)
        if flaws(call) != frozenset() or not {*missing} <= may_be_null:
            return False
        keys, right = operator.output_keys(call), shapes.out_shapes(call.operands)
        given = (
            (call.outputs[key].shape, shape)
            for key, shape in zip(keys, right, strict=False)
            if key in call.outputs
        )
        return len(keys) != len(right) or any(shape != tuple(wanted) for shape, wanted in given)

    def is_unlisted_mix(call: Call, target: object) -> bool:
        return operator.mix_with(dict(zip(signature.typed, call.typing, strict=True))) is None

    def differ(fact: Fact) -> Predicate:
        return lambda call, _: len({each.shape for name in fact.params for each in call.tensors_of(name)}) > 1

    def with_status(rule: Rule, fact: Fact | None) -> Rule:
        return replace(
            rule, status=fact.status if fact else SILENT, source=source_of(fact) if fact else rule.source
        )

    rules = [
        *shapes.own_rules(),
        *(Rule(id, text, has(id), unsafe=always) for id, text in shapes.flaw_texts.items()),
    ]
    if operator.mix_rows:
        rules.append(Rule("dtype-mix", UNLISTED_MIX, is_unlisted_mix, about_dtypes=True, by_outline=True))
    literal = next((fact for fact in about_out if fact.status), None)
    if "out-shape" not in {rule.id for rule in rules}:
        text = msg("{output} does not have the result's shape", output=signature.output)
        rules.append(Rule("out-shape", text, wrong_out, unsafe=always))
    if literal and len(inputs) == 1:
        statuses.setdefault("out-shape", literal)
    rules = [with_status(rule, statuses.get(rule.id)) for rule in rules]
    if literal and "out-shape" not in statuses:
        # "The same shape as self" contradicts broadcasting. Only a call that is wrong by both has a status.
        is_unlike = differ(literal)
        both = Rule(
            "out-shape",
            rules[-1].text,
            lambda call, t: wrong_out(call, t) and is_unlike(call, t),
            unsafe=always,
        )
        rules.append(with_status(both, literal))
    for fact in dict.fromkeys(same_shapes) if len(inputs) > 1 or lists else ():
        status = fact.status if fact not in about_out else 0
        text = msg("{names} differ in shape", names=join_names(fact.params, " and "))
        rules.append(Rule("same-shape", text, differ(fact), status or SILENT, source=source_of(fact)))
    return rules
