"""Functions that make, copy or pick elements, and the lists of an optimizer's step."""

from __future__ import annotations

import functools
import math
from typing import Any

from cases.abi.dtypes import DTYPES
from cases.models.launching import differentiable, launch, session, with_gradients
from cases.models.mapping.arithmetic import cast
from cases.models.mapping.products import per_axis
from cases.models.mapping.reductions import total
from cases.models.mapping.table import MAPPINGS, maps, unset
from cases.models.symbols import Symbol, constant, symbols_in

_NO_PADDING_ROW = 2**64 - 1


def _made(shape: Any, dtype: str | None, value: Any) -> Any:
    default = {bool: "bool", int: "int64"}.get(type(value), "float32")
    return fill(constant(dtype or default, tuple(shape), 0), value)


@maps("fill")
def fill(x: Symbol, value: Any) -> Any:
    if isinstance(value, Symbol):
        return launch("FillTensor", x, value)
    return launch(("Zero", "One")[int(value)], x) if value in (0, 1) else launch("FillScalar", x, value)


maps("zero")(lambda x: fill(x, 0))
maps("full")(lambda size, fill_value, dtype=None, **unused: _made(size, dtype, fill_value))
maps("full_like")(lambda x, fill_value, dtype=None, **unused: _made(x.shape, dtype or x.dtype, fill_value))
maps("new_full")(lambda x, size, fill_value, dtype=None, **unused: _made(size, dtype or x.dtype, fill_value))


def _filled_with(name: str, value: float) -> None:
    maps(name)(lambda size, dtype=None, **unused: _made(size, dtype, value))
    maps(f"{name}_like")(lambda x, dtype=None, **unused: _made(x.shape, dtype or x.dtype, value))
    maps(f"new_{name}")(lambda x, size, dtype=None, **unused: _made(size, dtype or x.dtype, value))


_filled_with("zeros", 0.0)
_filled_with("ones", 1.0)


@maps("arange")
def _arange(*ends: Any, step: Any = 1, dtype: str | None = None, **unused: Any) -> Any:
    start, end, step = {1: (0, *ends, step), 2: (*ends, step)}.get(len(ends), ends)
    dtype = dtype or ("float32" if float in map(type, (start, end, step)) else "int64")
    return launch("Arange", start, end, step, constant(dtype, (max(math.ceil((end - start) / step), 0),), 0))


@maps("linspace")
def _linspace(start: Any, end: Any, steps: int, dtype: str | None = None) -> Any:
    return launch("Linspace", start, end, steps, constant(dtype or "float32", (steps,), 0))


@maps("eye")
def _eye(n: int, m: int | None = None, dtype: str | None = None) -> Any:
    return launch("Eye", n, m or n, constant(dtype or "float32", (n, m or n), 0))


@maps("copy")
def _copy(x: Symbol, source: Symbol, non_blocking: bool = False) -> Any:
    return launch("Copy", x, source)


@maps("clone contiguous")
def _clone(x: Symbol, **unused: Any) -> Any:
    return _copy(constant(x.dtype, x.shape, 0), x)


@maps("to _to_copy type_as")
def _to(x: Symbol, *more: Any, dtype: str | None = None, **unused: Any) -> Symbol:
    named = (getattr(each, "dtype", each) for each in more)
    return cast(x, dtype or next((each for each in named if isinstance(each, str) and each in DTYPES), None))


_CASTS = {"float": "float32", "half": "float16", "double": "float64", "long": "int64", "int": "int32"}
for _method, _dtype in (_CASTS | {"bfloat16": "bfloat16", "bool": "bool"}).items():
    maps(f"Tensor.{_method}")(functools.partial(_to, dtype=_dtype))


@maps("__setitem__")
def _set_item(x: Symbol, index: Any, value: Any) -> None:
    """With plain indices it is a fill or a copy. The dump does not hold its result."""
    if session().has_values:
        return
    if indices := symbols_in(index):
        given = value if isinstance(value, Symbol) else constant(x.dtype, (), value)
        MAPPINGS["index_put"](x, indices, given)
        return
    part = Symbol(x.dtype, x.placeholder[tuple(index) if isinstance(index, list) else index].shape)
    (_copy if isinstance(value, Symbol) and value.ndim else fill)(part, value)


