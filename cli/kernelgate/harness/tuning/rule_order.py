"""Where a search's ranges stand among the user's. The first rule that covers a call decides."""

import bisect
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

from kernelgate.planning.tuning import Rule

NEAR = "tuned near "
"""Starts the remark of each range that a search writes. Any other range is the user's, and stays."""


def is_searched_range(rule: Rule) -> bool:
    return not rule.is_exact and rule.remark.startswith(NEAR)


def is_new_range(rule: Rule) -> bool:
    """Whether this search wrote it. Only a rule that was read has a line."""
    return is_searched_range(rule) and not rule.line


def is_users_range(rule: Rule) -> bool:
    return not (rule.is_exact or is_searched_range(rule))


def ordered(rules: Sequence[Rule], read: Sequence[Rule]) -> list[Rule]:
    """So that no shape leaves a user's range, unless this search tuned it.

    Exact shapes come first, except those that the user has overruled. The ranges that were `read` keep their
    order, and new ones come last. A new range may replace one that stood above a user's fallback. It then has
    a second line there, for the shapes that the old one had too.
    """
    users = list(filter(is_users_range, read))
    lines = [each.line for each in users]

    def placed(rule: Rule, line: float) -> _Placed:
        before = bisect.bisect_left(lines, line)
        is_first = rule.is_exact and not any(_lies_within(rule, each) for each in users[:before])
        return _Placed(-1 if is_first else before, rule)

    new = [placed(part, old.line) for old, part in _inherited(rules, read)]
    new += [placed(each, math.inf) for each in rules if is_new_range(each)]
    kept = [placed(each, each.line) for each in rules if not is_new_range(each)]
    for each in sorted(new, key=lambda each: -_shapes_in(each.rule)):
        if not any(each.repeats(other) for other in kept):
            kept.append(each)
    return [each.rule for each in sorted(kept, key=_Placed.position)]


def overlaps(rules: Sequence[Rule]) -> Iterator[tuple[Rule, Rule]]:
    """The pairs of a user's range and a later, new range that overlap and differ in their configuration."""
    for at, own in enumerate(rules):
        for new in filter(is_new_range, rules[at:] if is_users_range(own) else ()):
            shared = _common(new, own) if own.configuration != new.configuration else None
            if shared and not any(_lies_within(shared, each) for each in rules[:at]):
                yield own, new


def overruled(read: Sequence[Rule], rules: Sequence[Rule]) -> Iterator[tuple[Rule, Rule]]:
    """Each of the user's ranges that decided a tuned shape, with that shape's new rule if that differs."""
    for new in (each for each in rules if each.is_exact and not each.line):
        old = next((each for each in read if _lies_within(new, each)), None)
        if old and is_users_range(old) and old.configuration != new.configuration:
            yield old, new


class _Placed(NamedTuple):
    """A rule with its place in the file."""

    users_before: int
    """How many of the user's ranges stand before it. -1 for an exact shape that comes first."""
    rule: Rule

    def position(self) -> tuple[str, int, bool, bool]:
        return self.rule.operation, self.users_before, is_users_range(self.rule), bool(self.rule.line)

    def repeats(self, other: Self) -> bool:
        """Whether an earlier range of the user's, or one of the same case, already says all that it says."""
        is_earlier = other.users_before + is_users_range(other.rule) <= self.users_before
        is_related = is_users_range(other.rule) or other.rule.remark == self.rule.remark
        is_same = other.rule.configuration == self.rule.configuration
        return is_earlier and is_related and is_same and _lies_within(self.rule, other.rule)


def _inherited(rules: Sequence[Rule], read: Sequence[Rule]) -> Iterator[tuple[Rule, Rule]]:
    """Each replaced range, with the parts of new ones within it that a later user's range would hide."""
    for old in (each for each in read if is_searched_range(each) and each not in rules):
        later = [each for each in read if is_users_range(each) and each.line > old.line]
        for part in (_common(each, old) for each in rules if is_new_range(each)):
            if part and not part.is_exact and any(_common(part, each) for each in later):
                yield old, part


def _shapes_in(rule: Rule) -> int:
    return math.prod(len(each) for each in rule.conditions.values() if isinstance(each, range))


def _lies_within(rule: Rule, other: Rule) -> bool:
    return _common(rule, other) == rule


def _common(rule: Rule, other: Rule) -> Rule | None:
    """The part of the rule that the other covers too."""
    if rule.operation != other.operation:
        return None
    shared = {name: _both(each, other.conditions.get(name)) for name, each in rule.conditions.items()}
    return rule._replace(conditions=shared) if all(shared.values()) else None


def _both(one: str | range, other: str | range | None) -> str | range:
    """Empty if they have no value in common."""
    if not (isinstance(one, range) and isinstance(other, range)):
        return one if one == other else ""
    divisor, step = math.gcd(one.step, other.step), math.lcm(one.step, other.step)
    steps, rest = divmod(other.start - one.start, divisor)
    # By the Chinese remainder theorem, both would have this size if they had no ends.
    size = one.start + one.step * steps * pow(one.step // divisor, -1, other.step // divisor)
    low = max(one.start, other.start)
    return range(0) if rest else range(low + (size - low) % step, min(one.stop, other.stop), step)
