"""Builds a tuning file's rules from the results of a search, on top of those that the file had."""

import bisect
import math
from collections.abc import Callable, Sequence
from typing import cast

from kernelgate.harness.tuning.neighbours import FARTHEST, span_of
from kernelgate.harness.tuning.rule_order import (
    NEAR,
    is_new_range,
    is_searched_range,
    is_users_range,
    ordered,
)
from kernelgate.planning.parameters import Configuration
from kernelgate.planning.tuning import Key, Rule, Tuning
from kernelgate.planning.variants import UNTUNED

# Within this factor in every size, the ranges of two shapes can meet.
_NEIGHBOURLY = FARTHEST**2


class Rulebook:
    """The rules so far."""

    def __init__(self, device: str, rules: Sequence[Rule]) -> None:
        self._device, self._rules = device, list(rules)
        self._read = tuple(rules)
        self._homes: dict[tuple[str, str], Key] = {}
        """The tuned shape of each new range, by its operation and its remark."""

    def settle(self, operation: str, key: Key, configuration: str, remark: str) -> None:
        """What a shape was tuned to."""
        self._rules = [each for each in self._rules if not (each.is_exact and _covers(each, operation, key))]
        self._rules.insert(0, _spanning(operation, [key], configuration, remark))
        self._keep_apart()

    def extend(self, operation: str, keys: Sequence[Key], configuration: str, remark: str) -> None:
        """To all shapes between the keys, if those are of one kind. The first is the tuned shape's."""
        if any(words_of(key) != words_of(keys[0]) for key in keys):
            return
        rule = _spanning(operation, keys, configuration, remark)
        self._rules = [rule, *(each for each in self._rules if each[:2] != rule[:2] or is_users_range(each))]
        self._homes[operation, remark] = keys[0]
        self._keep_apart()

    def make_way(self, operation: str, key: Key, is_harmless: Callable[[Configuration], bool]) -> None:
        """Takes the earlier ranges of other configurations off a shape that was just settled.

        That of a neighbouring shape ends halfway, if its configuration `is_harmless` here. The others go.
        """
        choice = self.choice_at(operation, key)
        for rule in self._earlier_ranges(operation, key):
            if rule.configuration != choice:
                home = self._home_of(rule)
                self._replace(
                    rule, _cut_between(rule, home, key) if home and is_harmless(rule.configuration) else None
                )

    def retire(self, operation: str, key: Key) -> None:
        """Drops a shape's earlier ranges, once this search knows better. Those of its neighbours stay."""
        for rule in self._earlier_ranges(operation, key):
            if self._home_of(rule) in (None, key):
                self.withdraw(rule)

    def withdraw(self, rule: Rule) -> None:
        self._rules.remove(rule)

    def rules_of(self, operation: str) -> list[Rule]:
        return [each for each in self._rules if each.operation == operation]

    def choices_near(self, operation: str, key: Key) -> list[Configuration]:
        """The configurations of the nearby shapes that have a rule of their own, nearest first."""
        shapes = [
            (max(_distances(key, other).values(), default=0), rule.configuration)
            for rule, other in self._exact(operation)
            if words_of(other) == words_of(key)
        ]
        return [
            each for distance, each in sorted(shapes) if distance < _NEIGHBOURLY and each.variant != UNTUNED
        ]

    def choice_at(self, operation: str, key: Key) -> Configuration:
        rule = self.tuning().rule_for(operation, key)
        return rule.configuration if rule else Configuration(UNTUNED)

    @property
    def configurations(self) -> list[str]:
        return [
            name for name in dict.fromkeys(str(each.configuration) for each in self._rules) if name != UNTUNED
        ]

    def tuning(self) -> Tuning:
        """A shape that keeps the built-in choice has a rule too, so that no range ever claims it."""
        return Tuning(self._device, ordered(self._rules, self._read))

    def _exact(self, operation: str) -> list[tuple[Rule, Key]]:
        return [(each, _key_of(each)) for each in self.rules_of(operation) if each.is_exact]

    def _earlier_ranges(self, operation: str, key: Key) -> list[Rule]:
        """Those that earlier searches wrote, and that cover the shape."""
        return [
            each
            for each in self.rules_of(operation)
            if each.line and is_searched_range(each) and each.covers(key)
        ]

    def _home_of(self, earlier: Rule) -> Key | None:
        """The tuned shape that a range's remark names, if that shape still has the range's configuration."""
        for exact, key in self._exact(earlier.operation):
            is_named = NEAR + exact.remark.rpartition(": ")[0] == earlier.remark
            if is_named and exact.configuration == earlier.configuration and earlier.covers(key):
                return key
        return None

    def _replace(self, rule: Rule, shorter: Rule | None) -> None:
        at = self._rules.index(rule)
        self._rules[at : at + 1] = [shorter] if shorter and not shorter.is_exact else []

    def _keep_apart(self) -> None:
        """A new range ends halfway to a shape with another choice, so it cannot hide that one's range."""
        for rule in list(filter(is_new_range, self._rules)):
            shorter, home = rule, self._homes[rule.operation, rule.remark]
            for exact, other in self._exact(rule.operation):
                if exact.configuration != rule.configuration and self._intrudes(shorter, exact, other):
                    shorter = _cut_between(shorter, home, other)
            self._replace(rule, shorter)

    def _intrudes(self, rule: Rule, exact: Rule, key: Key) -> bool:
        """Whether the rule covers a tuned shape, or overlaps a range that extends that shape's choice."""
        ranges = filter(is_searched_range, self.rules_of(rule.operation))
        theirs = (each for each in ranges if each.configuration == exact.configuration and each.covers(key))
        return rule.covers(key) or any(_overlap(rule, each) for each in theirs)


