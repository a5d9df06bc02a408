"""The record of an operator, and the engine that derives its calls and their truth from it."""
