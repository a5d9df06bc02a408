"""The records of the family math-gradient. Most add each gradient to the place that its element came from."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from cases.abi.call import Shape
from cases.abi.dtypes import Array, convert
from cases.declaring.attributes import AnyNumber, Follows, OneOf
from cases.declaring.condition_texts import misfit_text
from cases.declaring.domains import Indices, Operand, Optional
from cases.declaring.named_inputs import NamedInputs
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.record import operator
from cases.declaring.shorthands import Dtypes, allowed, must_fit
from cases.declaring.sizes import Known, Size
from cases.inputs.randomness import Chooser, Stream
from cases.messages import msg
from cases.operators.loss_parts import RowsInTurn, VeryShortRows
from oracles.bounds.groups import folded
from oracles.indexing.borders import padded, padded_shape, reflected, replicated, sides
from oracles.indexing.scattering import counted

_gradient = functools.partial(operator, family="math-gradient", rows=RowsInTurn())
_MOST_GROUPS = 2048


def _added_back(gradient: Any, places: Array, shape: Shape, axes: int) -> Any:
    """`places` says where in the last axes of `shape` each element of the gradient's last axes came from."""
    if not gradient.size:
        return np.zeros(shape)
    rows = gradient.reshape(-1, places.size).T
    return folded(np.sum, rows, places.reshape(-1), math.prod(shape[-axes:])).T.reshape(shape)


