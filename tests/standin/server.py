"""Serves the entry points that the stand-in has no C++ kernel for: server.py SOC VERSION SPECIMEN"""

import json
import struct
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

sys.path[:1] = map(str, Path(__file__).resolve().parents[1:3])

from cases.abi.dtypes import ACL_FORMATS, EVERY_DTYPE, UNDEFINED, numeric
from cases.abi.kinds import KINDS, TENSOR_KINDS
from cases.abi.products import docs_for_release, product_line
from conformance import Call, NumpyBackend, Outcome, Scalar, Setup, Tensor
from standin import every_kind

DTYPE_OF = {dtype.code: dtype for dtype in EVERY_DTYPE.values()}
FORMAT_OF = {code: name for name, code in ACL_FORMATS.items()}


def argument(kind, value, tensors):
    if value is None:
        return None
    if kind in TENSOR_KINDS:
        (address, code, format, offset, count), shape, strides, whole = value
        dtype = DTYPE_OF[code]
        new = Tensor(
            dtype.name, tuple(shape), tuple(strides), offset, np.zeros(count, dtype.numpy), FORMAT_OF[format]
        )
        if new.format == "FRACTAL_NZ" and len(shape) > 1:
            new = replace(new, tiled=replace(new, tiled=True).storage_shape == tuple(whole))
        return tensors.setdefault(address, new) if address else new  # empty tensors all lie at 0
    if KINDS[kind].item:
        return tuple(argument(KINDS[kind].item, item, tensors) for item in value)
    if kind == "scalar":
        dtype = DTYPE_OF[value[0]]
        return Scalar(dtype.name, numeric(np.frombuffer(bytes(value[1]), dtype.numpy), dtype.name).item())
    if kind == "dtype":
        return DTYPE_OF[value].name if value in DTYPE_OF else UNDEFINED
    if kind == "string":
        return bytes(value).decode()
    return {"float": float.fromhex, "double": float.fromhex, "bool": bool}.get(kind, int)(value)


def serve(soc, version, specimen):
    setup = Setup(line=product_line(soc), docs=docs_for_release(version))
    backend = NumpyBackend(setup)
    if specimen:
        from conformance.selfcheck.catalogue import Named

        backend = Named(replace(setup, options={"name": specimen}))
    source, sink = sys.stdin.buffer, sys.stdout.buffer
    while line := source.readline():
        api, stage, *values = json.loads(line)
        is_probe = api == every_kind.SIGNATURE.api
        signature, tensors = every_kind.SIGNATURE if is_probe else backend.promise(api).signature, {}
        args = {
            name: argument(kind, each, tensors)
            for (name, kind), each in zip(signature.params, values, strict=True)
        }
        # torch_npu passes empty tensors for these, which the quantized products take for NULL.
        args |= {name: None for name in ("x1Offset", "yOffset") if args.get(name) and not args[name].size}
        storages = [tensors[address].storage.view(np.uint8) for address in sorted(tensors) if stage == 2]
        for storage in storages:
            storage[:] = np.frombuffer(source.read(storage.size), np.uint8)
        call = Call(signature, args, stage1_only=stage == 1)
        outcome = Outcome(every_kind.serve(call)) if is_probe else backend.run(call)
        sink.write(struct.pack("i", outcome.status))
        sink.writelines(storages)
        for shape in map(outcome.shapes.get, signature.kinds if stage == 2 else ()):
            numbers = [-1] if shape is None else [len(shape), *shape]
            sink.write(struct.pack(f"{len(numbers)}q", *numbers))
        sink.flush()


if __name__ == "__main__":
    serve(*sys.argv[1:])
