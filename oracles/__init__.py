"""What is true: float formats, rounding, ULP error, references, exact products and pads."""
