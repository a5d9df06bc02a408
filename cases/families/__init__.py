"""For each kind of operator: its shapes, its inputs and its truth."""
