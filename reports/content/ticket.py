"""The text of a ticket: all that a kernel team needs to see and to reproduce one fault."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from cases.abi.call import Call
from cases.abi.dtypes import hex_bits, numeric
from cases.messages import Name, join_names, labelled, msg, phrase, plural
from reports.analysis.suggested_waivers import range_text
from reports.content.cells import environment_facts
from reports.content.document import Block, Code, Items, Page, Section, Table, Text, verbatim
from reports.content.fault_sections import kind_and_cause, replay_command
from reports.content.legend import explained
from reports.schema.records import Finding
from reports.text import figure, with_relative

_SHOWN_ELEMENTS = 16


def _inputs(call: Call) -> Iterator[str]:
    yield str(call)
    for key, tensor in list(call.inputs.items())[:8]:
        elements = tensor.view().flat[:_SHOWN_ELEMENTS]
        values = numeric(elements, tensor.dtype).tolist()
        shown = [f"{value!r} ({hex_bits(elements[k, ...])})" for k, value in enumerate(values)]
        if tensor.size > _SHOWN_ELEMENTS:
            shown.append("...")
        yield f"{key} = [{', '.join(shown)}]"


def ticket(finding: Finding, program: str, history: Sequence[Section] = ()) -> Page:
    environment, calls = finding.environment, [stored.load() for stored in finding.calls]
    known = environment_facts(environment) | {
        "page": Name(finding.page if environment.aclnn else ""),
        "accuracy limits": Name(finding.profile.name),
        "tester": environment.tester,
    }
    files = {name: text for name, text in environment.symbols.items() if name == finding.api}
    rows = [
        *(pair for pair in known.items() if pair[1]),
        *((name, verbatim(text)) for name, text in files.items()),
    ]
    smallest: list[Block] = [Code("\n".join(_inputs(calls[-1])))]
    if len(calls) > 1 or finding.repeat > 1:
        rounds = plural("{n} time(s)", finding.repeat)
        needs = "The fault needs a sequence of {n} call(s), which the program runs {rounds}."
        smallest.append(Text(plural(needs, len(calls), rounds=rounds)))
    if not finding.confirmed:
        smallest.append(Text("It was not shown again on a fresh backend, so a replay may pass."))
    extent = [msg("It was seen in {names}.", names=join_names(finding.affected))]
    if finding.span:
        low, high = range_text(finding.span).split(":")
        extent.append(msg("The first input's magnitude was from {low} to {high}.", low=low, high=high))
    if finding.ulp:
        largest = with_relative(f"{figure(finding.ulp)} ULP", finding.ulp, finding.relative)
        extent.append(msg("The largest error was {largest}.", largest=largest))
    rules = finding.rules or [msg("See the vendor's page of {api}.", api=finding.api)]
    expected = msg("Expected: {expected}", expected=phrase(finding.expected))
    got = msg("Got: {actual}", actual=phrase(finding.actual))
    blocks = [
        Section("Environment", [Table.of(["what", "detail"], rows)]),
        Section("Smallest input", smallest),
        Section("Expected and got", [Items([expected, got])]),
        Section("Failing range", [Items(extent)]),
        *history,
    ]
    if finding.narrowed_by:
        blocks.append(Section("Limits of the run that found it", [Items(finding.narrowed_by)]))
    beside = Text(
        msg("The file {name} goes with this ticket. In its folder, run:", name=f"{finding.id}.json")
    )
    blocks.append(Section("How to reproduce it", [beside, Code(replay_command(finding, Path()))]))
    if environment.aclnn:
        usage = Text("It exits with 1 while the fault is there. Its first lines say how to build it.")
        blocks += [
            Section("The page's rule", [Items(rules)]),
            Section("C++ program", [usage, Code(program, "cpp")]),
        ]
    page = Page(labelled(finding.api, kind_and_cause(finding.kind, finding.cause)), None, blocks)
    return explained(page, ("undated pages", "ULP", "stage 1"))
