"""Faults that real libraries have had in each group of operators, and legal variants that must pass."""

from conformance.selfcheck.families import binary, comparison, movement, reduction, unary

SPECIMENS = [each for module in (unary, binary, comparison, reduction, movement) for each in module.SPECIMENS]
