"""Sends each torch form a few calls on the CPU, and prints the entry points without a right result."""

import json

from cases.abi.products import LINES, Target
from cases.checks.layout_calls import at_rank
from cases.inputs.randomness import Stream
from cases.operators.registry import Catalogue, Registry
from cases.pages.releases import NEWEST, bundled
from cases.policy.profiles import BUNDLED
from conformance import Setup
from conformance.backends.torch.backend import TorchBackend
from conformance.execution.hosts import InProcess
from conformance.execution.sender import Sender
from conformance.judging.judge import Judge


def calls_of(operator):
    for typing in (operator.plain_typing, *operator.natural_typings):
        yield operator.plain_call(typing)
        for turn in range(12):
            stream = Stream(turn)
            shape = at_rank(operator, (3, 8)) if turn % 2 else operator.inputs.shape_of_size(32)
            yield operator.build(typing, operator.inputs.draw(typing, shape, stream, stream))


def obstacle(api, senders):
    """Empty once a call has been judged right."""
    sender = next(each for each in senders if not each.judge.operators.reason_not_to_test(api))
    for call in calls_of(sender.judge.operators[api]):
        judgement = sender.send(call)
        if judgement.faults:
            return judgement.faults[0].describe(call)
        if judgement.judged:
            return ""
    return judgement.note or "no call was judged"


if __name__ == "__main__":
    catalogue, host = Catalogue(), InProcess(lambda: TorchBackend(Setup()))
    targets = [Target(line, NEWEST, aclnn=False) for line in ("A2", *LINES)]
    senders = [
        Sender(host, Judge(Registry(catalogue, bundled(NEWEST), each), BUNDLED["default"]))
        for each in targets
    ]
    print(json.dumps({api: reason for api in catalogue.record_of if (reason := obstacle(api, senders))}))
