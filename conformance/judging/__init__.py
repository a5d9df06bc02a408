"""One judge for every Call, wherever it came from."""
