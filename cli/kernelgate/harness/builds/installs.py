"""Keeps one revision's installation from outliving it in an environment that is used again."""

import json
import os
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from kernelgate.harness.errors import HarnessError
from kernelgate.wording import distribution_key

RECORD_NAME = "kernelgate-installed.json"


class Installation:
    """The files that a project's install commands put among an environment's packages.

    A project's uninstall command may miss them, and pip then skips a wheel of the same version.
    """

    def __init__(self, environment: Path) -> None:
        self._environment, self._record = environment, environment / RECORD_NAME
        self._folders = sorted({each.resolve() for each in environment.glob("lib*/*/site-packages")})
        self._before: set[str] = set()

    def remove(self) -> None:
        """Deletes the previous revision's files, and notes what else is there."""
        for name in json.loads(self._record.read_bytes()) if self._record.exists() else ():
            with suppress(OSError):
                Path(name).unlink()
                os.removedirs(Path(name).parent)  # An empty folder would be a namespace package.
        self._before = set(self._files())

    def record(self, own_names: Collection[str]) -> None:
        """Notes the new files, less those of dependencies: distributions of other names, from an index."""
        own, added = set(map(distribution_key, own_names)), set(self._files()) - self._before
        for each in metadata.distributions(path=list(map(str, self._folders))):
            is_local = self._environment.name in (each.read_text("direct_url.json") or "")
            if each.read_text("RECORD") and not is_local and distribution_key(each.name or "") not in own:
                added -= {os.path.normpath(str(file.locate())) for file in each.files or ()}
        self._record.write_text(json.dumps(sorted(added)), encoding="utf-8")

    def requirements(self) -> list[str]:
        """Those of the distributions that `record` took for the project's own."""
        own = map(Path, json.loads(self._record.read_bytes()) if self._record.exists() else ())
        folders = (each.parent for each in own if each.name in ("METADATA", "PKG-INFO"))
        return sorted({need for each in folders for need in metadata.Distribution.at(each).requires or ()})

    def require_wheels(self, wheels: Sequence[Path]) -> None:
        """Every file that they hold for the packages' folder must be there, unchanged."""
        for wheel in wheels:
            with zipfile.ZipFile(wheel) as archive:
                members = archive.infolist()
            for member in members:
                if member.is_dir() or re.match(r"[^/]+\.(dist-info|data)/", member.filename):
                    continue
                paths = (folder / member.filename for folder in self._folders)
                if not any(path.is_file() and zlib.crc32(path.read_bytes()) == member.CRC for path in paths):
                    raise HarnessError(
                        f"the install command did not install {member.filename} from {wheel.name}: "
                        "add --force-reinstall to it"
                    )

    def _files(self) -> Iterator[str]:
        for folder in self._folders:
            for parent, _, names in os.walk(folder):
                yield from (f"{parent}{os.sep}{name}" for name in names)
