"""Hides the backend options that look like secrets, since run folders and their pages are sent to others."""

from __future__ import annotations

import re
from typing import Any

from cases.user_files import Model
from reports.schema.records import Options

HIDDEN = "***"
_WORDS = (
    r"token|passw|passphrase|passcode|pwd|secret|key|cred|auth|cookie|session|signature|jwt"
    r"|(?<![a-z])(?:pass|pw|pin|sig|ak|sk)(?![a-z])"
)
# The first group of each is what comes before the secret.
_SECRETS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"([:,?&;](?=[\w. -]*?(?:{_WORDS}))[\w. -]+=\s*)([^,]+)",
        r"(://)([^,]+)(?=@)",
        r"(=)([^,:/@]+:(?!//)[^,]*)(?=@)",
        r"(\b(?:bearer|basic)\s+)([^,]+)",
    )
]
_SPECS = ("backend", "against")
# The fields that hold a backend's own words, in which it may repeat an option.
_QUOTING = {
    *("backend", "versions", "symbols", "cannot_express", "why", "not_covered"),
    *("message", "detail", "details", "actual", "skipped", "unjudged", "messages"),
}
_SHORTEST_QUOTED = 4  # anything shorter would also match the numbers in a message


def hide(spec: str) -> str:
    for pattern in _SECRETS:
        spec = pattern.sub(rf"\1{HIDDEN}", spec)
    return spec


def without_secrets(record: Model, options: Options) -> Model:
    """The record, with what is secret in the options' backends hidden wherever it stands."""
    specs = f"{options.backend},{options.against or ''}"
    if hide(specs) == specs:
        return record
    found = [match[2].strip() for pattern in _SECRETS for match in pattern.finditer(specs)]
    found += [part for each in found for part in (each.partition(":")[2], each.partition("&")[0])]
    secrets = sorted((each for each in found if len(each) >= _SHORTEST_QUOTED), key=len, reverse=True)

    def cleaned(value: Any, field: str) -> Any:
        if isinstance(value, dict) and field in _QUOTING:
            return {cleaned(key, field): cleaned(item, field) for key, item in value.items()}
        if isinstance(value, dict):
            return {key: cleaned(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [cleaned(item, field) for item in value]
        if isinstance(value, str) and field in _SPECS and hide(value) != value:
            return hide(value)
        if isinstance(value, str) and field in _QUOTING:
            for secret in secrets:
                value = value.replace(secret, HIDDEN)
        return value

    return record.model_validate(cleaned(record.model_dump(), ""))
