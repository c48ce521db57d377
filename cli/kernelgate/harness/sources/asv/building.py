"""Installs a revision in one of asv's environments, with as little work as is safe.

Where pip does all the installing, a project's dependencies are installed once, in a template environment,
and each side is a clone of that. A wheel that one side built also serves the other, and later commands.
"""

import os
import re
import shutil
import tomllib
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from asv import util

from kernelgate.harness.builds.cache import remove_whole, spare_folder
from kernelgate.harness.builds.clones import clone_environment
from kernelgate.harness.builds.installs import RECORD_NAME, Installation
from kernelgate.harness.builds.repository import fingerprints
from kernelgate.harness.errors import BuildError, HarnessError

_OF_ONE_INSTALL = ("project", "asv-build-cache", "asv-install-status.json")
_NEEDS_RECORD = "kernelgate-needs.txt"
"""What the project required when it was first installed in an environment."""
LEFTOVERS = (*_OF_ONE_INSTALL, RECORD_NAME, _NEEDS_RECORD)

_LOG_LINES = 30
_PACKAGING = (
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements*.txt",
    "requirements*/*",
    "constraints*.txt",
)
_COMMAND_KEYS = ("build_command", "install_command", "uninstall_command")
_BUILD_KEYS = (*_COMMAND_KEYS, "repo_subdir", "conda_channels")
# Variables that compilers and build systems read.
_BUILD_VARIABLES = re.compile(
    r"CC|CXX|FC|F77|CUDACXX|(?!M(AKE)?FLAGS)\w*FLAGS|(CMAKE|MESON|CARGO_PROFILE)_\w+"
)
# It would install every dependency again. The last revision's files are removed before an install anyway.
_FORCING = " --force-reinstall"
_ASVS_INSTALL = "in-dir={env_dir} python -m pip install {wheel_file}"
# asv's own default lacks --no-deps, and then finds several wheels for any project that has a dependency.
_ASVS_BUILD = [
    "PIP_NO_BUILD_ISOLATION=0 python -m build",
    "python -m pip wheel --no-deps -w {build_cache_dir} {build_dir}",
]
# Their tables in pyproject.toml play no part in a build.
_CHECKING_TOOLS = {
    "black",
    "coverage",
    "importlinter",
    "isort",
    "kernelgate",
    "mypy",
    "pyright",
    "pytest",
    "ruff",
}
# Any other command may write into a dependency's file, and so change it for every clone.
_REPLACES_FILES = re.compile(
    r"([\w-]+=\S+ +)*(python[\d.]* +(-m *(pip|build)|setup\.py +(build|bdist)\w*)|pip[\d.]*)( |$)"
)


