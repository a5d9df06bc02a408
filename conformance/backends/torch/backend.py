"""Sends calls through torch: to aclnn with torch_npu, or to torch's own kernels on a CPU or GPU."""

from __future__ import annotations

import importlib
import re
import warnings
from typing import Any

import numpy as np

from cases.abi.call import Call, Tensor
from cases.abi.dtypes import EVERY_DTYPE
from cases.messages import msg, phrase
from conformance.backends.ascend import cann_install
from conformance.backends.ascend.backend import device_error, is_device_error
from conformance.backends.ascend.libraries import Libraries
from conformance.backends.protocol import Backend, BackendError, Description, Outcome, Setup
from conformance.backends.torch.form import FRESH_OUT, LIMITS, never_called
from conformance.backends.torch.forms import FORMS, form_of, obstacle

_TRACE_KERNELS = 1  # torch_npu's SanitizerMode.KERNEL
# AttributeError: an older torch lacks the function.
_REFUSALS = (RuntimeError, TypeError, IndexError, ValueError, OverflowError, AttributeError)
_BARELY_SUPPORTED = ("uint16", "uint32", "uint64", "complex32")


def _import(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except Exception as error:  # torch_npu raises RuntimeError as readily as ImportError
        raise BackendError(
            f"cannot import {name}: {error}. `aclnn-conform doctor` says what to install"
        ) from None


class TorchBackend(Backend):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        warnings.simplefilter("ignore")
        self.torch = _import("torch")
        self.device = self._open()

    def _open(self) -> Any:
        name = self.setup.options.get("device", "cpu")
        if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
            raise BackendError(
                f"torch:device= takes cpu or cuda, not {name!r}; an Ascend card is --backend torch_npu"
            )
        if name != "cpu" and not self.torch.cuda.is_available():
            raise BackendError("this torch sees no CUDA device")
        return self.torch.device(f"cuda:{self.setup.card}" if name == "cuda" else name)

    def describe(self) -> Description:
        cuda = self.device.type == "cuda"
        return Description(
            f"torch ({self.torch.cuda.get_device_name(self.device) if cuda else 'cpu'})",
            aclnn=False,
            dtypes=tuple(name for name in EVERY_DTYPE if name not in _BARELY_SUPPORTED),
            in_place=True,
            cards=self.torch.cuda.device_count() if cuda else 1,
            versions={"torch": str(self.torch.__version__)},
            cannot_express=("aclnn's status codes: this is torch's own implementation",),
        )

    def run(self, call: Call) -> Outcome:
        if reason := obstacle(call, on_npu=False):
            return Outcome(skipped=reason)
        return self._run(call)

    def _run(self, call: Call) -> Outcome:
        try:
            owned = {
                key: self._host(call.tensors[key]).to(self.device)
                for key in dict.fromkeys(call.owners.values())
            }
            storages = {key: owned[owner] for key, owner in call.owners.items()}
        except (RuntimeError, AttributeError, TypeError) as error:
            if (refusal := self._refusal(error)).fatal:
                return refusal
            return Outcome(
                skipped=msg("torch cannot put this dtype on the device: {error}", error=_first_line(error))
            )
        if any(
            storages[name].dtype != getattr(self.torch, tensor.dtype) for name, tensor in call.tensors.items()
        ):
            return Outcome(skipped="torch changed the dtype on the way to the device")
        views = {
            name: storages[name].as_strided(t.shape, t.strides, t.offset) for name, t in call.tensors.items()
        }
        form = form_of(call.api, self.device.type == "npu")
        try:
            # The text is the suite's own table, with names and numbers filled in.
            result = eval(form.source(call), {"torch": self.torch, "view": views})
            if self.device.type != "cpu":
                getattr(self.torch, self.device.type).synchronize()
        except _REFUSALS as error:
            return self._refusal(error)
        for name, tensor in call.tensors.items():
            if tensor.storage.size:  # as bytes, or torch would turn the guards of a bool tensor into 1
                tensor.storage.view(np.uint8)[:] = storages[name].cpu().view(self.torch.uint8).numpy()
        return self._keep(call, result, form.packed) if form.returns_result(call) else Outcome()

    def _keep(self, call: Call, result: Any, packed: bool) -> Outcome:
        """Copy what torch returned into the outputs. A result may fill only the start of a flat output."""
        results = list(result) if isinstance(result, tuple | list) else [result]
        outputs = list(call.outputs.values())
        dtypes_differ = [each.dtype for each in results] != [
            getattr(self.torch, out.dtype) for out in outputs
        ]
        if dtypes_differ or (packed and not all(out.is_dense for out in outputs)):
            return Outcome(skipped=msg("torch cannot express {fresh_out}", fresh_out=phrase(FRESH_OUT)))
        for out, values in zip(outputs, results, strict=True):
            view = self._host(out).as_strided(out.shape, out.strides, out.offset)
            view = view.view(-1)[: values.numel()] if packed or len(out.shape) == 1 else view
            if view.numel() != values.numel():
                return Outcome(skipped=msg("torch cannot express {fresh_out}", fresh_out=phrase(FRESH_OUT)))
            view.copy_(values.cpu().reshape(view.shape))
        shapes = {key: tuple(each.shape) for key, each in zip(call.outputs, results, strict=True)}
        return Outcome(shapes=shapes if packed else {})

    def _host(self, tensor: Tensor) -> Any:
        """A CPU tensor over the storage itself. Going by bytes keeps bfloat16, float64 and every NaN."""
        dtype = getattr(self.torch, tensor.dtype)
        if not tensor.storage.size:
            return self.torch.empty(0, dtype=dtype)
        return self.torch.from_numpy(tensor.storage.view(np.uint8)).view(dtype)

    def _refusal(self, error: Exception) -> Outcome:
        if "CUDA error" in str(error):
            return Outcome(fatal="crash", cause="device error", message=str(error))
        return Outcome(skipped=msg("torch refused: {error}", error=_first_line(error)))


class TorchNpuBackend(TorchBackend):
    def _open(self) -> Any:
        # These come first, since torch_npu goes on without a library that does not load.
        self._installation = cann_install.find(self.setup.options.get("home"))
        libraries = Libraries(self._installation)
        self._symbols = {api: entry.file for api in self.setup.apis if (entry := libraries.find(api))}
        self._npu = _import("torch_npu")
        try:
            device = self.torch.device(f"npu:{self.setup.options.get('device', self.setup.card)}")
            self.torch.npu.set_device(device)
            # With JIT or private formats on, calls take the older graph path and never reach aclnn.
            self.torch.npu.set_compile_mode(jit_compile=False)
            self.torch.npu.config.allow_internal_format = False
        except RuntimeError as error:
            raise BackendError(
                f"torch_npu cannot open the card: {' '.join(str(error).split())[:900]}"
            ) from None
        # torch_npu picks an entry point by chip, release, dtype and shape. Its trace names each that it runs.
        self._launched: list[str] = []
        trace = _import("torch_npu.utils._npu_trace")
        trace.register_callback_for_acl_start_execution(self._launched.append, "aclnn-conformance")
        self._npu._C._activate_npu_trace(_TRACE_KERNELS)
        return device

    def describe(self) -> Description:
        return Description(
            "torch_npu",
            soc=self.torch.npu.get_device_name(self.device.index),
            cann=self.setup.options.get("cann") or self._installation.version,
            driver=cann_install.driver_version(),
            saturating=not self._npu.npu.utils.is_support_inf_nan(),
            cards=self.torch.npu.device_count(),
            simulator=str(self._installation.simulator or ""),
            symbols={api: file for api, file in self._symbols.items() if self._can_reach(api)},
            versions={"torch": str(self.torch.__version__), "torch_npu": str(self._npu.__version__)}
            | cann_install.cache_switches(),
            cannot_express=LIMITS,
        )

    def _can_reach(self, api: str) -> bool:
        form = form_of(api, True) if api.removeprefix("aclnn") in FORMS else None
        return bool(form and form.reaches_aclnn and self._npu.npu.utils.get_soc_version() >= form.lowest_soc)

    def run(self, call: Call) -> Outcome:
        if reason := obstacle(call, on_npu=True):
            return Outcome(skipped=reason)
        if not self._can_reach(call.api):
            return Outcome(skipped=never_called(call.api))
        # Without the symbol, torch_npu would quietly take the older path.
        if call.api in self.setup.apis and call.api not in self._symbols:
            return Outcome(missing=True, message=msg("no operator library exports {api}", api=call.api))
        exec(form_of(call.api, True).switches(call), {"torch": self.torch})
        self._launched.clear()
        outcome = self._run(call)
        # A refusal by stage 1 launches nothing, but names the entry point.
        called = call.api in self._launched or f"call {call.api} failed" in outcome.message
        if called or outcome.fatal or (outcome.skipped and not outcome.refused):
            return outcome
        return Outcome(skipped=msg("torch_npu did not call {api} for these arguments", api=call.api))

    def _refusal(self, error: Exception) -> Outcome:
        text = str(error)
        if code := re.search(r"error code is (\d+)", text):
            status = int(code[1])
            return device_error(status, text) if is_device_error(status) else Outcome(status, message=text)
        if re.search(r"call aclnn\w+ failed", text):
            return Outcome(skipped="torch_npu's error holds no status code", refused=True, message=text)
        return super()._refusal(error)


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
