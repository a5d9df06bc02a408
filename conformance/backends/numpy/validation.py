"""Stage 1 of the NumPy backend. It reads a page's facts with its own code, so it can disagree with ours."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from cases.abi.call import PARAM_INVALID, PARAM_NULLPTR, Call, Scalar, Tensor
from cases.abi.dtypes import DTYPES, PRIVATE_FORMATS, UNDEFINED
from cases.abi.kinds import LIST_KINDS
from cases.abi.promise import Fact, FactKind, LinePromise
from conformance.backends.numpy.kernel import Refusal, common_dtype, kind_rank, require

_RELATIONS = (
    "promotable",
    "promoted-dtype",
    "castable",
    "same-dtype",
    "not-all",
    "no-mix",
    "same-format",
    "private-format",
    "same-shape",
)


def _items(call: Call, names: Iterable[str]) -> list[Any]:
    """The tensors, scalars and dtype names among these arguments."""
    values = (call.args[name] for name in names if call.signature.kinds[name] != "string")
    items = (item for value in values for item in (value if isinstance(value, tuple) else [value]))
    return [item for item in items if isinstance(item, Tensor | Scalar | str)]


def _dtype(item: Any) -> str:
    return item if isinstance(item, str) else str(item.dtype)


class Validator:
    def __init__(self, promise: LinePromise, optional: Iterable[str], takes_rank_0: bool) -> None:
        signature = promise.promise.signature
        self._promise = promise
        self._together = [fact.params for fact in promise.of_kind("all-null")]
        named = {name: fact.status for fact in reversed(promise.of_kind("null")) for name in fact.params}
        self._null_statuses = named
        errors = promise.of_kind("dtype", "format", "rank")
        self._statuses = {(fact.kind, name): fact.status for fact in errors for name in fact.params}
        self._takes_undefined = promise.has_condition("dtype-from-input")
        self._optional = {*optional, *(name for names in self._together for name in names)} - {*named}
        self._scalar_table = bool(promise.of_kind("scalar-table"))
        self._relations = [fact for fact in promise.of_kind(*_RELATIONS) if fact.status]  # type: ignore[arg-type]
        promotable = {name for fact in promise.of_kind("promotable") for name in fact.params}
        self._promoted = [name for name in signature.operands if name in promotable] or [signature.input]
        self._limits = {
            name: (promise.formats(name), promise.ranks(name) or range(promise.max_rank(name) + 1))
            for name in signature.tensors
        }
        # Models pass single numbers, as clip_grad_norm_ does. Only a page's error list makes that an error.
        listed = (each for each in errors if each.kind == "rank" and each.status and "0" not in each.values)
        refused = {name for fact in listed for name in fact.params}
        self._may_be_single = {*signature.tensors} - refused if takes_rank_0 else set()
        self._accepted: set[object] = set()

    def check(self, call: Call) -> None:
        """No rule looks at sizes, except to compare shapes. So one accepted call stands for many."""
        shapes = [tensor.shape for tensor in call.tensors.values()]
        tensors = [(key, each.dtype, each.format, len(each.shape)) for key, each in call.tensors.items()]
        others = [_dtype(each) for each in _items(call, call.attributes)]
        nulls = [each is None for each in call.args.values()]
        key = call.null_outputs, *tensors, *map(shapes.index, shapes), *others, *nulls
        if key not in self._accepted:
            self._check(call)
            self._accepted.add(key)

    def _refusal(self, kind: FactKind, name: str, reason: str) -> Refusal:
        return Refusal(self._statuses.get((kind, name)) or PARAM_INVALID, reason)

    def _check(self, call: Call) -> None:
        missing = [name for name, value in call.args.items() if value is None]
        for name in (*call.null_outputs, *missing):
            if name not in self._optional or any({*names} <= {*missing} for names in self._together):
                raise Refusal(self._null_statuses.get(name) or PARAM_NULLPTR, f"{name} is NULL")
        for name in call.signature.named(*LIST_KINDS):
            require(call.args[name] != (), f"{name} holds no tensor")
        for name in call.signature.named("dtype"):
            listed = self._promise.dtypes.get(call.signature.output, tuple(DTYPES))
            is_left_open = self._takes_undefined and call[name] == UNDEFINED
            require(call[name] in listed or is_left_open, f"{name} is unsupported")
        for name, listed in self._promise.dtypes.items():
            for item in _items(call, [name]):
                if item.dtype not in listed:
                    raise self._refusal("dtype", name, f"{name} cannot be {item.dtype}")
        for name, (formats, ranks) in self._limits.items():
            for tensor in _items(call, [name]):
                if tensor.format not in formats:
                    raise self._refusal("format", name, f"{name} cannot have the format {tensor.format}")
                rank = len(tensor.shape)
                if rank not in ranks and (rank or name not in self._may_be_single):
                    raise self._refusal("rank", name, f"{name} cannot have rank {rank}")
        for fact in self._relations:
            if not self._holds(fact, call):
                raise Refusal(fact.status, f"the rule {fact.kind} on line {fact.line} of the page is broken")

    def _holds(self, fact: Fact, call: Call) -> bool:
        items = _items(call, fact.params or self._promoted)
        tensors = [item for item in items if isinstance(item, Tensor)]
        match fact.kind:
            case "same-dtype":
                return len(set(map(_dtype, items))) < 2 or _dtype(items[0]) in fact.values
            case "not-all":
                return not all(_dtype(item) in fact.values for item in items)
            case "no-mix":
                return not {*map(_dtype, items)} >= {*fact.values}
            case "same-format":
                return len({tensor.format for tensor in tensors}) < 2
            case "private-format":
                return not any(tensor.format in PRIVATE_FORMATS for tensor in tensors)
            case "same-shape":
                return len({tensor.shape for tensor in tensors}) < 2
        common = common_dtype(items, self._scalar_table)
        if fact.kind == "promotable" or not common:
            return common is not None or fact.kind != "promotable"
        if fact.kind == "promoted-dtype":
            return common in (fact.values or self._promise.dtypes.get(call.signature.input, ()))
        target = common_dtype(_items(call, fact.values), self._scalar_table)
        return not target or kind_rank(common) <= kind_rank(target)
