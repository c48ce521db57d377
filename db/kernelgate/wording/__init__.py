"""Small helpers for sentences, which every layer's messages share. They import nothing heavy."""

import re
from collections.abc import Sequence


def count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def listed(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def distribution_key(name: str) -> str:
    """Equal for all the spellings of one Python distribution's name."""
    return re.sub(r"[-_.]+", "-", name).lower()


def one_line(text: str) -> str:
    """The text with no line break or control code."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else " " if char.isspace() else "?" for char in text)
