"""What the folders of a project's tree are for."""

import os
from collections.abc import Iterable
from pathlib import Path


def is_environment(folder: Path) -> bool:
    """Whether it is a virtual or a conda environment, and so holds none of the project's code."""
    return any(map(os.path.exists, (folder / "pyvenv.cfg", folder / "conda-meta")))


def python_path(folder: Path, source_roots: Iterable[str]) -> str:
    """PYTHONPATH for a side that imports the project from that folder."""
    roots = (os.path.normpath(folder / root) for root in source_roots)
    return os.pathsep.join(filter(None, (*roots, os.environ.get("PYTHONPATH"))))


def tree_of(folder: Path, subdir: str) -> Path:
    """The root of the tree that has this folder as its `subdir`."""
    return (folder, *folder.parents)[len(Path(subdir).parts)]
