"""The asv suites. Each module beside this file is one suite."""
