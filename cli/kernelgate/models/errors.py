"""Why a model gives no cases file."""


class ModelError(Exception):
    """The message gives the cause and the remedy."""
