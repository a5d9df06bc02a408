"""The ways in which real kernels differ from the default method, soundly or not."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from cases.abi.call import Call
from cases.abi.dtypes import Array, convert, raw
from cases.operators.cube import ALLOW_FP32_DOWN_PRECISION, USE_FP16, USE_HF32
from conformance.selfcheck.algorithms import by_halves, cut, in_turn, tiles, weighted, welford
from conformance.selfcheck.network.kernels import Method, Step

_CUBE = "Matmul Convolution"
_ROWS = f"Softmax LayerNorm {_CUBE}"
_SUMS = f"{_ROWS} Scatter"


class Variant(NamedTuple):
    name: str
    operators: str
    summary: str
    method: Method
    shown_by: str = ""
    is_deviation: bool = False
    """It fails only under --strict."""


def _through(dtype: str) -> Step:
    return lambda values: convert(values, dtype).astype(np.float32)


def _as_allowed(ties: str) -> Callable[[Array, int], Array]:
    def factors(values: Array, mode: int) -> Array:
        if mode == USE_FP16:
            return _through("float16")(values)
        return cut(values, 12, ties) if mode in (ALLOW_FP32_DOWN_PRECISION, USE_HF32) else values

    return factors


def _split(partial: Step) -> Step:
    """Eight cores share a sum, and `partial` is what becomes of each one's result."""
    return lambda terms: in_turn(partial(in_turn(tiles(terms, -(-terms.shape[-1] // 8)))))


def _fused(terms: Array) -> Array:
    """Each lane rounds once for each of up to 128 exact products."""
    steps = tiles(terms, -(-terms.shape[-1] // 128))
    lanes = np.zeros_like(steps[..., 0, :], np.float32)
    for k in range(steps.shape[-2]):
        lanes = (lanes + steps[..., k, :]).astype(np.float32)
    return by_halves(lanes)


def _online(rescales: bool = True, expects_masks: bool = True) -> Callable[[Method, Array], Array]:
    def softmax(method: Method, rows: Array) -> Array:
        top, total = np.full(len(rows), -np.inf, np.float32), np.zeros(len(rows), np.float32)
        for tile in np.array_split(rows, min(-(-rows.shape[1] // 16), 32), 1):
            before, top = top, np.maximum(top, tile.max(1))
            shift = np.where(np.isneginf(top) & expects_masks, 0, top)
            if rescales:
                total *= np.exp(before - shift)
            total += method.total(np.exp(tile - shift[:, None]))
        return np.asarray(np.exp(rows - top[:, None]) / total[:, None])

    return softmax


def _by_log_sum_exp(method: Method, rows: Array) -> Array:
    top = rows.max(1, keepdims=True)
    return np.asarray(np.exp(rows - (top + np.log(method.total(np.exp(rows - top)))[:, None])))


def _unshifted(method: Method, rows: Array) -> Array:
    return np.asarray(np.exp(rows) / method.total(np.exp(rows))[:, None])


def _from_squares(method: Method, rows: Array) -> tuple[Array, Array]:
    mean = method.total(rows) / rows.shape[1]
    return mean, np.maximum(method.total(np.square(rows)) - rows.shape[1] * np.square(mean), 0)


def _truncated(results: list[Array], call: Call) -> list[Array]:
    def toward_zero(values: Array) -> Array:
        nearest = convert(values, call.output.dtype)
        too_far = np.isfinite(nearest) & (np.abs(nearest.astype(np.float32)) > np.abs(values))
        return np.asarray(raw(nearest) - too_far).view(nearest.dtype)

    return [toward_zero(results[0]), *results[1:]]


def _is_long(length: int) -> bool:
    return length >= 2048


_IN_TURN = Method(add=in_turn)
_BACKWARD = Method(add=lambda terms: in_turn(terms[..., ::-1]))
_BIAS_FIRST = Method(add=in_turn, bias_first=True)
_BY_EXP2 = Method(exp=lambda x: np.exp2(x * math.log2(math.e)))
_WELFORD = Method(moments=lambda method, rows: welford(rows))
SOUND = [
    Variant("pairwise", f"{_SUMS} SiluBackward", "adds by halves", Method()),
    Variant("in-turn", _SUMS, "adds one term at a time", _IN_TURN),
    Variant("backward", _SUMS, "adds one term at a time, from the last", _BACKWARD),
    Variant("split", _SUMS, "adds the float32 sums of eight cores", Method(add=_split(np.asarray))),
    Variant("fused", _CUBE, "does not round the products", Method(add=_fused, products=np.float64)),
    Variant("bias-first", "Convolution", "starts the accumulator from the bias", _BIAS_FIRST),
    Variant("welford", "LayerNorm", "uses Welford's updates and Chan's merges", _WELFORD),
    Variant("online", "Softmax", "rescales a running sum", Method(softmax=_online())),
    Variant("logsumexp", "Softmax", "takes exp(x - logsumexp(x))", Method(softmax=_by_log_sum_exp)),
    Variant("exp2", "Softmax SiluBackward", "takes exp by way of exp2", _BY_EXP2),
    Variant("ties-to-even", _CUBE, "rounds as cubeMathType allows", Method(factors=_as_allowed("even"))),
    Variant("ties-away", _CUBE, "rounds HF32's ties away from 0", Method(factors=_as_allowed("away"))),
]


def faults_in(dtype: str) -> Iterator[Variant]:
    yield from _lost_digits(dtype)
    yield from _lost_terms()
    yield from _wrong_formulas()


def _lost_digits(dtype: str) -> Iterator[Variant]:
    narrow = "bfloat16" if dtype == "bfloat16" else "float16"
    # Scatter may store each step in its tensor's dtype.
    sums = _SUMS if dtype == "float32" else _ROWS
    method = Method(add=lambda terms: in_turn(convert(terms, narrow)))
    yield Variant("narrow-accumulator", sums, f"accumulates in {narrow}", method, "one-sign")
    method = Method(add=_split(_through(narrow)))
    yield Variant("narrow-partials", sums, f"stores each core's sum as {narrow}", method, "random")
    method, summary = Method(keep=_through(narrow)), f"stores an intermediate as {narrow}"
    yield Variant("narrow-intermediate", f"{_ROWS} SiluBackward", summary, method, "random")
    if dtype != "float32":
        method, summary = Method(finish=_truncated), "truncates its result"
        yield Variant("truncates", f"{_ROWS} SiluBackward", summary, method, "random", is_deviation=True)
        return
    for name, factors in (("tf32", lambda x, mode: cut(x, 11)), ("hf32", lambda x, mode: cut(x, 12))):
        summary = f"rounds its operands to {name.upper()} unasked"
        yield Variant(name, _CUBE, summary, Method(factors=factors), "many-bits")
        method = Method(factors=factors, at_length=_is_long)
        yield Variant(f"long-{name}", _CUBE, f"{summary}, in long sums", method, "many-bits")


def _lost_terms() -> Iterator[Variant]:
    for operators, shown_by in (("Softmax LayerNorm Matmul", "seams"), ("Convolution Scatter", "widths")):
        method = Method(terms=lambda x: weighted(x, x.shape[-1] // 3, 0), at_length=_is_long)
        yield Variant("dropped-term", operators, "skips one term of a long sum", method, shown_by)
        method = Method(terms=lambda x: weighted(x, 1024, 2), at_length=_is_long)
        yield Variant("doubled-term", operators, "counts a term twice at a tile's edge", method, shown_by)
    method = Method(terms=lambda x: weighted(x, slice(x.shape[-1] // 16 * 16 or x.shape[-1], None), 0))
    summary = "drops what follows the last whole block of 16"
    yield Variant("dropped-tail", f"{_SUMS} SiluBackward", summary, method, "seams")
    method = Method(terms=lambda x: weighted(x, -1, 0), at_length=lambda length: length == 5120)
    yield Variant("one-width", "Softmax LayerNorm Matmul", "skips the last of 5,120 terms", method, "widths")


def _wrong_formulas() -> Iterator[Variant]:
    method = Method(moments=_from_squares)
    yield Variant("mean-of-squares", "LayerNorm", "takes E[x^2] - E[x]^2", method, "large-mean")
    method = Method(deviation=lambda variance, eps: np.sqrt(variance) + eps)
    yield Variant("eps-misplaced", "LayerNorm", "adds eps after the root", method, "scales")
    method = Method(deviation=lambda variance, eps: np.sqrt(variance))
    yield Variant("eps-ignored", "LayerNorm", "ignores eps", method, "scales")
    yield Variant("n-minus-1", "LayerNorm", "divides the variance by n - 1", Method(correction=1), "random")
    method = Method(finish=lambda results, call: [*results[:2], 1 / results[2]])
    yield Variant("rstd-inverted", "LayerNorm", "stores the deviation as rstd", method, "random")
    yield Variant(
        "unshifted", "Softmax", "does not subtract the maximum", Method(softmax=_unshifted), "scales"
    )
    method = Method(softmax=_online(rescales=False))
    yield Variant("missed-rescale", "Softmax", "does not rescale its running sum", method, "random")
    method = Method(softmax=_online(expects_masks=False))
    yield Variant("masked-tile", "Softmax", "gives NaN if the first tile is wholly -Inf", method, "specials")
