"""A pytest session that collects as the project has configured it, and then runs the tests it is told to."""

from __future__ import annotations

import contextlib
import inspect
import io
import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from .. import naming
from ..naming import NAMES
from .fixture import Benchmark

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from .loops import TestLoop

    Message = dict[str, Any]

_REPLACED_PLUGINS = ("pytest_benchmark.plugin", "pytest_codspeed.plugin")
# Options that would run the tests in other processes, trace them, or leave some of them out.
_OVERRIDES = {
    "numprocesses": 0,
    "dist": "no",
    "tx": [],
    "forked": False,
    "reruns": 0,
    "usepdb": False,
    "trace": False,
    "collectonly": False,
    "maxfail": 0,
    "lf": False,
    "doctestmodules": False,
    "memray": False,
}
_ABOUT_BENCHMARKS = re.compile("bench|perf|codspeed", re.IGNORECASE)
_LONGEST_REASON = 600

pytest.Config  # noqa: B018 - pytest 7 has it.


class Session:
    """The session's plug-in."""

    def __init__(self, root: Path, scratch: Path, on_collected: Callable[[], None]) -> None:
        """`on_collected` stands in for pytest's loop over the tests."""
        self._root, self._scratch, self._on_collected = root, scratch, on_collected
        self._items: dict[str, Any] = {}
        self._faults: dict[str, str] = {}
        self._outcome: Message = {}
        self._fixtures = _Fixtures()
        self._is_interrupted = False

    def open(self, paths: list[str]) -> str:
        """Returns why pytest ended, if it does so by itself."""
        own = [
            "--capture=no",
            "--no-header",
            "-qq",
            f"--basetemp={self._scratch / 'tests'}",
            "-o",
            f"cache_dir={self._scratch / 'cache'}",
        ]
        self._errors, self._stderr = io.StringIO(), sys.stderr
        sys.stderr = self._errors
        if not paths:
            self._on_collected()
        sys.argv = ["pytest", *own, *(f"./{each}" for each in paths)]
        code = pytest.main(sys.argv[1:], plugins=[self])
        if self._is_interrupted:
            raise KeyboardInterrupt
        lines = [line.strip() for line in self._errors.getvalue().splitlines() if line.strip()]
        told = [line for line in lines if not line.startswith(("inifile:", "rootdir:"))]
        ends = dict.fromkeys([*told[:1], *told[-1:]])
        return self._outcome.get("reason") or " ".join(ends) or f"pytest ended with code {int(code)}"

    def describe(self) -> Message:
        return {"tests": naming.describe(self._items), "faults": self._faults}

    def module_names(self) -> set[str]:
        return {"conftest", *(Path(name.partition("::")[0]).stem for name in self._items)}

    def run(self, name: str, measure: Callable[[TestLoop], None]) -> Message:
        """The reply for a test that failed or was skipped. It is empty for one that passed."""
        if (item := self._items.get(name)) is None:
            for reason in self._faults.values():
                return {"status": "failed", "reason": f"its module does not load: {reason}"}
            return {"status": "skipped", "reason": "the suite does not list it on this side"}
        self._outcome, self._fixtures.measure = {}, measure
        item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
        return self._outcome

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any, args: list[str]) -> Iterator[None]:
        sys.stderr = self._stderr  # A conftest.py may keep it.
        if hasattr(early_config.known_args_namespace, "no_cov"):
            early_config.known_args_namespace.no_cov = True
            args.append("--no-cov")
        outcome: Any = yield
        if outcome.excinfo:
            cause = getattr(outcome.excinfo[1], "cause", outcome.excinfo[1])
            self._outcome = {"reason": f"conftest.py does not load: {type(cause).__name__}: {cause}"}
        sys.stderr = self._errors

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> Iterator[None]:
        options = vars(config.option)
        options.update({name: value for name, value in _OVERRIDES.items() if name in options})
        # Many projects keep their benchmarks out of an ordinary test run in this way.
        options.update(
            {name: "" for name in ("markexpr", "keyword") if _ABOUT_BENCHMARKS.search(options[name])}
        )
        for name in ("benchmark_disable", "benchmark_skip"):
            options[name] = False
        for plugin in config.pluginmanager.get_plugins():
            if getattr(plugin, "__name__", None) in _REPLACED_PLUGINS:
                config.pluginmanager.unregister(plugin)
        config.pluginmanager.register(self._fixtures)  # The last to be registered wins.
        for name in NAMES:
            config.addinivalue_line("markers", f"{name}: a benchmark, and how it is timed")
        sys.stderr = self._stderr
        outcome: Any = yield
        if outcome.excinfo:
            self._outcome = {"reason": f"{outcome.excinfo[0].__name__}: {outcome.excinfo[1]}"}

    def pytest_internalerror(self, excinfo: Any) -> None:
        self._outcome = {"reason": _reason(excinfo)}

    def pytest_keyboard_interrupt(self, excinfo: Any) -> None:
        self._is_interrupted = excinfo.type is KeyboardInterrupt
        self._outcome = {"reason": _reason(excinfo)}

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self) -> bool:
        """pytest-timeout would count the time for which the test waits for its turns."""
        return True

    def pytest_exception_interact(self, node: Any, call: Any, report: Any) -> None:
        if report.when == "collect":
            lines = (line[1:].strip() for line in report.longreprtext.splitlines() if line.startswith("E "))
            module = self._relative(node.path)
            self._faults["" if module == "." else module] = (list(lines) or [_reason(call.excinfo)])[-1]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool:
        for item in filter(_is_benchmark, session.items):
            rest = item.nodeid.partition("::")[2].replace(str(self._root), ".")
            self._items[naming.shortened(f"{self._relative(item.path)}::{rest}")] = item
        self._on_collected()
        return True

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> Iterator[None]:
        outcome: Any = yield
        report = outcome.get_result()
        if report.failed and self._outcome.get("status") != "failed":
            reason = _reason(call.excinfo) if call.excinfo else report.longreprtext
            if lookup := getattr(report.longrepr, "errorstring", None):
                reason = lookup.splitlines()[0]
            self._outcome = {"status": "failed", "reason": reason}
        elif report.skipped and not self._outcome:
            expected = f"it is expected to fail: {getattr(report, 'wasxfail', '')}".rstrip(": ")
            reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else expected
            self._outcome = {"status": "skipped", "reason": re.sub("^Skipped: ", "", reason)}

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: Any) -> Iterator[None]:
        """A test that has only the mark is timed whole, as pytest-codspeed does."""
        if set(NAMES).isdisjoint(getattr(item, "fixturenames", ())):
            benchmark, function = Benchmark(item, self._fixtures.measure), getattr(item, "obj", item.runtest)
            is_plain = type(item) is pytest.Function and not inspect.iscoroutinefunction(function)
            attribute, whole = ("obj", function) if is_plain else ("runtest", item.runtest)
            setattr(item, attribute, lambda **fixtures: benchmark(whole, **fixtures))
        yield

    def _relative(self, path: Path) -> str:
        with contextlib.suppress(ValueError):
            return str(path.relative_to(self._root))
        return os.path.relpath(path, self._root)


class _Fixtures:
    """The plug-in that supplies the fixtures."""

    measure: Callable[[TestLoop], None]

    @pytest.fixture
    def benchmark(self, request: Any) -> Benchmark:
        return Benchmark(request.node, self.measure)

    @pytest.fixture
    def codspeed_benchmark(self, benchmark: Benchmark) -> Benchmark:
        return benchmark


def _is_benchmark(item: Any) -> bool:
    return any(name in getattr(item, "fixturenames", ()) or item.get_closest_marker(name) for name in NAMES)


def _reason(excinfo: Any) -> str:
    """The exception on one line, and the line of the test that it came through."""
    text = " ".join(f"{excinfo.typename}: {excinfo.value}".split())[:_LONGEST_REASON]
    own = [each for each in excinfo.traceback if str(each.path).startswith(str(Path.cwd()))]
    own = [each for each in own if "site-packages" not in str(each.path)]
    return f"{text} ({Path(own[-1].path).name}:{own[-1].lineno + 1})" if own else text
