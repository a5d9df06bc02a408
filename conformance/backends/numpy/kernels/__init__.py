"""The NumPy backend's kernels, by the operator's C name without aclnn. They share no code with an oracle."""

from conformance.backends.numpy.kernels import (
    binary,
    comparison,
    movement,
    network,
    prod,
    reduction,
    unary,
)

KERNELS = {
    name: kernel
    for module in (prod, unary, binary, comparison, reduction, movement, network)
    for name, kernel in module.KERNELS.items()
}
