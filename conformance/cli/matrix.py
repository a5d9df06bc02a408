"""aclnn-conform matrix"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from cases.abi.products import DOCS, LINES, Target, product_line
from cases.abi.promise import NOT_IN_THE_FILE, NOT_IN_THIS_RELEASE
from cases.declaring.operator import Operator
from cases.messages import plural
from cases.operators.registry import Registry
from conformance.lookup import catalogue_of, registry_of, selected_apis
from conformance.run.settings import read_docs, read_selection
from reports.content.document import Block, Cell, Items, Page, Section, Table, Text
from reports.render import terminal
from reports.schema.records import Options

_SUPPORT = {
    "yes": Cell("supported", "pass"),
    "no": Cell("unsupported", "skipped"),
    "silent": Cell("page silent", "unspecified"),
}
_DETAILED_ENTRY_POINTS = 24


def run(soc: str | None, docs: str | None, op: list[str] | None) -> int:
    options = Options.model_validate(
        {"op": read_selection(op, catalogue_of(None)) if op else [], **(read_docs(docs) if docs else {})}
    )
    lines, apis = list(LINES) if soc is None else [product_line(soc)], selected_apis(options)
    detailed = len(apis) <= _DETAILED_ENTRY_POINTS
    releases = list(DOCS if detailed else DOCS[-1:])
    if options.docs:
        releases = [options.docs]
    registries = {
        release: [registry_of(options, Target(line, release)) for line in lines] for release in releases
    }
    newest = registries[releases[-1]][0]
    firsts = {newest[api].name: api for api in reversed(apis)}
    support = (
        [name, release, *(_support(registry, api) for registry in registries[release])]
        for name, api in reversed(firsts.items())
        for release in releases
    )
    blocks: list[Block] = [
        Section("Support", [Table.of(["operator", "pages", *(LINES[line] for line in lines)], support)])
    ]
    everywhere = [registry for release in releases for registry in registries[release]]
    if detailed:
        blocks += [
            Section(f"{api} ({newest[api].promise.page})", list(_promises(api, everywhere))) for api in apis
        ]
    else:
        blocks.append(Text("\nName an operator with --op to see its dtypes and error rules."))
    operators = (registry[api] for api in apis for registry in everywhere)
    deviations = {each.deviation for operator in operators for each in operator.departures}
    blocks += [
        Section(
            "Deviations in statuses",
            [Items(sorted(f"{each.id}: {each.summary} Evidence: {each.evidence}" for each in deviations))],
        ),
        *_unread(apis, [registries[release][0] for release in releases]),
    ]
    terminal.show(Page("", None, blocks))
    return 0


def _support(registry: Registry, api: str) -> Cell:
    if registry.reason_not_to_test(api) in (NOT_IN_THIS_RELEASE, NOT_IN_THE_FILE):
        return Cell("no page", "skipped")
    return _SUPPORT[registry[api].promise.support(registry.target.line)]


def _unread(apis: list[str], registries: list[Registry]) -> Iterator[Block]:
    lines = {
        f"{api} ({registry.target.docs}): line {fact.line} of {promise.page}"
        + (f", which gives {fact.status}" if fact.status else ""): None
        for registry in registries
        for api in apis
        if (promise := registry.pages.promise(api))
        for fact in promise.unread
        if fact.kind != "unread" or not registry[api].covers(fact)
    }
    yield Section(plural("{n} sentence(s) could not be read", len(lines)), [Items(list(lines))])


def _promises(api: str, registries: list[Registry]) -> Iterator[Block]:
    # Lines and releases that list the same dtypes share their rows.
    places: dict[tuple[tuple[str, str], ...], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    tested = [registry for registry in registries if not registry.reason_not_to_test(api)]
    for registry in tested:
        operator, target = registry[api], registry.target
        lists = tuple((name, " ".join(sorted(dtypes))) for name, dtypes in operator.facts.dtypes.items())
        is_silent = operator.promise.support(target.line) == "silent"
        places[lists][target.docs].append(f"{target.line}?" if is_silent else target.line)
    for lists, where in places.items():
        yield Text(
            f"\n{api} on " + "; ".join(f"{' '.join(names)} ({release})" for release, names in where.items())
        )
        yield Table.of(["parameter", "dtypes"], lists)
    if tested:
        yield from _rules(tested[-1][api])
    if notes := list(dict.fromkeys(filter(None, (registry.borrowing(api) for registry in registries)))):
        yield from (Text("\n? marks a line on which the page is silent."), Items(notes))


def _rules(operator: Operator) -> Iterator[Block]:
    def deviations(id: str) -> str:
        return " ".join({each.deviation.id: None for each in operator.departures if id in each.rules.split()})

    rows = (
        [rule.status or "page silent", rule.text, rule.source, deviations(rule.id)] for rule in operator.rules
    )
    yield Text(
        f"\n{operator.api} errors, on {LINES[operator.target.line]} by the {operator.target.docs} page"
    )
    yield Table.of(["status", "when", "source", "deviation"], rows)
    if limits := operator.truths.ulp_limits:
        yield Text(
            f"Limits in ULP: {limits.half:g} for 16 bits, {limits.single:g} for float32, "
            f"{limits.double:g} for float64. {limits.source}."
        )
