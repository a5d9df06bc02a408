"""A run as pandas tables."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

import pandas as pd

from cases.abi.dtypes import DTYPES
from cases.messages import join_names, msg
from oracles.grading.vendor import passes_mixed, passes_relative
from reports.schema.accuracy import ALL, HISTOGRAM_COLUMNS, Band, Sample, band_order, combined
from reports.schema.records import Finding, Result
from reports.text import spreadsheet_text

KEY_COLUMNS = ["api", "dtype", "out_dtype", "band", "output"]
_ACCURACY_COLUMNS = [
    *KEY_COLUMNS[:-1],
    *(
        "count",
        "max_ulp",
        "mean_ulp",
        "worst_input",
        "worst_input_hex",
        "worst_got",
        "worst_got_hex",
        "worst_expected",
    ),
    *("limit", "verdict", "vendor_mixed", "vendor_mere_mare", "correctly_rounded", "bias_ulp"),
    *("failed", "special_mismatches", "special_example", "flushed", "sampled", *HISTOGRAM_COLUMNS),
    *("correctly_rounded_is_lower_bound", "output"),
]
_RESULT_COLUMNS = [
    "id",
    "api",
    "kind",
    "dtype",
    "out_dtype",
    "verdict",
    "message",
    "status",
    "calls",
    "elements",
    "host",
    "card",
    "seconds",
]
_FINDING_COLUMNS = ["id", "operator", "api", "kind", "cause", "count", "ulp", "message"]


def results_table(results: Iterable[Result]) -> pd.DataFrame:
    rows = [[getattr(result, name) for name in _RESULT_COLUMNS] for result in results]
    return pd.DataFrame(rows, columns=_RESULT_COLUMNS).astype({"status": "Int64"})


def findings_table(findings: Iterable[Finding]) -> pd.DataFrame:
    return pd.DataFrame(
        [[getattr(finding, name) for name in _FINDING_COLUMNS] for finding in findings],
        columns=_FINDING_COLUMNS,
    )


def measured(results: Sequence[Result]) -> list[Result]:
    """The results with accuracy figures. A sweep replaces its dtype's samples, so nothing counts twice."""
    swept = {(result.api, result.dtype, result.out_dtype) for result in results if result.kind == "sweep"}
    return [
        result
        for result in results
        if result.accuracy
        and (result.kind == "sweep" or (result.api, result.dtype, result.out_dtype) not in swept)
    ]


def accuracy_table(
    results: Sequence[Result], apis: Iterable[str], of_the_other: bool = False
) -> pd.DataFrame:
    """`apis` gives the order of the rows."""
    parts: dict[tuple[str, str, str, str], dict[str, list[Band]]] = defaultdict(lambda: defaultdict(list))

    def add(api: str, output: str, dtype: str, out_dtype: str, bands: list[Band]) -> None:
        for band in bands:
            parts[api, output, dtype, out_dtype][band.band].append(band)

    for result in () if of_the_other else measured(results):
        add(result.api, "", result.dtype, result.out_dtype, result.accuracy)
    for result in results:
        for dtypes, bands in () if of_the_other else result.accuracy_by_dtypes.items():
            source, _, out = dtypes.partition(" ")
            add(result.api, "", source, out, bands)
        for each in result.accuracy_against if of_the_other else result.accuracy_by_output:
            add(result.api, each.output, each.dtype, each.out_dtype, each.bands)
    order = {name: index for index, name in enumerate(["", *apis, *DTYPES])}
    rows = []
    for key in sorted(parts, key=lambda names: [(order.get(name, len(order)), name) for name in names]):
        api, output, *pair = key
        bands = [combined(name, parts[key][name]) for name in sorted(parts[key], key=band_order)]
        shown = [band for band in bands if band.band != "copy"]
        rows += [[api, *pair, *_figures(band), output] for band in (combined(ALL, bands), *shown)]
    table = pd.DataFrame(rows, columns=_ACCURACY_COLUMNS)
    examples = [row[_ACCURACY_COLUMNS.index("special_example")] for row in rows]
    table["special_example"] = pd.Series(examples, dtype=object)  # a column of text would keep no Message
    return table.astype(dict.fromkeys(("max_ulp", "mean_ulp", "limit", "bias_ulp"), float))


def _figures(band: Band) -> list[object]:
    worst, example, in_sample = band.worst, band.special_example, sum(band.histogram)
    vendor = ["", ""] if band.scored or band.special else [_word(not band.failed)] * 2
    if band.vendor_format:
        vendor = [
            _word(passes_mixed(band.sampled, band.vendor_missed, band.vendor_over_cap, band.special)),
            _word(
                passes_relative(
                    band.vendor_format, band.vendor_sum / max(in_sample, 1), band.vendor_max, band.special
                )
            ),
        ]
    return [
        band.band,
        band.count,
        *((band.max_ulp, band.sum_ulp / band.scored) if band.scored else (None, None)),
        *((worst.input, worst.input_hex, worst.got, worst.got_hex, worst.expected) if worst else [""] * 5),
        band.limit,
        _word(not band.failed),
        *vendor,
        band.rounded / max(band.count, 1),
        band.sum_signed / band.scored if band.scored else None,
        band.failed,
        band.special,
        _mismatch(example) if example else "",
        band.flushed,
        band.sampled,
        *band.histogram,
        # A sweep samples its histogram, and counts as rounded only what its polynomial proves to be.
        band.near_ties > 0 or (band.scored > 0 and band.sampled < band.count and band.rounded < band.count),
    ]


def input_text(text: str, bits: str) -> str:
    """A sum or a product stores the number of its inputs in their place, and has no bits."""
    count, _, unit = text.partition(" ")
    if unit == "factors":
        return msg("{count} factors", count=count)
    return msg("{count} terms", count=count) if unit == "terms" else f"{text} {bits}".strip()


def _mismatch(example: Sample) -> str:
    given = join_names([input_text(example.input, ""), example.input_hex], " ")
    return msg(
        "at {input}: got {got}, expected {expected}", input=given, got=example.got, expected=example.expected
    )


def _word(passes: bool) -> str:
    return "pass" if passes else "fail"


def to_csv(table: pd.DataFrame) -> str:
    return (
        table.apply(lambda column: column.map(spreadsheet_text)).to_csv(index=False, lineterminator="\n")
        if len(table)
        else table.to_csv(index=False)
    )
