"""Turns a page's facts into rules. What the parameter list demands and the error list omits has no status."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from cases.abi.call import LIST_KINDS, POINTER_KINDS, Call, Signature, Tensor
from cases.abi.dtypes import PRIVATE_FORMATS
from cases.abi.products import Target
from cases.abi.promise import Fact, FactKind, LinePromise
from cases.messages import join_names, msg, phrase
from cases.rules.expectation import SILENT, Predicate, Rule, always, never
from cases.rules.promotion import can_cast, dtypes_in, promoted

_NOT_TILED = msg("a tensor is not stored as the tiles of FRACTAL_NZ")


def has_private_format(call: Call, target: Target) -> bool:
    return any(tensor.format in PRIVATE_FORMATS for tensor in call.tensors.values())


def source_of(fact: Fact) -> str:
    return msg("line {line}", line=fact.line) if fact.line else "erratum"


def _listed(names: Sequence[str], word: str = "and") -> str:
    if len(names) < 2:
        return join_names(names)
    first, last = join_names(names[:-1]), names[-1]
    if word == "or":
        return msg("{first} or {last}", first=first, last=last)
    return msg("{first} and {last}", first=first, last=last)


def _rank_text(name: str, ranks: Sequence[int]) -> str:
    return msg("{name}'s rank is outside {low} to {high}", name=name, low=ranks[0], high=ranks[-1])


def _tensors(call: Call, names: Sequence[str]) -> Iterator[Tensor]:
    return (tensor for name in names if call.args[name] is not None for tensor in call.tensors_of(name))


@dataclass(frozen=True)
class PageRules:
    """The rules that mean the same for every operator. Its family adds those about shapes and arguments."""

    promise: LinePromise
    optional: tuple[str, ...]
    """Pointers that may be NULL, although the page does not say so."""
    rank_0_implied: bool
    """An upper limit on the rank promises rank 0 too."""

    def all(self) -> list[Rule]:
        rules = [*self._nulls(), *self._dtypes(), *self._relations(), *self._ranks(), *self._formats()]
        return [replace(rule, by_outline=rule.id != "other-view") for rule in rules]

    @property
    def _signature(self) -> Signature:
        return self.promise.promise.signature

    def _rule(
        self, kind: FactKind, name: str, id: str, text: str, applies: Predicate, unsafe: Predicate = never
    ) -> Rule:
        """A rule about one parameter, with the status of the error line that names it."""
        error = next(
            (fact for fact in self.promise.of_kind(kind) if fact.status and name in fact.params), None
        )
        status, source = (error.status, source_of(error)) if error else (SILENT, "not in the error list")
        return Rule(id, text, applies, status, unsafe, source, about_dtypes=kind == "dtype")

    def _nulls(self) -> Iterator[Rule]:
        def is_null(*names: str) -> Predicate:
            return lambda call, _: all(call.args[name] is None for name in names)

        together = self.promise.of_kind("all-null")
        optional = {*self.optional, *(name for fact in together for name in fact.params)}
        for name in self._signature.named(*POINTER_KINDS):
            rule = self._rule("null", name, "null", msg("{name} is NULL", name=name), is_null(name), always)
            if rule.status or name not in optional:
                yield rule
        for fact in together:
            text = msg("{names} are all NULL", names=_listed(fact.params))
            yield Rule("null", text, is_null(*fact.params), fact.status or SILENT, always, source_of(fact))
        yield Rule(
            "null-result",
            "workspaceSize or executor is NULL",
            lambda call, _: bool(call.null_outputs),
            SILENT,
            always,
        )
        for name in self._signature.named(*LIST_KINDS):
            yield Rule(
                "empty-list", msg("{name} holds no tensor", name=name), _is_empty_list(name), SILENT, always
            )

    def _dtypes(self) -> Iterator[Rule]:
        def unlisted(name: str, listed: frozenset[str]) -> Predicate:
            return lambda call, _: not listed.issuperset(dtypes_in(call, name))

        lists = self.promise.dtypes
        output = lists.get(self._signature.output)
        for name, listed in (
            lists | dict.fromkeys(self._signature.named("dtype") if output else (), output or ())
        ).items():
            id, text = f"{name.removesuffix('Ref')}-dtype", msg("{name}'s dtype is unsupported", name=name)
            rule = self._rule("dtype", name, id, text, unlisted(name, frozenset(listed)))
            if rule.status or name in lists:
                yield rule

    @property
    def _promoted_inputs(self) -> tuple[str, ...]:
        inputs = self._signature.named("in", "inout", "list", "scalar")
        named = {name for fact in self.promise.of_kind("promotable") for name in fact.params}
        return tuple(name for name in inputs if name in named) or (self._signature.input,)

    def _relations(self) -> Iterator[Rule]:
        promise, scalar_table = self.promise.promise, bool(self.promise.of_kind("scalar-table"))
        typed = {*promise.signature.typed, *self._signature.named("dtype")}

        def dtype_of(call: Call, names: Sequence[str]) -> str | None:
            return promoted(promise, call, names, scalar_table)

        def relation(fact: Fact) -> tuple[str, str, Callable[[Call], bool]]:
            names = tuple(name for name in fact.params if name in typed) or self._promoted_inputs
            both = _listed(names)
            if fact.kind == "promotable":
                return (
                    "promotable",
                    msg("the dtypes of {both} cannot be promoted", both=phrase(both)),
                    lambda call: not dtype_of(call, names),
                )
            if fact.kind == "promoted-dtype":
                listed = {*(fact.values or self.promise.dtypes.get(promise.signature.input, ())), None}
                text = msg("the promoted dtype of {both} is unsupported", both=phrase(both))
                return "promoted-dtype", text, lambda call: dtype_of(call, names) not in listed
            if fact.kind == "castable":
                to_output = {*fact.values} <= {*promise.signature.outputs, *self._signature.named("dtype")}

                def cannot_cast(call: Call) -> bool:
                    source, target = dtype_of(call, names), dtype_of(call, fact.values)
                    return bool(source and target and not can_cast(source, target))

                id = "cast" if to_output else f"{names[0].removesuffix('Ref')}-cast"
                return (
                    id,
                    msg(
                        "the dtype of {both} cannot be cast to that of {names}",
                        both=phrase(both),
                        names=_listed(fact.values),
                    ),
                    cannot_cast,
                )
            if fact.kind == "not-all":
                text = msg("{both} are all {names}", both=phrase(both), names=_listed(fact.values, "or"))
                return "not-all", text, lambda call: all(call.dtype_of(name) in fact.values for name in names)
            if fact.kind == "result-dtype":
                text = msg(
                    "{names} does not have the promoted dtype of {both}",
                    names=_listed(fact.values),
                    both=both,
                )
                return fact.kind, text, lambda call: dtype_of(call, names) != dtype_of(call, fact.values)
            if fact.kind == "no-mix":
                text = msg("{both} mix {names}", both=both, names=_listed(fact.values))
                return fact.kind, text, lambda call: {*map(call.dtype_of, names)} >= {*fact.values}
            text = msg("the dtypes of {both} differ", both=phrase(both))
            return (
                "same-dtype",
                text,
                lambda call: (
                    {*fact.values}.isdisjoint(dtypes_in(call, names[0]))
                    and len({each for name in names for each in dtypes_in(call, name)}) > 1
                ),
            )

        seen = set()
        facts = self.promise.of_kind(
            "promotable", "promoted-dtype", "castable", "not-all", "same-dtype", "result-dtype", "no-mix"
        )
        for fact in sorted(facts, key=lambda fact: not fact.status):
            if (key := (fact.kind, frozenset(fact.params), fact.values)) not in seen:
                seen.add(key)
                id, text, holds = relation(fact)
                unsafe = always if id == "same-dtype" and fact.status else never
                yield Rule(id, text, _of_call(holds), fact.status or SILENT, unsafe, source_of(fact), True)

    def _ranks(self) -> Iterator[Rule]:
        def has_rank(name: str, wanted: Callable[[int], bool]) -> Predicate:
            return lambda call, _: any(wanted(len(tensor.shape)) for tensor in call.tensors_of(name))

        promise = self.promise
        for name in self._signature.tensors:
            ranks = promise.ranks(name)
            errors = [fact for fact in promise.of_kind("rank") if fact.status and name in fact.params]
            # "More than 8" in the error list says nothing of a rank below the parameter's range.
            allowed = tuple(map(int, errors[0].values)) if errors and errors[0].values else ranks
            allowed = allowed or tuple(range(promise.max_rank(name) + 1))
            text = _rank_text(name, allowed)
            unsafe = always if allowed[0] > 1 else never
            yield self._rule("rank", name, "rank", text, has_rank(name, _outside(allowed)), unsafe)
            if ranks and ranks != allowed:
                text = _rank_text(name, ranks)
                yield Rule(
                    "low-rank",
                    text,
                    has_rank(name, _outside((*ranks, *range(9, 99)))),
                    SILENT,
                    source="parameter list",
                )
        main = promise.promise.signature.input
        limited = any(main in fact.params for fact in promise.of_kind("max-rank", "rank"))
        if promise.ranks(main) is None and not (limited and self.rank_0_implied):
            yield Rule(
                "rank-0", msg("{main} has rank 0", main=main), has_rank(main, lambda rank: not rank), SILENT
            )
        if not promise.of_kind("empty"):
            yield Rule(
                "empty",
                "an input is empty",
                lambda call, _: not all(each.size for each in call.inputs.values()),
                SILENT,
            )

    def _formats(self) -> Iterator[Rule]:
        def any_tensor(names: Sequence[str], wrong: Callable[[Tensor], bool]) -> Predicate:
            return lambda call, _: any(map(wrong, _tensors(call, names)))

        def formats_differ(names: Sequence[str]) -> Predicate:
            return lambda call, _: len({tensor.format for tensor in _tensors(call, names)}) > 1

        def unlisted(formats: Sequence[str]) -> Callable[[Tensor], bool]:
            return lambda tensor: tensor.format not in formats

        def lacks_tiles(formats: Sequence[str]) -> Callable[[Tensor], bool]:
            """Where only tiles are listed, a library may take any tensor for them."""
            return lambda tensor: not tensor.tiled if tensor.format == "FRACTAL_NZ" else "ND" not in formats

        data = self._signature.tensors
        for name in data:
            formats = self.promise.formats(name)
            text = msg("{name}'s format is not {names}", name=name, names=_listed(formats, "or"))
            yield self._rule(
                "format", name, "format", text, any_tensor([name], unlisted(formats)), has_private_format
            )
            if "FRACTAL_NZ" in formats:
                yield Rule("format", _NOT_TILED, any_tensor([name], lacks_tiles(formats)), SILENT, always)
        for fact in self.promise.of_kind("private-format", "same-format", "no-views"):
            names = [name for name in fact.params if name in data]
            id = "other-view" if fact.values == ("transposed",) else fact.kind
            text, applies = {
                "private-format": (
                    "{names} has a private format",
                    any_tensor(names, lambda each: each.format in PRIVATE_FORMATS),
                ),
                "same-format": ("{names} differs from another in format", formats_differ(names)),
                "no-views": ("{names} is not contiguous", any_tensor(names, lambda each: not each.is_dense)),
                "other-view": (
                    "{names} is neither contiguous nor transposed",
                    any_tensor(names, lambda each: not (each.is_dense or each.is_transposed)),
                ),
            }[id]
            yield Rule(
                id,
                msg(text, names=_listed(names, "or")),
                applies,
                fact.status or SILENT,
                always if fact.kind == "no-views" else never,
                source_of(fact),
            )


def _outside(ranks: Sequence[int]) -> Callable[[int], bool]:
    return lambda rank: rank not in ranks


def _is_empty_list(name: str) -> Predicate:
    return lambda call, _: not call[name]


def _of_call(holds: Callable[[Call], bool]) -> Predicate:
    return lambda call, _: holds(call)
