"""Tests Huawei CANN's aclnn operators. Only the names exported here are public."""

from typing import TYPE_CHECKING, Any

from cases.abi.call import Call, Scalar, Tensor
from cases.errors import UsageError
from conformance.api import certify, load_run
from conformance.authoring.declarations import array_operator, elementwise_operator
from conformance.backends.protocol import Backend, BackendError, Description, Outcome, Setup
from conformance.version import VERSION as __version__

if TYPE_CHECKING:
    from conformance.backends.numpy.backend import NumpyBackend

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
    "load_run",
]


def __getattr__(name: str) -> Any:
    """The NumPy backend is slow to import, which each restart of another backend's child would pay for."""
    if name != "NumpyBackend":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from conformance.backends.numpy.backend import NumpyBackend

    return NumpyBackend
