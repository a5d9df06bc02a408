"""The NumPy backend's kernels, by the operator's C name without aclnn. They share no code with an oracle."""

from cases.modules import modules_in

KERNELS = {
    name: kernel for module in modules_in(__name__) for name, kernel in getattr(module, "KERNELS", {}).items()
}
