"""Chooses few calls in which every legal pair of features meets.

A call is put together from independent choices: a typing, a draw of the arguments with a shape, and a layout
for each tensor. Each choice predicts its features. Only the operator's rules know which calls are legal, so a
pair counts when a valid call has it, and is given up after a few calls that were meant to have it.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cases.abi.call import Call, Typing
from cases.abi.dtypes import COMPLEX, DTYPES, Array
from cases.checks.features import IS_EMPTY, IS_LARGE, LARGE, Feature, features_of, may_meet
from cases.checks.layout_calls import one_of_each_width
from cases.checks.recipes import Choice, Recipes
from cases.declaring.operator import Operator
from cases.inputs.randomness import Stream, derive_seed

_TRIES = 5
_TRIES_OF_A_FEATURE = 25  # before one that no valid call has had is given up, with all its pairs
_SHORTLIST = 24
_FEW_TENSORS = 5
_AFFORDABLE_PRODUCT = 100  # of dtypes, ranks and long axes, up to which large calls get every combination


@dataclass(frozen=True)
class _Factor:
    choices: Sequence[Choice]
    has: Array
    """For each choice, 1 at the number of each of its features."""


class Covering:
    """For one first dtype. The checks of all dtypes together cover every pair."""

    def __init__(self, recipes: Recipes, factors: Sequence[Sequence[Choice]]) -> None:
        self.recipes = recipes
        self.features = list(dict.fromkeys(f for each in factors for choice in each for f in choice.features))
        self.numbers = {feature: number for number, feature in enumerate(self.features)}
        self.factors = [_Factor(each, np.stack([self.marks(c.features) for c in each])) for each in factors]

    def marks(self, features: Iterable[Feature]) -> Array:
        found = np.zeros(len(self.features), np.float32)
        found[[self.numbers[each] for each in features if each in self.numbers]] = 1
        return found

    def possible(self) -> Array:
        """Two features of one choice, or of two factors."""
        anywhere = np.stack([factor.has.any(0) for factor in self.factors])
        apart = (anywhere.T * 1.0) @ (1 - np.eye(len(anywhere))) @ anywhere
        return np.asarray(apart + sum(factor.has.T @ factor.has for factor in self.factors) > 0)

    def calls(self, is_wanted: Callable[[Feature, Feature], bool], stream: Stream) -> Iterator[Call]:
        weights = np.zeros((len(self.features),) * 2, np.float32)
        for a, b in zip(*np.nonzero(np.triu(self.possible(), 1)), strict=True):
            pair = self.features[a], self.features[b]
            weights[a, b] = weights[b, a] = is_wanted(*pair) and may_meet(*pair)
        tries, seen = np.zeros(weights.shape, np.int64), np.zeros(len(weights), np.bool_)
        while weights.any():
            a = int(np.argmax(weights.sum(1) + stream.uniform(len(weights)) * weights.any(1)))
            b = int(np.argmax(weights[a] * stream.uniform(len(weights), 0.5, 1)))
            # Where the most useful calls failed to have the pair, any call that may have it is tried.
            chosen = self._choices(weights * (tries[a, b] < 2), [a, b], stream)
            expected = self.marks(each for choice in chosen for each in choice.features)
            wanted = self.features[a], self.features[b]
            is_hopeless = not all(may_meet(*pair) for pair in itertools.product(wanted, chosen[1].features))
            call = None if is_hopeless else self.recipes.call(chosen, {*wanted}, stream)
            met = self._met(call)
            if call and (weights * met).any():
                yield call
            # What was predicted and did not come true may be illegal, so it draws later choices less.
            weights *= (1 - met) * np.where(np.outer(expected, expected) * weights > 0.01, 0.3, 1)
            tries[[a, b], [b, a]] += 1
            seen |= met.any(0)
            is_illegal = ~seen & (tries.sum(0) >= _TRIES_OF_A_FEATURE)
            weights[(tries >= _TRIES) | is_illegal | is_illegal[:, None]] = 0

    def _met(self, call: Call | None) -> Array:
        features = features_of(self.recipes.operator, call) if call else frozenset()
        marks = self.marks([*features, _place(features, self.recipes.signature.input)])
        met = np.outer(self.marks([IS_EMPTY]) if IS_EMPTY in features else marks, marks)
        return np.asarray(np.maximum(met, met.T))

    def _choices(self, weights: Array, target: list[int], stream: Stream) -> list[Choice]:
        """Each factor in turn takes, among the choices that have the target, the one that adds most."""
        taken, chosen = np.zeros(len(weights), np.float32), []
        taken[target] = 1
        # These calls show little, or cost much, so they are made only for their own sake.
        avoided = self.marks(self.recipes.avoided) * (1 - taken)
        for factor in self.factors:
            fit = 1e6 * factor.has[:, target].sum(1) - 1e4 * (factor.has @ avoided)
            gains = fit + factor.has @ (weights @ taken) + stream.uniform(len(fit), 0, 0.5)
            best = np.argsort(gains)[-_SHORTLIST:]
            own = ((factor.has[best] @ weights) * factor.has[best]).sum(1) / 2
            number = int(best[np.argmax(gains[best] + own)])
            chosen.append(factor.choices[number])
            taken = np.maximum(taken, factor.has[number])
        return chosen


@functools.lru_cache(maxsize=4)
def _recipes(operator: Operator) -> Recipes:
    return Recipes(operator)


def _minor(operator: Operator, *features: Feature) -> int:
    """How many lesser tensors they are about, where there are too many to afford all their pairs."""
    signature = operator.signature
    lesser = {*signature.tensors} - {signature.input, signature.output}
    return len({each.of for each in features} & lesser) if len(signature.tensors) > _FEW_TENSORS else 0


def _most_large_calls(operator: Operator) -> int | None:
    """A large call costs much if it has many tensors. The first calls have the most pairs."""
    has_many = len(operator.signature.tensors) > _FEW_TENSORS
    return operator.inputs.MOST_LARGE_CALLS or (10 if has_many else None)


def pair_calls(operator: Operator, typing: Typing, stream: Stream) -> Iterator[Call]:
    """A pair without this typing's own dtypes is left to the plainest typing that can have it."""
    recipes, dtype = _recipes(operator), typing[0]

    def is_wanted(a: Feature, b: Feature) -> bool:
        dtypes = [each for each in (a, b) if each.name == "dtype"]
        if len(dtypes) == 2 or _minor(operator, a, b) == 2:  # the value checks send every typing
            return False
        return dtype == (recipes.owners[dtypes[0]] if dtypes else recipes.owner_of(a, b))

    return Covering(recipes, recipes.factors(dtype, recipes.shaped)).calls(is_wanted, stream)


