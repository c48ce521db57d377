"""Holds the gate, `run` and the nightly to a plain loop, on behaviours of real code."""
