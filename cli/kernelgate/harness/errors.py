"""Why nothing can be measured."""


class HarnessError(Exception):
    """The message gives the cause and the remedy."""

    def within(self, environment: str) -> "HarnessError":
        """The same error, for one environment of a matrix that has several."""
        return HarnessError(f"in {environment}, {self}; --environment chooses another")


class NoCasesError(HarnessError):
    """What was asked for matches no case. Another environment of the matrix may have one."""


class BuildError(Exception):
    """A revision does not build or install. The message is the end of the log."""
