"""An array of true values, each with the largest error that a sound kernel may have in it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from oracles.caching import cached_property
from oracles.casts import widen
from oracles.formats import FLOAT32, FLOAT64, Array, Format

Step = TypeVar("Step", bound=Callable[..., Any])
_STEPS: dict[Any, Callable[..., Any]] = {}
_NO_ERROR = np.zeros(())
_FRACTION_BITS = 2**52 - 1
_NO_BRANCHES = "a formula cannot branch on a tensor's values; use np.where"


@dataclass(frozen=True)
class Arithmetic:
    """How a kernel computes. Any but the default of a dtype only serves to explain a failure."""

    steps: Format = FLOAT32
    accumulator: Format = FLOAT32
    factors: Format | None = None
    """What the operands of a matrix product or a convolution are rounded to."""
    intermediates: Format | None = None
    """What the result of any step may be rounded to."""
    extra_correction: int = 0
    mean_of_squares: bool = False

    @staticmethod
    def of(fmt: Format | None) -> Arithmetic:
        """For tensors of this format."""
        return Arithmetic(FLOAT64, FLOAT64) if fmt == FLOAT64 else Arithmetic()

    @property
    def wide(self) -> type[np.floating[Any]]:
        """A type whose own errors are small beside the kernel's."""
        return np.float64 if FLOAT32.holds(self.steps) else np.longdouble

    def _roundoff(self, fmt: Format) -> float:
        return 2.0**-fmt.precision + 2 * float(np.finfo(self.wide).eps)

    @cached_property
    def roundoff(self) -> float:
        return self._roundoff(self.steps)

    @cached_property
    def sum_roundoff(self) -> float:
        return self._roundoff(self.accumulator)


class Grain(NamedTuple):
    """Of a result of + and * alone. If mass / step fits the mantissa, no order of evaluation rounds."""

    step: Array
    """Every term is a multiple of this power of two."""
    mass: Array
    """The sum of the terms' magnitudes."""


def implements(*functions: Any) -> Callable[[Step], Step]:
    """Make these functions of NumPy work on a Value."""

    def register(step: Step) -> Step:
        _STEPS.update(dict.fromkeys(functions, step))
        return step

    return register


def _method(function: Any) -> Callable[..., Any]:
    return lambda self, *arguments, **options: _STEPS[function](self, *arguments, **options)


