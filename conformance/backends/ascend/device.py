"""One Ascend card: its session, stream and memory."""

from __future__ import annotations

import ctypes
from ctypes import byref, c_int32, c_uint32, c_void_p
from dataclasses import dataclass

import numpy as np

from cases.abi.dtypes import Array
from cases.messages import msg
from conformance.backends.ascend.libraries import Libraries
from conformance.backends.protocol import BackendError

OVERFLOW_MODES = {"saturation": 0, "infnan": 1}
_REPEAT_INITIALIZE = 100002
_OUT_OF_MEMORY = (200000, 207001)
_ABSURD_BYTES = 2**34  # asking for such a workspace is the operator's fault, not a busy card's
_OPT_DETERMINISTIC = 0
_TO_DEVICE, _TO_HOST = 1, 2
_FENCE = np.full(512, 0x9D, np.uint8)


class DeviceError(Exception):
    def __init__(self, function: str, code: int, text: str) -> None:
        super().__init__(
            msg("{function} returned {code}", function=function, code=code) + (f": {text}" if text else "")
        )
        self.code = code


@dataclass(frozen=True)
class Buffer:
    address: int
    fence: int | None
    """The address of a pattern beyond all that a kernel may use."""


class Device:
    def __init__(self, acl: Libraries, card: int, overflow: str | None, deterministic: bool) -> None:
        self._acl, self._card = acl, card
        status = acl.aclInit(None)
        self._finalizes = status != _REPEAT_INITIALIZE
        if self._finalizes:
            self.check("aclInit", status)
        count = c_uint32()
        self._do("aclrtGetDeviceCount", byref(count))
        self.cards = count.value
        if card >= self.cards:
            raise BackendError(
                f"there is no card {card}: the runtime sees {self.cards}. "
                "Check npu-smi info and ASCEND_RT_VISIBLE_DEVICES"
            )
        self._do("aclrtSetDevice", card)
        self.soc = (acl.aclrtGetSocName() or b"").decode(errors="replace") or None
        setters = [name for name in ("aclrtSetSysParamOpt", "aclrtCtxSetSysParamOpt") if acl.has(name)]
        self.deterministic = deterministic and 0 in [
            getattr(acl, name)(_OPT_DETERMINISTIC, 1) for name in setters
        ]
        if overflow:
            # Only streams created afterwards follow it.
            self._do("aclrtSetDeviceSatMode", OVERFLOW_MODES[overflow])
        mode = c_int32(-1)
        known = acl.has("aclrtGetDeviceSatMode") and acl.aclrtGetDeviceSatMode(byref(mode)) == 0
        self.saturating = (
            mode.value == OVERFLOW_MODES["saturation"] if known and mode.value in (0, 1) else None
        )
        self.error_text()
        self.stream = c_void_p()
        self._do("aclrtCreateStream", byref(self.stream))

    def error_text(self) -> str:
        """Reading also clears it, so that one failure's text does not pile onto the next."""
        text: bytes = self._acl.aclGetRecentErrMsg() or b""
        return text.decode(errors="replace").strip()

    def check(self, function: str, status: int) -> None:
        if status:
            raise DeviceError(function, status, self.error_text())

    def _do(self, function: str, *arguments: object) -> None:
        self.check(function, getattr(self._acl, function)(*arguments))

    def driver_version(self) -> str | None:
        text = ctypes.create_string_buffer(128)
        if not self._acl.has("aclsysGetVersionStr") or self._acl.aclsysGetVersionStr(b"driver", text):
            self.error_text()
            return None
        return text.value.decode(errors="replace")

    def allocate(self, size: int, fenced: bool) -> Buffer:
        # aclrtMalloc itself rounds up to 32 bytes and adds 32, and kernels rely on that.
        usable = -(-size // 32) * 32 + 32
        pointer = c_void_p()
        try:
            self._do("aclrtMalloc", byref(pointer), usable + _FENCE.size if fenced else max(size, 32), 0)
        except DeviceError as error:
            if error.code in _OUT_OF_MEMORY and size < _ABSURD_BYTES:
                raise BackendError(f"card {self._card} is out of memory: {error}") from None
            raise
        address = pointer.value or 0
        if fenced:
            self.upload(address + usable, _FENCE)
        return Buffer(address, address + usable if fenced else None)

    def store(self, storage: Array, fenced: bool) -> Buffer:
        buffer = self.allocate(storage.nbytes, fenced)
        self.upload(buffer.address, storage)
        return buffer

    def upload(self, address: int, storage: Array) -> None:
        if storage.size:
            self._do("aclrtMemcpy", address, storage.nbytes, storage.ctypes.data, storage.nbytes, _TO_DEVICE)

    def download(self, address: int, storage: Array) -> None:
        if storage.size:
            self._do("aclrtMemcpy", storage.ctypes.data, storage.nbytes, address, storage.nbytes, _TO_HOST)

    def fill(self, buffer: Buffer, size: int, byte: int) -> None:
        self._do("aclrtMemset", buffer.address, size, byte, size)

    def overran(self, buffer: Buffer) -> bool:
        if buffer.fence is None:
            return False
        fence = np.empty_like(_FENCE)
        self.download(buffer.fence, fence)
        return fence.tobytes() != _FENCE.tobytes()

    def free(self, buffer: Buffer) -> None:
        self._do("aclrtFree", buffer.address)

    def synchronize(self) -> None:
        self._do("aclrtSynchronizeStream", self.stream)

    def close(self) -> None:
        self._acl.aclrtDestroyStream(self.stream)
        self._acl.aclrtResetDevice(self._card)
        if self._finalizes:
            self._acl.aclFinalize()