def _leading(x: Symbol, indices: list[Any], picked: Symbol) -> tuple[Symbol, list[Symbol]]:
    """An axis without an index is taken whole. The entry points want the others first.

    A mask stands for its places. Only `picked`, the elements that are read or written, tells their number.
    """
    if masks := [each for each in indices if each and each.dtype == "bool"]:
        (mask,), first = masks, indices.index(masks[0])
        launch("Nonzero", mask)
        places = [Symbol("int64", picked.shape[first:][:1])] * mask.ndim
        indices = [*indices[:first], *places, *indices[first + 1 :]]
    used = [axis for axis, each in enumerate(indices) if each]
    rest = (axis for axis in range(x.ndim) if axis not in used)
    return x.permute(*used, *rest) if used != [*range(len(used))] else x, [indices[axis] for axis in used]


maps("index")(lambda x, indices: launch("Index", *_leading(x, indices, session().given[0])))


@maps("index_put _index_put_impl")
def _index_put(
    x: Symbol, indices: list[Any], values: Symbol, accumulate: bool = False, unsafe: bool = False
) -> Any:
    if len(indices) == 1 and indices[0].dtype == "bool" and not values.ndim:
        return MAPPINGS["masked_fill"](
            x, indices[0].reshape(*indices[0].shape, *[1] * (x.ndim - indices[0].ndim)), values
        )
    return launch("IndexPutImpl", *_leading(x, indices, values), values, accumulate, False)


