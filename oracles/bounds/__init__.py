"""Error bounds that follow from a formula. docs/numerics.md gives the rule for each step.

A formula is plain NumPy. Run over `Value`s, it gives the true result and how far a sound kernel may be off.
"""

from oracles.bounds import functions, idioms, moves, products, sums
from oracles.bounds.functions import erf, sigmoid, stored
from oracles.bounds.value import Arithmetic, Value

__all__ = [
    "Arithmetic",
    "Value",
    "erf",
    "functions",
    "idioms",
    "moves",
    "products",
    "sigmoid",
    "stored",
    "sums",
]
