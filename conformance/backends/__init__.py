"""Backends turn a Call into an Outcome. They know nothing of what is expected."""
