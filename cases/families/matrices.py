"""Matrices with chosen singular values, for the records that factor or invert them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from cases.abi.call import Operands, Shape, Typing
from cases.abi.dtypes import FLOATS, Array, convert
from cases.declaring.domains import Operand
from cases.declaring.few_inputs import AroundTiles, RoughRows
from cases.declaring.sizes import Known
from cases.inputs import portable
from cases.inputs.designed_rows import Batches
from cases.inputs.randomness import Stream
from oracles.bounds import Arithmetic
from oracles.casts import format_of, widen
from oracles.factorizations import transposed
from oracles.formats import FLOAT32

INEXACT = (*FLOATS, "complex64", "complex128")
_DESIGNS = ("well-conditioned", "ill-conditioned", "repeated-values", "nearly-diagonal", "scales")
_LARGEST = 2.0**50  # sums of squares stay far from the ends of float32
_SPARE_BITS = 5  # with fewer left by its condition number, a matrix counts as singular


def wide(values: Array) -> Array:
    return widen(values, np.complex128 if values.dtype.kind == "c" else np.float64)


def _rotate_rows(a: Array, reach: float, stream: Stream) -> None:
    """By pairs, without BLAS or a product of two complex numbers, whose last bits differ between CPUs."""
    count, pairs = len(a), a.shape[1] // 2
    for _ in range(2 * pairs.bit_length()):
        first, second = stream.shuffled(np.arange(a.shape[1]))[: 2 * pairs].reshape(2, pairs)
        tangent = stream.uniform(count * pairs, reach / 8, reach).reshape(count, pairs, 1)
        cos, sin = (1 - tangent * tangent) / (1 + tangent * tangent), 2 * tangent / (1 + tangent * tangent)
        x, y = a[:, first], a[:, second] * (1j if a.dtype.kind == "c" else 1)
        a[:, first], a[:, second] = cos * x - sin * y, sin * x + cos * y


@dataclass(frozen=True, kw_only=True)
class Matrices(Operand):
    """Any that are finite and not huge."""

    invertible: bool = False
    definite: bool = False
    """Symmetric and positive definite."""

    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array | None:
        if dtype not in INEXACT or len(shape) < 2:
            return None
        design, fmt = known.get("design"), format_of(np.dtype(dtype)) or FLOAT32
        count, k = math.prod(shape[:-2]), min(shape[-2:])
        sigma = stream.uniform(count * k, 0.5, 1).reshape(count, k)
        if design == "ill-conditioned":  # its square is beyond the format
            bits = min(fmt.precision // 2 + 1, fmt.precision - _SPARE_BITS)
            sigma *= portable.exp2(-bits * np.arange(k) / max(k - 1, 1))
        elif design == "repeated-values":
            sigma = np.rint(2 * sigma)
        elif design == "scales":  # a product of the pivots overflows, and a fixed tolerance is too large
            sigma = np.ldexp(sigma, stream.signs(count)[:, None] * min(fmt.emax // 3, 30))
        elif design == "rank-deficient":
            sigma[np.arange(k) >= stream.below(k, count)[:, None]] = 0
        if not self.definite:
            is_complex = dtype.startswith("complex")
            signs = portable.turn(stream.uniform(sigma.size)) if is_complex else stream.signs(sigma.size)
            sigma = sigma * signs.reshape(count, k)
        a = np.zeros((count, *shape[-2:]), sigma.dtype)
        a[:, range(k), range(k)] = sigma
        seed, reach = stream.integer(0, 2**32), 2.0**-13 if design == "nearly-diagonal" else 0.7
        _rotate_rows(a, reach, Stream(seed))
        _rotate_rows(transposed(a), reach, Stream(seed + (not self.definite)))
        if self.definite:
            a = (a + transposed(a)) / 2
        elif design == "nearly-diagonal":  # a reflection may cancel in the others, and these need pivoting
            a[::2] = np.roll(a[::2], stream.integer(0, 2), 1)
        elif design == "rank-deficient":
            a[::2, :, stream.integer(0, shape[-1] - 1)] = 0
        return convert(a.reshape(shape), dtype)

    def holds(self, values: Array, known: Known) -> bool:
        if not (fmt := format_of(values.dtype)) or values.ndim < 2 or not values.size:
            return True
        a, largest = wide(values), min(fmt.largest / 2, _LARGEST)
        with np.errstate(all="ignore"):
            if not (np.linalg.norm(a, axis=(-2, -1)) <= largest).all():
                return False
        if not (self.invertible or self.definite) or a.shape[-1] != a.shape[-2]:
            return True
        sigma = np.linalg.eigvalsh(a) if self.definite else np.linalg.svd(a, compute_uv=False)
        least = sigma.max(-1) * 2.0 ** (_SPARE_BITS - Arithmetic.of(fmt).steps.precision) + 1 / largest
        skew = np.abs(a - transposed(a)).max((-2, -1)) if self.definite else 0
        return bool(((sigma.min(-1) > least) & (skew < least)).all())

    def fitted(self, values: Array, known: Known) -> Array:
        other = (
            None if self.holds(values, known) else self.draw(values.dtype.name, values.shape, {}, Stream())
        )
        return values if other is None else other


class Triangles(Matrices):
    """Both triangles hold values, since a kernel must read only one. No solution overflows."""

    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array | None:
        if (a := super().draw(dtype, shape, {}, stream)) is not None:
            n = min(shape[-2:])
            a[..., range(n), range(n)] += convert(2 * stream.signs(n), dtype)
            if known.get("design") == "ill-conditioned":
                a[..., n // 2, n // 2] *= 2.0**-14
        return a


@dataclass(frozen=True)
class Designs(RoughRows):
    """They only name the value checks. `Matrices` draws the values."""

    names: tuple[str, ...] = (*_DESIGNS, "rank-deficient")

    def batches(self, typing: Typing) -> dict[str, Batches]:
        return dict.fromkeys(self.names, super().batches(typing)["random"])


FULL_RANK, BY_CONDITION = Designs(_DESIGNS), Designs(_DESIGNS[:2])


class MatrixInputs(AroundTiles):
    def _filled(self, typing: Typing, known: Known, batch: str, *others: Any) -> Operands:
        return super()._filled(typing, known | {"design": batch}, batch, *others)

    def shape_of_size(self, count: int) -> Shape:
        side = min(math.isqrt(count) + 1, 9)
        return (count // side**2, side, side) if count > 2 * side**2 else (side, side)
