"""Where the parts of a user's record differ from those of a bundled one."""

from __future__ import annotations

import contextlib
import functools
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cases.abi.call import Call, Scalar, Signature
from cases.abi.dtypes import FLOATS, Array
from cases.declaring.attributes import OneOf
from cases.declaring.formula import Formula
from cases.declaring.named_shapes import Misfit, NamedShapes
from cases.declaring.sizes import Known, Pattern, Slot, by_name
from cases.declaring.truths import Bounded, Truth
from cases.errors import UsageError
from cases.families.own import declared_rules
from cases.inputs.randomness import Chooser
from cases.rules.expectation import SILENT, Rule, always
from conformance.authoring.conventions import attribute_values
from oracles.bounds import Arithmetic, Value
from oracles.functions import OracleError

Guard = Callable[[Callable[..., Any]], Callable[..., Any]]
"""Wraps a user's function, so that its exception names the line."""

_PLAINEST = {"string": "", "ints": (), "floats": (), "bools": (), "bool": False, "float": 0.0, "double": 0.0}


class Values(OneOf):
    """A user's list, or a function that gives it. Where that gives no value, no call is valid."""

    def __init__(
        self,
        name: str,
        kind: str,
        given: Any,
        guard: Guard,
        up_to: int | None = None,
        sizes: Sequence[str] = (),
    ) -> None:
        super().__init__(up_to=up_to)
        self._kind, self._sizes = kind, tuple(sizes)
        listed = None if callable(given) else attribute_values(name, kind, given)
        if listed == []:
            raise UsageError(f"{name} needs at least one value")
        self.optional = None in (listed or ())
        self._values = guard(lambda known: listed or attribute_values(name, kind, by_name(given, known)))

    def uses(self) -> tuple[str, ...]:
        return self._sizes

    def values(self, known: Known) -> Sequence[Any]:
        return list(self._values(known))

    def draw(self, known: Known, choose: Chooser) -> Any:
        return choose.pick(self.values(known) or [_PLAINEST.get(self._kind, 0)])

    def allows(self, value: Any, known: Known) -> bool:
        return bool(self.values(known)) and super().allows(value, known)


@dataclass(frozen=True, eq=False)
class OwnShapes(NamedShapes):
    """Nothing says that a user's stage 1 checks its arguments, so only declared calls reach stage 2."""

    views: bool = field(kw_only=True)

    @functools.cached_property
    def _computed(self) -> list[str]:
        """The inputs whose shape is a function of the others' sizes."""
        return [name for name in self.inputs if callable(self.tensors[name].shape)]

    @functools.cached_property
    def forms(self) -> list[dict[str, Pattern]]:
        return [form | dict.fromkeys(self._computed, Pattern(())) for form in super().forms]

    def _learn(self, name: str, operand: Any, known: Known) -> bool:
        return name in self._computed or super()._learn(name, operand, known)

    def _solved(self, given: Any, known: Known) -> Known:
        known = super()._solved(given, known)
        for name in (name for name in self._computed if given[name] is not None):
            items = given[name] if name in self.lists else [given[name]]
            if [each.shape for each in items] != self.shapes_of(name, known):
                raise Misfit(self._blamed(name, known))
        return known

    def own_rules(self) -> Iterator[Rule]:
        operator, signature = self.operator, self.operator.signature

        def other_scalar(call: Call, target: object) -> bool:
            listed = operator.facts.dtypes
            return any(call.dtype_of(name) not in (*listed[name], "") for name in signature.named("scalar"))

        def mixed_list(call: Call, target: object) -> bool:
            return any(
                each.dtype != call.dtype_of(key.partition("[")[0]) for key, each in call.tensors.items()
            )

        def other_rank(call: Call, target: object) -> bool:
            return len(call.input.shape) not in operator.ranks

        def written_twice(call: Call, target: object) -> bool:
            return len({call.owners[key] for key in call.outputs}) < len(call.outputs)

        yield from (replace(rule, unsafe=always) for rule in super().own_rules())
        yield from declared_rules(operator, self.views)
        yield Rule(
            "scalar",
            "a scalar has a dtype that was not declared",
            other_scalar,
            SILENT,
            always,
            about_dtypes=True,
        )
        yield Rule("mixed-list", "the tensors of a list differ in dtype", mixed_list, SILENT, always)
        yield Rule("own-rank", "the first input has a rank that was not declared", other_rank, SILENT, always)
        yield Rule("alias", "two outputs are one tensor", written_twice, SILENT, always, by_values=True)


