"""Makes base and head ready to run, as alike as they can be: even their paths have the same length."""

import fcntl
import os
import sysconfig
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from kernelgate.harness.builds import cache, imports
from kernelgate.harness.builds.configuration import Configuration
from kernelgate.harness.builds.revisions import Revision, Revisions
from kernelgate.harness.builds.strays import without_shadows, without_strays
from kernelgate.harness.errors import BuildError, HarnessError
from kernelgate.harness.layout import is_environment, path_with, python_path, tree_of
from kernelgate.harness.measure.worker import START_SECONDS, Worker
from kernelgate.harness.provenance import ChosenDevice, with_tuning
from kernelgate.harness.sources.base import BenchmarkSource, Build, Discovery, Project, Side
from kernelgate.harness.suite_options import KINDS
from kernelgate.store.commits import short_hash
from kernelgate.store.records import Described
from kernelgate.wording import distribution_key


@dataclass(frozen=True)
class Prepared:
    """A side that can run, and the tree that it is meant to import."""

    side: Side
    environment: Described
    """Its details are the versions of Python and of each package."""
    tree: Path | None
    """An interpreter has none."""
    folder: Path | None = None
    """Holds all the files that are its own: an environment, or a source folder. A bare Python has none."""
    leftovers: tuple[str, ...] = ()
    """As a `Build`'s."""
    commits: tuple[str, ...] = ()
    """The hashes that its build may have written into a version string."""
    bytecode_folders: tuple[Path, ...] = ()
    """Trees that hold its folder's bytecode, in place of `__pycache__`."""
    own_side: Side | None = None
    """As a `Build`'s."""

    def tuned_on(self, device: ChosenDevice | None) -> tuple["Prepared", str | None]:
        """With its tuning file among its details, or with the reason why that is not applied."""
        environment, objection = with_tuning(self.environment, dict(self.side.environment), device)
        return replace(self, environment=environment), objection

    def on(self, device: ChosenDevice | None) -> Side:
        chosen = (("KERNELGATE_DEVICE", str(device.number)),) if device else ()
        return replace(self.side, environment=self.side.environment + chosen)


class Builder:
    """Builds revisions in one environment of the matrix, of which it keeps a copy for each side."""

    def __init__(
        self, configuration: Configuration, config: Path, environment: str, tell: Callable[[str], None]
    ) -> None:
        cache.size_limit()  # A wrong one is refused before any work.
        self.environment, self.home = environment, cache.cache_folder(config)
        self._project, self._settings, self._tell = configuration.project, configuration.settings, tell

    def build(self, name: str, revision: Revision, role: str) -> Prepared:
        """`name` is "base" or "head". What was built under it before is gone."""
        edits = " with edits" if revision.dirty else ""
        self._tell(f"Building {role}, {short_hash(revision.commit)}{edits}{_within(self.environment, ',')}")
        tree = revision.tree or Path()
        build = self._project.build(self.environment, self.home / name, tree, revision.build_key)
        roots = (
            {"PYTHONPATH": python_path(build.folder, self._settings.source_roots)} if build.is_copy else {}
        )
        prepared = _prepared(name, build, tree, self._project, lambda python: self.environment, roots)
        return replace(prepared, commits=(revision.commit, revision.build_key))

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
            if excess := cache.trim(self.home):
                self._tell(
                    f"The builds in use take {excess / 1e9:.2g} GB more than ${cache.SIZE_VARIABLE} allows"
                )


def _within(environment: str, comma: str = "") -> str:
    """A project with no matrix has one environment, which needs no mention."""
    return "" if environment in KINDS else f"{comma} in {environment}"


def choose_environments(names: Sequence[str], wanted: str | None) -> list[str]:
    """The one of that name, or else all whose names hold that text."""
    matching = [name for name in names if name == wanted] or [
        name for name in names if (wanted or "") in name
    ]
    if not matching:
        remedy = f"use one of {', '.join(names)}" if any(names) else "drop it, since these sides have one"
        raise HarnessError(f"--environment {wanted!r} is not in the matrix: {remedy}")
    return matching


