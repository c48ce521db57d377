"""A copy of this project in which changes are planted and gated, as a user would gate them."""

import secrets
import subprocess
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from calibration.changes.plants import HELPER, HELPER_SOURCES, Edit, Plant
from calibration.project import git
from calibration.trials import report_of

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Trial:
    """One gate on one planted change."""

    plant: Plant
    report: Any
    seconds: float
    """The whole command's."""

    @property
    def first_cause(self) -> Any:
        causes = (cause for each in self.report["explanations"][:1] for cause in each["causes"])
        return next(causes, {"kind": "none", "text": "none"})


def edited(text: str, edit: Edit, unique: int) -> str:
    if edit.old and text.count(edit.old) != 1:
        raise ValueError(f"{edit.file} holds {edit.old!r} {text.count(edit.old)} times: mend the plant")
    new = edit.new.replace("UNIQUE", str(unique))
    return text.replace(edit.old, new) if edit.old else text + new


class Checkout:
    """A clone of this project's last commit."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        subprocess.run(["git", "clone", "--quiet", ROOT, folder], check=True)

    def commit(self, edits: Sequence[Edit]) -> None:
        self._apply(edits)
        git(self._folder, "add", ".")
        git(self._folder, "commit", "-m", "Plant a base")

    def gate(self, plant: Plant, *options: str) -> Trial:
        self._apply(plant.edits)
        return Trial(plant, *report_of(self._folder, "gate", "HEAD", *options))

    def _apply(self, edits: Sequence[Edit]) -> None:
        git(self._folder, "checkout", ".")
        git(self._folder, "clean", "-fd")
        unique = 2 + secrets.randbelow(10**9)
        for edit in edits:
            path = self._folder / edit.file
            text = path.read_text(encoding="utf-8") if path.exists() else ""
            path.write_text(edited(text, edit, unique), encoding="utf-8")


def write_helper_wheels(folder: Path) -> None:
    """A small dependency, in each of its versions."""
    folder.mkdir(exist_ok=True)
    name = HELPER.replace("-", "_")
    for version, source in HELPER_SOURCES.items():
        info = f"{name}-{version}.dist-info"
        files = {
            f"{name}.py": source,
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {HELPER}\nVersion: {version}\n",
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        }
        files[f"{info}/RECORD"] = "".join(f"{each},,\n" for each in (*files, f"{info}/RECORD"))
        with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
            for each, text in files.items():
                wheel.writestr(each, text)
