"""Reads the vendor's pages into facts, and holds those of the bundled releases."""
