"""Operators that fold one tensor along some of its axes."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from cases.abi.call import Call, Operands, Scalar, Shape, Typing
from cases.abi.dtypes import COMPLEX, DTYPES, UNDEFINED, Array, numeric
from cases.declaring.truths import Bounded, Estimate, Truth
from cases.families.reduction.inputs import Folding, MakeRows
from cases.families.reduction.min_max import axis_of
from cases.families.reduction.reducers import Rows
from cases.inputs import model_shapes, numbers
from cases.inputs.randomness import Chooser, First, Stream
from cases.inputs.rows import Axes, from_rows, to_rows, two_factors
from cases.rules.expectation import Rule, always
from oracles.extremes import comparable

_OPTIONS: dict[str, tuple[Any, ...]] = {
    "keep": (False, True),
    "noop": (False, True),
    "unbiased": (True, False),
    "correction": (1, 0, 1, 0, 2, 5),
    "exclusive": (False, True),
    "reverse": (False, True),
}
# Long inner, outer and middle axes with many rows, and short axes with very many.
_LONG_SHAPES = (
    ((49, 1031), (1,)),
    ((1031, 49), (0,)),
    ((5, 1031, 9), (1,)),
    ((9001, 3), (1,)),
    ((3, 9001), (0,)),
    ((130, 3, 67), (1,)),
    ((67, 5, 131), (0, 2)),
    ((3, 67, 2, 33), (1, 3)),
)


@dataclass(frozen=True, eq=False)
class Reduction(Folding):
    takes: str = ""
    """What each operand after the first is: dim, dims, or a key of _OPTIONS. With none, all axes fold."""
    _: KW_ONLY
    no_dims_means_all: bool = False
    """The page says so of an empty list. For other operators it is torch's reading, and may be refused."""
    dim_at_rank_0: bool = False
    """The page gives a tensor of rank 0 the dims 0 and -1."""
    whole_shape: Shape = (1,)
    """Of the outputs of an operator that takes no dim."""

    FLAWS: ClassVar[Mapping[str, str]] = {
        "dim": "dim is out of range",
        "dim-repeated": "dim names a dimension twice",
        "empty-axis": "a dimension to reduce is empty",
    }

    @functools.cached_property
    def _roles(self) -> list[str]:
        return self.takes.split()

    def options(self, operands: Operands) -> dict[str, Any]:
        return dict(zip(self._roles, operands[1:], strict=True))

    def _dims(self, operands: Operands) -> tuple[int, ...]:
        dim = operands[1] if self._roles else None
        if isinstance(dim, Scalar):
            value = dim.value.real
            return (int(value) if math.isfinite(value) else 2**63,)
        return () if dim is None else dim if isinstance(dim, tuple) else (dim,)

    def axes(self, operands: Operands) -> Axes:
        """Those that are folded, in rising order."""
        rank, dims = operands[0].ndim, self._dims(operands)
        if not dims:
            return () if self.options(operands).get("noop") else tuple(range(rank))
        return tuple(sorted({dim % rank for dim in dims})) if rank else ()

    def flaws(self, operands: Operands) -> Iterable[str]:
        shape = operands[0].shape
        axes = [axis_of(dim, len(shape)) for dim in self._dims(operands)]
        if None in axes:
            return ["dim"]
        empty = self.fold.needs_an_element and any(not shape[axis] for axis in self.axes(operands))
        return ["dim-repeated"] * (len(set(axes)) < len(axes)) + ["empty-axis"] * empty

    def own_rules(self) -> Iterable[Rule]:
        named = {fact.values[0] for fact in self.facts.of_kind("condition")}
        dim = self.signature.operands[1] if self._roles else ""
        if dim and not self.dim_at_rank_0:
            text = "self has rank 0, and so no dimension"
            yield Rule("dim-at-rank-0", text, lambda call, _: not call.input.shape and call[dim] != ())
        if "dims" in self._roles and "noop" not in self._roles and not self.no_dims_means_all:
            yield Rule("no-dims", f"{dim} is empty", lambda call, _: not call[dim])
        for name in self.signature.named("dtype"):
            yield from _dtype_rules(name, named)
        if "empty-complex" in named:
            text = "self is empty and out is complex"
            yield Rule(
                "empty-complex", text, lambda call, _: not call.input.size and call.dtypes[1] in COMPLEX
            )
        if "empty-without-one-dim" in named:
            text = f"self is empty and {dim} does not hold one value"
            yield Rule(
                "empty-without-one-dim", text, lambda call, _: not call.input.size and len(call[dim]) != 1
            )
        if "integer-rank-8" in named:
            yield Rule(
                "integer-rank-8",
                "self holds integers and has rank 8",
                lambda call, _: len(call.input.shape) == 8 and DTYPES[call.input.dtype].kind == "integer",
            )

    def out_shapes(self, operands: Operands) -> list[Shape]:
        axes, keep = self.axes(operands), self.options(operands).get("keep")
        shape = tuple(
            1 if k in axes else size for k, size in enumerate(operands[0].shape) if keep or k not in axes
        )
        return [shape if self._roles else self.whole_shape] * len(self.signature.outputs)

    def rows(self, call: Call) -> Rows:
        options = self.options(call.operands)
        values = to_rows(numeric(call.operands[0], call.input.dtype), self.axes(call.operands))
        if values.shape[1] < 8:
            values = np.asfortranarray(values)  # NumPy is slow along a short, contiguous axis
        asked = [call[name] for name in self.signature.named("dtype") if call[name] != UNDEFINED]
        outs = tuple(tensor.dtype for tensor in call.outputs.values())
        correction = int(options.get("correction", options.get("unbiased", 0)))
        limits = self._accurate_range(call.input.dtype)
        outside = (values < limits[0]) | (values > limits[1]) if limits else np.zeros((), np.bool_)
        unpromised = outside if outside.any() else None
        return Rows(values, (*asked, *outs)[0], outs, self.target, correction, unpromised=unpromised)

    def truth(self, call: Call) -> Sequence[Truth] | None:
        operands = call.operands
        if any(self.flaws(operands)) or [each.shape for each in call.outputs.values()] != self.out_shapes(
            operands
        ):
            return None
        if self.options(operands).get("noop") and not self._dims(operands):
            return [Bounded("the input", Estimate(comparable(numeric(operands[0], call.input.dtype))))]
        with np.errstate(all="ignore"):
            return self.fold.truths(self.rows(call))

    def _accurate_range(self, dtype: str) -> tuple[int, int] | None:
        facts = (fact.values for fact in self.facts.of_kind("accurate") if dtype in fact.values)
        return next(((int(values[0]), int(values[1])) for values in facts), None)

    def typing_for(self, dtype: str, chosen: Mapping[str, str] | None = None) -> Typing:
        # Some pages list every dtype for the indices.
        wide = {name: "int64" for name in self.signature.outputs[1:] if name == "indices"}
        listed = {name: each for name, each in wide.items() if each in self.facts.dtypes.get(name, ())}
        return super().typing_for(dtype, listed | dict(chosen or {}))

    # What follows draws operands.

    def _written(self, typing: Typing, dims: tuple[int, ...]) -> Any:
        name = self.signature.operands[1]
        if self.signature.kinds[name] == "scalar":
            return Scalar.of(typing[self.signature.typed.index(name)], dims[0])
        return dims if self._roles[0] == "dims" else dims[0]

    def operands_for(self, typing: Typing, values: Array, axes: Axes, choose: Chooser) -> Operands:
        """With the axes in any order and sign, or as an empty list or NULL where that means the same."""
        # Only the edges, in rows of one or two, leave the page's range: a wrong result there fails nothing.
        if (limits := self._accurate_range(typing[0])) and math.prod(values.shape[k] for k in axes) > 2:
            values = np.asarray(np.clip(values, *limits))
        if not self._roles:
            return (values,)
        options = {role: choose.pick(_OPTIONS[role]) for role in self._roles[1:]}
        if options.get("correction", 0) > 1:
            # `edge_problems` covers a correction that leaves nothing to divide by.
            length = math.prod(values.shape[axis] for axis in axes)
            options["correction"] = min(options["correction"], max(length - 1, 0))
        rank, turn = max(values.ndim, 1), choose.integer(0, max(len(axes) - 1, 0))
        dims = tuple(axis - rank * choose.integer(0, 1) for axis in (*axes[turn:], *axes[:turn]) or (0,))
        dim = self._written(typing, dims)
        has_list = self._roles[0] == "dims"
        if "noop" in options and not axes:
            dim, options["noop"] = (), True
        elif has_list and len(axes) == values.ndim and choose.integer(0, 3 if axes else 0) == 3 * bool(axes):
            dim = choose.pick([(), *[None] * bool(self.optional)])
            options |= {"noop": False} if "noop" in options else {}
        return values, dim, *options.values()

    def choose_axes(self, shape: Shape, choose: Chooser) -> Axes:
        """Most often the longest axis is among them."""
        usable = [axis for axis, size in enumerate(shape) if size or not self.fold.needs_an_element]
        if not self._roles or not usable:
            return tuple(range(len(shape)))[: 1 if self._roles else None]
        longest = max(usable, key=lambda axis: shape[axis])
        first = longest if choose.integer(0, 2) < 2 else choose.pick(usable)
        style = choose.integer(0, 7) if self._roles[0] == "dims" else 0
        if style == 7 and "noop" in self._roles and math.prod(shape) < 2**14:
            return ()
        return tuple(k for k in usable if k == first or style > 5 or (style > 2 and choose.integer(0, 1)))

    def _along(self, typing: Typing, shape: Shape, axes: Axes, make: MakeRows, choose: Chooser) -> Operands:
        size, length = math.prod(shape), math.prod(shape[axis] for axis in axes)
        values = (
            from_rows(make(size // length, length), shape, axes)
            if size
            else numbers.harmless(typing[0], shape)
        )
        return self.operands_for(typing, values, axes, choose)

    def filled(self, typing: Typing, shape: Shape, make: MakeRows, choose: Chooser) -> Operands:
        return self._along(typing, shape, self.choose_axes(shape, choose), make, choose)

    def complete(self, typing: Typing, values: Array, choose: Chooser, stream: Stream) -> Operands:
        return self.operands_for(typing, values, self.choose_axes(values.shape, choose), choose)

    def fit(self, operands: Operands) -> Operands:
        if not {"dim", "dim-repeated"} & {*self.flaws(operands)}:
            return operands
        dim = operands[1]
        last = (
            Scalar.of(dim.dtype, -1) if isinstance(dim, Scalar) else (-1,) if isinstance(dim, tuple) else -1
        )
        return operands[0], last, *operands[2:]

    def arranged(self, typing: Typing, rows: Array, most: int, stream: Stream) -> Iterable[Operands]:
        count, length = rows.shape
        (outer, inner), (near, far) = two_factors(count), two_factors(length)
        if not self._roles:
            chosen = [0, *stream.shuffled(np.arange(1, count))[: most - 1]]
            shapes = ((length,), (near, far))
            return [(rows[row].reshape(stream.pick(shapes)),) for row in chosen]
        ways: list[tuple[Shape, Axes]] = [((length, count), (0,)), ((outer, length, inner), (1,))]
        ways += [((near, count, far), (0, 2))] * (self._roles[0] == "dims")
        innermost: tuple[Shape, Axes] = ((count, length), (1,)) if count > 1 else ((length,), (0,))
        ways = [innermost, stream.pick(ways)]
        if rows.size > 2**16 or most < 8:
            ways = [innermost if count == 1 else stream.pick(ways)]
        return [self.operands_for(typing, from_rows(rows, shape, axes), axes, stream) for shape, axes in ways]

    def shape_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        """Equal sizes hide a wrong axis from every check of shapes, so only the values can show it."""
        if not self._roles or self._roles[0] not in ("dim", "dims"):
            return
        most = 4 if self._roles[0] == "dims" else 1
        ways: list[tuple[Shape, Axes]] = [
            ((3,) * rank, axes)
            for rank in (2, 3, 4)
            for count in range(1, most + 1)
            for axes in itertools.combinations(range(rank), count)
        ]
        ways += [((2,) * rank, (axis,)) for rank in range(5, 9) for axis in range(rank)]
        ways += [((2,) * 8, tuple(range(start, 8, 2))) for start in (0, 1)]
        ways += [((3, 1, 4), (1,)), ((1, 5, 1), (0, 2)), *_LONG_SHAPES]
        for shape, axes in ways:
            if len(axes) <= most:
                yield self._along(typing, shape, axes, self.telling_rows(typing, stream), stream)

    def model_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        most = 4 if "dims" in self._roles else 1
        for shape, axes in model_shapes.FOLDS:
            if len(shape) in self.ranks and (len(axes) <= most if self._roles else len(shape) > 2):
                along = axes if self._roles else self.choose_axes(shape, First())
                yield self._along(typing, shape, along, self.telling_rows(typing, stream), stream)

    def edge_problems(self, typing: Typing, shape: Shape, stream: Stream) -> Iterator[Operands]:
        plain, rank = self.draw(typing, shape, First(), stream), len(shape)
        if not self._roles:
            yield plain
            return
        lists: list[tuple[int, ...]] = [(dim,) for dim in (*range(-rank - 1, rank + 1), 2**31 - 1)]
        lists += [(2**32,), (-(2**63),)] * (not isinstance(plain[1], Scalar))
        if self._roles[0] == "dims":
            lists += [(), (0, 0), (0, -rank), (-1, 0), (0, rank), (-rank - 1, 0), tuple(range(rank))]
        flags = [role for role in self._roles if role in ("keep", "noop")]
        for dims in dict.fromkeys(lists):
            for values in itertools.product((False, True), repeat=len(flags)):
                if not dims or len(set(values)) < 2:
                    changes = {
                        self._roles[0]: self._written(typing, dims),
                        **dict(zip(flags, values, strict=True)),
                    }
                    yield plain[0], *(self.options(plain) | changes).values()
        if "correction" in self._roles:
            length = max(shape, default=1)
            for correction in (-1, 0, length - 1, length, length + 1, 2**32):
                yield plain[0], *(self.options(plain) | {"correction": correction}).values()

    def edge_calls(self) -> dict[str, Callable[[], Call]]:
        def with_dtype(name: str, out: str, dtype: str) -> Call:
            typing = self.typing_for(self.plain_typing[0], {self.signature.output: out})
            return self.build(typing, self.order_sensitive(typing, (3, 7), Stream("dtype"))).with_args(
                **{name: dtype}
            )

        return {
            f"dtype/{dtype}-to-{out}": functools.partial(with_dtype, name, out, dtype)
            for name in self.signature.named("dtype")
            for out in ("float32", "float64")
            for dtype in (*DTYPES, UNDEFINED)
        }


def _dtype_rules(name: str, conditions: set[str]) -> Iterator[Rule]:
    def differs(call: Call, target: object) -> bool:
        return bool(call.output.dtype != (call.input.dtype if call[name] == UNDEFINED else call[name]))

    if "dtype-from-input" in conditions:
        # The vendor's source returns 0 for such a call, and no executor.
        yield Rule(
            "dtype-from-input", f"out does not have the dtype that {name} asks for", differs, unsafe=always
        )
    else:
        yield Rule("dtype-undefined", f"{name} is undefined", lambda call, _: call[name] == UNDEFINED)
