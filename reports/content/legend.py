"""What the words and the cells of a report mean."""

from __future__ import annotations

from reports.content.document import Cell, Section, Table

_VERDICTS = {
    "certified": "Every promised check ran on a card through aclnn, and none failed.",
    "passed": "No check failed, but the run does not meet the conditions of a certificate.",
    "failed": "At least one check failed, and no waiver covers it.",
    "incomplete": "Some checks or cases did not run, or no value was judged of something that was asked for.",
    "pass": "The library did what is promised.",
    "fail": "The library broke a promise. In a cell, 2/40 means 2 of its 40 checks.",
    "deviation": "The library departs from its page or from IEEE 754 in a known way. Only --strict fails it.",
    "unspecified": "Nothing is promised for the call, so what happened is only recorded.",
    "waived": "The check failed, and a waiver accepts that.",
    "skipped": "The check was not run. The section on what is not covered says why.",
}
_TERMS = {
    "not supported": "The product line does not offer the operator, so no value was computed.",
    "not judged": "Calls ran, but none gave a value that could be judged.",
    "not tested": "The entry point has no page that can be used, so nothing is known of it.",
    "a blank cell": "No check of this kind exists here, usually because the dtype is not promised.",
    "ULP": "Unit in the last place: the gap between two neighbouring floats. Correct rounding is within 0.5.",
    "band": "A range of input magnitudes, or of the number of terms in a reduction.",
    "flushed": "A subnormal number was replaced by zero.",
}
_VENDOR_TERMS = {
    "entry point": "One aclnn API. An operator may have two, of which one works in place.",
    "stage 1": "The call of aclnnXxxGetWorkspaceSize, which checks the arguments. Stage 2 runs the kernel.",
    "161001": "ACLNN_ERR_PARAM_NULLPTR: an argument is NULL.",
    "161002": "ACLNN_ERR_PARAM_INVALID: a dtype, a shape or another argument is not allowed.",
    "561103": "ACLNN_ERR_INNER_NULLPTR: an inner step failed, often because no kernel exists.",
    "overflow mode": "In infnan mode an overflow gives Inf. In saturation mode it gives the largest number.",
    "vendor mixed": "The verdict of the vendor's mixed absolute and relative tolerance, for reference.",
    "MERE/MARE": "The verdict of the vendor's limits on the mean and the maximum relative error.",
}
_STATES = {
    "new": "The earlier release passed these checks on the same SoC.",
    "known": "The earlier release has the fault too. It still needs a waiver.",
    "not compared": "No run of an earlier release made these checks on the same SoC.",
    "fixed": "The earlier release has the fault, and this one passes the same checks.",
}


def legend(aclnn: bool = True, states: bool = False) -> Section:
    terms = _TERMS | (_VENDOR_TERMS if aclnn else {}) | (_STATES if states else {})
    rows = [*([Cell(word, word), text] for word, text in _VERDICTS.items()), *terms.items()]
    return Section("Legend", [Table.of(["term", "meaning"], rows)])