@maps("embedding")
def _embedding(
    weight: Symbol,
    indices: Symbol,
    padding_idx: int = -1,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Symbol:
    more = indices, weight.shape[0], padding_idx, scale_grad_by_freq
    return with_gradients(
        launch("Embedding", weight, indices), (weight, lambda g: _embedding_backward(g, *more))
    )


@maps("embedding_dense_backward")
def _embedding_backward(
    g: Symbol, indices: Symbol, rows: int, padding_idx: int, scale_grad_by_freq: bool
) -> Any:
    padding_row = padding_idx if padding_idx >= 0 else _NO_PADDING_ROW
    return launch("EmbeddingDenseBackward", g, indices, rows, padding_row, scale_grad_by_freq)


@maps("Functional.embedding")
def _functional_embedding(
    input: Symbol,
    weight: Symbol,
    padding_idx: int | None = None,
    max_norm: Any = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Symbol:
    unset(max_norm)
    return _embedding(
        weight, input, -1 if padding_idx is None else padding_idx % weight.shape[0], scale_grad_by_freq
    )


@maps("gather")
def _gather(x: Symbol, dim: int, index: Symbol, sparse_grad: bool = False) -> Symbol:
    result = launch("Gather", x, dim, index)
    return with_gradients(
        result, (x, lambda g: launch("ScatterAdd", constant(x.dtype, x.shape, 0), dim, index, g))
    )


@maps("index_select")
def _index_select(x: Symbol, dim: int, index: Symbol) -> Symbol:
    result = launch("IndexSelect", x, dim, index)
    return with_gradients(result, (x, lambda g: _index_add(constant(x.dtype, x.shape, 0), dim, index, g)))


@maps("index_add")
def _index_add(x: Symbol, dim: int, index: Symbol, source: Symbol, alpha: Any = 1) -> Any:
    return launch("IndexAdd", x, dim, index, source, alpha)


@maps("scatter")
def _scatter(x: Symbol, dim: int, index: Symbol, src: Any = None, value: Any = None) -> Any:
    return launch(
        "Scatter" if isinstance(src, Symbol) else "ScatterValue",
        x,
        dim,
        index,
        value if src is None else src,
        0,
    )


maps("scatter_add")(lambda x, dim, index, src: launch("ScatterAdd", x, dim, index, src))
maps("masked_scatter")(functools.partial(launch, "MaskedScatter"))
maps("index_fill")(functools.partial(launch, "IndexFillTensor"))
maps("index_copy")(functools.partial(launch, "IndexCopy"))


@maps("nonzero")
def _nonzero(x: Symbol, as_tuple: bool = False) -> Any:
    places = launch("Nonzero", x)
    return None if as_tuple else places  # a tuple holds its columns


maps("masked_select")(functools.partial(launch, "MaskedSelect"))


def _shuffled(splits: bool, x: Symbol, factor: int) -> Symbol:
    """pixel_shuffle splits the channels, and pixel_unshuffle the rows and the columns."""
    *batch, channels, height, width = x.shape
    if splits:
        moved = x.reshape(-1, factor, factor, height, width).permute(0, 3, 1, 4, 2)
        shape = channels // factor**2, height * factor, width * factor
    else:
        moved = x.reshape(-1, height // factor, factor, width // factor, factor).permute(0, 2, 4, 1, 3)
        shape = channels * factor**2, height // factor, width // factor
    result = _clone(moved).reshape(*batch, *shape)
    return with_gradients(result, (x, lambda g: _shuffled(not splits, g, factor)))


maps("pixel_shuffle")(functools.partial(_shuffled, True))
maps("pixel_unshuffle")(functools.partial(_shuffled, False))


@maps("im2col Functional.unfold")
def _unfold(x: Symbol, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1) -> Symbol:
    window = [per_axis(each, 2) for each in (kernel_size, dilation, padding, stride)]
    result = launch("Im2col", x, *window)
    return with_gradients(result, (x, lambda g: launch("Im2colBackward", g, x.shape[-2:], *window)))


maps("col2im")(functools.partial(launch, "Im2colBackward"))


@maps("one_hot")
def _one_hot(x: Symbol, num_classes: int) -> Any:
    return launch("OneHot", x, num_classes, constant(x.dtype, (1,), 1), constant(x.dtype, (1,), 0), -1)


def _own_gradient(name: str, x: Symbol, *more: Any) -> Symbol:
    return with_gradients(launch(name, x, *more), (x, lambda g: launch(name, g, *more)))


maps("flip")(lambda x, dims: _own_gradient("Flip", x, [dims] if isinstance(dims, int) else dims))
maps("triu")(lambda x, diagonal=0: _own_gradient("Triu", x, diagonal))
maps("tril")(lambda x, diagonal=0: _own_gradient("Tril", x, diagonal))


@maps("repeat tile")
def _repeat(x: Symbol, *counts: Any) -> Symbol:
    given = counts[0] if isinstance(counts[0], list) else counts
    repeats = [*[1] * (x.ndim - len(given)), *given]
    sizes = [*[1] * (len(repeats) - x.ndim), *x.shape]

    def gradient(g: Symbol) -> Symbol:
        for axis in (k for k, count in enumerate(repeats) if count > 1):
            g = total(g.reshape(math.prod(sizes[:axis]), repeats[axis], -1), 1)
        return g.reshape(*x.shape)

    return with_gradients(launch("Repeat", x, repeats), (x, gradient))


@maps("repeat_interleave")
def _repeat_interleave(x: Symbol, repeats: int, dim: int, output_size: Any = None) -> Symbol:
    result = launch("RepeatInterleaveIntWithDim", x, repeats, dim, x.shape[dim] * repeats)
    rows = math.prod(x.shape[: dim % x.ndim + 1])
    return with_gradients(result, (x, lambda g: total(g.reshape(rows, repeats, -1), 1).reshape(*x.shape)))


def _joined(name: str, tensors: list[Symbol], dim: int = 0) -> Symbol:
    """torch passes over an empty tensor of rank 1, which a cache of keys starts with."""
    result = launch(name, [each for each in tensors if each.shape != (0,)] or tensors, dim)
    return differentiable(result, tensors, lambda g, wanted: [])  # the gradients are views


maps("cat concat concatenate")(functools.partial(_joined, "Cat"))
maps("stack")(functools.partial(_joined, "Stack"))


@maps("roll")
def _roll(x: Symbol, shifts: Any, dims: Any = ()) -> Symbol:
    shifts, dims = ([each] if isinstance(each, int) else each for each in (shifts, dims))
    return with_gradients(
        launch("Roll", x, shifts, dims), (x, lambda g: _roll(g, [-each for each in shifts], dims))
    )


@maps("constant_pad_nd")
def _constant_pad(x: Symbol, pad: list[int], value: Any = 0) -> Symbol:
    result = launch("ConstantPadNd", x, pad, value or 0)
    return with_gradients(result, (x, lambda g: _constant_pad(g, [-each for each in pad])))


def _border_pad(mode: str, x: Symbol, pad: list[int]) -> Symbol:
    name = f"{mode}Pad{len(pad) // 2}d"
    return with_gradients(launch(name, x, pad), (x, lambda g: launch(f"{name}Backward", g, x, pad)))


_BORDERS = {"reflect": "Reflection", "replicate": "Replication", "circular": "Circular"}


@maps("pad")
def _pad(x: Symbol, pad: list[int], mode: str = "constant", value: Any = None) -> Symbol:
    return _constant_pad(x, pad, value) if mode == "constant" else _border_pad(_BORDERS[mode], x, pad)


for _mode in ("Reflection", "Replication"):
    for _axes in (1, 2, 3):
        maps(f"{_mode.lower()}_pad{_axes}d")(functools.partial(_border_pad, _mode))
        maps(f"{_mode.lower()}_pad{_axes}d_backward")(
            functools.partial(launch, f"{_mode}Pad{_axes}dBackward")
        )


@maps("slice_backward select_backward")
def _part_of_zeros(g: Symbol, sizes: list[int], *place: int) -> None:
    _made(sizes, g.dtype, 0)
    _clone(g)
