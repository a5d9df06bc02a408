"""Reads a --backend value, and finds the class behind it."""

from __future__ import annotations

import importlib
import importlib.metadata
import os
from dataclasses import dataclass

from cases.errors import UsageError
from conformance.backends.ascend import cann_install
from conformance.backends.protocol import Backend, BackendError, Setup

ENTRY_POINT_GROUP = "aclnn_conformance.backends"
_BUNDLED = {
    "numpy": "conformance.backends.numpy.backend:NumpyBackend",
    "aclnn": "conformance.backends.ascend.backend:AclnnBackend",
    "torch": "conformance.backends.torch.backend:TorchBackend",
    "torch_npu": "conformance.backends.torch.backend:TorchNpuBackend",
}
_OPTIONS = {
    "numpy": (),
    "aclnn": ("home", "device", "overflow", "cann", "simulator"),
    "torch": ("device",),
    "torch_npu": ("home", "device", "cann"),
}
_NEED_CANN = ("aclnn", "torch_npu")


@dataclass(frozen=True)
class BackendSpec:
    name: str
    location: str
    """module:Class"""
    options: dict[str, str]

    @property
    def is_native(self) -> bool:
        """Anything but the bundled NumPy backend may load native code, so it runs in a child."""
        return self.name != "numpy"

    @property
    def is_plugin(self) -> bool:
        return self.name not in _BUNDLED

    @property
    def has_executor_cache(self) -> bool:
        return self.name in _NEED_CANN

    @property
    def has_determinism_switch(self) -> bool:
        """The other backends leave it alone, so all their determinism checks are of the default."""
        return self.name == "aclnn"

    @property
    def is_simulated(self) -> bool:
        return self.name == "aclnn" and bool(
            self.options.get("simulator") or cann_install.simulator_on_path()
        )

    def environment(self, setup: Setup) -> dict[str, str]:
        """The child's environment. The loader reads its search path only when a process starts."""
        environment = dict(os.environ)
        if self.name in _NEED_CANN:
            installation = cann_install.find(self.options.get("home"), self.options.get("simulator"))
            environment = installation.environment(environment, setup.cache)
        if self.name in ("torch", "torch_npu"):
            # An installed torch_npu would otherwise make `import torch` fail wherever CANN is absent.
            environment["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "0"
            environment["ASCEND_LAUNCH_BLOCKING"] = "1"
            # Threads that spin between calls take the cores from the judge.
            environment.setdefault("OMP_WAIT_POLICY", "PASSIVE")
            environment.pop("TORCH_NPU_COMPACT_ERROR_OUTPUT", None)
        return environment

    def load(self) -> type[Backend]:
        module, _, name = self.location.partition(":")
        try:
            found = getattr(importlib.import_module(module), name)
        except (ImportError, AttributeError) as error:
            raise BackendError(f"cannot load {self.location}: {error}") from None
        if not (isinstance(found, type) and issubclass(found, Backend)):
            raise BackendError(f"{self.location} is not a subclass of conformance.Backend")
        return found


def parse_backend(text: str) -> BackendSpec:
    """NAME or MODULE:CLASS, then optionally :KEY=VALUE,KEY=VALUE."""
    name, _, rest = text.strip().partition(":")
    location = _BUNDLED.get(name)
    class_name, _, after_class = rest.partition(":")
    if (
        location is None
        and class_name.isidentifier()
        and all(part.isidentifier() for part in name.split("."))
    ):
        name = location = f"{name}:{class_name}"
        rest = after_class
    if location is None:
        installed = {
            point.name: point.value for point in importlib.metadata.entry_points(group=ENTRY_POINT_GROUP)
        }
        if name not in installed:
            raise UsageError(
                f"unknown backend {text!r}; choose from {', '.join([*_BUNDLED, *installed])}, or module:Class"
            )
        location = installed[name]
    pairs = [item.partition("=") for item in rest.split(",") if item]
    if not all(key and value for key, _, value in pairs):
        raise UsageError(f"backend options in {text!r} must look like key=value,key=value")
    options = {key.strip(): value.strip() for key, _, value in pairs}
    if name in _OPTIONS:  # before CANN is looked for, or a mistyped home= would be reported as its absence
        Setup(options).allow(*_OPTIONS[name])
    return BackendSpec(name, location, options)
