"""Reads an entry point's signature from a C prototype, or from a generated aclnn_*.h header."""

from __future__ import annotations

import itertools
import re

from cases.abi.call import DATA_KINDS, OUT_PARAMETERS, ParamKind, Signature
from cases.errors import UsageError, full_width_hint
from cases.pages.reading import kind_of

_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
_PROTOTYPE = re.compile(r"\b(aclnn[A-Z]\w*?)(GetWorkspaceSize)?\s*\(([^()]*)\)")
_OUTPUT = re.compile(r"(out|\w+Out)(Optional)?")
_UNSUPPORTED: tuple[ParamKind, ...] = ("other", "list_inout", "scalars", "dtype")


def prototypes_in(text: str) -> dict[str, str]:
    """The parameters of each entry point's first stage."""
    found = _PROTOTYPE.findall(_COMMENT.sub(" ", text))
    return {api: written for api, _, written in found if "aclTensor" in written}


def read_signature(text: str, wanted: str | None = None) -> Signature:
    """`wanted` names the entry point, in a header that has several."""
    prototypes = prototypes_in(text)
    if not prototypes:
        raise UsageError(
            "found no prototype such as aclnnMyOp(const aclTensor *x, aclTensor *out)" + full_width_hint(text)
        )
    if wanted not in prototypes and (wanted or len(prototypes) > 1):
        raise UsageError(
            f"the header declares {', '.join(prototypes)}; give one of them as the first argument"
        )
    api = wanted or next(iter(prototypes))
    types = {}
    for written in prototypes[api].split(","):
        if not (parameter := re.fullmatch(r"(.*[\s*])(\w+)", " ".join(written.split()))):
            raise UsageError(f"the parameter {written.strip()!r} of {api} needs a type and a name")
        if parameter[2] in types or not parameter[2].isascii():
            raise UsageError(f"the parameters of {api} need different ASCII names, unlike {parameter[2]}")
        types[parameter[2]] = parameter[1].strip()
    kinds = {name: kind_of(c_type, name, "") for name, c_type in types.items() if name not in OUT_PARAMETERS}
    tensors = [name for name, kind in kinds.items() if kind in DATA_KINDS]
    if tensors and all(kinds[name] in ("in", "list") for name in tensors):
        kinds |= {name: kind_of(types[name].replace("const", ""), name, "") for name in _outputs(tensors)}
    for name in (name for name, kind in kinds.items() if kind in _UNSUPPORTED):
        raise UsageError(f"an operator of your own cannot take {types[name]} {name} yet")
    if all(kinds[name] in ("out", "list_out") for name in tensors):
        raise UsageError(f"{api} has no input; write an input as const aclTensor *")
    return Signature(api, tuple(kinds.items()))


def _outputs(tensors: list[str]) -> list[str]:
    """A generated header writes const on every tensor. Its outputs come last, unless they end in Ref."""
    last = itertools.takewhile(_OUTPUT.fullmatch, tensors[:0:-1])
    return [*(name for name in tensors if name.endswith("Ref")), *last] or tensors[-1:]
