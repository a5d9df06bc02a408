"""The status that a call must return, and the known deviations from it."""
