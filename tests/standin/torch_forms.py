"""Sends torch forms through the real torch_npu, and prints what the ledger saw: torch_forms.py LINE [API ...]

It runs on a stand-in home, under an interpreter that has torch_npu. Each line of the output is an entry
point's name and its counts. The name comes before the calls, so after a crash the last line names the cause.
"""

import ctypes
import json
import sys
from collections import Counter
from dataclasses import replace
from itertools import islice

from cases.abi.products import LINES, Target
from cases.checks.tiny import tiny_checks
from cases.inputs.randomness import Stream
from cases.operators.registry import Catalogue, Registry
from cases.pages.releases import NEWEST, bundled
from conformance import Setup
from conformance.backends.torch.backend import TorchNpuBackend
from conformance.backends.torch.forms import FORMS, form_of

CATALOGUE = Catalogue()
MATH_FAMILIES = CATALOGUE.families[:9]
MOST_DRAWS = 24


def drawn_calls(operator):
    typings = operator.natural_typings
    for turn in range(MOST_DRAWS):
        typing, stream = typings[turn % len(typings)], Stream(turn)
        operands = operator.inputs.draw(typing, operator.inputs.shape_of_size(32), stream, stream)
        yield operator.build(typing, operands)


def calls_of(operator, has_been_called):
    """A math operator gets the tiny level's views and mistakes, and any other only a few calls."""
    yield operator.plain_call()
    if "cubeMathType" in operator.signature.kinds:
        one_padding = {"padding": (1,)} if operator.api == "aclnnConvolution" else {}
        yield from (operator.plain_call(cubeMathType=mode, **one_padding) for mode in range(5))
    if operator.family in MATH_FAMILIES:
        for check in tiny_checks(operator):
            if check.kind in ("layout", "status"):
                yield from check.calls(Stream(check.id))
        return
    yield operator.plain_call(shape=operator.inputs.empty_shapes()[0])
    draws = drawn_calls(operator)
    yield from islice(draws, 2)
    while not has_been_called() and (call := next(draws, None)):
        yield call


def counts_of(operator, backend):
    stage1_calls = ctypes.CDLL("libascendcl.so").standinStage1Calls
    last_forwarded = ctypes.CDLL("libnnopbase.so").standinLastForwarded
    last_forwarded.restype = ctypes.c_char_p
    counts = Counter()
    for call in calls_of(operator, lambda: counts["called"]):
        before = stage1_calls(call.api.encode())
        outcome = backend.run(call.with_private_storages())
        called = stage1_calls(call.api.encode()) > before
        filed = not outcome.skipped or outcome.refused
        if called and "cubeMathType" in call.args:
            passed = dict(zip(call.signature.kinds, json.loads(b"[%s]" % last_forwarded()[1:]), strict=True))
            counts[f"mode {call['cubeMathType']} as {passed['cubeMathType']}"] += 1
        counts.update(
            called=called,
            ended_the_server="server ended" in outcome.message,
            misfiled=filed and not called,
            diverted="did not call" in outcome.skipped,
            lost=called and "did not call" in outcome.skipped,
        )
    return counts


def main(line, *apis):
    registries = [Registry(CATALOGUE, bundled(NEWEST), Target(each, NEWEST)) for each in (line, *LINES)]
    backend = TorchNpuBackend(Setup(apis=tuple(CATALOGUE.record_of)))
    symbols = backend.describe().symbols
    for api in apis or CATALOGUE.record_of:
        print(api, end=" ", flush=True)
        # The forms that are said not to reach aclnn are sent too, so that the ledger can say otherwise.
        if (name := api.removeprefix("aclnn")) in FORMS:
            FORMS[name] = replace(form_of(api, on_npu=True), reaches_aclnn=True)
        operators = next((each for each in registries if not each.reason_not_to_test(api)), registries[0])
        print(json.dumps({**counts_of(operators[api], backend), "has_file": api in symbols}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
