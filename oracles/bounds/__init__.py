"""Error bounds that follow from a formula. docs/numerics.md gives the rule for each step.

A formula is plain NumPy. Run over `Value`s, it gives the true result and how far a sound kernel may be off.
"""

from oracles.bounds import functions, idioms, moves, products, scans, sums
from oracles.bounds.functions import astype, erf, kept_in_range, overflowed, rounded, sigmoid, stored
from oracles.bounds.idioms import quantized
from oracles.bounds.sums import inverse_deviation, logsumexp, scaled_sum
from oracles.bounds.value import Arithmetic, Value

__all__ = [
    "Arithmetic",
    "Value",
    "astype",
    "erf",
    "functions",
    "idioms",
    "inverse_deviation",
    "kept_in_range",
    "logsumexp",
    "moves",
    "overflowed",
    "products",
    "quantized",
    "rounded",
    "scaled_sum",
    "scans",
    "sigmoid",
    "stored",
    "sums",
]
