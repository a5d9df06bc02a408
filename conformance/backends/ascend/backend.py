"""Calls aclnn through ctypes. A Call's signature drives the binding, so no operator has code here."""

from __future__ import annotations

import itertools
from collections import deque
from ctypes import byref, c_uint64, c_void_p

from cases.abi.call import Call
from cases.abi.products import docs_for_release, saturates_by_default
from cases.messages import msg
from conformance.backends.ascend import cann_install
from conformance.backends.ascend.descriptors import Descriptors
from conformance.backends.ascend.device import OVERFLOW_MODES, Buffer, Device, DeviceError
from conformance.backends.ascend.libraries import EntryPoint, Libraries, file_of
from conformance.backends.protocol import Backend, BackendError, Description, Outcome, Setup

# A different one each call, so that a kernel which reads its workspace before writing it also varies.
_GARBAGE = (0xFF, 0x7B, 0xC3)
_HELD_CALLS = 3


def is_device_error(status: int) -> bool:
    """The runtime's own errors. After one, the process cannot be trusted with the card."""
    return status // 1000 == 507


def device_error(code: int, message: str) -> Outcome:
    return Outcome(
        run_status=code, message=message, fatal="crash", cause=msg("device error {code}", code=code)
    )


class AclnnBackend(Backend):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        overflow, card = setup.options.get("overflow"), setup.options.get("device", str(setup.card))
        if overflow not in (None, *OVERFLOW_MODES) or not card.isdecimal():
            raise BackendError(
                f"overflow= takes {' or '.join(OVERFLOW_MODES)}, and device= takes a card number"
            )
        self._installation = cann_install.find(setup.options.get("home"), setup.options.get("simulator"))
        self._version = setup.options.get("cann") or self._installation.version
        self._acl = Libraries(self._installation)
        try:
            self._device = Device(self._acl, int(card), overflow, setup.deterministic)
        except DeviceError as error:
            raise BackendError(f"cannot open card {card}: {error}") from None
        self._entry_points: dict[str, EntryPoint | None] = {}
        self._garbage = itertools.cycle(_GARBAGE)
        self._held: deque[list[Buffer]] = deque()

    def describe(self) -> Description:
        device = self._device
        files = {api: entry.file for api in self.setup.apis if (entry := self._acl.find(api))}
        symbols = {api + stage: file for api, file in files.items() for stage in ("GetWorkspaceSize", "")}
        symbols |= {name: file_of(getattr(self._acl, name)) for name in ("aclInit", "aclCreateTensor")}
        versions = {
            "home": str(self._installation.home),
            "operator package": self._installation.operator_package_version or "unknown",
            "determinism": "on" if device.deterministic else "could not be set",
            **cann_install.cache_switches(),
        }
        return Description(
            "aclnn",
            soc=device.soc,
            cann=self._version,
            driver=device.driver_version() or cann_install.driver_version(),
            saturating=saturates_by_default(device.soc) if device.saturating is None else device.saturating,
            cards=1 if self._installation.simulator else device.cards,
            simulator=str(self._installation.simulator or ""),
            symbols=symbols,
            versions=versions,
        )

    def run(self, call: Call) -> Outcome:
        if call.api not in self._entry_points:
            self._entry_points[call.api] = self._acl.entry_point(call.signature)
        entry = self._entry_points[call.api]
        if entry is None:
            return Outcome(missing=True, message=msg("no operator library exports {api}", api=call.api))
        buffers: dict[str, Buffer] = {}
        try:
            outcome = self._run(entry, call, buffers)
            # With the cache on, held buffers force new addresses onto a repeated descriptor.
            self._held.append(list(buffers.values()))
            self._release(keep=_HELD_CALLS if self.setup.cache else 0)
        except DeviceError as error:
            return device_error(error.code, str(error))
        return outcome

    def _run(self, entry: EntryPoint, call: Call, buffers: dict[str, Buffer]) -> Outcome:
        device = self._device
        written = {call.owners[key] for key in call.outputs}
        owners = {key: call.tensors[key] for key in call.owners.values()}
        for key, tensor in owners.items():
            buffers[key] = device.store(tensor.storage, fenced=key in written)
        addresses = {key: buffers[owner].address for key, owner in call.owners.items()}
        size, executor = c_uint64(), c_void_p()
        results = [
            None if name in call.null_outputs else byref(value)
            for name, value in (("workspaceSize", size), ("executor", executor))
        ]
        run_status, message = 0, ""
        with Descriptors(self._acl) as descriptors:
            arguments = [descriptors.argument(name, call, addresses) for name in call.signature.kinds]
            status = entry.stage1(*arguments, *results)
            if status:
                message = device.error_text()
            elif call.stage1_only:
                self._discard(executor)
            else:
                if size.value:
                    buffers["workspace"] = device.allocate(size.value, fenced=True)
                    device.fill(buffers["workspace"], size.value, next(self._garbage))
                workspace = buffers["workspace"].address if size.value else None
                run_status = entry.stage2(
                    workspace, size.value, executor, device.stream
                )  # frees the executor
                message = device.error_text() if run_status else ""
                device.synchronize()
            changes = tuple(descriptors.changes())
        if is_device_error(status or run_status):
            raise DeviceError(call.api, status or run_status, message)
        for name, tensor in owners.items():
            device.download(buffers[name].address, tensor.storage)
        overruns = tuple(name for name, buffer in buffers.items() if device.overran(buffer))
        return Outcome(
            status, run_status, message, overruns=overruns, descriptors=changes, shapes=descriptors.shapes
        )

    def _discard(self, executor: c_void_p) -> None:
        """Free an executor that stage 2 will never see. Before 8.5 only a repeatable one can be destroyed."""
        acl = self._acl
        if not executor.value or not acl.has("aclDestroyAclOpExecutor"):
            return
        if docs_for_release(self._version) != "seed" or (
            acl.has("aclSetAclOpExecutorRepeatable") and acl.aclSetAclOpExecutorRepeatable(executor) == 0
        ):
            acl.aclDestroyAclOpExecutor(executor)
        self._device.error_text()

    def _release(self, keep: int) -> None:
        while len(self._held) > keep:
            for buffer in self._held.popleft():
                self._device.free(buffer)

    def close(self) -> None:
        self._release(keep=0)
        self._device.close()
