"""Writes a finding as a stand-alone program, to attach to a vendor ticket."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import jinja2
import numpy as np

from cases.abi.call import Call, Tensor
from cases.abi.dtypes import ACL_FORMATS, DTYPES, Array, dtype_code, raw
from cases.abi.kinds import KINDS, Kind, ParamKind, each_item
from cases.errors import UsageError
from cases.pages.releases import NEWEST, bundled
from cases.rules.deviations import PROD_RELABELS_SELF
from conformance.backends.ascend.cann_install import CACHE_SWITCHES
from conformance.backends.torch.forms import form_of, obstacle
from reports.content.document import Section
from reports.content.ticket import ticket
from reports.render import markdown
from reports.schema.records import Finding

_LONGEST_PERIOD = 64


@dataclass(frozen=True)
class _Content:
    """A storage as two patterns that repeat: one fills all of it, and the other then fills the view."""

    background: str
    values: str

    @staticmethod
    def of(tensor: Tensor) -> _Content:
        tensor = replace(tensor, tiled=False)  # the programs copy tiles as they lie
        values = tensor.view(raw(tensor.storage)).reshape(-1)
        background = raw(tensor.storage).copy()
        inside = np.zeros(background.size, np.bool_)
        tensor.view(inside)[...] = True
        background[inside] = background[~inside][:1] if not inside.all() else background[:1]
        return _Content(_repeating(background), _repeating(values))


def _repeating(values: Array) -> str:
    periods = (
        size
        for size in range(1, min(values.size, _LONGEST_PERIOD) + 1)
        if (values[size:] == values[:-size]).all()
    )
    return values[: next(periods, values.size)].tobytes().hex()


def _comment(text: str) -> list[str]:
    """ASCII without backslashes or trigraphs, so that no text can end the comment or extend it."""
    plain = "".join(
        char if char.isascii() and char.isprintable() and char not in "\\?" else " " for char in text
    )
    return textwrap.wrap(
        plain.replace("coding", "cod ing"), 104, break_long_words=False, break_on_hyphens=False
    )


def _variable(key: str) -> str:
    """A C++ name. The suffix keeps a parameter such as `min` from meeting a name of the program."""
    return key.replace("[", "_").rstrip("]") + "_"


def _c_type(kind: ParamKind) -> str:
    found = KINDS[kind]
    return f"const {found.c_type}" if found.is_pointer and not found.writes else found.c_type


def _literal(value: Any, kind: Kind) -> str:
    if kind.plain:
        return kind.plain.literal(value)
    return f'scalar({dtype_code(value.dtype)}, "{value.array.tobytes().hex()}")'


def _creation(name: str, call: Call) -> str:
    """The expression that makes the descriptor of a scalar, a list or an array."""
    value, kind = call[name], call.signature.kinds[name]
    found = KINDS[kind]
    if not found.item:
        return _literal(value, found)
    if found.holds_data:
        items = [f"{_variable(f'{name}[{k}]')}.forList()" for k in range(len(value))]
    else:
        items = each_item(value, kind, _literal)
    return f"listOf(aclCreate{found.descriptor}, {{{', '.join(items)}}})"


def _argument(name: str, call: Call) -> str:
    value, kind = call.args[name], KINDS[call.signature.kinds[name]]
    if value is None:
        return "nullptr"
    if kind.plain:
        return kind.plain.literal(value)
    owner = call.owners.get(name, name)
    return f"{_variable(name if '[' in owner else owner)}.handle"


def _library(finding: Finding) -> str:
    """The one that served the call. Without one, that of the repository which holds the page."""
    if served := re.search(
        r"/lib(opapi_\w+)\.so[.\d]*$", finding.environment.symbols.get(finding.api, ""), re.ASCII
    ):
        return served[1]
    holders = (name for name, apis in bundled(NEWEST).libraries.items() if finding.api in apis)
    return next(holders, "ops-math").replace("ops-", "opapi_")


def _custom_folder(finding: Finding) -> str:
    """Without it, the program would not link, or would test the built-in operator of the same name."""
    folder, _, name = finding.environment.symbols.get(finding.api, "").rpartition("/")
    if name.startswith("libcust_opapi"):
        return folder
    return "VENDOR/op_api/lib" if finding.operators_file else ""


def program(finding: Finding, language: str) -> str:
    calls = [stored.load() for stored in finding.calls]
    for spot in finding.spots:
        tensor = calls[-1].tensors.get(spot.tensor)
        if (
            tensor is None
            or spot.position >= tensor.storage.size
            or (spot.checksum and spot.checksum[0] > tensor.size)
            or len(spot.bits) != 2 + 2 * DTYPES[tensor.dtype].size
        ):
            raise UsageError("the finding's spots do not fit its last call")
    if language == "torch":
        _require_torch_can(finding, calls)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("conformance.triage.emit", "."),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "comment": _comment,
        "content": _Content.of,
        "code": dtype_code,
        "format_code": ACL_FORMATS.__getitem__,
        "itemsize": lambda dtype: DTYPES[dtype].size,
        "form": lambda call, on_npu: form_of(call.api, on_npu),
        "little_endian": lambda bits: bytes.fromhex(bits[2:])[::-1].hex(),
        "pieces": lambda text: [text[start : start + 96] for start in range(0, len(text), 96)] or [""],
        "repr": repr,
        "variable": _variable,
        "argument": _argument,
        "creation": _creation,
        "c_type": _c_type,
    }
    signatures = dict.fromkeys(call.signature for call in calls)
    used = (kind for signature in signatures for _, kind in signature.params)
    # Tensors apart, these need a descriptor.
    described = {kind: KINDS[kind] for kind in used if KINDS[kind].item or kind == "scalar"}
    return environment.get_template(f"{language}.j2").render(
        finding=finding,
        calls=calls,
        custom_folder=_custom_folder(finding),
        library=_library(finding),
        signatures=signatures,
        described=described,
        cache_switches=("DISABLE_L2_CACHE", *CACHE_SWITCHES),
        descriptor_causes=("descriptor-changed", PROD_RELABELS_SELF.id),
    )


def ticket_text(finding: Finding, language: str, history: Sequence[Section] = ()) -> str:
    return markdown.render(ticket(finding, program(finding, "cpp"), history).in_language(language))


def _require_torch_can(finding: Finding, calls: list[Call]) -> None:
    for call in calls:
        if reason := obstacle(call, on_npu=finding.environment.aclnn):
            raise UsageError(f"{reason}; use --emit cpp")
    form = form_of(calls[-1].api, finding.environment.aclnn)
    if finding.kind == "memory" and (not finding.spots or form.returns_result(calls[-1])):
        raise UsageError(
            "torch cannot show this write, since it allocates that memory itself; use --emit cpp"
        )
