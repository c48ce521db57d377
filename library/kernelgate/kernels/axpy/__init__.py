"""y += alpha * x on many vectors at once."""
