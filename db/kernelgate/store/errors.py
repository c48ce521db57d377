"""Why results cannot be stored or read."""

BUSY_SECONDS = 60
"""How long a program waits for another that is writing."""


class StoreError(Exception):
    """The database cannot be used. The message gives the remedy."""


class NoDatabaseError(StoreError):
    """Nothing has been stored there yet."""


class ForeignDatabaseError(StoreError):
    """The location holds something other than a kernelgate database."""

    def __init__(self, shown: str) -> None:
        super().__init__(f"{shown} is not a kernelgate database, and was left as it is: name another")
