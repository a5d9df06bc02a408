"""Matrix products and convolutions: sums of products, in any order and with or without fused steps."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from oracles.bounds.value import Grain, Value, implements, result_of
from oracles.formats import Array


def _bilinear(product: Callable[[Array, Array], Array], a: Value, b: Value, terms: Any) -> Value:
    """`terms` is the most products other than 0 that go into each result."""
    arithmetic = a.arithmetic
    if narrow := arithmetic.factors:
        a, b = (Value(narrow.rounded(each.centre), each.radius, arithmetic, each.grain) for each in (a, b))
    mass = product(a.magnitude, b.magnitude)
    radius = mass * (terms * arithmetic.sum_roundoff)
    radius += terms * arithmetic.steps.smallest
    if a.has_error:
        radius += product(a.radii, b.magnitude)
    if b.has_error:
        radius += product(a.magnitude, b.radii)

    def grain(x: Grain, y: Grain) -> Grain:
        step = x.step.min(initial=np.inf) * y.step.min(initial=np.inf)
        if a.dtype and b.dtype:  # they are operands, so their magnitudes are their masses
            return Grain(step, mass)
        return Grain(step, product(np.broadcast_to(x.mass, a.shape), np.broadcast_to(y.mass, b.shape)))

    centre, overflows = product(a.centre, b.centre), mass > arithmetic.accumulator.largest
    if a.is_ordinary and b.is_ordinary and not overflows.any():
        return result_of(centre, radius, a, b, grain=grain, reach=np.any, terms=int(np.max(terms, initial=0)))
    ones = np.ones(a.shape), np.ones(b.shape)
    lost = product(a.unknown * 1.0, ones[1]) + product(ones[0], b.unknown * 1.0) > 0
    finite = product(*(np.where(np.isfinite(each.centre), each.magnitude, 0) for each in (a, b)))
    radius = np.where(np.isfinite(centre), radius, 0)
    return Value(
        centre, np.where(lost | (finite > arithmetic.accumulator.largest), np.inf, radius), arithmetic
    )


@implements(np.matmul)
def matmul(a: Value, b: Value) -> Value:
    if a.ndim == 1:
        return matmul(a[None], b)[..., 0, :] if b.ndim > 1 else matmul(a[None], b)[0]
    if b.ndim == 1:
        return matmul(a, b[:, None])[..., 0]
    in_rows = np.count_nonzero(a.magnitude, axis=-1)[..., None]
    in_columns = np.count_nonzero(b.magnitude, axis=-2)[..., None, :]
    return _bilinear(np.matmul, a, b, np.minimum(in_rows, in_columns))


def either_way(scaled: Value, a: Value, b: Value, factor: float) -> Value:
    """Of factor * (a @ b). BLAS may scale an operand instead, which can leave the range of normal numbers."""
    if factor in (0, 1, -1):
        return scaled
    fmt, sizes = scaled.arithmetic.steps, [each.magnitude * abs(factor) for each in (a, b)]
    rows, columns = ((each > fmt.largest) | ((each > 0) & (each < fmt.smallest_normal)) for each in sizes)
    if not (rows.any() or columns.any()):
        return scaled
    lost = rows @ np.ones(b.shape, np.bool_) | np.ones(a.shape, np.bool_) @ columns
    return Value(scaled.centre, np.where(lost, np.inf, scaled.settled().radii), scaled.arithmetic)


def _contracted(product: Callable[..., Array], a: Any, b: Any, *arguments: Any, **options: Any) -> Value:
    def of(x: Array, y: Array) -> Array:
        return np.asarray(product(x, y, *arguments, **options))

    a, b = map((a if isinstance(a, Value) else b).lifted, (a, b))
    return _bilinear(of, a, b, of(np.asarray(a.magnitude != 0, float), np.asarray(b.magnitude != 0, float)))


_function: Any
for _function in (np.dot, np.inner, np.outer, np.tensordot):
    implements(_function)(functools.partial(_contracted, _function))


@implements(np.einsum)
def _einsum(subscripts: str, *operands: Any, optimize: Any = True) -> Value:
    if len(operands) > 2:
        raise TypeError("the bound of einsum depends on the order of its products; give it two operands")
    if len(operands) == 1:
        subscripts, operands = f",{subscripts}", (1, *operands)
    return _contracted(functools.partial(np.einsum, subscripts, optimize=True), *operands)


def added(x: Value, add: Callable[[Array], Array], roundoffs: int = 0) -> Value:
    """`add` sums some of the elements into each result. A kernel may round each term so many more times."""
    arithmetic, mass, terms = x.arithmetic, add(x.finite_magnitude), add((x.magnitude != 0) * 1.0)
    radius = mass * (np.maximum(terms - 1, 0) * arithmetic.sum_roundoff + roundoffs * arithmetic.roundoff)
    if roundoffs:
        radius += terms * arithmetic.steps.smallest_normal
    if x.has_error:
        radius += add(x.radii)
    overflows = (mass > arithmetic.accumulator.largest) & (terms > 1)

    def grain(own: Grain) -> Grain:
        return Grain(own.step.min(initial=np.inf), add(np.broadcast_to(own.mass, x.shape)))

    return result_of(
        add(x.centre),
        np.where(overflows, np.inf, radius),
        x,
        grain=grain,
        reach=lambda marks: add(marks * 1.0) > 0,
        unknown=lambda: overflows,
    )


def convolution(
    image: Value,
    weight: Value,
    stride: Sequence[int],
    before: Sequence[int],
    dilation: Sequence[int],
    groups: int,
    transposed: bool,
    result: Sequence[int],
) -> Value:
    """With torch's layouts. `before` is the padding at the start of each axis, and `result` their lengths."""
    kernel, batch = weight.shape[2:], image.shape[0]
    channels = image.shape[1] // groups
    filters = weight.shape[1] if transposed else weight.shape[0] // groups
    # A transposed convolution pairs the same places, with the image and the result in each other's roles.
    strided, dense = (result, image.shape[2:]) if transposed else (image.shape[2:], result)
    taps = list(_taps(kernel, stride, before, dilation, strided, dense))

    def product(x: Array, w: Array) -> Array:
        x = x.reshape(batch, groups, channels, *x.shape[2:])
        w = w.reshape(groups, w.shape[0] // groups, *w.shape[1:])
        out = np.zeros((batch, groups, filters, *result), x.dtype)
        for tap, far, near in taps:
            source, target = (near, far) if transposed else (far, near)
            part, matrices = x[(..., *source)], w[(..., *tap)]
            flat = part.reshape(batch, groups, channels, math.prod(part.shape[3:]))
            matrices = matrices.swapaxes(1, 2) if transposed else matrices
            summed = (
                matrices * flat if channels == 1 else matrices @ flat
            )  # BLAS is slow at an inner size of 1
            out[(..., *target)] += summed.reshape(batch, groups, filters, *part.shape[3:])
        return out.reshape(batch, groups * filters, *result)

    in_an_image = np.count_nonzero(image.magnitude, axis=tuple(range(1, image.ndim))).max(initial=0)
    out = _bilinear(product, image, weight, min(channels * math.prod(kernel), in_an_image))
    if weight.is_ordinary:
        return out
    # A kernel may multiply the padding's zeros too, and a weight that has become Inf then gives NaN.
    marks = (weight.unknown | ~np.isfinite(weight.centre)).reshape(
        groups, -1, weight.shape[1], math.prod(kernel)
    )
    lost = marks.any((1, 3) if transposed else (2, 3)).reshape(-1, *[1] * len(kernel))
    return Value(out.centre, np.where(lost, np.inf, out.radii), out.arithmetic)


def correlation(
    image: Value,
    gradient: Value,
    stride: Sequence[int],
    before: Sequence[int],
    dilation: Sequence[int],
    groups: int,
    kernel: Sequence[int],
) -> Value:
    """The gradient of a forward convolution's weight, given that of its result."""
    batch, channels, filters = image.shape[0], image.shape[1] // groups, gradient.shape[1] // groups

    def rows(part: Array, count: int) -> Array:
        return part.swapaxes(0, 1).reshape(groups, count, batch * math.prod(part.shape[2:]))

    def product(x: Array, g: Array) -> Array:
        out = np.zeros((groups, filters, channels, *kernel), x.dtype)
        for tap, far, near in _taps(kernel, stride, before, dilation, x.shape[2:], g.shape[2:]):
            out[(..., *tap)] = rows(g[(..., *near)], filters) @ rows(x[(..., *far)], channels).swapaxes(1, 2)
        return out.reshape(groups * filters, channels, *kernel)

    in_a_channel = (
        np.count_nonzero(each.magnitude, axis=(0, *range(2, each.ndim))).max(initial=0)
        for each in (image, gradient)
    )
    out = _bilinear(product, image, gradient, min(in_a_channel))
    # As in a convolution, the padding's zeros may meet a factor that has become Inf.
    return (
        out
        if gradient.is_ordinary and image.is_ordinary
        else Value(out.centre, np.asarray(np.inf), out.arithmetic)
    )


def folded(
    columns: Value,
    stride: Sequence[int],
    before: Sequence[int],
    dilation: Sequence[int],
    sizes: Sequence[int],
) -> Value:
    """Each tap of each window is added to its place. The last axes are the kernel's, then the windows'."""
    axes = len(sizes)
    kernel, counts = columns.shape[-2 * axes : -axes], columns.shape[-axes:]

    def add(x: Array) -> Array:
        out = np.zeros((*x.shape[: -2 * axes], *sizes), x.dtype)
        for tap, far, near in _taps(kernel, stride, before, dilation, sizes, counts):
            out[(..., *far)] += x[(..., *tap, *near)]
        return out

    return added(columns, add)


def _taps(
    kernel: Sequence[int],
    stride: Sequence[int],
    before: Sequence[int],
    dilation: Sequence[int],
    strided: Sequence[int],
    dense: Sequence[int],
) -> Iterator[tuple[Any, ...]]:
    """Each tap that meets more than padding, with the places that it pairs in the two tensors."""

    def along(length: int, step: int, pad: int, gap: int, *sizes: int) -> list[tuple[int, slice, slice]]:
        pairs = ((k, *_overlap(k * gap - pad, step, *sizes)) for k in range(length))
        return [(k, far, near) for k, far, near in pairs if near.start < near.stop]

    for axes in itertools.product(*map(along, kernel, stride, before, dilation, strided, dense)):
        yield tuple(zip(*axes, strict=True))


def _overlap(offset: int, stride: int, strided: int, dense: int) -> tuple[slice, slice]:
    """The places offset + stride * k that lie inside one axis, and those k, which lie inside the other."""
    first = max(-(offset // stride), 0)
    end = max(min(-((offset - strided) // stride), dense), first)
    start = offset + stride * first
    return slice(start, start + stride * (end - first), stride), slice(first, end)
