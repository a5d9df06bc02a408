"""Prints, for each family, the share of the legal pairs of features that the standard level sends.

Usage: python benchmarks/features.py [--op NAME ...] [--every N] [--missing]
A pair is legal if any valid call has it: one of the standard level, or one of 1,500 that are drawn as the
fuzzer draws them. A triple is a pair in a large call.
"""

from __future__ import annotations

import argparse
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from cases.abi.call import Call
from cases.abi.products import Target
from cases.checks import compose
from cases.checks.features import IS_LARGE, LARGE, LONG, Pair, features_of, pairs_in
from cases.checks.listing import checks_of
from cases.declaring.operator import Operator
from cases.inputs.randomness import Stream
from cases.operators.registry import Catalogue, Registry
from cases.pages.releases import bundled

_DRAWS = 1500


def drawn_calls(operator: Operator) -> Iterator[Call]:
    stream = Stream("legal pairs")
    for turn in range(_DRAWS):
        typing, shape = stream.pick(operator.typings), list(compose.draw_shape(operator, stream, 64))
        if shape and turn % 3 == 0:
            large = 2 * LARGE // math.prod(shape) + LONG
            shape[stream.integer(0, len(shape) - 1)] = (
                large if turn % 15 == 0 else stream.pick((0, LONG, LONG))
            )
        operands = operator.inputs.draw(typing, tuple(shape), stream, stream)
        yield operator.build(typing, operands, *compose.draw_layouts(operator, stream, len(shape)))


def reached(operator: Operator, calls: Iterable[Call]) -> tuple[set[Pair], set[Pair]]:
    """The pairs, and those that meet in a large call."""
    valid = (call for call in calls if call.api == operator.api and operator.expectation(call).valid)
    found = {features_of(operator, call) for call in valid}
    large = (pairs_in(each - {IS_LARGE}) for each in found if IS_LARGE in each)
    return set().union(*map(pairs_in, found)), set().union(*large)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--op", action="append", default=[], help="an operator or a family (default: all)")
    parser.add_argument("--every", type=int, default=1, help="take only every nth entry point of a family")
    parser.add_argument("--missing", action="store_true", help="print the pairs that are not reached")
    options, catalogue = parser.parse_args(), Catalogue()
    registry = Registry(catalogue, bundled("9.1"), Target("A2", "9.1"))
    families = defaultdict(list)
    for api in catalogue.apis_of(
        catalogue.selected([catalogue.selector(name) for name in options.op or ["all"]])
    ):
        if not registry.reason_not_to_test(api):
            families[registry[api].family].append(registry[api])
    print("| Family | Entry points | Legal pairs | Reached | Triples | Reached |\n|---|---|---|---|---|---|")
    for family, operators in families.items():
        counts: Counter[str] = Counter()
        for operator in operators[:: options.every]:
            checks = checks_of(operator, "standard")
            sent = reached(operator, (call for check in checks for call in check.calls(Stream(0, check.id))))
            legal = reached(operator, drawn_calls(operator))
            counts.update(operators=1, pairs=len(sent[0]), triples=len(sent[1]))
            counts.update(all_pairs=len(sent[0] | legal[0]), all_triples=len(sent[1] | legal[1]))
            for pair in sorted(map(sorted, ({*map(str, map(tuple, each))} for each in legal[0] - sent[0]))):
                if options.missing:
                    print(operator.api, *pair)
        print(
            f"| {family} | {counts['operators']} | {counts['all_pairs']:,} | "
            f"{counts['pairs'] / counts['all_pairs']:.2%} | {counts['all_triples']:,} | "
            f"{counts['triples'] / max(counts['all_triples'], 1):.1%} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