@contextmanager
def prepare(
    revisions: Revisions,
    configuration: Configuration,
    environment: str,
    scratch: Path,
    tell: Callable[[str], None],
) -> Iterator[tuple[Prepared, Prepared | BuildError]]:
    """Base and head, which stay as they are until the context ends."""
    is_built = revisions.kind == "revision"
    builder = Builder(configuration, revisions.project.config_path, environment, tell) if is_built else None

    def build(name: str, revision: Revision) -> Prepared:
        if builder:
            return builder.build(name, revision, f"the {name}")
        return stand_in(name, revision, configuration, environment, scratch)

    with builder.locked() if builder else nullcontext():
        try:
            base = build("base", revisions.base)
        except BuildError as error:
            log = cache.cache_folder(revisions.project.config_path) / "base.log"
            log.write_text(f"{error}\n", encoding="utf-8")
            raise HarnessError(
                f"the base does not build{_within(environment)} ({str(error).splitlines()[-1]}): see {log}, "
                "and mend the build commands or choose another base"
            ) from error
        head: Prepared | BuildError
        try:
            head = build("head", revisions.head)
        except BuildError as error:
            head = error
        yield base, head


def discover(
    source: BenchmarkSource,
    prepared: Prepared,
    other_tree: Path | None,
    configuration: Configuration,
    role: str,
) -> Discovery:
    """Lists the side's cases, and refuses a side that would import the other tree's files."""
    project = configuration.project
    roots = [
        os.path.normpath(Path(project.repo_subdir, root))
        for root in (".", *configuration.settings.source_roots)
    ]
    own, other = (imports.packages_in(tree, roots) for tree in (prepared.tree, other_tree))
    listing = partial(source.discover, prepared.side, {*own, *other, *imports.import_names(project.name)})
    if prepared.own_side:
        tree = tree_of(prepared.side.root, project.repo_subdir)
        others = filter(None, (other_tree, Path(project.repo)))
        found = without_strays(listing, role, tree.resolve(), map(Path.resolve, others))
    elif prepared.side.is_interpreter and (tree := Path(project.repo).resolve()).is_dir():
        found = without_shadows(listing, role, tree, _twins_of(prepared.side, tree, roots, project))
    else:
        found = listing()
    imports.require_own_files(role, found.locations, own, other, project.benchmarks)
    return found


def _twins_of(interpreter: Side, tree: Path, roots: Sequence[str], project: Project) -> dict[Path, Path]:
    """What it has installed of the tree's modules, less the suite's, which both sides are meant to run."""
    packages = imports.packages_in(tree, roots)
    with closing(Worker(interpreter)) as worker:
        found = worker.ask("locate", START_SECONDS, packages=list(packages)).get("locations", {})
    twins = imports.installed_twins(packages, {name: list(map(Path, own)) for name, own in found.items()})
    suite = {(project.benchmarks / name).resolve() for name in project.suite_files()}
    return {file: twin for file, twin in twins.items() if file not in suite}


def shared_location(
    project: str, sides: tuple[Prepared, Prepared], discoveries: Sequence[Discovery]
) -> Path | None:
    """Where both import the project from, if that is one place. It refuses sides that must be wrong."""
    (base, head), locations = sides, [_location_of(project, each) for each in discoveries]
    for own, location in zip(sides, locations, strict=True):
        if own.tree and own.tree == own.folder and location and not location.is_relative_to(own.tree):
            raise HarnessError(
                f"the {own.side.name} would import {project} from {location}, and not from {own.tree}: "
                "check the folder and the suite's sys.path, or set source-roots in the base's settings"
            )
    shared = locations[0] if locations[0] == locations[1] else None
    if (
        shared
        and base.environment == head.environment
        and _are_two_copies(base.side.python, head.side.python)
    ):
        raise HarnessError(
            f"both interpreters import {project} from {shared}, and have the same packages, "
            "so they would run the same code: install each side's version, and check PYTHONPATH"
        )
    return shared


def _are_two_copies(python: str, other: str) -> bool:
    """Whether they are two environments of one build of Python. Two builds may be what is compared."""
    return python != other and Path(python).resolve() == Path(other).resolve()


