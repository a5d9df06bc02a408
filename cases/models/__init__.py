"""Turns the torch calls of a user's model into calls of the entry points that torch_npu reaches."""
