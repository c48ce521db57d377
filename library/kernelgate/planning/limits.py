"""What the kernels can run, for the passes that lower to them."""

WIDEST_ATTENTION = 256
"""Of q, k and v. A task keeps its rows of the result in registers, or on a CPU in its cache."""
