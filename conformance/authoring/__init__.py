"""Operators of a user's own, as an --operators file declares them."""
