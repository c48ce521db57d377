"""What the projects that have no asv.conf.json share."""

import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from kernelgate.harness.builds.cache import remove_whole
from kernelgate.harness.errors import BuildError
from kernelgate.store.database import Database
from kernelgate.store.records import Run


class PlainProject:
    """The parts of a `Project` that has no matrix, no regression settings and no result files of its own."""

    commit_url: str | None = None
    branches = ("origin/HEAD", "main", "master", "HEAD")
    outputs = ()

    def suite_files(self) -> Mapping[str, str]:
        return {}

    def regression_thresholds(self) -> tuple[tuple[re.Pattern[str], float], ...]:
        return ()

    def regression_first_commits(self) -> tuple[tuple[re.Pattern[str], str | None], ...]:
        return ()

    def unmeasured(self, *, is_built: bool) -> list[str]:
        return []

    def publish(self, database: Database, runs: Sequence[Run], index: Mapping[str, Any]) -> Iterator[str]:
        return iter(())


def copy_revision(tree: Path, home: Path, *left_out: str) -> Path:
    """Into an emptied `home`, so that nothing of another revision's build is left."""
    remove_whole(home)
    try:
        return shutil.copytree(tree, home / "tree", symlinks=True, ignore=shutil.ignore_patterns(*left_out))
    except OSError as error:
        raise BuildError(f"cannot copy the revision: {error}") from error
