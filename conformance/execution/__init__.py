"""Sends a Call to a backend, in a child process where it may crash, and has it judged."""