def _pads(axes: int, most: int, choose: Chooser, g: Shape) -> Shape:
    """Each is less than what the two leave of the gradient's axis."""
    padding: list[int] = []
    for size in (*g[::-1], *[1] * axes)[:axes]:
        first = min(choose.pick((1, 0, 2, 3, 7, 17, size // 3, size)), max(size - 1, 0) // 2, most)
        room = max(min((size - 1 - first) // 2, size - 1 - 2 * first), 0)
        second = min(choose.pick((2, 0, first, first, 1, size)), room, most)
        padding += [first, second][:: choose.pick((1, -1))]
    return tuple(padding)


def _is_narrow(g: Shape, dtypes: Dtypes) -> bool:
    return g[-1] < (24544 if dtypes["self"] == "float32" else 16362)


def _pad_gradient(kind: str, axes: int, inward: Callable[[Array, int], Array]) -> Operator:
    limits_bfloat16 = axes == 2 and kind != "Circular"

    def most(dtypes: Dtypes) -> int:
        return 7 if limits_bfloat16 and dtypes["self"] == "bfloat16" else 2**63

    def is_short(s: Shape, padding: Shape) -> bool:
        return all(max(pads) < size for size, *pads in sides(s, padding))

    conditions = [
        Condition(
            f"padding does not hold {2 * axes} values", lambda padding: len(padding) == 2 * axes, "padding"
        ),
        Condition(
            "a padded dimension is empty",
            lambda s: all(s[-axes - 1 :] if len(s) > axes + 1 else s[1:]),
            "self",
        ),
        must_fit("gradOutput", lambda g, s, padding: g == padded_shape(s, padding)),
        Condition(
            "a pad is not less than its dimension",
            is_short,
            "" if (kind, axes) == ("Replication", 1) else "padding",
            "pad-size",
        ),
        Condition(
            msg("a pad is above 7 for bfloat16"),
            lambda padding, dtypes: max(padding) <= most(dtypes),
            "padding",
            "bfloat16-pad",
        ),
        Condition("a pad is negative", lambda padding: min(padding) >= 0),
        Condition("self is not a batch, and has no channels", lambda s: len(s) > axes + 1 or s[0]),
    ]
    if kind == "Circular":
        conditions.append(Condition(msg("the last axis of gradOutput is too long"), _is_narrow))
    ranks = range(axes + 1, axes + 3)

    @_gradient(
        f"{kind}Pad{axes}dBackward",
        gradOutput="*g",
        self="*s",
        padding=Follows("g", lambda choose, g, dtypes: _pads(axes, most(dtypes), choose, g)),
        gradInput="*s",
        sizes={
            "g": Size(ranks=ranks),
            "s": Size(
                ranks=ranks,
                drawn=lambda g, padding: padded_shape(g, tuple(-each for each in padding)),
                follows=True,
            ),
        },
        conditions=conditions,
    )
    def pad_backward(gradOutput: Any, s: Shape, padding: Shape) -> Any:
        if min(padding) < 0:
            return None
        return _added_back(gradOutput, padded(counted(s[-axes:]), padding, inward), s, axes)

    return pad_backward


def _longest_window(dim: int, g: Shape, dtypes: Dtypes) -> int:
    """The page gives bfloat16 no limit, so it gets that of float16."""
    limits = (49088, 88) if dtypes["gradOut"] == "float32" else (32720, 72)
    return limits[dim != len(g) - 2]


def _unfolded_from(choose: Chooser, g: Shape, dim: int, step: int) -> Shape:
    """Elements after the last window get no gradient."""
    spare = choose.pick((0, 0, 1, step - 1)) % max(step, 1)
    return tuple((size - 1) * step + g[-1] + spare if k == dim else size for k, size in enumerate(g[:-1]))


def _unfolds(g: Shape, inputSizes: Shape, dim: int, size: int, step: int) -> bool:
    if not (0 <= dim < len(inputSizes) and step > 0 and 0 < size <= inputSizes[dim]):
        return False
    return g == (*inputSizes[:dim], (inputSizes[dim] - size) // step + 1, *inputSizes[dim + 1 :], size)


@_gradient(
    "UnfoldGrad",
    gradOut="*g",
    inputSizes=Follows("g", _unfolded_from),
    dim=OneOf(lambda g: range(max(len(g) - 3, 0), max(len(g) - 1, 1))[::-1]),
    size=Follows("g", lambda g: g[-1]),
    step=AnyNumber(1, 2, 3, 1, 5, 16),
    gradIn=lambda inputSizes: inputSizes,
    sizes={"g": Size(ranks=range(2, 9), affordable=2**20)},
    conditions=[
        must_fit("gradOut", _unfolds),
        allowed(
            "size", lambda size, step, dim, g, dtypes: max(size, step) <= _longest_window(dim, g, dtypes)
        ),
    ],
)
def unfold_grad(gradOut: Any, inputSizes: Shape, dim: int, size: int, step: int) -> Any:
    if not gradOut.size:
        return np.zeros(inputSizes)
    windows = np.lib.stride_tricks.sliding_window_view(counted(inputSizes[dim:]), size, 0)[::step]
    return _added_back(gradOut, windows, inputSizes, len(inputSizes) - dim)


class _GroupEnds(Operand):
    """Where each group of the n rows ends, or with groupIdxType 1 its size. Some groups are empty."""

    GUARDS_MEMORY: ClassVar[bool] = True

    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        ends = np.sort(np.append(stream.below(known["n"] + 1, math.prod(shape) - 1), known["n"]))
        return convert(np.diff(ends, prepend=0) if known["groupIdxType"] else ends, dtype).reshape(shape)

    def holds(self, values: Array, known: Known) -> bool:
        sizes = _group_sizes(values, known["groupIdxType"]) if values.dtype.kind in "iu" else np.array([-1])
        return bool(sizes.min(initial=0) >= 0 and sizes.sum() == known["n"])

    def fitted(self, values: Array, known: Known) -> Array:
        if not values.size or values.dtype.kind not in "iu" or self.holds(values, known):
            return values
        return self.draw(values.dtype.name, values.shape, known, Stream("groups"))


def _group_sizes(groups: Array, groupIdxType: int) -> Array:
    return groups.astype(np.int64) if groupIdxType else np.diff(groups.astype(np.int64), prepend=0)


def _grouped_bias_add_grad(name: str, **mode: Any) -> Operator:
    @_gradient(
        name,
        along="n",
        gradY="n h | g n h",
        groupIdxOptional=Optional(_GroupEnds("g"), left_out=lambda form: form == 1),
        **mode,
        out="g h",
        sizes={"g": Size(whole=True, affordable=_MOST_GROUPS)},
        derived={} if mode else {"groupIdxType": lambda: 0},
        conditions=[
            Condition(misfit_text("groupIdxOptional"), lambda form, absent: bool(absent) == form, "gradY"),
            Condition(
                msg("there are more than 2,048 groups"),
                lambda form, g: form == 1 or g <= _MOST_GROUPS,
                "groupIdxOptional",
                "many-groups",
            ),
        ],
    )
    def grouped_bias_add_grad(gradY: Any, groupIdxOptional: Any, groupIdxType: int, g: int) -> Any:
        if groupIdxOptional is None:
            return gradY.sum(1)
        groups = np.repeat(np.arange(g), _group_sizes(groupIdxOptional, groupIdxType))
        return folded(np.sum, gradY, groups, g)

    return grouped_bias_add_grad


class _Squares(NamedInputs):
    def shape_of_size(self, count: int) -> Shape:
        side = min(math.isqrt(count // 2) or 1, 300)
        return (1, max(count // side**2, 1), side, side)


@_gradient(
    "ExpSegsumBackward",
    along="n",
    gradOutput="*b n n",
    gradSelf="*b n n",
    gradInput="*b n",
    sizes={"b": Size(ranks=range(2, 4), affordable=300), "n": Size(affordable=300)},
    options={"inputs": _Squares(lambda known: [("n", None)], VeryShortRows())},
)
def exp_segsum_backward(gradOutput: Any, gradSelf: Any, n: int) -> Any:
    below = np.tri(n, k=-1, dtype=np.bool_)
    running = np.flip(np.flip(np.where(below, gradOutput * gradSelf, 0), -2).cumsum(-2), -2)
    return np.where(below, running, 0).sum(-1)


@_gradient(
    "ChamferDistanceBackward",
    along="n",
    xyz1="b n 2",
    xyz2=Operand("b n 2", dtype="xyz1"),
    idx1=Indices("b n", below="n"),
    idx2=Indices("b n", below="n"),
    gradDist1=Operand("b n", dtype="xyz1"),
    gradDist2=Operand("b n", dtype="xyz1"),
    gradXyz1=Operand("b n 2", dtype="xyz1"),
    gradXyz2=Operand("b n 2", dtype="xyz1"),
)
def chamfer_distance_backward(
    xyz1: Any, xyz2: Any, idx1: Any, idx2: Any, gradDist1: Any, gradDist2: Any, b: int, n: int
) -> Any:
    """The page's shapes fit only two sets of one size. Its last formulas mix up the two gradients."""
    if not xyz1.size:
        return None
    points, own = np.concatenate([xyz1, xyz2]).reshape(-1, 2), np.arange(2 * b * n)
    nearest = (np.concatenate([idx1 + b * n, idx2]) + n * (np.arange(2 * b) % b)[:, None]).reshape(-1)
    pulls = 2 * np.concatenate([gradDist1, gradDist2]).reshape(-1, 1) * (points - points[nearest])
    terms: Any = np.concatenate([pulls, -pulls])
    result = folded(np.sum, terms, np.append(own, nearest), own.size)
    return tuple(np.split(result.reshape(2 * b, n, 2), 2))


RECORDS: list[Operator] = [
    *(_pad_gradient("Reflection", axes, reflected) for axes in (1, 2, 3)),
    *(_pad_gradient("Replication", axes, replicated) for axes in (1, 2, 3)),
    *(_pad_gradient("Circular", axes, np.mod) for axes in (2, 3)),
    unfold_grad,
    _grouped_bias_add_grad("GroupedBiasAddGrad"),
    _grouped_bias_add_grad("GroupedBiasAddGradV2", groupIdxType=[0, 1]),
    exp_segsum_backward,
    chamfer_distance_backward,
]
