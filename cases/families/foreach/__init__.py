"""Operators that apply the record of an operator of tensors to each item of their lists."""