@dataclass(frozen=True, eq=False)
class OwnFormula(Formula):
    guard: Guard = field(kw_only=True)

    def truth(self, call: Call) -> Sequence[Truth] | None:
        """A formula need not provide for empty inputs, such as with the mean of no elements."""
        is_empty = not all(each.size for each in call.inputs.values())
        try:
            truths: Sequence[Truth] | None = self.guard(quietly)(self._truth, call)
        except OracleError:
            if is_empty:
                return None
            raise
        return [_only_where_finite(each) for each in truths] if truths and is_empty else truths

    def _truth(self, call: Call) -> Sequence[Truth] | None:
        return super().truth(call)

    def results(self, known: Known, tensors: dict[str, Any]) -> list[Any]:
        dtypes = known["dtypes"]
        outputs = [dtypes[name] for name in self.shapes.outputs if dtypes[name] in FLOATS]
        # With integers alone, no step would carry a bound.
        lifts = bool(outputs) and not any(dtypes[name] in FLOATS for name in tensors)

        def argument(name: str, operand: Any) -> Any:
            if isinstance(operand, list):
                return [argument(name, item) for item in operand]
            if not isinstance(operand, np.ndarray):
                return operand
            if lifts and operand.dtype.kind in "iu" and not self.shapes.tensors[name].GUARDS_MEMORY:
                return Value.of(np.zeros(()), Arithmetic()).lifted(operand)
            return operand.copy()  # the formula may write to it

        results = self._returned(known, {name: argument(name, each) for name, each in tensors.items()})
        for each in (each for each in results if not isinstance(each, Value)):
            if np.asarray(each).dtype.kind not in "biuf":
                raise TypeError(f"it must return an array for each of {', '.join(self.shapes.outputs)}")
        return results

    def _returned(self, known: Known, tensors: dict[str, Any]) -> list[Any]:
        return super().results(known, tensors)

    def _suspects(self, *arguments: Any) -> Iterator[Any]:
        with contextlib.suppress(OracleError):  # the last ones set an attribute to 0, which may be a divisor
            yield from super()._suspects(*arguments)

    def _blocks(self, call: Call, known: Known) -> tuple[Slot | None, dict[str, int], int]:
        """A size that the user left out of `along` must not change the truth."""
        return None, {}, 0

    def _intermediate(self, call: Call, key: str, known: Known) -> None:
        """A user's formula says with `stored` where a kernel may round."""


def _only_where_finite(truth: Truth) -> Truth:
    if not isinstance(truth, Bounded):
        return truth
    return replace(truth, undefined=~np.isfinite(truth.estimate.centre))


def quietly(function: Callable[..., Any], *operands: Any) -> Any:
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # as for the mean of an empty tensor
        return function(*operands)


def results_of(signature: Signature, function: Callable[..., Any], operands: Sequence[Any]) -> list[Array]:
    """Of a function of plain arrays: one for each output tensor."""
    returned, outputs, lists = quietly(function, *operands), signature.outputs, signature.named("list_out")
    is_one = not isinstance(returned, tuple) or (len(outputs) == 1 and outputs[0] in lists)
    each_output = [returned] if is_one else returned
    results = [
        np.asarray(item)
        for name, each in zip(outputs, each_output, strict=False)
        for item in (each if name in lists else [each])
    ]
    if len(each_output) != len(outputs) or any(each.dtype.kind in "OUSc" for each in results):
        raise TypeError(f"it must return an array of numbers for each of {', '.join(outputs)}")
    return results


def plain_operands(operands: Sequence[Any], convert: Callable[[Array], Array]) -> list[Any]:
    """As a user's NumPy function gets them: scalars as numbers, and a list of tensors as a list."""

    def plain(each: Any) -> Any:
        if isinstance(each, np.ndarray):
            return convert(each)
        if isinstance(each, tuple) and each and isinstance(each[0], np.ndarray):
            return list(map(convert, each))
        return each.value if isinstance(each, Scalar) else each

    return list(map(plain, operands))
