"""Gives each Python benchmark instance the process that its launch method calls for, and loads it there."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from kernelgate.harness.measure.worker import START_SECONDS, Reply, Worker
from kernelgate.harness.sources.base import (
    Batch,
    Demands,
    DropoutError,
    Footprint,
    Instance,
    Loaded,
    Side,
    Stretch,
    Subject,
    Topic,
)

_EXIT_SECONDS = 3


class WorkerLoader(ABC):
    """One round's workers. A case's address has its `timeout`, and the `benchmark` whose module to import.

    | Launch method | An instance runs in |
    |---|---|
    | `auto` | A fork of a process that has imported its module alone, if that left no thread or open file |
    | `spawn` | A new interpreter |
    | `forkserver` | A fork of a process that has imported the suite |

    With `auto`, a case that gives one value a process makes its own import.
    Cases that share a process have one worker for each side, whatever the method.
    """

    def __init__(self, start: Callable[[Side], Worker], launch_method: str, *, is_observing: bool) -> None:
        self._start, self._launch_method, self._is_observing = start, launch_method, is_observing
        self._workers: dict[tuple[Side, int | None], Worker] = {}
        self._modules: dict[Worker, str] = {}
        """What each worker imported in its first fork."""

    def close(self) -> None:
        """Another thread may be loading meanwhile, and may even start a worker. A later call closes that."""
        workers = list(self._workers.values())
        for worker in workers:
            worker.hang_up()
        for worker in workers:
            worker.close()
        self._modules.clear()

    @contextmanager
    def load(self, instances: Sequence[Instance]) -> Iterator[Mapping[Instance, Loaded]]:
        workers = self._assign(instances)
        own = {each: worker for each, worker in workers.items() if not each.case.shares_process}
        sharing = dict.fromkeys(worker for each, worker in workers.items() if each not in own)
        loaded: dict[Instance, _Loaded] = {}
        self._launch(workers, own)
        try:
            slots = {each: _Loaded(self, each, workers[each], slot) for slot, each in enumerate(workers)}
            for instance in own:
                self._set_up([slots[instance]], loaded)
            # Their suite's promise lets the sides set these up at once: the first of each, and so on.
            queues = [[slots[each] for each in workers if workers[each] is worker] for worker in sharing]
            for wave in zip_longest(*queues):
                self._set_up(list(filter(None, wave)), loaded)
            # A setup's reference computation may have left threads spinning into another variant's turn.
            _ask_all({queue[0].instance: queue[0].worker for queue in queues}, "settle")
            yield loaded
        except DropoutError as error:
            if error.status == "skipped":  # After a failure the caller closes every worker.
                self._unload(loaded, own)
            raise
        self._unload(loaded, own)

    def give_way_to(self, *running: Worker) -> None:
        for worker in self._workers.values():
            if worker not in running:
                worker.pause()

    def _assign(self, instances: Sequence[Instance]) -> dict[Instance, Worker]:
        workers, taken = {}, Counter[Side]()
        for each in instances:
            taken[each.side] += 1
            key = each.side, None if each.case.shares_process else taken[each.side]
            if key not in self._workers or self._workers[key].is_closed:
                self._workers[key] = self._start(each.side)
            workers[each] = self._workers[key]
        return workers

    def _launch(self, workers: Mapping[Instance, Worker], own: Mapping[Instance, Worker]) -> None:
        firsts = {worker: each for each, worker in workers.items() if not worker.has_started}
        _ask_all({each: worker for worker, each in firsts.items()}, "start")
        if self._launch_method == "forkserver":
            _ask_all(own, "import_suite")
            _ask_all(own, "branch")
        elif self._launch_method == "auto":
            # A fork's peak memory lacks what the import touched, and its first call pays to copy pages.
            forking = {each: worker for each, worker in own.items() if each.case.is_repeated}
            moving = {
                each: worker
                for each, worker in own.items()
                if each not in forking or not worker.is_forked or self._modules.get(worker) != each.case.suite
            }
            _ask_all({each: worker for each, worker in moving.items() if worker.is_forked}, "leave")
            _ask_all(moving, "branch")
            importing = {each: worker for each, worker in moving.items() if each in forking}
            _ask_all(importing, "import_module_of", lambda each: {"name": each.case.address.benchmark})
            self._modules |= {worker: each.case.suite for each, worker in importing.items()}
            _ask_all(forking, "branch", lambda each: {"shares_files": False})
        _ask_all(own, "enter", self._entrance)

    @abstractmethod
    def _entrance(self, instance: Instance) -> dict[str, Any]:
        """The arguments of the request `enter`, which comes in the instance's own process."""

    @abstractmethod
    def _setup(self, instance: Instance) -> dict[str, Any]:
        """The arguments of the request `load`."""

    def _ended(self, instance: Instance, reply: Reply) -> None:  # noqa: B027 - optional
        """Gets the reply to `unload`."""

    def _set_up(self, wave: Sequence["_Loaded"], loaded: dict[Instance, "_Loaded"]) -> None:
        """Adds those that it could set up to `loaded`, also when another drops out."""
        self.give_way_to(*(each.worker for each in wave))
        sharing = {each.instance: each.worker for each in wave if each.instance.case.shares_process}
        _ask_all(sharing, "enter", self._entrance)
        for each in wave:
            each.worker.send(
                "load", slot=each.slot, is_observed=self._is_observing, **self._setup(each.instance)
            )
        replies = [each.worker.receive(_timeout(each.instance)) for each in wave]
        for each, reply in zip(wave, replies, strict=True):
            if reply["status"] == "ok":
                each.demands, loaded[each.instance] = Demands(**reply["demands"]), each
        for each, reply in zip(wave, replies, strict=True):
            _checked(each.instance, reply)

    def _unload(self, loaded: Mapping[Instance, "_Loaded"], own: Mapping[Instance, Worker]) -> None:
        skips = []
        for each in loaded.values():
            try:
                self._ended(each.instance, each.ask("unload", slot=each.slot))
            except DropoutError as error:
                if error.status == "failed":
                    raise
                skips.append(error)
        for worker in own.values():
            worker.send("leave")
        for worker in own.values():
            # A worker that did not fork ends here. One that has processes left over is of no further use.
            if worker.receive(_EXIT_SECONDS)["status"] != "ok" or worker.has_children():
                worker.close()
        if skips:
            raise skips[0]


