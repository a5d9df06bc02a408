"""What the quantized matrix products share: packed values, their domains, and their sizes."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape, Typing
from cases.abi.dtypes import EIGHT_BIT_FLOATS, Array, convert
from cases.abi.products import Target
from cases.declaring.domains import Between, Operand
from cases.declaring.shorthands import without_result
from cases.declaring.sizes import Known, Size
from cases.declaring.sparing import FewerRows
from cases.inputs import numbers
from cases.inputs.designed_rows import Batches
from cases.inputs.randomness import Stream
from cases.inputs.rows import whole_numbers
from cases.rules.expectation import Rule
from oracles.bounds import Arithmetic, Value, quantized

E8M0 = "float8_e8m0fnu"
WORDS = ("int32", "float32")
"""A factor of such a dtype holds eight 4-bit values in each element, the first in the lowest bits."""
_FLOAT4 = np.outer([1, -1], [0, 0.5, 1, 1.5, 2, 3, 4, 6]).ravel()
_SCALE_BITS, _OFFSET_AT, _SIGNED = 0xFFFFE000, 37, 1 << 46


def packed(scale: Array, offset: Array | None = None) -> Array:
    """The cube unit's form of a scale, which keeps its first 19 bits, and of a whole offset."""
    nine_bits = 0 if offset is None else np.clip(offset, -256, 255).astype(np.int64) & 0x1FF
    return np.asarray(
        scale.astype(np.float32).view(np.uint32) & np.int64(_SCALE_BITS) | _SIGNED | nine_bits << _OFFSET_AT
    )


def scale_in(words: Array) -> Array:
    return (words.astype(np.uint32) & _SCALE_BITS).view(np.float32)


def scaled(result: Any, words: Array, offset: Value | None, dtype: str) -> Any:
    """By a packed scale. None unless that holds the offset too, since a kernel may read either."""
    scale, whole = scale_in(words), None if offset is None else offset.centre
    if (packed(scale, whole) != words.astype(np.int64)).any() or np.any(0 if whole is None else whole % 1):
        return None
    result = result * Value.of(scale, Arithmetic())
    if dtype != "int8":
        return result
    result = result if offset is None else result + offset
    return quantized(
        Value(result.centre, result.radii, result.arithmetic), -128, 127
    )  # no page settles a tie


def unpacked(factor: Any) -> Any:
    if str(factor.dtype) not in WORDS:
        return factor
    words = factor.centre.astype(np.float32).view(np.int32) if isinstance(factor, Value) else factor
    values = (words[..., None] << np.arange(28, -1, -4, dtype=np.int32) >> 28).reshape(*words.shape[:-1], -1)
    return factor.lifted(_FLOAT4[values]) if isinstance(factor, Value) else values


@dataclass(frozen=True)
class Factor(Between):
    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array | None:
        if dtype not in WORDS:
            return None
        words = numbers.random_bits(dtype, math.prod(shape), stream).reshape(shape)
        return np.where(np.isnan(words), words.dtype.type(1), words)  # a cast may change the bits of NaN


@dataclass(frozen=True)
class Scales(Operand):
    """Of many sizes, so that some results are neither 0 nor saturated. `saved` packs them."""

    exponents: tuple[int, int] = (-9, 2)

    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        values = np.ldexp(
            stream.uniform(math.prod(shape), 1, 2).reshape(shape),
            whole_numbers(*self.exponents, shape, stream),
        )
        is_packed = dtype in ("uint64", "int64")
        return convert(packed(values / math.sqrt(known["k"] or 1)) if is_packed else values, dtype)


class Offsets(Operand):
    """Whole, since a packed scale must hold them too."""

    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        return convert(whole_numbers(-100, 100, shape, stream), dtype)


def with_offset(scale: Array, offset: Array | None) -> Array | None:
    if offset is None or scale.dtype.name not in ("uint64", "int64"):
        return None
    return packed(scale_in(scale), np.resize(offset.real, scale.shape))


class QuantizedRows(FewerRows):
    """An 8-bit factor uses its whole range. Only a sum of large terms of one sign needs all 32 bits."""

    def rough(self, typing: Typing, count: int, length: int, stream: Stream) -> Array:
        if typing[0] in EIGHT_BIT_FLOATS:
            return convert(stream.normal(count * length).reshape(count, length) * 4, typing[0])
        if typing[0] == "int8":
            return convert(whole_numbers(-128, 127, (count, length), stream), "int8")
        return super().rough(typing, count, length, stream)

    def _ends(self, dtype: str, count: int, stream: Stream) -> Array:
        if dtype == "int8":
            return convert(whole_numbers(*stream.pick(((96, 127), (-128, -97))), (count,), stream), dtype)
        every = numbers.every_value(dtype)
        return stream.choices(every[np.isfinite(every.astype(np.float32))], count)

    def beside(self, name: str, dtype: str, count: int, stream: Stream) -> Array:
        is_at_the_ends = name == "ends" and dtype in ("int8", *EIGHT_BIT_FLOATS)
        return (
            self._ends(dtype, count, stream) if is_at_the_ends else super().beside(name, dtype, count, stream)
        )

    def own_batches(self, typing: Typing) -> dict[str, Batches]:
        def ends(typing: Typing, places: Array, length: int, stream: Stream) -> list[Array]:
            return [self.beside("ends", typing[0], len(places) * length, stream).reshape(-1, length)]

        return {"ends": ends}

    def edge_rows(self, typing: Typing, most: int, stream: Stream) -> Any:
        if typing[0] in EIGHT_BIT_FLOATS:
            return iter([self._ends(typing[0], 2 * most * most, stream).reshape(-1, 2)])
        return super().edge_rows(typing, most, stream)


def has_small_floats(target: Target) -> bool:
    """Earlier pages give those modes other shapes and dtypes."""
    return target.docs not in ("8.5", "9.0")


def sizes(stack: Callable[..., Shape], inner: Callable[..., int], shortest: int = 1) -> dict[str, Size]:
    """The factors are "*rows m k" and "*stack j n", before they are transposed or unpacked."""
    limited = Size(promised=65535, promised_from=(lambda: shortest) if shortest > 1 else None)
    return {
        "rows": Size(ranks=range(5), whole=True),
        "stack": Size(ranks=range(5), drawn=stack, follows=True),
        "m": Size(promised=65535),
        "k": limited,
        "j": Size(drawn=inner, follows=True),
        "n": limited,
    }


def laid_out_alike(factor: str, *scales: str) -> Rule:
    """Words and pairs of scales would mean other values if they were transposed."""

    def applies(call: Call) -> bool:
        own = call[factor]
        others = [each for name in scales if (each := call.args.get(name)) and len(each.shape) > 1]
        has_pairs = any(each.dtype == E8M0 and len(each.shape) > 2 for each in others)
        differs = any(each.is_transposed != own.is_transposed for each in others)
        return differs or (own.is_transposed and (own.dtype in WORDS or has_pairs))

    return without_result("unpromised", "a factor and its scales are not laid out as the page asks", applies)
