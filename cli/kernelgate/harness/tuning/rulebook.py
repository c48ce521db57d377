"""Builds a tuning file's rules from the results of a search, on top of those that the file had."""

import math
from collections.abc import Sequence

from kernelgate.harness.tuning.neighbours import STEPS
from kernelgate.planning.parameters import Configuration
from kernelgate.planning.tuning import Key, Rule, Tuning
from kernelgate.planning.variants import UNTUNED

NEAR = "tuned near "
"""Starts the remark of each range that a search writes. Any other range is the user's, and stays."""


class Rulebook:
    """The rules so far. One for a tuned shape comes before any for a range of shapes."""

    def __init__(self, device: str, rules: Sequence[Rule]) -> None:
        self._device, self._rules = device, list(rules)

    def settle(self, operation: str, key: Key, configuration: str, remark: str) -> None:
        """What a shape was tuned to."""
        self._rules = [each for each in self._rules if not (each.is_exact and _covers(each, operation, key))]
        self._rules.insert(0, _spanning(operation, [key], configuration, remark))

    def extend(self, operation: str, keys: Sequence[Key], configuration: str, remark: str) -> None:
        """To all shapes between the keys, if those are of one kind. The user's ranges come first."""
        if len({tuple(each for each in key.values() if isinstance(each, str)) for key in keys}) > 1:
            return
        rule = _spanning(operation, keys, configuration, remark)
        if any(_is_users_range(each) for each in self._rules if each[:2] == rule[:2]):
            return
        self._rules = [each for each in self._rules if each[:2] != rule[:2]]
        users = [
            at for at, each in enumerate(self._rules) if each.operation == operation and _is_users_range(each)
        ]
        self._rules.insert(max(users, default=-1) + 1, rule)

    def retire(self, operation: str, key: Key) -> None:
        """Drops the ranges that earlier searches wrote around a shape, once this one knows better."""
        self._rules = [
            each
            for each in self._rules
            if not (each.line and is_searched_range(each) and _covers(each, operation, key))
        ]

    def withdraw(self, rule: Rule) -> None:
        self._rules.remove(rule)

    def naming(self, operation: str, configuration: str) -> list[Rule]:
        return [
            each
            for each in self._rules
            if (each.operation, str(each.configuration)) == (operation, configuration)
        ]

    def choice_at(self, operation: str, key: Key) -> str | None:
        rule = self.tuning().rule_for(operation, key)
        return str(rule.configuration) if rule else None

    @property
    def configurations(self) -> list[str]:
        return [
            name for name in dict.fromkeys(str(each.configuration) for each in self._rules) if name != UNTUNED
        ]

    def tuning(self) -> Tuning:
        """A shape that keeps the built-in choice has a rule too, so that no range ever claims it."""
        return Tuning(self._device, sorted(self._rules, key=lambda each: (each.operation, not each.is_exact)))


def is_searched_range(rule: Rule) -> bool:
    return not rule.is_exact and rule.remark.startswith(NEAR)


def _is_users_range(rule: Rule) -> bool:
    return not (rule.is_exact or is_searched_range(rule))


def _covers(rule: Rule, operation: str, key: Key) -> bool:
    return rule.operation == operation and rule.covers(key)


def _spanning(operation: str, keys: Sequence[Key], configuration: str, remark: str) -> Rule:
    conditions: dict[str, str | range] = {}
    for name, first in keys[0].items():
        sizes = [int(key[name]) for key in keys if not isinstance(first, str)]
        conditions[name] = (
            range(min(sizes), max(sizes) + 1, math.gcd(STEPS[-1], *sizes)) if sizes else str(first)
        )
    return Rule(operation, conditions, Configuration.parse(configuration), remark)
