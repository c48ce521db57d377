"""Holds the gate's times on another project's asv suite to `asv run`'s, and to a plain loop's."""
