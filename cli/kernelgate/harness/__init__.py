"""The measuring engine: asv benchmarks in live workers that take turns."""
