"""The bands of inputs in which accuracy changed between two runs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import pandas as pd

from cases.abi.call import Signature
from cases.policy.waivers import parse_range
from reports.analysis.faults import Fault
from reports.analysis.run import Run
from reports.analysis.tables import KEY_COLUMNS
from reports.schema.accuracy import ALL, BANDS, bands_meeting

_MEAN_SHARE = 0.2  # of the margin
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
        slightly = (largest > margin) | (mean > margin * _MEAN_SHARE) | flushes_more
        clearly = largest > 2 * margin + table[f"max_ulp_{was}"]
        special = (table[f"special_mismatches_{now}"] > 0) & (table[f"special_mismatches_{was}"] == 0)
        explained, operators = _bands_of(faults), table["api"].map(new.info.operator_of)
        beside = pd.Series(
            [key in explained for key in zip(operators, table["band"], strict=True)], table.index, bool
        )
        # Other inputs find another worst case, and a kernel with a new fault moves last bits everywhere.
        # In both cases only a clear rise counts.
        steady = alike & ~operators.isin({operator for operator, _ in explained})
        return ((steady & slightly) | ((alike | sampled_well) & clearly) | special) & ~beside

    worse = changed("old", "new", appeared)
    waived = pd.Series(
        [_is_waived(row, new) for row in table[worse].to_dict("records")], table.index[worse], bool
    )
    return table[worse][~waived], table[changed("new", "old", fixed) & ~worse]


def _bands_of(faults: Iterable[Fault]) -> set[tuple[str, str]]:
    """An error rises toward a fault, and in other dtypes, so the next bands count as its own."""
    bands = set()
    for fault in faults:
        if fault.kind not in ("status", "crash", "hang"):
            inside = [
                BANDS.index(name) for name in (bands_meeting(*fault.span) if fault.span else BANDS)
            ] or [len(BANDS)]
            bands |= {
                (fault.operator, name) for name in (*BANDS[max(inside[0] - 1, 0) : inside[-1] + 2], "complex")
            }
    return bands


def _is_waived(row: dict[Any, Any], run: Run) -> bool:
    for waiver in run.waivers_in_force.values():
        in_range = not waiver.range or row["band"] in bands_meeting(*parse_range(waiver.range, "range"))
        is_about_accuracy = (
            not waiver.kind or "regression" in waiver.kind or ("value" in waiver.kind and row["failed_new"])
        )
        under = waiver.max_ulp is None or (
            row["max_ulp_new"] <= waiver.max_ulp and not row["special_mismatches_new"]
        )
        if waiver.concerns(row["api"], row["dtype"]) and in_range and is_about_accuracy and under:
            return True
    return False
