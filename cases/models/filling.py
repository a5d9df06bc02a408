"""The calls that test one case of a model: its own shapes and arguments, with several kinds of values."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from cases.abi.call import Call, Operands
from cases.declaring.operator import Operator
from cases.importers.completing import shaped_call
from cases.importers.recipe import Case
from cases.inputs.layouts import DENSE, Layout
from cases.inputs.randomness import Stream
from cases.operators.cube import ALLOW_FP32_DOWN_PRECISION


class CaseCalls:
    def __init__(self, case: Case, operator: Operator) -> None:
        self.case, self.operator = case, operator
        shaped = shaped_call(case)
        self.typing = operator.typing_for(
            shaped.input.dtype,
            {name: each for name in operator.signature.typed if (each := shaped.dtype_of(name))},
        )
        self.operands = shaped.operands
        """Their tensors hold no values."""
        self.first_shape = shaped.input.shape
        self._layouts = [self._layout(key, shaped) for key in shaped.inputs]

    def _layout(self, key: str, shaped: Call) -> Layout:
        recipe = self.case.tensors[key]
        assert recipe
        return (
            replace(Layout.of(replace(shaped.inputs[key], strides=recipe.strides)), guarded=True)
            if recipe.strides
            else DENSE
        )

    def built(self, operands: Operands) -> Call:
        call = self.operator.build(self.typing, operands, self._layouts)
        if "cubeMathType" in call.args and not self.operator.expectation(call).valid:
            # A line without float32 on its cube gets this mode from torch_npu.
            other = call.with_args(cubeMathType=ALLOW_FP32_DOWN_PRECISION)
            return other if self.operator.expectation(other).valid else call
        return call

    def like_the_model(self, stream: Stream) -> Operands:
        """Each tensor follows the file's statistics. One without any gets the record's ordinary values."""
        ordinary = self.operator.inputs.refilled(self.typing, self.operands, stream, exact=False)
        named = zip(self.operator.signature.operands, ordinary, strict=True)
        filled = tuple(self._filled(name, each, stream) for name, each in named)
        return self.operator.inputs.without_undefined(self.typing, filled)

    def _filled(self, key: str, ordinary: Any, stream: Stream) -> Any:
        if isinstance(ordinary, tuple) and key in self.operator.signature.inputs:
            return tuple(self._filled(f"{key}[{k}]", each, stream) for k, each in enumerate(ordinary))
        recipe = self.case.tensors[key] if isinstance(ordinary, np.ndarray) else None
        if not recipe or recipe.values.kind == "designed":
            return ordinary
        if recipe.values.kind == "causal":
            return np.arange(recipe.shape[1]) > np.arange(recipe.shape[0])[:, None]
        return recipe.values.draw(recipe.dtype, ordinary.size, stream).reshape(ordinary.shape)

    def calls(self, stream: Stream) -> Iterator[Call]:
        """The first gives the accuracy figures. The second shows a lost or misplaced element."""
        yield (first := self.built(self.like_the_model(stream)))
        is_refused = bool(self.operator.expectation(first).broken)
        del first
        if not is_refused:
            yield self.built(self.operator.inputs.refilled(self.typing, self.operands, stream, exact=True))
