"""Judges each status that the vendor's own first stage returned, and counts the verdicts.

Usage: python benchmarks/vendor_statuses.py TABLE [--op NAME ...] [--show VERDICT]
TABLE has one JSON object a line, with soc, api, args, status and doubt. It may be compressed with xz.
The last line of the output is a JSON object with the count of each verdict.
"""

from __future__ import annotations

import argparse
import functools
import json
import lzma
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from cases.abi.call import Call, Scalar, Signature, Tensor, dense_strides
from cases.abi.dtypes import DTYPES
from cases.abi.products import Target
from cases.operators.registry import Catalogue, Registry
from cases.pages.releases import bundled

# The table names families of chips, and not what a device reports.
LINES = {
    "Ascend950": "950",
    "Ascend910_93": "A3",
    "Ascend910B": "A2",
    "Ascend310B": "200I",
    "Ascend310P": "INF",
    "Ascend910": "TRN",
}


@functools.cache
def _tensor(dtype: str, shape: tuple[int, ...], format: str, name: str) -> Tensor:
    """`name` keeps two arguments from being one tensor. Some rows have terabytes, so one element is all."""
    storage = np.broadcast_to(np.ones((), DTYPES[dtype].numpy), math.prod(shape))
    return Tensor(dtype, shape, dense_strides(shape), 0, storage, format)


def call_in(signature: Signature, args: dict[str, Any]) -> Call:
    def argument(name: str, kind: str, value: Any) -> Any:
        if isinstance(value, list):
            return tuple(argument(f"{name}[{k}]", kind, item) for k, item in enumerate(value))
        if not isinstance(value, dict):
            return value
        return (
            Scalar.of(value["dtype"], value["value"])
            if kind in ("scalar", "scalars")
            else _tensor(value["dtype"], tuple(value["shape"]), value.get("format", "ND"), name)
        )

    return Call(signature, {name: argument(name, kind, args[name]) for name, kind in signature.params})


def judged_rows(table: Path, selectors: list[str]) -> Iterator[tuple[dict[str, Any], str, Call | None, Any]]:
    """Each row without a doubt, with its verdict, its call and the call's expectation."""
    catalogue = Catalogue()
    wanted = set(catalogue.apis_of(catalogue.selected([catalogue.selector(name) for name in selectors])))
    registries = {
        soc: Registry(catalogue, bundled("9.1"), Target(line, "9.1")) for soc, line in LINES.items()
    }
    with (lzma.open if table.suffix == ".xz" else open)(table, "rt") as file:
        for text in file:
            if not text.strip() or (
                selectors and text.partition('"api": "')[2].partition('"')[0] not in wanted
            ):
                continue
            row = json.loads(text)
            if row.get("doubt"):
                continue
            operators, api = registries[row["soc"]], row["api"]
            if api not in catalogue.record_of or operators.reason_not_to_test(api):
                yield row, "skipped" if api in catalogue.record_of else "not covered", None, None
                continue
            if not {*re.findall(r'"dtype": "(\w+)"', text)} <= {*DTYPES}:  # such as int4
                yield row, "skipped", None, None
                continue
            call = call_in(operators[api].signature, row["args"])
            expectation = operators[api].stage_1_expectation(call)
            yield row, expectation.verdict(row["status"]), call, expectation


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--op", action="append", default=[], help="an operator or a family (default: all)")
    parser.add_argument("--show", default="fail", help="print the rows with this verdict, in groups")
    options = parser.parse_args()
    counts = Counter(dict.fromkeys(("pass", "deviation", "unspecified", "fail", "skipped"), 0))
    groups: dict[tuple[str, int, str], list[tuple[str, Call]]] = defaultdict(list)
    for row, verdict, call, expectation in judged_rows(options.table, options.op):
        counts[verdict] += 1
        if verdict == options.show and call:
            rules = [
                *dict.fromkeys(rule.id for rule in expectation.broken),
                *dict.fromkeys(f"({rule.id})" for rule in expectation.silent),
            ]
            groups[row["api"], row["status"], " ".join(rules) or "valid"].append((LINES[row["soc"]], call))
    for (api, status, rules), rows in sorted(groups.items()):
        lines = " ".join(dict.fromkeys(line for line, _ in rows))
        typings = Counter(
            ",".join(map(call.dtype_of, dict.fromkeys(call.signature.typed))) for _, call in rows
        )
        shown = " ".join(typing for typing, _ in typings.most_common(8)) + (
            f" and {len(typings) - 8} more" if len(typings) > 8 else ""
        )
        print(f"{api} gives {status} for {rules}: {len(rows)} rows on {lines}; {shown}\n    {rows[0][1]}")
    on_supported = sum(counts[verdict] for verdict in ("pass", "deviation", "unspecified", "fail"))
    share = (counts["pass"] + counts["deviation"]) / max(on_supported, 1)
    print(f"pass or deviation: {share:.1%} of the rows on supported lines")
    print(json.dumps(counts))
    return int(counts["fail"] > 0)


if __name__ == "__main__":
    raise SystemExit(main())
