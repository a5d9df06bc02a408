"""TTK's CSV case files in aclnn mode."""

from __future__ import annotations

import csv
import io
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cases.abi.dtypes import parse_dtype
from cases.abi.kinds import LIST_KINDS, TYPED_KINDS
from cases.abi.products import product_line
from cases.declaring.operator import Operator
from cases.errors import UsageError, full_width_hint, nearest
from cases.importers.attributes import attribute, written_dtype
from cases.importers.completing import complete
from cases.importers.literals import parse_literal
from cases.importers.recipe import DISABLED, Case, CaseFile, TensorRecipe, Values, check_count
from cases.messages import msg
from cases.operators.cube import KEEP_DTYPE
from cases.operators.registry import Registry
from cases.user_files import read_text, validated

_SWITCHES = {"": True, "true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}
_ATTRIBUTE_COLUMNS = ("attributes", *(f"attributes{number}" for number in range(1, 10)))
_USED_COLUMNS = {
    *(
        "testcase_name",
        "api_name",
        "tensor_view_shapes",
        "tensor_dtypes",
        "tensor_formats",
        "tensor_view_strides",
    ),
    *("tensor_view_offsets", "tensor_storage_shapes", "input_data_ranges", "is_enabled", "soc_series"),
    *_ATTRIBUTE_COLUMNS,
}


# These would change what a case means. Each has the sentence that says why they do not.
_OWN_LIMITS = "the column {column} is not applied, since the suite's own limits judge every case"
_REPLACED_COLUMNS = {
    **dict.fromkeys(("precision_tolerances", "absolute_precision"), _OWN_LIMITS),
    "manual_golden_binaries": "the column {column} is not read, "
    "since the suite's own reference judges every case",
}
_OUTPUT_COLUMNS = ("output_tensor_indexes", "output_inplace_indexes")
_KNOWN_COLUMNS = {
    *(*_USED_COLUMNS, *_REPLACED_COLUMNS, *_OUTPUT_COLUMNS),
    *("scalar_dtypes", "scalar_data_ranges", "manual_tensor_binaries"),
    *("priority", "remark", "network_name", "dump_file_prefix"),
}
# soc_series holds the vendor's names for families of chips, which are not the names that devices report.
_FAMILIES = {"ascend910b": "A2", "910b": "A2"}
_OTHER_CHIPS = (
    r"ascend(031|035|310|610(lite)?|615|91055|960\w*)|kirin\w+|mc6\w+|bs9sx\w+|hi3796\w+|sd3403|as31xm1"
)
_BETWEEN_SOCS = r"(?i)[,;|]|(?<=\w)[\s/]+(?=(?:-\s*)?(?:ascend|atlas|kirin))"


def read_ttk(path: Path, operators: Registry) -> CaseFile:
    file, rows = CaseFile(name=path.name), list(_rows(path))
    check_count(len(rows), path)
    for number, row in rows:
        api = row.get("api_name", "")
        for column, note in _REPLACED_COLUMNS.items():
            if _is_set(row.get(column)):
                file.note(msg(note, column=column))
        try:
            if not re.fullmatch(r"[\w.]+", api, re.ASCII):
                raise UsageError(f"api_name {api!r} is not the name of an entry point{full_width_hint(api)}")
            case = _outline(row, row.get("testcase_name") or f"case-{len(file.cases) + 1}")
            if found := operators.catalogue.find(api):
                operator = operators[found]
                complete(file.add(_Row(row, operator).completed(case, file)), operator, file)
            else:
                file.leave_out(case)
        except UsageError as error:
            raise UsageError(f"{path}, row {number}: {error}") from None
    return file


def _outline(row: dict[str, str], name: str) -> Case:
    """What decides whether a case is to run. It needs no signature."""
    enabled = _SWITCHES.get(row.get("is_enabled", "").lower())
    if enabled is None:
        raise UsageError(f"is_enabled must be true or false, not {row['is_enabled']!r}")
    dtype = re.search(r"(?i)\b(?!none\b)[\w.]+", row.get("tensor_dtypes", ""))
    socs = re.split(_BETWEEN_SOCS, re.sub(r"[()\[\]'\"]", " ", row.get("soc_series", "")))
    return Case(
        name=name,
        api=row["api_name"],
        socs=[_soc(each.strip()) for each in socs if each.strip().lower() not in ("", "none")],
        skip="" if enabled else DISABLED,
        dtype=written_dtype(dtype[0]) if dtype else "",
    )


def _soc(written: str) -> str:
    name = written.removeprefix("-").strip()
    plain = re.sub(r"[\s_-]", "", name.lower())
    name = _FAMILIES.get(plain, name)
    if not re.fullmatch(_OTHER_CHIPS, plain):
        try:
            product_line(name)
        except UsageError as error:
            raise UsageError(f"soc_series: {error}{full_width_hint(name)}") from None
    return f"-{name}" if written.startswith("-") else name


def _is_set(cell: str | None) -> bool:
    return bool(re.sub(r"(?i)none|[\s(),'\"\[\]]", "", cell or ""))


def _check_header(header: list[str]) -> None:
    for name in filter(None, header):
        if name not in _KNOWN_COLUMNS and not name.startswith("batch_"):
            meant = "".join(f"; did you mean {each}?" for each in nearest(name, _KNOWN_COLUMNS))
            advice = full_width_hint(name) or meant or "; keep notes of your own in the column remark"
            raise UsageError(f"TTK has no column {name[:60]!r}{advice}")
        if header.count(name) > 1:
            raise UsageError(f"the column {name} appears twice")


def _column(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def _is_header(names: list[str], header: list[str]) -> bool:
    """Files may be joined, each with its header. A case names an entry point, whatever else it says."""
    api = dict(zip(header, names, strict=False)).get("api_name")
    return "api_name" in names and (not api or api in _KNOWN_COLUMNS)


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row with content below the header, numbered as a spreadsheet numbers it."""
    text = read_text(path)
    # Excel's separator follows the locale. The header shows which it is.
    found = re.search(r"(?im)([,;\t]?)[ \"]*api[_ -]name[ \"]*([,;\t]?)", text)
    if found is None:
        kernel_mode = "; a file with op_name is for TTK's kernel mode" if "op_name" in text else ""
        raise UsageError(f"{path}: no header row has an api_name column{kernel_mode}")
    if hint := full_width_hint(text[max(found.start() - 1, 0) : found.end() + 1]):
        raise UsageError(f"{path}: the header row cannot be split into columns{hint}")
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=found[2] or found[1] or ",",
        skipinitialspace=True,
        strict=True,
    )
    header: list[str] = []
    number = 0
    try:
        for number, written in enumerate(reader, 1):
            cells = [cell.strip() for cell in written]
            names = list(map(_column, cells))
            if _is_header(names, header):
                header = names
                try:
                    _check_header(header)
                except UsageError as error:
                    raise UsageError(f"{path}, row {number}: {error}") from None
            elif header and any(cells):
                if any(cell and not name for name, cell in zip(header, cells, strict=False)):
                    raise UsageError(f"{path}, row {number}: a cell lies in a column that has no name")
                if any(cells[len(header) :]):
                    raise UsageError(
                        f"{path}, row {number}: more cells than the header has; "
                        "quote any cell that holds a comma"
                    )
                yield number, dict(zip(header, cells, strict=False))
    except csv.Error as error:
        raise UsageError(f"{path}, row {number + 1}: {error}") from None


def _is_number(value: object) -> bool:
    return isinstance(value, int | float)


class _Row:
    def __init__(self, cells: dict[str, str], operator: Operator) -> None:
        self._cells, self._signature, self._optional = cells, operator.signature, operator.optional_names
        self._tensors = operator.signature.tensors

    def _literal(self, column: str) -> Any:
        try:
            return parse_literal(self._cells[column]) if self._cells.get(column) else None
        except UsageError as error:
            raise UsageError(f"{column}: {error}") from None

    def _per_tensor(self, column: str, nested: bool, names: list[str] | None = None) -> list[Any]:
        """One item per tensor. A single item, or a flat shape or range, stands for them all."""
        value, names = self._literal(column), names or self._tensors
        flat = nested and isinstance(value, tuple) and (not value or any(map(_is_number, value)))
        items = list(value) if isinstance(value, tuple) and not flat else [value]
        inputs = [name for name in names if name in self._signature.operands]
        if column == "input_data_ranges" and len(items) == len(inputs) > 1:
            return [items[inputs.index(name)] if name in inputs else None for name in names]
        if len(items) not in (1, len(names)):
            what = "scalars" if column.startswith("scalar") else "tensors"
            raise UsageError(
                f"{column} has {len(items)} items, but {self._signature.api} has {len(names)} {what}"
            )
        return items * len(names) if len(items) == 1 else items

    def _scalars(self, attributes: dict[str, Any]) -> dict[str, TensorRecipe | None]:
        names = self._signature.named("scalar", "scalars")
        if not names:
            return {}
        recipes: dict[str, TensorRecipe | None] = dict.fromkeys(names)
        dtypes, ranges = (
            self._per_tensor(f"scalar_{each}", each != "dtypes", names) for each in ("dtypes", "data_ranges")
        )
        for name, dtype, bounds in zip(names, dtypes, ranges, strict=True):
            value = attributes.get(name)
            if dtype is None and value is None and not self._cells.get("scalar_dtypes"):
                raise UsageError(
                    f"the scalar {name} needs a dtype in scalar_dtypes, or a value in attributes"
                )
            if self._signature.kinds[name] == "scalar":
                if dtype or value is not None:
                    recipes[name] = _scalar(dtype, bounds, value)
            elif isinstance(value, tuple):
                del recipes[name]
                recipes |= {f"{name}[{k}]": _scalar(dtype, bounds, each) for k, each in enumerate(value)}
            elif name not in self._optional:
                raise UsageError(f"{name} is a list of scalars, so it needs a list of values in attributes")
        return recipes

    def completed(self, outline: Case, file: CaseFile) -> Case:
        case = outline.model_copy(update={"api": self._signature.api, "params": self._signature.params})
        if case.skip:
            return case
        if reason := self._what_cannot_be_followed():
            return case.model_copy(update={"skip": reason})
        written: dict[str, Any] = {}
        for column in _ATTRIBUTE_COLUMNS:
            value = self._literal(column) or {}
            if not isinstance(value, dict):
                raise UsageError(f"{column} must be a dict such as {{'padding': [1,1,0,0]}}")
            written |= value
        for key in set(written) - {param for param, _ in self._signature.params}:
            raise UsageError(f"attributes: {self._signature.api} has no parameter {key!r}")
        tensors = self._recipes(written) | self._scalars(written)
        out = tensors.get(self._signature.output)
        defaults: dict[str, Any] = dict.fromkeys(self._optional)
        defaults |= dict.fromkeys(self._signature.named("dtype"), out.dtype if out else -1)
        if "cubeMathType" in self._signature.kinds and "cubeMathType" not in written:
            defaults["cubeMathType"] = KEEP_DTYPE
            file.note("a case without cubeMathType is run with 0, which keeps the dtype")
        attributes = {}
        for param, kind in self._signature.params:
            if kind not in TYPED_KINDS:
                if param not in defaults | written:
                    raise UsageError(f"attributes has no {param!r}")
                attributes[param] = attribute(param, kind, (defaults | written)[param])
        return case.model_copy(update={"tensors": tensors, "attributes": attributes})

    def _what_cannot_be_followed(self) -> str:
        if _is_set(self._cells.get("manual_tensor_binaries")):
            return (
                "its inputs are files in manual_tensor_binaries, which are not read; score them with `judge`"
            )
        outputs = {self._tensors.index(name) for name in self._signature.outputs}
        for column in _OUTPUT_COLUMNS:
            written = self._literal(column)
            indexes = [
                each for each in (written if isinstance(written, tuple) else [written]) if each is not None
            ]
            if any(type(each) is not int or each % len(self._tensors) not in outputs for each in indexes):
                return msg(
                    "{column} names a tensor that is no output of {api}",
                    column=column,
                    api=self._signature.api,
                )
        return ""

    def _recipes(self, attributes: dict[str, Any]) -> dict[str, TensorRecipe | None]:
        for column in ("tensor_view_shapes", "tensor_dtypes"):
            if not self._cells.get(column):
                raise UsageError(f"{column} is missing or empty")
        columns = {
            "shape": self._per_tensor("tensor_view_shapes", nested=True),
            "dtype": self._per_tensor("tensor_dtypes", nested=False),
            "format": self._per_tensor("tensor_formats", nested=False),
            "strides": self._per_tensor("tensor_view_strides", nested=True),
            "offset": self._per_tensor("tensor_view_offsets", nested=False),
            "storage": self._per_tensor("tensor_storage_shapes", nested=True),
            "range": self._per_tensor("input_data_ranges", nested=True),
        }
        recipes: dict[str, TensorRecipe | None] = {}
        for index, name in enumerate(self._tensors):
            fields = {key: items[index] for key, items in columns.items() if items[index] is not None}
            if "shape" not in fields:
                recipes[name] = None
            elif self._signature.kinds[name] in LIST_KINDS:
                for position, item in enumerate(_items_of_a_list(name, fields)):
                    recipes[f"{name}[{position}]"] = _recipe(name, item, attributes)
            else:
                recipes[name] = _recipe(name, fields, attributes)
        return recipes


def _scalar(dtype: Any, bounds: Any, value: Any) -> TensorRecipe:
    dtype = dtype or {bool: "bool", int: "int64"}.get(type(value), "float32")
    if value is None:
        values = _range(bounds or (None, None)).model_copy(update={"planted": False})
    else:
        values = _pinned(value)
    return TensorRecipe(dtype=parse_dtype(str(dtype)), shape=(), values=values)


def _items_of_a_list(name: str, fields: dict[str, Any]) -> list[dict[str, Any]]:
    """A cell has one more level of nesting for a list. Without it, one value stands for all the items."""
    shapes = fields["shape"]
    if not isinstance(shapes, tuple) or not all(isinstance(shape, tuple) for shape in shapes):
        raise UsageError(f"tensor_view_shapes: {name} is a list, so it needs a tuple of shapes")

    def spread(key: str, value: Any) -> list[Any]:
        is_one = not isinstance(value, tuple) or (
            key not in ("dtype", "format", "offset") and any(map(_is_number, value))
        )
        items = [value] if is_one else list(value)
        if len(items) not in (1, len(shapes)):
            raise UsageError(f"{name} has {len(shapes)} shapes, but {len(items)} items for its {key}")
        return items * len(shapes) if len(items) == 1 else items

    columns = {key: spread(key, value) for key, value in fields.items()}
    return [{key: items[position] for key, items in columns.items()} for position in range(len(shapes))]


def _recipe(name: str, fields: dict[str, Any], attributes: dict[str, Any]) -> TensorRecipe:
    fields = fields | {
        "dtype": parse_dtype(str(fields.get("dtype"))),
        "format": str(fields.get("format", "")).upper(),
    }
    fields["values"] = (
        _pinned(attributes[name]) if name in attributes else _range(fields.get("range", (None, None)))
    )
    if "storage" in fields:
        storage = validated(
            TensorRecipe, {"dtype": "", "shape": fields["storage"]}, f"tensor_storage_shapes of {name}"
        )
        fields["storage_size"] = math.prod(storage.shape)
    return validated(TensorRecipe, fields, name)


def _range(written: Any) -> Values:
    if (
        not isinstance(written, tuple)
        or not written
        or not all(item is None or _is_number(item) for item in written)
    ):
        raise UsageError(f"input_data_ranges: {str(written)[:60]} is not (low, high, extras...)")
    low, high, *extras = written * 2 if len(written) == 1 else written
    bounds = [-2 if low is None else low, 2 if high is None else high]
    return Values(numbers=[*bounds, *(extra for extra in extras if extra is not None)], planted=True)


def _pinned(written: Any) -> Values:
    def flattened(item: Any) -> list[Any]:
        return (
            [number for inner in item for number in flattened(inner)] if isinstance(item, tuple) else [item]
        )

    numbers = flattened(written)
    if not numbers or not all(map(_is_number, numbers)):
        raise UsageError(f"attributes: {str(written)[:60]} is not a list of a tensor's values")
    return Values(kind="listed", numbers=numbers)