class RevisionBuild:
    """The building of one revision. asv's paths must lead from the folder of its configuration."""

    def __init__(self, conf: Any, tree: Path, commit: str, cache: Path) -> None:
        self._conf, self._tree, self._commit, self._cache = conf, tree, commit, cache
        packaging = (
            path for pattern in _PACKAGING for path in sorted((tree / conf.repo_subdir).glob(pattern))
        )
        files = [*packaging, Path(conf.conda_environment_file or "environment.yml")]
        variables = sorted(each for each in os.environ.items() if _BUILD_VARIABLES.fullmatch(each[0]))
        settings = [getattr(conf, key) for key in _BUILD_KEYS]
        self._stamp = repr((list(map(_packaging_in, files)), settings, variables))
        """Equal for the revisions that are built alike."""

    def install(self, environment_under: Callable[[Path], Any], home: Path) -> Any:
        """Returns asv's environment under `home`, with the revision in it.

        A project may read its dependencies from any file, so only an install shows that it has dropped one.
        """
        self._clear_if_stale(home)
        environment = self._installed(environment_under, home, "")
        record = Path(environment._path, _NEEDS_RECORD)
        if (needs := self._needs(environment)) != record.read_text(encoding="utf-8"):
            remove_whole(Path(environment._path))
            environment = self._installed(environment_under, home, needs)
        return environment

    def _installed(self, environment_under: Callable[[Path], Any], home: Path, needs: str) -> Any:
        """`needs` are the revision's, or "" while they are unknown."""
        environment = environment_under(home)
        if self._can_clone(environment) and not environment.check_presence():
            template = self._template(environment_under, environment.dir_name, needs)
            remove_whole(Path(environment._path))
            clone_environment(template, Path(environment._path), _OF_ONE_INSTALL)
            environment = environment_under(home)
        self._install(environment)
        return environment

    def _template(self, environment_under: Callable[[Path], Any], name: str, needs: str) -> Path:
        """The first that was made, unless it has other needs. Only installing a revision brings those."""
        for key in ("", needs):
            template = environment_under(spare_folder(self._cache, (self._stamp, name, key)))
            record = Path(template._path, _NEEDS_RECORD)
            if not (template.check_presence() and record.exists()):
                self._install(template)
            if needs in ("", record.read_text(encoding="utf-8")):
                break
        return Path(template._path)

    def _needs(self, environment: Any) -> str:
        """What the installed project requires."""
        return "\n".join(["Requires-Dist:", *Installation(Path(environment._path)).requirements()])

    def _clear_if_stale(self, home: Path) -> None:
        """asv would keep a build made by other commands, and a dependency that the project has dropped."""
        path = home / "made-for"
        if not (path.exists() and path.read_text(encoding="utf-8") == self._stamp):
            remove_whole(home)
        home.mkdir(exist_ok=True)
        path.write_text(self._stamp, encoding="utf-8")

    def _can_clone(self, environment: Any) -> bool:
        commands = (each for key in _COMMAND_KEYS for each in _listed(getattr(self._conf, key)))
        return environment.tool_name == "virtualenv" and all(
            _REPLACES_FILES.match(command) for command in commands
        )

    def _install(self, environment: Any) -> None:
        try:
            environment.create()
        except (util.ProcessError, util.UserError, OSError, RuntimeError) as error:
            cause = _log_end(error).splitlines()[-1]
            raise HarnessError(
                f"asv cannot make the environment {environment.name} ({cause}): mend that"
            ) from error
        if self._conf.build_command is None:
            environment._build_command = _ASVS_BUILD
        if self._can_clone(environment):
            environment._install_command = [
                each.replace(_FORCING, "") if "{wheel_file}" in each else each
                for each in _listed(
                    _ASVS_INSTALL if self._conf.install_command is None else self._conf.install_command
                )
            ]
        folder, is_new = Path(environment._path), environment.installed_commit_hash != self._commit
        installation, built = Installation(folder), Path(environment._cache._get_cache_dir(self._commit)[0])
        kept = spare_folder(self._cache, (self._stamp, environment.dir_name, self._commit))
        if is_new:
            environment._set_installed_commit_hash(None)
            installation.remove()
            if kept.exists():
                shutil.copytree(kept, environment._cache.create_cache_dir(self._commit), dirs_exist_ok=True)
                Path(environment._cache._get_cache_dir(self._commit)[1]).touch()
        try:
            environment.install_project(self._conf, _Tree(self._tree), self._commit)
        except (util.ProcessError, util.UserError, OSError) as error:
            raise BuildError(_log_end(error)) from error
        finally:
            wheels = list(built.glob("*.whl"))
            if is_new:
                installation.record([self._conf.project, *(each.name.split("-")[0] for each in wheels)])
        commands = self._conf.install_command
        if commands is None or any(each in str(commands) for each in ("{wheel_file}", "{build_cache_dir}")):
            installation.require_wheels(wheels if len(wheels) == 1 else [])
        if not (record := folder / _NEEDS_RECORD).exists():
            record.write_text(self._needs(environment), encoding="utf-8")
        if is_new and not kept.exists() and _serve_anywhere(wheels, built, folder):
            remove_whole(draft := kept.with_name(f"{kept.name}-draft"))
            Path(shutil.copytree(built, draft, copy_function=shutil.copy)).rename(kept).touch()


class _Tree:
    """Stands for asv's repository, with a revision that is already checked out."""

    def __init__(self, tree: Path) -> None:
        self._tree = tree

    def checkout(self, path: str, commit_hash: str) -> None:
        if Path(path).exists():
            util.long_path_rmtree(path)
        shutil.copytree(self._tree, path, symlinks=True)

    def get_decorated_hash(self, commit: str, hash_length: int) -> str:
        return commit[:hash_length]


def _listed(commands: str | list[object] | None) -> list[str]:
    return [commands] if isinstance(commands, str) else list(map(str, commands or ()))


def _packaging_in(path: Path) -> object:
    if path.name == "pyproject.toml":
        with suppress(ValueError, OSError, AttributeError):  # The build will say what is wrong with it.
            document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
            tools = document.pop("tool", {})
            return document, {name: table for name, table in tools.items() if name not in _CHECKING_TOOLS}
    return fingerprints(path)


def _serve_anywhere(wheels: Sequence[Path], built: Path, environment: Path) -> bool:
    """Whether a build made only wheels, and none holds a path that would lead another side to this one."""
    if not wheels or len(wheels) != len(list(built.iterdir())):
        return False
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            if any(os.fsencode(environment.name) in archive.read(name) for name in archive.namelist()):
                return False
    return True


def _log_end(error: Exception) -> str:
    if not isinstance(error, util.ProcessError):
        return str(error) or type(error).__name__
    lines = [line for line in f"{error.stdout}\n{error.stderr}".splitlines() if line.strip()]
    return "\n".join([str(error), *lines[-_LOG_LINES:]])
