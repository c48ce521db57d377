"""Statistics on stored records: estimates, findings, rankings and change points. Reports do the wording."""
