"""How a share of a model's FLOPs reads, in a cases file and in the reports."""

NAMED_PARTS = 3
"""How many of the largest parts left out are named."""

NOT_TIME = "A share of FLOPs is not a share of time."


def flop_share(part: int, whole: int) -> str:
    """Rounded down, so that only the whole reads as 100%."""
    if 1000 * part >= whole:
        return f"{1000 * part // whole / 10:g}%"
    return f"{100_000 * part // whole / 1000:g}%" if 100_000 * part >= whole else "under 0.001%"
