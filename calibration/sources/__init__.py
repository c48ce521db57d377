"""Holds the gate on pytest, Google Benchmark and commands to planted changes, beside each harness."""
