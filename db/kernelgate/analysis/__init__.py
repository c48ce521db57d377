"""Ratios, intervals and rankings. Pure functions, shared by the terminal and the dashboard."""
