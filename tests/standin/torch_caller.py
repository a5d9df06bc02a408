"""Drives the real torch_npu on a stand-in home. It runs under an interpreter that has torch_npu."""

import json

import torch
import torch_npu

NPU = "npu:0"
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
INTEGERS = [torch.bool, torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64]
COMPLEX = [torch.complex64, torch.complex128]


def check_transfers():
    for dtype in [*FLOATS, *INTEGERS, *COMPLEX, torch.uint16, torch.uint32, torch.uint64]:
        for size in (0, 1, 100):
            host = torch.arange(size).to(dtype)
            back = host.to(NPU).cpu()
            assert back.dtype == dtype and back.tolist() == host.tolist(), dtype
    host = torch.arange(24.0)
    assert torch.equal(host.to(NPU).as_strided([2, 3], [1, 5], 3).cpu(), host.as_strided([2, 3], [1, 5], 3))


def check_unary(floats):
    for name in ("expm1", "log1p", "exp2"):
        for dtype, out_dtype in [*((each, each) for each in floats), (torch.int64, torch.float16)]:
            if name == "expm1" and dtype == torch.float64:
                continue
            results = []
            for device in ("cpu", NPU):
                x = (torch.arange(24) / 8).to(dtype).to(device)
                out = torch.full([24], 7, dtype=out_dtype).to(device)
                view = x.as_strided([2, 3], [1, 5], 3)
                getattr(torch, name)(view, out=out.as_strided([2, 3], [9, 2], 1))
                if dtype.is_floating_point:
                    getattr(view, name + "_")()
                results.append([x.cpu(), out.cpu()])
            torch.testing.assert_close(*results)
        wide = torch.zeros(1).to(NPU)
        getattr(torch, name)(torch.ones(1, dtype=torch.float16).to(NPU), out=wide)
        assert wide.cpu() == getattr(torch, name)(torch.ones(1)).half().float()


def check_prod(floats):
    for dtype in [*floats, *INTEGERS, *COMPLEX]:
        host = torch.tensor([1, 2, 1, 3, 2, 1, 2, 1]).to(dtype)
        x, expected = host.to(NPU).as_strided([2, 3], [1, 2], 1), host.as_strided([2, 3], [1, 2], 1)
        for result in (None, dtype, torch.complex128):
            torch.testing.assert_close(torch.prod(x, dtype=result).cpu(), torch.prod(expected, dtype=result))
            for keep in (False, True):
                got = torch.prod(x, -1, keep, dtype=result).cpu()
                torch.testing.assert_close(got, torch.prod(expected, -1, keep, dtype=result))
    assert torch.prod(torch.ones(0).to(NPU)).cpu() == 1


def refusal():
    try:
        torch.expm1(torch.ones(2, dtype=torch.int8).to(NPU))
        torch.npu.synchronize()
    except RuntimeError as error:
        return str(error)
    return ""


def main():
    torch.npu.set_device(0)
    torch.npu.set_compile_mode(jit_compile=False)
    floats = [dtype for dtype in FLOATS if dtype != torch.bfloat16 or torch.npu.is_bf16_supported()]
    message = refusal()
    check_transfers()
    check_unary(floats)
    check_prod(floats)
    torch.npu.synchronize()
    facts = {
        "soc": torch.npu.get_device_name(0),
        "devices": torch.npu.device_count(),
        "inf_nan": torch_npu.npu.utils.is_support_inf_nan(),
        "version": torch_npu.utils.get_cann_version("CANN"),
        "refusal": message,
    }
    print(json.dumps(facts))


if __name__ == "__main__":
    main()
