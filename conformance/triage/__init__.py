"""Explains a fault: names its cause, shrinks it, confirms it, and writes a program that shows it."""
