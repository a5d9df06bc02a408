"""A bare ctypes caller for the stand-in's own tests. It runs only in their subprocesses."""

import ctypes as ct
import os
from pathlib import Path

import numpy as np

DTYPES = {
    "undefined": -1, "float32": 0, "float16": 1, "int8": 2, "int32": 3, "uint8": 4, "int16": 6, "uint16": 7,
    "uint32": 8, "int64": 9, "uint64": 10, "float64": 11, "bool": 12, "complex64": 16, "complex128": 17,
    "bfloat16": 27, "complex32": 33,
}  # fmt: skip
FORMATS = {"NCHW": 0, "NHWC": 1, "ND": 2, "NC1HWC0": 3, "FRACTAL_NZ": 29, "NCL": 47}


def int64s(values):
    return (ct.c_int64 * len(values))(*values)


class Client:
    """Calls any export as an attribute. Python ints travel as 64 bits, which suits every parameter."""

    def __init__(self):
        self.lib64 = Path(os.environ["ASCEND_HOME_PATH"], "lib64")
        operators = "libopapi_math.so" if (self.lib64 / "libopapi_math.so").exists() else "libopapi.so"
        names = ["libascendcl.so", "libnnopbase.so", operators]
        self.libraries = [ct.CDLL(str(self.lib64 / name)) for name in names]

    def __getattr__(self, name):
        function = next(getattr(library, name) for library in self.libraries if hasattr(library, name))
        if name in ("aclCreateTensor", "aclCreateIntArray"):
            function.restype = ct.c_void_p
        if name in ("aclGetRecentErrMsg", "aclrtGetSocName"):
            function.restype = ct.c_char_p
        return lambda *values: function(*(ct.c_int64(v) if isinstance(v, int) else v for v in values))

    def start(self, device=0):
        assert self.aclInit(None) == 0
        assert self.aclrtSetDevice(device) == 0
        self.stream = ct.c_void_p()
        assert self.aclrtCreateStream(ct.byref(self.stream)) == 0

    def sync(self):
        return self.aclrtSynchronizeStream(self.stream)

    def malloc(self, size):
        address = ct.c_void_p()
        assert self.aclrtMalloc(ct.byref(address), size, 0) == 0
        return address.value

    def upload(self, array):
        address = self.malloc(array.nbytes or 1)
        if array.size:
            assert self.aclrtMemcpy(address, array.nbytes, array.tobytes(), array.nbytes, 1) == 0
        return address

    def download(self, address, shape, dtype):
        array = np.empty(shape, dtype)
        assert self.aclrtMemcpy(array.ctypes.data, array.nbytes, address, array.nbytes, 2) == 0
        return array

    def tensor(self, address, shape, dtype="float32", strides=None, offset=0, storage=None, layout="ND"):
        storage = shape if storage is None else storage
        view = int64s(shape), len(shape), DTYPES[dtype], strides and int64s(strides), offset
        return self.aclCreateTensor(*view, FORMATS[layout], int64s(storage), len(storage), address)

    def int_array(self, values):
        return self.aclCreateIntArray(int64s(values), len(values))

    def stage1(self, api, *arguments):
        size, executor = ct.c_uint64(), ct.c_void_p()
        status = getattr(self, api + "GetWorkspaceSize")(*arguments, ct.byref(size), ct.byref(executor))
        return status, size.value, executor.value

    def enqueue(self, api, *arguments, workspace=None):
        status, size, executor = self.stage1(api, *arguments)
        assert status == 0, (status, self.aclGetRecentErrMsg())
        assert getattr(self, api)(workspace or self.malloc(size or 1), size, executor, self.stream) == 0

    def apply(self, api, x, *arguments, shape=None, dtype=None, workspace=None):
        """Run a whole call on a dense array. Arrays of uint16 stand for bfloat16."""
        shape, dtype = x.shape if shape is None else shape, np.dtype(dtype or x.dtype)
        names = ["bfloat16" if each == np.uint16 else each.name for each in (x.dtype, dtype)]
        out = self.upload(np.zeros(shape, dtype))
        if "Prod" in api:
            arguments = (*arguments, DTYPES[names[1]])
        tensors = self.tensor(self.upload(x), x.shape, names[0]), self.tensor(out, shape, names[1])
        self.enqueue(api, tensors[0], *arguments, tensors[1], workspace=workspace)
        assert self.sync() == 0
        return self.download(out, shape, dtype)
