"""The NumPy backend's kernels, by the operator's C name without aclnn. They share no code with an oracle."""

from cases.modules import joined_table
from conformance.backends.numpy.kernel import Kernel

KERNELS: dict[str, Kernel] = joined_table(__name__, "KERNELS")
