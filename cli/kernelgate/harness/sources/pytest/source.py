"""The benchmark source for pytest suites: lists their cases, and says how to load each."""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from kernelgate.harness.builds import imports
from kernelgate.harness.errors import HarnessError
from kernelgate.harness.layout import tree_of
from kernelgate.harness.measure.worker import START_SECONDS, Reply, Worker
from kernelgate.harness.sources.base import DEFAULT_TIMEOUT, Case, Discovery, Instance, Side
from kernelgate.harness.sources.loading import WorkerLoader
from kernelgate.harness.sources.pytest.own_code import OwnCode
from kernelgate.store.facts import CaseFacts


class Address(NamedTuple):
    """How to find one test."""

    benchmark: str
    """Its node's id, from the project's folder."""
    timeout: float


class PytestSource:
    """pytest's tests, run by pytest, with a `benchmark` fixture that serves the harness's turns."""

    def __init__(
        self,
        paths: Sequence[str],
        project: str,
        working_tree: Path,
        subdir: str,
        timeout: float | None,
        on_modules: Callable[[Path, Collection[str]], None],
    ) -> None:
        """`subdir` leads from a side's tree to its root. `on_modules` gets a root, and its tests' modules."""
        self._on_modules = on_modules
        self._paths, self._names, self._working_tree = paths, imports.import_names(project), working_tree
        self._own_code: dict[Side, OwnCode] = {}
        self._subdir, self._timeout = subdir, timeout or DEFAULT_TIMEOUT

    def discover(self, side: Side, packages: Collection[str] = ()) -> Discovery:
        paths = [each for each in self._paths if (side.root / each).exists()]
        with closing(_worker(side)) as worker:
            seconds = max(START_SECONDS, self._timeout)
            reply = worker.ask("discover", seconds, paths=paths, packages=[*packages, *self._names])
        if reply["status"] != "ok":
            return Discovery([], {"": reply["reason"]})
        if reply.get("lacks_pytest"):
            raise HarnessError(
                f"{side.python} has no pytest 7 or newer: install it there with what the tests need, "
                "or name the project's environment with --python"
            )
        located = {name: places[0] for name, places in reply["locations"].items() if places}
        self._require_own_code(side, located | reply["imported"])
        self._on_modules(side.root, {each["module"] for each in reply["tests"]})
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
        return _Loader(layout, self._require_own_code, is_observing=is_observing)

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

    def _require_own_code(self, side: Side, modules: Mapping[str, str]) -> None:
        if "PYTHONPATH" not in dict(side.environment):
            return  # Such a side is an interpreter, and is meant to import what it has installed.
        if side not in self._own_code:
            tree = tree_of(side.root, self._subdir).resolve()
            role = f"the {side.name or 'tree'}"
            self._own_code[side] = OwnCode(role, tree, self._working_tree, self._names)
        self._own_code[side].require(modules)


class _Loader(WorkerLoader):
    """One round's workers for a pytest suite."""

    def __init__(
        self, layout: int, on_imports: Callable[[Side, Mapping[str, str]], None], *, is_observing: bool
    ) -> None:
        """`on_imports` gets the modules that a test or its fixtures have imported."""
        super().__init__(functools.partial(_worker, layout=layout), "auto", is_observing=is_observing)
        self._on_imports = on_imports

    def _entrance(self, instance: Instance) -> dict[str, Any]:
        return {"name": instance.case.address.benchmark}

    _setup = _entrance

    def _ended(self, instance: Instance, reply: Reply) -> None:
        self._on_imports(instance.side, reply.get("imported", {}))


def _worker(side: Side, layout: int = 0) -> Worker:
    return Worker(side, layout, "sources.pytest.worker", {"root": str(side.root)})


def _holds_no_benchmark(path: Path) -> bool:
    return path.is_file() and b"benchmark" not in path.read_bytes()
