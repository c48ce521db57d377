"""The forest's held-out scores beside scikit-learn's: `python -m calibration.forest [TABLE...]`."""

import argparse
import importlib
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from calibration.forest_tables import TABLES

MOST_SHORTFALL = 0.02
THEIRS, OURS = "sklearn.ensemble", "kernelgate.forest"


def held_out_score(module: str, table: str, seeds: Iterable[int], **params: Any) -> float:
    """R², or the mean of the classes' recalls, so that a rare class counts. Half of the rows are held out."""
    scores = []
    for seed in seeds:
        values, labels = TABLES[table](np.random.default_rng(seed))
        is_real = labels.dtype.kind == "f"
        kind = getattr(
            importlib.import_module(module), "RandomForest" + ("Regressor" if is_real else "Classifier")
        )
        forest = kind(random_state=seed, **params).fit(values[::2], labels[::2])
        values, labels = values[1::2], labels[1::2]
        if is_real:
            scores.append(forest.score(values, labels))
        else:
            is_right = forest.predict(values) == labels
            scores.append(np.mean([is_right[labels == each].mean() for each in np.unique(labels)]))
    return float(np.mean(scores))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m calibration.forest", description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES), metavar="TABLE")
    parser.add_argument("--seed", type=int, default=100, help="the first of five")
    options = parser.parse_args()
    seeds, shortfalls = range(options.seed, options.seed + 5), []
    print("| Table | scikit-learn | kernelgate | With `n_bins=128` |", "| --- " * 4 + "|", sep="\n")
    for table in options.tables:
        theirs = held_out_score(THEIRS, table, seeds, n_jobs=-1)
        ours, fixed = (held_out_score(OURS, table, seeds, n_bins=bins) for bins in (None, 128))
        print(f"| `{table}` | {theirs:.3f} | {ours:.3f} | {fixed:.3f} |", flush=True)
        shortfalls.append(theirs - ours)
    is_met = max(shortfalls) <= MOST_SHORTFALL
    print("\nmet" if is_met else "\nMISSED", f"at most {MOST_SHORTFALL} under scikit-learn", sep=": ")
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
