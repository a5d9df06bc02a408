"""Reads the vendor's case files. They hold recipes, so the values are ours and the distribution theirs."""