def large_calls(operator: Operator, typing: Typing, stream: Stream) -> Iterator[Call]:
    """The pairs again, in large calls. Where a dtype is in neither feature, the dtypes share them out."""
    recipes, dtype = _recipes(operator), typing[0]
    natural, lead = operator.natural_typings, operator.signature.input
    large = [each for each in recipes.shaped if IS_LARGE in each.features]
    places = {_place(each.features, lead) for each in large}
    if len(natural) * len(places) <= _AFFORDABLE_PRODUCT and not operator.is_twin:
        large = [Choice(each.value, (*each.features, _place(each.features, lead))) for each in large]
    # Wide and complex elements cost most to judge, so the others take the pairs that have no dtype.
    cheap = [each[0] for each in natural if DTYPES[each[0]].size <= 4 and each[0] not in COMPLEX] or [dtype]
    names = {"dtype", "rank", "place"}
    if dtype in cheap or typing in one_of_each_width(operator):
        names |= {"long axis"} if operator.is_twin else {"long axis", "beside", "layout", "attribute"}

    def is_wanted(a: Feature, b: Feature) -> bool:
        """A broadcast operand's rank, or the dtype of a cast, seldom decides the tiling."""
        if any(
            each.name not in names or (each.name in ("dtype", "rank") and each.of != lead) for each in (a, b)
        ):
            return False
        if "dtype" in (a.name, b.name):
            return True
        if _minor(operator, a, b) or "place" in (a.name, b.name):
            return False
        return cheap[derive_seed(*sorted(map(repr, (a, b)))) % len(cheap)] == dtype

    def covering(shaped: list[Choice], wanted: Callable[[Feature, Feature], bool]) -> Iterator[Call]:
        if shaped:
            factors = recipes.factors(dtype, shaped)
            yield from Covering(recipes, [factors[0][:1], *factors[1:]]).calls(wanted, stream)

    # Two fairly long axes must not stand in for one very long axis.
    one_axis, two_axes = (
        [each for each in large if (max(each.value[1]) > LARGE) == way] for way in (True, False)
    )
    calls = itertools.chain(
        covering(one_axis, is_wanted),
        covering(two_axes, lambda a, b: "long axis" in (a.name, b.name) and is_wanted(a, b)),
    )
    yield from itertools.islice(calls, _most_large_calls(operator))


def _place(features: Iterable[Feature], lead: str) -> Feature:
    """The first input's rank together with its long axis."""
    return Feature(
        "place", "", frozenset(each for each in features if each[:2] in (("rank", lead), ("long axis", "")))
    )


def longest_calls(operator: Operator, typing: Typing, stream: Stream) -> Iterator[Call]:
    """An axis past 2^19 with another beside it, with each class of each attribute. Then a long list."""
    recipes = _recipes(operator)

    def is_wanted(a: Feature, b: Feature) -> bool:
        return {a.name, b.name} in ({"long axis", "attribute"}, {"long axis", "size"})

    if recipes.longest:
        factors = recipes.factors(typing[0], recipes.longest)
        dense = [each[:1] for each in factors[2:]]
        calls = Covering(recipes, [factors[0][:1], factors[1], *dense]).calls(is_wanted, stream)
        yield from itertools.islice(calls, _most_large_calls(operator))
    if operator.signature.input_lists and (call := recipes.longest_list(typing)):
        yield call
