"""Loads CANN's libraries and declares their C prototypes."""

from __future__ import annotations

import ctypes
import os
import struct
from collections.abc import Callable
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cases.abi.call import Signature
from cases.abi.kinds import KINDS
from conformance.backends.ascend.cann_install import Installation, is_stub
from conformance.backends.protocol import BackendError

_INTS = POINTER(c_int64)
_ELF_SECTION_TABLE = struct.Struct("<40xQ10xHH2x")  # e_shoff, e_shentsize and e_shnum of a 64-bit header
DELETE_ARRAY = "_ZdaPv"  # C++'s delete[], which the caller owes to what aclGetViewShape returns
# Name: (result, arguments). Without them ctypes would cut pointers to 32 bits.
_PROTOTYPES: dict[str, tuple[Any, list[Any]]] = {
    "aclInit": (c_int32, [c_char_p]),
    "aclFinalize": (c_int32, []),
    "aclGetRecentErrMsg": (c_char_p, []),
    "aclrtGetDeviceCount": (c_int32, [POINTER(c_uint32)]),
    "aclrtSetDevice": (c_int32, [c_int32]),
    "aclrtResetDevice": (c_int32, [c_int32]),
    "aclrtGetSocName": (c_char_p, []),
    "aclrtCreateStream": (c_int32, [POINTER(c_void_p)]),
    "aclrtDestroyStream": (c_int32, [c_void_p]),
    "aclrtSynchronizeStream": (c_int32, [c_void_p]),
    "aclrtMalloc": (c_int32, [POINTER(c_void_p), c_size_t, c_int32]),
    "aclrtFree": (c_int32, [c_void_p]),
    "aclrtMemcpy": (c_int32, [c_void_p, c_size_t, c_void_p, c_size_t, c_int32]),
    "aclrtMemset": (c_int32, [c_void_p, c_size_t, c_int32, c_size_t]),
    "aclrtSetDeviceSatMode": (c_int32, [c_int32]),
    "aclrtGetDeviceSatMode": (c_int32, [POINTER(c_int32)]),
    "aclrtSetSysParamOpt": (c_int32, [c_int32, c_int64]),
    "aclrtCtxSetSysParamOpt": (c_int32, [c_int32, c_int64]),
    "aclsysGetVersionStr": (c_int32, [c_char_p, c_char_p]),
    "aclCreateTensor": (
        c_void_p,
        [_INTS, c_uint64, c_int32, _INTS, c_int64, c_int32, _INTS, c_uint64, c_void_p],
    ),
    "aclGetDataType": (c_int32, [c_void_p, POINTER(c_int32)]),
    "aclGetViewOffset": (c_int32, [c_void_p, _INTS]),
    "aclGetViewShape": (c_int32, [c_void_p, POINTER(_INTS), POINTER(c_uint64)]),
    "aclGetViewStrides": (c_int32, [c_void_p, POINTER(_INTS), POINTER(c_uint64)]),
    DELETE_ARRAY: (None, [c_void_p]),
    "aclCreateScalar": (c_void_p, [c_void_p, c_int32]),
    **{
        f"aclCreate{kind.descriptor}": (c_void_p, [c_void_p, c_uint64])
        for kind in KINDS.values()
        if kind.item
    },
    **{f"aclDestroy{kind.descriptor}": (c_int32, [c_void_p]) for kind in KINDS.values() if not kind.plain},
    "aclSetAclOpExecutorRepeatable": (c_int32, [c_void_p]),
    "aclDestroyAclOpExecutor": (c_int32, [c_void_p]),
}


class _DlInfo(ctypes.Structure):
    _fields_ = (("file", c_char_p), ("base", c_void_p), ("symbol", c_char_p), ("address", c_void_p))


def file_of(function: Any) -> str:
    """A library's handle also finds the symbols of its dependencies, so ask the loader."""
    info = _DlInfo()
    ctypes.CDLL("libdl.so.2").dladdr(function, ctypes.byref(info))
    return os.fsdecode(info.file)


def _require_a_whole_file(path: Path) -> None:
    """The loader dies of SIGBUS on a library that was cut short, and names no file."""
    with path.open("rb") as file:
        header = file.read(_ELF_SECTION_TABLE.size)
    if len(header) == _ELF_SECTION_TABLE.size and header.startswith(b"\x7fELF\x02\x01"):
        offset, entry_size, entries = _ELF_SECTION_TABLE.unpack(header)
        size, needed = path.stat().st_size, offset + entry_size * entries
        if size < needed:
            raise OSError(f"file too short: it has {size} of at least {needed} bytes")


@dataclass(frozen=True)
class EntryPoint:
    stage1: Any
    stage2: Any
    file: str


class Libraries:
    """The runtime's functions are attributes; `entry_point` finds an operator's."""

    def __init__(self, installation: Installation) -> None:
        self._loaded: dict[Path, ctypes.CDLL] = {}
        self._custom = installation.custom_libraries(os.environ)
        self._operators = installation.operator_libraries
        runtime, *more = installation.runtime_libraries
        self._base = [
            self._load(path, os.RTLD_GLOBAL)
            for path in (runtime, installation.lib64 / "libnnopbase.so", *more)
        ]
        if not self._operators:
            raise BackendError(
                f"{installation.lib64} has no libopapi_math.so or libopapi.so; "
                "install CANN's operator package for this chip"
            )
        for path in (self._operators[0], *self._custom):
            self._load(path)

    def _load(self, path: Path, scope: int = os.RTLD_LOCAL) -> ctypes.CDLL:
        """A global operator library would capture a custom library's calls to its own functions."""
        if path not in self._loaded:
            if is_stub(path.resolve().parent):
                raise BackendError(f"{path} is a link-time stub, not the real library")
            try:
                _require_a_whole_file(path)
                self._loaded[path] = ctypes.CDLL(str(path), scope | os.RTLD_LAZY)
            except OSError as error:
                hint = "; is the Ascend driver installed?" if "libascend_hal" in str(error) else ""
                cause = error.strerror or str(error).removeprefix(f"{path}: ")
                raise BackendError(f"cannot load {path}: {cause}{hint}") from None
        return self._loaded[path]

    def has(self, name: str) -> bool:
        return any(hasattr(library, name) for library in self._base)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        function: Any = next(
            (getattr(library, name) for library in self._base if hasattr(library, name)), None
        )
        if function is None:
            raise BackendError(f"CANN's runtime libraries have no {name}")
        function.restype, function.argtypes = _PROTOTYPES[name]
        setattr(self, name, function)
        return function  # type: ignore[no-any-return]

    def find(self, api: str) -> EntryPoint | None:
        """Both stages from the first library that has them, custom libraries first."""
        for path in (*self._custom, *self._operators):
            library = self._load(path)
            if hasattr(library, api) and hasattr(library, api + "GetWorkspaceSize"):
                stage2 = getattr(library, api)
                return EntryPoint(getattr(library, api + "GetWorkspaceSize"), stage2, file_of(stage2))
        return None

    def entry_point(self, signature: Signature) -> EntryPoint | None:
        entry = self.find(signature.api)
        if entry:
            arguments = [KINDS[kind].ctype for _, kind in signature.params]
            entry.stage1.restype, entry.stage1.argtypes = (
                c_int32,
                [*arguments, POINTER(c_uint64), POINTER(c_void_p)],
            )
            entry.stage2.restype, entry.stage2.argtypes = c_int32, [c_void_p, c_uint64, c_void_p, c_void_p]
        return entry
