"""Movements of data, stated as the position that each output element comes from."""
