"""The steps of a formula that only rearrange elements."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oracles.bounds.value import Value, implements, picked_from


def _moved(move: Callable[..., Any], x: Value, *arguments: Any, **options: Any) -> Value:
    return x.moved(lambda values: move(values, *arguments, **options))


def _split(split: Callable[..., Any], x: Value, *arguments: Any, **options: Any) -> list[Value]:
    def part(number: int) -> Value:
        return x.moved(lambda values: split(values, *arguments, **options)[number])

    return [part(number) for number in range(len(split(x.centre, *arguments, **options)))]


def _joined(join: Callable[..., Any], items: Sequence[Any], *arguments: Any, **options: Any) -> Value:
    model = next(each for each in items if isinstance(each, Value))
    parts = [model.lifted(each) for each in items]
    return picked_from(parts, lambda arrays: join(arrays, *arguments, **options))


_function: Any
for _function in (
    *(np.reshape, np.transpose, np.swapaxes, np.moveaxis, np.expand_dims, np.squeeze, np.broadcast_to),
    *(np.flip, np.roll, np.repeat, np.tile, np.take, np.take_along_axis, np.tril, np.triu),
    *(np.ravel, np.diagonal, np.lib.stride_tricks.sliding_window_view),
):
    implements(_function)(functools.partial(_moved, _function))
for _function in (np.split, np.array_split):
    implements(_function)(functools.partial(_split, _function))
for _function in (np.concatenate, np.stack, np.hstack, np.vstack):
    implements(_function)(functools.partial(_joined, _function))
for _function in (np.shape, np.ndim, np.size):
    implements(_function)(functools.partial(lambda ask, x: ask(x.centre), _function))
