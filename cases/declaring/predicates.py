"""The tests of a `Tested` output. Each gives a Breach, or None if the output passes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from cases.abi.dtypes import Array
from cases.declaring.truths import Breach, Tested
from cases.messages import msg, phrase
from oracles import sampling


def _place(where: Array, index: int) -> list[int]:
    return [int(k) for k in np.unravel_index(index, where.shape)]


def everywhere(cause: str, what: str, holds: Array, found: Array) -> Breach | None:
    """`what` says what each element of `found` must be, such as "an index that no other element has"."""
    if (wrong := ~np.asarray(holds)).any():
        index = int(wrong.argmax())
        expected = msg("{what} at {place}", what=phrase(what), place=_place(wrong, index))
        return Breach(cause, expected, str(np.broadcast_to(found, wrong.shape).flat[index]), int(wrong.sum()))
    return None


def near(cause: str, what: str, found: Array, wanted: Array, limit: Array) -> Breach | None:
    """For a residual. `what` names something computed from the outputs, and `limit` is its error bound."""
    found, wanted, limit = np.broadcast_arrays(found, wanted, limit)
    excess = np.nan_to_num(np.abs(found - wanted) - limit, nan=np.inf)
    # Where the input or its bound is not finite, any factors will do.
    if not (wrong := (excess > 0) & np.isfinite(limit) & np.isfinite(wanted)).any():
        return None
    index = int(np.where(wrong, excess, 0).argmax())
    value = f"{wanted.flat[index]:.9g}"
    expected = msg("{what} at {place} = {value}", what=phrase(what), place=_place(wrong, index), value=value)
    expected = msg("{expected} within {distance:.3g}", expected=expected, distance=limit.flat[index])
    return Breach(cause, expected, f"{found.flat[index]:.9g}", int(wrong.sum()))


def either(first: Tested, *others: Tested) -> Tested:
    """For several legal readings. A result that fits none is described by the first."""

    def tests(*outputs: Array) -> Iterator[Breach | None]:
        breach = next(filter(None, first.tests(*outputs)), None)
        yield breach if breach and all(any(each.tests(*outputs)) for each in others) else None

    return replace(first, tests=tests, shapes=[shape for each in (first, *others) for shape in each.shapes])


def independent(what: str, marks: Array, low: float, high: float, thorough: bool = True) -> Breach | None:
    """Each mark is set by itself, with a chance from `low` to `high`. `what` names the marked draws."""
    for tally, place in sampling.unlikely_counts(marks.reshape(-1), low, high, thorough):
        what, size = phrase(what), tally.spacing
        counted = {
            "share": what,
            "block": msg("{what} in block {place} of {size} draws", what=what, place=place, size=size),
            "lane": msg("{what} at draw {place} of each {size}", what=what, place=place, size=size),
            "pairs": msg("pairs {size} apart that are both or neither {what}", size=size, what=what),
        }[tally.kind]
        count = f"{tally.trials * (tally.low + tally.high) / 2:.1f}"
        expected = msg("about {count} {what}", count=count, what=counted)
        return Breach(f"random-{tally.kind}", expected, f"{tally.hits[place]} / {tally.trials}")
    return None


def distributed(
    draws: Array, chance: Callable[[Array], Sequence[Array]], cuts: Sequence[float], what: str = "draws"
) -> Breach | None:
    """`chance` gives the least and the most chance of a draw up to each value, which admits rounding.

    The draws up to each cut are counted: at the first for independence, and at the others for the tails.
    """

    def up_to(value: float) -> str:
        return msg("{what} up to {value:.9g}", what=phrase(what), value=value)

    draws, values = draws.reshape(-1), np.array(cuts, np.float64)
    if gap := sampling.widest_gap(draws, chance):
        expected = msg("about {count} {what}", count=f"{gap.chance * draws.size:.1f}", what=up_to(gap.value))
        return Breach("random-distribution", expected, f"{gap.hits} / {draws.size}")
    for number, (cut, low, high) in enumerate(zip(values, *chance(values), strict=True)):
        if breach := independent(up_to(float(cut)), draws <= cut, low, high, not number):
            return breach
    return None
