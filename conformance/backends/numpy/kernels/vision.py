"""Overlaps of boxes, pools of regions, and blends of images."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import computed, require
from conformance.backends.numpy.kernels.resize import sampled, sampled_gradients
from conformance.backends.numpy.shapes import shaped, sizes_of


def _overlap(a: Array, b: Array, mode: str, eps: float, aligned: bool = False) -> Array:
    a, b = a[:, None], b[:, None] if aligned else b
    common = np.maximum(np.minimum(a, b)[..., 2:] + eps - np.maximum(a, b)[..., :2], 0).prod(-1)
    first, second = ((each[..., 2:] + eps - each[..., :2]).prod(-1) for each in (a, b))
    return np.asarray(common / (second if mode == "iof" else first + second - common))


def _overlap_shapes(call: Call, a: Array, b: Array, mode: str, eps: float, aligned: bool) -> Any:
    text = "m 4, m 4 -> m 1" if aligned else "m 4, n 4 -> m n"
    return shaped(text, lambda call: mode in ("iou", "iof") and eps >= 0)(call)


def _suppressed(
    boxes: Array, scores: Array, most: Shape, overlap: Shape, least: Shape, centred: int
) -> Array:
    if centred:
        boxes = np.concatenate([boxes[..., :2] + sign * boxes[..., 2:] / 2 for sign in (-1, 1)], -1)
    selected = np.full((*scores.shape[:2], most[0], 3), -1)
    for image, kind in np.ndindex(scores.shape[:2]):
        rest = np.argsort(-scores[image, kind], kind="stable")[: np.sum(scores[image, kind] > least[0])]
        for row in selected[image, kind]:
            if not rest.size:
                break
            row[:] = image, kind, rest[0]
            rest = rest[1:][
                _overlap(boxes[image, rest[:1]], boxes[image, rest[1:]], "iou", 0)[0] <= overlap[0]
            ]
    return selected.reshape(-1, 3)


def _suppression_shapes(call: Call, boxes: Array, scores: Array, *attributes: Any) -> list[Shape]:
    sizes, (*lists, centred) = sizes_of("n m 4, n c m", boxes, scores), attributes
    limits = zip(lists, (700, 1, 1), strict=True)
    require(
        all(len(each) == 1 and 0 <= each[0] <= most for each, most in limits) and centred in (0, 1),
        "a limit is wrong",
    )
    return [(sizes["n"] * sizes["c"] * lists[0][0], 3)]


def _three_gradient(dy: Array, indices: Array, weights: Array, m: int) -> Array:
    out = np.zeros((len(dy), m, dy.shape[1]), np.float32)
    np.add.at(
        out, (np.arange(len(dy))[:, None, None], indices), dy.transpose(0, 2, 3, 1) * weights[..., None]
    )
    return out.swapaxes(1, 2)[..., None]


def _three_shapes(call: Call, dy: Array, indices: Array, weights: Array, m: int) -> list[Shape]:
    require(sizes_of("b c n 1, b n 3, b n 3", dy, indices, weights) and m > 0, "m is not positive")
    return [(*dy.shape[:2], m, 1)]


def _blend(front: Array, back: Any, share: Array) -> Array:
    share = share / np.float32(255) if share.dtype == np.uint8 else share
    out = front * share + back * (1 - share)
    return np.asarray(np.rint(out) if front.dtype == np.uint8 else out)


def _samples(
    box: Array, sizes: Shape, bins: Shape, scale: float, count: int, aligned: bool
) -> tuple[list[Array], Array]:
    """The places of one region, as a batch of one, and the share of each in its bin."""
    lines, shares = [], []
    for start, end, size, number in zip(*(box * scale).reshape(2, 2)[:, ::-1], sizes, bins, strict=True):
        step = (end - start if aligned else max(end - start, np.float32(1))) / number
        steps = np.arange(count or math.ceil(step), dtype=np.float32) + 0.5
        line = (
            start - 0.5 * aligned + (np.arange(number, dtype=np.float32)[:, None] + steps / len(steps)) * step
        )
        lines.append(line)
        shares.append((line <= size) / np.float32(len(steps)))
    places = np.broadcast_arrays(lines[0][None, :, :, None, None], lines[1])
    return list(places), np.multiply.outer(*shares)[..., None]


def _align(x: Array, boxes: Array, height: int, width: int, *modes: Any) -> Array:
    out = np.zeros((len(boxes), height, width, x.shape[1]), np.float32)
    for row, box in zip(out, boxes, strict=True):
        places, shares = _samples(box[1:], x.shape[2:], (height, width), *modes)
        row[...] = (sampled(x[int(box[0]), None], places, 0, 1) * shares).sum((0, 2, 4))
    return np.moveaxis(out, -1, 1)


def _onnx_align(x: Array, rois: Array, images: Array, mode: str, *attributes: Any) -> Array:
    height, width, count, scale = attributes
    return _align(x, np.column_stack([images.astype(np.float32), rois]), height, width, scale, count, False)


def _align_gradient(dy: Array, boxes: Array, shape: Shape, height: int, width: int, *modes: Any) -> Array:
    out = np.zeros(shape, np.float32)
    for row, box in zip(np.moveaxis(dy, 1, -1), boxes, strict=True):
        places, shares = _samples(box[1:], shape[2:], (height, width), *modes)
        out[int(box[0])] += sampled_gradients((row[:, None, :, None] * shares)[None], out[:1], places, 0, 1)[
            0
        ][0]
    return out


def _region_shapes(call: Call, x: Array, *operands: Any) -> list[Shape]:
    attributes = {name.lower(): value for name, value in call.attributes.items()}
    bins = tuple(value for name, value in attributes.items() if name.startswith(("pooled", "output")))
    scales = [value for name, value in attributes.items() if name.startswith("spatial")]
    require(
        min(*bins, *scales) > 0 and attributes.get("samplingratio", 0) >= 0, "an attribute is out of range"
    )
    require(attributes.get("mode", "avg") in ("avg", "max") and x.ndim == 4, "mode or a rank is wrong")
    boxes, images = call.args.get("rois") or call["boxes"], call.args.get("batchIndices")
    out = (sizes_of(f"k {4 if images else 5}, k", boxes, images)["k"], x.shape[1], *bins)
    if "gradOutput" not in call.args:
        require(images or (len(x) and all(x.shape[2:])), "the input is empty")
        require("argmax" not in call.args or (len(x) == out[0] and not len(x) % 16), "the batch is wrong")
        return [out] * len(call.signature.outputs)
    shape = call.args.get("inputShape", call.output.shape)
    require(x.shape == out == call.args.get("argmax", x).shape, "the gradient has a wrong shape")
    require(len(shape) == 4 and shape[1] == out[1] and min(shape) >= 0, "the input's shape is wrong")
    return [shape]


def _spans(start: Any, end: Any, bins: int, scale: float, size: int) -> Iterator[slice]:
    step = ((end + 1) * scale - start * scale) / bins
    for k in range(bins):
        yield slice(
            min(math.floor(k * step + start * scale), size), math.ceil((k + 1) * step + start * scale)
        )


def _region_maxima(x: Array, rois: Array, height: int, width: int, *scales: float) -> list[Array]:
    out = np.zeros((len(rois), x.shape[1], height, width), np.float32)
    argmax, numbers = np.full(out.shape, -1), np.arange(math.prod(x.shape[2:])).reshape(x.shape[2:])
    for k, (image, x1, y1, x2, y2) in enumerate(rois):
        columns = list(_spans(x1, x2, width, scales[1], x.shape[3]))
        for i, row in enumerate(_spans(y1, y2, height, scales[0], x.shape[2])):
            for j, column in enumerate(columns):
                if (places := numbers[row, column].ravel()).size:
                    rivals = x[int(image), :, row, column].reshape(-1, places.size)
                    out[k, :, i, j], argmax[k, :, i, j] = rivals.max(1), places[rivals.argmax(1)]
    return [out, argmax]


def _maxima_gradient(dy: Array, x: Array, rois: Array, argmax: Array, *attributes: Any) -> Array:
    out = np.zeros((*x.shape[:2], math.prod(x.shape[2:]) + 1), np.float32)
    np.add.at(
        out, (rois[:, 0, None, None, None].astype(int), np.arange(x.shape[1])[:, None, None], argmax), dy
    )
    return out[..., :-1].reshape(x.shape)


KERNELS = {
    "Iou": computed(_overlap, _overlap_shapes),
    "NonMaxSuppression": computed(_suppressed, _suppression_shapes),
    "ThreeInterpolateBackward": computed(_three_gradient, _three_shapes),
    "BackgroundReplace": computed(
        lambda back, front, mask: _blend(front, back, mask),
        shaped("h w c, h w c, h w 1 -> h w c", lambda call: call.input.shape[2] in (1, 3)),
    ),
    "BlendImagesCustom": computed(
        lambda rgb, alpha, frame: _blend(rgb, frame, alpha), shaped("h w 3, h w 1, h w 3 -> h w 3")
    ),
    "MrgbaCustom": computed(lambda rgb, alpha: _blend(rgb, 0, alpha), shaped("h w 3, h w 1 -> h w 3")),
    "RoiAlign": computed(_onnx_align, _region_shapes),
    "RoiAlignV2": computed(_align, _region_shapes),
    "RoiAlignV2Backward": computed(_align_gradient, _region_shapes),
    "RoiPoolingWithArgMax": computed(_region_maxima, _region_shapes),
    "RoiPoolingGradWithArgMax": computed(_maxima_gradient, _region_shapes),
}
