"""Renders a run or a sign-off as JUnit XML."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple
from xml.etree import ElementTree

from cases.messages import join, labelled, msg, phrase
from reports.analysis.run import Run
from reports.analysis.signoff import STANDING, Signoff
from reports.analysis.verdict import fails
from reports.content.fault_sections import sentence
from reports.language import translate
from reports.text import printable


class _Case(NamedTuple):
    group: str
    name: str
    tag: str = ""
    message: str = ""
    seconds: float = 0


def _xml(name: str, cases: Iterable[_Case], language: str) -> str:
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name=f"aclnn-conform {name}")
    for case in cases:
        names = {"classname": printable(case.group), "name": printable(case.name), "time": str(case.seconds)}
        element = ElementTree.SubElement(suite, "testcase", names)
        if case.tag == "system-out":
            ElementTree.SubElement(element, case.tag).text = printable(translate(case.message, language))
        elif case.tag:
            ElementTree.SubElement(element, case.tag, message=printable(translate(case.message, language)))
    counted = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    suite.attrib |= {name: str(len(suite.findall(path))) for name, path in counted.items()}
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n"


def render(run: Run, language: str = "en") -> str:
    def cases() -> Iterator[_Case]:
        for result in run.records:
            tag = {"pass": "", "skipped": "skipped", "waived": "skipped"}.get(result.verdict, "system-out")
            message = labelled(phrase(result.verdict), result.message)
            yield _Case(result.api, result.id, "failure" if fails(result) else tag, message, result.seconds)
        if run.verdict == "incomplete":  # or a CI page that reads only this file would show a pass
            yield _Case("run", "run/complete", "error", join(run.info.why))

    return _xml(run.info.command, cases(), language)


def render_signoff(signoff: Signoff, language: str) -> str:
    def cases() -> Iterator[_Case]:
        for soc in signoff.socs:
            tag = {"failed": "failure", "incomplete": "error"}.get(soc.verdict, "")
            yield _Case("soc", soc.soc, tag, join([soc.verdict, *soc.failures, *soc.gaps]))
            if soc.comparisons:
                message = msg("results got worse inside the limit on {socs}", socs=soc.soc)
                yield _Case("regression", soc.soc, "failure" if soc.regressed else "", message)
        tags = dict.fromkeys(STANDING, "failure") | {"waived": "skipped", "fixed": ""}
        for entry in signoff.entries:
            yield _Case(
                "fault",
                entry.fault.id,
                tags[entry.state],
                labelled(phrase(entry.state), sentence(entry.shown)),
            )
        yield _Case("release", "complete", "error" if signoff.gaps else "", join(signoff.gaps))

    return _xml("signoff", cases(), language)
