"""Benchmarks that are whole processes: launching one, and sharing its readings among cases."""
