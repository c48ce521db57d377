"""Reads the results folders that asv writes, in formats 1 and 2."""
