"""Describes what a run tests, in the form that its folder stores."""

from __future__ import annotations

import math
from pathlib import Path

from cases.abi.dtypes import DTYPES, FLOATS
from cases.messages import join_names, labelled, msg, plural
from cases.operators.registry import ALL, Registry
from cases.policy.profiles import Profile
from conformance.authoring.loading import load
from conformance.judging.mapped import limit_of
from conformance.lookup import called_apis, selected_apis
from reports.schema.records import EntryPoint, Options, RunInfo

_ECHO = "the NumPy backend returned the reference's own values, so this run tests the file and no kernel"


def entry_point(operators: Registry, api: str, profile: Profile) -> EntryPoint:
    operator = operators[api]
    entry = EntryPoint(
        operator=operator.name,
        family=operator.family,
        params=operator.signature.params,
        page=operator.promise.page,
    )
    if operator.is_elementwise:
        limits = {dtype: limit_of(operator, profile, dtype) for dtype in FLOATS}
        entry.elementwise, entry.limits = (
            True,
            {dtype: limit for dtype, limit in limits.items() if math.isfinite(limit)},
        )
        entry.looser = any(limit > limit_of(operator, Profile(), dtype) for dtype, limit in limits.items())
    entry.dtypes = list(operator.facts.dtypes.get(operator.signature.input, DTYPES))
    if not operators.reason_not_to_test(api) or operator.facts.of_kind("unread-dtypes"):
        entry.unread = sorted(
            {fact.line for fact in (*operator.unread, *operator.facts.of_kind("unread-dtypes"))}
        )
    return entry


def describe(info: RunInfo, operators: Registry, planned: list[str]) -> None:
    """Fill in the entry points, the scope of a certificate, and notes on what no check will reach."""
    options, catalogue = info.options, operators.catalogue
    apis = [api for api in dict.fromkeys([*called_apis(options), *planned]) if api in set(planned)]
    if options.dump and options.dump.expected:
        info.notes = ["no oracle was used, so the result is only as right as the golden file"]
        return
    info.entry_points = {api: entry_point(operators, api, options.profile) for api in apis}
    selected = catalogue.selected(options.op)
    left_out = [] if catalogue.own else [name for name in catalogue.selected([]) if name not in selected]
    families = [name for name in options.op if name in catalogue.families]
    if catalogue.own and selected == catalogue.selected([]):
        assert options.operators
        info.scope = msg("the operators of {name}", name=Path(options.operators.name).name)
    elif ALL in options.op:
        info.scope = "all operators"
    elif len(families) > 1:
        info.scope = msg("the families {names}", names=join_names(families))
    elif families:
        info.scope = msg("the family {name}", name=families[0])
    else:
        info.scope, info.not_selected = "" if left_out or catalogue.own else "the default operators", left_out
    if options.command in ("certify", "fuzz", "accuracy"):
        info.notes = _notes(options, operators)


def _notes(options: Options, operators: Registry) -> list[str]:
    notes: dict[str, list[str]] = {}
    for api in selected_apis(options):
        operator = operators[api]
        listed = {dtype for dtypes in operator.facts.dtypes.values() for dtype in dtypes}
        own = load(options.operators).get(api) if options.operators else None
        texts = [operators.borrowing(api)] if operators.target.aclnn else []
        if own and not own.numpy and options.backend == "numpy":
            texts.append(_ECHO)
        if (
            unknown := sorted(listed - set(DTYPES).union(*operator.mode_typings))
        ) and not operators.reason_not_to_test(api):
            texts.append(
                msg("the page also lists {names}, which the suite does not send", names=join_names(unknown))
            )
        for text in texts:
            if text and operator.name not in notes.setdefault(text, []):
                notes[text].append(operator.name)
    lines = [labelled(join_names(names), text) for text, names in notes.items()]
    without = [api for api in operators.pages.apis if api not in operators.catalogue.record_of]
    if ALL in options.op and without and not options.cases:
        lines.append(
            plural(
                "the suite has no reference for {n} entry point(s) of the pages: {names}",
                len(without),
                names=join_names(without),
            )
        )
    return lines
