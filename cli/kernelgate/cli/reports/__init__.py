"""Delivers reports to the terminal and to files, and holds those that need the harness's own results."""
