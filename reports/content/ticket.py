"""The text of a ticket: all that a kernel team needs to see and to reproduce one fault."""

from __future__ import annotations

from collections.abc import Iterator

from cases.abi.call import Call
from cases.abi.dtypes import hex_bits, numeric
from reports.analysis.suggested_waivers import range_text
from reports.content.cells import environment_facts
from reports.content.document import Block, Code, Items, Page, Section, Table, Text, verbatim
from reports.schema.records import Finding
from reports.text import counted, figure

_SHOWN_ELEMENTS = 16


def _inputs(call: Call) -> Iterator[str]:
    yield str(call)
    for key, tensor in list(call.inputs.items())[:8]:
        elements = tensor.view().flat[:_SHOWN_ELEMENTS]
        values = numeric(elements, tensor.dtype).tolist()
        shown = (f"{value!r} ({hex_bits(elements[k, ...])})" for k, value in enumerate(values))
        yield f"{key} = [{', '.join(shown)}{', ...' * (tensor.size > _SHOWN_ELEMENTS)}]"


def ticket(finding: Finding, program: str, history: dict[str, str] | None = None) -> Page:
    """`history` holds what only a sign-off knows, such as the last good release."""
    environment, calls = finding.environment, [stored.load() for stored in finding.calls]
    known = (
        environment_facts(environment)
        | (history or {})
        | {"profile": finding.profile.name, "tester": environment.tester}
    )
    files = {name: text for name, text in environment.symbols.items() if name == finding.api}
    rows = [
        *(pair for pair in known.items() if pair[1]),
        *((name, verbatim(text)) for name, text in files.items()),
    ]
    smallest: list[Block] = [Code("\n".join(_inputs(calls[-1])))]
    if len(calls) > 1 or finding.repeat > 1:
        rounds = counted(finding.repeat, "time")
        smallest.append(
            Text(
                f"The fault needs a sequence of {counted(len(calls), 'call')}, "
                f"which the program runs {rounds}."
            )
        )
    if not finding.confirmed:
        smallest.append(Text("It did not show again on a fresh backend, so a replay may pass."))
    extent = [f"It was seen in {', '.join(finding.affected)}."]
    if finding.span:
        low, high = range_text(finding.span).split(":")
        extent.append(f"The first input's magnitude was from {low} to {high}.")
    if finding.ulp:
        extent.append(f"The largest error was {figure(finding.ulp)} ULP.")
    rules = finding.rules or [f"See the page of {finding.api} in the {environment.docs} documentation."]
    blocks = [
        Section("Environment", [Table.of(["what", "detail"], rows)]),
        Section("Smallest input", smallest),
        Section("Expected and got", [Items([f"Expected: {finding.expected}", f"Got: {finding.actual}"])]),
        Section("Failing range", [Items(extent)]),
    ]
    if finding.narrowed_by:
        blocks.append(Section("Limits of the run that found it", [Items(finding.narrowed_by)]))
    about_aclnn = [
        Section("The page's rule", [Items(rules)]),
        Section(
            "C++ program",
            [
                Text("It exits with 1 while the fault is there. Its first lines say how to build it."),
                Code(program, "cpp"),
            ],
        ),
    ]
    if environment.aclnn:
        blocks += about_aclnn
    return Page(f"{finding.api}: {finding.kind}, {finding.cause}", None, blocks)
