"""What differs between two sides, and which cases that can reach."""
