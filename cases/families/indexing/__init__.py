"""What the records of the operators that take indices share."""
