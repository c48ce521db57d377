"""Finds the files that differ between two sides, among those that a benchmark can read."""

import filecmp
import os
import re
import stat
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from kernelgate.harness.builds.sides import Prepared
from kernelgate.harness.layout import is_environment
from kernelgate.harness.reach import contents
from kernelgate.harness.sources.base import Discovery

_UNREAD_FOLDERS = (".git", ".kernelgate", "__pycache__")
# Where and when a distribution was installed, lists of files that are compared anyway, and a shell's prompt.
_INSTALL_RECORDS = re.compile(
    r"\.(dist|egg)-info/(RECORD|direct_url\.json|uv_cache\.json|SOURCES\.txt)$|^bin/[Aa]ctivate(\.\w+)?$"
)
_VERSIONED_FOLDER = re.compile(r"-[^-]+(?=\.dist-info$)")
_URL = re.compile(rb"https?://[\w./-]+")
_LARGEST_READ = 1 << 28
_OWN_PREFIX = os.path.realpath(sys.prefix)


class FilePair(NamedTuple):
    """One file or folder on the base and on the head. A side that lacks it has None."""

    base: Path | None
    head: Path | None


@dataclass(frozen=True)
class Differences:
    """What differs between two sides."""

    files: Mapping[str, FilePair] = field(default_factory=dict)
    """By their path from a side's folder."""
    doubt: str | None = None
    """Why the sides may differ in more than those files. No case is then provably the same."""

    @property
    def are_none(self) -> bool:
        return not self.files and not self.doubt

    def shown(self, sides: "Sides") -> list[str]:
        """The files' names, for a report."""
        return [
            sides[1].shown(head) if head else sides[0].shown(base or Path(name))
            for name, (base, head) in self.files.items()
        ]


@dataclass(frozen=True)
class Inspected:
    """A side, and what it has found in the suite."""

    prepared: Prepared
    discovery: Discovery

    @cached_property
    def suite(self) -> Path:
        return self.prepared.side.root.resolve()

    @cached_property
    def import_path(self) -> list[Path]:
        return [each.resolve() for each in self.discovery.import_path]

    @cached_property
    def project(self) -> list[Path]:
        """The project's own folders and files: a source folder, or else those that it is imported from."""
        if self.prepared.tree and self.prepared.tree == self.prepared.folder:
            return [self.prepared.tree]
        return [path.resolve() for paths in self.discovery.locations.values() for path in paths]

    def shown(self, file: Path) -> str:
        """Its path from the source folder, or else from where it is imported: the same on both sides."""
        roots = [each for each in (*self.import_path, self.suite.parent) if each in file.parents]
        tree = self.prepared.tree
        if tree and tree in file.parents and not any(each.name == "site-packages" for each in roots):
            roots = [tree]
        return str(file.relative_to(max(roots, key=lambda each: len(each.parts))) if roots else file)

    def relative(self, path: Path) -> str:
        """From its folder, for a path that lies there."""
        path, folder = path.resolve(), self.prepared.folder
        return str(path.relative_to(folder) if folder and path.is_relative_to(folder) else path)


Sides = tuple[Inspected, Inspected]
"""The base and the head."""


def find_differences(base: Inspected, head: Inspected) -> Differences:
    folders = base.prepared.folder, head.prepared.folder
    if folders[0] == folders[1] and base.prepared.side.python == head.prepared.side.python:
        return Differences()
    if not (folders[0] and folders[1]) or folders[0] == folders[1]:
        return Differences(doubt="the sides are different interpreters")
    leftovers = {*base.prepared.leftovers, *head.prepared.leftovers}
    walk = _Walk((folders[0], folders[1]), (base.prepared.commits, head.prepared.commits), leftovers)
    try:
        walk.compare("", str(folders[0]), str(folders[1]), left_out=leftovers)
        variables = _differing_variables(base.prepared, head.prepared)
        named = _named_in_code(base, head, variables, leftovers)
        paths = [Path(each.relative(path)) for each in (base, head) for path in each.discovery.import_path]
        if named or walk.leads_to_leftovers or any(leftovers & set(path.parts[:1]) for path in paths):
            for name in sorted(leftovers):
                walk.compare_entry(name, *(_if_exists(folder / name) for folder in walk.folders))
    except OSError as error:
        return Differences(walk.files, f"{error.filename} cannot be read")
    doubt = walk.doubt
    if unlike := sorted(name for name in named if variables.get(name) == "other"):
        doubt = f"the code names ${unlike[0]}, which differs between the sides"
    is_in_place = not head.prepared.commits and head.prepared.tree
    if is_in_place and folders[0].parent != folders[1].parent:
        doubt = "the folders lie in different places, so a path that leads out of them finds other files"
    if not _import_from_alike(base, head):
        doubt = "the sides import from different folders"
    return Differences(walk.files, doubt)


