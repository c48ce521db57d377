"""`kernelgate init`: finds a project's benchmarks, and writes the files that gate them."""
