"""Writes the C exports of every entry point that has no kernel in C++, from its signature alone."""

from cases.abi.kinds import KINDS
from cases.abi.stored import FORMAT_1_PARAMS
from cases.operators.registry import Catalogue
from cases.pages.releases import NEWEST, bundled
from standin import every_kind

# How a descriptor is marked in an Argument.
_MARKS = {"Tensor": "t", "TensorList": "l", "Scalar": "s", "IntArray": "a"}
_MARKS |= dict.fromkeys(("ScalarList", "FloatArray", "BoolArray"), "j")
_WIDENED = {"uint64": "uint64_t", "float": "double", "double": "double"}
# torch_npu moves its tensors with these two, and needs them fast and lenient.
_COPIES = {"aclnnInplaceCopy": "a1, a0", "aclnnCast": "a0, a2"}


def _parameter(kind, name):
    """Its declaration, and the Argument that it becomes."""
    found = KINDS[kind]
    if kind == "string":
        return f"const char *{name}", f"text({name})"
    if found.is_pointer:
        return f"const void *{name}", f"{{'{_MARKS[found.descriptor]}', {name}}}"
    return f"{found.c_type} {name}", f"number({_WIDENED.get(kind, 'int64_t')}({name}))"


def sources():
    """By library. The one of ops-cv holds only an entry point that takes every kind of parameter."""
    pages = bundled(NEWEST)
    apis = sorted({*Catalogue().record_of, *_COPIES} - set(FORMAT_1_PARAMS))
    signatures = {"math": [], "nn": [], "cv": [every_kind.SIGNATURE]}
    for api in apis:
        signatures["math" if api in pages.libraries["ops-math"] else "nn"].append(
            pages.promise(api).signature
        )
    return {library: _source(each) for library, each in signatures.items()}


def _source(signatures):
    lines = [
        '#include "forwarding.h"',
        "using namespace standin;",
        "using aclDataType = int32_t;",
        'extern "C" {',
    ]
    for signature in signatures:
        api = signature.api
        parameters = [_parameter(kind, f"a{k}") for k, (_, kind) in enumerate(signature.params)]
        declared = "".join(f"{declaration}, " for declaration, _ in parameters)
        passed = ", ".join(argument for _, argument in parameters)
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
