"""Sends every torch form through the real torch_npu, and prints what the ledger saw: torch_forms.py LINE

It runs on a stand-in home, under an interpreter that has torch_npu.
"""

import ctypes
import json
import sys
from collections import Counter
from dataclasses import replace

from cases.abi.products import Target
from cases.checks.tiny import tiny_checks
from cases.inputs.randomness import Stream
from cases.operators.registry import Catalogue, Registry
from cases.pages.releases import NEWEST, bundled
from conformance import Setup
from conformance.backends.torch.backend import TorchNpuBackend
from conformance.backends.torch.forms import FORMS


def calls_of(operator):
    """A plain call, then the tiny level's views, empty tensors, ranks and mistakes."""
    yield operator.plain_call()
    if "cubeMathType" in operator.signature.kinds:
        one_padding = {"padding": (1,)} if "padding" in operator.signature.kinds else {}
        yield from (operator.plain_call(cubeMathType=mode, **one_padding) for mode in range(5))
    for check in tiny_checks(operator):
        if check.kind in ("layout", "status"):
            yield from check.calls(Stream(check.id))


def main(line):
    catalogue = Catalogue()
    registries = [Registry(catalogue, bundled(NEWEST), Target(each, NEWEST)) for each in (line, "950", "TRN")]
    backend = TorchNpuBackend(Setup(apis=tuple(catalogue.record_of)))
    symbols = backend.describe().symbols
    stage1_calls = ctypes.CDLL("libascendcl.so").standinStage1Calls
    last_forwarded = ctypes.CDLL("libnnopbase.so").standinLastForwarded
    last_forwarded.restype = ctypes.c_char_p
    found = {}
    for api in catalogue.record_of:
        # The forms that are said not to reach aclnn are sent too, so that the ledger can say otherwise.
        name = api.removeprefix("aclnn")
        FORMS[name] = replace(FORMS[name], reaches_aclnn=True)
        operators = next((each for each in registries if not each.reason_not_to_test(api)), registries[0])
        counts = Counter()
        for call in calls_of(operators[api]):
            before = stage1_calls(api.encode())
            outcome = backend.run(call.with_private_storages())
            called = stage1_calls(api.encode()) > before
            filed = not outcome.skipped or outcome.refused
            if called and "cubeMathType" in call.args:
                passed = dict(
                    zip(call.signature.kinds, json.loads(b"[%s]" % last_forwarded()[1:]), strict=True)
                )
                counts[f"mode {call['cubeMathType']} as {passed['cubeMathType']}"] += 1
            counts.update(
                called=called,
                misfiled=filed and not called,
                diverted="did not call" in outcome.skipped,
                lost=called and "did not call" in outcome.skipped,
            )
        found[api] = {**counts, "has_file": api in symbols}
    print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
