"""Writes the C exports of every entry point that has no kernel in C++, from its signature alone."""

from cases.abi.stored import FORMAT_1_PARAMS
from cases.operators.registry import Catalogue
from cases.pages.releases import NEWEST, bundled

# The C type of each kind, and how it becomes an Argument.
_KINDS = {
    **dict.fromkeys(("in", "out", "inout"), ("const void *", "{{'t', {}}}")),
    **dict.fromkeys(("list", "list_out"), ("const void *", "{{'l', {}}}")),
    "scalar": ("const void *", "{{'s', {}}}"),
    "ints": ("const void *", "{{'a', {}}}"),
    **dict.fromkeys(("dtype", "int32"), ("int32_t ", "number(int64_t({}))")),
    "int": ("int64_t ", "number({})"),
    "uint64": ("uint64_t ", "number({})"),
    "bool": ("bool ", "number(int64_t({}))"),
    "float": ("float ", "number(double({}))"),
    "double": ("double ", "number({})"),
}
# torch_npu moves its tensors with these two, and needs them fast and lenient.
_COPIES = {"aclnnInplaceCopy": "a1, a0", "aclnnCast": "a0, a2"}


def source():
    catalogue = Catalogue()
    lines = ['#include "forwarding.h"', "using namespace standin;", 'extern "C" {']
    for api in sorted({*catalogue.record_of, *_COPIES} - set(FORMAT_1_PARAMS)):
        kinds = [_KINDS[kind] for _, kind in bundled(NEWEST).promise(api).signature.params]
        declared = "".join(f"{c_type}a{k}, " for k, (c_type, _) in enumerate(kinds))
        passed = ", ".join(form.format(f"a{k}") for k, (_, form) in enumerate(kinds))
        first = f'forward_stage1("{api}", {{{passed}}}, size, executor)'
        second = f'forward_stage2("{api}", workspace, size, executor, stream)'
        if api in _COPIES:
            first = (
                f'enabled("torch") ? stage1({{"{api}", Op::Copy, {_COPIES[api]}}}, size, executor) : {first}'
            )
            second = f'enabled("torch") ? stage2("{api}", workspace, size, executor, stream) : {second}'
        lines += [
            f"Status {api}GetWorkspaceSize({declared}uint64_t *size, void **executor) {{ return {first}; }}",
            f"Status {api}(void *workspace, uint64_t size, void *executor, void *stream) "
            f"{{ return {second}; }}",
        ]
    return "\n".join([*lines, "}", ""])
