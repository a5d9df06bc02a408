"""Operators that fold rows."""
