"""Elementwise arithmetic as a tree, which graphs fuse and kernels compile."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

MOST_ARGUMENTS = 4
"""Arrays that one kernel reads."""


@dataclass(frozen=True)
class Argument:
    index: int


class Expression(NamedTuple):
    function: str
    """A name from elementwise/functions.cl."""
    operands: "tuple[Term, ...]"


Term = Expression | Argument | float


def spell(term: Term, argument: Callable[[int], str], number: Callable[[float], str]) -> str:
    if isinstance(term, Expression):
        return f"{term.function}({', '.join(spell(each, argument, number) for each in term.operands)})"
    return argument(term.index) if isinstance(term, Argument) else number(term)
