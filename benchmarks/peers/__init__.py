"""Other libraries, each in its best ordinary form. They load only when they are measured."""
