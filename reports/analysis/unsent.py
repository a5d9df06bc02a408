"""How a result records the calls that a crash or a hang kept from being sent."""

from __future__ import annotations

from reports.schema.records import Result

DEATHS = ("crash", "hang")
NOT_SENT = "not sent, because the check ended at a crash or a hang"
CUT_SHORT = "a crash or a hang ended a fuzz round or a sweep early"
ALL_SENT = "all_calls_sent"
"""A key of Result.details. Earlier releases ended a check at its first death, and did not say so."""
_GIVEN_UP = "not run: "


def hides_calls(result: Result) -> bool:
    if result.verdict == "skipped":
        return result.message.startswith(_GIVEN_UP)
    return ALL_SENT not in result.details and any(each.kind in DEATHS for each in result.failures)
