"""What the kernels can run, for the graphs and passes that lower to them."""

MOST_AXES = 8

WIDEST_ATTENTION = 256
"""Of q, k and v. A task keeps its rows of the result in registers, or on a CPU in its cache."""

SCALES = (1e-30, 1e30)
"""Attention's least and greatest. Its kernels scale in float32, and may find the largest score first."""
