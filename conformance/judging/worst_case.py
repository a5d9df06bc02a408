"""The elements that a report names. mpmath settles each of them."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import mpmath

from cases.abi.dtypes import Array, hex_bits
from conformance.judging.judgement import decimal
from oracles.casts import exactly_wide
from oracles.formats import Real, exactly
from oracles.functions import Function
from oracles.grading.grading import Yardstick, outward
from oracles.grading.vendor import TOLERANCES
from reports.schema.accuracy import LARGEST_ERROR, Sample


@dataclass(frozen=True)
class Exact:
    function: Function
    x: tuple[Array, ...]
    got: Array
    true: Real
    yardstick: Yardstick

    @staticmethod
    def of(function: Function, x: Sequence[Array], got: Array, index: int, yardstick: Yardstick) -> Exact:
        given, true = (
            tuple(each[index, ...].copy() for each in x),
            function.exact(*(each[index] for each in x)),
        )
        return Exact(function, given, got[index, ...].copy(), true, yardstick)

    @property
    def ulp(self) -> float:
        error = abs(outward(self.yardstick.exact_error(self.got[()], self.true)))
        # As in `grade`: after a cancellation, the ULP is that of the rounded step.
        if self._slack and not self.function.plain_ulp:
            error = min(error, float(abs(exactly(self.got[()]) - self.true)) / (2 * self._slack))
        return min(error, LARGEST_ERROR)

    @functools.cached_property
    def _slack(self) -> float:
        x = (exactly_wide(each.reshape(1)) for each in self.x)
        return 0 if self.function.is_exact else float(self.function.allowance(self.yardstick.compute, *x)[0])

    @property
    def expected(self) -> str:
        rounded = self.yardstick.out.round(self.true)
        if rounded == 0 or not math.isfinite(rounded):
            return str(rounded)
        return str(mpmath.nstr(mpmath.mpmathify(self.true), 20 if self.yardstick.out.precision > 24 else 11))

    def sample(self) -> Sample:
        return Sample(
            input=", ".join(map(decimal, self.x)),
            input_hex=" ".join(map(hex_bits, self.x)),
            got=decimal(self.got),
            got_hex=hex_bits(self.got),
            expected=self.expected,
        )

    def tolerance(self) -> float:
        """Around the rounded truth, for a program that has no mpmath."""
        rounded, yardstick = self.yardstick.out.round(self.true), self.yardstick
        if not math.isfinite(rounded):
            return 0
        if math.isinf(yardstick.limit):
            vendor = TOLERANCES[yardstick.coarser.name]
            return vendor.atol + vendor.rtol * abs(rounded)
        if self.function.is_exact:
            return 0 if yardstick.out == yardstick.compute else float(yardstick.coarser.ulp(self.true))
        allowed = 2 * self._slack + yardstick.limit * max(
            float(yardstick.coarser.ulp(self.true)), yardstick.smallest_ulp
        )
        return allowed + float(abs(mpmath.fsub(rounded, self.true)))
