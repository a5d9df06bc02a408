"""Faults of resized and sampled images, and of the operators on boxes."""

from __future__ import annotations

from typing import Any

import numpy as np

from cases.abi.call import Call
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernels.resize import Resizer
from conformance.selfcheck.changes import afterward, with_args
from conformance.selfcheck.specimen import Legal, Specimen


def _in_float16(values: Array) -> Array:
    return values.astype(np.float16).astype(values.dtype)


def _keeps_the_last(terms: Array, starts: Array, axis: int) -> Array:
    return terms[..., np.append(starts[1:], terms.shape[-1]) - 1]


def _resizes(kind: Any, name: str, api: str, summary: str, **changes: Any) -> Specimen:
    specimen: Specimen = kind(f"upsample-{name}", f"aclnnUpsample{api}", summary, shown_by="shapes")
    return specimen.computes(lambda values, call: Resizer(**changes)(call, values))


def _takes(name: str, api: str, summary: str, **arguments: Any) -> Specimen:
    return Specimen(name, f"aclnn{api}", summary, shown_by="shapes").executes(
        with_args(lambda call: arguments)
    )


def _packed_at_the_start(selected: Array, call: Call) -> Array:
    return selected[np.argsort(selected[:, 0] < 0, kind="stable")]


SPECIMENS = [
    _resizes(Specimen, "no-half-pixel", "Linear1d", "the half pixel is lost", half=0),
    _resizes(Specimen, "not-exact", "NearestExact2d", "the half pixel is lost", half=0),
    _resizes(Specimen, "other-cubic", "Bicubic2d", "the cubic's constant is -0.5", cubic=-0.5),
    _resizes(Specimen, "wraps", "Bicubic2dBackward", "the border wraps round", inside=np.mod),
    _resizes(Specimen, "half-places", "Nearest2dV2", "the places are float16", kept_places=_in_float16),
    _resizes(Specimen, "half-weights", "Bilinear2dAA", "the weights are float16", kept_weights=_in_float16),
    _resizes(
        Specimen,
        "overwrites",
        "Nearest2dBackward",
        "a gradient is stored, not added",
        add_runs=_keeps_the_last,
    ),
    _takes("upsample-never-aligned", "UpsampleTrilinear3d", "alignCorners is ignored", alignCorners=False),
    _takes("upsample-ignores-scale", "UpsampleBilinear2dBackwardV2", "a scale is ignored", scalesW=0.0),
    _takes("grid-sampler-never-aligned", "GridSampler3D", "alignCorners is ignored", alignCorners=False),
    Specimen(
        "grid-sampler-no-mirror",
        "aclnnGridSampler2DBackward",
        "a mirror is taken for a border",
        shown_by="shapes",
    ).executes(with_args(lambda call: {"paddingMode": min(call["paddingMode"], 1)})),
    _takes("roi-align-never-aligned", "RoiAlignV2", "the half pixel is lost", aligned=False),
    Specimen("nms-fixed-limit", "aclnnNonMaxSuppression", "iouThreshold is ignored", line="INF").executes(
        with_args(lambda call: {"iouThreshold": (0.5,)})
    ),
    Legal("nms-packed", "aclnnNonMaxSuppression", "the rows of -1 all come last", line="INF").executes(
        afterward(_packed_at_the_start)
    ),
]
