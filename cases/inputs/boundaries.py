"""Element counts at which an Ascend kernel changes its path."""

from __future__ import annotations

from collections.abc import Iterable

from cases.abi.dtypes import DTYPES

BLOCK_BYTES = 32
VECTOR_BYTES = 256
CORES = (8, 32, 40, 48)  # Atlas inference, Atlas training, and the two kinds of Atlas A2
_BUFFER_BYTES = (192 * 1024, 256 * 1024)
_CORE_SHARE_BYTES = 4096  # Ascend 950 adds a core for each of these
_CORE_SHARE_ELEMENTS = 512  # and rounds shares up to this
_MAX_REPEATS = 255  # a vector instruction counts its repeats in one byte


def pad_width_limit(dtype: str) -> int:
    """A circular pad's row must take fewer than 98,176 bytes."""
    return 98176 // DTYPES[dtype].size


def around(points: Iterable[int]) -> list[int]:
    return sorted({point + step for point in points for step in (-1, 0, 1) if point + step > 0})


def small_sizes(itemsize: int) -> list[int]:
    """Every tail length, then blocks, vectors and their first split across cores."""
    byte_counts = [VECTOR_BYTES * k for k in (1, 2, 3, 4)] + [BLOCK_BYTES * cores for cores in CORES]
    byte_counts += [_CORE_SHARE_BYTES, 2 * _CORE_SHARE_BYTES]
    counts = [count // itemsize for count in byte_counts] + [128, 256, _CORE_SHARE_ELEMENTS, 1000, 1024, 2048]
    return sorted({*range(1, 68), *around(counts)})


def medium_sizes(itemsize: int) -> list[int]:
    """Where work fills every core, or the buffer whole, halved or quartered for double buffering."""
    byte_counts = [size // parts for size in _BUFFER_BYTES for parts in (1, 2, 4)]
    byte_counts += [share * cores for cores in CORES for share in (VECTOR_BYTES, _CORE_SHARE_BYTES)]
    byte_counts.append(VECTOR_BYTES * _MAX_REPEATS)
    counts = [count // itemsize for count in byte_counts] + [_CORE_SHARE_ELEMENTS * cores for cores in CORES]
    return around([*counts, 2**12, 2**13, 2**14, 2**15, 2**16])


def past_all_buffers(itemsize: int) -> int:
    """More than every core's buffer holds at once, so that each core has to loop."""
    return max(CORES) * _BUFFER_BYTES[0] // itemsize + 1


def past_all_repeats(lanes: int) -> int:
    """One more than all cores get through with a single instruction each."""
    return max(CORES) * _MAX_REPEATS * lanes + 1


def whole_tiles(itemsize: int, share: int = _BUFFER_BYTES[0]) -> list[int]:
    """Sizes at which every core's share is several whole tiles, and leaves no remainder.

    A share of 192 KiB holds tiles of any power of two up to 64 KiB, and of three times one up to 96 KiB.
    Shared among 8 or 32 cores instead, these sizes again give whole tiles.
    """
    return [cores * share // itemsize for cores in CORES[-2:]]


def long_copies(itemsize: int) -> list[tuple[int, int]]:
    """(rows, row length) that one strided copy cannot move: it counts rows in 12 or 16 bits, bytes in 16."""
    return [(2**12 + 3, 3), (2**16 + 3, 2), (3, 2**16 // itemsize + 3)]


def seams(count: int, itemsize: int) -> list[int]:
    """The indices on both sides of where a kernel cuts `count` elements into shares, tiles and a tail."""
    block, vector = max(BLOCK_BYTES // itemsize, 1), VECTOR_BYTES // itemsize
    cuts = [block, vector, count // 2, count // block * block, count // vector * vector]
    cuts += [2**power for power in range(6, count.bit_length())]
    cuts += [size // parts // itemsize for size in _BUFFER_BYTES for parts in (1, 2)]
    for cores in CORES:
        for share in (count // cores, -(-count // cores), -(-count // cores // block) * block):
            cuts += [share, share * (cores - 1)]
    return sorted({index for cut in cuts for index in (cut - 1, cut) if 0 <= index < count})
