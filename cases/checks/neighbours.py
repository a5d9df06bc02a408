"""Calls that follow those of other operators, which may leave a setting behind on the device."""

from __future__ import annotations

from collections.abc import Iterator

from cases.abi.call import Call, Typing
from cases.checks.layout_calls import at_rank
from cases.declaring.operator import Operator
from cases.inputs.randomness import Stream
from cases.operators.registry import Catalogue, Registry
from cases.pages.releases import pages_for

FAMILIES = ("convolution", "pooling", "matmul")
"""Their kernels load windows or blocks with a padding value, which a register holds."""
_PADDING_WITH_OTHER_VALUES = ("aclnnMaxPool", "aclnnMaxPool2dWithIndices", "aclnnConstantPadNd")


def after_others(operator: Operator, typing: Typing, stream: Stream) -> Iterator[Call]:
    """The other operators' calls are sent, and not judged."""

    def drawn(subject: Operator, typing: Typing) -> Call:
        shape = at_rank(subject, (2, 3, 6, 7))
        return subject.build(typing, subject.inputs.draw(typing, shape, stream, stream))

    registry = Registry(Catalogue(), pages_for(operator.target.docs), operator.target)
    apis = [api for api in _PADDING_WITH_OTHER_VALUES if api in registry.catalogue.record_of]
    for other in [registry[api] for api in apis if not registry.reason_not_to_test(api)] * 8:
        if other.expectation(call := drawn(other, other.typing_for(typing[0]))).valid:
            yield call
        yield drawn(operator, typing)
