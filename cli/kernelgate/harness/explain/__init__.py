"""Gathers the evidence of why a case is slower, after the verdict."""
