"""What changed over a stored history: the store read through the analysis."""
