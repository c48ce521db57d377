"""max, min, sum, prod and mean over any axes."""
