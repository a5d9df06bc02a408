"""How a report shows what was not covered: counted near its top, and complete further down."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from cases.messages import join_names, labelled, msg, phrase, plural, with_aside
from reports.analysis.coverage import some_of
from reports.analysis.gaps import line_of
from reports.content.document import Block, Items, Section, Table, Text
from reports.schema.records import Gap

_FEW_GAPS, _FEW_NAMES, _LONGEST_LINE = 6, 10, 500


def _by_heading(gaps: Sequence[Gap]) -> dict[str, list[Gap]]:
    groups: dict[str, list[Gap]] = defaultdict(list)
    for each in gaps:
        groups[each.heading].append(each)
    return groups


def _is_short(gaps: Sequence[Gap]) -> bool:
    return len(gaps) <= _FEW_GAPS and all(
        len(each.names) <= _FEW_NAMES and len(line_of(each)) <= _LONGEST_LINE for each in gaps
    )


def _counted(heading: str, gaps: Sequence[Gap]) -> list[str]:
    names = list(dict.fromkeys(name for each in gaps for name in each.names))
    if not names or (len(gaps) == 1 and _is_short(gaps)):
        return [*map(line_of, gaps)]
    are_apis = all(name.startswith("aclnn") for name in names)
    count = plural("{n} entry point(s)", len(names)) if are_apis else plural("{n} operator(s)", len(names))
    text = with_aside(count, some_of(names, 3))
    return [labelled(phrase(heading), text), *(line_of(each) for each in gaps if not each.names)]


def brief(gaps: Sequence[Gap]) -> Iterator[Section]:
    if _is_short(gaps):
        blocks: list[Block] = [Items([*map(line_of, gaps)])]
    else:
        lines = [line for group in _by_heading(gaps).items() for line in _counted(*group)]
        where = msg('The report has the whole list, under "{title}".', title=phrase("Not covered, in full"))
        blocks = [Items.at_most(2 * _FEW_GAPS, lines, _LONGEST_LINE), Text(where)]
    if gaps:
        yield Section("Not covered", blocks)


def full(gaps: Sequence[Gap]) -> Iterator[Section]:
    """Only if `brief` left something out."""

    def table(group: list[Gap]) -> Table:
        largest_first = sorted(group, key=lambda each: -len(each.names))
        rows = (
            [each.reason, len(each.names) or "", each.extent, join_names(each.names)]
            for each in largest_first
        )
        return Table.of(["why", "how many", "extent", "which"], rows).without_blank_columns()

    if not _is_short(gaps):
        sections = [Section(heading, [table(group)]) for heading, group in _by_heading(gaps).items()]
        yield Section("Not covered, in full", sections)


def of_one_operator(gaps: Sequence[Gap], names: set[str]) -> Iterator[Section]:
    if reasons := [each.reason for each in gaps if not names.isdisjoint(each.names)]:
        yield Section("Not covered", [Items(reasons)])
