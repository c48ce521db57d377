"""asv projects: their configuration, environments, benchmarks and result files."""