@dataclass(frozen=True, eq=False)
class Value(NDArrayOperatorsMixin):
    centre: Array
    radius: Array
    """It broadcasts to the centre. Inf means that sound kernels may give anything."""
    arithmetic: Arithmetic
    grain: Callable[[], Grain] | None = None
    """Most formulas have a step that drops it, so it is worked out only on request."""
    dtype: str = ""
    """Of the tensor, for an operand."""
    terms: int = 0
    """Of a sum. A kernel may start it from a value that the formula adds afterwards, such as a bias."""

    @staticmethod
    def of(values: Array, arithmetic: Arithmetic) -> Value:
        """An operand, which has no error."""
        wide = np.result_type(arithmetic.wide, np.complex64) if values.dtype.kind == "c" else arithmetic.wide
        centre = widen(values, np.dtype(wide).type)
        return Value(centre, _NO_ERROR, arithmetic, grain_of(centre), values.dtype.name)

    def lifted(self, other: Any) -> Value:
        """A constant or a plain array, which a kernel has to round."""
        if isinstance(other, Value):
            return other
        is_constant = isinstance(other, int | float) and other != 0  # the two zeros would share a key
        return (_remembered_constant if is_constant else _to_be_rounded)(other, self.arithmetic)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.centre.shape

    @property
    def ndim(self) -> int:
        return self.centre.ndim

    @property
    def size(self) -> int:
        return self.centre.size

    @cached_property
    def has_error(self) -> bool:
        return bool(self.radius.ndim or self.radius)

    @property
    def radii(self) -> Array:
        return spread(self.radius, self.shape)

    @cached_property
    def magnitude(self) -> Array:
        """The largest that a kernel's value can have."""
        size = np.asarray(np.abs(self.centre))
        return np.asarray(size + self.radius) if self.has_error else size

    @cached_property
    def is_ordinary(self) -> bool:
        """No element is Inf or NaN, or can overflow."""
        return bool(self.magnitude.max(initial=0) <= self.arithmetic.steps.largest)

    @property
    def finite_magnitude(self) -> Array:
        """0 for Inf and NaN."""
        return (
            self.magnitude if self.is_ordinary else np.where(np.isfinite(self.magnitude), self.magnitude, 0)
        )

    @property
    def grains(self) -> Grain:
        """With the centre's shape."""
        assert self.grain
        return Grain(*(spread(each, self.shape) for each in self.grain()))

    @property
    def unknown(self) -> Array:
        """Where a kernel may hold anything, as after an overflow on the way."""
        overflows = np.isfinite(self.centre) & (self.magnitude > self.arithmetic.steps.largest)
        return np.asarray(overflows | np.isinf(self.radius))

    def settled(self) -> Value:
        """Without a radius where no step rounds. Only for a result: a later factor may be applied first."""
        if not self.grain or not self.has_error:
            return self
        (step, mass), fmt = self.grain(), self.arithmetic.accumulator
        exact = (mass <= step * 2.0**fmt.precision) & (step >= fmt.smallest) & (mass <= fmt.largest)
        exact = exact & np.isfinite(self.radius)  # a product may overflow before a small factor comes
        return Value(self.centre, np.where(exact, 0, self.radius), self.arithmetic, self.grain)

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        options.pop("out", None)  # x += y makes a new Value
        step = _step_for(ufunc if method == "__call__" else f"{ufunc.__name__}.{method}")
        return step(*map(self.lifted, operands), **options)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        return _step_for(function)(*arguments, **options)

    def __array__(self, *arguments: Any, **options: Any) -> Array:
        raise TypeError(
            "this step needs a plain array, so its error bound is not known; "
            "do without np.array and np.asarray, and fill np.zeros_like(x) in place of np.zeros"
        )

    def __bool__(self) -> bool:
        raise TypeError(_NO_BRANCHES)

    def __len__(self) -> int:
        return len(self.centre)

    def __getattr__(self, name: str) -> Any:
        """An array's method is NumPy's function of that name."""
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"a tensor has no attribute {name!r}; write the formula in NumPy")
        return functools.partial(_step_for(getattr(np, name, name)), self)

    def __setitem__(self, index: Any, values: Any) -> None:
        if self.centre.base is not None:
            raise TypeError("a formula cannot assign to a view of a tensor; take a copy() of it first")
        new, centre, radius = self.lifted(values), self.centre.copy(), self.radii.copy()
        centre[index], radius[index] = new.centre, new.radii
        vars(self).clear()  # with the cached properties
        vars(self).update(vars(Value(centre, radius, new.arithmetic)))

    def __getitem__(self, index: Any) -> Value:
        return self.moved(lambda values: values[index])

    def moved(self, move: Callable[[Array], Array]) -> Value:
        """With the elements rearranged."""
        radius = np.asarray(move(self.radii)) if self.has_error else self.radius
        grain = (lambda: Grain(*map(move, self.grains))) if self.grain else None
        return Value(np.asarray(move(self.centre)), radius, self.arithmetic, grain, self.dtype, self.terms)

    def reshape(self, *shape: Any) -> Value:
        return self.moved(lambda values: values.reshape(*shape))

    def transpose(self, *axes: Any) -> Value:
        return self.moved(lambda values: values.transpose(*axes))

    def flatten(self) -> Value:
        return self.moved(np.ndarray.flatten)

    T = property(transpose)
    astype = _method("astype")
    sum, mean, var, std = map(_method, (np.sum, np.mean, np.var, np.std))
    max, min, clip, swapaxes = map(_method, (np.max, np.min, np.clip, np.swapaxes))
    cumsum, cumprod = map(_method, (np.cumsum, np.cumprod))


