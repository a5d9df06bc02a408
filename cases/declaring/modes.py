"""For a page that allows only some combinations of dtypes and of absent tensors."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence

Mode = Mapping[str, str]
"""A dtype for each tensor. One that is missing, or has none, is NULL."""


def modes_on(line: str, names: Sequence[str], rows: Mapping[str, Sequence[str]]) -> list[Mode]:
    """`rows` is by product lines. A row has a word for each name, such as int32/- for int32 or NULL."""
    own = (row for lines, each in rows.items() if line in lines.split() for row in each)
    choices = ([word.replace("-", "").split("/") for word in row.split()] for row in own)
    return [dict(zip(names, each, strict=True)) for row in choices for each in itertools.product(*row)]
