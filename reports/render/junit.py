"""Renders a run as JUnit XML."""

from __future__ import annotations

from xml.etree import ElementTree

from reports.analysis.run import Run
from reports.analysis.verdict import fails
from reports.text import printable


def render(run: Run) -> str:
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name=f"aclnn-conform {run.info.command}")

    def case(group: str, name: str, seconds: float, tag: str, message: str) -> None:
        element = ElementTree.SubElement(
            suite, "testcase", classname=group, name=printable(name), time=str(seconds)
        )
        if tag == "system-out":
            ElementTree.SubElement(element, tag).text = printable(message)
        elif tag:
            ElementTree.SubElement(element, tag, message=printable(message))

    for result in run.records:
        tag = (
            "failure"
            if fails(result)
            else {"pass": "", "skipped": "skipped", "waived": "skipped"}.get(result.verdict, "system-out")
        )
        case(result.api, result.id, result.seconds, tag, f"{result.verdict}: {result.message}")
    if run.verdict == "incomplete":  # or a CI page that reads only this file would show a pass
        case("run", "run/complete", 0, "error", "; ".join(run.info.why))
    counted = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    suite.attrib |= {name: str(len(suite.findall(path))) for name, path in counted.items()}
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n"
