"""Runs graphs on the library's kernels. No other part of `graph` imports them."""
