"""Shapes and arguments as models use them. Libraries have fast paths for these, and each is code of its own.

A function takes the number of elements in a block, and gives pairs of a shape and arguments, as
`arrangements` draws them.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from cases.abi.call import Shape
from cases.inputs.arrangements import Arguments

Pairs = Iterator[tuple[Shape, Arguments]]

# A call with several scalars takes neighbours from here, so that a clamp gets 0 and 6, and -1 and 1.
SCALARS = (0, 6, -1, 1, 2, 3, 0.5, -0.5, -2)
# The widths and vocabularies of BERT, GPT-2, Llama, Qwen, DeepSeek and SmolLM2.
WIDTHS = (
    *(
        64,
        128,
        384,
        512,
        576,
        768,
        896,
        1024,
        1280,
        1536,
        2048,
        2560,
        3072,
        3584,
        4096,
        5120,
        6144,
        7168,
        8192,
    ),
    *(11008, 12288, 13824, 14336, 16384, 30522, 32000, 49152, 50257, 128256, 151936),
)
# A result's shape, and two shapes that broadcast to it: an outer product, a bias, a mask, a channel's scale.
BROADCASTS: tuple[tuple[Shape, Shape, Shape], ...] = (
    ((257, 256), (257, 1), (1, 256)),
    ((1025, 64), (1025, 64), (64,)),
    ((300, 16), (300, 16), (16,)),
    ((2, 256, 256), (2, 256, 256), (256, 256)),
    ((2, 16, 7, 7), (2, 16, 7, 7), (1, 16, 1, 1)),
    ((2, 48, 64), (2, 48, 64), (2, 48, 1)),
)
# A shape and the axes to fold: rows that are both many and long, a batch norm's axes, and a pool's.
FOLDS: tuple[tuple[Shape, Shape], ...] = (
    ((257, 2048), (1,)),
    ((300, 300), (0,)),
    ((300, 300), (1,)),
    ((300, 16), (0,)),
    ((300, 16), (1,)),
    ((4, 64, 64), (1,)),
    ((8, 16, 8, 8), (0, 2, 3)),
    ((2, 16, 7, 7), (2, 3)),
    ((1, 32, 14, 14), (2, 3)),
)


def aligned(block: int) -> list[Shape]:
    """Every row is a whole number of blocks."""
    return [(2, block), (4, 3 * block), (2, 3, 4, 2 * block), (2, 256, 256)]


def concatenations(block: int) -> Pairs:
    for axis in (0, 1):
        yield (2, block), (((2, block),), axis)
        yield (4, 512), (((4, 512),) * 32, axis)
    yield (2, 4, 2 * block), (((2, 4, block), (2, 4, 4 * block)), -1)
    yield (2, 4, 129, 64), (((2, 4, 1, 64),), 2)


def stacks(block: int) -> Pairs:
    for axis in (0, 1):
        yield (block,), (((block,),), axis)
        yield (2048,), (((2048,),) * 32, axis)


def even_splits(block: int) -> Pairs:
    yield from (((2, 4, parts * 2 * block), (2 * block, -1)) for parts in (2, 3))
    yield (4, 33 * 512), (512, 1)


def uneven_splits(block: int) -> Pairs:
    yield (2, 3 * block), ((2 * block, block), 1)
    yield (2, 4, 6 * block), ((4 * block, block, block), -1)
    yield (4, 33 * 512), ((512,) * 33, 1)


def _runs(block: int) -> Iterator[tuple[int, int, int, int]]:
    """An axis's length, and a start, an end and a step: halves, and numbers that 8 or 16 bits cannot hold."""
    yield from ((2 * block, start, start + block, 1) for start in (0, block))
    yield from ((4 * block, start, 4 * block, 2) for start in (0, 1))
    yield from (
        (2**17 + 9, start, 2**17 + 9, step) for start, step in ((2**16 + 5, 1), (1, 257), (0, 2**16 + 1))
    )


def slices_of_one_axis(block: int) -> Pairs:
    return (((2, size), (1, *run)) for size, *run in _runs(block))


def slices(block: int) -> Pairs:
    return (((2, size), ((start,), (end,), (1,), (step,))) for size, start, end, step in _runs(block))


def masked_slices(block: int) -> Pairs:
    for size, start, end, step in _runs(block):
        yield (2, size), ((0, start), (2, end), (1, step), 0, 0, 0, 0, 0)


def permutations(block: int) -> Pairs:
    for rank in (2, 3, 4):
        for order in itertools.permutations(range(rank)):
            yield (2, 3, 2 * block, block)[-rank:], (order,)
    yield from (((2, 64, 8, 64), (order,)) for order in ((0, 2, 1, 3), (0, 2, 3, 1), (0, 3, 1, 2)))


def rolls(block: int) -> Pairs:
    for sign in (1, -1):
        yield (2, 8, 8, block), ((4 * sign, 4 * sign), (1, 2))
        yield (3, 4 * block), ((block * sign,), (1,))
        yield (2, 2**17 + 9), (((2**16 + 5) * sign,), (1,))


def windows(block: int) -> Pairs:
    for kernel, dilation, padding, stride in (
        (2, 1, 0, 2), (4, 1, 0, 4), (16, 1, 0, 16), (1, 1, 0, 1), (1, 1, 0, 2), (11, 1, 2, 4), (3, 4, 4, 1),
        (3, 12, 12, 1), (3, 5, 0, 2),
    ):  # fmt: skip
        yield (1, 3, 32, 32), ((kernel,) * 2, (dilation,) * 2, (padding,) * 2, (stride,) * 2)
