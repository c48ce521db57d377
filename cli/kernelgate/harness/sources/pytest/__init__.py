"""Tests that use the `benchmark` fixture or mark of pytest-benchmark or pytest-codspeed."""
