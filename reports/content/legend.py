"""What the words and the cells of a report mean."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from cases.messages import labelled, phrase, with_aside
from reports.content.document import Block, Cell, Page, Section, Table, Text, texts_of
from reports.schema.records import VERDICTS

JARGON = ("undated pages", "overflow mode", "unspecified", "deviation", "ULP", "flushed", "stage 1")
"""What a page without a legend must explain."""

_VERDICTS = {
    "certified": "Every promised check ran on a card through aclnn, and none failed.",
    "passed": "No check failed, or waivers accept those that did. The run is no certificate.",
    "failed": "At least one check failed, and no waiver covers it.",
    "incomplete": "Some checks or cases did not run, or no value was judged of something that was asked for.",
    "pass": "The library did what is promised.",
    "fail": "The library broke a promise. In a cell, 2/40 means 2 of its 40 checks.",
    "deviation": "The library differs from its page or from IEEE 754 in a known way. Only --strict fails it.",
    "unspecified": "Nothing is promised for the call, so what happened is only recorded.",
    "waived": "The check failed, and a waiver accepts that.",
    "skipped": "The check was not run. The section on what is not covered says why.",
}
_TERMS = {
    "not supported": "The product line does not offer the operator, so no value was computed.",
    "not judged": "Calls ran, but none gave a value that could be judged.",
    "not tested": "The entry point has no page that can be used, so nothing is known of it.",
    "masked": "Every check of this kind met a fault of another kind, which has its own cell.",
    "a blank cell": "No check of this kind exists here, usually because the dtype is not promised.",
    "ULP": "Unit in the last place: the gap between two neighbouring floats. Correct rounding is within 0.5.",
    "relative error": "The error divided by the true value. At 1, no digit of the result is right.",
    "band": "A range of input magnitudes, or of the number of terms in a reduction.",
    "flushed": "A subnormal number was replaced by zero.",
}
_VENDOR_TERMS = {
    "entry point": "One aclnn API. An operator may have two, of which one works in place.",
    "stage 1": "The call of aclnnXxxGetWorkspaceSize, which checks the arguments. Stage 2 runs the kernel.",
    "161001": "ACLNN_ERR_PARAM_NULLPTR: an argument is NULL.",
    "161002": "ACLNN_ERR_PARAM_INVALID: a dtype, a shape or another argument is not allowed.",
    "561103": "ACLNN_ERR_INNER_NULLPTR: an inner step failed, often because no kernel exists.",
    "undated pages": "Five pages that name no release, for the default operators. Others are held to 9.1.",
    "overflow mode": "In infnan mode an overflow gives Inf. In saturation mode it gives the largest number.",
    "vendor mixed": "The verdict of the vendor's mixed absolute and relative tolerance, for reference.",
    "MERE/MARE": "The verdict of the vendor's limits on the mean and the maximum relative error.",
}
_STATES = {
    "new": "The earlier release passed these checks on the same SoC.",
    "known": "The earlier release has the fault too. It still needs a waiver.",
    "not compared": "No run of an earlier release made these checks on the same SoC.",
    "fixed": "The earlier release has the fault, and this one passes the same checks.",
    "not seen": "This SoC made checks that show the fault elsewhere, and does not have it.",
}


def legend(aclnn: bool = True, states: bool = False) -> Section:
    terms = _TERMS | (_VENDOR_TERMS if aclnn else {}) | (_STATES if states else {})
    rows = [
        [Cell(with_aside(phrase(word), phrase("a check" if word in VERDICTS else "a whole run")), word), text]
        for word, text in _VERDICTS.items()
    ]
    return Section("Legend", [Table.of(["term", "meaning"], [*rows, *terms.items()])])


def explained(page: Page, terms: Iterable[str] = ("stage 1",)) -> Page:
    """With each term's meaning right after the block in which the term first stands."""
    meanings = _VERDICTS | _TERMS | _VENDOR_TERMS
    unmet = {term: re.compile(r"\b[Ss]tage[ -][12]" if term == "stage 1" else rf"\b{term}") for term in terms}

    def notes(texts: list[str]) -> list[Block]:
        text = "\n".join(texts)
        met = [term for term in list(unmet) if unmet[term].search(text) and unmet.pop(term)]
        return [Text(labelled(phrase(term), meanings[term])) for term in met]

    def with_notes(blocks: Iterable[Block]) -> Iterator[Block]:
        for block in blocks:
            if not unmet or (isinstance(block, Section) and (block.folded or block.title == "Legend")):
                yield block
            elif isinstance(block, Section):
                yield replace(block, blocks=[*with_notes(block.blocks)])
            else:
                yield from (block, *notes(texts_of(block)))

    return replace(page, blocks=[*with_notes(page.blocks), *notes([page.title])])
