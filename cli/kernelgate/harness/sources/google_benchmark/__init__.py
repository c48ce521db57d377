"""Binaries that are built with Google Benchmark."""
