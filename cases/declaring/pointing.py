"""The truth of an output for which a formula returns Places."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from cases.abi.call import Call
from cases.abi.dtypes import Array
from cases.declaring.truths import Accepts, Bounded, Estimate, Indexed, Truth
from cases.rules import deviations
from cases.rules.deviations import Deviation
from oracles.indexing.places import Places


def pointing(
    places: Places,
    call: Call,
    key: str,
    mistakes: Callable[[], Sequence[tuple[Deviation, Places]]],
    undefined: Array | None,
    unpromised: Array | None,
) -> Truth:
    if call.outputs[key].dtype not in ("int32", "int64"):
        # An index that was cast may no longer name an element, so it is judged only where one wins alone.
        return Bounded("the index", Estimate(places.preferred), undefined=places.contested)
    number = list(call.outputs).index(key)

    def accepts(each: Places) -> Accepts:
        return lambda results: each.accepts(results[number])

    def explanations() -> Iterator[tuple[Deviation, Accepts]]:
        yield from ((deviation, accepts(each)) for deviation, each in mistakes())
        if unpromised is not None:
            yield deviations.OUTSIDE_RANGE, lambda results: np.asarray(unpromised)

    if undefined is not None:
        places = Places(
            places.values, places.wanted, places.axis, places.running, undefined.reshape(places.wanted.shape)
        )
    return Indexed(places.preferred, accepts(places), explanations)
