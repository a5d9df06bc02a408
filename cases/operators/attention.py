"""The records of the family attention."""

from __future__ import annotations

from cases.operators import attention_flash

RECORDS = [*attention_flash.RECORDS]
