"""The loss of connectionist temporal classification. The pages give no recurrence, so torch defines it."""

from __future__ import annotations

import functools
import math
from typing import Any, ClassVar

import numpy as np

from cases.abi.call import Shape
from cases.abi.dtypes import Array, convert
from cases.declaring.attributes import Follows, OneOf
from cases.declaring.domains import Between, Operand
from cases.declaring.named_shapes import Condition
from cases.declaring.shorthands import must_fit, without_result
from cases.declaring.sizes import Known, Size
from cases.declaring.ways import Declare
from cases.inputs.randomness import Chooser, Stream
from cases.messages import msg
from cases.operators.loss_parts import VeryShortRows, loss
from oracles.bounds import Value
from oracles.bounds.alignments import Lattice, with_bound


class _Targets(Operand):
    """Any class but the blank. Neighbours are often equal, which forces a blank between them."""

    GUARDS_MEMORY: ClassVar[bool] = True

    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        count, end = math.prod(shape), min(known["c"], {"bool": 2, "float16": 2048}.get(dtype, math.inf))
        others = np.setdiff1d(np.arange(max(end, 2)), [known["blank"]])
        labels = stream.choices(others, count)
        return convert(np.where(stream.below(4, count), labels, np.roll(labels, 1)).reshape(shape), dtype)

    def holds(self, values: Array, known: Known) -> bool:
        labels = values.real.astype(np.float64)
        return bool(((labels >= 0) & (labels < known["c"]) & (labels != known["blank"])).all())

    def fitted(self, values: Array, known: Known) -> Array:
        is_kept = self.holds(values, known)
        return values if is_kept else self.draw(values.dtype.name, values.shape, known, Stream("targets"))


