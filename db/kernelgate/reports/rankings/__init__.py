"""The report of a ranking, for `run`, `variants` and the Variants page."""
