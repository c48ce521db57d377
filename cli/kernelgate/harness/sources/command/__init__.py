"""Any shell command as a benchmark: its wall time and peak memory, or a number that it prints."""
