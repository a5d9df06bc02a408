"""Faults in how a kernel cuts up its work, and in its last cast. Public reports show each kind."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cases.abi.call import PARAM_INVALID, Call
from cases.abi.dtypes import DTYPES
from conformance.selfcheck.specimen import Altered, Specimen, flat_output


def _loses(name: str, operator: str, dtype: str, summary: str, lost: Callable[[Call], int]) -> Specimen:
    """`lost` says how many elements at the end of the output are left as they were."""

    def execute(backend: Altered, call: Call) -> None:
        start = call.output.size - lost(call)
        before = flat_output(call)[start:]
        backend.honestly(call)
        flat_output(call)[start:] = before

    return Specimen(name, operator, summary, dtype, execute=execute)


def _repeats_wrap(lanes: int) -> Callable[[Call], int]:
    return lambda call: lanes * (math.ceil(call.input.size / 48) > 255 * lanes)


def _last_tile(cores: int, tile_bytes: int) -> Callable[[Call], int]:
    def lost(call: Call) -> int:
        tile = tile_bytes // DTYPES[call.input.dtype].size
        tiles, rest = divmod(call.input.size, cores * tile)
        return tile * (tiles >= 2 and not rest)

    return lost


def _long_axis(rank: int, axis: int) -> Callable[[Call], int]:
    return lambda call: len(call.input.shape) == rank and call.input.shape[axis] >= 2**16


def _large_plane(call: Call) -> int:
    return len(call.input.shape) == 4 and math.prod(call.input.shape[-2:]) >= 2**16


def _long_to_float16(call: Call) -> int:
    return call.output.dtype == "float16" and call.input.size > 2**16


def _drops_last_factor(backend: Altered, call: Call) -> None:
    values = np.array(call.input.view(), order="C").reshape(-1)
    values[values.size - _last_tile(48, 8192)(call) :] = 1
    call.output.view()[...] = backend.compute(values, call)


def _thin_pad_unchecked(call: Call, honest: int) -> int:
    if honest != PARAM_INVALID or len(call["padding"]) != 4 or call.input.shape[-2:-1] != (1,):
        return honest
    return 0 if call["padding"][2:] == (2, 1) else honest


def _thin_shape_unchecked(call: Call, honest: int) -> int:
    thin = honest == PARAM_INVALID and len(call.input.shape) == 3 and call.input.shape[1] == 0
    return 0 if thin and call.input.shape != call.output.shape else honest


FAULTS = [
    _loses("repeats-wrap-uint8", "log1p", "uint8", "counts float32 repeats in a byte", _repeats_wrap(64)),
    _loses("repeats-wrap-bool", "expm1", "bool", "counts one-byte repeats in a byte", _repeats_wrap(256)),
    _loses("last-tile-40-cores", "exp2", "float32", "drops a whole last tile", _last_tile(40, 2**14)),
    _loses("last-tile-32-cores", "exp2", "int16", "drops a whole last tile", _last_tile(32, 2**13)),
    _loses("long-axis-3-of-6", "log1p", "float64", "counts one axis in 16 bits", _long_axis(6, 3)),
    _loses("pad-large-plane", "circular_pad2d", "int8", "fails on a large plane at rank 4", _large_plane),
    _loses("repeats-wrap-cosh", "cosh", "int16", "counts 16-bit repeats in a byte", _repeats_wrap(128)),
    _loses("repeats-wrap-copy", "copy", "uint8", "counts float32 repeats in a byte", _repeats_wrap(64)),
    _loses("long-axis-1-of-2", "sin", "float16", "counts one axis in 16 bits", _long_axis(2, 1)),
    _loses("cast-long-to-float16", "cast", "int32", "counts elements in 16 bits", _long_to_float16),
    replace(
        _loses(
            "repeats-wrap-in-place", "add", "int8", "counts one-byte repeats in a byte", _repeats_wrap(256)
        ),
        in_place_only=True,
    ),
    Specimen("prod-last-tile", "prod", "drops a whole last tile", "int32", execute=_drops_last_factor),
    Specimen(
        "pad-one-row-unchecked",
        "circular_pad2d",
        "accepts too large a pad when there is one row",
        status=_thin_pad_unchecked,
    ),
    Specimen(
        "empty-middle-axis-unchecked",
        "exp2",
        "accepts a wrong out shape when the middle axis is empty",
        status=_thin_shape_unchecked,
    ),
]
