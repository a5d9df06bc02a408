"""Faults of random generators, and other ways to draw that are sound."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cases.abi.call import Call
from cases.abi.dtypes import Array, raw
from conformance.backends.numpy.kernels import KERNELS
from conformance.backends.numpy.kernels.random import generator
from conformance.selfcheck.changes import honest_results
from conformance.selfcheck.specimen import Compute, Legal, Specimen

_FILLS = "uniform normal random bernoulli sim_thread_exponential"
_SEEDED = f"{_FILLS} dropout dropout_gen_mask_v2 randperm multinomial rrelu_with_noise"
_MASK = "dropout_gen_mask_v2"


def _with(name: str, change: Callable[[Any], Any]) -> Compute:
    return lambda x, call: honest_results(call.with_args(**{name: change(call[name])}))


def _changed(change: Callable[[Array, Call], Array]) -> Compute:
    return lambda x, call: change(np.asarray(honest_results(call)), call)


def _clipped(draws: Array, call: Call) -> Array:
    return np.asarray(np.clip(draws, call["mean"] - 3.3 * call["std"], call["mean"] + 3.3 * call["std"]))


def _rest_unseeded(draws: Array, call: Call) -> Array:
    return np.append(draws.flat[:2048], np.ravel(honest_results(call.with_args(seed=0)))[2048:]).reshape(
        draws.shape
    )


def _swaps_with_any(out: Array, call: Call) -> Array:
    order = list(range(out.size))
    for k, other in enumerate(generator(call).integers(0, out.size, out.size).tolist()):
        order[k], order[other] = order[other], order[k]
    return np.array(order)


def _sorted_by_keys(bits: int) -> Compute:
    return lambda out, call: np.argsort(generator(call).integers(0, 2**bits, out.size), kind="stable")


def _weighed(change: Callable[[Array], Array]) -> Compute:
    return lambda x, call: KERNELS["Multinomial"].compute(call, change(x.astype(float)), *call.operands[1:])


def _rows_alike(weights: Array, call: Call) -> Any:
    if not call["replacement"]:
        return None
    sums, units = weights.astype(float).cumsum(-1), generator(call).random(call["numsamples"])
    return np.apply_along_axis(lambda row: row.searchsorted(units * row[-1], "right"), -1, sums)


def _mask_of_its_own(x: Array, call: Call) -> Any:
    return honest_results(call)[0], honest_results(call.with_args(seed=call["seed"] ^ 2**40))[1]


def _box_muller(out: Array, call: Call) -> Array:
    """Each pair of uniform numbers gives two neighbours."""
    radii, turns = generator(call).random((2, (out.size + 1) // 2, 1), np.float32)
    scores = np.sqrt(-2 * np.log(1 - radii)) * np.sin(2 * math.pi * (turns + np.array([0, 0.25], np.float32)))
    scores = scores.flat[: out.size].reshape(out.shape)
    if out.itemsize == 2 and out.dtype.kind != "i":
        return np.asarray(
            scores.astype(out.dtype) * out.dtype.type(call["std"]) + out.dtype.type(call["mean"])
        )
    return np.asarray(scores * call["std"] + call["mean"])


def _rounded(out: Array, call: Call) -> Array:
    return np.asarray(call["from"] + (call["to"] - call["from"]) * generator(call).random(out.shape))


def _in_bfloat16(out: Array, call: Call) -> Array:
    """Its unit draws have only the bits of the fraction, and each step rounds."""
    low, high = np.array([call["from"], call["to"]]).astype(out.dtype)
    units = (generator(call).integers(0, 128, out.shape) / 128).astype(out.dtype)
    return np.asarray(units * (high - low) + low)


def _truncated(draws: Array, call: Call) -> Array:
    return (raw(draws.astype(np.float32)) >> 16 << 16).view(np.float32)


def _fault(name: str, operators: str, summary: str, compute: Compute) -> Specimen:
    return Specimen(name, operators, summary, shown_by="distribution streams").computes(compute)


SPECIMENS = [
    _fault("std-off", "normal", "std is 3% too large.", _with("std", lambda std: std * 1.03)),
    _fault(
        "mean-off",
        "normal",
        "The mean is too large by 3% of std.",
        _changed(lambda draws, call: draws + 0.03 * call["std"]),
    ),
    _fault(
        "rate-off", "sim_thread_exponential", "lambda is 3% too large.", _with("lambda", lambda x: x * 1.03)
    ),
    _fault("keep-off", _MASK, "prob is 3% too small.", _with("prob", lambda p: p * 0.97)),
    _fault("tails-clipped", "normal", "No draw lies past 3.3 standard deviations.", _changed(_clipped)),
    _fault(
        "blocks-alike",
        _FILLS,
        "Each block of 6,000 elements gets the same draws.",
        _changed(lambda draws, call: np.resize(draws.flat[:6000], draws.shape)),
    ),
    _fault("seed-ignored", _SEEDED, "The seed has no effect.", _with("seed", lambda seed: 0)),
    _fault("offset-ignored", _SEEDED, "The offset has no effect.", _with("offset", lambda offset: 0)),
    _fault(
        "seed-in-one-core", _FILLS, "Only the first 2,048 draws follow the seed.", _changed(_rest_unseeded)
    ),
    _fault(
        "range-misses-last",
        "random",
        "A range of over 100 values never gives its last one.",
        lambda x, call: honest_results(call.with_args(to=call["to"] - (call["to"] - call["from"] > 100))),
    ),
    _fault("range-includes-end", "random", "to is drawn too.", _with("to", lambda to: min(to + 1, 2**63))),
    _fault("shuffle-swaps-with-any", "randperm", "Each element is swapped with any other.", _swaps_with_any),
    _fault("shuffle-by-short-keys", "randperm", "It sorts by keys of 16 bits.", _sorted_by_keys(16)),
    _fault(
        "always-replaces",
        "multinomial",
        "replacement is taken as true.",
        _with("replacement", lambda _: True),
    ),
    _fault("weight-0-drawn", "multinomial", "It adds 1e-4 to each weight.", _weighed(lambda w: w + 1e-4)),
    _fault("weights-rooted", "multinomial", "It takes the root of each weight.", _weighed(np.sqrt)),
    _fault("rows-alike", "multinomial", "All rows share their uniform numbers.", _rows_alike),
    _fault("mask-of-its-own", "dropout", "maskOut is not the mask that was applied.", _mask_of_its_own),
    _fault(
        "mask-repeats",
        _MASK,
        "The mask repeats after 8,192 bits.",
        _changed(lambda mask, call: np.resize(mask[:1024], mask.size)),
    ),
    _fault(
        "mask-bit-stuck",
        _MASK,
        "The last of each 128 bits repeats the one before it.",
        _changed(lambda m, call: np.where(np.arange(m.size) % 16 == 15, m & 127 | m << 1 & 128, m)),
    ),
    Legal("box-muller", "normal", "Box-Muller from 24 bits, scaled in the dtype.").computes(_box_muller),
    Legal("normal-truncated", "normal", "Draws are cut to bfloat16.", "bfloat16").computes(
        _changed(_truncated)
    ),
    Legal("uniform-rounded", "uniform", "Draws are rounded to nearest, and may reach to.").computes(_rounded),
    Legal("uniform-in-bfloat16", "uniform", "It draws 7 bits.", "bfloat16").computes(_in_bfloat16),
    Legal("shuffle-by-keys", "randperm", "It sorts by keys of 24 bits.").computes(_sorted_by_keys(24)),
    Legal(
        "seed-of-32-bits", "aclnnInplaceUniform", "It cuts the seed to 32 bits, as torch's CPU does."
    ).computes(_with("seed", lambda seed: seed % 2**32)),
]
