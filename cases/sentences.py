"""Stores each message's id and arguments beside its English, in a record's `messages`."""

from __future__ import annotations

import contextlib
from typing import Annotated, Any

from pydantic import BaseModel, WrapValidator, model_serializer, model_validator

from cases.messages import (
    Message,
    restored,
    stored,
)

Sentence = Annotated[
    str, WrapValidator(lambda text, validate: text if isinstance(text, Message) else validate(text))
]
"""pydantic would make a plain str of a Message."""


def _with_messages(value: Any, known: dict[str, str]) -> Any:
    def text(each: Any) -> Any:
        return known.get(each, each) if isinstance(each, str) else each

    if isinstance(value, dict):
        return {text(key): text(item) for key, item in value.items()}
    return [*map(text, value)] if isinstance(value, list) else text(value)


class WithSentences(BaseModel):
    """A message belongs wherever its English stands. One that is damaged or fits nowhere is dropped."""

    @model_validator(mode="before")
    @classmethod
    def _restore_messages(cls, content: Any) -> Any:
        if not isinstance(content, dict) or not isinstance(content.get("messages"), list):
            return content
        known = {}
        for each in content["messages"]:
            with contextlib.suppress(ValueError):
                message = restored(each)
                known[message] = message
        return {name: _with_messages(value, known) for name, value in content.items() if name != "messages"}

    @model_serializer(mode="wrap")
    def _store_messages(self, dump: Any) -> Any:
        texts = []
        for value in self.__dict__.values():
            if isinstance(value, dict):
                texts += [*value, *value.values()]
            else:
                texts += value if isinstance(value, list) else [value]
        found = {each: stored(each) for each in texts if isinstance(each, Message) and each.arguments}
        return dump(self) | {"messages": [*found.values()]} if found else dump(self)
