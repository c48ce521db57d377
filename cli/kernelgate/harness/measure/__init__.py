"""How a time is taken: worker processes, the pilot, rounds of turns, and the runner."""
