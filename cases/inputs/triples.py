"""Hard places of the formulas with three tensors. Only IEEE 754's basic operations make them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from cases.abi.dtypes import FLOATS, Array, convert
from cases.inputs import numbers, operands
from cases.inputs.randomness import Stream
from oracles.casts import widen
from oracles.formats import FORMATS

_ROWS = 256  # for each value of the last operand, which may be a scalar


def _sized(dtype: str, low: float, high: float, count: int, stream: Stream) -> Array:
    return numbers.between(dtype, numbers.pattern(dtype, low), numbers.pattern(dtype, high), count, stream)


def _near(values: Array, dtype: str, stream: Stream) -> Array:
    return operands.near(np.nan_to_num(values), "float64", dtype, stream)


def scaled_terms(
    term: Callable[[Array, Array, Array], Array], dtypes: Sequence[str], stream: Stream
) -> Iterator[Sequence[Array]]:
    """For x + term(first, second, value): sums that cancel, and partial results that leave the range."""
    if not {*dtypes} <= {*FLOATS}:
        return
    fmt = FORMATS[dtypes[0]]
    value = np.repeat(convert([1, 0.1, -1, 3, 2.0**-12, 4096.5, 0], dtypes[3]), _ROWS)
    far = 2.0 ** (fmt.emax // 2)
    moderate, large, small = (1 / 16, 16), (far / 4, far * 32), (1 / far / 32, 4 / far)
    for sizes in ((moderate, moderate), (large, large), (small, small), (large, small), (small, large)):
        first, second = (_sized(dtypes[1 + k], sizes[k][0], sizes[k][1], value.size, stream) for k in (0, 1))
        with np.errstate(all="ignore"):
            x = _near(-term(*(widen(each, np.float64) for each in (first, second, value))), dtypes[0], stream)
        yield np.where(stream.below(4, x.size), x, convert(0, dtypes[0])), first, second, value


def interpolations(dtypes: Sequence[str], stream: Stream) -> Iterator[Sequence[Array]]:
    """Weights at and around 0, 1/2 and 1 and outside them, with ends that are close, far apart or cancel."""
    dtype, fmt = dtypes[0], FORMATS[dtypes[0]]
    step = 2.0**-fmt.precision
    weights = [0.5, 1, 0, 0.3, 0.75, 0.5 - step, 0.5 + step, 1 - step, 2.0**-13, -0.5, 1.5, 10]
    weight = np.repeat(convert(weights, dtypes[2]), _ROWS)
    end = _sized(dtype, 1 / 16, 16, weight.size, stream)
    with np.errstate(all="ignore"):
        wide, share = widen(end, np.float64), widen(weight, np.float64)
        at_zero = np.clip(wide * share / (share - 1), -1000, 1000)
    yield _near(wide, dtype, stream), end, weight
    yield _near(at_zero, dtype, stream), end, weight
    for low, high in ((2**-14, 2**14), (fmt.largest / 8, fmt.largest)):
        yield (
            _sized(dtype, low, high, weight.size, stream),
            _sized(dtype, low, high, weight.size, stream),
            weight,
        )
