"""Operators whose result at each place is a function of the elements there."""
