"""Keeps a library that dies or hangs again and again from holding the run up."""

from __future__ import annotations

from collections import Counter

from cases.checks.listing import Check
from cases.messages import msg, phrase
from cases.operators.registry import Catalogue
from conformance.execution.sender import Sender
from conformance.judging.judgement import Fault

# Per operator and kind of check. A hang costs a whole timeout, a crash only a new process.
_PATIENCE = {"hang": 3, "crash": 20}
_DEAD_OPERATORS_IN_A_DEAD_LIBRARY = 3
_HANGS_IN_ALL = 120


class Health:
    """Checks are skipped only after a failure. A sign-off knows them by the "not run: " of their reason."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._names = (
            catalogue,
            {api: each.name for api, each in catalogue.record_of.items()},
        )
        self._alive: dict[str, bool] = {}
        self._deaths: Counter[tuple[str, str, str]] = Counter()

    def reason_to_skip(self, check: Check) -> str:
        if check.api not in self._names or not self._deaths:
            return ""
        if sum(count for (*_, kind), count in self._deaths.items() if kind == "hang") >= _HANGS_IN_ALL:
            return msg("not run: {count} checks ended in a hang already", count=_HANGS_IN_ALL)
        dead = {self._names[api] for api, alive in self._alive.items() if not alive}
        if len(dead) >= _DEAD_OPERATORS_IN_A_DEAD_LIBRARY and not any(self._alive.values()):
            return "not run: the library dies or hangs even on the simplest calls"
        if self._alive.get(check.api) is False:
            return "not run: this entry point dies or hangs even on the simplest call"
        for kind, patience in _PATIENCE.items():
            if self._deaths[self._names[check.api], check.kind, kind] >= patience:
                return msg(
                    "not run: {count} {kind} checks of this operator ended in a {death} already",
                    count=patience,
                    kind=phrase(check.kind),
                    death=phrase(kind),
                )
        return ""

    def note_death(self, check: Check, fault: Fault, sender: Sender) -> None:
        self._deaths[self._names[check.api], check.kind, fault.kind] += 1
        defaults = [name for name in self._catalogue.selected([]) if name != self._names[check.api]]
        for api in (check.api, *(self._catalogue.apis_of([name])[0] for name in defaults)):
            if api not in self._alive:
                outcome = sender.send(sender.judge.operators[api].plain_call()).observation.outcome
                if outcome.skipped:
                    continue
                self._alive[api] = not outcome.fatal
            if any(self._alive.values()) or len(self._alive) >= _DEAD_OPERATORS_IN_A_DEAD_LIBRARY:
                return
