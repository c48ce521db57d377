"""Imports a suite's modules, and describes its benchmarks."""

from __future__ import annotations

import importlib
import inspect
import pkgutil
import re
import traceback
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...in_worker.imports import ImportWatch
from . import timing

if TYPE_CHECKING:
    from collections.abc import Iterator

    Message = dict[str, Any]


class Suite:
    """A folder of asv benchmarks."""

    def __init__(self, root: str) -> None:
        from asv_runner import _aux, discovery

        self._root = root
        self._faults: dict[str, str] = {}
        # asv gives up on all modules when one does not load; a gate must say which, and on which side.
        self._discovery, self._make_benchmark = discovery, discovery._get_benchmark
        discovery.disc_modules, discovery._get_benchmark = self._modules, self._benchmark
        _aux.update_sys_path(root)
        discovery.update_sys_path = lambda root: None  # Or each load would add a finder for imports to ask.
        inspect.getsource(
            _explained
        )  # This compiles the tokenizer once, which takes each fork 5 ms otherwise.

    def discover(self, packages: list[str]) -> Message:
        imports = ImportWatch(packages)
        found = {each.name: _describe(each) for each in self._discovery.disc_benchmarks(self._root)}
        return {"benchmarks": list(found.values()), "faults": self._faults, **imports.reply()}

    def import_all(self) -> None:
        list(self._modules(Path(self._root).name))

    def import_module_of(self, name: str) -> None:
        """Where the name tells it, as asv-runner reads names. `find` searches for any other."""
        parts = name.split(".")
        for module in (parts[:-1], parts[:-2]):
            if module and Path(f"{Path(self._root, *module)}.py").is_file():
                importlib.import_module(".".join([Path(self._root).name, *module]))
                return

    def find(self, name: str) -> Any:
        return self._discovery.get_benchmark_from_name(self._root, name)

    def _modules(self, name: str, ignore_import_errors: bool = False) -> Iterator[Any]:
        try:
            module = importlib.import_module(name)
        except (Exception, SystemExit) as error:
            self._faults[name.partition(".")[2]] = _explained(error)
            return
        yield module
        for inner in pkgutil.iter_modules(getattr(module, "__path__", []), f"{name}."):
            yield from self._modules(inner.name)

    def _benchmark(self, name: str, module: Any, *owner_and_function: Any) -> Any:
        try:
            return self._make_benchmark(name, module, *owner_and_function)
        except Exception as error:
            self._faults[module.__name__.partition(".")[2]] = _explained(error)
            return None


def param_texts(benchmark: Any) -> list[list[str]]:
    """asv's reprs, less the addresses inside them, which differ from process to process."""
    axes = []
    for values in benchmark.params:
        texts = [re.sub(r" at 0x[0-9a-f]+>", ">", value) for value in values]
        axes.append([f"{text} ({at})" if texts.count(text) > 1 else text for at, text in enumerate(texts)])
    return axes


def _describe(benchmark: Any) -> Message:
    attributes = ("name", "version", "param_names", "setup_cache_key")
    timeouts = {key: getattr(benchmark, key) for key in ("timeout", "setup_cache_timeout")}
    cache, is_higher_better = benchmark._setup_cache, timing.declared(benchmark, "higher_is_better")
    extras = (getattr(source, "kernelgate", None) for source in benchmark._attr_sources)
    return {
        **{key: getattr(benchmark, key) for key in attributes},
        **{key: None if seconds is None else float(seconds) for key, seconds in timeouts.items()},
        "cache_owner": _class_name(cache.__self__) if inspect.ismethod(cache) else None,
        "metric": timing.metric_of(benchmark),
        "unit": str(benchmark.unit),
        "higher_is_better": None if is_higher_better is None else bool(is_higher_better),
        "module": benchmark._attr_sources[-1].__name__.partition(".")[2],
        "params": param_texts(benchmark),
        "is_repeated": timing.is_repeated(benchmark),
        "has_default_count": timing.has_default_count(benchmark),
        "rounds": getattr(benchmark, "rounds", 1),
        "beside": getattr(benchmark, "beside", None),
        "public": {
            key: value
            for key, value in vars(benchmark).items()
            if not key.startswith("_") and (isinstance(value, (str, int, float)) or key == "param_names")
        },
        "extras": next((extra for extra in extras if isinstance(extra, dict)), {}),
    }


def _class_name(owner: Any) -> str:
    kind = owner if isinstance(owner, type) else type(owner)
    return f"{kind.__module__}.{kind.__qualname__} {id(kind)}"  # A factory's classes may share a name.


def _explained(error: BaseException) -> str:
    traceback.print_exc()
    return f"{type(error).__name__}: {error}"
