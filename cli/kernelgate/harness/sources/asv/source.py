"""The benchmark source for asv suites: lists their cases, and says how to load each."""

import functools
import importlib.util
import itertools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from kernelgate.harness.measure.protocol import COLD_SAMPLES
from kernelgate.harness.measure.worker import START_SECONDS, Worker
from kernelgate.harness.sources.asv.caches import CacheKey, SetupCaches
from kernelgate.harness.sources.asv.loader import Address, AsvLoader
from kernelgate.harness.sources.asv.results.index import direction_of
from kernelgate.harness.sources.base import DEFAULT_TIMEOUT, About, Case, Discovery, Instance, Side
from kernelgate.store.facts import CaseFacts
from kernelgate.store.params import decode_params

_NAME_OR_INTEGER = re.compile(r"-?\d+|'[^/]*'|None|True|False")
_PRESENTATION_FACTS = ("name", "source", "cpu", "gpu")

Description = Mapping[str, Any]
"""One benchmark, as the worker describes it."""


class AsvSource:
    """asv's benchmarks, run through asv-runner."""

    def __init__(
        self,
        launch_method: str = "auto",
        default_timeout: float = DEFAULT_TIMEOUT,
        timeout: float | None = None,
    ) -> None:
        """`timeout` replaces each benchmark's own."""
        self._launch_method, self._default_timeout, self._timeout = launch_method, default_timeout, timeout
        self._caches = SetupCaches(_worker)
        self._counted: set[tuple[str, ...]] = set()

    def discover(self, side: Side, packages: Collection[str] = ()) -> Discovery:
        with closing(_worker(side)) as worker:
            reply = worker.ask("discover", max(START_SECONDS, self._default_timeout), packages=list(packages))
        if reply["status"] != "ok":
            return Discovery([], {"": reply["reason"]})
        found = reply["benchmarks"]
        return Discovery(
            [case for each in found for case in _cases(each, self._address(each, found))],
            reply["faults"],
            {name: list(map(Path, paths)) for name, paths in reply["locations"].items()},
            {each["name"]: each["public"] | {"params": each["params"]} for each in found},
            list(map(Path, reply["import_path"])),
            emptiness=f"{side.root} holds no benchmark: add one, or check benchmark_dir",
        )

    def prepare(self, instance: Instance) -> None:
        self._caches.prepare(instance)

    def fall_back(self, case: Case) -> bool:
        """It may read what an earlier benchmark wrote, or use something up in a loop."""
        if self._caches.follow_earlier(case):
            return True
        if case.address.has_default_count and not case.shares_process and case.problem not in self._counted:
            self._counted.add(case.problem)
            return True
        return False

    def loader(self, layout: int, *, is_observing: bool = False) -> AsvLoader:
        start = functools.partial(_worker, layout=layout)
        return AsvLoader(start, self._launch_method, self._caches, self._counted, is_observing=is_observing)

    def close(self) -> None:
        self._caches.close()

    def _address(self, benchmark: Description, suite: Sequence[Description]) -> Address:
        def timeout_of(each: Description) -> float:
            return float(self._timeout or each["timeout"] or self._default_timeout)

        cache, earlier = None, list[str]()
        if key := benchmark["setup_cache_key"]:
            sharing = (each for each in suite if each["setup_cache_key"] == key)
            timeout = max(each["setup_cache_timeout"] or timeout_of(each) for each in sharing)
            # asv runs an inherited method for one subclass alone, though it may read each one's attributes.
            names = [
                each["name"]
                for each in suite
                if (each["setup_cache_key"], each["cache_owner"]) == (key, benchmark["cache_owner"])
            ]
            # asv's median of three or more processes leaves out the first, which alone found the folder new.
            is_kept = not benchmark["is_repeated"] and benchmark["rounds"] > COLD_SAMPLES
            cache = CacheKey(key, names[0] if benchmark["cache_owner"] else None, timeout, is_kept)
            earlier = sorted(name for name in names if name < benchmark["name"])
        return Address(
            benchmark["name"],
            timeout_of(benchmark),
            cache,
            earlier=tuple(earlier),
            has_default_count=benchmark["has_default_count"],
        )


def _worker(side: Side, layout: int = 0) -> Worker:
    return Worker(side, layout, "sources.asv.worker", {"root": str(side.root), "lent": _lent()})


@functools.cache
def _lent() -> dict[str, str]:
    """The folder that holds each package which the worker borrows from this installation."""
    specs = {name: importlib.util.find_spec(name) for name in ("asv_runner", "pympler")}
    return {
        name: str(Path(spec.origin).parents[1]) if spec and spec.origin else ""
        for name, spec in specs.items()
    }


def _cases(benchmark: Description, address: Address) -> Iterator[Case]:
    name, extras = benchmark["name"], benchmark["extras"]
    beside = benchmark["beside"] and f"{name.rpartition('.')[0]}.{benchmark['beside']}"
    for texts in itertools.product(*benchmark["params"]):
        params, reprs = decode_params(benchmark["param_names"], texts)
        places = tuple(
            None if _NAME_OR_INTEGER.fullmatch(text) else (values.index(text), len(values))
            for text, values in zip(texts, benchmark["params"], strict=True)
        )
        case = extras.get("cases", {}).get(params.get("case"), {})
        plugin = extras.get("plugins", {}).get(params.get("variant"), {})
        # A user's case or variant may change under its name, and its old times are then of something else.
        edition = ".".join(filter(None, (case.get("edition"), plugin.get("digest"))))
        facts = {
            **{key: value for key, value in case.items() if key not in _PRESENTATION_FACTS},
            "edition": edition or None,
            "plugin": plugin.get("origin"),
            "baseline": extras.get("baseline"),
            "beside": beside,
            "peer": params.get("variant") in extras.get("peers", ()) or None,
            "reprs": reprs,
        }
        yield Case(
            benchmark=name,
            suite=extras.get("suite") or benchmark["module"] or "__init__",
            params=params,
            facts=CaseFacts.from_json(facts),
            about=About(extras.get("summary", ""), case.get("source", ""), extras.get("operation")),
            version=f"{benchmark['version']}+{edition}" if edition else benchmark["version"],
            metric=benchmark["metric"],
            unit=benchmark["unit"],
            direction=direction_of(benchmark["metric"], benchmark["higher_is_better"]),
            tiers={kind: case[kind] for kind in ("cpu", "gpu") if kind in case},
            is_repeated=benchmark["is_repeated"],
            shares_process=bool(extras.get("shares_process")),
            is_uniform=bool(extras.get("uniform")),
            is_described=bool(extras.get("describes")),
            least_rounds=benchmark["rounds"],
            position=(name, *(place or text for place, text in zip(places, texts, strict=True))),
            address=address._replace(params=texts, places=places),
        )
