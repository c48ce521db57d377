"""What the folders of a project's tree are for."""

import os
import shlex
from collections.abc import Iterable
from pathlib import Path


def is_environment(folder: Path) -> bool:
    """Whether it is a virtual or a conda environment, and so holds none of the project's code."""
    return any(map(os.path.exists, (folder / "pyvenv.cfg", folder / "conda-meta")))


def python_path(folder: Path, source_roots: Iterable[str]) -> str:
    """PYTHONPATH for a side that imports the project from that folder."""
    roots = (os.path.normpath(folder / root) for root in source_roots)
    return os.pathsep.join(filter(None, (*roots, os.environ.get("PYTHONPATH"))))


def path_with(python: Path, spare: Path) -> str:
    """PATH on which `python` and `python3` are that one. Its folder may hold several, as /usr/bin does."""
    names, folders = ("python", "python3"), [python.parent]
    if any((python.parent / name).resolve() != python.resolve() for name in names):
        spare.mkdir(exist_ok=True)
        for name in names:  # A link would leave a virtual environment.
            (spare / name).write_text(f'#!/bin/sh\nexec {shlex.quote(str(python))} "$@"\n', encoding="utf-8")
            (spare / name).chmod(0o755)
        folders.insert(0, spare)
    return os.pathsep.join([*map(str, folders), os.environ.get("PATH", "")])


def tree_of(folder: Path, subdir: str) -> Path:
    """The root of the tree that has this folder as its `subdir`."""
    return (folder, *folder.parents)[len(Path(subdir).parts)]
