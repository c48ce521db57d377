"""The report of a base against a head, for `gate`, `compare` and the Compare page."""
