"""Faults in how a kernel cuts up its work, and in its last cast. Public reports show each kind."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from cases.abi.call import Call
from cases.abi.dtypes import DTYPES
from conformance.selfcheck.changes import accepts, loses_last
from conformance.selfcheck.operator_faults import product
from conformance.selfcheck.specimen import Specimen


def _repeats_wrap(lanes: int) -> Callable[[Call], int]:
    return lambda call: lanes if math.ceil(call.input.size / 48) > 255 * lanes else 0


def _last_tile(cores: int, tile_bytes: int) -> Callable[[Call], int]:
    def lost(call: Call) -> int:
        tile = tile_bytes // DTYPES[call.input.dtype].size
        count, rest = divmod(call.input.size, cores * tile)
        return tile if count >= 2 and not rest else 0

    return lost


def _long_axis(rank: int, axis: int) -> Callable[[Call], int]:
    return lambda call: len(call.input.shape) == rank and call.input.shape[axis] >= 2**16


def _is_thin_mismatch(call: Call) -> bool:
    return len(call.input.shape) == 3 and call.input.shape[1] == 0 and call.input.shape != call.output.shape


FAULTS = [
    Specimen("repeats-wrap-uint8", "log1p", "counts float32 repeats in a byte", "uint8").executes(
        loses_last(_repeats_wrap(64))
    ),
    Specimen("repeats-wrap-bool", "expm1", "counts one-byte repeats in a byte", "bool").executes(
        loses_last(_repeats_wrap(256))
    ),
    Specimen("last-tile-40-cores", "exp2", "drops a whole last tile", "float32").executes(
        loses_last(_last_tile(40, 2**14))
    ),
    Specimen("last-tile-32-cores", "exp2", "drops a whole last tile", "int16").executes(
        loses_last(_last_tile(32, 2**13))
    ),
    Specimen("long-axis-3-of-6", "log1p", "counts one axis in 16 bits", "float64").executes(
        loses_last(_long_axis(6, 3))
    ),
    Specimen("pad-large-plane", "circular_pad2d", "fails on a large plane at rank 4", "int8").executes(
        loses_last(lambda call: len(call.input.shape) == 4 and math.prod(call.input.shape[-2:]) >= 2**16)
    ),
    Specimen("repeats-wrap-cosh", "cosh", "counts 16-bit repeats in a byte", "int16").executes(
        loses_last(_repeats_wrap(128))
    ),
    Specimen("repeats-wrap-copy", "copy", "counts float32 repeats in a byte", "uint8").executes(
        loses_last(_repeats_wrap(64))
    ),
    Specimen("long-axis-1-of-2", "sin", "counts one axis in 16 bits", "float16").executes(
        loses_last(_long_axis(2, 1))
    ),
    Specimen("cast-long-to-float16", "cast", "counts elements in 16 bits", "int32").executes(
        loses_last(lambda call: call.output.dtype == "float16" and call.input.size > 2**16)
    ),
    Specimen(
        "repeats-wrap-in-place", "add", "counts one-byte repeats in a byte", "int8", in_place_only=True
    ).executes(loses_last(_repeats_wrap(256))),
    Specimen("prod-last-tile", "prod", "drops a whole last tile", "int32").computes(
        lambda x, call: product(np.asarray)(x.flat[: x.size - _last_tile(48, 8192)(call)], call)
    ),
    Specimen(
        "pad-one-row-unchecked", "circular_pad2d", "accepts too large a pad when there is one row"
    ).answers(accepts(lambda call: call["padding"][2:] == (2, 1) and call.input.shape[-2:-1] == (1,))),
    Specimen(
        "empty-middle-axis-unchecked", "exp2", "accepts a wrong out shape when the middle axis is empty"
    ).answers(accepts(_is_thin_mismatch)),
]
