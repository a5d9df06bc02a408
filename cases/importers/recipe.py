"""An imported case in a form of our own, and the Call that it makes."""

from __future__ import annotations

import math
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, NonNegativeInt

from cases.abi.call import Call, Scalar, Signature, Tensor, dense_strides
from cases.abi.dtypes import ACL_FORMATS, DTYPES, Array, convert, numeric
from cases.abi.kinds import KINDS, each_item
from cases.abi.products import product_line
from cases.abi.stored import (
    Params,
    StoredPlain,
    TooLarge,
    check_sizes,
    check_view,
    loaded_item,
    stored_signature,
)
from cases.errors import UsageError
from cases.inputs import layouts, numbers
from cases.inputs.randomness import Stream
from cases.sentences import Sentence, WithSentences
from cases.user_files import StoredNumber
from oracles.formats import FORMATS

MAX_CASES = 50_000
DISABLED, OTHER_SOC = TURNED_OFF = ("is_enabled is false", "its soc_series leaves this SoC out")


def check_count(cases: int, path: Path) -> None:
    if cases > MAX_CASES:
        raise UsageError(f"{path} is past the limit of {MAX_CASES:,} cases")


class Values(BaseModel):
    kind: Literal["uniform", "normal", "listed", "statistics", "designed", "causal"] = "uniform"
    """The last two are for a model: the values are left to the record, or are a mask's upper triangle."""
    numbers: list[StoredNumber] = [-2, 2]
    """uniform: low, high, then extras. normal: the ranges of the mean and of the deviation.

    statistics: the smallest, the largest, the mean and the standard deviation.
    """
    planted: bool = False
    """The bounds and extras fill a quarter of the elements, as in TTK."""

    def draw(self, dtype: str, count: int, stream: Stream) -> Array:
        if self.kind == "listed":
            return np.resize(_cast(self.numbers, dtype), count)
        if self.kind == "statistics":
            return self._like_a_dump(dtype, count, stream)
        if self.kind == "normal":
            mean, deviation = stream.uniform(1, *self.numbers[:2]), stream.uniform(1, *self.numbers[2:])
            return _cast(mean + deviation * stream.normal(count), dtype)
        values = self._uniform(dtype, count, stream)
        if DTYPES[dtype].kind == "complex" and self.numbers[0] != self.numbers[1]:
            parts = (numeric(each, dtype).real for each in (values, self._uniform(dtype, count, stream)))
            values = numbers.joined(dtype, *parts)
        if self.planted and count <= 10**7:
            places = stream.shuffled(np.arange(count))[: max(count // 4, len(self.numbers))]
            values[places] = np.resize(_cast(self.numbers, dtype), places.size)
        return values

    def _like_a_dump(self, dtype: str, count: int, stream: Stream) -> Array:
        """A bell between the two ends, which are among the values. Without moments, they lie evenly."""
        low, high, mean, deviation = self.numbers
        size = min(count, numbers.PERIOD)
        if DTYPES[dtype].kind == "float" and math.isfinite(mean + deviation):
            pool = convert(np.clip(mean + deviation * stream.normal(size), low, high), dtype)
        elif math.isfinite(high - low) and high - low < 1e30:
            pool = self._uniform(dtype, size, stream)
        else:  # a mask, or values that overflowed
            pool = convert(np.clip(stream.normal(size), low, high), dtype)
        pool[stream.below(size, 2)] = _cast([low, high], dtype)
        return np.resize(pool, count)

    def _uniform(self, dtype: str, count: int, stream: Stream) -> Array:
        low, high = self.numbers[:2]
        if low == high or (math.isnan(low) and math.isnan(high)):
            return np.resize(_cast([low], dtype), count)
        least, most = _limits(dtype)
        low, high = sorted(min(max(0 if math.isnan(bound) else bound, least), most) for bound in (low, high))
        if DTYPES[dtype].kind in ("integer", "bool"):
            low, high = math.ceil(low), max(math.floor(high), math.ceil(low))
            offsets = stream.bits(count) % np.uint64(min(high - low + 1, 2**64 - 1))
            return np.asarray(offsets + np.uint64(low % 2**64)).astype(DTYPES[dtype].numpy)
        if (
            self.planted
            and dtype in ("float16", "bfloat16", "float32")
            and low < 0 < high
            and max(-low, high) >= 0.99 * most
        ):
            spread = numbers.between(dtype, 0, numbers.pattern(dtype, max(-low, high)), count, stream)
            return convert(np.clip(spread.astype(np.float64), low, high), dtype)
        return convert(stream.uniform(count, low, high), dtype)


def _limits(dtype: str) -> tuple[Any, Any]:
    if dtype == "bool":
        return 0, 1
    if DTYPES[dtype].kind == "integer":
        limits = np.iinfo(DTYPES[dtype].numpy)
        return limits.min, limits.max
    largest = FORMATS[DTYPES[dtype].component].largest
    return -largest, largest


def _cast(values: Any, dtype: str) -> Array:
    """An integer dtype takes the nearest value in its range, since the plain cast is undefined outside it."""
    if DTYPES[dtype].kind != "integer":
        return convert(np.asarray(values, np.float64), dtype)
    least, most = _limits(dtype)
    if isinstance(values, list):
        return np.array(
            [int(min(max(0 if math.isnan(v) else v, least), most)) for v in values], DTYPES[dtype].numpy
        )
    return convert(np.clip(values, least, np.nextafter(most + 1.0, 0)), dtype)


class TensorRecipe(BaseModel):
    dtype: str
    shape: tuple[NonNegativeInt, ...]
    strides: tuple[NonNegativeInt, ...] | None = None
    offset: NonNegativeInt = 0
    storage_size: NonNegativeInt | None = None
    format: str = ""
    """Empty where the file names none."""
    values: Values = Values()

    def geometry(self) -> tuple[tuple[int, ...], int]:
        strides = dense_strides(self.shape) if self.strides is None else self.strides
        return strides, math.prod(self.shape) if self.storage_size is None else self.storage_size

    def check(self, is_output: bool) -> None:
        if self.format and self.format not in ACL_FORMATS:
            raise UsageError(f"unknown format {self.format!r}; choose from {', '.join(ACL_FORMATS)}")
        if len(self.shape) > 16:
            raise UsageError("a shape is past the limit of 16 dimensions")
        strides, size = self.geometry()
        check_view(self.shape, strides, self.offset, size)
        if is_output and 0 not in self.shape and _overlaps(self.shape, strides):
            raise UsageError("the output's strides make it overlap itself, so it has no defined result")

    def make(self, is_input: bool, stream: Stream) -> Tensor:
        strides, size = self.geometry()
        guard = layouts.input_guard(self.dtype) if is_input else layouts.OUTPUT_GUARD
        tensor = layouts.blank(
            self.dtype,
            self.shape,
            strides,
            self.offset,
            size + layouts.GUARD_BYTES // DTYPES[self.dtype].size,
            guard,
        )
        values = (
            self.values.draw(self.dtype, tensor.size, stream).reshape(self.shape)
            if is_input
            else layouts.prefill(self.dtype)
        )
        tensor, format = layouts.fill(tensor, values), self.format or "ND"
        return layouts.in_format(tensor, format) if is_input else replace(tensor, format=format)


def _overlaps(shape: tuple[int, ...], strides: tuple[int, ...]) -> bool:
    if strides == dense_strides(shape):
        return False
    positions = sum(
        np.arange(size).reshape(-1, *[1] * k) * stride
        for k, (size, stride) in enumerate(zip(shape, strides, strict=True))
    )
    return bool(np.unique(positions).size < math.prod(shape))


class Case(WithSentences, BaseModel):
    name: str
    api: str
    params: Params = ()
    tensors: dict[str, TensorRecipe | None] = {}
    """A list's items have keys such as "tensors[2]". A scalar is held as a tensor of rank 0."""
    attributes: dict[str, StoredPlain | tuple[StoredPlain, ...] | None] = {}
    socs: list[str] = []
    """TTK's soc_series: a leading minus excludes."""
    skip: Sentence = ""
    dtype: str = ""
    """The first input's as the file writes it, for a case whose tensors are not read."""

    of_a_model: bool = False
    """It holds a call's shapes and arguments, and the operator gives its outputs and its designed values."""

    def reason_to_skip(self, line: str) -> str:
        def on_this_line(name: str) -> bool:
            try:
                return product_line(name.lstrip("-")) == line
            except UsageError:  # a chip outside the six lines
                return False

        wanted = [name for name in self.socs if not name.startswith("-")]
        excluded = any(on_this_line(name) for name in self.socs if name.startswith("-"))
        if excluded or (wanted and not any(map(on_this_line, wanted))):
            return OTHER_SOC
        return self.skip

    def may_have(self, dtypes: list[str]) -> bool:
        """Whether --dtype selects it. A case of unknown dtype is never left out unseen."""
        dtype = self.dtypes()[0]
        return not dtypes or not dtype or dtype in dtypes

    @property
    def signature(self) -> Signature:
        return stored_signature(self.api, self.params)

    def dtypes(self) -> tuple[str, str]:
        if not self.tensors:
            return self.dtype, ""
        names = self.signature.typed[:2]
        first, second = (self.tensors.get(name) or self.tensors.get(f"{name}[0]") for name in names)
        return first.dtype if first else "", second.dtype if second else ""

    def check(self) -> None:
        check_sizes((each.shape, each.geometry()[1]) for each in self.tensors.values() if each)
        for key, tensor in self.tensors.items():
            if tensor:
                tensor.check(is_output=key.partition("[")[0] in self.signature.outputs)

    def call(self, stream: Stream) -> Call:
        signature = self.signature
        args: dict[str, Any] = {name: () for name, kind in signature.params if KINDS[kind].item}
        for key, recipe in self.tensors.items():
            name, is_item, _ = key.partition("[")
            made: Any = recipe and recipe.make(name in signature.operands, stream)
            if made and name not in signature.tensors:
                made = Scalar(made.dtype, numeric(made.view(), made.dtype).item())
            args[name] = (*args[name], made) if is_item else made
        for name, value in self.attributes.items():
            args[name] = each_item(value, signature.kinds[name], loaded_item)
        return Call(signature, args)


Apart = Literal["", "no kernel", "random"]


class ModelCalls(WithSentences, BaseModel):
    """The calls of one torch operator that have the same arguments."""

    operator: str
    phase: str
    dtype: str
    count: NonNegativeInt
    places: list[str] = []
    """Where in the model the first of them are."""
    cases: list[str] = []
    """The names of the checks that test them."""
    apart: Apart = ""
    reason: Sentence = ""
    """Why they cannot be tested."""


class CaseFile(WithSentences, BaseModel):
    name: str
    cases: list[Case] = []
    left_out: dict[str, NonNegativeInt] = {}
    """How many cases there are for each operator that the suite does not cover."""
    left_out_cases: list[Case] = []
    """Those cases, without their tensors. Formats 1 and 2 only counted them."""
    model: list[ModelCalls] = []
    notes: list[Sentence] = []
    """What the file asks for and the suite does in another way."""

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def add(self, case: Case) -> Case:
        try:
            case.check()
        except TooLarge as error:
            unread = {"tensors": {}, "dtype": case.dtypes()[0], "skip": error.args[0]}
            case = case.model_copy(update=unread)
        self.cases.append(case)
        return case

    def leave_out(self, case: Case) -> None:
        self.left_out[case.api] = self.left_out.get(case.api, 0) + 1
        self.left_out_cases.append(case)
