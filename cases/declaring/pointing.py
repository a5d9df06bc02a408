"""The truth of an output for which a formula returns Places."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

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
    others: Callable[[], Sequence[tuple[Deviation | None, Mapping[str, Places | None]]]],
    undefined: Array | None,
    unpromised: Array | None,
) -> Truth:
    if call.outputs[key].dtype not in ("int32", "int64", places.packed_in):
        # An index that was cast may no longer name an element, so it is judged only where one wins alone.
        return Bounded("the index", Estimate(places.preferred), undefined=places.contested)
    number = list(call.outputs).index(key)

    def accepts(each: Places) -> Accepts:
        return lambda results: each.accepts(results[number])

    def explanations() -> Iterator[tuple[Deviation, Accepts]]:
        for deviation, results in others():
            if deviation and (found := results[key]):
                yield deviation, accepts(found)
        if unpromised is not None:
            yield deviations.OUTSIDE_RANGE, lambda results: np.asarray(unpromised)

    if undefined is not None:
        places = replace(places, anywhere=undefined.reshape(places.wanted.shape))
    return Indexed(places.preferred, accepts(places), explanations)
