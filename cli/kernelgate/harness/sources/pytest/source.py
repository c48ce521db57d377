"""The benchmark source for pytest suites: lists their cases, and says how to load each."""

import functools
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from kernelgate.harness.builds import imports
from kernelgate.harness.errors import HarnessError
from kernelgate.harness.measure.worker import START_SECONDS, Reply, Worker
from kernelgate.harness.sources.base import DEFAULT_TIMEOUT, Case, Discovery, Instance, Side
from kernelgate.harness.sources.loading import WorkerLoader
from kernelgate.store.facts import CaseFacts


class Address(NamedTuple):
    """How to find one test."""

    benchmark: str
    """Its node's id, from the project's folder."""
    timeout: float


class PytestSource:
    """pytest's tests, run by pytest, with a `benchmark` fixture that serves the harness's turns."""

    def __init__(
        self, paths: Sequence[str], project: str, working_tree: Path, subdir: str, timeout: float | None
    ) -> None:
        """`subdir` leads from a side's tree to its root."""
        self._paths, self._project, self._working_tree = paths, project, working_tree
        self._depth, self._timeout = len(Path(subdir).parts), timeout or DEFAULT_TIMEOUT

    def discover(self, side: Side, packages: Collection[str] = ()) -> Discovery:
        names = [*imports.import_names(self._project), *imports.installed_names(self._project)]
        paths = [each for each in self._paths if (side.root / each).exists()]
        with closing(_worker(side)) as worker:
            seconds = max(START_SECONDS, self._timeout)
            reply = worker.ask("discover", seconds, paths=paths, packages=[*packages, *names])
        if reply["status"] != "ok":
            return Discovery([], {"": reply["reason"]})
        if reply.get("lacks_pytest"):
            raise HarnessError(
                f"{side.python} has no pytest 7 or newer: install it there with what the tests need, "
                "or name the project's environment with --python"
            )
        self._require_own_code(side, reply, names)
        faults = reply["faults"]
        others = {name: faults.pop(name) for name in list(faults) if _holds_no_benchmark(side.root / name)}
        unloaded = "".join(
            f", and {name} does not load ({reason})" for name, reason in list(others.items())[:1]
        )
        return Discovery(
            [self._case(each) for each in reply["tests"]],
            faults,
            {name: list(map(Path, paths)) for name, paths in reply["locations"].items()},
            import_path=list(map(Path, reply["import_path"])),
            other_faults=others,
            emptiness=f"no test in {' or '.join(self._paths)} has the fixture or the mark `benchmark`"
            f"{unloaded}: give --pytest the path of some",
        )

    def prepare(self, instance: Instance) -> None:
        pass

    def fall_back(self, case: Case) -> bool:
        return False

    def loader(self, layout: int, *, is_observing: bool = False) -> WorkerLoader:
        start: Callable[[Side], Worker] = functools.partial(_worker, layout=layout)
        return _Loader(start, "auto", is_observing=is_observing)

    def close(self) -> None:
        pass

    def _case(self, test: Mapping[str, Any]) -> Case:
        return Case(
            benchmark=test["function"],
            suite=test["module"],
            params=test["params"],
            facts=CaseFacts(own_name=test["name"]),
            version=test["version"],
            address=Address(test["name"], self._timeout),
        )

    def _require_own_code(self, side: Side, reply: Reply, names: Collection[str]) -> None:
        """An installed copy of the project, or an editable one of the working tree, may come first."""
        if "PYTHONPATH" not in dict(side.environment):
            return  # Such a side is an interpreter, and is meant to import what it has installed.
        tree = (side.root, *side.root.parents)[self._depth].resolve()
        for name, places in (*reply["imported"].items(), *reply["locations"].items()):
            for place in (Path(each).resolve() for each in places[:1]):
                is_named = name in names and name not in sys.stdlib_module_names
                if not imports.is_within(place, tree) and (
                    is_named or imports.is_within(place, self._working_tree)
                ):
                    raise HarnessError(
                        f"the tests of {f'the {side.name}' if side.name else 'the tree'} would import {name} "
                        f"from {place}, which is not that side's own: set source-roots to the folder that "
                        "holds it, and build any compiled part in place with --build"
                    )


class _Loader(WorkerLoader):
    """One round's workers for a pytest suite."""

    def _entrance(self, instance: Instance) -> dict[str, Any]:
        return {"name": instance.case.address.benchmark}

    _setup = _entrance


def _worker(side: Side, layout: int = 0) -> Worker:
    return Worker(side, layout, "sources.pytest.worker", {"root": str(side.root)})


def _holds_no_benchmark(path: Path) -> bool:
    return path.is_file() and b"benchmark" not in path.read_bytes()