class _Walk:
    """A comparison of two folders, file by file."""

    def __init__(
        self, folders: tuple[Path, Path], commits: Sequence[Sequence[str]], leftovers: Collection[str]
    ) -> None:
        self.folders, self._commits = folders, commits
        self._leftovers = [os.fsencode(f"{os.sep}{name}") for name in leftovers]
        self.files: dict[str, FilePair] = {}
        self.doubt: str | None = None
        self.leads_to_leftovers = False
        """Whether an installed file holds the path of one, as after an editable install."""

    def compare(self, name: str, base: str | None, head: str | None, left_out: Collection[str] = ()) -> None:
        before, after = _entries(base), _entries(head)
        for inner in sorted((before.keys() | after.keys()) - set(left_out)):
            self.compare_entry(f"{name}/{inner}" if name else inner, before.get(inner), after.get(inner))

    def compare_entry(self, name: str, base: str | None, head: str | None) -> None:
        paths = (base, head)
        states = [os.lstat(path) if path else None for path in paths]
        if (states[0] and states[1] and os.path.samestat(states[0], states[1])) or not any(states):
            return
        kinds = {stat.S_IFMT(each.st_mode) for each in states if each}
        if base and head and kinds == {stat.S_IFDIR}:
            self.compare(name, base, head)
            return
        if _INSTALL_RECORDS.search(name) or (base and head and self._are_alike(name, base, head, kinds)):
            return
        self.files[name] = FilePair(*(Path(path) if path else None for path in paths))
        if base and head and kinds != {stat.S_IFREG}:
            self.doubt = f"{name} is a link, or another kind of file, that differs"
        elif kinds == {stat.S_IFDIR} and not is_environment(Path(base or head or "")):
            self.compare(name, base, head)

    def _are_alike(self, name: str, base: str, head: str, kinds: Collection[int]) -> bool:
        if kinds == {stat.S_IFLNK}:
            return self._same_but_for_paths(
                name, [os.fsencode(os.path.realpath(each)) for each in (base, head)]
            )
        if kinds != {stat.S_IFREG} or os.access(base, os.X_OK) != os.access(head, os.X_OK):
            return False
        if filecmp.cmp(base, head, shallow=False):
            return True
        paths = Path(base), Path(head)
        if max(each.stat().st_size for each in paths) > _LARGEST_READ:
            return False
        return self._same_but_for_paths(name, [contents.as_used(name, each.read_bytes()) for each in paths])

    def _same_but_for_paths(self, name: str, texts: Sequence[bytes]) -> bool:
        own = list(zip(texts, map(os.fsencode, self.folders), strict=True))
        if any(folder + each in text for text, folder in own for each in self._leftovers):
            self.leads_to_leftovers = True
        # A name that only starts like the folder's is another folder.
        masked = [re.sub(re.escape(folder) + rb"(?![\w.-])", b"<side>", text) for text, folder in own]
        return masked[0] == masked[1] or contents.differ_only_in_commit(name, masked, self._commits)


def _entries(folder: str | None) -> dict[str, str]:
    """Both sides of a gate on source folders run on this interpreter, wherever it lies."""
    if folder is None:
        return {}
    with os.scandir(folder) as entries:
        paths = {each.name: each.path for each in entries if each.name not in _UNREAD_FOLDERS}
    found: dict[str, str] = {}
    for name, path in sorted(paths.items()):
        plain = _VERSIONED_FOLDER.sub("", name)
        if path != _OWN_PREFIX:
            found[name if plain in found else plain] = path
    return found


def _if_exists(path: Path) -> str | None:
    return str(path) if os.path.lexists(path) else None


def _differing_variables(base: Prepared, head: Prepared) -> dict[str, str]:
    """Whether each holds its side's "folder", or some "other" value. Python itself reads the rest."""
    before, after = dict(base.side.environment), dict(head.side.environment)
    return {
        name: "folder" if value and Path(value).resolve() == base.folder else "other"
        for name, value in before.items()
        if value != after.get(name) and name not in ("PATH", "PYTHONPATH")
    }


def _named_in_code(
    base: Inspected, head: Inspected, variables: Collection[str], leftovers: Collection[str]
) -> set[str]:
    """The variables that the suite or the project names, and the leftovers that the suite does."""
    if not variables and not leftovers:
        return set()
    by_name = "|".join(map(re.escape, variables)) or "(?!)"
    by_path = f"""(?<=["'/])(?:{"|".join(map(re.escape, leftovers)) or "(?!)"})(?=["'/])"""
    searches = [(place, by_name) for each in (base, head) for place in each.project]
    searches.append((base.suite, f"{by_name}|{by_path}"))
    return {
        found.decode()
        for place, pattern in searches
        for path in _files_under(place)
        if path.stat().st_size <= _LARGEST_READ
        for found in re.findall(pattern.encode(), _URL.sub(b"", path.read_bytes()))
    }


def _files_under(place: Path) -> Iterator[Path]:
    for path in place.rglob("*") if place.is_dir() else [place]:
        if path.is_file() and not set(_UNREAD_FOLDERS) & set(path.relative_to(place).parts):
            yield path


def _import_from_alike(base: Inspected, head: Inspected) -> bool:
    """Each entry of their import paths must be one folder, or the same place in each side's own."""
    before, after = base.discovery.import_path, head.discovery.import_path
    return len(before) == len(after) and all(
        old == new or base.relative(old) == head.relative(new) for old, new in zip(before, after, strict=True)
    )
