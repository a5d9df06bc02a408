"""Runs the vendor's ATK case files on the NumPy backend, and counts what becomes of each case.

Every case is read. Those up to --size elements are run, and a sample of each file's larger ones.
The last line of the output is a JSON object with the count of each outcome.
"""

from __future__ import annotations

import argparse
import json
import math
import tarfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cases.abi.products import Target
from cases.errors import UsageError
from cases.importers.atk import read_atk
from cases.importers.completing import drawn_call
from cases.importers.recipe import Case
from cases.inputs.randomness import Stream
from cases.operators.registry import Catalogue, Registry
from cases.pages.releases import bundled
from cases.policy.profiles import BUNDLED
from conformance.backends.protocol import Setup
from conformance.backends.registry import parse_backend
from conformance.execution.hosts import host_for
from conformance.execution.sender import Sender
from conformance.judging.judge import Judge
from conformance.judging.judgement import Judgement

RIGHT, FAILED, REFUSED, OPEN, NOT_RUN = OUTCOMES = (
    "judged right",
    "failed",
    "refused as the page says",
    "ran, with no value to judge",
    "not run",
)
LARGEST_SAMPLE = 2**22


def files_in(source: Path) -> Iterator[tuple[Path, list[Any]]]:
    if source.is_dir() or source.suffix == ".json":
        for path in sorted(source.rglob("*.json")) if source.is_dir() else [source]:
            yield path, json.loads(path.read_bytes())
        return
    with tarfile.open(source) as archive:
        for member in archive:
            if member.name.endswith(".json") and (file := archive.extractfile(member)):
                yield Path(member.name), json.load(file)


def size_of(case: Case) -> int:
    return sum(math.prod(each.shape) for each in case.tensors.values() if each)


def outcome_of(judgement: Judgement) -> tuple[str, str]:
    expectation = judgement.expectation
    if judgement.faults:
        return FAILED, judgement.faults[0].describe(judgement.call)
    if judgement.status_verdict == "skipped":
        return NOT_RUN, judgement.note
    if judgement.judged:
        return RIGHT, ""
    if expectation.broken:
        return REFUSED, expectation.broken[0].text
    if expectation.silent:
        return OPEN if judgement.executed else NOT_RUN, f"not promised: {expectation.silent[0].text}"
    return OPEN, judgement.note or "the outputs are empty"


def outcomes(
    path: Path, entries: list[Any], sender: Sender, size: int, sample: int
) -> Iterator[tuple[str, str, str]]:
    operators = sender.judge.operators
    try:
        file = read_atk(entries, path, operators)
    except UsageError as error:
        yield from [(FAILED, "the file cannot be read", str(error))] * len(entries)
        return
    yield from ((NOT_RUN, "the entry point is not covered", case.api) for case in file.left_out_cases)
    large = sorted((case for case in file.cases if size < size_of(case) <= LARGEST_SAMPLE), key=size_of)
    chosen = {id(large[(2 * k + 1) * len(large) // (2 * sample)]) for k in range(sample if large else 0)}
    for case in file.cases:
        if reason := case.skip or operators.reason_not_to_test(case.api):
            yield NOT_RUN, reason, f"case {case.name}"
        elif size_of(case) > size and id(case) not in chosen:
            yield NOT_RUN, "it is large, and not in the sample", f"case {case.name}"
        else:
            call, _ = drawn_call(case, operators[case.api], Stream(case.api, case.name))
            yield *outcome_of(sender.send(call)), f"case {case.name}: {call}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", type=Path, nargs="+", help="archives, folders or files")
    parser.add_argument("--size", type=int, default=2**16, help="in elements, of all of a case's tensors")
    parser.add_argument("--sample", type=int, default=3, help="how many larger cases of each file to run")
    parser.add_argument("--step", type=int, default=1, help="read only one case in so many")
    parser.add_argument("--show", default=FAILED, choices=OUTCOMES, help="print examples of this outcome")
    options = parser.parse_args()
    operators = Registry(Catalogue(), bundled("9.1"), Target("A2", "9.1"))
    host = host_for(parse_backend("numpy"), Setup(line="A2", docs="9.1"), math.inf)
    sender = Sender(host, Judge(operators, BUNDLED["default"], samples=True))
    reasons: dict[str, Counter[str]] = defaultdict(Counter)
    for path, entries in (file for source in options.sources for file in files_in(source)):
        shown = set()
        for outcome, reason, example in outcomes(
            path, entries[:: options.step], sender, options.size, options.sample
        ):
            reasons[outcome][reason] += 1
            if outcome == options.show and reason not in shown:
                shown.add(reason)
                print(f"{path.name}: {reason}\n    {example}")
    print(
        f"For Atlas A2 and the 9.1 pages. Above {options.size:,} elements, {options.sample} cases of each "
        f"file were run, of up to {LARGEST_SAMPLE:,} elements."
    )
    for outcome in OUTCOMES:
        print(f"{reasons[outcome].total():7,} {outcome}")
        for reason, count in reasons[outcome].most_common():
            if reason:
                print(f"    {count:7,} {reason}")
    print(json.dumps({outcome: reasons[outcome].total() for outcome in OUTCOMES}))
    return int(reasons[FAILED].total() > 0)


if __name__ == "__main__":
    raise SystemExit(main())