def _target_lengths(choose: Chooser, n: Shape, t: int, s: Shape) -> Shape:
    """`s` is the shape of targets, which holds the sequences in rows, or one after the other."""
    count = math.prod(n)
    if len(s) == 2:
        most = max(min(s[1], (t + 1) // 2), 1)
        return tuple(most - choose.integer(0, most - 1) * choose.integer(0, 1) for _ in range(count))
    return tuple((math.prod(s) + k) // count for k in range(count))


def _input_lengths(choose: Chooser, n: Shape, t: int) -> Shape:
    return tuple(t - choose.integer(0, t // 2) * choose.integer(0, 1) for _ in range(math.prod(n)))


def _targets_shape(choose: Chooser, n: Shape, t: int) -> Shape:
    count, width = math.prod(n), max(choose.pick((t // 3, 1, (t + 1) // 2, 2 * t // 5)), 1)
    return choose.pick([(count, width), (count * width - choose.integer(0, count * (width - 1)),)])


def _lengths_fit(n: Shape, t: int, s: Shape, inputLengths: Shape, targetLengths: Shape) -> bool:
    if not len(inputLengths) == len(targetLengths) == math.prod(n) or max(inputLengths, default=0) > t:
        return False
    if len(s) == 2:
        return s[0] == math.prod(n) and max(targetLengths, default=0) <= s[1]
    return s == (sum(targetLengths),)


def _in_range(inputLengths: Shape, targetLengths: Shape) -> bool:
    return bool(inputLengths) and all(1 <= a <= b for a, b in zip(targetLengths, inputLengths, strict=True))


_EMPTY_SEQUENCE = without_result(
    "empty-sequence",
    msg("a length is outside the page's range"),
    lambda call: min((*call["inputLengths"], *call["targetLengths"]), default=0) < 1,
)


def _alpha_shape(n: Shape, t: int, targetLengths: Shape, line: str) -> Shape:
    width = 2 * max((0, *targetLengths)) + 1
    return math.prod(n), t, width if line == "950" else (width + 7) // 8 * 8


def _ctc(
    name: str, batch_ranks: range, *conditions: Condition, ways: tuple[bool, ...] = (), **declared: Any
) -> Declare:
    return loss(
        name,
        *ways,
        rows=VeryShortRows(),
        sizes={
            "t": Size(affordable=40),
            "n": Size(ranks=batch_ranks, affordable=33),
            "c": Size(affordable=1031),
            "s": Size(drawn=_targets_shape, ranks=range(1, 3), follows=True),
            **declared.pop("sizes", {}),
        },
        conditions=[
            must_fit("targets", _lengths_fit),
            Condition(msg("there are no times or no classes"), lambda t, c: t and c, "logProbs"),
            Condition(msg("a length is outside the page's range"), _in_range),
            Condition(msg("there is no class but the blank"), lambda c: c > 1),
            _EMPTY_SEQUENCE,
            *conditions,
        ],
        **declared,
    )


_SEQUENCES: dict[str, Any] = {
    "logProbs": Between("t *n c", -40, 0),
    "targets": _Targets("*s"),
    "inputLengths": Follows("s", _input_lengths),
    "targetLengths": Follows("s", _target_lengths),
}


class _Blank(OneOf):
    def allows(self, value: Any, known: Known) -> bool:
        return bool(0 <= value < known["c"])

    def uses(self) -> tuple[str, ...]:
        return ("c",)


_BLANK = _Blank(lambda c: [0, c - 1, c // 2])


def _alpha(logProbs: Array, targets: Any, inputLengths: Shape, targetLengths: Shape, blank: int) -> Any:
    """The lattice, its emissions, its forward sums and the loss."""
    labels = getattr(targets, "centre", targets).real.astype(np.int64).clip(0, logProbs.shape[-1] - 1)
    lattice = Lattice.of(labels, inputLengths, targetLengths, blank)
    emissions = lattice.emissions(logProbs.reshape(len(logProbs), len(inputLengths), -1))
    alpha, rows = lattice.forward(emissions), np.arange(len(inputLengths))
    ends = (alpha[rows, lattice.times - 1, lattice.widths - k] for k in (1, 2))
    return lattice, emissions, alpha, -np.logaddexp(*ends)


def _widened(alpha: Array, width: int, fill: float) -> Array:
    return np.pad(alpha, ((0, 0), (0, 0), (0, width - alpha.shape[2])), constant_values=fill)


@_ctc(
    "CtcLoss",
    range(2),
    ways=(True, False),
    **_SEQUENCES,
    blank=_BLANK,
    zeroInfinity=[False, True],
    negLogLikelihoodOut="*n",
    logAlphaOut=_alpha_shape,
)
def ctc_loss(
    zeroes: bool,
    logProbs: Any,
    targets: Any,
    inputLengths: Shape,
    targetLengths: Shape,
    blank: int,
    zeroInfinity: bool,
    n: Shape,
    t: int,
    line: str,
) -> Any:
    """The page `zeroes` an infinite loss here, and torch later. A state on no whole path is left open."""
    if not _in_range(inputLengths, targetLengths):
        return None
    lattice, emissions, alpha, total = _alpha(logProbs.centre, targets, inputLengths, targetLengths, blank)
    radius, width = with_bound(alpha, logProbs).radius, _alpha_shape(n, t, targetLengths, line)[2]
    on_a_path = np.isfinite(alpha + lattice.backward(emissions))
    own = np.where(np.isinf(total), 0, radius.max((1, 2)))
    total = np.where(np.isinf(total) & zeroes & zeroInfinity, 0, total)
    radius = _widened(np.where(on_a_path, radius, np.inf), width, np.inf)
    return Value(total, own, logProbs.arithmetic), Value(
        _widened(alpha, width, 0), radius, logProbs.arithmetic
    )


def _saved(
    is_alpha: bool,
    logProbs: Array,
    targets: Array,
    inputLengths: Shape,
    targetLengths: Shape,
    blank: int,
    a: int,
) -> Array:
    shape = (len(inputLengths), len(logProbs), a)
    if logProbs.dtype != np.float64 or not _in_range(inputLengths, targetLengths):
        return np.zeros(shape if is_alpha else shape[0])
    *_, alpha, total = _alpha(logProbs, targets, inputLengths, targetLengths, blank)
    return _widened(alpha, a, -np.inf) if is_alpha else np.asarray(total)


@_ctc(
    "CtcLossBackward",
    range(1, 2),
    must_fit("logAlpha", lambda a, targetLengths: a > 2 * max(targetLengths, default=0)),
    gradOut="*n",
    **_SEQUENCES,
    negLogLikelihood=Operand("*n", saved=functools.partial(_saved, False)),
    logAlpha=Operand("*n t a", saved=functools.partial(_saved, True)),
    blank=_BLANK,
    zeroInfinity=[False, True],
    out="t *n c",
    sizes={"a": Size(drawn=lambda n, t, line: _alpha_shape(n, t, ((t + 1) // 2,), line)[2], follows=True)},
    examples=[((3,), {"t": 40, "c": 29}), ((2,), {"t": 24, "c": 1031})],
)
def ctc_loss_backward(
    gradOut: Any,
    logProbs: Any,
    targets: Any,
    inputLengths: Shape,
    targetLengths: Shape,
    negLogLikelihood: Any,
    logAlpha: Any,
    blank: int,
    zeroInfinity: bool,
) -> Any:
    """As in torch, it is the gradient of the scores whose log-softmax logProbs is."""
    if not _in_range(inputLengths, targetLengths):
        return None
    lattice = Lattice.of(targets, inputLengths, targetLengths, blank)
    emissions = lattice.emissions(logProbs.centre)
    beta = with_bound(lattice.backward(emissions), logProbs)
    reached = np.isfinite(beta.centre)
    exponent = logAlpha[..., : beta.shape[2]] + beta + negLogLikelihood[:, None, None] - emissions
    shares = np.exp(np.where(reached, exponent, -np.inf))
    classes = (lattice.states[..., None] == np.arange(logProbs.shape[2])).astype(np.float64)
    result = (np.exp(logProbs) - (shares @ classes).swapaxes(0, 1)) * gradOut[:, None]
    # A sequence without a path has no gradient, unless zeroInfinity gives it 0.
    is_lost = np.isinf(negLogLikelihood)[:, None]
    is_zero = (np.arange(len(logProbs))[:, None, None] >= lattice.times[:, None]) | (is_lost & zeroInfinity)
    radius = np.where(is_zero, 0, np.where(is_lost, np.inf, result.radii))
    return Value(np.where(is_zero, 0, result.centre), radius, result.arithmetic)


RECORDS = [ctc_loss, ctc_loss_backward]
