"""Git, revisions, and the check that each side runs its own code."""
