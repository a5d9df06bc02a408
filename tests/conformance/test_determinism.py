"""Where a repeated call may give other bits."""

import numpy as np
import pytest
from support import operator_for

from conformance import NumpyBackend


class AddsInAnyOrder(NumpyBackend):
    """As a kernel with atomic additions does. It is right for IndexAdd and ScatterAdd in one dimension."""

    calls = 0

    def compute(self, x, call):
        _, _, index, terms, *alpha = call.operands
        if x.ndim != 1 or x.dtype != np.float32 or index.shape != terms.shape:
            return super().compute(x, call)
        self.calls += 1
        order, result = np.random.default_rng(self.calls).permutation(index.size), x.copy()
        np.add.at(result, index[order], (terms * np.float32(alpha[0].value if alpha else 1))[order])
        return result


class WrongOnARepeat(AddsInAnyOrder):
    def compute(self, x, call):
        self.seen = getattr(self, "seen", set())
        key = b"".join(each.storage.tobytes() for each in call.inputs.values())
        result = super().compute(x, call) + (key in self.seen)
        self.seen.add(key)
        return result


def verdict_of_repeats(cli, backend, api, soc):
    flags = "--docs", "9.1", "--level", "smoke", "--dtype", "float32", "--soc", soc
    run = cli("certify", "--op", api, "--backend", f"{__name__}:{backend}", *flags).run
    return run.results.set_index("id").verdict[f"{api}/determinism/float32/repeats"]


@pytest.mark.system
@pytest.mark.parametrize(
    ("backend", "api", "soc", "verdict"),
    [
        ("AddsInAnyOrder", "aclnnIndexAdd", "A2", "pass"),
        ("WrongOnARepeat", "aclnnIndexAdd", "A2", "fail"),
        ("AddsInAnyOrder", "aclnnScatterAdd", "A2", "fail"),
        ("AddsInAnyOrder", "aclnnScatterAdd", "950", "pass"),
    ],
)
def test_the_order_of_a_sum_may_vary_only_where_the_page_allows_it(cli, backend, api, soc, verdict):
    assert verdict_of_repeats(cli, backend, api, soc) == verdict


@pytest.mark.parametrize(
    ("api", "docs", "by_default", "with_the_switch"),
    [
        ("aclnnProd", "seed", True, True),
        ("aclnnSoftmax", "9.1", True, True),
        ("aclnnBernoulliTensor", "8.5", True, True),
        ("aclnnMatmul", "9.1", False, True),
        ("aclnnIndexPutImpl", "9.1", False, True),
        ("aclnnThreeInterpolateBackward", "9.1", False, False),
    ],
)
def test_the_page_says_whether_bits_must_repeat(api, docs, by_default, with_the_switch):
    operator = operator_for(api, docs=docs)
    assert (operator.must_repeat(False), operator.must_repeat(True)) == (by_default, with_the_switch)
