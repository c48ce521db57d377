"""Copies a virtual environment, so that the copy shares its dependencies' files on disk."""

import os
import re
import shutil
from collections.abc import Collection
from importlib import metadata
from pathlib import Path

from kernelgate.harness.builds.cache import remove_whole

# Scripts, and what an editable install adds to the import path.
_MAY_NAME_ENVIRONMENT = re.compile(r"^\.\.|^__editable__|\.(pth|egg-link)$")


def clone_environment(source: Path, target: Path, left_out: Collection[str]) -> None:
    """`left_out` are names at its top.

    A file that pip installed becomes a hard link. That is safe under pip, which replaces a file and never
    writes into one. Other files, and those that may name the environment, are copied with the new path.
    """
    installed = {
        os.path.normpath(folder / file)
        for folder in source.glob("lib*/*/site-packages")
        for each in metadata.distributions(path=[str(folder)])
        for file in (row.rsplit(",", 2)[0] for row in (each.read_text("RECORD") or "").splitlines())
        if not _MAY_NAME_ENVIRONMENT.search(file)
    }
    old, new = os.fsencode(source), os.fsencode(target)

    def copy(file: str, twin: str) -> None:
        if file in installed:
            os.link(file, twin)
            return
        shutil.copy2(file, twin)
        if old in (content := Path(file).read_bytes()) and b"\0" not in content:
            Path(twin).write_bytes(content.replace(old, new))

    remove_whole(draft := target.with_name(f"{target.name}-draft"))
    shutil.copytree(
        source,
        draft,
        symlinks=True,
        ignore=lambda folder, names: left_out if folder == str(source) else (),
        copy_function=copy,
    )
    draft.rename(target)
