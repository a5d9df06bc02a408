"""A page's table of dtypes.

`Operator.modes` takes one that names every tensor and is the whole list of valid typings.
`Operator.mixes` takes one that ties some tensors together and leaves the others free.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence

Mode = Mapping[str, str]
"""A dtype for each tensor. One that is missing, or has none, is NULL."""


def dtype_table(columns: str, *rows: str) -> list[Mode]:
    """Bars separate the columns, each of one or more parameters. A cell int32/- means int32 or NULL."""
    names = [column.split() for column in columns.split("|")]
    choices = ([cell.replace("-", "").split("/") for cell in row.split()] for row in rows)
    return [
        {name: dtype for column, dtype in zip(names, each, strict=True) for name in column}
        for row in choices
        for each in itertools.product(*row)
    ]


def modes_on(line: str, names: Sequence[str], rows: Mapping[str, Sequence[str]]) -> list[Mode]:
    """`rows` is by product lines."""
    own = (row for lines, each in rows.items() if line in lines.split() for row in each)
    return dtype_table("|".join(names), *own)
