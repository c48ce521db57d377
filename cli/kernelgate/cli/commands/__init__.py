"""One module for each command. Each imports its heavy needs when it runs, so --help is instant."""
