"""An asv project's configuration and environments. Only this and `building` use asv's internals."""

import contextlib
import copy
import io
import logging
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from asv import config, util
from asv import environment as environments
from asv.plugin_manager import plugin_manager

from kernelgate.harness.builds.repository import digest_of, fingerprints, git_or_nothing
from kernelgate.harness.errors import HarnessError
from kernelgate.harness.sources.asv.building import LEFTOVERS, RevisionBuild
from kernelgate.harness.sources.asv.mirror import update_results
from kernelgate.harness.sources.asv.source import AsvSource
from kernelgate.harness.sources.base import Build, Side
from kernelgate.store.database import Database
from kernelgate.store.records import Run

SIZE_LIMIT = 1 << 17

_TOOLS = {"rattler": "py-rattler beside kernelgate", "uv": "uv", "conda": "conda"}
"""What each type of environment needs. These fetch a Python themselves."""
_LAUNCH_METHODS = ("auto", "spawn", "forkserver")
_COMMANDS = (list, str, type(None))
_KINDS: dict[str, tuple[type, ...]] = {
    "project": (str,),
    "repo": (str,),
    "repo_subdir": (str,),
    "benchmark_dir": (str,),
    "env_dir": (str,),
    "results_dir": (str,),
    "html_dir": (str,),
    "environment_type": (str, type(None)),
    "pythons": (list,),
    "matrix": (dict,),
    "exclude": (list,),
    "include": (list,),
    "plugins": (list,),
    "branches": (list,),
    "show_commit_url": (str, type(None)),
    "default_benchmark_timeout": (int, float),
    "install_timeout": (int, float),
    "build_command": _COMMANDS,
    "install_command": _COMMANDS,
    "uninstall_command": _COMMANDS,
}