def _location_of(project: str, found: Discovery) -> Path | None:
    """Where the side imports the project from, if the project's name is its package's."""
    places = (place for name in imports.import_names(project) for place in found.locations.get(name, ()))
    return next((place.resolve() for place in places), None)


def differing_packages(base: Prepared, head: Prepared, project: str) -> Mapping[str, tuple[str, str]]:
    """The versions on each side, of all but the project itself. A side that lacks one has "none"."""
    before, after = base.environment.details, head.environment.details
    own = distribution_key(project)
    names = (name for name in sorted(before.keys() | after.keys()) if distribution_key(name) != own)
    versions = {name: (before.get(name, "none"), after.get(name, "none")) for name in names}
    return {name: both for name, both in versions.items() if both[0] != both[1]}


def stand_in(
    name: str, revision: Revision, configuration: Configuration, environment: str, scratch: Path
) -> Prepared:
    """A source folder or an interpreter, with the variables of one environment. Raises BuildError."""
    project, compiled = configuration.project, _compiled_folder(scratch)
    variables: dict[str, str | None] = dict(project.variable_sets()[environment])

    def named(python: str) -> str:
        return "-".join(filter(None, (python, environment)))

    if revision.tree is None:
        python, prefix = revision.commit, Path(revision.commit).parent.parent
        variables["PATH"] = path_with(Path(python), scratch / f"{name}-bin")
        side = Side(project.benchmarks, tuple(variables.items()), python, is_interpreter=True)
        prepared = _prepared(name, Build(side, prefix), None, project, named)
        return replace(prepared, folder=prepared.folder if is_environment(prefix) else None)
    if not (link := scratch / (name or "tree")).exists():
        link.symlink_to(revision.tree)
    variables |= {
        "PYTHONPATH": python_path(link / project.repo_subdir, configuration.settings.source_roots),
        # Compiled files that only one folder holds would make its imports faster.
        "PYTHONPYCACHEPREFIX": str(compiled),
        "PYTHONDONTWRITEBYTECODE": None,
    }
    build = project.in_folder(revision.tree, scratch / f"{name}-both")
    prepared = _prepared(name, build, revision.tree, project, named, variables)
    folders = dict.fromkeys((link, revision.tree, build.folder.resolve()))
    return replace(prepared, bytecode_folders=tuple(compiled / each.relative_to(os.sep) for each in folders))


def _compiled_folder(scratch: Path) -> Path:
    """The sides are compiled anew by each gate; Python's library and its packages only once."""
    folder = scratch / "compiled"
    for library in sorted(sysconfig.get_path(name).lstrip(os.sep) for name in ("stdlib", "purelib")):
        # The link may be there already, and with no cache a gate is only slower.
        with suppress(OSError):
            (folder / library).parent.mkdir(parents=True, exist_ok=True)
            (folder / library).symlink_to(cache.cache_folder(library))
    return folder


def _prepared(
    name: str,
    build: Build,
    tree: Path | None,
    project: Project,
    environment_name: Callable[[str], str],
    variables: Mapping[str, str | None] = {},
) -> Prepared:
    """`environment_name` takes the interpreter's short name, such as py3.11, or "" if none runs."""

    def completed(side: Side) -> Side:
        defaults = {"PYTHONDONTWRITEBYTECODE": "1", "KERNELGATE_LISTING": None, **variables}
        return replace(side, environment=tuple((defaults | dict(side.environment)).items()), name=name)

    side, folder, own_side = completed(build.side), build.folder.resolve(), build.own_side
    described = _inspected(side, environment_name) if project.runs_python else Described(environment_name(""))
    tree = folder if own_side else tree
    return Prepared(side, described, tree, folder, build.leftovers, own_side=own_side and completed(own_side))


def _inspected(side: Side, environment_name: Callable[[str], str]) -> Described:
    with closing(Worker(side)) as worker:
        reply = worker.ask("inspect", START_SECONDS)
    if reply["status"] != "ok":
        raise HarnessError(
            f"{side.python} cannot run benchmarks ({reply['reason']}): use Python 3.8 or newer"
        )
    return Described(
        environment_name(f"py{reply['python'].rpartition('.')[0]}"),
        {**reply["packages"], "python": reply["python"]},
    )
