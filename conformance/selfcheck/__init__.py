"""Proof of what the suite catches: faulty backends that must fail, and legal ones that must pass."""
