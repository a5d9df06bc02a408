"""Describes what a run tests, in the form that its folder stores."""

from __future__ import annotations

import math
from collections import defaultdict
from pathlib import Path

from cases.abi.dtypes import DTYPES, FLOATS
from cases.messages import join_names, msg
from cases.operators.registry import ALL, Registry
from cases.operators.uncovered import reason_for, uncovered
from cases.policy.profiles import Profile
from conformance.authoring.loading import load
from conformance.judging.mapped import limit_of
from conformance.lookup import called_apis, selected_apis
from reports.analysis.gaps import BORROWED, NO_REFERENCE, OTHER, UNSENT_DTYPES
from reports.schema.records import EntryPoint, Gap, Options, RunInfo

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
        info.gaps = _gaps(options, operators)
    if catalogue.own and selected == catalogue.selected([]):
        info.in_suite = len(catalogue.own)
    else:
        known = {*operators.pages.apis, *apis, *(each.api for each in catalogue.own)}
        info.in_suite = len(known & catalogue.record_of.keys())
        info.without_reference = len(uncovered(catalogue, operators.pages))


def _gaps(options: Options, operators: Registry) -> list[Gap]:
    names: dict[tuple[str, str], list[str]] = defaultdict(list)
    for api in selected_apis(options):
        operator = operators[api]
        listed = {dtype for dtypes in operator.facts.dtypes.values() for dtype in dtypes}
        own = load(options.operators).get(api) if options.operators else None
        if operators.target.aclnn and (text := operators.borrowing(api)):
            names[BORROWED, text].append(operator.name)
        if own and not own.numpy and options.backend == "numpy":
            names[OTHER, _ECHO].append(operator.name)
        unknown = sorted(listed - set(DTYPES).union(*operator.mode_typings))
        if unknown and not operators.reason_not_to_test(api):
            text = msg(
                "the page also lists {names}, which the suite does not send", names=join_names(unknown)
            )
            names[UNSENT_DTYPES, text].append(operator.name)
    for api in uncovered(operators.catalogue, operators.pages) if ALL in options.op else ():
        names[NO_REFERENCE, reason_for(api, operators.pages)].append(api)
    return [
        Gap(heading=heading, reason=reason, names=list(dict.fromkeys(each)))
        for (heading, reason), each in names.items()
        if heading != NO_REFERENCE or not options.cases
    ]
