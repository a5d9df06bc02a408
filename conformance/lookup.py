"""The operators, pages and backend setup that a run's options stand for."""

from __future__ import annotations

import functools

from cases.abi.products import Target
from cases.operators.registry import Catalogue, Registry
from cases.pages.releases import pages_for
from conformance.authoring.loading import load
from conformance.authoring.numpy_forms import numpy_forms
from conformance.backends.protocol import Setup
from reports.schema.records import OperatorsFile, Options


@functools.cache
def catalogue_of(file: OperatorsFile | None) -> Catalogue:
    return Catalogue([each.record for each in load(file).values()] if file else ())


@functools.cache
def _registry(file: OperatorsFile | None, pages: str, target: Target) -> Registry:
    return Registry(catalogue_of(file), pages_for(target.docs, pages), target)


def registry_of(options: Options, target: Target) -> Registry:
    return _registry(options.operators, options.pages, target)


def selected_apis(options: Options) -> list[str]:
    catalogue = catalogue_of(options.operators)
    return catalogue.apis_of(catalogue.selected(options.op))


def called_apis(options: Options) -> tuple[str, ...]:
    """The selected entry points, and those that findings, case files or a dump name."""
    named = [call.api for finding in options.findings for call in finding.calls]
    named += [case.api for file in options.cases for case in file.cases]
    named += [options.dump.api] if options.dump and not options.dump.of_a_model else []
    return tuple(dict.fromkeys([*selected_apis(options), *named]))


def setup_of(options: Options, line: str, docs: str, card: int = 0) -> Setup:
    own = functools.partial(numpy_forms, options.operators) if options.operators else dict
    return Setup({}, line, docs, card, called_apis(options), pages=options.pages, own_operators=own)
