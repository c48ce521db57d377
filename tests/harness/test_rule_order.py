"""The order of a search's ranges and the user's, held against every shape of a small grid."""

import itertools
import random

from kernelgate.harness.tuning.rule_order import is_users_range, overlaps
from kernelgate.harness.tuning.rulebook import Rulebook
from kernelgate.planning.parameters import Configuration
from kernelgate.planning.tuning import Rule, Tuning
from tests.support.sampling import sample

HOME = {"m": 8, "n": 8}
GRID = [{"m": m, "n": n} for m, n in itertools.product(range(1, 17), repeat=2)]


def random_file(rng):
    def rule(line):
        step = rng.choice((1, 1, 2, 3, 4))
        if rng.random() < 0.2:
            exact = {name: range(size, size + 1) for name, size in rng.choice(GRID).items()}
            return Rule("op", exact, Configuration("winner"), "another: 2x", line)
        if rng.random() < 0.5:
            near = {
                name: range(8 - step * rng.randrange(2), rng.randrange(9 + step, 17), step) for name in HOME
            }
            return Rule("op", near, Configuration("winner"), "tuned near it", line)
        anywhere = {name: range(rng.randrange(1, 9), rng.randrange(13, 17), step) for name in HOME}
        return Rule("op", anywhere, Configuration(f"mine{line}"), "", line)

    return [rule(line) for line in range(1, 6)]


def tuned_again(rules, corners):
    rulebook = Rulebook("device", rules)
    rulebook.settle("op", HOME, "winner", "it: 2x")
    for keys in corners:
        rulebook.extend("op", [HOME, *keys], "winner", "tuned near it")
    rulebook.retire("op", HOME)
    return rulebook.tuning()


def random_corners(rng):
    along = [{**HOME, "m": rng.randrange(1, 8)}, {**HOME, "m": rng.randrange(9, 17)}]
    return along, [dict.fromkeys(HOME, rng.choice(sizes)) for sizes in ((2, 4, 6), (10, 12, 16))]


@sample("seed", range(3))
def test_a_users_range_keeps_its_shapes_and_gains_only_those_that_the_search_gave_up(seed):
    rng, overlapping = random.Random(seed), 0
    for _ in range(60):
        before, corners = Tuning("device", random_file(rng)), random_corners(rng)
        after, alone = (tuned_again(rules, corners) for rules in (before.rules, []))
        for key in (each for each in GRID if each != HOME):
            old, new = before.rule_for("op", key), after.rule_for("op", key)
            if old and is_users_range(old):
                assert new == old
            elif alone.rule_for("op", key):
                assert str(new.configuration) == "winner"
        for own, searched in overlaps(after.rules):
            overlapping += 1
            assert any(own.covers(key) and searched.covers(key) for key in GRID)
    assert overlapping > 30


def test_the_same_search_again_leaves_the_file_as_it_is():
    rng = random.Random(1)
    for _ in range(200):
        first = tuned_again(random_file(rng), corners := random_corners(rng)).rules
        second = tuned_again([rule._replace(line=at) for at, rule in enumerate(first, 1)], corners).rules
        assert list(map(str, second)) == list(map(str, first))
