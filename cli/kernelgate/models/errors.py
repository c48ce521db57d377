"""Why a model gives no cases file, or a node no case."""

IN_EXTERNAL_DATA = "a small tensor in the model's external data"

MALFORMED = (IndexError, TypeError, ValueError)
"""What reading a node raises if it lacks an input, an axis or an attribute, or if they do not agree."""


class ModelError(Exception):
    """The message gives the cause and the remedy."""


class LeftOutError(Exception):
    """Why a node gives no case, in words that follow "as"."""
