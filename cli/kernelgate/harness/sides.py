"""Makes base and head ready to run, as alike as they can be: even their paths have the same length."""

import fcntl
import os
import sys
import sysconfig
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from kernelgate.harness.catalog import DISCOVERY_TIMEOUT
from kernelgate.harness.errors import BuildError, HarnessError
from kernelgate.harness.provenance import ChosenDevice
from kernelgate.harness.revisions import Revision, Revisions, cache_folder
from kernelgate.harness.terms import Terms
from kernelgate.harness.worker import Side, ask_once
from kernelgate.store.records import Described


@dataclass(frozen=True)
class Prepared:
    side: Side
    environment: Described
    """Its details are the versions of Python and of each package."""
    location: Path | None
    """Where it imports the project from, if the project's name is its package's."""

    def on(self, device: ChosenDevice | None) -> Side:
        chosen = (("KERNELGATE_DEVICE", str(device.number)),) if device else ()
        return replace(self.side, environment=self.side.environment + chosen)


@dataclass(frozen=True)
class Sides:
    base: Prepared
    head: Prepared | BuildError
    other_environments: tuple[str, ...] = ()
    """Those of asv's matrix that were not used."""


class Builder:
    """Builds revisions in one environment of asv's matrix, of which it keeps a copy for each side."""

    def __init__(
        self, terms: Terms, config: Path, environment: str | None, tell: Callable[[str], None]
    ) -> None:
        names = terms.project.environment_names()
        self.environment = _choose_environment(names, environment)
        self.others = tuple(name for name in names if name != self.environment)
        self.home = cache_folder(config)
        self._terms, self._tell = terms, tell

    def build(self, name: str, revision: Revision, role: str) -> Prepared:
        """`name` is "base" or "head". What was built under it before is gone."""
        edits = " with edits" * bool(revision.dirty)
        self._tell(f"Building {role}, {revision.commit[:10]}{edits}, in {self.environment}")
        tree = revision.tree or Path()
        side = self._terms.project.build(self.environment, self.home / name, tree, revision.build_key)
        return _inspected(name, side, self._terms, self.environment)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Another command would swap the builds under this one."""
        with (self.home / "lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self._tell("Waiting for another gate, nightly or bisect on this project to end")
                fcntl.flock(lock, fcntl.LOCK_EX)
            yield


@contextmanager
def prepare(
    revisions: Revisions, terms: Terms, environment: str | None, scratch: Path, tell: Callable[[str], None]
) -> Iterator[Sides]:
    """The sides stay as they are until the context ends."""
    if revisions.kind != "revision":
        if environment:
            raise HarnessError("--environment chooses where revisions are built: drop it, or give revisions")
        base, head = (_stand_in(name, getattr(revisions, name), terms, scratch) for name in ("base", "head"))
        yield Sides(base, head)
        return
    builder = Builder(terms, revisions.project.config_path, environment, tell)
    with builder.locked():
        try:
            base = builder.build("base", revisions.base, "the base")
        except BuildError as error:
            (log := builder.home / "base.log").write_text(f"{error}\n", encoding="utf-8")
            raise HarnessError(
                f"the base does not build ({str(error).splitlines()[-1]}): see {log}, and mend the build "
                "commands or choose another base"
            ) from error
        built: Prepared | BuildError
        try:
            built = builder.build("head", revisions.head, "the head")
        except BuildError as error:
            built = error
        yield Sides(base, built, builder.others)


def require_own_code(before: Path | None, on_base: str | None, on_head: str | None) -> None:
    """Takes where the project is imported from: on the base without the suite, and on each side with it."""
    if on_base and on_base == on_head and Path(on_base).resolve() != before:
        raise HarnessError(
            f"the suite makes both sides import the project from {on_base}: remove its change of sys.path"
        )


def differing_packages(base: Prepared, head: Prepared, project: str) -> Mapping[str, tuple[str, str]]:
    """The versions on each side, of whatever both have but the project itself."""
    before, after = base.environment.details, head.environment.details
    own = project.lower().replace("_", "-")
    shared = (name for name in sorted(before.keys() & after.keys()) if name.replace("_", "-") != own)
    return {name: (before[name], after[name]) for name in shared if before[name] != after[name]}


def _choose_environment(names: list[str], wanted: str | None) -> str:
    matching = [name for name in names if name == wanted] or [
        name for name in names if (wanted or "") in name
    ]
    if not matching:
        raise HarnessError(f"--environment {wanted!r} is not in asv's matrix: use one of {', '.join(names)}")
    return matching[0]


def _stand_in(name: str, revision: Revision, terms: Terms, scratch: Path) -> Prepared:
    project = terms.project
    if revision.tree is None:
        path = f"{Path(revision.commit).parent}{os.pathsep}{os.environ.get('PATH', '')}"
        side = Side(project.benchmarks, (*project.variables().items(), ("PATH", path)), revision.commit)
        return _inspected(name, side, terms, None)
    (link := scratch / name).symlink_to(revision.tree)
    roots = [os.path.normpath(link / project.repo_subdir / root) for root in terms.settings.source_roots]
    variables = {
        **project.variables(),
        "PYTHONPATH": os.pathsep.join(filter(None, (*roots, os.environ.get("PYTHONPATH")))),
        # Compiled files that only one folder holds would make its imports faster.
        "PYTHONPYCACHEPREFIX": str(_compiled_folder(scratch)),
        "PYTHONDONTWRITEBYTECODE": None,
    }
    prepared = _inspected(
        name, Side(project.benchmarks, tuple(variables.items()), sys.executable), terms, None
    )
    if prepared.location and not prepared.location.is_relative_to(revision.tree):
        raise HarnessError(
            f"the {name} would import {project.name} from {prepared.location}, and not from {revision.tree}: "
            "check the folder, or set source-roots in the base's [tool.kernelgate]"
        )
    return prepared


def _compiled_folder(scratch: Path) -> Path:
    """The sides are compiled anew by each gate; Python's library and its packages only once."""
    folder = scratch / "compiled"
    for library in sorted(sysconfig.get_path(name).lstrip(os.sep) for name in ("stdlib", "purelib")):
        # The link may be there already, and with no cache a gate is only slower.
        with suppress(OSError):
            (folder / library).parent.mkdir(parents=True, exist_ok=True)
            (folder / library).symlink_to(cache_folder(library))
    return folder


def _inspected(name: str, side: Side, terms: Terms, environment: str | None) -> Prepared:
    variables = {"PYTHONDONTWRITEBYTECODE": "1", "KERNELGATE_LISTING": None, **dict(side.environment)}
    side = replace(side, environment=tuple(variables.items()), name=name)
    reply = ask_once(side, "inspect", DISCOVERY_TIMEOUT, project=terms.project.name)
    if reply["status"] != "ok":
        raise HarnessError(
            f"{side.python} cannot run benchmarks ({reply['reason']}): use Python 3.8 or newer"
        )
    described = Described(
        environment or f"py{reply['python'].rpartition('.')[0]}",
        {**reply["packages"], "python": reply["python"]},
    )
    return Prepared(side, described, reply["location"] and Path(reply["location"]).resolve())
