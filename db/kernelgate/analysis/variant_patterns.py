"""Turns the names and shell-style patterns of `--variant` into the names that they stand for."""

from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from kernelgate.analysis.naming import Named

_MOST_NAMED = 40


class UnknownVariantError(ValueError):
    """A name or a pattern stands for no variant. The message lists the valid names."""


def variants_of(cases: Iterable[Named]) -> list[str]:
    return list(dict.fromkeys(str(case.params["variant"]) for case in cases if "variant" in case.params))


def is_pattern(text: str) -> bool:
    return any(char in text for char in "*?[")


def matching(text: str, known: Collection[str]) -> list[str]:
    """A variant's exact name means that variant alone, even if it reads as a pattern."""
    return [text] if text in known else [name for name in known if fnmatchcase(name, text)]


def expand(texts: Iterable[str], known: Collection[str]) -> tuple[str, ...]:
    """A text that matches nothing is kept, since an empty choice would mean every variant."""
    return tuple(dict.fromkeys(name for text in texts for name in matching(text, known) or [text]))


def require_matches(
    texts: Iterable[str], known: Collection[str], offered: Collection[str], option: str = "--variant"
) -> None:
    """Each text must stand for one of `offered`, which are those of `known` that the chosen cases have."""
    for text in texts:
        if not any(name in offered for name in matching(text, known)):
            remedy = f"use {valid_names(offered)}" if offered else "they have no such parameter, so drop it"
            verb = "matches none of" if is_pattern(text) and text not in known else "is not among"
            raise UnknownVariantError(f"{option} {text!r} {verb} the chosen cases' variants: {remedy}")


def valid_names(names: Collection[str]) -> str:
    """For an error's remedy."""
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(list(names)[:_MOST_NAMED]) + more
