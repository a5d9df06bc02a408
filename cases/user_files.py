"""Reads the files that users write, and turns every way of going wrong into one clear line."""

from __future__ import annotations

import json
import math
import re
from pathlib import Path
from typing import Annotated, Any, TypeVar

import tomli
from pydantic import BaseModel, PlainSerializer, ValidationError

from cases.errors import UsageError, full_width_hint

MAX_BYTES = 32 * 2**20
Model = TypeVar("Model", bound=BaseModel)
# JSON has no NaN or Inf, so they are stored as text, which validation reads back.
_AS_JSON = PlainSerializer(lambda number: number if math.isfinite(number) else str(number))
StoredNumber = Annotated[int | float, _AS_JSON]


def json_text(content: object, indent: int | None = None) -> str:
    """A file name that is not UTF-8 holds surrogates. JSON escapes keep them; pydantic cannot."""
    text = json.dumps(content, indent=indent, ensure_ascii=False, separators=None if indent else (",", ":"))
    return text.encode(errors="backslashreplace").decode()


def as_json(model: BaseModel, indent: int | None = None, **options: Any) -> str:
    return json_text(model.model_dump(**options), indent)


def from_json(model: type[Model], text: str) -> Model:
    return model.model_validate(json.loads(text))


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
        if len(data) > limit:
            raise UsageError(f"{path} is past the limit of {limit // 2**20} MiB")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise UsageError(
            f"{path}, line {line}: not UTF-8 text; save it as UTF-8 (in Excel, as CSV UTF-8)"
        ) from None


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path, 2**20)
    try:
        return tomli.loads(text)
    except (tomli.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}{_about_the_line(text, error)}") from None


def _about_the_line(text: str, error: Exception) -> str:
    place = re.search(r"line (\d+),? column (\d+)", str(error))
    return full_width_hint(text.split("\n")[int(place[1]) - 1][max(int(place[2]) - 2, 0) :]) if place else ""


def read_json(path: Path, limit: int = MAX_BYTES) -> Any:
    text = read_text(path, limit)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid JSON: {error}{_about_the_line(text, error)}") from None


def validated(model: type[Model], data: object, where: object) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        reason = (
            "unknown key"
            if first["type"] == "extra_forbidden"
            else first["msg"].removeprefix("Value error, ")
        )
        raise UsageError(f"{where}: {field + ': ' if field else ''}{reason}") from None
    except UsageError as error:
        raise UsageError(f"{where}: {error}{full_width_hint(str(error))}") from None
