"""The records that a run folder holds."""
