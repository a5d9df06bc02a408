"""How far a result is off, and whether that is inside its limit."""
