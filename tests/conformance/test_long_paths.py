"""A fault that only a path for large tensors has must show, in every output."""

import numpy as np
import pytest
from support import judged, operator_for, registry

from cases.abi.dtypes import convert
from cases.abi.products import Target
from cases.checks.listing import checks_of
from cases.inputs.randomness import Stream
from conformance.backends.numpy.kernels import KERNELS
from conformance.backends.numpy.kernels.attention_flash import Attention

A2 = Target("A2", "9.1")


def honest(call, **changes):
    operands = dict(zip(call.signature.operands, call.operands, strict=True)) | changes
    with np.errstate(all="ignore"):
        return list(KERNELS[call.api.removeprefix("aclnn")].compute(call, *operands.values()))


def loses_the_last_batches(call):
    gradient, x, weight = call.operands
    if x.ndim > 2 and weight.size > 1 and len(x) > 48:
        kept = np.broadcast_to(gradient, x.shape).copy()
        kept[len(x) // 48 * 48 :] = 0
        return honest(call)[0], honest(call, gradOutput=kept)[1]


def takes_the_mean_of_squares(call):
    rows = call.input.view().reshape(call["N"], call["group"], -1)
    if rows.shape[-1] > 4096:
        variance = np.maximum(np.square(rows).mean(-1) - np.square(rows.mean(-1)), 0)
        return *honest(call)[:2], 1 / np.sqrt(variance + np.float32(call["eps"]))


def limits_the_winners_of_a_tile(call):
    x, k, dim = call.operands[:3]
    if x.ndim and x.shape[dim] > 8192 and 32 < k <= 100:
        rows = np.moveaxis(x if call["largest"] else -x, dim, -1).copy()
        for tile in np.split(rows, range(1024, rows.shape[-1], 1024), -1):
            np.put_along_axis(tile, np.argsort(-tile)[..., 32:], -np.inf, -1)
        indices = np.moveaxis(np.argsort(-rows)[..., :k], -1, dim)
        return np.take_along_axis(x, indices, dim), indices


class HeadsByModulo(Attention):
    def for_each_query_head(self, name):
        return np.tile(self.packed(name, self.key_heads), (self.heads // self.key_heads, 1, 1))


def maps_heads_by_modulo(call):
    attention = HeadsByModulo(call)
    if attention.sizes("key", 1)[2] > 2048:
        return attention.results()


@pytest.mark.parametrize(
    ("check", "kernel"),
    [
        ("aclnnPreluBackward/layout/float32/sizes", loses_the_last_batches),
        ("aclnnGroupNorm/value/float32/large-mean", takes_the_mean_of_squares),
        ("aclnnTopk/value/float32/seams", limits_the_winners_of_a_tile),
        ("aclnnIncreFlashAttentionV4/value/float16/random", maps_heads_by_modulo),
    ],
)
def test_the_fault_fails_its_check(check, kernel):
    checks = {each.id: each for each in checks_of(registry(A2)[check.partition("/")[0]], "standard")}
    calls = (call for call in checks[check].calls(Stream(0, check)) if call.input.size)
    results = ((call, found) for call in calls if (found := kernel(call)) is not None)
    assert any(
        judged(call, *map(convert, found, (each.dtype for each in call.outputs.values())), A2).faults
        for call, found in results
    )


def test_a_joint_at_0_has_a_neighbour_on_each_side():
    operator, stream = operator_for("aclnnPrelu", docs="9.1"), Stream(0)
    drawn = [operator.inputs.draw(operator.plain_typing, (3, 99), stream, stream)[0] for _ in range(16)]
    assert {-(2.0**-149), 0, 2.0**-149} <= set(np.concatenate(drawn, None).tolist())
    assert 0 < sum(np.isnan(each).any() for each in drawn) < 8
