"""The records of the family attention."""

from __future__ import annotations

from cases.operators import attention_flash, attention_rotary, attention_sampling

RECORDS = [*attention_flash.RECORDS, *attention_rotary.RECORDS, *attention_sampling.RECORDS]
