"""Holds `kernelgate tune` against an exhaustive search, against itself, and against Kernel Tuner."""
