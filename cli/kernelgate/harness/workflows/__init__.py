"""What each command does, as a short script over sources, builds and the runner."""
