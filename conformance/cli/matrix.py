"""aclnn-conform matrix"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from cases.abi.products import DOCS, LINES, Docs, Target, product_line
from cases.families.base import Operator
from cases.rules.deviations import DEVIATIONS
from conformance.run.settings import READERS
from conformance.run.survey import selected_operators
from reports.content.document import Block, Cell, Items, Page, Section, Table, Text
from reports.render import terminal
from reports.schema.records import Options

_SUPPORT = {
    "yes": Cell("supported", "pass"),
    "no": Cell("unsupported", "skipped"),
    "silent": Cell("page silent", "unspecified"),
}


def run(soc: str | None, docs: str | None, op: list[str] | None) -> int:
    options = Options(
        **{name: READERS[name](value) for name, value in (("docs", docs), ("op", op)) if value is not None}
    )
    lines = list(LINES) if soc is None else [product_line(soc)]
    operators, releases = selected_operators(options), [options.docs] if options.docs else list(DOCS)
    support = (
        [operator.name, release, *(_SUPPORT[operator.support(line, release)] for line in lines)]
        for operator in operators
        for release in releases
    )
    blocks: list[Block] = [
        Section("Support", [Table.of(["operator", "pages", *(LINES[line] for line in lines)], support)])
    ]
    blocks += [
        Section(
            f"{operator.name} ({operator.page} in hicann/ops-math)",
            list(_promises(operator, lines, releases)),
        )
        for operator in operators
    ]
    blocks.append(
        Section(
            "Deviations, of all operators and lines",
            [
                Items(
                    [f"{name}: {each.summary} Evidence: {each.evidence}" for name, each in DEVIATIONS.items()]
                )
            ],
        )
    )
    terminal.show(Page("", None, blocks))
    return 0


def _promises(operator: Operator, lines: list[str], releases: list[Docs]) -> Iterator[Block]:
    for signature in operator.signatures:
        # Lines and releases that allow the same pairs share their rows.
        places: dict[tuple[tuple[str, str], ...], dict[str, list[str]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for target in (Target(line, release) for release in releases for line in lines):
            support = operator.support(target.line, target.docs)
            if support != "no":
                places[operator.pairs(signature, target)][target.docs].append(
                    target.line + "?" * (support == "silent")
                )
        for pairs, where in places.items():
            sources: dict[str, list[str]] = defaultdict(list)
            for source in dict.fromkeys(source for source, _ in pairs):
                outs = [out for each, out in pairs if each == source]
                sources["the same" if outs == [source] else " ".join(outs)].append(source)
            yield Text(
                f"\n{signature.api} on "
                + "; ".join(f"{' '.join(names)} ({release})" for release, names in where.items())
            )
            yield Table.of(["self", "out"], ([" ".join(names), outs] for outs, names in sources.items()))
        rules = (
            [
                rule.status or "page silent",
                rule.text,
                rule.source,
                rule.deviation.id if rule.deviation else "",
            ]
            for rule in operator.rules(signature)
        )
        yield Text(f"\n{signature.api} errors")
        yield Table.of(["status", "when", "source", "deviation"], rules)
    notes = [operator.borrowing(Target(line, release)) for release in releases for line in lines]
    if any(notes):
        yield Text("\n? marks a line on which the page is silent.")
        yield Items([note for note in notes if note])
