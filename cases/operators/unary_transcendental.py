"""The records of the family unary-transcendental."""

from __future__ import annotations

import functools
import math

from cases.abi.dtypes import FLOATS
from cases.families.elementwise.record import in_family
from cases.families.elementwise.shapes import fixed_output
from cases.families.elementwise.unary import deep_unary, own_or_float32, unary
from cases.inputs import unary_places as places
from cases.inputs.portable import LN2
from oracles.elementwise import transcendental as truth
from oracles.formats import FORMATS
from oracles.limits import FIRST_THREE, GAMMA, RECIPROCAL, SINC, SQRT, opencl


def _exp_edges(dtype: str) -> list[float]:
    return [power * LN2 for power in places.exponent_edges(dtype)]


def _expm1_edges(dtype: str) -> list[float]:
    return [power * math.log(2) for power in (*places.exponent_edges(dtype), FORMATS[dtype].precision + 1)]


def _log1p_edges(dtype: str) -> list[float]:
    fmt = FORMATS[dtype]
    return [2.0**-fmt.precision, 2.0**fmt.precision, fmt.largest]


def _hyperbolic_edges(dtype: str) -> list[float]:
    """Where exp(-x) stops mattering, and where exp(2x), exp(x) and exp(x) / 2 overflow."""
    fmt = FORMATS[dtype]
    return [power * LN2 for power in (fmt.precision / 2 + 1, (fmt.emax + 1) / 2, fmt.emax + 1, fmt.emax + 2)]


def _erf_edges(dtype: str) -> list[float]:
    """Where erf reaches 1, and where erfc turns subnormal and reaches 0. erfc(x) is near exp(-x^2) / 2x."""
    fmt = FORMATS[dtype]
    powers = (fmt.precision + 1, -fmt.emin, fmt.precision - fmt.emin)
    return [math.sqrt((power - 1 - power.bit_length() / 2) * LN2) for power in powers]


def _range_edges(dtype: str) -> list[float]:
    """Where 1 / x turns subnormal, and where it overflows."""
    fmt = FORMATS[dtype]
    return [1 / fmt.smallest_normal, fmt.largest, 1 / fmt.largest]


def _gamma_edges(dtype: str) -> list[float]:
    """The zeros, and about where lgamma overflows."""
    fmt = FORMATS[dtype]
    return [2, places.DIGAMMA_ZERO, fmt.largest / (LN2 * (fmt.emax + 1 - fmt.emax.bit_length()) - 0.6)]


_default = functools.partial(deep_unary, by_default=True, limits=FIRST_THREE, rank_0_implied=False)
_periodic = functools.partial(
    unary, edges=lambda dtype: [k * math.pi / 2 for k in (0.5, 1, 2, 3, 4, 226)], places=places.quarter_turns
)
_arc = functools.partial(unary, edges=lambda dtype: [0.5, math.sqrt(0.5)])
_log = functools.partial(
    unary, limits=opencl(2, 3), edges=lambda dtype: [math.sqrt(0.5), math.sqrt(2), 2, 10]
)
_gamma = functools.partial(unary, limits=GAMMA, edges=_gamma_edges, places=places.gamma_poles)
RECORDS = in_family(
    "unary-transcendental",
    _default("Expm1", truth.EXPM1, own_or_float32, edges=_expm1_edges),
    _default("Log1p", truth.LOG1P, lambda x, out: x if x in FLOATS else out, edges=_log1p_edges),
    _default(
        "Exp2",
        truth.EXP2,
        lambda x, _: x if x in ("float16", "float64") else "float32",
        edges=places.exponent_edges,
    ),
    unary("Exp", truth.EXP, limits=opencl(2, 3), edges=_exp_edges),
    _log("Log", truth.LOG),
    _log("Log2", truth.LOG2),
    _log("Log10", truth.LOG10, rules=fixed_output),
    unary("Sqrt", truth.SQRT, limits=SQRT, places=places.exact_powers),
    unary("Rsqrt", truth.RSQRT, limits=opencl(1, 2), places=places.exact_powers),
    unary("Reciprocal", truth.RECIPROCAL, limits=RECIPROCAL, edges=_range_edges),
    _periodic("Sin", truth.SIN, limits=opencl(2, 4)),
    _periodic("Cos", truth.COS, limits=opencl(2, 4)),
    _periodic("Tan", truth.TAN, limits=opencl(2, 5)),
    unary("Sinc", truth.SINC, limits=SINC, edges=lambda dtype: [0.5, 2, 3], places=places.whole_and_half),
    _arc("Asin", truth.ASIN, limits=opencl(2, 4)),
    _arc("Acos", truth.ACOS, limits=opencl(2, 4)),
    unary("Atan", truth.ATAN, limits=opencl(2, 5), edges=places.square_edges),
    unary("Sinh", truth.SINH, limits=opencl(2, 4), edges=_hyperbolic_edges),
    unary("Cosh", truth.COSH, limits=opencl(2, 4), edges=_hyperbolic_edges),
    unary("Tanh", truth.TANH, limits=opencl(2, 5), edges=_hyperbolic_edges),
    unary("Asinh", truth.ASINH, limits=opencl(2, 4), edges=places.square_edges),
    unary("Acosh", truth.ACOSH, limits=opencl(2, 4), edges=places.square_edges),
    _arc("Atanh", truth.ATANH, limits=opencl(2, 5)),
    unary("Erf", truth.ERF, limits=opencl(4, 16), edges=_erf_edges),
    unary("Erfc", truth.ERFC, limits=opencl(4, 16), edges=_erf_edges),
    _gamma("Lgamma", truth.LGAMMA),
    _gamma("Digamma", truth.DIGAMMA),
)
