"""Makes a plan of a kernel that a user writes."""
