"""A stand-in for the harness's worker process, which answers in the command's own process.

A gate on a toy project starts 14 interpreters, and they are most of its cost. With this stand-in, asv's
source and asv-runner still find, load and call the project's benchmarks, each worker with its own imports,
variables and folder. Nothing is forked, paused or timed out, so it suits only benchmarks that move a clock
of their own and leave their process alone.
"""

import importlib.util
import itertools
import json
import os
import platform
import sys
import sysconfig
import tempfile
from contextlib import chdir, contextmanager
from pathlib import Path

import asv_runner.discovery

from kernelgate.harness.measure import worker
from kernelgate.harness.sources.asv.worker import Requests
from kernelgate.harness.sources.in_worker import loops

_LIBRARY = sysconfig.get_path("stdlib")
_STANDARD_PATH = [each for each in sys.path if each.startswith(_LIBRARY) and "site-packages" not in each]
# A real worker's answers about its process, where that process is idle and cannot fork.
_PROCESS_REPLIES = {
    "start": {},
    "settle": {},
    "branch": {"branched": False},
    "is_idle": {"is_idle": True},
    "footprint": {"objects": 0, "resident_bytes": 0},
    "inspect": {"python": platform.python_version(), "packages": {}},
    "leave": {"status": "failed", "reason": "a worker that did not fork ends here"},
}


class InlineWorker:
    is_forked = False

    def __init__(self, side, layout=0, package=None, arguments=None):
        self.is_closed = self.has_started = False
        self._folder = tempfile.TemporaryDirectory(prefix="kernelgate-")
        self._variables, self._cwd = dict(side.environment), self._folder.name
        roots = self._variables.get("PYTHONPATH") or ""
        packages = (
            () if side.python == sys.executable else Path(side.python).parents[1].glob("lib/*/site-packages")
        )
        self._own_roots = [*filter(None, roots.split(os.pathsep)), *map(str, packages)]
        self._own_names = {path.stem for root in self._own_roots for path in Path(root).glob("*")}
        self._own_names.add(side.root.name)
        self._modules, self._finders = {}, list(sys.meta_path)
        if package:
            importlib.invalidate_caches()
            # A worker replaces some of this module's functions, so each has a copy.
            spec = asv_runner.discovery.__spec__
            asv_runner.discovery = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(asv_runner.discovery)
            with self._entered():
                self._requests = Requests(**arguments)

    def ask(self, do, timeout, **arguments):
        self.send(do, **arguments)
        return self.receive(timeout)

    def send(self, do, **arguments):
        self.has_started = True
        if do in _PROCESS_REPLIES:
            self._reply = _PROCESS_REPLIES[do]
            return
        with self._entered():
            try:
                self._reply = getattr(self._requests, do)(**_through_json(arguments))
            except Exception as error:
                self._reply = {"status": "failed", "reason": f"{type(error).__name__}: {error}"}

    def receive(self, timeout, grace=0):
        return {"status": "ok", **_through_json(self._reply)}

    def has_children(self):
        return False

    has_children_with_sockets = has_children

    def pause(self):
        pass

    def close(self):
        self.is_closed = True
        self._folder.cleanup()

    hang_up = close

    @contextmanager
    def _entered(self):
        """Until it ends, this process has the worker's modules, import path, variables and folder."""
        variables, outer = _set_variables(self._variables), (sys.path, sys.meta_path, sys.dont_write_bytecode)
        hidden = {name: sys.modules.pop(name) for name in self._own_names if name in sys.modules}
        known = len(sys.modules)
        sys.modules.update(self._modules)
        sys.path, sys.meta_path, sys.dont_write_bytecode = (
            self._own_roots + _STANDARD_PATH,
            self._finders,
            True,
        )
        try:
            with chdir(self._cwd):
                yield
                self._cwd = Path.cwd()
        finally:
            added = itertools.islice(reversed(sys.modules), len(sys.modules) - known)
            own = [name for name in added if name.partition(".")[0] in self._own_names]
            self._modules = {name: sys.modules.pop(name) for name in own}
            sys.modules.update(hidden)
            sys.path, sys.meta_path, sys.dont_write_bytecode = outer
            _set_variables(variables)


def _set_variables(variables):
    """Returns the values that they had. None stands for a variable that is not set."""
    before = {name: os.environ.pop(name, None) for name in variables}
    os.environ.update({name: value for name, value in variables.items() if value is not None})
    return before


def _through_json(message):
    return json.loads(json.dumps(message))


# A command's fork imports this module before any module that starts workers.
worker.Worker = InlineWorker
# The pace of the core is read after every batch, and never used with a clock of the benchmark's own.
loops._pace = lambda: 1.0
