"""Checks the options of `judge` against the operator's signature."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from cases.abi.dtypes import parse_dtype
from cases.errors import UsageError
from cases.operators.registry import Registry
from reports.schema.records import Dump

_OF_ONE_CALL = "op input output expected dtype out_dtype shape padding attr"


def _integers(flag: str, text: str) -> tuple[int, ...]:
    try:
        return tuple(int(part) for part in text.strip("[]() ").replace("x", ",").split(",") if part.strip())
    except ValueError:
        raise UsageError(f"{flag} takes whole numbers between commas, not {text!r}") from None


def _attribute(kind: str, text: str) -> str | None:
    """It stays text until the files are read. "none" is a value of many a string, such as a reduction."""
    is_null = text == "NULL" if kind == "string" else text.lower() in ("null", "none")
    return None if is_null else text


def _several(value: Any) -> list[str]:
    return [str(each) for each in (value if isinstance(value, list | tuple) else [value])]


def _dtypes(written: dict[str, Any]) -> list[str | None]:
    texts = (_several(written.pop(name, [])) for name in ("dtype", "out_dtype"))
    return [
        ",".join(parse_dtype(each) for text in some for each in text.split(",")) or None for some in texts
    ]


def _golden_dump(written: dict[str, Any], names: list[str]) -> Dump:
    """--op is then only a label, and what describes the call plays no part."""
    if len(names) > 1 or not re.fullmatch(r"[\w.-]+", label := names[0] if names else "output"):
        raise UsageError("with --expected, --op takes one name of letters and digits, as a label")
    (dtype, out_dtype), outputs = _dtypes(written), _several(written.pop("output"))
    for name in ("input", "shape", "padding", "attr", "saturation"):
        written.pop(name, None)
    return Dump(
        api=label,
        input="",
        output=outputs[0],
        more_outputs=outputs[1:],
        dtype=dtype,
        out_dtype=out_dtype,
        expected=_several(written.pop("expected")),
    )


def read_model_dump(written: dict[str, Any], operators: Registry) -> dict[str, Any]:
    """The options that --dump sets."""
    from cases.models.torch_calls import dump_file_in
    from conformance.sources.model_dump import listing

    for name in written.keys() & _OF_ONE_CALL.split():
        raise UsageError(f"--dump takes no --{name.replace('_', '-')}, since the dump describes its calls")
    path = Path(written.pop("dump")).absolute()
    path = dump_file_in(path) if path.is_dir() else path
    dump = Dump(
        api="", input=str(path), output="", of_a_model=True, saturating=written.pop("saturation", False)
    )
    return {"dump": dump, "cases": [listing(path, operators)]}


def read_dump(written: dict[str, Any], names: list[str], operators: Registry) -> Dump:
    """Takes the flags that only `judge` has out of `written`."""
    if "output" not in written:
        raise UsageError("judge needs --output, or --dump with a model's dump")
    if "expected" in written:
        return _golden_dump(written, names)
    if "input" not in written:
        raise UsageError("judge needs --input, or --expected to compare the output with a golden file")
    catalogue = operators.catalogue
    chosen = {catalogue.operator_named(name) for name in names}
    chosen = chosen or set(catalogue.selected([]))
    if len(chosen) != 1:
        raise UsageError("judge needs one --op, such as expm1 or aclnnAdd")
    operator = operators[catalogue.apis_of(chosen)[0]]
    kinds = operator.signature.kinds
    texts = dict(each.partition("=")[::2] for each in written.pop("attr", []))
    texts |= {"padding": written.pop("padding")} if "padding" in written else {}
    for name in texts:
        if name not in kinds:
            raise UsageError(
                f"{operator.name} takes no {'--padding' if name == 'padding' else f'--attr {name}=...'}"
            )
    shapes = [_integers("--shape", text) for text in _several(written.pop("shape", []))]
    if any(size < 0 for shape in shapes for size in shape):
        raise UsageError("--shape takes sizes of 0 or more")
    dtype, out_dtype = _dtypes(written)
    inputs, outputs = (_several(written.pop(name)) for name in ("input", "output"))
    return Dump(
        api=operator.api,
        input=inputs[0],
        more_inputs=inputs[1:],
        output=outputs[0],
        more_outputs=outputs[1:],
        dtype=dtype,
        out_dtype=out_dtype,
        shape=shapes[0] if shapes else None,
        more_shapes=shapes[1:],
        attributes={name: _attribute(kinds[name], text) for name, text in texts.items()},
        saturating=written.pop("saturation", False),
    )
