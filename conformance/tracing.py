"""Records the operators that a PyTorch program calls, with their shapes and strides and without values."""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cases.errors import UsageError


class _Recording:
    def __init__(self, torch: Any) -> None:
        self.torch = torch
        self.calls: dict[str, dict[str, Any]] = {}
        self.modules: list[str] = []
        self.optimizers: list[str] = []
        self._paths: dict[int, str] = {}

    def enter(self, module: Any, arguments: Any) -> None:
        if not self.modules:
            root = type(module).__name__
            self._paths = {id(each): f"{root}.{name}".rstrip(".") for name, each in module.named_modules()}
        self.modules.append(self._paths.get(id(module), type(module).__name__))

    def leave(self, *unused: Any) -> None:
        del self.modules[-1:]

    def described(self, value: Any) -> Any:
        """As msprobe describes an argument."""
        if isinstance(value, list | tuple):
            return [self.described(each) for each in value]
        if isinstance(value, self.torch.Tensor):
            is_plain = value.layout == self.torch.strided and not value.is_nested
            shape, strides = (list(value.shape), list(value.stride())) if is_plain else ([], [])
            return {
                "dtype": str(value.dtype if is_plain else value.layout),
                "shape": shape,
                "strides": strides,
            }
        if isinstance(value, self.torch.dtype):
            return {"type": "torch.dtype", "value": str(value)}
        if isinstance(value, float):
            return {"type": "float", "value": value if value - value == 0 else str(value)}
        return value if isinstance(value, bool | int | str) else None

    def note(self, function: Any, arguments: Any, options: Any, result: Any) -> None:
        node = self.torch._C._current_autograd_node()
        if self.optimizers:
            phase, where = "optimizer", self.optimizers[-1]
        elif node:
            phase, where = "backward", node.name().rpartition(":")[2]
        else:
            phase, where = "forward", "".join(self.modules[-1:]) or "script"
        call = {
            "operator": str(function.overloadpacket),
            "phase": phase,
            "input_args": self.described(arguments),
            "input_kwargs": {name: self.described(each) for name, each in options.items()},
            "output": self.described(result if isinstance(result, list | tuple) else [result]),
        }
        # An optimizer's factors change in each step, and would make the file grow with the run.
        key = _FRACTION.sub("", repr(call)) if self.optimizers else repr(call)
        self.calls.setdefault(key, call | {"where": where, "count": 0})["count"] += 1


_FRACTION = re.compile(r"\d\.\d+(e-?\d+)?|\de-\d+")


@contextlib.contextmanager
def trace(out: str | os.PathLike[str]) -> Iterator[None]:
    """Write the block's torch calls to a file for `certify --cases`, even if the block fails."""
    try:
        import torch
        from torch.optim import optimizer
        from torch.utils._python_dispatch import TorchDispatchMode
    except ImportError:
        raise UsageError("trace needs torch; run it in the environment in which the model runs") from None
    recording, path = _Recording(torch), Path(out).absolute()
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise UsageError(f"cannot write {out}")

    class Mode(TorchDispatchMode):  # type: ignore[misc]
        def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            # Under inference_mode, a function such as linear arrives whole.
            # decompose() would also take the compiler's versions in Python, which no eager call runs.
            composite = torch._C.DispatchKey.CompositeImplicitAutograd
            if torch._C._dispatch_has_kernel_for_dispatch_key(function.name(), composite):
                with self:
                    return function._op_dk(composite, *args, **(kwargs or {}))
            result = function(*args, **(kwargs or {}))
            recording.note(function, args, kwargs or {}, result)
            return result

    with contextlib.ExitStack() as stack:
        stack.callback(_write, path, recording)
        for hook in (
            torch.nn.modules.module.register_module_forward_pre_hook(recording.enter),
            torch.nn.modules.module.register_module_forward_hook(recording.leave, always_call=True),
            optimizer.register_optimizer_step_pre_hook(
                lambda own, *_: recording.optimizers.append(type(own).__name__)
            ),
            optimizer.register_optimizer_step_post_hook(lambda *_: recording.optimizers.clear()),
        ):
            stack.callback(hook.remove)
        # torch_npu does not take the path that runs a whole encoder layer as one operator.
        stack.callback(torch.backends.mha.set_fastpath_enabled, torch.backends.mha.get_fastpath_enabled())
        torch.backends.mha.set_fastpath_enabled(False)
        stack.enter_context(Mode())
        yield


def _write(path: Path, recording: _Recording) -> None:
    from cases.models.torch_calls import TRACE_FORMAT

    calls = ",\n".join(map(json.dumps, recording.calls.values()))
    path.write_text(f'{{"trace_format": {TRACE_FORMAT}, "calls": [\n{calls}\n]}}\n')
