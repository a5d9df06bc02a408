"""The functions of elementwise operators, each with a screen and an exact value."""
