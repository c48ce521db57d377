"""Checks that a side imports its own revision's files, and not those of another tree."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from kernelgate.harness.errors import HarnessError
from kernelgate.harness.layout import is_environment

Packages = Mapping[str, Sequence[Path]]
"""The folders or the file of each top-level package or module, by its name."""

_INSTALLED = {"site-packages", "dist-packages"}


def packages_in(tree: Path | None, roots: Sequence[str]) -> dict[str, list[Path]]:
    """All that a build might install: what lies in the roots, or in a plain folder just below one."""
    found: dict[str, list[Path]] = {}
    folders = [tree / root for root in roots if (tree / root).is_dir()] if tree else []
    below = (each for folder in folders for each in _importable(folder) if each.is_dir())
    for folder in dict.fromkeys([*folders, *(each for each in below if not (each / "__init__.py").exists())]):
        for each in _importable(folder):
            found.setdefault(each.name.removesuffix(".py"), []).append(each)
    return found


def import_names(project: str) -> list[str]:
    """Those that a project's package most likely has."""
    return list(dict.fromkeys(re.sub(r"\W", "_", name) for name in (project, project.lower())))


def installed_names(project: str) -> list[str]:
    """The top-level packages of an installed copy, such as sklearn for scikit-learn."""
    with suppress(metadata.PackageNotFoundError, ValueError):
        tops = (
            file.parts[0].removesuffix(".py")
            for file in metadata.files(project) or ()
            if file.suffix == ".py"
        )
        return [name for name in dict.fromkeys(tops) if name.isidentifier() and not name.startswith("__")]
    return []


def is_within(place: Path, tree: Path) -> bool:
    """An environment within the tree is no part of it."""
    return place.is_relative_to(tree) and not _INSTALLED & {*place.relative_to(tree).parts}


def require_own_files(role: str, locations: Packages, own: Packages, other: Packages, suite: Path) -> None:
    """`locations` are where the side imports from. A file there may not be the other tree's version of it.

    A file that equals neither version is let through, since builds generate and rewrite files.
    """
    for name, places in locations.items():
        trees = [*own.get(name, ()), *other.get(name, ())]
        for at, place in enumerate(each.resolve() for each in places):
            if place == suite.resolve() or any(place == each.resolve() for each in own.get(name, ())):
                continue
            for inner in dict.fromkeys(each for tree in trees for each in _files_in(tree)):
                if (place / inner).is_relative_to(suite.resolve()):
                    continue  # Both sides run one suite.
                if any(_shadows(earlier, inner) for earlier in places[:at]):
                    continue
                mine, theirs = (
                    {_content(each / inner) for each in side.get(name, ())} for side in (own, other)
                )
                is_source = (place / inner).suffix == ".py" or any(mine)
                if (
                    is_source
                    and theirs - mine
                    and (found := _content(place / inner))
                    and found in theirs - mine
                ):
                    raise HarnessError(
                        f"{role} would import {place / inner}, which is not its own version of it: "
                        "remove the suite's change of sys.path or the stale installation, or set source-roots"
                    )


def installed_twins(packages: Packages, installed: Packages) -> dict[Path, Path]:
    """The installed version of each of a tree's modules. A loose script in another tree counts as none."""
    return {
        (own / inner).resolve(): place / inner
        for name in packages.keys() - sys.stdlib_module_names
        for place in installed.get(name, ())
        if (place / "__init__.py").is_file() or place.parent.name in _INSTALLED
        for own in packages[name]
        for inner in _files_in(own)
        if (own / inner).suffix == ".py" and (place / inner).is_file()
    }


def _shadows(portion: Path, inner: Path) -> bool:
    """Whether one portion of a namespace package keeps a later one's file from being imported."""
    packages = (portion / folder for folder in inner.parents if folder.name)
    return (portion / inner).exists() or any((each / "__init__.py").exists() for each in packages)


def _importable(folder: Path) -> list[Path]:
    return [
        each
        for each in sorted(folder.iterdir())
        if each.name.removesuffix(".py").isidentifier()
        and not each.name.startswith("__")
        and (each.suffix == ".py" or (each.is_dir() and not is_environment(each)))
    ]


def _files_in(package: Path) -> Iterator[Path]:
    """From the package's own path, which is all that a single module has."""
    for each in package.rglob("*") if package.is_dir() else [package]:
        if each.is_file() and "__pycache__" not in each.parts:
            yield each.relative_to(package)


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None
