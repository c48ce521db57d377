"""Holds the gate, and `asv continuous`, against changes of known size: `python -m calibration`."""
