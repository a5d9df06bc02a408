"""aclnn-conform matrix"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from cases.abi.products import DOCS, LINES, Target, product_line, release_word
from cases.abi.promise import NOT_IN_THE_FILE, NOT_IN_THIS_RELEASE
from cases.declaring.operator import Operator
from cases.messages import Name, join, join_names, msg, phrase, plural, with_aside
from cases.operators.registry import Registry
from conformance.cli.selection import explain_selection
from conformance.lookup import catalogue_of, registry_of, selected_apis
from conformance.run.settings import READERS, read_docs, read_language, read_selection
from reports.content.document import Block, Cell, Items, Page, Section, Table, Text, verbatim
from reports.render import terminal
from reports.schema.records import Options
from reports.store.folder import write_atomically
from reports.text import printable

_SUPPORT = {
    "yes": Cell("supported", "pass"),
    "no": Cell("unsupported", "skipped"),
    "silent": Cell("page silent", "unspecified"),
}
_DETAILED_ENTRY_POINTS = 24
_COLUMNS = "api,family,pages,line,support,parameter,dtypes"


def run(
    soc: str | None,
    docs: str | None,
    op: list[str] | None,
    dtype: list[str] | None,
    lang: str | None,
    csv: str | None,
) -> int:
    options = Options.model_validate(
        {"op": read_selection(op, catalogue_of(None)) if op else [], **(read_docs(docs) if docs else {})}
    )
    dtypes, language = READERS["dtype"](dtype or []), read_language(lang)
    explain_selection(op, catalogue_of(None))
    lines, apis = list(LINES) if soc is None else [product_line(soc)], selected_apis(options)
    releases = list(DOCS if len(apis) <= _DETAILED_ENTRY_POINTS else DOCS[-1:])
    registries = {
        release: [registry_of(options, Target(line, release)) for line in lines]
        for release in ([options.docs] if options.docs else releases)
    }
    if csv:
        _write_csv(Path(csv), apis, [each for release in registries.values() for each in release], dtypes)
    else:
        terminal.show(_page(apis, registries, dtypes), language)
    return 0


def _write_csv(path: Path, apis: list[str], registries: list[Registry], dtypes: list[str]) -> None:
    import pandas as pd

    from reports.analysis.tables import to_csv

    def rows(api: str, registry: Registry) -> Iterator[list[str]]:
        operator, target = registry[api], registry.target
        where = [api, operator.family, target.docs, LINES[target.line], _support(registry, api, dtypes).text]
        lists = {"": ()} if registry.reason_not_to_test(api) else operator.facts.dtypes
        return ([*where, name, " ".join(listed)] for name, listed in lists.items())

    every = [row for api in apis for each in registries for row in rows(api, each)]
    table = pd.DataFrame(every, columns=_COLUMNS.split(","))
    write_atomically(path, to_csv(table))
    print(f"Wrote {len(table):,} rows to {printable(str(path))}")


def _page(apis: list[str], registries: dict[str, list[Registry]], dtypes: list[str]) -> Page:
    releases, detailed = list(registries), len(apis) <= _DETAILED_ENTRY_POINTS
    newest, lines = registries[releases[-1]][0], [each.target.line for each in registries[releases[-1]]]
    firsts = {newest[api].name: api for api in reversed(apis)}
    support = (
        [
            verbatim(name),
            release_word(release),
            *(_support(registry, api, dtypes) for registry in registries[release]),
        ]
        for name, api in reversed(firsts.items())
        for release in releases
    )
    title = msg("Support of {dtypes} as the first input", dtypes=join_names(dtypes)) if dtypes else "Support"
    blocks: list[Block] = [
        Section(title, [Table.of(["operator", "pages", *(LINES[line] for line in lines)], support)])
    ]
    everywhere = [registry for release in releases for registry in registries[release]]
    if detailed:
        blocks += [
            Section(f"{api} ({newest[api].promise.page})", list(_promises(api, everywhere))) for api in apis
        ]
    else:
        blocks.append(Text("\nName an operator with --op to see its dtypes and error rules."))
    operators = (registry[api] for api in apis for registry in everywhere)
    deviations = {each.deviation for operator in operators for each in operator.status_deviations}
    items = [
        msg("{id}: {summary} Evidence: {evidence}", id=id, summary=phrase(summary), evidence=phrase(evidence))
        for id, summary, evidence in sorted((each.id, each.summary, each.evidence) for each in deviations)
    ]
    blocks += [
        Section("Deviations in statuses", [Items(items)]),
        *_unread(apis, [registries[release][0] for release in releases]),
    ]
    return Page("", None, blocks)


def _support(registry: Registry, api: str, dtypes: list[str]) -> Cell:
    if registry.reason_not_to_test(api) in (NOT_IN_THIS_RELEASE, NOT_IN_THE_FILE):
        return Cell("no page", "skipped")
    operator = registry[api]
    support = operator.promise.support(registry.target.line)
    if support == "no" or not dtypes:
        return _SUPPORT[support]
    listed = [each for each in dtypes if operator.is_valid(operator.typing_for(each))]
    if len(listed) == len(dtypes):
        return _SUPPORT[support]
    return Cell(msg("only {dtypes}", dtypes=join_names(listed)), "deviation") if listed else _SUPPORT["no"]


def _unread(apis: list[str], registries: list[Registry]) -> Iterator[Block]:
    lines = {
        with_aside(
            msg("{api}: line {line} of {page}", api=api, line=fact.line, page=promise.page),
            f"{registry.target.docs}, {fact.status}" if fact.status else registry.target.docs,
        ): None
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
        lines = (f"{' '.join(names)} ({release_word(release)})" for release, names in where.items())
        yield Text(msg("\n{api} on {lines}", api=api, lines=join(map(Name, lines))))
        yield Table.of(["parameter", "dtypes"], (map(verbatim, row) for row in lists))
    if tested:
        yield from _rules(tested[-1][api])
    if notes := list(dict.fromkeys(filter(None, (registry.borrowing(api) for registry in registries)))):
        yield from (Text("\n? marks a line on which the page is silent."), Items(notes))


def _rules(operator: Operator) -> Iterator[Block]:
    def deviations(id: str) -> str:
        return " ".join(
            {each.deviation.id: None for each in operator.status_deviations if id in each.rules.split()}
        )

    rows = (
        [rule.status or "page silent", rule.text, rule.source, deviations(rule.id)] for rule in operator.rules
    )
    line, docs = phrase(LINES[operator.target.line]), release_word(operator.target.docs)
    yield Text(msg("\n{api} errors, on {line} by the {docs} page", api=operator.api, line=line, docs=docs))
    yield Table.of(["status", "when", "source", "deviation"], rows)
    if limits := operator.truths.ulp_limits:
        yield Text(
            msg(
                "ULP limits: {half:g} for 16 bits, {single:g} for float32, {double:g} for float64. {source}.",
                half=limits.half,
                single=limits.single,
                double=limits.double,
                source=phrase(limits.source),
            )
        )
