"""Tests Huawei CANN's aclnn operators. Only the names exported here are public."""

from cases.abi.call import Call, Scalar, Tensor
from cases.errors import UsageError
from conformance.api import certify, load_run
from conformance.authoring.declarations import array_operator, elementwise_operator
from conformance.backends.numpy.backend import NumpyBackend
from conformance.backends.protocol import Backend, BackendError, Description, Outcome, Setup
from conformance.version import VERSION as __version__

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
