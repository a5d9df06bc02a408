"""Judges a random output: by its own tests, and against those of recent calls."""

from __future__ import annotations

import itertools

from cases.declaring.truths import Sampled
from cases.messages import msg
from conformance.judging.judgement import Fault, Output

_REMEMBERED = 256


def judge(output: Output, truth: Sampled, recent: dict[bytes, str]) -> None:
    """`recent` holds the stream of each fingerprint that was seen lately."""
    output.note_judged(0, "")
    for cause, expected, actual in itertools.islice(truth.tests(output.got), 1):
        output.fail(Fault("value", cause, expected, actual))
        return
    if not truth.fingerprint:
        return
    if len(recent) > _REMEMBERED:
        del recent[next(iter(recent))]
    earlier = recent.setdefault(output.got[: truth.fingerprint].tobytes(), truth.stream)
    if earlier != truth.stream:
        expected = msg("other draws than those of an earlier call with {stream}", stream=earlier)
        output.fail(Fault("value", "random-stream", expected, msg("the same draws")))