@dataclass
class _Loaded:
    """An instance in a worker's slot."""

    loader: WorkerLoader
    instance: Instance
    worker: Worker
    slot: int
    demands: Demands = Demands()  # noqa: RUF009 - a tuple

    def ask(self, do: str, grace: float = 0, **arguments: Any) -> Reply:
        self.loader.give_way_to(self.worker)
        self.worker.send(do, **arguments)
        return _checked(self.instance, self.worker.receive(_timeout(self.instance), grace))

    def run(
        self, counts: Sequence[int], core: int | None, expected_seconds: float, limit: float | None = None
    ) -> Stretch:
        reply = self.ask("run", 2 * expected_seconds, slot=self.slot, counts=counts, core=core, limit=limit)
        # The benchmark's own children may be what kept it off its core, and that is its own cost.
        has_children = self.worker.has_children()
        batches = [
            Batch(calls, total - off_core, wall - off_core * self.demands.repetitions, paces, is_alone=True)
            if is_alone and not has_children
            else Batch(calls, total, wall, paces)
            for calls, total, wall, paces, is_alone, off_core in reply["batches"]
        ]
        return Stretch(batches, reply["core"], has_children or reply["has_threads"])

    def footprint(self) -> Footprint:
        reply = self.ask("footprint", START_SECONDS)
        return Footprint(reply["objects"], reply["resident_bytes"])

    def is_idle(self) -> bool:
        return not self.worker.has_children() and bool(self.ask("is_idle", START_SECONDS)["is_idle"])

    def settle(self) -> None:
        self.ask("settle", START_SECONDS)

    def describe(self, topic: Topic) -> Any:
        grace = START_SECONDS if topic == "space" else 0
        return self.ask("describe", grace, slot=self.slot, topic=topic)["description"]

    def observe(self, subject: Subject, **arguments: Any) -> Any:
        return self.ask("observe", slot=self.slot, subject=subject, arguments=arguments)["observation"]


def _ask_all(
    asked: Mapping[Instance, Worker], do: str, arguments: Callable[[Instance], Any] = lambda each: {}
) -> None:
    """For a step that is not timed, which the workers do at once. It counts towards no timeout."""
    for instance, worker in asked.items():
        worker.send(do, **arguments(instance))
    for instance, worker in asked.items():
        _checked(instance, worker.receive(max(START_SECONDS, _timeout(instance))))


def _timeout(instance: Instance) -> float:
    return float(instance.case.timeout or instance.case.address.timeout)


def _checked(instance: Instance, reply: Reply) -> Reply:
    if reply["status"] != "ok":
        raise DropoutError(instance, reply["status"], reply["reason"])
    return reply
