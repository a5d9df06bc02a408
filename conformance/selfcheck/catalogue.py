"""Every specimen, by name."""

from __future__ import annotations

from cases.abi.products import Target
from cases.operators.registry import Catalogue, Registry
from cases.pages.releases import pages_for
from conformance.backends.protocol import BackendError, Setup
from conformance.selfcheck import (
    families,
    legal,
    meeting_faults,
    network,
    numeric_faults,
    operator_faults,
    path_faults,
    structural_faults,
    tiling_faults,
)
from conformance.selfcheck.mutants import mutants_of
from conformance.selfcheck.specimen import Altered, Specimen

SPECIMENS = {
    each.name: each
    for each in (
        *numeric_faults.FAULTS,
        *structural_faults.FAULTS,
        *operator_faults.FAULTS,
        *path_faults.FAULTS,
        *tiling_faults.FAULTS,
        *meeting_faults.FAULTS,
        *legal.LEGAL,
        *families.SPECIMENS,
        *network.SPECIMENS,
    )
}


def find_specimen(name: str, operators: Registry, setup: Setup) -> Specimen | None:
    """A written one, or a generated mutant such as aclnnAdd-swapped-operands."""
    api = name.partition("-")[0]
    mutants = mutants_of(operators[api], setup) if api in operators.catalogue.record_of else ()
    return SPECIMENS.get(name) or next((each for each in mutants if each.name == name), None)


class Named(Altered):
    """A specimen as a plug-in: --backend conformance.selfcheck.catalogue:Named:name=naive-expm1"""

    def __init__(self, setup: Setup) -> None:
        setup.allow("name")
        operators = Registry(Catalogue(), pages_for(setup.docs, setup.pages), Target(setup.line, setup.docs))
        specimen = find_specimen(setup.options.get("name", ""), operators, setup)
        if specimen is None:
            raise BackendError("name= must be one of the backends that `aclnn-conform selfcheck` lists")
        super().__init__(setup, specimen)


def backend_name(specimen: str) -> str:
    return f"{Named.__module__}:{Named.__name__}:name={specimen}"
