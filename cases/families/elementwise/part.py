"""What the parts of an elementwise record all ask their operator."""

from __future__ import annotations

from functools import cached_property

from cases.abi.call import Signature, Typing
from cases.abi.products import Target
from cases.abi.promise import LinePromise
from cases.declaring.parts import Part


class ElementwisePart(Part):
    @cached_property
    def signature(self) -> Signature:
        return self.operator.signature

    @cached_property
    def facts(self) -> LinePromise:
        return self.operator.facts

    @cached_property
    def target(self) -> Target:
        return self.operator.target

    @cached_property
    def data_names(self) -> list[str]:
        return self.signature.typed_operands

    @cached_property
    def has_scalar(self) -> bool:
        return bool(self.signature.named("scalar"))

    def vendor_says(self, condition: str) -> bool:
        """The page has this sentence, and the library under test is held to it."""
        return self.target.aclnn and self.facts.has_condition(condition)

    def data_dtypes(self, typing: Typing) -> list[str]:
        return [typing[self.signature.typed.index(name)] for name in self.data_names]
