"""What the vendor promises, and the calls that put it to the test."""