class AsvProject:
    """A project with an asv.conf.json."""

    runs_python = True

    def __init__(self, path: Path, shown_as: str | None = None) -> None:
        self.config_path, self.folder = path, path.parent
        self._shown_as = shown_as or str(path)
        try:
            if path.stat().st_size > SIZE_LIMIT:
                raise ValueError(f"it is larger than {SIZE_LIMIT >> 10} KiB")
            with _quietly():
                self._conf = config.Config.load(str(path))
        except (util.UserError, ValueError, TypeError, OSError, RecursionError) as error:
            raise self._invalid(
                str(error).replace(str(path), path.name).replace("<string>:", "line ")
            ) from error
        for key, kinds in _KINDS.items():
            if not isinstance(value := getattr(self._conf, key), kinds):
                raise self._invalid(f"{key} cannot be {value!r}")
        if self._conf.launch_method not in (None, *_LAUNCH_METHODS):
            raise self._invalid(f"launch_method must be one of {', '.join(_LAUNCH_METHODS)}")
        self.name: str = self._conf.project
        self.repo: str = self._conf.repo
        self.repo_subdir: str = self._conf.repo_subdir
        self.benchmarks = Path(os.path.normpath(self.folder / self._conf.benchmark_dir))
        self.results = Path(os.path.normpath(self.folder / self._conf.results_dir))
        self.commit_url: str | None = self._conf.show_commit_url

    @property
    def branches(self) -> list[str]:
        """Where the configuration names none, asv's own choice comes first."""
        if named := next(iter(self._conf.branches), None):
            return [str(named)]
        return [
            git_or_nothing(self.folder, "config", "init.defaultBranch") or "master",
            "origin/HEAD",
            "main",
            "HEAD",
        ]

    @property
    def outputs(self) -> list[Path]:
        """The folders that asv itself writes."""
        return [self.folder / getattr(self._conf, key) for key in ("env_dir", "results_dir", "html_dir")]

    def at(self, path: Path, shown_as: str) -> "AsvProject | None":
        return AsvProject(path, shown_as) if path.is_file() else None

    def require_benchmarks(self) -> None:
        if not (self.benchmarks / "__init__.py").is_file():
            raise self._invalid(f"its benchmark_dir, {self._conf.benchmark_dir!r}, holds no __init__.py")

    def suite_files(self) -> dict[str, str]:
        return fingerprints(self.benchmarks)

    def suite_digest(self) -> str:
        return digest_of(self.benchmarks, self.outputs)

    def regression_thresholds(self) -> tuple[tuple[re.Pattern[str], float], ...]:
        return self._by_pattern("regressions_thresholds", _threshold)

    def regression_first_commits(self) -> tuple[tuple[re.Pattern[str], str | None], ...]:
        return self._by_pattern("regressions_first_commits", _revision)

    def environment_names(self) -> list[str]:
        with self._inside():
            return [each.name for each in self._environments(Path(os.devnull))]

    def source(self, timeout: float | None = None) -> AsvSource:
        return AsvSource(
            self._conf.launch_method or "auto", float(self._conf.default_benchmark_timeout), timeout
        )

    def variable_sets(self) -> dict[str, dict[str, str]]:
        sets = [
            {str(name): str(value) for (kind, name), value in entry.items() if kind in ("env", "env_nobuild")}
            for entry in self._matrix()
        ] or [{}]
        varying = sorted(
            {name for one in sets for name in one if any(each.get(name) != one[name] for each in sets)}
        )
        own = {"ASV": "true", "ASV_PROJECT": self.name, "ASV_CONF_DIR": str(self.folder)}
        return {
            "-".join(f"{name}{each[name]}" if name in each else f"no{name}" for name in varying): own | each
            for each in sets
        }

    def in_folder(self, tree: Path, spare: Path) -> Build:
        return Build(Side(self.benchmarks), tree)

    def unmeasured(self, *, is_built: bool) -> list[str]:
        matrix = self._matrix()
        if is_built:
            with self._inside():
                found = {str(each.python) for each in self._environments(Path(os.devnull))}
            pythons = dict.fromkeys(str(entry["python", None]) for entry in matrix)
            return [f"Python {each}, which is not installed" for each in pythons if each not in found]
        installed = dict.fromkeys(key for entry in matrix for key in entry if key[0] in ("python", "req"))
        varying = (key for key in installed if len({entry.get(key) for entry in matrix}) > 1)
        return [f"other versions of {name or 'Python'}, which only revisions can have" for _, name in varying]

    def publish(self, database: Database, runs: Sequence[Run], index: Mapping[str, Any]) -> Iterator[str]:
        if not runs:
            return
        name = runs[0].environment.name
        with self._inside():
            chosen = next(each for each in self._environments(Path(os.devnull)) if each.name == name)
        facts = {key: getattr(chosen, key) for key in ("python", "requirements", "env_vars")}
        yield from update_results(self.results, database, runs, {"env_name": name, **facts}, index)

    def build(self, environment: str, home: Path, tree: Path, commit: str) -> Build:
        """Installs the tree in the named environment under `home`, unless `commit` is installed there."""

        def under(folder: Path) -> Any:
            return next(each for each in self._environments(folder) if each.name == environment)

        with self._inside():
            chosen = RevisionBuild(self._conf, tree, commit, home.parent).install(under, home)
        python = Path(chosen.find_executable("python"))
        variables = {
            **chosen.env_vars,
            **chosen._global_env_vars,
            # These two are set only by a fresh build, which would make the sides unlike.
            "ASV_BUILD_DIR": None,
            "ASV_BUILD_CACHE_DIR": None,
            "PATH": f"{python.parent}{os.pathsep}{os.environ.get('PATH', '')}",
            "PYTHONPATH": chosen.env_vars.get("ASV_PYTHONPATH", os.environ.get("ASV_PYTHONPATH")),
            "PYTHONNOUSERSITE": "1",
        }
        return Build(
            Side(self.benchmarks, tuple(variables.items()), str(python)), Path(chosen._path), LEFTOVERS
        )

    def _by_pattern(self, key: str, read: Callable[[Any], Any]) -> tuple[tuple[re.Pattern[str], Any], ...]:
        if not isinstance(settings := getattr(self._conf, key) or {}, dict):
            raise self._invalid(f"{key} cannot be {settings!r}")
        found = []
        for pattern, value in settings.items():
            try:
                found.append((re.compile(pattern), read(value)))
            except (re.error, OverflowError, ValueError, TypeError) as error:
                raise self._invalid(f"{key} cannot have {pattern!r}: {value!r}: {error}") from error
        return tuple(found)

    def _matrix(self) -> list[dict[tuple[str, str | None], Any]]:
        """Every combination that `matrix`, `exclude` and `include` give, also those that cannot be built."""
        conf = self._conf
        try:
            return list(environments.iter_matrix(conf.environment_type or "virtualenv", conf.pythons, conf))
        except (util.UserError, TypeError, ValueError, AttributeError) as error:
            raise self._invalid(f"its matrix is malformed: {error}") from error

    def _environments(self, home: Path) -> list[Any]:
        conf = copy.copy(self._conf)
        conf.env_dir = str(home)
        conf.environment_type = conf.environment_type or "virtualenv"
        if conf.environment_type.startswith("existing"):
            raise HarnessError(
                f"{self._shown_as} uses an existing environment, where asv builds nothing: "
                "give two source folders or two interpreters in place of the revisions"
            )
        try:
            for plugin in conf.plugins:
                plugin_manager.import_plugin(plugin)
            found = list(environments.get_environments(conf, None))
        except (Exception, environments.EnvironmentUnavailable) as error:
            raise self._invalid(f"{type(error).__name__}: {error}") from error
        if not found:
            pythons = f"Python {', '.join(map(str, conf.pythons))}"
            raise HarnessError(
                f"asv finds no {conf.environment_type} environment for {pythons} here: install "
                f"{_TOOLS.get(conf.environment_type, pythons)}, mend {self._shown_as}, "
                "or give two source folders or two interpreters in place of the revisions"
            )
        return found

    @contextlib.contextmanager
    def _inside(self) -> Iterator[None]:
        """asv takes paths from the current folder, and may import the project's plug-ins from it."""
        sys.dont_write_bytecode, before = True, sys.dont_write_bytecode
        try:
            with contextlib.chdir(self.folder), _quietly():
                yield
        finally:
            sys.dont_write_bytecode = before

    def _invalid(self, cause: str) -> HarnessError:
        return HarnessError(
            f"cannot use {self._shown_as} ({cause.rstrip('. ')}): mend it, or name another with --config"
        )


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """asv logs through the root logger, and prints dots."""
    logging.disable()
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            yield
    finally:
        logging.disable(logging.NOTSET)


def _threshold(value: Any) -> float:
    if not float(value) >= 0:
        raise ValueError("a threshold is a fraction of at least 0, such as 0.05")
    return float(value)


def _revision(value: Any) -> str | None:
    if value is not None and not (isinstance(value, str) and value.strip()):
        raise ValueError("a first commit is a hash, a tag or null")
    return value and value.strip()
