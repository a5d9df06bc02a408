"""Runs the planned checks in one process, and turns each into a Result."""
