"""Every specimen, by name."""

from __future__ import annotations

from conformance.backends.protocol import BackendError, Setup
from conformance.selfcheck import (
    legal,
    numeric_faults,
    operator_faults,
    path_faults,
    structural_faults,
    tiling_faults,
)
from conformance.selfcheck.specimen import Altered

SPECIMENS = {
    each.name: each
    for each in (
        *numeric_faults.FAULTS,
        *structural_faults.FAULTS,
        *operator_faults.FAULTS,
        *path_faults.FAULTS,
        *tiling_faults.FAULTS,
        *legal.LEGAL,
    )
}


class Named(Altered):
    """A specimen as a plug-in: --backend conformance.selfcheck.catalogue:Named:name=naive-expm1"""

    def __init__(self, setup: Setup) -> None:
        setup.allow("name")
        if setup.options.get("name") not in SPECIMENS:
            raise BackendError("name= must be one of the backends that `aclnn-conform selfcheck` lists")
        super().__init__(setup, SPECIMENS[setup.options["name"]])


def backend_name(specimen: str) -> str:
    return f"{Named.__module__}:{Named.__name__}:name={specimen}"
