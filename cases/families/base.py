"""An operator that is its own three parts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from cases.declaring.operator import Operator
from cases.declaring.parts import AroundTheFirstInput, Shapes, Truths


@dataclass(frozen=True, eq=False)
class Family(Operator, AroundTheFirstInput, Shapes, Truths):
    FLAWS: ClassVar[Mapping[str, str]] = {}
    SHAPELESS: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        for name in ("operator", "shapes", "truths", "inputs"):
            object.__setattr__(self, name, self)

    @property
    def flaw_texts(self) -> Mapping[str, str]:
        return self.FLAWS

    @property
    def shapeless(self) -> tuple[str, ...]:
        return self.SHAPELESS
