"""Calls, dtypes, product lines and promises as plain data. A backend may import these."""
