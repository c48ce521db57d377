"""Where benchmarks come from. Each source is one folder, behind the protocols of `base`."""
