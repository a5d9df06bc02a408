"""The status that a call must return, and the known departures from it."""