class Marks(np.ndarray[Any, Any]):
    """The bools of a comparison that no rounding can change. With other values, one could."""

    def __bool__(self) -> bool:
        raise TypeError(_NO_BRANCHES)


def _to_be_rounded(values: Any, arithmetic: Arithmetic) -> Value:
    exact = Value.of(np.asarray(values), arithmetic)
    if exact.centre.dtype.kind == "c":
        return exact
    rounding = np.abs(arithmetic.steps.rounded(exact.centre) - exact.centre)
    rounding = np.where(np.isfinite(exact.centre), rounding, 0)
    return Value(exact.centre, rounding if rounding.any() else _NO_ERROR, arithmetic, exact.grain)


_remembered_constant = functools.lru_cache(maxsize=256)(_to_be_rounded)


def spread(values: Array, shape: tuple[int, ...]) -> Array:
    """np.broadcast_to, which costs more than a step on a short tensor even where it has nothing to do."""
    return values if values.shape == shape else np.broadcast_to(values, shape)


def _step_for(function: Any) -> Callable[..., Any]:
    if function not in _STEPS:
        raise TypeError(f"no error bound is known for {getattr(function, '__name__', function)}")
    return _STEPS[function]


def grain_of(values: Array) -> Callable[[], Grain]:
    @functools.cache
    def grain() -> Grain:
        if values.dtype.kind == "c":
            real, imaginary = grain_of(values.real)(), grain_of(values.imag)()
            return Grain(np.minimum(real.step, imaginary.step), real.mass + imaginary.mass)
        mass = np.abs(values)
        size = np.asarray(mass, np.float64)
        bits = size.view(np.int64)
        without_last_bit = np.where(bits & _FRACTION_BITS, bits & (bits - 1), 0).view(np.float64)
        return Grain(np.where(mass == 0, np.inf, size - without_last_bit), mass)

    return grain


def picked_from(operands: Sequence[Value], pick: Callable[[Sequence[Array]], Array]) -> Value:
    """For a step in which each result is one of the operands' elements."""

    def grain() -> Grain:
        return Grain(*map(pick, zip(*(each.grains for each in operands), strict=True)))

    has_error = any(each.has_error for each in operands)
    return Value(
        pick([each.centre for each in operands]),
        pick([each.radii for each in operands]) if has_error else _NO_ERROR,
        operands[0].arithmetic,
        grain if all(each.grain for each in operands) else None,
    )


def result_of(
    centre: Any,
    radius: Any,
    *operands: Value,
    grain: Callable[..., Grain] | None = None,
    reach: Callable[[Array], Array] = np.asarray,
    unknown: Callable[[], Any] = bool,
    terms: int = 0,
) -> Value:
    """The result of one step, whose radius need be right only where all numbers are finite.

    `grain` takes those of the operands. Given marks on an operand, `reach` marks the results that they go
    into. `unknown` marks the results that the step itself leaves open, such as a quotient by nearly 0.
    """
    if (narrow := operands[0].arithmetic.intermediates) and np.isrealobj(centre):
        ends = (narrow.rounded(np.asarray(centre + sign * radius)) for sign in (-1, 1))
        radius = np.maximum(radius, np.maximum(*(np.abs(end - centre) for end in ends)))
    grains = [each.grain for each in operands if each.grain]
    combined = (
        (lambda: grain(*(each() for each in grains))) if grain and len(grains) == len(operands) else None
    )
    result = Value(np.asarray(centre), np.asarray(radius), operands[0].arithmetic, combined, terms=terms)
    if result.is_ordinary and all(each.is_ordinary for each in operands):
        return result
    lost = poisoned = np.zeros((), np.bool_)
    for each in operands:
        lost = lost | reach(each.unknown)
        poisoned = poisoned | reach(np.isnan(each.centre) & ~each.unknown)
    radius = np.where(np.isfinite(centre) & ~np.isnan(radius), radius, 0)
    radius = np.where((lost | unknown()) & ~(poisoned & np.isnan(centre)), np.inf, radius)
    return Value(result.centre, radius, result.arithmetic, combined, terms=terms)