def are_of_one_case(one: Rule, other: Rule) -> bool:
    """Of two searched ranges. Cases of different searches may share a name."""
    return (one.remark, one.configuration) == (other.remark, other.configuration) and _overlap(one, other)


def _covers(rule: Rule, operation: str, key: Key) -> bool:
    return rule.operation == operation and rule.covers(key)


def _overlap(one: Rule, other: Rule) -> bool:
    def meet(own: str | range, theirs: str | range | None) -> bool:
        if isinstance(own, range) and isinstance(theirs, range):
            return own[0] <= theirs[-1] and theirs[0] <= own[-1]
        return own == theirs

    return all(meet(each, other.conditions.get(name)) for name, each in one.conditions.items())


def _key_of(exact: Rule) -> Key:
    return {name: each[0] if isinstance(each, range) else each for name, each in exact.conditions.items()}


def words_of(key: Key) -> dict[str, str | None]:
    """Equal for the shapes of one kind, which differ only in their sizes."""
    return {name: each if isinstance(each, str) else None for name, each in key.items()}


def _distances(key: Key, other: Key) -> dict[str, float]:
    """For each size, the larger over the smaller."""
    pairs = {name: (each, int(other[name])) for name, each in key.items() if not isinstance(each, str)}
    return {name: max(pair) / max(min(pair), 1) for name, pair in pairs.items()}


def _cut_between(rule: Rule, home: Key, other: Key) -> Rule:
    """Along the size in which the other shape differs most from the rule's own."""
    if home == other:  # A second case has the same shape, and chose otherwise.
        return _spanning(rule.operation, [home], str(rule.configuration), rule.remark)
    distances = _distances(home, other)
    name = max(distances, key=distances.__getitem__)
    sizes, own, foreign = cast(range, rule.conditions[name]), int(home[name]), int(other[name])
    middle = bisect.bisect(sizes, math.sqrt(own * foreign))
    kept = sizes[:middle] if own < foreign else sizes[middle:]
    return rule._replace(conditions={**rule.conditions, name: kept})


def _spanning(operation: str, keys: Sequence[Key], configuration: str, remark: str) -> Rule:
    conditions: dict[str, str | range] = {}
    for name, first in keys[0].items():
        sizes = [int(key[name]) for key in keys if not isinstance(first, str)]
        conditions[name] = span_of(sizes) if sizes else str(first)
    return Rule(operation, conditions, Configuration.parse(configuration), remark)
