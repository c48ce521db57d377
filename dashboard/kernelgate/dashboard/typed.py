"""Reads the shapes and sizes that people type."""

import math
import re

from kernelgate.planning.limits import LARGEST_SIZE

_MOST_DIMENSIONS = 8
_LONGEST_QUOTE = 40
_BRACKETED = re.compile(r"(?:torch\.Size)?\(\[(.*)\]\)|\[(.*)\]|\((.*?),?\)", re.DOTALL)
_TIMES = re.compile(r"[xX\N{MULTIPLICATION SIGN}*]")
_WHOLE_NUMBER = re.compile(r"[0-9]+|[1-9][0-9]{0,2}(?:[,_][0-9]{3})+")


class TypedError(ValueError):
    """Its message is a sentence for the reader."""


def read_size(typed: str, name: str, largest: int = LARGEST_SIZE) -> int:
    typed = typed.strip()
    digits = re.sub("[,_]", "", typed).lstrip("0")
    # The length is checked first, as int() refuses thousands of digits.
    if _WHOLE_NUMBER.fullmatch(typed) and 0 < len(digits) <= len(str(largest)) and int(digits) <= largest:
        return int(digits)
    raise TypedError(f"{name} must be a whole number from 1 to {largest:,}, not {_quoted(typed)}.")


def read_shape(typed: str) -> tuple[int, ...]:
    """The last size is M. Beside an x, a comma marks thousands; otherwise it parts the sizes."""
    inner = typed.strip()
    if bracketed := _BRACKETED.fullmatch(inner):
        inner = "".join(bracketed.groups("")).strip()
    pieces = _TIMES.split(inner) if _TIMES.search(inner) else inner.split("," if "," in inner else None)
    pieces = [piece.strip() for piece in pieces]
    if not (pieces and all(pieces)):
        raise TypedError(f"The shape {_quoted(typed)} lacks a size.")
    if len(pieces) > _MOST_DIMENSIONS:
        raise TypedError(f"The shape has {len(pieces):,} sizes; the limit is {_MOST_DIMENSIONS}.")
    if any(re.fullmatch("0[0-9]{2}", piece) for piece in pieces):
        raise TypedError(
            f"The shape {_quoted(typed)} has a size that starts with 0. Leave out thousands marks."
        )
    shape = tuple(read_size(piece, "Each size in the shape") for piece in pieces)
    if (batch := math.prod(shape[:-1])) > LARGEST_SIZE:
        raise TypedError(f"The sizes before M multiply to {batch:,}; the limit is {LARGEST_SIZE:,}.")
    return shape


def _quoted(typed: str) -> str:
    return f"“{typed[:_LONGEST_QUOTE]}{'…' if typed[_LONGEST_QUOTE:] else ''}”"
