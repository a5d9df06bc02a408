"""The bands of inputs in which accuracy changed between two runs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import pandas as pd

from cases.abi.call import Signature
from cases.policy.waivers import Seen, parse_range
from oracles.grading.paired import MEAN_SHARE
from reports.analysis.faults import Fault
from reports.analysis.run import Run
from reports.analysis.tables import KEY_COLUMNS
from reports.analysis.waiving import CLEARLY_WORSE
from reports.schema.accuracy import ALL, BANDS, bands_meeting, span_of_bands
from reports.schema.extent import merged

_WITHOUT_VALUES = ("status", "crash", "hang")
_FEWEST_SAMPLES = 1000  # for comparing bands whose inputs differ


def accuracy_changes(
    old: Run, new: Run, margin: float, same_inputs: bool, appeared: list[Fault], fixed: list[Fault]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Worse and better. Reductions are left to their bound: another order moves their error either way."""
    table = old.accuracy.merge(new.accuracy, on=KEY_COLUMNS, suffixes=("_old", "_new"))
    elementwise = [api for api, entry in new.info.entry_points.items() if entry.elementwise]
    table = table[table["api"].isin(elementwise) & (table["band"] != ALL)]
    alike = (table["count_old"] == table["count_new"]) & same_inputs
    sampled_well = table[["count_old", "count_new"]].min(axis=1) >= _FEWEST_SAMPLES
    # With several operands, or a complex one, no sample comes close to the worst case.
    entries = new.info.entry_points.items()
    unary = [api for api, entry in entries if len(Signature(api, tuple(entry.params)).operands) == 1]
    sampled_well &= table["api"].isin(unary) & (table["band"] != "complex")

    def changed(was: str, now: str, faults: list[Fault]) -> pd.Series[bool]:
        """The rows that grew from one side to the other, and that none of the faults explains."""
        largest, mean = (table[f"{name}_{now}"] - table[f"{name}_{was}"] for name in ("max_ulp", "mean_ulp"))
        flushes_more = table[f"flushed_{now}"] > table[f"flushed_{was}"]
        slightly = (largest > margin) | (mean > margin * MEAN_SHARE) | flushes_more
        clearly = largest > 2 * margin + table[f"max_ulp_{was}"]
        special = (table[f"special_mismatches_{now}"] > 0) & (table[f"special_mismatches_{was}"] == 0)
        explained, operators = _bands_of(faults), table["api"].map(new.info.operator_of)
        beside = pd.Series(
            [key in explained for key in zip(operators, table["band"], strict=True)], table.index, bool
        )
        # A fault without a range, such as one of layout, explains only the rows in which it failed results.
        beside |= operators.isin({fault.operator for fault in faults}) & (
            table[f"failed_{now}"] > table[f"failed_{was}"]
        )
        # Other inputs find another worst case, and a kernel with a new fault moves last bits everywhere.
        # In both cases only a clear rise counts.
        steady = alike & ~operators.isin({operator for operator, _ in explained})
        return ((steady & slightly) | ((alike | sampled_well) & clearly) | special) & ~beside

    worse = changed("old", "new", appeared)
    return table[worse], table[changed("new", "old", fixed) & ~worse]


def _bands_of(faults: Iterable[Fault]) -> set[tuple[str, str]]:
    """An error rises toward a fault, and in other dtypes, so the next bands count as its own."""
    bands = set()
    for fault in faults:
        for part in merged(part for failure in fault.failures for part in failure.extent):
            inside = [BANDS.index(name) for name in bands_meeting(part.low, part.high)] or [len(BANDS)]
            bands |= {
                (fault.operator, name) for name in (*BANDS[max(inside[0] - 1, 0) : inside[-1] + 2], "complex")
            }
    return bands


def waiver_for_band(row: dict[Any, Any], run: Run) -> int | None:
    """A waiver of regressions must hold the whole band. One of wrong values need only reach into it."""
    ulp = None if row["special_mismatches_new"] else row["max_ulp_new"]
    seen = Seen(row["api"], row["dtype"], "regression", "", ulp, span_of_bands([row["band"]]), check="value")
    is_clearly_worse = row["failed_old"] and row["max_ulp_new"] > CLEARLY_WORSE * row["max_ulp_old"]
    covering = next(run.waivers_in_force.covering(seen), None)
    for index in run.waivers_in_force.concerning(row["api"], row["dtype"]):
        waiver = run.waivers_in_force[index]
        reaches = not waiver.range or row["band"] in bands_meeting(*parse_range(waiver.range, "range"))
        under = not is_clearly_worse if waiver.max_ulp is None else ulp is not None and ulp <= waiver.max_ulp
        failed_here = row["failed_new"] and any(
            (each.api, each.dtype) == (row["api"], row["dtype"]) and each.kind not in _WITHOUT_VALUES
            for each in run.waived.get(index, ())
        )
        if index == covering or (failed_here and reaches and under):
            return index
    return None
