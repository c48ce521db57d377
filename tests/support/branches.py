"""A made-up branch, stored as nightlies would store it."""

import numpy as np

from kernelgate.store.commits import describe_commits
from kernelgate.store.records import Commit
from kernelgate.store.writing import Writer
from tests.support.results import store, timed, writable
from tests.support.showcase import save_comparison


class Branch:
    """Each commit has a cost for each case, or a status. Commits are named c0de0, c0de1 and so on."""

    def __init__(self, db, *costs, noise=0.003, project="kernelgate"):
        self._project = project
        self.db, self.costs, self._noise, self._rng = db, costs, noise, np.random.default_rng(1)

    def measurements(self, at, noise=0.003, rounds=6):
        def one(name, cost):
            if isinstance(cost, str):
                return timed(f"s.time_{name}", params={}, status=cost, reason=f"it {cost}")
            values = cost * np.exp(self._rng.normal(0, noise, (rounds, 1)))
            return timed(f"s.time_{name}", params={}, rounds=values.tolist())

        return [one(*each) for each in self.costs[at].items()]

    def measure(self, *commits, **changes):
        """Newest first, as a nightly goes."""
        for at in sorted(commits, reverse=True):
            self.store(at, self.measurements(at, self._noise, 1), **changes)
        return self

    def pair(self, base, head, noise=0.003, rounds=6):
        sides = [self.measurements(at, noise, rounds) for at in (base, head)]
        runs = [
            self.store(at, side, kind="pair", tier="gate")
            for at, side in zip((base, head), sides, strict=True)
        ]
        save_comparison(self.db, *runs, *sides)
        return self

    def store(self, at, measurements, **changes):
        run = store(
            self.db,
            measurements,
            **{"commit": f"c0de{at}", "kind": "nightly", "project": self._project, **changes},
        )
        self.describe(at, generation=at + 1, subject=f"Subject {at}")
        return run

    def describe(self, at, **facts):
        with writable(self.db) as database, Writer(database).transaction() as batch:
            describe_commits(batch, self._project, [Commit(f"c0de{at}", **facts)])
