"""Builds and checks a heat's newcomers side by side, in processes that never time anything.

The driver's cache then has their programs. Compiling is most of what a new configuration costs.
"""

import os
from collections.abc import Sequence
from dataclasses import replace

from kernelgate.harness.sources.base import DropoutError, Loader, Side
from kernelgate.harness.tuning.subjects import Subject

_MOST_PROCESSES = 12
# Each process holds the case's arrays several times over, on the host and on the device.
_MOST_BYTES = 1 << 30


def process_count(subject: Subject) -> int:
    by_memory = int(_MOST_BYTES // (subject.case.facts.footprint or 1))
    return max(min(len(os.sched_getaffinity(0)), _MOST_PROCESSES, by_memory), 1)


def compile_together(loader: Loader, side: Side, subject: Subject, names: Sequence[str]) -> dict[str, str]:
    """Returns the reason of each that hung, which is not worth a second wait. The heat finds other faults."""
    if (count := process_count(subject)) < 2:
        return {}
    # A loader sets up its sides at once.
    instances = [subject.instance(name, replace(side, name=str(at % count))) for at, name in enumerate(names)]
    try:
        with loader.load(instances):
            return {}
    except DropoutError as error:
        if error.status == "failed":
            loader.close()
        return (
            {error.instance.case.params["variant"]: error.reason}
            if error.reason.startswith("timed out")
            else {}
        )
