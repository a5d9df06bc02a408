"""Tests Huawei CANN's aclnn operators. Only the names exported here and in `declare` are public."""

import importlib
from typing import TYPE_CHECKING, Any

from cases.abi.call import Call, Scalar, Tensor
from cases.errors import UsageError
from conformance.api import certify, load_run
from conformance.authoring.declarations import array_operator, elementwise_operator, operator
from conformance.backends.protocol import Backend, BackendError, Description, Outcome, Setup
from conformance.tracing import trace
from conformance.version import VERSION as __version__

if TYPE_CHECKING:
    from conformance.backends.numpy.backend import NumpyBackend
    from oracles.bounds import erf, sigmoid, stored

_SLOW_TO_IMPORT = {
    "NumpyBackend": "conformance.backends.numpy.backend",
    **dict.fromkeys(("erf", "sigmoid", "stored"), "oracles.bounds"),
}

__all__ = [
    "Backend",
    "BackendError",
    "Call",
    "Description",
    "NumpyBackend",
    "Outcome",
    "Scalar",
    "Setup",
    "Tensor",
    "UsageError",
    "__version__",
    "array_operator",
    "certify",
    "elementwise_operator",
    "erf",
    "load_run",
    "operator",
    "sigmoid",
    "stored",
    "trace",
]


def __getattr__(name: str) -> Any:
    """Each restart of a backend's child would pay for importing these."""
    if name not in _SLOW_TO_IMPORT:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_SLOW_TO_IMPORT[name]), name)
