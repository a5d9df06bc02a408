"""Polynomial models of a function, which let a sweep judge every float32 input quickly."""
