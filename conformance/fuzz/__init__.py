"""The fuzzer: Hypothesis draws each call's structure and a recipe, and NumPy fills in the values."""
