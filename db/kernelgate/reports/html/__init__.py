"""Renders a report's blocks as one HTML file, which needs no server and no network."""
